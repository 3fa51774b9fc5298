"""DirectProbe's clusters (Zhou and Srikumar 2021), merging only where that can be needed.

Subsets of disjoint hulls are disjoint. So a label whose whole hull overlaps no other label's is one
cluster, and only overlapping labels can block each other's merges.
"""

from itertools import combinations

import numpy as np

from metaprobe.geometry.cloud import Cloud
from metaprobe.geometry.hulls import Separation, Solver, separation
from metaprobe.geometry.interrupts import interruptible
from metaprobe.geometry.kernels import parallel_map
from metaprobe.geometry.layout import Layout, group_by
from metaprobe.geometry.limits import DEFAULT_LIMITS, Limits
from metaprobe.geometry.merging import Merger
from metaprobe.geometry.projection import project
from metaprobe.progress import progress


@interruptible
def find_clusters(
    vectors: np.ndarray,
    codes: np.ndarray,
    *,
    solver: Solver = "wolfe",
    threads: int = 1,
    limits: Limits = DEFAULT_LIMITS,
) -> Layout:
    """Cluster finite (n, d) vectors whose labels are coded from 0."""
    limits.check_memory("Clustering {:,} × {:,} vectors".format(*vectors.shape), 12 * vectors.size)
    cloud = Cloud.from_vectors(vectors, codes)
    # A point that another label shares overlaps it in any company, so it stays single. Setting such
    # points aside keeps one repeated sentence from sending two whole labels through the merging.
    pinned = cloud.conflicts
    free = [group[~pinned[group]] for group in group_by(cloud.codes)]
    free = [group for group in free if len(group)]

    def compare(pair: tuple[int, int]) -> Separation:
        first, second = free[pair[0]], free[pair[1]]
        return separation(
            cloud.points, first, second, verdict_only=solver != "wolfe", solver=solver
        )

    rivals = [[points] for points in _pinned_inside(cloud, free, np.flatnonzero(pinned), threads)]
    pairs = list(combinations(range(len(free)), 2))
    distances = {}
    results = progress("comparing labels", parallel_map(compare, pairs, threads), len(pairs))
    for (one, other), result in zip(pairs, results, strict=True):
        if result.overlap:
            rivals[one].append(free[other])
            rivals[other].append(free[one])
        elif result.exact:
            distances[one, other] = result.distance
    blockers = [np.concatenate(parts) for parts in rivals]
    contested = [g for g in range(len(free)) if len(blockers[g])]

    owner = np.arange(len(cloud.points))
    for group in free:
        owner[group] = group[0]
    if contested:
        groups, blockers = [free[g] for g in contested], [blockers[g] for g in contested]
        involved = np.unique(np.concatenate(groups + blockers))
        limits.check_merging(len(involved), vectors.shape[1])
        limits.check_memory("Merging", (12 * len(vectors) + 16 * len(involved)) * vectors.shape[1])
        everyone = len(involved) == len(cloud.points)
        merger = Merger(
            cloud.points if everyone else cloud.points[involved],
            cloud.counts[involved],
            [np.searchsorted(involved, group) for group in groups],
            [np.searchsorted(involved, points) for points in blockers],
            solver,
        )
        owner[involved] = involved[merger.run()]

    ids = _number_clusters(cloud, owner, pinned)
    cluster_of = np.empty(len(cloud.points), int)
    cluster_of[cloud.point_of] = ids
    known = {
        frozenset(cluster_of[[free[one][0], free[other][0]]].tolist()): distance
        for (one, other), distance in distances.items()
        if one not in contested and other not in contested
    }
    return Layout(cloud, ids, threads=threads, limits=limits, known=known)


def _pinned_inside(
    cloud: Cloud, free: list[np.ndarray], pinned: np.ndarray, threads: int
) -> list[np.ndarray]:
    """For each group of free points, the pinned points of other labels that lie in its hull."""

    def inside(group: np.ndarray) -> np.ndarray:
        foreign = pinned[cloud.codes[pinned] != cloud.codes[group[0]]]
        return foreign[project(cloud.points, group, cloud.points[foreign]).distances == 0]

    return list(parallel_map(inside, free, threads))


def _number_clusters(cloud: Cloud, owner: np.ndarray, pinned: np.ndarray) -> np.ndarray:
    """Each example's cluster, numbered by label and then by first example."""
    examples = np.arange(len(cloud.point_of))
    names = np.where(pinned[cloud.point_of], -1 - examples, owner[cloud.point_of])
    _, first, ids = np.unique(names, return_index=True, return_inverse=True)
    order = np.lexsort((first, cloud.codes[cloud.point_of[first]]))
    return np.argsort(order)[ids]
