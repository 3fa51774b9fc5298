"""The factorisation M = Uᵀ D U of a symmetric matrix that gains and loses rows.

U is unit upper triangular, and only its entries above the diagonal are stored; D is `pivots`.
With no square roots, it serves positive definite and quasi-definite matrices alike. Each update
costs O(size²), against O(size³) for a new factorisation.

The callers solve M x = b for the same few b after every update. So `carried` has the row
D⁻¹ U⁻ᵀ b for each b, the updates maintain it, and a solve needs only `backward`.

The loops take four rows of U at a time, which saves loads and stores of the vector.
"""

import numpy as np

from metaprobe.geometry.kernels import kernel, unsigned


@kernel
def forward(upper: np.ndarray, size: int, vectors: np.ndarray, count: int) -> None:
    """v ← U⁻ᵀ v for each of the first `count` rows of `vectors`, in one pass over U."""
    whole = size - size % 4
    for k in range(0, whole, 4):
        k0, k1, k2, k3 = unsigned(k), unsigned(k + 1), unsigned(k + 2), unsigned(k + 3)
        for r in range(unsigned(count)):
            a = vectors[r, k0]
            b = vectors[r, k1] - a * upper[k0, k1]
            c = vectors[r, k2] - a * upper[k0, k2] - b * upper[k1, k2]
            d = vectors[r, k3] - a * upper[k0, k3] - b * upper[k1, k3] - c * upper[k2, k3]
            vectors[r, k1], vectors[r, k2], vectors[r, k3] = b, c, d
            for i in range(unsigned(k + 4), unsigned(size)):
                vectors[r, i] -= (
                    a * upper[k0, i] + b * upper[k1, i] + c * upper[k2, i] + d * upper[k3, i]
                )
    for r in range(count):
        for k in range(whole, size):
            for i in range(k + 1, size):
                vectors[r, i] -= vectors[r, k] * upper[k, i]


@kernel
def backward(upper: np.ndarray, size: int, vector: np.ndarray) -> None:
    """vector ← U⁻¹ vector."""
    whole = size - size % 4
    for k in range(size - 1, whole - 1, -1):
        for i in range(k + 1, size):
            vector[k] -= upper[k, i] * vector[i]
    for k in range(whole - 4, -1, -4):
        k0, k1, k2, k3 = unsigned(k), unsigned(k + 1), unsigned(k + 2), unsigned(k + 3)
        a, b, c, d = vector[k0], vector[k1], vector[k2], vector[k3]
        for i in range(unsigned(k + 4), unsigned(size)):
            a -= upper[k0, i] * vector[i]
            b -= upper[k1, i] * vector[i]
            c -= upper[k2, i] * vector[i]
            d -= upper[k3, i] * vector[i]
        c -= upper[k2, k3] * d
        b -= upper[k1, k2] * c + upper[k1, k3] * d
        a -= upper[k0, k1] * b + upper[k0, k2] * c + upper[k0, k3] * d
        vector[k0], vector[k1], vector[k2], vector[k3] = a, b, c, d


@kernel
def append(
    upper: np.ndarray, pivots: np.ndarray, carried: np.ndarray, size: int, column: np.ndarray
) -> float:
    """Extend M by a row and a column, and return the new pivot.

    `column` holds the new column after `forward`, and then the diagonal entry. It is left holding
    the new column of U. `carried[:, size]` must hold the new entry of each b.

    A pivot near 0 means that the new row depends linearly on the others. The caller then rejects
    the row simply by not increasing its `size`.
    """
    last, pivot = unsigned(size), column[size]
    for k in range(last):
        pivot -= column[k] * column[k] / pivots[k]
    for r in range(unsigned(len(carried))):
        entry = carried[r, last]
        for k in range(last):
            entry -= column[k] * carried[r, k]
        carried[r, last] = entry / pivot
    for k in range(last):
        column[k] /= pivots[k]
    for k in range(last):
        upper[k, last] = column[k]
    pivots[last] = pivot
    return pivot


@kernel
def remove(
    upper: np.ndarray,
    pivots: np.ndarray,
    carried: np.ndarray,
    size: int,
    position: int,
    scratch: np.ndarray,
) -> None:
    """Delete a row and column of M. `scratch` needs two rows.

    With u the deleted row of U and d its pivot, the trailing block must absorb d·u uᵀ. This is
    method C1 of Gill, Golub, Murray and Saunders (1974), shifting the block as it goes. Each row
    of `carried` changes as a further column of U would.
    """
    one, first, last = unsigned(1), unsigned(position), unsigned(size - 1)
    leads, gains = scratch[0], scratch[1]
    for i in range(first, last):
        leads[i] = upper[first, i + one]
    for k in range(first):
        for i in range(first, last):
            upper[k, i] = upper[k, i + one]
    weight = pivots[first]
    for k in range(first, last):
        lead, old = leads[k], pivots[k + one]
        pivots[k] = old + weight * lead * lead
        gains[k] = gain = weight * lead / pivots[k]
        weight *= old / pivots[k]
        for i in range(k + one, last):
            entry = upper[k + one, i + one]
            leads[i] = rest = leads[i] - lead * entry
            upper[k, i] = entry + gain * rest
    for r in range(unsigned(len(carried))):
        rest = carried[r, first]
        for k in range(first, last):
            rest -= leads[k] * carried[r, k + one]
            carried[r, k] = carried[r, k + one] + gains[k] * rest
