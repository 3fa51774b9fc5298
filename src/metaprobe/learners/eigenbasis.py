"""Standardised vectors along their principal axes, in which a probe's Hessian is near diagonal."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from sklearn.utils import gen_batches

ROUNDING = 1e-6  # a dimension whose spread is under this share of its mean is constant
LARGE = 2**24  # numbers. More are not rotated, which would take longer than the probe
BATCH = 2048  # rows that are held in float64 at once


class Basis(NamedTuple):
    """Standardised vectors, in the coordinates of their principal axes.

    Attributes
    ----------
    coordinates : (axes + 1, n) float32. The last row is all ones, for the bias.
    squares : the sum of each row's squares, which for an axis is its eigenvalue.
    axes : (axes, width). `(vectors - mean) @ axes.T` are the coordinates.
    """

    coordinates: np.ndarray
    squares: np.ndarray
    axes: np.ndarray
    mean: np.ndarray

    @classmethod
    def of(cls, vectors: np.ndarray) -> "Basis":
        mean = vectors.mean(axis=0, dtype=np.float64)
        scaled = vectors - mean
        spread = np.sqrt(np.einsum("ij,ij->j", scaled, scaled) / len(scaled))
        spread[spread <= ROUNDING * np.abs(mean)] = np.inf
        scaled /= spread
        is_wide = len(scaled) < scaled.shape[1]
        products = scaled @ scaled.T if is_wide else scaled.T @ scaled
        values, turn = eigh(products, overwrite_a=True, check_finite=False, driver="evd")
        is_real = values > 1e-10 * values.max()
        values, turn = values[is_real], turn[:, is_real].T
        axes = (turn / np.sqrt(values)[:, None]) @ scaled if is_wide else turn
        coordinates = np.ones((len(values) + 1, len(scaled)), np.float32)
        if is_wide:
            coordinates[:-1] = turn * np.sqrt(values)[:, None]
        else:
            np.matmul(axes.astype(np.float32), scaled.astype(np.float32).T, out=coordinates[:-1])
        return cls(coordinates, np.append(values, len(scaled)), axes / spread, mean)

    def unrotated(self, weights: np.ndarray) -> np.ndarray:
        """(labels, axes + 1) → (labels, width + 1): weights and biases on the vectors as given."""
        slopes = weights[:, :-1] @ self.axes
        return np.column_stack([slopes, weights[:, -1] - slopes @ self.mean])

    def logits(self, weights: np.ndarray) -> np.ndarray:
        """(…, axes + 1) → (…, n)."""
        return _product(weights, self.coordinates)

    def sums(self, errors: np.ndarray) -> np.ndarray:
        """(…, n) → (…, axes + 1): Σ over the examples of error × coordinates."""
        return _product(errors, self.coordinates.T)


class Axes(NamedTuple):
    """A whole orthonormal basis, as rows, and the standardised vectors' variance along each."""

    rotation: np.ndarray
    variances: np.ndarray


class LargeBasis(NamedTuple):
    """The same for many vectors. They stay as they are, and the weights are rotated instead.

    The axes only speed the solver up: the penalty is the same in any orthonormal basis. So they are
    found in float32, and those of some vectors serve for a part of them too.
    """

    standardised: np.ndarray
    axes: Axes
    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, vectors: np.ndarray, axes: Axes | None = None) -> "LargeBasis":
        mean, batches = (
            vectors.mean(axis=0, dtype=np.float64),
            list(gen_batches(len(vectors), BATCH)),
        )
        scaled, squares = np.empty(vectors.shape, np.float32), np.zeros(len(mean))
        for batch in batches:
            scaled[batch] = centred = vectors[batch] - mean
            squares += np.einsum("ij,ij->j", centred, centred)
        spread = np.sqrt(squares / len(scaled))
        spread[spread <= ROUNDING * np.abs(mean)] = np.inf
        scaled /= spread.astype(np.float32)
        if axes is None:
            products = scaled.T @ scaled
            values, turn = eigh(products, overwrite_a=True, check_finite=False, driver="evd")
            axes = Axes(turn.T, values.clip(min=ROUNDING * values.max()) / len(scaled))
        return cls(scaled, axes, mean, spread)

    @property
    def squares(self) -> np.ndarray:
        return len(self.standardised) * np.append(self.axes.variances, 1)

    def unrotated(self, weights: np.ndarray) -> np.ndarray:
        slopes = weights[:, :-1] @ self.axes.rotation / self.spread
        return np.column_stack([slopes, weights[:, -1] - slopes @ self.mean])

    def logits(self, weights: np.ndarray) -> np.ndarray:
        slopes = _product(weights[..., :-1], self.axes.rotation)
        return _product(slopes, self.standardised.T) + weights[..., -1:]

    def sums(self, errors: np.ndarray) -> np.ndarray:
        along_axes = _product(_product(errors, self.standardised), self.axes.rotation.T)
        return np.concatenate([along_axes, errors.sum(axis=-1, keepdims=True)], axis=-1)


AnyBasis = Basis | LargeBasis


def basis_for_logistic(vectors: np.ndarray, known_axes: list[Axes] | None = None) -> AnyBasis:
    """`known_axes` keeps the first that are found, for later calls on parts of the same vectors."""
    if vectors.size < LARGE or len(vectors) < vectors.shape[1]:
        return Basis.of(vectors)
    basis = LargeBasis.of(vectors, known_axes[0] if known_axes else None)
    if known_axes == []:
        known_axes.append(basis.axes)
    return basis


def _product(stack: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """One large product, where NumPy would make a small one for each problem."""
    return (stack.reshape(-1, len(matrix)) @ matrix).reshape(*stack.shape[:-1], matrix.shape[1])
