"""The nearest points of two hulls, by Wolfe's method (see `corral`) on the points' coordinates.

No Gram matrix of all the points is built. The only matrix covers the current support. Most
iterations price only a shortlist of the points nearest to the margin, but an answer always comes
from a pass over all of them.
"""

import numpy as np

from metaprobe.geometry.corral import (
    GROUP,
    MAX_BLOCK,
    Corral,
    admit,
    as_corral,
    block_size,
    descend,
    make_room,
    new_state,
    normalise,
    refined_minimiser,
    resume,
    slack,
    step_towards,
)
from metaprobe.geometry.interrupts import raise_if_stopped, stop_flag
from metaprobe.geometry.kernels import (
    OVERLAP,
    ZERO,
    add_scaled,
    combine_rows,
    dot,
    inner_kernel,
    kernel,
    lowest,
    part_of_kernel,
    row_products,
)

QUERY = -1  # the index that stands for the one vector that is not among the points
VERDICT_BLOCK = 32  # the most points admitted at once, when a rough answer will do
NARROW = 3e-5  # about this distance and below, each step is refined from the coordinates

Solution = tuple[np.ndarray, np.ndarray, np.ndarray, float, np.ndarray, np.ndarray]


def nearest_points(
    points: np.ndarray,
    query: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    start: np.ndarray,
    state: np.ndarray,
    near: np.ndarray,
    goal: float,
) -> Solution:
    """Minimise the distance between the hulls of `points[first]` and `points[second]`.

    It begins from those points of `start` that are in either hull. If `start` is the support from
    an earlier call, that call's `state` saves factorising it again. The points of `near` are the
    first shortlist. It ends early once the hulls overlap, or once the planes normal to w are
    `goal` × |w| apart.

    Returns the support, its signed weights, w, the gap between those planes, the state, and the
    last shortlist. Whatever happened, the true distance lies between that gap and |w|.
    """
    found = _nearest_points(points, query, first, second, start, state, near, goal, stop_flag())
    raise_if_stopped()
    return found


@kernel
def _nearest_points(
    points: np.ndarray,
    query: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    start: np.ndarray,
    earlier: np.ndarray,
    near: np.ndarray,
    goal: float,
    stop: np.ndarray,
) -> Solution:
    """The corral's members are positions in `indexes`, of which `split` are in the first hull."""
    indexes, split = np.concatenate((first, second)), len(first)
    state = new_state(max(min(len(indexes), points.shape[1] + 2), len(start)))
    corral = as_corral(state)
    found = _positions(np.concatenate((start, near)), indexes, len(points))
    positions, shortlist = found[: len(start)], found[len(start) :]
    size = resume(corral, as_corral(earlier), positions) if len(earlier) else ZERO
    if size == 0:
        positions = _with_both_sides(positions, split)
        size = _admit(corral, ZERO, points, query, indexes, split, positions, stop)
    size, difference, gap, shortlist = _minimise(
        corral, size, points, query, indexes, split, shortlist[shortlist >= 0], goal, stop
    )
    support, weights = np.empty(size, np.int64), np.empty(size)
    for i in range(size):
        support[i], weights[i] = indexes[corral.members[i]], corral.sides[i] * corral.weights[i]
    return support, weights, difference, gap, state, indexes[shortlist]


@inner_kernel
def _positions(wanted: np.ndarray, indexes: np.ndarray, n_points: int) -> np.ndarray:
    """Where each wanted point is in `indexes`, or -1."""
    places = np.empty(n_points + 1, np.int64)  # the last is the query's
    for point in wanted:
        places[point] = -1
    for position in range(len(indexes) if len(wanted) else 0):
        places[indexes[position]] = position
    return places[wanted]


