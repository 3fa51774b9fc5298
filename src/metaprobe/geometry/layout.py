"""The training points in clusters, and the distances to and between their hulls."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TypeVar

import numpy as np

from metaprobe.geometry.cloud import Cloud
from metaprobe.geometry.hulls import separation
from metaprobe.geometry.kernels import parallel_map
from metaprobe.geometry.limits import DEFAULT_LIMITS, WORKING_MEMORY, Limits
from metaprobe.geometry.projection import GRAM_LIMIT, project
from metaprobe.progress import progress

CHUNK = 4096  # queries handled at a time, at most

Task = TypeVar("Task")
Result = TypeVar("Result")


def group_by(codes: np.ndarray) -> list[np.ndarray]:
    """The positions of each code from 0 up, in order."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


class Layout:
    """Distances that it returns are in the user's units; `members` index `cloud.points`."""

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
        """`known` has scaled distances of some pairs; `distances` is a stored matrix."""
        self.cloud, self.ids, self.threads, self.limits = cloud, ids, threads, limits
        self.members = [np.unique(cloud.point_of[examples]) for examples in group_by(ids)]
        self.sizes = np.bincount(ids)
        self.codes = np.array([cloud.codes[members[0]] for members in self.members])
        self._known = known or {}
        # The examples of a shared point are many clusters with one hull, which is measured once.
        _, self._hulls, self._hull_of = np.unique(
            [members[0] for members in self.members], return_index=True, return_inverse=True
        )
        if distances is not None:
            self.distances = distances

    def map(self, work: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        """Run tasks on one or two clusters each, on as many threads as memory allows."""
        largest = min(GRAM_LIMIT, sum(sorted(map(len, self.members))[-2:]))
        affordable = int(WORKING_MEMORY // (12 * largest**2))
        return parallel_map(work, tasks, max(1, min(self.threads, affordable)))

    def chunks(self, n_queries: int) -> list[slice]:
        """Equal slices of queries, whose products with all the points fit in half a gigabyte."""
        count = -(-n_queries // int(np.clip(2**26 // len(self.cloud.points), 256, CHUNK)))
        return [slice(n_queries * i // count, n_queries * (i + 1) // count) for i in range(count)]

    def hull_distances(self, vectors: np.ndarray) -> np.ndarray:
        """(m, c): from each vector to each cluster's hull, 0 inside it."""
        self.limits.check_memory("Distances to the hulls", 8 * len(vectors) * len(self.members))
        distances = np.empty((len(vectors), len(self.members)))
        for chunk in progress("projecting", self.chunks(len(vectors))):
            distances[chunk] = self._project(self.cloud.scale(vectors[chunk]))[:, self._hull_of]
        distances *= self.cloud.radius
        return distances

    @cached_property
    def distances(self) -> np.ndarray:
        """(c, c): between hulls, 0 where they overlap."""
        count, points = len(self.members), self.cloud.points
        self.limits.check_memory(f"Distances between {count:,} clusters", 16 * count**2)
        hulls = [self.members[cluster] for cluster in self._hulls]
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
                distance = self._known.get(frozenset(self._hulls[[one, other]].tolist()))
                if distance is None:
                    result = separation(points, hulls[one], hulls[other])
                    distance = 0.0 if result.overlap else result.distance
                distances[one, other] = distances[other, one] = distance

        rows_done = parallel_map(fill_row, range(len(several)), self.threads)
        for _ in progress("cluster distances", rows_done, len(several)):
            pass
        distances *= self.cloud.radius
        return distances[np.ix_(self._hull_of, self._hull_of)]

    def for_each_hull(self, work: Callable[[np.ndarray], Result]) -> list[Result]:
        """`work(members)` for every cluster."""
        results = list(self.map(work, [self.members[cluster] for cluster in self._hulls]))
        return [results[hull] for hull in self._hull_of]

    def _project(self, queries: np.ndarray) -> np.ndarray:
        """(m, distinct hulls)."""

        def column(cluster: int) -> np.ndarray:
            return project(self.cloud.points, self.members[cluster], queries).distances

        return np.column_stack(list(self.map(column, self._hulls)))

    def by_label(self, distances: np.ndarray) -> np.ndarray:
        """(…, c) → (…, labels): the least over each label's clusters."""
        return np.stack([distances[..., group].min(-1) for group in group_by(self.codes)], -1)
