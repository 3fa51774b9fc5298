"""DirectProbe's clusters (Zhou and Srikumar 2021), skipping the merging wherever possible.

If two hulls are disjoint, so are the hulls of any of their subsets. A label whose whole hull
overlaps no other label's therefore ends as one cluster, and only labels that overlap can block each
other's merges.
"""

from itertools import combinations

import numpy as np

from metaprobe.foundation.progress import progress
from metaprobe.geometry.cloud import Cloud
from metaprobe.geometry.hulls import Separation, Solver, separation
from metaprobe.geometry.interrupts import interruptible
from metaprobe.geometry.kernels import parallel_map
from metaprobe.geometry.layout import Layout, group_by
from metaprobe.geometry.limits import DEFAULT_LIMITS, Limits
from metaprobe.geometry.merging import Merger
from metaprobe.geometry.projection import project


@interruptible
def find_clusters(
    vectors: np.ndarray,
    codes: np.ndarray,
    *,
    solver: Solver = "wolfe",
    threads: int = 1,
    limits: Limits = DEFAULT_LIMITS,
) -> Layout:
    """Cluster finite (n, d) vectors whose labels are coded from 0.

    A vector with two labels can never merge, because any cluster that held it would overlap the
    other label. Such points are set aside before the labels are compared. Otherwise one repeated
    sentence would send two whole labels through the slow merging.
    """
    limits.check_memory("Clustering {:,} × {:,} vectors".format(*vectors.shape), 12 * vectors.size)
    limits.check_labels(int(codes.max()) + 1, threads)
    cloud = Cloud.from_vectors(vectors, codes)
    groups = [group[~cloud.conflicts[group]] for group in group_by(cloud.codes)]
    groups = [group for group in groups if len(group)]

    def compare(pair: tuple[int, int]) -> Separation:
        first, second = groups[pair[0]], groups[pair[1]]
        return separation(
            cloud.points, first, second, verdict_only=solver != "wolfe", solver=solver
        )

    rivals = [[points] for points in _conflicts_inside(cloud, groups, threads)]
    pairs = list(combinations(range(len(groups)), 2))
    distances = {}
    results = progress("comparing labels", parallel_map(compare, pairs, threads), len(pairs))
    for (one, other), result in zip(pairs, results, strict=True):
        if result.overlap:
            rivals[one].append(groups[other])
            rivals[other].append(groups[one])
        elif result.exact:
            distances[one, other] = result.distance
    blockers = [np.concatenate(parts) for parts in rivals]
    overlapping = [g for g in range(len(groups)) if len(blockers[g])]

    merged_into = np.arange(len(cloud.points))
    for group in groups:
        merged_into[group] = group[0]
    if overlapping:
        to_merge, blockers = [groups[g] for g in overlapping], [blockers[g] for g in overlapping]
        involved = np.unique(np.concatenate(to_merge + blockers))
        limits.check_merging(len(involved), vectors.shape[1])
        limits.check_memory("Merging", (12 * len(vectors) + 24 * len(involved)) * vectors.shape[1])
        uses_all = len(involved) == len(cloud.points)
        may_block = np.array([np.isin(involved, points) for points in blockers])
        merger = Merger(
            cloud.points if uses_all else cloud.points[involved],
            cloud.counts[involved],
            [np.searchsorted(involved, group) for group in to_merge],
            may_block,
            solver,
            threads,
        )
        merged_into[involved] = involved[merger.run()]

    ids = _number_clusters(cloud, merged_into)
    cluster_of = np.empty(len(cloud.points), int)
    cluster_of[cloud.point_of] = ids
    known = {
        frozenset(cluster_of[[groups[one][0], groups[other][0]]].tolist()): distance
        for (one, other), distance in distances.items()
        if one not in overlapping and other not in overlapping
    }
    return Layout(cloud, ids, threads=threads, limits=limits, known=known)


def _conflicts_inside(cloud: Cloud, groups: list[np.ndarray], threads: int) -> list[np.ndarray]:
    """For each group of points, the conflicting points of other labels that lie in its hull."""

    def inside(group: np.ndarray) -> np.ndarray:
        foreign = np.flatnonzero(cloud.conflicts & (cloud.codes != cloud.codes[group[0]]))
        return foreign[project(cloud.points, group, cloud.points[foreign]).distances == 0]

    return list(parallel_map(inside, groups, threads))


def _number_clusters(cloud: Cloud, merged_into: np.ndarray) -> np.ndarray:
    """Each example's cluster, numbered by label and then by first example.

    Every example of a conflicting point gets a cluster of its own.
    """
    examples = np.arange(len(cloud.point_of))
    names = np.where(cloud.conflicts[cloud.point_of], -1 - examples, merged_into[cloud.point_of])
    _, first, ids = np.unique(names, return_index=True, return_inverse=True)
    order = np.lexsort((first, cloud.codes[cloud.point_of[first]]))
    return np.argsort(order)[ids]
