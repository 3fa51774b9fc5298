"""The smallest margins between labels, and how far they open without the suspect examples."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist

from metaprobe.foundation.progress import progress
from metaprobe.geometry.cloud import Cloud
from metaprobe.geometry.margins import Margin, find_margin

MAX_PAIRS = 1225  # all the pairs of 50 labels. Of more, those with the closest means are measured
SMALLEST = 5


class AuditedPair(NamedTuple):
    """Two labels. A width is NaN if leaving examples out leaves one of the labels with none."""

    codes: tuple[int, int]
    margin: Margin
    suspects: int
    without_suspects: float
    without_random: float


def audit_pairs(cloud: Cloud, is_suspect: np.ndarray, seed: int) -> list[AuditedPair]:
    """The closest pairs of labels, closest first. `is_suspect` has an entry for each example.

    As for every margin, the vectors that several labels share are left out.
    """
    is_trusted = np.bincount(cloud.point_of, ~is_suspect) > 0
    members = [
        np.flatnonzero((cloud.codes == code) & ~cloud.conflicts)
        for code in range(cloud.codes.max() + 1)
    ]
    margins = {
        pair: find_margin(cloud, members[pair[0]], members[pair[1]])
        for pair in progress("margins", _closest_means(cloud, members))
    }

    def width(first: np.ndarray, second: np.ndarray) -> float:
        return find_margin(cloud, first, second).width if len(first) and len(second) else np.nan

    random, found = np.random.default_rng(seed), []
    closest = sorted(margins, key=lambda pair: margins[pair].width)[:SMALLEST]
    for pair in progress("without suspects", closest):
        whole = [members[code] for code in pair]
        trusted = [own[is_trusted[own]] for own in whole]
        as_many = [
            np.sort(random.choice(own, len(kept), replace=False))
            for own, kept in zip(whole, trusted, strict=True)
        ]
        count = int(is_suspect[np.isin(cloud.point_of, np.concatenate(whole))].sum())
        widths = (width(*trusted), width(*as_many)) if count else (margins[pair].width,) * 2
        found.append(AuditedPair(pair, margins[pair], count, *widths))
    return found


def _closest_means(cloud: Cloud, members: list[np.ndarray]) -> list[tuple[int, int]]:
    present = np.flatnonzero(list(map(len, members)))
    if len(present) < 2:
        return []
    distances = pdist([cloud.points[members[code]].mean(axis=0) for code in present])
    pairs = present[np.column_stack(np.triu_indices(len(present), 1))]
    return list(map(tuple, pairs[np.argsort(distances, kind="stable")[:MAX_PAIRS]].tolist()))
