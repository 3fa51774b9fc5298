"""The order in which DirectProbe tries its merges."""

import heapq
from collections import defaultdict

import numpy as np

from metaprobe.foundation.progress import progress
from metaprobe.geometry.centroids import Centroids, Neighbours
from metaprobe.geometry.interrupts import raise_if_stopped

FIRST_NEIGHBOURS = 16  # listed for each point at the start, when they cost little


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

    def __init__(self, centroids: Centroids, threads: int) -> None:
        self.centroids, self.created = centroids, centroids.created
        self.refused: dict[int, set[int]] = defaultdict(set)
        self.waiting: dict[int, list[tuple[float, int, int]]] = {}
        self.heap: list[tuple[float, int, int, int, int]] = []
        found = centroids.first_neighbours(FIRST_NEIGHBOURS, threads)
        total = sum(map(len, centroids.live))
        for cluster, neighbours in progress("finding neighbours", found, total):
            self._wait_for(cluster, neighbours)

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
        self.centroids.merge(kept, absorbed)
        self.waiting.pop(absorbed)
        for other in self.refused.pop(absorbed, ()):
            self.refused[other].remove(absorbed)
            self.refused[other].add(kept)
            self.refused[kept].add(other)
        self._refill(kept, 2)

    def untried(self, cluster: int, count: int) -> Neighbours:
        """The nearest earlier clusters that have not been refused with this one."""
        refused = np.fromiter(self.refused.get(cluster, ()), np.int64)
        return self.centroids.nearest_earlier(cluster, count, refused)

    def age(self, cluster: int) -> int:
        """How many clusters have been created since this one."""
        return self.centroids.clock - self.created[cluster]

    def _push_next(self, cluster: int) -> None:
        """Put the cluster's nearest pair that is still valid on the heap."""
        waiting = self.waiting[cluster]
        while waiting:
            distance, earlier_created, earlier = waiting.pop()
            if self.created[earlier] == earlier_created:
                entry = (distance, int(self.created[cluster]), earlier_created, cluster, earlier)
                heapq.heappush(self.heap, entry)
                return
        self._refill(cluster, min(4 + len(self.refused.get(cluster, ())), 128))

    def _refill(self, cluster: int, count: int) -> None:
        raise_if_stopped()
        self._wait_for(cluster, self.untried(cluster, count))

    def _wait_for(self, cluster: int, neighbours: Neighbours) -> None:
        others, distances = neighbours
        columns = distances.tolist(), self.created[others].tolist(), others.tolist()
        self.waiting[cluster] = list(zip(*columns, strict=True))[::-1]
        if len(others):
            self._push_next(cluster)
