"""DirectProbe's greedy merging, for the labels whose hulls overlap."""

import numpy as np

from metaprobe.foundation.progress import progress
from metaprobe.geometry.centroids import Centroids, squared_distance
from metaprobe.geometry.exposure import exposed
from metaprobe.geometry.hulls import NO_POINTS, Solver
from metaprobe.geometry.kernels import kernel
from metaprobe.geometry.pair_queue import PairQueue
from metaprobe.geometry.planes import PairPlanes, Solved
from metaprobe.geometry.separators import SeparatorCache

RECENT = 200  # a cluster counts as growing if it took part in one of this many last merges


class Merger:
    """Merges the points of each group until any further merge would overlap another label.

    Each group holds the points of one label. `may_block[g]` marks the points of other labels that
    might block a merge in group g. Points that are in no group remain clusters of one point.

    A merge must be proved clear of every rival cluster. The proofs are tried from the cheapest: the
    rival is one exposed point; the pair's own plane still holds; a cached direction separates them.
    Only then does the solver run.
    """

    def __init__(
        self,
        points: np.ndarray,
        counts: np.ndarray,
        groups: list[np.ndarray],
        may_block: np.ndarray,
        solver: Solver,
        threads: int,
    ) -> None:
        self.points, self.may_block = points, may_block
        sample = points[:: max(1, len(points) // (8 * points.shape[1] + 1000))]
        self.exposed = exposed(points, groups, may_block, sample, threads)
        self.blockers = np.flatnonzero(~self.exposed)  # may still list some absorbed clusters
        self.centroids = Centroids(points, counts, groups, sample)
        self.queue = PairQueue(self.centroids, threads)
        self.cluster_of = np.arange(len(points))
        self.members = {point: np.array([point]) for point in range(len(points))}
        self.separators = SeparatorCache(points, self.cluster_of)
        self.planes = PairPlanes(points, solver, self._upcoming)
        self.last_blocker = np.full(len(points), -1)
        self.trying = (-1, -1)  # the pair whose merge is being checked
        self.work = 0  # inner products spent on solving since a direction was last cached

    def run(self) -> np.ndarray:
        """Each point's cluster, named by one of its points."""
        with progress("merging", total=int((self.centroids.group_of >= 0).sum())) as bar:
            while pair := self.queue.pop():
                kept, absorbed = sorted(pair, key=lambda cluster: -len(self.members[cluster]))
                self.trying = pair
                union = np.concatenate([self.members[kept], self.members[absorbed]])
                separated, edges = self.planes.check(kept, self.members[absorbed])
                solved = self._prove_clear(kept, absorbed, union, separated)
                if solved is None:
                    self.queue.refuse(*pair)
                    continue
                self.planes.grow(kept, absorbed, edges, solved)
                self._merge(kept, absorbed, union)
                bar.update()
        return self.cluster_of

    def _merge(self, kept: int, absorbed: int, union: np.ndarray) -> None:
        self.cluster_of[self.members.pop(absorbed)] = kept
        self.members[kept] = union
        self.separators.merge(kept, absorbed)
        self.queue.merge(kept, absorbed)
        if self.exposed[kept]:
            self.exposed[kept], self.blockers = False, np.append(self.blockers, kept)

    def _upcoming(self, cluster: int, count: int) -> np.ndarray:
        """Up to `count` points of the small clusters nearest to one that is still growing."""
        is_growing = len(self.members[cluster]) > 1 and self.queue.age(cluster) <= RECENT
        if cluster not in self.trying and not is_growing:
            return NO_POINTS
        near = self.queue.untried(cluster, count)[0].tolist()
        parts = (self.members[other] for other in near if other not in self.trying)
        return np.concatenate([NO_POINTS, *(p for p in parts if len(p) < count)])[:count]

    def _prove_clear(
        self, kept: int, absorbed: int, union: np.ndarray, separated: np.ndarray
    ) -> list[Solved] | None:
        """What was solved to prove `union` clear of its other rivals, or None if one overlaps it.

        Caching a direction costs a pass over all the points, so one is cached only when solving has
        cost as much since the last. Caching then never dominates the time.
        """
        may_block = self.may_block[self.centroids.group_of[kept]]
        self.blockers, rivals = _rivals(self.blockers, self.cluster_of, may_block, separated)
        candidates = self.separators.not_separated(kept, absorbed, rivals)
        if len(candidates) > 1:
            centroids = self.centroids.vectors
            keys = _blocking_order(
                candidates, centroids, self.cluster_of, self.last_blocker, kept, absorbed
            )
            candidates = candidates[keys.argsort(kind="stable")]
        solved, joining = [], self.members[absorbed]
        while len(candidates):
            rival, candidates = int(candidates[0]), candidates[1:]
            found = self.planes.solve({kept: union, rival: self.members[rival]}, joining)
            if found.result.overlap:
                self.last_blocker[kept] = self.last_blocker[absorbed] = rival
                return None
            if found.is_slow:
                solved.append(found)
            else:
                self.work += 5 * (len(union) + len(self.members[rival]))
                self.work += 200_000 // self.points.shape[1]  # the fixed cost of a call
            if self.work >= len(self.points):
                self.work = 0
                self.separators.add(found.result.normal)
                candidates = self.separators.not_separated(kept, absorbed, candidates)
        return solved


@kernel
def _rivals(
    listed: np.ndarray, cluster_of: np.ndarray, may_block: np.ndarray, separated: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The live clusters among those `listed`, and those of them that still need a proof."""
    rivals, n_live, n_rivals = np.empty_like(listed), 0, 0
    for cluster in separated:
        may_block[cluster] = False
    for cluster in listed:
        listed[n_live] = rivals[n_rivals] = cluster
        n_live += cluster_of[cluster] == cluster
        n_rivals += (cluster_of[cluster] == cluster) & may_block[cluster]
    for cluster in separated:
        may_block[cluster] = True
    return listed[:n_live], rivals[:n_rivals]


@kernel
def _blocking_order(
    candidates: np.ndarray,
    centroids: np.ndarray,
    cluster_of: np.ndarray,
    last_blocker: np.ndarray,
    one: int,
    other: int,
) -> np.ndarray:
    """Keys that sort the rivals that might block the merge of `one` and `other`, likeliest first.

    Those that last blocked either cluster lead. The rest follow by the sum of their centroid's
    distances to the two centroids.
    """
    keys = np.empty(len(candidates))
    for i, candidate in enumerate(candidates):
        keys[i] = np.sqrt(squared_distance(centroids[candidate], centroids[one]))
        keys[i] += np.sqrt(squared_distance(centroids[candidate], centroids[other]))
        for blocker in (last_blocker[one], last_blocker[other]):
            if blocker >= 0 and cluster_of[blocker] == candidate:
                keys[i] = -1
    return keys
