"""DirectProbe's greedy merging, for the labels whose hulls overlap."""

import heapq
from collections import defaultdict

import numpy as np

from metaprobe.geometry.hulls import NO_START, Solver, separation
from metaprobe.geometry.interrupts import raise_if_stopped
from metaprobe.geometry.kernels import kernel, lowest
from metaprobe.geometry.separators import SeparatorCache
from metaprobe.progress import progress

_WARM_SUPPORT = 12  # only larger supports are kept as warm starts; solving smaller ones is faster


class PairQueue:
    """A priority queue of the pairs of clusters that share a label, closest centroids first.

    Listing every pair would take quadratic memory. Instead, each pair belongs to whichever of its
    two clusters was created later, and a merge counts as creating a cluster. In `waiting`, a
    cluster lists only a few of the nearest earlier clusters that it has not tried, and it refills
    that list when it runs out. The heap holds just the best pair of each cluster.

    A cluster is named by one of its points. Entries record when their clusters were created, so an
    entry whose cluster has since merged is recognised and skipped. A refused pair stays refused
    when either side grows, because supersets of overlapping hulls overlap too.
    """

    def __init__(self, points: np.ndarray, counts: np.ndarray, groups: list[np.ndarray]) -> None:
        self.centroids, self.sizes = points.copy(), counts.astype(float)
        self.created = np.arange(len(points))  # -1 once merged into another cluster
        self.clock = len(points)
        self.same_label = {int(point): group for group in groups for point in group}
        self.refused: dict[int, set[int]] = defaultdict(set)
        self.waiting: dict[int, list[tuple[float, int, int]]] = {}
        self.heap: list[tuple[float, int, int, int, int]] = []
        for cluster in progress("finding neighbours", list(self.same_label)):
            self._refill(cluster)

    def pop(self) -> tuple[int, int] | None:
        """The closest untried pair. Call `merge` or `refuse` on it before the next `pop`."""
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
        """Put the cluster's nearest pair that is still valid on the heap."""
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
    """Merges the points of each group until any further merge would overlap another label.

    Each group holds the points of one label. `rivals[g]` lists the points of other labels that
    might block a merge in group g. Points that are in no group remain clusters of one point.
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
        self.work = 0  # inner products spent on solving since a direction was last cached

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
        """Whether the hull of `union`, the points of two clusters, overlaps any rival cluster.

        The solver runs only for the rivals that no cached direction separates from the union.
        Caching a direction costs a pass over all the points, so one is cached only when solving has
        cost as much since the last. Caching then never dominates the time, and the directions tend
        to come from the pairs that are hardest or most often compared.
        """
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
            self.work += 5 * (len(union) + len(members)) + 2 * len(result.support) ** 2
            self.work += 200_000 // self.points.shape[1]  # the fixed cost of calling the solver
            if self.work >= len(self.points):
                self.work = 0
                self.separators.add(result.normal)
                candidates = self.separators.not_separated(kept, absorbed, candidates)
        return False


@kernel
def _drop_absorbed(clusters: np.ndarray, cluster_of: np.ndarray) -> np.ndarray:
    """Remove, in place, the clusters that have been merged into others."""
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
    """The nearest earlier clusters of its label that `cluster` has not tried.

    Returns them with their squared distances. A cluster that has often been refused gets more.
    """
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
    """Sort the rivals that might block the merge of `one` and `other`, likeliest first.

    Those that last blocked either cluster lead. The rest follow by the sum of their centroid's
    distances to the two centroids.
    """
    keys = np.empty(len(candidates))
    for i, candidate in enumerate(candidates):
        keys[i] = np.sqrt(_squared_distance(centroids[candidate], centroids[one]))
        keys[i] += np.sqrt(_squared_distance(centroids[candidate], centroids[other]))
        for blocker in (last_blocker[one], last_blocker[other]):
            if blocker >= 0 and cluster_of[blocker] == candidate:
                keys[i] = -1
    return candidates[np.argsort(keys)]
