"""The centroids of the clusters being merged, and each one's nearest neighbours in its label.

A search computes a quick lower bound on every distance, and the distance itself only where the
bound is small enough to matter. A large cluster's centroid barely moves when it grows, so its
search first tries the neighbours that it had before. Neither shortcut ever changes the answer.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from metaprobe.geometry.kernels import dot, float32_error, kernel, lowest, parallel_map, unsigned

SKETCH = 32  # the width of a centroid's sketch
STRIP = 256  # points whose first neighbours come from one matrix product
STEADY_SIZE = 32  # a cluster of this many examples keeps its neighbourhood between searches
SPARE = 128  # neighbours that a neighbourhood holds beyond those that were asked for

Neighbours = tuple[np.ndarray, np.ndarray]  # clusters and their squared distances, nearest first


class Neighbourhood(NamedTuple):
    """Where a centroid was at `time`, and every earlier cluster then closer to it than `radius`."""

    centroid: np.ndarray
    time: int
    clusters: np.ndarray
    radius: float


class Centroids:
    """A cluster is named by one of its points, and each group holds the points of one label.

    `created` orders the clusters: first the points, and then the results of the merges. It is -1
    for a cluster that another has absorbed. `history` has the cluster created at each such time.

    A centroid's *sketch* holds its offset from the label's mean along the points' principal axes,
    and then the length of the rest of that offset. Two sketches are no farther apart than their
    centroids.
    """

    def __init__(
        self,
        points: np.ndarray,
        counts: np.ndarray,
        groups: list[np.ndarray],
        sample: np.ndarray,
    ) -> None:
        self.vectors, self.sizes = points.copy(), counts.astype(float)
        self.created, self.clock = np.arange(len(points)), len(points)
        self.history = np.arange(2 * len(points))
        self.neighbourhoods: dict[int, Neighbourhood] = {}
        self.live = [group.copy() for group in groups]  # may still list some absorbed clusters
        self.means = np.array([points[group[:4096]].mean(axis=0) for group in groups])
        self.axes = _principal_axes(sample)
        self.group_of = np.full(len(points), -1)
        self.sketches = np.zeros((len(points), SKETCH), np.float32)
        for g, group in enumerate(groups):
            self.group_of[group] = g
            for point in group:
                _sketch(points[point], self.means[g], self.axes, self.sketches[point])
        self.rounding = 1e-6 * float(np.linalg.norm(self.sketches, axis=1).max())

    def merge(self, kept: int, absorbed: int) -> None:
        self.sizes[kept] += self.sizes[absorbed]
        centroid, share = self.vectors[kept], self.sizes[absorbed] / self.sizes[kept]
        centroid += share * (self.vectors[absorbed] - centroid)
        self.created[kept], self.created[absorbed] = self.clock, -1
        self.history[self.clock] = kept
        self.neighbourhoods.pop(absorbed, None)
        self.clock += 1
        _sketch(centroid, self.means[self.group_of[kept]], self.axes, self.sketches[kept])

    def nearest_earlier(self, cluster: int, count: int, excluded: np.ndarray) -> Neighbours:
        """Up to `count` clusters of the same label that were created before this one.

        Whatever is `excluded` for a cluster must stay so in its later searches.
        """
        if (found := self._in_neighbourhood(cluster, count, excluded)) is not None:
            return found
        group, is_steady = self.group_of[cluster], self.sizes[cluster] >= STEADY_SIZE
        wanted = count + SPARE * is_steady
        self.live[group], (others, distances) = self._search(
            self.live[group], cluster, wanted, excluded
        )
        if is_steady:
            radius = np.sqrt(distances[-1]) if len(others) == wanted else np.inf
            self.neighbourhoods[cluster] = Neighbourhood(
                self.vectors[cluster].copy(), self.created[cluster], others, radius
            )
        return others[:count], distances[:count]

    def _in_neighbourhood(
        self, cluster: int, count: int, excluded: np.ndarray
    ) -> Neighbours | None:
        """The answer from the cluster's neighbourhood, if the triangle inequality proves it."""
        if (known := self.neighbourhoods.get(cluster)) is None:
            return None
        changed = self.history[known.time : self.created[cluster]]
        listed = _candidates(known.clusters, changed, self.group_of, self.group_of[cluster])
        listed.sort()
        _, (others, distances) = self._search(listed, cluster, count, excluded)
        moved = np.sqrt(squared_distance(known.centroid, self.vectors[cluster]))
        reach = np.sqrt(distances[-1]) if len(others) == count else np.inf
        is_proved = known.radius == np.inf or reach + moved + self.rounding < known.radius
        return (others, distances) if is_proved else None

    def _search(
        self, listed: np.ndarray, cluster: int, count: int, excluded: np.ndarray
    ) -> tuple[np.ndarray, Neighbours]:
        """The live clusters among those `listed` in ascending order, and the nearest of them."""
        live, bounds = _sketch_bounds(
            self.sketches, self.created, listed, cluster, excluded, self.rounding
        )
        return live, _nearest(self.vectors, live, bounds, cluster, count)

    def first_neighbours(self, count: int, threads: int) -> Iterator[tuple[int, Neighbours]]:
        """`nearest_earlier` for every point before any merge, with bounds from matrix products."""
        for group, mean in zip(self.live, self.means, strict=True):
            offsets = np.empty((len(group), len(mean)), np.float32)
            np.subtract(self.vectors[group], mean, out=offsets)
            shrink = 1 - 2 * float32_error(offsets.shape[1])
            squares = shrink * np.einsum("ij,ij->i", offsets, offsets, dtype=float)
            strip = partial(self._strip, group, offsets, squares.astype(np.float32), count)
            for found in parallel_map(strip, range(0, len(group), STRIP), threads):
                yield from found

    def _strip(
        self, group: np.ndarray, offsets: np.ndarray, squares: np.ndarray, count: int, start: int
    ) -> list[tuple[int, Neighbours]]:
        end = min(start + STRIP, len(group))
        bounds = offsets[start:end] @ offsets[:end].T
        bounds *= -2
        bounds += squares[:end]
        bounds += squares[start:end, None]
        return [
            (int(group[i]), _nearest(self.vectors, group[:i], row[:i], group[i], count))
            for i, row in enumerate(bounds, start)
        ]


