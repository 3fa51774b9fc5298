"""Distances from many queries to one hull.

This is Wolfe's method on precomputed inner products, which come from fast matrix products.
"""

from typing import NamedTuple

import numpy as np

from metaprobe.foundation.progress import Advance, no_bar
from metaprobe.geometry.corral import (
    GROUP,
    MAX_BLOCK,
    Corral,
    admit,
    as_corral,
    block_size,
    descend,
    new_state,
    slack,
)
from metaprobe.geometry.hulls import is_tight, separation
from metaprobe.geometry.interrupts import raise_if_stopped, stop_flag
from metaprobe.geometry.kernels import (
    ONE,
    OVERLAP,
    ZERO,
    combine_rows,
    dot,
    inner_kernel,
    kernel,
    lowest,
    part_of_kernel,
    unsigned,
)
from metaprobe.geometry.wolfe import QUERY

GRAM_LIMIT = 6144  # the most points in one Gram matrix, which then takes 300 MB
BATCH = 192  # queries at a time: enough for fast products, few enough to stay in the cache
KEPT_SUPPORT = 64  # support points that are kept from each projection, to warm-start another


class Projections(NamedTuple):
    distances: np.ndarray  # (queries,), 0 inside the hull
    supports: np.ndarray  # (queries, ≤ KEPT_SUPPORT) positions in `members`, padded with -1


def gram_is_faster(n_points: int, n_queries: int) -> bool:
    """Whether a Gram matrix is within the limit, and saves more time than it takes to compute.

    Solving one query from coordinates costs about as much as computing 100 of the matrix's rows.
    """
    return n_points <= min(GRAM_LIMIT, 100 * n_queries)


def project(
    points: np.ndarray,
    members: np.ndarray,
    queries: np.ndarray,
    *,
    gram: np.ndarray | None = None,
    cross: np.ndarray | None = None,
    starts: np.ndarray | None = None,
    advance: Advance = no_bar,
) -> Projections:
    """Project each query on the hull of `points[members]`.

    A caller that already has the members' Gram matrix can pass it as `gram`, and their inner
    products with the queries, `queries @ points[members].T`, as `cross`. `starts` holds a warm
    start for each query, in the format of `Projections.supports`. Any distance that the inner
    products cannot prove is solved again from coordinates. `advance` counts the queries.
    """
    distances, gaps = np.full(len(queries), np.inf), np.zeros(len(queries))
    supports = np.full((len(queries), min(len(members), KEPT_SUPPORT)), -1, np.int32)
    starts = np.empty((len(queries), 0), np.int32) if starts is None else starts
    if gram is None and gram_is_faster(len(members), len(queries)):
        local = points[members]
        gram = local @ local.T
    if gram is not None:
        cross = queries @ points[members].T if cross is None else cross
    for first in range(0, len(queries), BATCH):
        batch = slice(first, first + BATCH)
        upper, lower = distances[batch], gaps[batch]
        if gram is not None and cross is not None:
            known = cross[batch], queries[batch], starts[batch]
            _project_all(gram, *known, upper, lower, supports[batch], stop_flag())
            raise_if_stopped()
        proved = np.isfinite(upper) & ((upper < OVERLAP) | is_tight(lower, upper))
        advance(int(proved.sum()))
        for row in first + np.flatnonzero(~proved):
            start = members[starts[row][starts[row] >= 0]]
            result = separation(points, members, np.array([QUERY]), query=queries[row], start=start)
            distances[row] = result.distance
            support = np.flatnonzero(np.isin(members, result.support))[:KEPT_SUPPORT]
            supports[row, : len(support)] = support
            advance(1)
    distances[distances < OVERLAP] = 0
    return Projections(distances, supports)


@kernel
def _project_all(
    gram: np.ndarray,
    cross: np.ndarray,
    queries: np.ndarray,
    starts: np.ndarray,
    distances: np.ndarray,
    gaps: np.ndarray,
    supports: np.ndarray,
    stop: np.ndarray,
) -> None:
    corral = as_corral(new_state(min(cross.shape[1] + 1, queries.shape[1] + 2)))
    scores, chosen = np.empty(cross.shape[1]), np.empty(MAX_BLOCK, np.int64)
    for row in range(len(queries)):
        if stop[0]:
            return
        norm = dot(queries[row], queries[row])
        size, distances[row], gaps[row] = _project(
            corral, gram, cross[row], norm, starts[row], scores, chosen
        )
        for i in range(min(size - 1, supports.shape[1])):
            supports[row, i] = corral.members[i + 1]


@part_of_kernel
def _project(
    corral: Corral,
    gram: np.ndarray,
    cross: np.ndarray,
    norm: float,
    start: np.ndarray,
    scores: np.ndarray,
    chosen: np.ndarray,
) -> tuple[int, float, float]:
    """Wolfe's method for one query, which is the second hull and the corral's first member.

    `norm` is the query's squared norm. Returns the corral's size, and an upper and a lower bound on
    the distance.
    """
    corral.members[0], corral.sides[0], corral.products[0, 0] = QUERY, -1.0, norm
    size = _admit(corral, admit(corral, ZERO, ONE), gram, cross, start[start >= 0].astype(np.int64))
    if size == 1:
        chosen[0] = np.argmax(cross)
        size = _admit(corral, size, gram, cross, chosen[:1])
    previous = np.inf
    while True:
        size = descend(corral, size)
        members, weights = corral.members[1:size], corral.weights[1:size]
        for i in range(len(scores)):
            scores[i] = -cross[i]
        combine_rows(scores, gram, members, weights)  # scores[i] = pᵢ·w

        query_score, hull_score, level = -norm, 0.0, np.inf
        for i in range(len(members)):
            query_score += weights[i] * cross[members[i]]
            hull_score += weights[i] * scores[members[i]]
            level = min(level, scores[members[i]])
        squared = hull_score - query_score
        if squared < OVERLAP * OVERLAP:
            return size, 0.0, 0.0
        count = lowest(scores, level - slack(squared), chosen[: block_size(size)])
        if count == 0 or not squared < previous:
            worst = scores[chosen[0]] if count else level
            return size, np.sqrt(squared), (worst - query_score) / np.sqrt(squared)
        previous = squared
        size = _admit(corral, size, gram, cross, chosen[:count])


@inner_kernel
def _admit(
    corral: Corral, size: int, gram: np.ndarray, cross: np.ndarray, points: np.ndarray
) -> int:
    members, products, done = corral.members, corral.products, 0
    while done < len(points) and size < len(members):
        count = min(GROUP, len(points) - done, len(members) - size)
        for j in range(count):
            members[size + j] = point = points[done + j]
            corral.sides[size + j], products[j, 0] = 1.0, cross[point]
            for i in range(1, size + j + 1):
                products[j, i] = gram[point, unsigned(members[i])]
        size, done = admit(corral, size, count), done + count
    return size
