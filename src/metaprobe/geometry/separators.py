"""Cached directions prove most pairs of clusters disjoint without solving.

Each direction is the normal of a plane that separated an earlier pair. Projected on it, a cluster
covers an interval, and a merged cluster covers the smallest interval that contains those of its
parts. If the intervals of two clusters are apart along any one direction, their hulls are disjoint.
"""

import numpy as np

from metaprobe.geometry.kernels import ONE, OVERLAP, ZERO, dot, kernel, part_of_kernel, unsigned

MAX_DIRECTIONS = 2048
MAX_INTERVALS = 2**26  # of 8 bytes each
_LANES = 32  # directions compared in one vectorised step


class SeparatorCache:
    """Each cluster's interval along each cached direction.

    A cluster is named by one of its points. `cluster_of` maps points to clusters, and the caller
    keeps that same array up to date as it merges them.

    `intervals` is indexed by (block, cluster, low or high end, lane), where a block holds `_LANES`
    directions. A block is initialised only when it is first needed. Its unused lanes then run from
    -∞ to ∞, so that they separate nothing.
    """

    def __init__(self, points: np.ndarray, cluster_of: np.ndarray) -> None:
        self.points, self.cluster_of = points, cluster_of
        blocks = int(np.clip(min(MAX_INTERVALS // len(points), MAX_DIRECTIONS) // _LANES, 1, None))
        self.intervals = np.empty((blocks, len(points), 2, _LANES), np.float32)
        self.last_used = np.full(blocks * _LANES, -1)
        self.hints = np.zeros(len(points), np.int64)  # the direction that last separated each one
        self.blocks = self.clock = 0

    def add(self, normal: np.ndarray) -> None:
        """Cache a direction. If the cache is full, it replaces the least recently used one."""
        slot = int(self.last_used.argmin())
        block, lane = divmod(slot, _LANES)
        if block == self.blocks:
            self.intervals[block, :, 0], self.intervals[block, :, 1] = -np.inf, np.inf
            self.blocks += 1
        self.last_used[slot] = self.clock
        direction = normal / np.linalg.norm(normal)
        _fill_intervals(self.points, self.cluster_of, direction, self.intervals[block], lane)

    def not_separated(self, one: int, other: int, rivals: np.ndarray) -> np.ndarray:
        """The rivals that no cached direction separates from the union of two clusters."""
        self.clock += 1
        intervals = self.intervals[: self.blocks]
        return _not_separated(intervals, one, other, rivals, self.hints, self.last_used, self.clock)

    def merge(self, kept: int, absorbed: int) -> None:
        _merge(self.intervals[: self.blocks], kept, absorbed)


@kernel
def _fill_intervals(
    points: np.ndarray, cluster_of: np.ndarray, direction: np.ndarray, block: np.ndarray, lane: int
) -> None:
    # A lane's entries lie far apart in memory, so only the live clusters' are written, and once.
    ends = np.empty((len(points), 2))
    for point in range(len(points)):
        ends[point, 0], ends[point, 1] = np.inf, -np.inf
    for point in range(len(points)):
        score, cluster = dot(points[point], direction), unsigned(cluster_of[point])
        pad = OVERLAP / 2 + 2e-7 * abs(score)  # half the tolerance, and float32's rounding
        ends[cluster, 0] = min(ends[cluster, 0], score - pad)
        ends[cluster, 1] = max(ends[cluster, 1], score + pad)
    for point in range(len(points)):
        if cluster_of[point] == point:
            block[point, 0, lane], block[point, 1, lane] = ends[point, 0], ends[point, 1]


@kernel
def _merge(intervals: np.ndarray, kept: int, absorbed: int) -> None:
    for block in intervals:
        for lane in range(_LANES):
            block[kept, 0, lane] = min(block[kept, 0, lane], block[absorbed, 0, lane])
            block[kept, 1, lane] = max(block[kept, 1, lane], block[absorbed, 1, lane])


@kernel
def _not_separated(
    intervals: np.ndarray,
    one: int,
    other: int,
    rivals: np.ndarray,
    hints: np.ndarray,
    last_used: np.ndarray,
    clock: int,
) -> np.ndarray:
    union = np.empty((len(intervals), 2, 2, _LANES), np.float32)
    for block in range(len(intervals)):
        for end in range(2):
            for lane in range(_LANES):
                union[block, 0, end, lane] = intervals[block, one, end, lane]
                union[block, 1, end, lane] = intervals[block, other, end, lane]
    _merge(union, ZERO, ONE)
    found, count = np.empty(len(rivals), np.int64), 0
    for rival in rivals:
        slot = _separating(intervals, union, rival, hints[rival])
        if slot < 0:
            found[count] = rival
            count += 1
        else:
            hints[rival], last_used[slot] = slot, clock
    return found[:count]


@part_of_kernel
def _separating(intervals: np.ndarray, union: np.ndarray, rival: int, hint: int) -> int:
    """The slot of a direction that separates the rival from the union, or -1 if none does.

    The slot `hint` is tried first.
    """

    def apart(block: int, lane: int) -> bool:
        return (intervals[block, rival, 0, lane] > union[block, 0, 1, lane]) | (
            intervals[block, rival, 1, lane] < union[block, 0, 0, lane]
        )

    if len(intervals) and apart(hint // _LANES, hint % _LANES):
        return hint
    for block in range(len(intervals)):
        any_apart = False
        for lane in range(_LANES):
            any_apart |= apart(block, lane)
        for lane in range(_LANES if any_apart else 0):
            if apart(block, lane):
                return block * _LANES + lane
    return -1
