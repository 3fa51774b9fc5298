"""The critical dimension of two labels, and their margin, on a small sample.

Two labels stay separable in a random projection if its null space misses the cone that is spanned
by the differences between their points. That becomes likely once the projection has as many
dimensions as the cone's statistical dimension, which is the mean dimension of the face on which the
projection of a standard normal vector lands (Amelunxen, Lotz, McCoy and Tropp 2014).
"""

import numpy as np
from scipy.optimize import nnls

# Each point is moved this share of the sample's radius along a new axis of its own. That changes
# nothing for points in general position. It puts any others in general position, so the chance
# level also holds for vectors of low rank, and for labels whose hulls overlap.
LIFT = 1e-5
EQUALITY = 1e4  # the weight of the row that makes the two labels' weights have equal sums


def chance_dimension(n: float) -> float:
    """The critical dimension of `n` points under random labels, with as many of each label.

    Labels that come from coin flips give exactly n / 2 - 1, whatever the points (Cover 1965). Equal
    counts are a little harder to separate. They add about 1 / π, which matters for small samples.
    """
    return n / 2 - 1 + 1 / np.pi


class Sample:
    """Points in coordinates of their own span, so that their width no longer matters.

    The coordinates depend only on the inner products of the centred and scaled points. So a shift,
    a rotation or a change of scale leaves even the random draws as they were.
    """

    def __init__(self, points: np.ndarray) -> None:
        centred = points - points.mean(axis=0, dtype=np.float64)
        largest = np.abs(centred).max() or 1.0  # divide first, so that no square overflows
        centred /= largest
        products = centred @ centred.T
        variance = products.trace() / len(points) or 1.0
        self.radius = float(largest * np.sqrt(variance))
        self.products = products / variance
        self.columns = np.linalg.cholesky(self.products + LIFT**2 * np.eye(len(points))).T

    def repeated(self) -> np.ndarray:
        """Mask of the points that coincide with an earlier one, rounding aside."""
        lengths = self.products.diagonal()
        distances = lengths[:, None] + lengths - 2 * self.products
        return np.tril(distances < (10 * LIFT) ** 2, -1).any(axis=1)

    def critical_dimension(self, signs: np.ndarray, normals: np.ndarray) -> float:
        """The mean over the rows of `normals`, which are standard normal. `signs` are the labels.

        Each row is also used with its sign reversed. The two draws err in opposite directions.
        """
        generators = np.vstack([EQUALITY * signs, self.columns * signs])
        targets = np.pad(np.vstack([normals, -normals]), [(0, 0), (1, 0)])
        used = np.array([np.count_nonzero(_solve(generators, target)) for target in targets])
        return float(np.maximum(used - 1, 0).mean())  # the equal sums cost one dimension

    def margin(self, signs: np.ndarray) -> float:
        """The distance between the two labels' hulls in the points' units, or 0 if they overlap."""
        matrix = np.vstack([EQUALITY * signs, signs > 0, self.columns * signs])
        weights = _solve(matrix, np.eye(1, len(matrix), 1)[0])
        distance = 2 * np.linalg.norm(matrix[2:] @ weights) / weights.sum()
        return float(distance * self.radius) if distance > 2 * LIFT else 0.0


def _solve(matrix: np.ndarray, target: np.ndarray) -> np.ndarray:
    return nnls(matrix, target, maxiter=100 * matrix.shape[1])[0]
