"""Checking that a layout's clusters are pure, disjoint, and impossible to merge further.

A solver proposes a witness for each pair of clusters: a separating hyperplane or a common point.
Plain arithmetic then checks that witness, so the check does not rely on the solver being right.
"""

from itertools import combinations

import numpy as np

from metaprobe.foundation.progress import progress
from metaprobe.geometry.hulls import Separation, Solver, separation
from metaprobe.geometry.interrupts import interruptible
from metaprobe.geometry.kernels import OVERLAP
from metaprobe.geometry.layout import Layout


@interruptible
def verify(layout: Layout, solver: Solver = "wolfe") -> dict[str, int]:
    cloud, members, codes = layout.cloud, layout.members, layout.codes
    points, conflicting = cloud.points, cloud.conflicts
    if (codes[layout.ids] != cloud.codes[cloud.point_of]).any():
        raise AssertionError("A cluster holds more than one label.")
    if (layout.sizes[layout.ids[cloud.conflicting_examples]] > 1).any():
        raise AssertionError("A point that another label shares was merged.")
    # Clusters that have the same hull need the same witnesses, so each hull is checked once.
    copies = np.bincount(layout.hull_of)
    members, codes = [members[cluster] for cluster in layout.hulls], codes[layout.hulls]
    centroids = np.array([points[group].mean(axis=0) for group in members])

    def compare(first: np.ndarray, second: np.ndarray) -> Separation:
        return separation(points, first, second, verdict_only=True, solver=solver)

    def is_blocked(one: int, other: int) -> bool:
        union = np.union1d(members[one], members[other])
        rivals = np.flatnonzero(codes != codes[one])
        offsets = centroids[rivals] - points[union].mean(axis=0)
        return any(
            _shares_a_point(points, union, members[rival], compare(union, members[rival]))
            for rival in rivals[np.argsort(np.vecdot(offsets, offsets))]
        )

    counts = {"hyperplanes": 0, "common_points": int(copies @ (copies - 1)) // 2}
    pairs = combinations(range(len(members)), 2)
    for one, other in progress("verifying", pairs, len(members) * (len(members) - 1) // 2):
        first, second = members[one], members[other]
        named, times = f"{layout.hulls[one]} and {layout.hulls[other]}", copies[one] * copies[other]
        if codes[one] == codes[other]:
            # Any union with a conflicting point shares that very point with another label.
            if not (conflicting[first[0]] or conflicting[second[0]] or is_blocked(one, other)):
                raise AssertionError(f"Clusters {named} could still merge.")
            counts["common_points"] += int(times)
        elif not (conflicting[first[0]] and conflicting[second[0]]):
            normal = compare(first, second).normal
            if not (points[first] @ normal).min() > (points[second] @ normal).max():
                raise AssertionError(f"No hyperplane separates clusters {named}.")
            counts["hyperplanes"] += int(times)
    return counts


def _shares_a_point(
    points: np.ndarray, first: np.ndarray, second: np.ndarray, witness: Separation
) -> bool:
    """Whether the witness gives a convex combination of `first` that equals one of `second`."""
    support, weights = witness.support, witness.weights
    return bool(
        np.linalg.norm(weights @ points[support]) < OVERLAP
        and np.isin(support[weights > 0], first).all()
        and np.isin(support[weights < 0], second).all()
        and np.allclose([weights[weights > 0].sum(), weights[weights < 0].sum()], [1, -1], 0, 1e-12)
    )
