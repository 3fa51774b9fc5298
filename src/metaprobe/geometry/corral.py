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
from metaprobe.geometry.kernels import (
    ONE,
    ZERO,
    delete,
    dot,
    inner_kernel,
    part_of_kernel,
    unsigned,
)

MAX_BLOCK = 64  # the most points that are admitted in one iteration
GROUP = 16  # and the most that share one pass over the members and the factor
DEPENDENT = 2e-14  # a smaller relative pivot means that the point depends on the members


class Corral(NamedTuple):
    """Preallocated arrays, of which only the first `size` entries are in use.

    `upper`, `pivots` and `carried` are the factorisation of M (see `factor`), whose right-hand
    sides are the indicators of the two sides. `products` is filled by the caller of `admit`.
    """

    members: np.ndarray
    sides: np.ndarray
    weights: np.ndarray
    products: np.ndarray
    upper: np.ndarray
    pivots: np.ndarray
    carried: np.ndarray
    scratch: np.ndarray


@inner_kernel
def new_state(capacity: int) -> np.ndarray:
    """The memory for a corral, as one array, which passes quickly to and from compiled code."""
    return np.empty((9 + GROUP + capacity, capacity))


@inner_kernel
def as_corral(state: np.ndarray) -> Corral:
    members, products, upper = state[0].view(np.int64), state[9 : 9 + GROUP], state[9 + GROUP :]
    return Corral(members, state[1], state[2], products, upper, state[3], state[4:6], state[6:9])


@part_of_kernel
def resume(corral: Corral, earlier: Corral, members: np.ndarray) -> int:
    """Copy an earlier corral, under new names for its members, and return the size.

    A member named -1 is left out. The size is 0 if that would leave a side with no weight.
    """
    size = len(members)
    for k in range(unsigned(size)):
        corral.members[k], corral.sides[k] = members[k], earlier.sides[k]
        corral.weights[k], corral.pivots[k] = earlier.weights[k], earlier.pivots[k]
        corral.carried[0, k], corral.carried[1, k] = earlier.carried[0, k], earlier.carried[1, k]
    upper, copy = earlier.upper, corral.upper
    for k in range(unsigned(size)):
        for i in range(k + unsigned(1), unsigned(size)):
            copy[k, i] = upper[k, i]
    for i in range(size - 1, -1, -1):
        if members[i] < 0:
            size = _drop(corral, size, i)
    return size if normalise(corral.weights, corral.sides, size) else 0


