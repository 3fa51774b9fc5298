"""The factorisation M = Uᵀ D U of a symmetric matrix that gains and loses rows.

U is unit upper triangular, and only its entries above the diagonal are stored; D is `pivots`.
With no square roots, it serves positive definite and quasi-definite matrices alike. Each update
costs O(size²), against O(size³) for a new factorisation.
"""

import numpy as np

from metaprobe.geometry.kernels import kernel

# With unsigned indexes numba skips its check for negative ones, which would prevent vectorisation.
_u = np.uint64


@kernel
def forward(upper: np.ndarray, size: int, vector: np.ndarray) -> None:
    """vector ← U⁻ᵀ vector."""
    for k in range(size):
        value = vector[k]
        for i in range(_u(k + 1), _u(size)):
            vector[i] -= value * upper[_u(k), i]


@kernel
def backward(upper: np.ndarray, pivots: np.ndarray, size: int, vector: np.ndarray) -> None:
    """vector ← U⁻¹ D⁻¹ vector. After `forward`, this completes a solve with M."""
    for k in range(size - 1, -1, -1):
        known = 0.0
        for i in range(_u(k + 1), _u(size)):
            known += upper[_u(k), i] * vector[i]
        vector[k] = vector[k] / pivots[k] - known


@kernel
def append(
    upper: np.ndarray, pivots: np.ndarray, size: int, column: np.ndarray, diagonal: float
) -> float:
    """Extend M by `column` (which is overwritten) and `diagonal`, and return the new pivot.

    A pivot near 0 means that the new row depends linearly on the others. The caller then rejects
    the row simply by not increasing its `size`.
    """
    forward(upper, size, column)
    for k in range(size):
        upper[k, size] = column[k] / pivots[k]
        diagonal -= upper[k, size] * column[k]
    pivots[size] = diagonal
    return diagonal


@kernel
def remove(
    upper: np.ndarray, pivots: np.ndarray, size: int, position: int, scratch: np.ndarray
) -> None:
    """Delete a row and column of M.

    With u the deleted row of U and d its pivot, the trailing block must absorb d·u uᵀ. This is
    method C1 of Gill, Golub, Murray and Saunders (1974), shifting the block as it goes.
    """
    one, last = _u(1), _u(size - 1)
    for i in range(_u(position), last):
        scratch[i] = upper[_u(position), i + one]
    for k in range(position):
        for i in range(_u(position), last):
            upper[_u(k), i] = upper[_u(k), i + one]
    weight = pivots[position]
    for k in range(position, size - 1):
        lead, old = scratch[k], pivots[k + 1]
        pivots[k] = old + weight * lead * lead
        gain = weight * lead / pivots[k]
        weight *= old / pivots[k]
        source, target = upper[k + 1], upper[k]
        for i in range(_u(k + 1), last):
            scratch[i] -= lead * source[i + one]
            target[i] = source[i + one] + gain * scratch[i]