@part_of_kernel
def _minimise(
    corral: Corral,
    size: int,
    points: np.ndarray,
    query: np.ndarray,
    indexes: np.ndarray,
    split: int,
    shortlist: np.ndarray,
    goal: float,
    stop: np.ndarray,
) -> tuple[int, np.ndarray, float, np.ndarray]:
    everything = np.arange(len(indexes))
    chosen = np.empty(MAX_BLOCK if goal == 1 else VERDICT_BLOCK, np.int64)
    previous, work = np.inf, 0  # the rows that were read since all the points were priced
    while True:
        size, difference = _descend(corral, size, points, query, indexes, split, previous)
        squared = dot(difference, difference)
        if squared < OVERLAP * OVERLAP:
            return size, difference, 0.0, shortlist
        enough = max(2 * OVERLAP, goal * np.sqrt(squared)) if goal < 1 else np.inf
        members, block = corral.members[:size], chosen[: block_size(size)]
        # If the gap is too small, some point falls short by over half of what is missing.
        cutoff = -max(slack(squared), 0.45 * (squared - enough * np.sqrt(squared)))

        count, stalled = 0, not squared < previous
        if len(shortlist) and work < 2 * len(indexes) and not stalled:
            positions = _with_anchors(shortlist, members, split, len(indexes))
            scores = _scores(points, query, indexes, split, positions, difference)
            gap = _level(scores, positions, split, everything[:2]) / np.sqrt(squared)
            if gap < enough:
                count = lowest(scores, cutoff, block)
                for i in range(count):
                    block[i] = positions[block[i]]
            work += len(positions) + 2 * size
        if count == 0:
            scores = _scores(points, query, indexes, split, everything, difference)
            gap = _level(scores, everything, split, members) / np.sqrt(squared)
            count = lowest(scores, cutoff, block)
            shortlist = _shortlist(scores, size)
            if count == 0 or gap >= enough or (stalled and work == 0) or stop[0]:
                return size, difference, gap, shortlist
            work = 0
        previous = squared
        before = size
        size = _admit(corral, size, points, query, indexes, split, block[:count], stop)
        if size == before < len(corral.members):
            size = _exchange(corral, size, points, query, indexes, split, block[:1], stop)


@part_of_kernel
def _descend(
    corral: Corral,
    size: int,
    points: np.ndarray,
    query: np.ndarray,
    indexes: np.ndarray,
    split: int,
    previous: float,
) -> tuple[int, np.ndarray]:
    """`descend` from the squared distance `previous`, and return the new size and w.

    Merging can leave two clusters barely farther apart than the tolerance. Their steps are refined,
    since rounding errors would otherwise be as large as the violations.
    """
    if previous >= NARROW**2:
        size = descend(corral, size)
    arrived = False
    while True:
        difference = _difference(corral, size, points, query, indexes)
        if arrived or not OVERLAP**2 <= dot(difference, difference) < 2 * NARROW**2:
            return size, difference
        scores = _scores(points, query, indexes, split, corral.members[:size], difference)
        size, arrived = step_towards(corral, size, refined_minimiser(corral, size, scores))


@inner_kernel
def _difference(
    corral: Corral, size: int, points: np.ndarray, query: np.ndarray, indexes: np.ndarray
) -> np.ndarray:
    difference, rows, weights = np.zeros(points.shape[1]), np.empty(size, np.int64), np.empty(size)
    for i in range(size):
        rows[i], weights[i] = indexes[corral.members[i]], corral.sides[i] * corral.weights[i]
        if rows[i] == QUERY:
            add_scaled(difference, weights[i], query)
            weights[i] = 0
    combine_rows(difference, points, rows, weights)
    return difference


@inner_kernel
def _scores(
    points: np.ndarray,
    query: np.ndarray,
    indexes: np.ndarray,
    split: int,
    positions: np.ndarray,
    difference: np.ndarray,
) -> np.ndarray:
    """sᵢ pᵢ·w for the points at `positions`."""
    scores = np.empty((1, len(positions)))
    _products(points, query, indexes, positions, difference.reshape(1, len(difference)), scores)
    for i, position in enumerate(positions):
        scores[0, i] = scores[0, i] if position < split else -scores[0, i]
    return scores[0]


@inner_kernel
def _level(scores: np.ndarray, positions: np.ndarray, split: int, members: np.ndarray) -> float:
    """Subtract from each score that of its side's members, which are `scores[members]`.

    Returns the sum of the two sides' least scores, which is |w| times the gap between the sides.
    """
    # The members of a side have equal scores up to rounding, so take the least as its level.
    level_first = level_second = least_first = least_second = np.inf
    for i in members:
        if positions[i] < split:
            level_first = min(level_first, scores[i])
        else:
            level_second = min(level_second, scores[i])
    for i, position in enumerate(positions):
        if position < split:
            least_first = min(least_first, scores[i])
            scores[i] -= level_first
        else:
            least_second = min(least_second, scores[i])
            scores[i] -= level_second
    return least_first + least_second