@inner_kernel
def block_size(size: int) -> int:
    """How many points to admit at once, when the corral has `size` members.

    Larger blocks need fewer passes over the data, but more of their points are dropped again.
    """
    return min(MAX_BLOCK, 4 + size // 3)


@inner_kernel
def slack(squared_distance: float) -> float:
    """How far a score may fall short before its point counts as being on the wrong side."""
    return 1e-10 * squared_distance + 1e-15


@inner_kernel
def admit(corral: Corral, size: int, count: int) -> int:
    """Add up to `GROUP` points, except any that depend affinely on the rest; return the new size.

    The caller puts the points after the `size` members, in `members` and `sides`. It fills row j
    of `products` with the inner products of new point j and all that come before it, and itself.
    The first point of each side enters with weight 1, and later ones with weight 0.
    """
    members, sides, weights, products, upper, pivots, carried, _ = corral
    for j in range(unsigned(count)):
        side = sides[size + j]
        for i in range(unsigned(size + j + 1)):
            products[j, i] = side * sides[i] * products[j, i] + (side == sides[i])
    factor.forward(upper, size, products, count)

    before, rows = size, np.empty(count, np.int64)
    for j in range(count):
        column, side = products[j], sides[before + j]
        diagonal = column[before + j]
        for i in range(before, size):  # go on with `forward`, over the points just admitted
            row = rows[i - before]
            column[i] = column[before + row] - dot(products[row, :i], column)
        column[size], carried[0, size], carried[1, size] = diagonal, side > 0, side < 0
        if factor.append(upper, pivots, carried, size, column) > DEPENDENT * diagonal:
            weights[size] = 1.0
            for i in range(size):
                if sides[i] == side:
                    weights[size] = 0.0
                    break
            members[size], sides[size], rows[size - before] = members[before + j], side, j
            size += 1
    return size


@part_of_kernel
def make_room(corral: Corral, size: int) -> tuple[int, float]:
    """Drop a member in favour of the one point that `admit` has just rejected as dependent.

    That point is a weighted sum of the members, so it can take over their weights in those
    proportions, until one reaches 0. Returns the new size, and the weight that it takes over.
    """
    shares, weights = corral.products[0], corral.weights
    factor.backward(corral.upper, size, shares)
    taken, leaving = np.inf, ZERO
    for i in range(size):
        if shares[i] > 1e-6 and weights[i] / shares[i] < taken:
            taken, leaving = weights[i] / shares[i], i
    for i in range(size):
        weights[i] = max(0.0, weights[i] - taken * shares[i])
    return _drop(corral, size, leaving), taken


@part_of_kernel
def descend(corral: Corral, size: int) -> int:
    """Move to the best weights on the members, dropping any that reach 0; return the new size."""
    arrived = False
    while not arrived:
        size, arrived = step_towards(corral, size, _affine_minimiser(corral, size))
    return size


@inner_kernel
def step_towards(corral: Corral, size: int, target: np.ndarray) -> tuple[int, bool]:
    """Move the weights towards `target` until one reaches 0, and drop that member.

    Returns the new size, and whether the weights arrived.
    """
    weights, before = corral.weights, size
    for i in range(size - 1, -1, -1):
        if target[i] <= 0 and weights[i] <= 0:  # a new member, which would block any step
            size = _drop(corral, size, i)
    if size < before:
        return size, False
    step, blocking = 1.0, -ONE
    for i in range(size):
        if target[i] <= 0 and weights[i] / (weights[i] - target[i]) <= step:
            step, blocking = weights[i] / (weights[i] - target[i]), i
    for i in range(size):
        weights[i] = max(0.0, weights[i] + step * (target[i] - weights[i]))
    return (size, True) if blocking < 0 else (_drop(corral, size, blocking), False)


@part_of_kernel
def refined_minimiser(corral: Corral, size: int, scores: np.ndarray) -> np.ndarray:
    """The affine minimiser, found as a correction to the current weights.

    `scores` has sᵢ pᵢ·w for each member, computed from the coordinates. This is a step of iterative
    refinement, so its rounding errors shrink with w, where those of `descend` do not.
    """
    residual, sides = np.empty((1, size)), corral.sides
    on_plus, on_minus = scores[np.argmax(sides[:size])], scores[np.argmin(sides[:size])]
    for i in range(size):
        residual[0, i] = scores[i] - (on_plus if sides[i] > 0 else on_minus)
    factor.forward(corral.upper, size, residual, ONE)
    reduced, carried = residual[0], corral.carried
    target = _blend(corral, size, dot(reduced, carried[0]), dot(reduced, carried[1]))
    for i in range(size):
        target[i] -= reduced[i] / corral.pivots[i]
    factor.backward(corral.upper, size, target)
    for i in range(size):
        target[i] += corral.weights[i]
    normalise(target, sides, size)
    return target


@part_of_kernel
def _affine_minimiser(corral: Corral, size: int) -> np.ndarray:
    """The weights of any sign that minimise λᵀMλ with each side summing to 1.

    With E the two indicator columns of the sides, they are M⁻¹E (EᵀM⁻¹E)⁻¹ 1.
    """
    target = _blend(corral, size, 1.0, 1.0)
    factor.backward(corral.upper, size, target)

    # Renormalise: a rounding error of ε in a sum would move w by ε times a whole point.
    normalise(target, corral.sides, size)
    return target


@inner_kernel
def _blend(corral: Corral, size: int, plus_sum: float, minus_sum: float) -> np.ndarray:
    """The blend of `carried`'s rows that `factor.backward` turns into weights with these sums."""
    plus, minus, pivots = corral.carried[0], corral.carried[1], corral.pivots
    plus_plus = plus_minus = minus_minus = 0.0
    for i in range(size):
        plus_plus += plus[i] * plus[i] * pivots[i]
        plus_minus += plus[i] * minus[i] * pivots[i]
        minus_minus += minus[i] * minus[i] * pivots[i]
    determinant = plus_plus * minus_minus - plus_minus * plus_minus
    of_plus = minus_minus * plus_sum - plus_minus * minus_sum
    of_minus = plus_plus * minus_sum - plus_minus * plus_sum
    blend = corral.scratch[2]
    for i in range(size):
        blend[i] = (of_plus * plus[i] + of_minus * minus[i]) / determinant
    return blend


@inner_kernel
def normalise(weights: np.ndarray, sides: np.ndarray, size: int) -> bool:
    """Scale each side's weights to sum to 1, and return whether both sums were positive."""
    on_plus = on_minus = 0.0
    for i in range(size):
        on_plus += weights[i] * (sides[i] > 0)
        on_minus += weights[i] * (sides[i] < 0)
    for i in range(size):
        weights[i] /= on_plus if sides[i] > 0 else on_minus
    return on_plus > 0 and on_minus > 0


@inner_kernel
def _drop(corral: Corral, size: int, position: int) -> int:
    factor.remove(corral.upper, corral.pivots, corral.carried, size, position, corral.scratch)
    members, sides, weights = corral.members, corral.sides, corral.weights
    for values in (sides, weights):
        delete(values, size, position)
    delete(members, size, position)
    return size - 1
