"""The working set of Wolfe's minimum-norm-point method (Wolfe 1976), for two hulls.

"Corral" is Wolfe's own term for this set: the few affinely independent points whose weighted sum is
the current solution. Other active-set methods would call it the active set.

Points pᵢ have sides sᵢ = ±1 and weights λᵢ ≥ 0 that sum to 1 on each side, so w = Σ λᵢ sᵢ pᵢ joins
a point of one hull to a point of the other. The method minimises |w|² by alternating two steps. It
admits points that lie on the wrong side of the planes normal to w, and then it descends to the
shortest w that the members allow.

The matrix kept factorised is Mᵢⱼ = sᵢ sⱼ pᵢ·pⱼ + [sᵢ = sⱼ]. The second term adds only a constant,
since |w|² = λᵀMλ − 2, and it makes M positive definite even when the hulls touch.
"""

from typing import NamedTuple

import numpy as np

from metaprobe.geometry import factor
from metaprobe.geometry.kernels import kernel

MAX_BLOCK = 64  # the most points that are admitted in one iteration
DEPENDENT = 2e-14  # a smaller relative pivot means that the point depends on the members


class Corral(NamedTuple):
    """Preallocated arrays, of which only the first `size` entries are in use.

    `upper` and `pivots` are the factorisation of M (see `factor`). Before it calls `admit`, the
    caller fills `products` with the new point's inner product with each member.
    """

    members: np.ndarray
    sides: np.ndarray
    weights: np.ndarray
    products: np.ndarray
    upper: np.ndarray
    pivots: np.ndarray
    scratch: np.ndarray


@kernel
def new_corral(capacity: int) -> Corral:
    return Corral(
        np.empty(capacity, np.int64),
        np.empty(capacity),
        np.empty(capacity),
        np.empty(capacity),
        np.empty((capacity, capacity)),
        np.empty(capacity),
        np.empty((3, capacity)),
    )


@kernel
def block_size(size: int) -> int:
    """How many points to admit at once, when the corral has `size` members.

    Larger blocks need fewer passes over the data, but more of their points are dropped again.
    """
    return min(MAX_BLOCK, 4 + size // 3)


@kernel
def slack(squared_distance: float) -> float:
    """How far a score may fall short before its point counts as being on the wrong side."""
    return 1e-10 * squared_distance + 1e-15


@kernel
def admit(corral: Corral, size: int, point: int, side: float, squared_norm: float) -> int:
    """Add a point, unless it is affinely dependent on the members, and return the new size.

    The first point of each side enters with weight 1, and later ones with weight 0.
    """
    if size == len(corral.members):
        return size
    column, sides, weight = corral.products, corral.sides, 1.0
    for i in range(size):
        column[i] = side * sides[i] * column[i] + (side == sides[i])
        if side == sides[i]:
            weight = 0.0
    diagonal = squared_norm + 1
    if factor.append(corral.upper, corral.pivots, size, column, diagonal) <= DEPENDENT * diagonal:
        return size
    corral.members[size], sides[size], corral.weights[size] = point, side, weight
    return size + 1


@kernel
def descend(corral: Corral, size: int) -> int:
    """Move to the best weights on the members, dropping any that reach 0; return the new size."""
    weights = corral.weights
    while True:
        target = _affine_minimiser(corral, size)
        before = size
        for i in range(size - 1, -1, -1):
            if target[i] <= 0 and weights[i] <= 0:  # a new member, which would block any step
                size = _drop(corral, size, i)
        if size < before:
            continue
        step, blocking = 1.0, -1
        for i in range(size):
            if target[i] <= 0 and weights[i] / (weights[i] - target[i]) <= step:
                step, blocking = weights[i] / (weights[i] - target[i]), i
        for i in range(size):
            weights[i] = max(0.0, weights[i] + step * (target[i] - weights[i]))
        if blocking < 0:
            return size
        size = _drop(corral, size, blocking)


@kernel
def _affine_minimiser(corral: Corral, size: int) -> np.ndarray:
    """The weights of any sign that minimise λᵀMλ with each side summing to 1.

    With E the two indicator columns of the sides, they are M⁻¹E (EᵀM⁻¹E)⁻¹ 1.
    """
    plus, minus, pivots = corral.scratch[0], corral.scratch[1], corral.pivots
    for i in range(size):
        plus[i], minus[i] = corral.sides[i] > 0, corral.sides[i] < 0
    factor.forward(corral.upper, size, plus)
    factor.forward(corral.upper, size, minus)
    plus_plus = plus_minus = minus_minus = 0.0
    for i in range(size):
        plus_plus += plus[i] * plus[i] / pivots[i]
        plus_minus += plus[i] * minus[i] / pivots[i]
        minus_minus += minus[i] * minus[i] / pivots[i]
    determinant = plus_plus * minus_minus - plus_minus * plus_minus
    for i in range(size):
        blend = (minus_minus - plus_minus) * plus[i] + (plus_plus - plus_minus) * minus[i]
        plus[i] = blend / determinant
    factor.backward(corral.upper, pivots, size, plus)

    # Renormalise: a rounding error of ε in a sum would move w by ε times a whole point.
    on_plus = on_minus = 0.0
    for i in range(size):
        on_plus += plus[i] * (corral.sides[i] > 0)
        on_minus += plus[i] * (corral.sides[i] < 0)
    for i in range(size):
        plus[i] /= on_plus if corral.sides[i] > 0 else on_minus
    return plus


@kernel
def _drop(corral: Corral, size: int, position: int) -> int:
    factor.remove(corral.upper, corral.pivots, size, position, corral.scratch[2])
    members, sides, weights = corral.members, corral.sides, corral.weights
    for i in range(position, size - 1):
        members[i], sides[i], weights[i] = members[i + 1], sides[i + 1], weights[i + 1]
    return size - 1