@inner_kernel
def _shortlist(scores: np.ndarray, size: int) -> np.ndarray:
    """The points of lowest score, which is estimated from a sample; or none, if all are few."""
    wanted = size + size // 3 + 128 + len(scores) // 64
    if len(scores) < wanted + 64:
        return np.empty(0, np.int64)
    sample = scores[:: max(1, wanted // 64)].copy()
    chosen = np.empty(len(sample) * wanted // len(scores), np.int64)
    lowest(sample, np.inf, chosen)
    return np.flatnonzero(scores <= sample[chosen[-1]])


@inner_kernel
def _with_anchors(
    shortlist: np.ndarray, members: np.ndarray, split: int, n_points: int
) -> np.ndarray:
    """One member of each side, and then the shortlist's other points, each once."""
    is_listed = np.zeros(n_points, np.bool_)
    positions, count = np.empty(len(shortlist) + 2, np.int64), 2
    for member in members:
        is_listed[member], positions[int(member >= split)] = True, member
    for position in shortlist:
        positions[count] = position
        count += not is_listed[position]
        is_listed[position] = True
    return positions[:count]


@inner_kernel
def _with_both_sides(start: np.ndarray, split: int) -> np.ndarray:
    """Reorder `start` so that it begins with one position from each hull.

    If it has none from a hull, that hull's first point is used.
    """
    positions = np.empty(len(start) + 2, np.int64)
    positions[0], positions[1], count = -1, -1, 2
    for position in start[start >= 0]:
        if positions[int(position >= split)] < 0:
            positions[int(position >= split)] = position
        else:
            positions[count] = position
            count += 1
    positions[0], positions[1] = max(positions[0], 0), max(positions[1], split)
    return positions[:count]


@inner_kernel
def _admit(
    corral: Corral,
    size: int,
    points: np.ndarray,
    query: np.ndarray,
    indexes: np.ndarray,
    split: int,
    positions: np.ndarray,
    stop: np.ndarray,
) -> int:
    """Admit the points at `positions` in groups, while there is room, and return the new size."""
    members, done = corral.members, 0
    while done < len(positions) and size < len(members):
        count = min(GROUP, len(positions) - done, len(members) - size)
        vectors = np.empty((count, points.shape[1]))
        for j in range(count):
            members[size + j] = position = positions[done + j]
            corral.sides[size + j] = 1.0 if position < split else -1.0
            vector = query if indexes[position] == QUERY else points[indexes[position]]
            for i in range(len(vector)):
                vectors[j, i] = vector[i]
        _products(points, query, indexes, members[: size + count], vectors, corral.products)
        size, done = admit(corral, size, count), done + count
        if stop[0]:
            break
    return size


@part_of_kernel
def _exchange(
    corral: Corral,
    size: int,
    points: np.ndarray,
    query: np.ndarray,
    indexes: np.ndarray,
    split: int,
    position: np.ndarray,
    stop: np.ndarray,
) -> int:
    """Admit one point in place of a member that it depends on, and return the new size.

    A point that is barely on the wrong side can depend on the members, to within rounding errors.
    """
    taken, place = 0.0, size
    for attempt in range(2):  # a loop, since each call of `_admit` is compiled anew
        size = _admit(corral, place, points, query, indexes, split, position, stop)
        if attempt == 0:
            if size > place:
                return size
            place, taken = make_room(corral, size)
    corral.weights[place] = taken
    normalise(corral.weights, corral.sides, size)
    return size


@inner_kernel
def _products(
    points: np.ndarray,
    query: np.ndarray,
    indexes: np.ndarray,
    positions: np.ndarray,
    vectors: np.ndarray,
    products: np.ndarray,
) -> None:
    """products[j, i] ← the inner product of vectors[j] and the point at positions[i]."""
    rows = np.empty(len(positions), np.int64)
    for i, position in enumerate(positions):
        rows[i] = indexes[position]
    row_products(points, rows, vectors, products)
    for i in range(len(rows) if len(query) else 0):
        for j in range(len(vectors) if rows[i] == QUERY else 0):
            products[j, i] = dot(query, vectors[j])
