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
        products = np.zeros((len(landmarks), len(landmarks)))
        targets = np.zeros((len(landmarks), residuals.shape[1]))
        for batch in progress("neighbourhoods", list(gen_batches(len(points), BATCH))):
            raise_if_stopped()
            kernel = _kernel(points[batch], landmarks, constants)
            products += kernel.T @ kernel
            targets += kernel.T @ residuals[batch]
        return cls(landmarks, cho_solve(_factorised(products, landmarks, constants), targets))

    def scores(self, points: np.ndarray, constants: Constants) -> np.ndarray:
        return _kernel(points, self.landmarks, constants) @ self.coefficients

    def expansion(
        self, points: np.ndarray, residuals: np.ndarray, constants: Constants
    ) -> Expansion:
        coordinates = partial(_kernel, landmarks=self.landmarks, constants=constants)
        kernel = coordinates(points)
        factors = _factorised(kernel.T @ kernel, self.landmarks, constants)
        return Expansion(residuals, kernel, coordinates, partial(_times_inverse, factors))


def _factorised(products: np.ndarray, landmarks: np.ndarray, constants: Constants) -> Any:
    """The Cholesky factors of `products`, which is KᵀK, plus the ridge penalty."""
    matrix = products + constants.ridge * _kernel(landmarks, landmarks, constants)
    matrix[np.diag_indices_from(matrix)] += JITTER * matrix.diagonal().mean()
    return cho_factor(matrix)


def _times_inverse(factors: Any, rows: np.ndarray) -> np.ndarray:
    return cho_solve(factors, rows.T).T


def _kernel(points: np.ndarray, landmarks: np.ndarray, constants: Constants) -> np.ndarray:
    return rbf_kernel(np.asarray(points, float), np.asarray(landmarks, float), constants.gamma)
