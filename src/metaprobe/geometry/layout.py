"""The training points in clusters, and the distances to and between their hulls."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import TypeVar

import numpy as np

from metaprobe.foundation.progress import Advance, no_bar, progress
from metaprobe.geometry.cloud import Cloud
from metaprobe.geometry.hulls import separation
from metaprobe.geometry.interrupts import interruptible
from metaprobe.geometry.kernels import parallel_map
from metaprobe.geometry.limits import DEFAULT_LIMITS, WORKING_MEMORY, Limits
from metaprobe.geometry.projection import GRAM_LIMIT, project
from metaprobe.geometry.ties import nearest_label, tie_counts

CHUNK = 4096  # queries handled at a time, at most
STORED_CLUSTERS = 1000  # the distance matrix of this many clusters takes 8 MB

Task = TypeVar("Task")
Solved = TypeVar("Solved")


def group_by(codes: np.ndarray) -> list[np.ndarray]:
    """For each code 0, 1, 2 and so on, the ascending positions at which it occurs."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def read_distances(arrays: Mapping[str, np.ndarray]) -> np.ndarray | None:
    """The matrix that `Layout.stored_distances` put among `arrays`, or None if there is none."""
    return arrays.get("distances", arrays.get("hull_distances"))


class Layout:
    """A partition of the training examples into clusters, and the distances to their hulls.

    `ids` has each example's cluster, and `members` has each cluster's rows in `cloud.points`. All
    the distances that it returns are in the user's units.

    When a vector has several labels, each of its examples is a cluster of its own, so thousands of
    clusters can have the same hull. All work is therefore done on the distinct hulls. `hulls` lists
    the first cluster that has each one, and `hull_of` gives each cluster's position in that list.
    """

    def __init__(
        self,
        cloud: Cloud,
        ids: np.ndarray,
        *,
        threads: int = 1,
        limits: Limits = DEFAULT_LIMITS,
        known: dict[frozenset[int], float] | None = None,
        distances: np.ndarray | None = None,
    ) -> None:
        """Distances that are already known can be passed in, to save solving for them again.

        `known` maps some pairs of clusters to their distance, in the cloud's scaled units.
        `distances` is a whole stored matrix, between either the clusters or their distinct hulls.
        """
        self.cloud, self.ids, self.threads, self.limits = cloud, ids, threads, limits
        self.members = [np.unique(cloud.point_of[examples]) for examples in group_by(ids)]
        self.sizes = np.bincount(ids)
        self.codes = np.array([cloud.codes[members[0]] for members in self.members])
        self._known = known or {}
        _, firsts, which = np.unique(
            [members[0] for members in self.members], return_index=True, return_inverse=True
        )
        self.hulls, self.hull_of = np.unique(firsts[which], return_inverse=True)
        if distances is not None:
            is_distinct = len(distances) == len(self.hulls)
            self.between_hulls = (
                distances if is_distinct else distances[np.ix_(self.hulls, self.hulls)]
            )

    def map(self, work: Callable[[Task], Solved], tasks: Iterable[Task]) -> Iterator[Solved]:
        """Run tasks on one or two clusters each, on as many threads as memory allows."""
        largest = min(GRAM_LIMIT, sum(sorted(map(len, self.members))[-2:]))
        affordable = int(WORKING_MEMORY // (12 * largest**2))
        return parallel_map(work, tasks, max(1, min(self.threads, affordable)))

    def chunks(self, n_queries: int) -> list[slice]:
        """Split the queries into chunks of equal size.

        The inner products of a chunk with all the points take at most half a gigabyte, unless that
        would limit a chunk to fewer than 256 queries.
        """
        count = math.ceil(n_queries / np.clip(2**26 // len(self.cloud.points), 256, CHUNK))
        return [slice(n_queries * i // count, n_queries * (i + 1) // count) for i in range(count)]

    def hull_distances(self, vectors: np.ndarray) -> np.ndarray:
        """(m, c): from each vector to each cluster's hull, 0 inside it."""
        self.limits.check_memory("Distances to the hulls", 8 * len(vectors) * len(self.members))
        return self._measure(vectors, lambda distances: distances[:, self.hull_of])

    def predict(self, vectors: np.ndarray) -> np.ndarray:
        """The label of each vector's nearest hull."""
        distances = self._measure(vectors, self.by_label)
        return nearest_label(self.cloud, distances, tie_counts(self.cloud, vectors, distances))

    @interruptible
    def _measure(self, vectors: np.ndarray, keep: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Compute each vector's distances to the distinct hulls, and return `keep(distances)`.

        `keep` is applied to one chunk of rows at a time, so the full matrix need never be held.
        """
        kept = np.empty((len(vectors), keep(np.zeros((1, len(self.hulls)))).shape[1]))
        with progress("projecting", total=len(vectors) * len(self.hulls)) as bar:
            for chunk in self.chunks(len(vectors)):
                kept[chunk] = keep(self._project(self.cloud.scale(vectors[chunk]), bar.update))
        kept *= self.cloud.radius
        return kept

    @cached_property
    def distances(self) -> np.ndarray:
        """(c, c): between the clusters' hulls, 0 where they overlap."""
        if (count := len(self.members)) == len(self.hulls):
            return self.between_hulls
        self.limits.check_memory(f"Distances between {count:,} clusters", 8 * count**2)
        return self.between_hulls[np.ix_(self.hull_of, self.hull_of)]

    def stored_distances(self) -> dict[str, np.ndarray]:
        """The arrays to store, so that a loaded layout need not solve for its distances again.

        This is the matrix between the clusters. If repeated vectors would make that large, it is
        the matrix between the distinct hulls.
        """
        if len(self.members) <= max(len(self.hulls), STORED_CLUSTERS):
            return {"distances": self.distances}
        return {"hull_distances": self.between_hulls, "hull_of": self.hull_of}

    @cached_property
    @interruptible
    def between_hulls(self) -> np.ndarray:
        """(h, h): between the distinct hulls, 0 where they overlap."""
        count, points = len(self.hulls), self.cloud.points
        self.limits.check_memory(f"Distances between {count:,} clusters", 16 * count**2)
        hulls = [self.members[cluster] for cluster in self.hulls]
        distances = np.zeros((len(hulls), len(hulls)))
        lengths = np.array([len(members) for members in hulls])
        single, several = np.flatnonzero(lengths == 1), np.flatnonzero(lengths > 1).tolist()
        for chunk in self.chunks(len(single)):
            rows = single[chunk]
            distances[rows] = self._project(points[[hulls[row][0] for row in rows]])
            distances[:, rows] = distances[rows].T

        def fill_row(position: int) -> None:
            one = several[position]
            for other in several[position + 1 :]:
                distance = self._known.get(frozenset(self.hulls[[one, other]].tolist()))
                if distance is None:
                    result = separation(points, hulls[one], hulls[other])
                    distance = 0.0 if result.overlap else result.distance
                distances[one, other] = distances[other, one] = distance

        rows_done = parallel_map(fill_row, range(len(several)), self.threads)
        for _ in progress("cluster distances", rows_done, len(several)):
            pass
        distances *= self.cloud.radius
        return distances

    def _project(self, queries: np.ndarray, advance: Advance = no_bar) -> np.ndarray:
        """(m, distinct hulls): the distance from each query to each hull, in scaled units."""

        def column(cluster: int) -> np.ndarray:
            members = self.members[cluster]
            return project(self.cloud.points, members, queries, advance=advance).distances

        return np.column_stack(list(self.map(column, self.hulls)))

    def by_label(self, distances: np.ndarray) -> np.ndarray:
        """(…, distinct hulls) → (…, labels): the least distance among each label's hulls."""
        groups = group_by(self.codes[self.hulls])
        return np.stack([distances[..., group].min(-1) for group in groups], -1)
