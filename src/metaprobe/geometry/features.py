"""The geometric features of a point and its nearest clusters. docs/method.md defines them."""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy.special import softmax

from metaprobe.foundation.errors import InputError
from metaprobe.foundation.progress import Advance, progress
from metaprobe.geometry.hulls import NO_STATE, Separation, separation
from metaprobe.geometry.interrupts import interruptible, raise_if_stopped
from metaprobe.geometry.layout import Layout, group_by
from metaprobe.geometry.pairs import STEPS, ClusterPair, ProjectedCluster
from metaprobe.geometry.projection import GRAM_LIMIT, project


def feature_names(k: int = 10) -> list[str]:
    def ranked(name: str) -> list[str]:
        return [f"{name}_{j}" for j in range(k)]

    return [
        *("c_num", "c_average", "c_std", *ranked("c_dis")),
        *("inside", "x_dis", "x_cdis", *ranked("x_span")),
        *("x_not_mergeable", *ranked("x_mdis"), *ranked("x_mcos"), *ranked("x_mhd")),
        *("x_mdis_max", "x_mcos_max", "x_mhd_max"),
    ]


def feature_groups(k: int = 10) -> dict[str, slice]:
    """The columns that each of the three groups of features takes in `feature_names(k)`."""
    return {
        "cluster-only": slice(0, 3 + k),
        "distance": slice(3 + k, 6 + 2 * k),
        "merging": slice(6 + 2 * k, 10 + 5 * k),
    }


@dataclass(frozen=True)
class Features:
    """For m points and their k nearest clusters, nearest first. Padding is 0, or -1 for ids."""

    values: np.ndarray  # (m, k, 10 + 5k)
    clusters: np.ndarray  # (m, k) cluster ids
    labels: np.ndarray  # (m, k) each cluster's index in `classes_`
    distances: np.ndarray  # (m, k) to each hull
    centroid_distances: np.ndarray  # (m, k)
    positions: np.ndarray  # (m, k, k) across the margin of i and j: 1 on i's edge, -1 on j's
    label_distances: np.ndarray  # (m, labels) to each label's nearest hull, among all clusters

    @property
    def names(self) -> list[str]:
        return feature_names(self.values.shape[1])

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> "Features":
        return Features(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def concatenate(cls, parts: list["Features"]) -> "Features":
        columns = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*map(np.concatenate, columns))


