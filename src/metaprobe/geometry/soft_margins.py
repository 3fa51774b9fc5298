"""Soft margins between every two labels, solved together.

Each label has a linear score, and a point's *position* across the margin between two labels is the
difference of their scores: 1 on the first label's edge, and -1 on the second's. An example that is
on or beyond its own label's edge of every margin has no weight. Another has more weight the further
it intrudes, up to a cap. So unlike a hard margin, a soft one exists when the labels overlap, and no
few extreme examples can decide it.

The cost of intruding is the 1.5-entmax loss, a smooth form of the hinge loss for many labels:
Peters, Niculae and Martins, "Sparse Sequence-to-Sequence Models", ACL 2019.
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import gen_batches
from threadpoolctl import threadpool_limits

from metaprobe.foundation.progress import progress
from metaprobe.geometry.interrupts import raise_if_stopped

BATCH = 8192
MAX_STEPS = 3000
TOLERANCE = 1e-7  # the share by which a step must lower the cost; float32 cannot resolve less
OFFSET_UNIT = 0.1  # the offsets are solved in this unit, so that they move as fast as the normals


class SoftMargins(NamedTuple):
    normals: np.ndarray  # (width, labels)
    offsets: np.ndarray  # (labels,)

    @classmethod
    def fit(cls, points: np.ndarray, codes: np.ndarray, cap: float) -> "SoftMargins":
        """Minimise |normals|² / 2 + cap × the losses. `points` has a radius of about 1."""
        shape = points.shape[1] + 1, codes.max() + 1

        def unpacked(values: np.ndarray) -> SoftMargins:
            matrix = values.reshape(shape)
            return cls(matrix[:-1], OFFSET_UNIT * matrix[-1])

        def cost(values: np.ndarray) -> tuple[float, np.ndarray]:
            margins, gradient = unpacked(values), np.zeros(shape)
            total, gradient[:-1] = np.square(margins.normals).sum() / 2, margins.normals
            for batch in gen_batches(len(points), BATCH):
                raise_if_stopped()
                loss, residuals = margins.intrusions(points[batch], codes[batch])
                total += cap * loss
                gradient[:-1] -= cap * (residuals.T.astype(points.dtype) @ points[batch]).T
                gradient[-1] -= cap * OFFSET_UNIT * residuals.sum(axis=0)
            bar.update()
            return total, gradient.ravel()

        # NumPy's and SciPy's pools of threads would take turns, and get in each other's way.
        with progress("soft margins") as bar, threadpool_limits(1, "blas"):
            options = {"maxiter": MAX_STEPS, "ftol": TOLERANCE}
            found = minimize(cost, np.zeros(shape).ravel(), (), "L-BFGS-B", True, options=options)
        if found.nit >= MAX_STEPS:
            message = f"The soft margins were still moving after {MAX_STEPS} steps, and stop there."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return unpacked(found.x)

    def scores(self, points: np.ndarray) -> np.ndarray:
        """(n, labels). The product has the precision of `points`."""
        return points @ self.normals.astype(points.dtype) + self.offsets

    def positions(self, points: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Each example's position across the margin between its label and the nearest rival."""
        scores, rows = self.scores(points), np.arange(len(codes))
        of_label = scores[rows, codes]
        scores[rows, codes] = -np.inf
        return of_label - scores.max(axis=1)

    def intrusions(self, points: np.ndarray, codes: np.ndarray) -> tuple[float, np.ndarray]:
        """The examples' summed loss, and their (n, labels) residuals.

        A residual is the one-hot label less the entmax of the scores. It is 0 for an example that
        intrudes on no margin. At the solution, `normals` is cap × points.T @ residuals.
        """
        scores = self.scores(points)
        roots = _entmax_roots(scores)
        residuals = -(roots**2)
        loss = 2 / 3 * (len(points) + (roots * residuals).sum())
        residuals[np.arange(len(codes)), codes] += 1
        return loss - (residuals * scores).sum(), residuals


def _entmax_roots(scores: np.ndarray) -> np.ndarray:
    """max(scores - threshold, 0), at the threshold where each row's squares sum to 1."""
    scores = scores - scores.max(axis=1, keepdims=True)
    ranked, counts = -np.sort(-scores, axis=1), np.arange(1, scores.shape[1] + 1)
    means = ranked.cumsum(axis=1) / counts
    scatter = (ranked**2).cumsum(axis=1) - counts * means**2
    # The threshold if just the first k labels lay above it, for each k.
    candidates = means - np.sqrt(np.maximum(1 - scatter, 0) / counts)
    above = (candidates <= ranked).sum(axis=1, keepdims=True)
    return np.maximum(scores - np.take_along_axis(candidates, above - 1, axis=1), 0)
