"""DirectProbe's greedy merging, for the labels whose hulls overlap."""

import heapq
from collections import defaultdict

import numpy as np

from metaprobe.geometry.hulls import NO_START, Solver, separation
from metaprobe.geometry.interrupts import raise_if_stopped
from metaprobe.geometry.kernels import kernel, lowest
from metaprobe.geometry.separators import SeparatorCache
from metaprobe.progress import progress

_WARM_SUPPORT = 12  # smaller supports are found again faster than they are looked up


class PairQueue:
    """Same-label pairs of clusters by the distance between centroids, without listing them all.

    A pair belongs to its younger cluster, which holds only its few nearest untried neighbours. The heap
    has one entry for each cluster. A refused pair stays refused when either side grows, because
    supersets of overlapping hulls overlap.
    """

    def __init__(self, points: np.ndarray, counts: np.ndarray, groups: list[np.ndarray]) -> None:
        self.centroids, self.sizes = points.copy(), counts.astype(float)
        self.created = np.arange(len(points))  # -1 once absorbed
        self.clock = len(points)
        self.same_label = {int(point): group for group in groups for point in group}
        self.refused: dict[int, set[int]] = defaultdict(set)
        self.waiting: dict[int, list[tuple[float, int, int]]] = {}
        self.heap: list[tuple[float, int, int, int, int]] = []
        for cluster in progress("finding neighbours", list(self.same_label)):
            self._refill(cluster)

    def pop(self) -> tuple[int, int] | None:
        """The closest untried pair. Answer with `merge` or `refuse` before asking again."""
        while self.heap:
            _, created, earlier_created, cluster, earlier = heapq.heappop(self.heap)
            if self.created[cluster] != created:
                continue
            if self.created[earlier] == earlier_created:
                return cluster, earlier
            self._push_next(cluster)
        return None

    def refuse(self, cluster: int, earlier: int) -> None:
        self.refused[cluster].add(earlier)
        self.refused[earlier].add(cluster)
        self._push_next(cluster)

    def merge(self, kept: int, absorbed: int) -> None:
        self.sizes[kept] += self.sizes[absorbed]
        share = self.sizes[absorbed] / self.sizes[kept]
        self.centroids[kept] += share * (self.centroids[absorbed] - self.centroids[kept])
        self.created[kept], self.created[absorbed] = self.clock, -1
        self.clock += 1
        self.waiting.pop(absorbed)
        for other in self.refused.pop(absorbed, ()):
            self.refused[other].remove(absorbed)
            self.refused[other].add(kept)
            self.refused[kept].add(other)
        self._refill(kept)

    def _push_next(self, cluster: int) -> None:
        waiting = self.waiting[cluster]
        while waiting:
            distance, earlier_created, earlier = waiting.pop()
            if self.created[earlier] == earlier_created:
                entry = (distance, int(self.created[cluster]), earlier_created, cluster, earlier)
                heapq.heappush(self.heap, entry)
                return
        self._refill(cluster)

    def _refill(self, cluster: int) -> None:
        raise_if_stopped()
        refused = np.fromiter(self.refused.get(cluster, ()), np.int64)
        neighbours, distances = _nearest_earlier(
            self.centroids, self.created, self.same_label[cluster], cluster, refused
        )
        columns = distances.tolist(), self.created[neighbours].tolist(), neighbours.tolist()
        self.waiting[cluster] = list(zip(*columns, strict=True))[::-1]
        if len(neighbours):
            self._push_next(cluster)