def _principal_axes(sample: np.ndarray) -> np.ndarray:
    """Orthonormal rows that hold much of the variance. Subspace iteration is close enough."""
    axes = np.random.default_rng(0).normal(size=(sample.shape[1], SKETCH - 1))
    for _ in range(4):
        axes = np.linalg.qr(sample.T @ (sample @ axes)).Q
    return np.ascontiguousarray(axes.T)


@kernel
def _sketch(centroid: np.ndarray, mean: np.ndarray, axes: np.ndarray, sketch: np.ndarray) -> None:
    offset = centroid - mean
    rest = dot(offset, offset)
    for i in range(len(axes)):
        sketch[i] = along = dot(axes[i], offset)
        rest -= along * along
    sketch[-1] = np.sqrt(max(rest, 0.0))


@kernel
def _candidates(
    neighbours: np.ndarray, changed: np.ndarray, group_of: np.ndarray, group: int
) -> np.ndarray:
    """The neighbours, and the changed clusters of their group, each once."""
    is_listed = np.zeros(len(group_of), np.bool_)
    listed, count = np.empty(len(neighbours) + len(changed), np.int64), 0
    for clusters in (neighbours, changed):
        for cluster in clusters:
            listed[count] = cluster
            count += not is_listed[cluster] and group_of[cluster] == group
            is_listed[cluster] = True
    return listed[:count]


@kernel
def _sketch_bounds(
    sketches: np.ndarray,
    created: np.ndarray,
    listed: np.ndarray,
    cluster: int,
    excluded: np.ndarray,
    rounding: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The live clusters among those `listed`, and lower bounds on their squared distances.

    The bound is infinite for a cluster that is `excluded` or that is not earlier than `cluster`.
    """
    bounds, count, own = np.full(len(listed), np.inf, np.float32), 0, unsigned(cluster)
    for other in listed:
        listed[unsigned(count)], row = other, unsigned(other)
        if 0 <= created[row] < created[own]:
            total = np.float32(0)
            for i in range(sketches.shape[1]):
                total += (sketches[row, i] - sketches[own, i]) ** 2
            bounds[unsigned(count)] = total
        count += created[row] >= 0
    for i in range(count):
        bounds[i] = max(np.float32(0), np.sqrt(bounds[i]) * np.float32(1 - 1e-5) - rounding) ** 2
    for other in excluded:
        place = np.searchsorted(listed[:count], other)
        if place < count and listed[place] == other:
            bounds[place] = np.inf
    return listed[:count], bounds[:count]


@kernel
def _nearest(
    centroids: np.ndarray, others: np.ndarray, bounds: np.ndarray, cluster: int, count: int
) -> Neighbours:
    """The `count` nearest of the `others` whose bounds are finite. Ties go to the earlier row."""
    nearest, distances = np.empty(count, np.int64), np.empty(count)
    nearest = nearest[: lowest(bounds, np.inf, nearest)]
    reach = 0.0
    for other in others[nearest]:
        reach = max(reach, squared_distance(centroids[other], centroids[cluster]))
    found = 0
    for i, bound in enumerate(bounds):
        if bound <= reach:
            distance = squared_distance(centroids[others[i]], centroids[cluster])
            if found < len(nearest) or distance < distances[found - 1]:
                slot, found = min(found, len(nearest) - 1), min(found + 1, len(nearest))
                while slot > 0 and distances[slot - 1] > distance:
                    nearest[slot], distances[slot] = nearest[slot - 1], distances[slot - 1]
                    slot -= 1
                nearest[slot], distances[slot] = others[i], distance
                if found == len(nearest):
                    reach = min(reach, distances[found - 1])
    return nearest[:found], distances[:found]


@kernel
def squared_distance(one: np.ndarray, other: np.ndarray) -> float:
    total = 0.0
    for i in range(len(one)):
        total += (one[i] - other[i]) ** 2
    return total
