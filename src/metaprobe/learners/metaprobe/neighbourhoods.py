"""The soft feature `neighbourhood`: how much the linear margins underpredict a label nearby.

It is kernel ridge regression on the margins' residuals, with a Gaussian kernel, within the span of
some training examples, the *landmarks*.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils import gen_batches

from metaprobe.foundation.progress import progress
from metaprobe.geometry.interrupts import raise_if_stopped
from metaprobe.learners.metaprobe.expansions import Expansion
from metaprobe.learners.metaprobe.soft_weights import Constants
from metaprobe.learners.scaling import BATCH

JITTER = 1e-10  # of the mean diagonal, so that repeated landmarks leave a system that can be solved


class Neighbourhoods(NamedTuple):
    landmarks: np.ndarray  # (landmarks, width): a random sample of the training examples
    coefficients: np.ndarray  # (landmarks, labels)

    @classmethod
    def fit(
        cls, points: np.ndarray, residuals: np.ndarray, constants: Constants
    ) -> "Neighbourhoods":
        """With K the kernel between the points and the landmarks, solve

        (KᵀK + ridge × the kernel between the landmarks) coefficients = Kᵀ residuals
        """
        landmarks = points[np.random.default_rng(0).permutation(len(points))[: constants.landmarks]]
        factors, targets = _normal_equations(points, residuals, landmarks, constants)
        return cls(landmarks, cho_solve(factors, targets))

    def scores(self, points: np.ndarray, constants: Constants) -> np.ndarray:
        return _kernel(points, self.landmarks, constants) @ self.coefficients

    def expansion(
        self, points: np.ndarray, residuals: np.ndarray, constants: Constants
    ) -> Expansion:
        factors = _normal_equations(points, residuals, self.landmarks, constants)[0]
        coordinates = partial(_kernel, landmarks=self.landmarks, constants=constants)
        return Expansion(
            residuals, coordinates(points), coordinates, partial(_times_inverse, factors)
        )


def _normal_equations(
    points: np.ndarray, residuals: np.ndarray, landmarks: np.ndarray, constants: Constants
) -> tuple[Any, np.ndarray]:
    """The Cholesky factors of the matrix on the left, and the right-hand side."""
    products = constants.ridge * _kernel(landmarks, landmarks, constants)
    targets = np.zeros((len(landmarks), residuals.shape[1]))
    for batch in progress("neighbourhoods", list(gen_batches(len(points), BATCH))):
        raise_if_stopped()
        kernel = _kernel(points[batch], landmarks, constants)
        products += kernel.T @ kernel
        targets += kernel.T @ residuals[batch]
    products[np.diag_indices_from(products)] += JITTER * products.diagonal().mean()
    return cho_factor(products), targets


def _times_inverse(factors: Any, rows: np.ndarray) -> np.ndarray:
    return cho_solve(factors, rows.T).T


def _kernel(points: np.ndarray, landmarks: np.ndarray, constants: Constants) -> np.ndarray:
    return rbf_kernel(np.asarray(points, float), np.asarray(landmarks, float), constants.gamma)
