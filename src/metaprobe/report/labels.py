"""Which labels a figure has room for, and colours that tell the closest ones apart."""

from collections import Counter
from typing import Any

import numpy as np

from metaprobe.foundation.style import COLOURS, MARKERS

MAX_LABELS = 50  # in one figure


def closest_labels(distances: np.ndarray) -> np.ndarray:
    """The codes of at most `MAX_LABELS` labels, in order: those nearest to another label."""
    return np.sort(np.argsort(_between(distances).min(axis=1), kind="stable")[:MAX_LABELS])


def label_looks(distances: np.ndarray) -> list[dict[str, Any]]:
    """A colour and a marker for each label. A label and its nearest never share a colour.

    Labels are taken in the order of Prim's spanning tree, which joins each to its nearest. Each
    gets the colour whose nearest holder is farthest away.
    """
    between = _between(distances)
    ranks = np.argsort(np.argsort(between, axis=None, kind="stable")).reshape(between.shape)
    ranks = np.maximum(ranks, ranks.T)  # so that no two pairs are equally far
    nearest = np.full((len(COLOURS), len(ranks)), np.inf)  # from each colour to each label
    looks: dict[int, dict[str, Any]] = {}
    holders: Counter[int] = Counter()
    while waiting := [code for code in range(len(ranks)) if code not in looks]:
        code = waiting[nearest[:, waiting].min(axis=0).argmin()]
        colour = int(nearest[:, code].argmax())
        marker = MARKERS[(colour + holders[colour]) % len(MARKERS)]
        looks[code] = {"color": COLOURS[colour], "marker": marker}
        holders[colour] += 1
        nearest[colour] = np.minimum(nearest[colour], ranks[code])
    return [looks[code] for code in range(len(ranks))]


def _between(distances: np.ndarray) -> np.ndarray:
    """A label is infinitely far from itself, and so is one that has no distances."""
    return np.where(np.eye(len(distances), dtype=bool) | np.isnan(distances), np.inf, distances)
