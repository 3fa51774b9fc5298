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

    A pair belongs to its younger cluster, which holds only its few nearest untried elders. The heap
    has one entry for each cluster. A refused pair stays refused when either side grows, because
    supersets of overlapping hulls overlap.
    """

    def __init__(self, points: np.ndarray, counts: np.ndarray, groups: list[np.ndarray]) -> None:
        self.centroids, self.masses = points.copy(), counts.astype(float)
        self.born = np.arange(len(points))  # -1 once absorbed
        self.clock = len(points)
        self.peers = {int(point): group for group in groups for point in group}
        self.refused: dict[int, set[int]] = defaultdict(set)
        self.waiting: dict[int, list[tuple[float, int, int]]] = {}
        self.heap: list[tuple[float, int, int, int, int]] = []
        for cluster in progress("finding neighbours", list(self.peers)):
            self._refill(cluster)

    def pop(self) -> tuple[int, int] | None:
        """The closest untried pair. Answer with `merge` or `refuse` before asking again."""
        while self.heap:
            _, born, elder_born, cluster, elder = heapq.heappop(self.heap)
            if self.born[cluster] != born:
                continue
            if self.born[elder] == elder_born:
                return cluster, elder
            self._offer(cluster)
        return None

    def refuse(self, cluster: int, elder: int) -> None:
        self.refused[cluster].add(elder)
        self.refused[elder].add(cluster)
        self._offer(cluster)

    def merge(self, kept: int, absorbed: int) -> None:
        self.masses[kept] += self.masses[absorbed]
        share = self.masses[absorbed] / self.masses[kept]
        self.centroids[kept] += share * (self.centroids[absorbed] - self.centroids[kept])
        self.born[kept], self.born[absorbed] = self.clock, -1
        self.clock += 1
        self.waiting.pop(absorbed)
        for other in self.refused.pop(absorbed, ()):
            self.refused[other].remove(absorbed)
            self.refused[other].add(kept)
            self.refused[kept].add(other)
        self._refill(kept)

    def _offer(self, cluster: int) -> None:
        waiting = self.waiting[cluster]
        while waiting:
            distance, elder_born, elder = waiting.pop()
            if self.born[elder] == elder_born:
                entry = (distance, int(self.born[cluster]), elder_born, cluster, elder)
                heapq.heappush(self.heap, entry)
                return
        self._refill(cluster)

    def _refill(self, cluster: int) -> None:
        raise_if_stopped()
        refused = np.fromiter(self.refused.get(cluster, ()), np.int64)
        elders, distances = _nearest_elders(
            self.centroids, self.born, self.peers[cluster], cluster, refused
        )
        entries = zip(distances.tolist(), self.born[elders].tolist(), elders.tolist(), strict=True)
        self.waiting[cluster] = list(entries)[::-1]
        if len(elders):
            self._offer(cluster)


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
        self.owner = np.arange(len(points))
        self.members = {point: np.array([point]) for point in range(len(points))}
        self.group_of = {int(point): g for g, group in enumerate(groups) for point in group}
        self.rivals = list(rivals)
        self.fences = SeparatorCache(points, self.owner)
        self.supports: dict[frozenset[int], np.ndarray] = {}
        self.last_blocker = np.full(len(points), -1)
        self.effort = 0  # inner products spent solving since a fence was last added

    def run(self) -> np.ndarray:
        """Each point's cluster, named by one of its points."""
        with progress("merging", total=len(self.group_of)) as bar:
            while pair := self.queue.pop():
                kept, absorbed = sorted(pair, key=lambda cluster: -len(self.members[cluster]))
                union = np.concatenate([self.members[kept], self.members[absorbed]])
                if self._is_blocked(kept, absorbed, union):
                    self.queue.refuse(*pair)
                    continue
                self.owner[self.members.pop(absorbed)] = kept
                self.members[kept] = union
                self.fences.merge(kept, absorbed)
                self.queue.merge(kept, absorbed)
                bar.update()
        return self.owner

    def _is_blocked(self, kept: int, absorbed: int, union: np.ndarray) -> bool:
        group = self.group_of[kept]
        self.rivals[group] = rivals = _living(self.rivals[group], self.owner)
        suspects = self.fences.unsettled(kept, absorbed, rivals)
        if len(suspects) > 1:
            suspects = _by_suspicion(
                suspects, self.queue.centroids, self.owner, self.last_blocker, kept, absorbed
            )
        while len(suspects):
            rival, suspects = int(suspects[0]), suspects[1:]
            members, key = self.members[rival], frozenset((kept, rival))
            start = NO_START
            if key in self.supports:
                start = np.flatnonzero(
                    np.isin(np.concatenate([union, members]), self.supports[key])
                )
            result = separation(
                self.points, union, members, start=start, verdict_only=True, solver=self.solver
            )
            if len(result.support) > _WARM_SUPPORT:
                self.supports[key] = result.support
            if result.overlap:
                self.last_blocker[kept] = self.last_blocker[absorbed] = rival
                return True
            # A fence costs a pass over all points. Build one when solving has cost as much, so
            # that fences never dominate, and hard or frequent questions are the ones to get them.
            self.effort += 5 * (len(union) + len(members)) + 2 * len(result.support) ** 2
            self.effort += 200_000 // self.points.shape[1]  # the fixed cost of a question
            if self.effort >= len(self.points):
                self.effort = 0
                self.fences.add(result.normal)
                suspects = self.fences.unsettled(kept, absorbed, suspects)
        return False


@kernel
def _living(clusters: np.ndarray, owner: np.ndarray) -> np.ndarray:
    count = 0
    for cluster in clusters:
        clusters[count] = cluster
        count += owner[cluster] == cluster
    return clusters[:count]


@kernel
def _squared_distance(one: np.ndarray, other: np.ndarray) -> float:
    total = 0.0
    for i in range(len(one)):
        total += (one[i] - other[i]) ** 2
    return total


@kernel
def _nearest_elders(
    centroids: np.ndarray, born: np.ndarray, peers: np.ndarray, cluster: int, refused: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The nearest untried older peers; more of them for a cluster that is often refused."""
    distances = np.full(len(peers), np.inf)
    for i, peer in enumerate(peers):
        if 0 <= born[peer] < born[cluster]:
            distances[i] = _squared_distance(centroids[peer], centroids[cluster])
    for peer in refused:
        distances[np.searchsorted(peers, peer)] = np.inf
    chosen = np.empty(min(8 + len(refused), 128), np.int64)
    chosen = chosen[: lowest(distances, np.inf, chosen)]
    return peers[chosen], distances[chosen]


@kernel
def _by_suspicion(
    suspects: np.ndarray,
    centroids: np.ndarray,
    owner: np.ndarray,
    last_blocker: np.ndarray,
    one: int,
    other: int,
) -> np.ndarray:
    """Likely blockers first: those that blocked either cluster last, then the nearest."""
    keys = np.empty(len(suspects))
    for i, suspect in enumerate(suspects):
        keys[i] = np.sqrt(_squared_distance(centroids[suspect], centroids[one])) + np.sqrt(
            _squared_distance(centroids[suspect], centroids[other])
        )
        for blocker in (last_blocker[one], last_blocker[other]):
            if blocker >= 0 and owner[blocker] == suspect:
                keys[i] = -1
    return suspects[np.argsort(keys)]
