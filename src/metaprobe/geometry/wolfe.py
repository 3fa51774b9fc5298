"""The nearest points of two hulls, by Wolfe's method (see `corral`) on the points' coordinates.

No Gram matrix of all the points is built. The only matrix covers the current support.
"""

import numpy as np

from metaprobe.geometry.corral import (
    MAX_BLOCK,
    Corral,
    admit,
    block_size,
    descend,
    new_corral,
    slack,
)
from metaprobe.geometry.interrupts import raise_if_stopped, stop_flag
from metaprobe.geometry.kernels import OVERLAP, add_scaled, dot, kernel, lowest

QUERY = -1  # the index that stands for the one vector that is not among the points


def nearest_points(
    points: np.ndarray,
    query: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    start: np.ndarray,
    goal: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Minimise the distance between the hulls of `points[first]` and `points[second]`.

    `start` holds positions in the concatenation of `first` and `second` to begin from. The search
    ends early once the hulls overlap, or once the planes normal to w are `goal` × |w| apart.

    Returns the support, its signed weights, w, and the gap between those planes. Whatever happened,
    the true distance lies between that gap and |w|.
    """
    found = _nearest_points(points, query, first, second, start, goal, stop_flag())
    raise_if_stopped()
    return found


@kernel
def _nearest_points(
    points: np.ndarray,
    query: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    start: np.ndarray,
    goal: float,
    stop: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    indexes, split = np.concatenate((first, second)), len(first)
    corral = new_corral(min(len(indexes), points.shape[1] + 2))
    size = 0
    for position in _with_both_sides(start, split):
        size = _admit(corral, size, points, query, indexes[position], position < split)
        if size > 2 and stop[0]:
            break

    difference = np.empty(points.shape[1])
    scores = np.empty(len(indexes))
    chosen = np.empty(MAX_BLOCK, np.int64)
    previous = np.inf
    while True:
        size = descend(corral, size)
        difference[:] = 0
        for i in range(size):
            vector = _vector(points, query, corral.members[i])
            add_scaled(difference, corral.sides[i] * corral.weights[i], vector)
        squared = dot(difference, difference)
        if squared < OVERLAP * OVERLAP:
            gap = 0.0
            break

        # The members of a side have equal scores up to rounding, so take the least as its level.
        level_first = level_second = np.inf
        for i in range(size):
            score = dot(_vector(points, query, corral.members[i]), difference)
            if corral.sides[i] > 0:
                level_first = min(level_first, score)
            else:
                level_second = min(level_second, -score)
        worst_first = worst_second = 0.0
        for i in range(len(indexes)):
            score = dot(_vector(points, query, indexes[i]), difference)
            if i < split:
                scores[i] = score - level_first
                worst_first = min(worst_first, scores[i])
            else:
                scores[i] = -score - level_second
                worst_second = min(worst_second, scores[i])
        gap = (level_first + worst_first + level_second + worst_second) / np.sqrt(squared)

        count = lowest(scores, -slack(squared), chosen[: block_size(size)])
        enough = goal < 1 and gap >= max(2 * OVERLAP, goal * np.sqrt(squared))
        if count == 0 or enough or not squared < previous or stop[0]:
            break
        previous = squared
        for position in chosen[:count]:
            size = _admit(corral, size, points, query, indexes[position], position < split)
    return (
        corral.members[:size].copy(),
        corral.sides[:size] * corral.weights[:size],
        difference,
        gap,
    )


@kernel
def _with_both_sides(start: np.ndarray, split: int) -> np.ndarray:
    """Reorder `start` so that it begins with one position from each hull.

    If it has none from a hull, that hull's first point is used.
    """
    positions = np.empty(len(start) + 2, np.int64)
    positions[0], positions[1], count = -1, -1, 2
    for position in start:
        if positions[int(position >= split)] < 0:
            positions[int(position >= split)] = position
        else:
            positions[count] = position
            count += 1
    positions[0], positions[1] = max(positions[0], 0), max(positions[1], split)
    return positions[:count]


@kernel
def _vector(points: np.ndarray, query: np.ndarray, index: int) -> np.ndarray:
    return query if index == QUERY else points[index]


@kernel
def _admit(
    corral: Corral, size: int, points: np.ndarray, query: np.ndarray, index: int, is_first: bool
) -> int:
    vector = _vector(points, query, index)
    for i in range(size):
        corral.products[i] = dot(_vector(points, query, corral.members[i]), vector)
    return admit(corral, size, index, 1.0 if is_first else -1.0, dot(vector, vector))