class Merger:
    """Merges the points of each group until every remaining merge would overlap a rival.

    `rivals[g]` lists the points that might block group g. Points in no group stay single.
    """

    def __init__(
        self,
        points: np.ndarray,
        counts: np.ndarray,
        groups: list[np.ndarray],
        rivals: list[np.ndarray],
        solver: Solver,
    ) -> None:
        self.points, self.solver = points, solver
        self.queue = PairQueue(points, counts, groups)
        self.cluster_of = np.arange(len(points))
        self.members = {point: np.array([point]) for point in range(len(points))}
        self.group_of = {int(point): g for g, group in enumerate(groups) for point in group}
        self.rivals = list(rivals)
        self.separators = SeparatorCache(points, self.cluster_of)
        self.supports: dict[frozenset[int], np.ndarray] = {}
        self.last_blocker = np.full(len(points), -1)
        self.work = 0  # inner products spent solving since a fence was last added

    def run(self) -> np.ndarray:
        """Each point's cluster, named by one of its points."""
        with progress("merging", total=len(self.group_of)) as bar:
            while pair := self.queue.pop():
                kept, absorbed = sorted(pair, key=lambda cluster: -len(self.members[cluster]))
                union = np.concatenate([self.members[kept], self.members[absorbed]])
                if self._is_blocked(kept, absorbed, union):
                    self.queue.refuse(*pair)
                    continue
                self.cluster_of[self.members.pop(absorbed)] = kept
                self.members[kept] = union
                self.separators.merge(kept, absorbed)
                self.queue.merge(kept, absorbed)
                bar.update()
        return self.cluster_of

    def _is_blocked(self, kept: int, absorbed: int, union: np.ndarray) -> bool:
        group = self.group_of[kept]
        self.rivals[group] = rivals = _drop_absorbed(self.rivals[group], self.cluster_of)
        candidates = self.separators.not_separated(kept, absorbed, rivals)
        if len(candidates) > 1:
            candidates = _likely_blockers_first(
                candidates, self.queue.centroids, self.cluster_of, self.last_blocker, kept, absorbed
            )
        while len(candidates):
            rival, candidates = int(candidates[0]), candidates[1:]
            members, key = self.members[rival], frozenset((kept, rival))
            start = NO_START
            if key in self.supports:
                both = np.concatenate([union, members])
                start = np.flatnonzero(np.isin(both, self.supports[key]))
            result = separation(
                self.points, union, members, start=start, verdict_only=True, solver=self.solver
            )
            if len(result.support) > _WARM_SUPPORT:
                self.supports[key] = result.support
            if result.overlap:
                self.last_blocker[kept] = self.last_blocker[absorbed] = rival
                return True
            # A fence costs a pass over all points. Build one when solving has cost as much, so
            # that separators never dominate, and hard or frequent questions are the ones to get them.
            self.work += 5 * (len(union) + len(members)) + 2 * len(result.support) ** 2
            self.work += 200_000 // self.points.shape[1]  # the fixed cost of a question
            if self.work >= len(self.points):
                self.work = 0
                self.separators.add(result.normal)
                candidates = self.separators.not_separated(kept, absorbed, candidates)
        return False


@kernel
def _drop_absorbed(clusters: np.ndarray, cluster_of: np.ndarray) -> np.ndarray:
    count = 0
    for cluster in clusters:
        clusters[count] = cluster
        count += cluster_of[cluster] == cluster
    return clusters[:count]


@kernel
def _squared_distance(one: np.ndarray, other: np.ndarray) -> float:
    total = 0.0
    for i in range(len(one)):
        total += (one[i] - other[i]) ** 2
    return total


@kernel
def _nearest_earlier(
    centroids: np.ndarray,
    created: np.ndarray,
    same_label: np.ndarray,
    cluster: int,
    refused: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The nearest untried older same_label; more of them for a cluster that is often refused."""
    distances = np.full(len(same_label), np.inf)
    for i, other in enumerate(same_label):
        if 0 <= created[other] < created[cluster]:
            distances[i] = _squared_distance(centroids[other], centroids[cluster])
    for other in refused:
        distances[np.searchsorted(same_label, other)] = np.inf
    chosen = np.empty(min(8 + len(refused), 128), np.int64)
    chosen = chosen[: lowest(distances, np.inf, chosen)]
    return same_label[chosen], distances[chosen]


@kernel
def _likely_blockers_first(
    candidates: np.ndarray,
    centroids: np.ndarray,
    cluster_of: np.ndarray,
    last_blocker: np.ndarray,
    one: int,
    other: int,
) -> np.ndarray:
    """Likely blockers first: those that blocked either cluster last, then the nearest."""
    keys = np.empty(len(candidates))
    for i, candidate in enumerate(candidates):
        keys[i] = np.sqrt(_squared_distance(centroids[candidate], centroids[one]))
        keys[i] += np.sqrt(_squared_distance(centroids[candidate], centroids[other]))
        for blocker in (last_blocker[one], last_blocker[other]):
            if blocker >= 0 and cluster_of[blocker] == candidate:
                keys[i] = -1
    return candidates[np.argsort(keys)]