class FeatureExtractor:
    """Computes the features of queries, and keeps what does not depend on them between calls.

    Features are computed for the `eligible` clusters only, which are those of two or more examples.
    """

    @interruptible
    def __init__(self, layout: Layout, k: int) -> None:
        if not isinstance(k, int | np.integer) or k < 1:
            raise InputError(f"k must be a whole number from 1, not {k!r}.")
        self.layout, self.k, self.points = layout, k, layout.cloud.points
        self.eligible = _eligible_clusters(layout)
        if not len(self.eligible):
            raise InputError(
                "Every cluster has one example, and features need a cluster of two or more. "
                "Use more training examples, or a layer or pooling that tells the labels apart."
            )
        counts = layout.cloud.counts
        groups = [layout.members[cluster] for cluster in self.eligible]
        summaries = layout.map(lambda group: _summarise(self.points, group, counts[group]), groups)
        self.centroids, spreads = map(np.array, zip(*summaries, strict=True))
        sizes = np.array([counts[group].sum() for group in groups])
        self.cluster_features = np.column_stack([sizes / len(layout.ids), spreads])
        self.eligible_hulls = layout.hull_of[self.eligible]
        between = layout.between_hulls[np.ix_(self.eligible_hulls, self.eligible_hulls)]
        self.between = between / (between.max() or 1.0)
        self._bases: dict[tuple[int, int], Separation] = {}

    @interruptible
    def extract(self, vectors: np.ndarray) -> Features:
        size = 2 * 8 * len(vectors) * self.k * (14 + 6 * self.k)
        self.layout.limits.check_memory(f"Features of {len(vectors):,} points", size)
        chunks = self.layout.chunks(len(vectors))
        scale = self.layout.cloud.scale
        return Features.concatenate([self._chunk(scale(vectors[chunk])) for chunk in chunks])

    def _chunk(self, queries: np.ndarray) -> Features:
        layout, radius = self.layout, self.layout.cloud.radius
        hulls = [layout.members[cluster] for cluster in layout.hulls]
        with progress("projecting", total=len(hulls) * len(queries)) as bar:
            sides = list(layout.map(lambda hull: self._project(hull, queries, bar.update), hulls))
        to_all = radius * np.column_stack([side.distances for side in sides])
        to_hulls = to_all[:, self.eligible_hulls]
        to_centroids = radius * _distances(queries, self.centroids)
        near = np.argsort(to_hulls, axis=1, kind="stable")[:, : self.k]  # indexes into `eligible`
        clusters = self.eligible[near]
        labels = layout.codes[clusters]

        def nearest(values: np.ndarray) -> np.ndarray:
            return np.take_along_axis(values, near, axis=1)

        distances = nearest(to_hulls)
        hulls = self.eligible_hulls[near]
        span, positions, overlap, changes = self._pair_features(queries, hulls, sides)
        ranks = np.arange(near.shape[1])
        span[:, ranks, ranks] = distances / radius
        largest = span.max(axis=(1, 2), keepdims=True)
        rivals = labels[:, :, None] != labels[:, None, :]

        def pad(array: np.ndarray, axis: int = 1, fill: int = 0) -> np.ndarray:
            widths = [(0, (self.k - len(ranks)) * (i == axis)) for i in range(array.ndim)]
            return np.pad(array, widths, constant_values=fill)

        columns = [
            self.cluster_features[near],
            pad(self.between[near[:, :, None], near[:, None, :]], 2),
            distances == 0,
            nearest(softmax(-to_hulls, axis=1)),
            nearest(softmax(-to_centroids, axis=1)),
            pad(span / np.where(largest > 0, largest, 1), 2),
            (overlap & rivals).any(axis=2),
            *(pad(changes[..., kind], 2) for kind in range(3)),
            changes.max(axis=2),
        ]
        return Features(
            values=pad(np.dstack(columns)),
            clusters=pad(clusters, fill=-1),
            labels=pad(labels, fill=-1),
            distances=pad(distances),
            centroid_distances=pad(nearest(to_centroids)),
            positions=pad(pad(positions), 2),
            label_distances=layout.by_label(to_all),
        )

    def _project(
        self, members: np.ndarray, queries: np.ndarray, advance: Advance
    ) -> ProjectedCluster:
        strips = np.array_split(members, math.ceil(len(members) / GRAM_LIMIT))
        cross = np.hstack([queries @ self.points[strip].T for strip in strips])
        found = project(self.points, members, queries, cross=cross, advance=advance)
        return ProjectedCluster(members, *found, cross)

    def _pair_features(
        self, queries: np.ndarray, clusters: np.ndarray, sides: list[ProjectedCluster]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Compute what depends on two clusters, for every pair among each query's k nearest.

        Each pair of clusters is visited once, with all the queries that have both among their k.
        The results are indexed by (query, rank i, rank j), and `PairFeatures` describes them. Here,
        as in `sides`, clusters are numbered among the layout's distinct hulls.
        """
        count, k = clusters.shape
        span, positions = np.zeros((2, count, k, k))
        overlap, changes = np.zeros((count, k, k), bool), np.zeros((count, k, k, 3))
        rows, firsts, seconds = np.nonzero(clusters[:, :, None] < clusters[:, None, :])
        keys = clusters[rows, firsts] * len(sides) + clusters[rows, seconds]
        pairs, which = np.unique(keys, return_inverse=True)

        def fill(task: tuple[tuple[int, int], np.ndarray]) -> None:
            pair, entries = task
            row, i, j = rows[entries], firsts[entries], seconds[entries]
            both = sides[pair[0]], sides[pair[1]]
            solver = ClusterPair(self.points, queries, both, self._base(pair))
            found = solver.features(row, bar.update)
            for joined, cell in enumerate([(row, i, j), (row, j, i)]):
                span[cell], positions[cell] = found.span, found.position[joined]
                overlap[cell], changes[cell] = found.overlap[joined], found.changes[joined]

        def cost(task: tuple[tuple[int, int], np.ndarray]) -> int:
            return len(task[1]) * sum(len(sides[cluster].members) for cluster in task[0])

        decoded = (divmod(key, len(sides)) for key in pairs.tolist())
        tasks = zip(decoded, group_by(which), strict=False)
        with progress("cluster pairs", total=STEPS * len(rows)) as bar:
            list(self.layout.map(fill, sorted(tasks, key=cost, reverse=True)))
        return span, positions, overlap, changes

    def _base(self, pair: tuple[int, int]) -> Separation:
        """The separation of two clusters before any query joins them.

        Only results with a large support are cached. The others are quick to solve again, and there
        may be millions of them.
        """
        if pair in self._bases:
            return self._bases[pair]
        clusters = self.layout.hulls[list(pair)]
        base = separation(self.points, *(self.layout.members[cluster] for cluster in clusters))
        if len(base.support) > 32:
            self._bases[pair] = base._replace(state=NO_STATE)
        return base


def _eligible_clusters(layout: Layout) -> np.ndarray:
    """The clusters of two or more examples.

    If there are none, as when every vector has several labels, then each conflicting vector serves
    as a cluster of its commonest label, provided that this label has it at least twice.
    """
    if (layout.sizes >= 2).any():
        return np.flatnonzero(layout.sizes >= 2)
    cloud = layout.cloud
    commonest = np.array([group[0] for group in cloud.conflicting_groups()], dtype=int)
    repeated = commonest[cloud.counts[commonest] >= 2]
    return layout.hulls[np.isin([layout.members[c][0] for c in layout.hulls], repeated)]


def _summarise(
    points: np.ndarray, members: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, tuple[float, float]]:
    """A cluster's centroid, and its features `c_average` and `c_std`.

    These are the mean and the standard deviation of the distances between its examples, each
    divided by the largest such distance. The distances are computed in blocks, to bound the memory.
    """
    strips = [slice(start, start + 1024) for start in range(0, len(members), 1024)]
    centroid = sum(counts[strip] @ points[members[strip]] for strip in strips) / counts.sum()
    total = squares = largest = 0.0
    for position, rows in enumerate(strips):
        left = points[members[rows]] - centroid
        for columns in strips[position:]:
            raise_if_stopped()
            distances = _distances(left, points[members[columns]] - centroid)
            if rows == columns:
                np.fill_diagonal(distances, 0)
            times = 1 if rows == columns else 2
            total += times * counts[rows] @ distances @ counts[columns]
            squares += times * counts[rows] @ distances**2 @ counts[columns]
            largest = max(largest, distances.max())
    if largest == 0:
        return centroid, (0.0, 0.0)
    n_pairs = counts.sum() * (counts.sum() - 1)
    mean = total / n_pairs
    return centroid, (mean / largest, np.sqrt(max(0, squares / n_pairs - mean**2)) / largest)


def _distances(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The Euclidean distances between the rows of two matrices, by way of one matrix product.

    In hundreds of dimensions, this is several times faster than scipy's `cdist`. scikit-learn's
    `euclidean_distances` uses the same formula, but checks its inputs on every call, which takes
    far longer than the arithmetic for a small cluster.
    """
    squared = (left**2).sum(axis=1)[:, None] + (right**2).sum(axis=1) - 2 * left @ right.T
    return np.sqrt(np.maximum(squared, 0))
