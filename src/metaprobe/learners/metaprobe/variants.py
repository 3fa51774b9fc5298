"""The two forms of MetaProbe, as ways to turn cluster features into one row for each label.

A label's *rivals* are the other labels that have a cluster among the point's k nearest.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from metaprobe.geometry.features import Features, feature_names

Variant = Literal["paper", "robust"]

# In brief, for the report; docs/method.md has the definitions. j is the rank of a second cluster.
PAPER_FEATURES = {
    "c_num": "the cluster's share of the training examples",
    "c_average, c_std": "the mean and the deviation of the distances within the cluster",
    "c_dis_j": "the cluster's distance from cluster j",
    "x_dis, x_cdis": "how near the example is to the cluster's hull, and to its mean",
    "x_span_j": "the example's distance from the hull of the cluster and cluster j together",
    "x_mergeable": "1 if the example can join the cluster without its overlapping another label",
    "x_mdis_j": "the share of the margin to cluster j that is lost if the example joins",
    "x_mcos_j": "how far the plane between the cluster and cluster j turns if the example joins",
    "x_mhd_j": "how much that plane's weights change if the example joins",
    "x_mdis_max, x_mcos_max, x_mhd_max": "the largest of each of those three, over j",
}

# Each is built from ratios of lengths or of counts, and none grows with the number of far rivals.
ROBUST_FEATURES = {
    "hull_share": "distance to the label's hull, over that plus the nearest rival's",
    "centroid_share": "the same for centroids",
    "is_nearest": "1 if the label has the nearest hull",
    "inside": "1 if the point is in the label's hull",
    "log_size": "logarithm of the share of the examples that are in the label's cluster",
    "margin_worst": "the least of asinh(position across the margin), over the rivals",
    "margin_worst_clipped": "the least position across the margin, clipped to ±1",
    "margin_mean": "the mean of tanh(position across the margin), over the 3 nearest rivals",
    "margin_loss": "the sum over the rivals of log(1 + exp(-2 × position across the margin))",
    "not_mergeable": "1 if joining the label's cluster would overlap a rival",
    "mdis_worst": "the largest x_mdis over the rivals",
    "mcos_worst": "the largest x_mcos over the rivals",
    "mhd_worst": "the largest x_mhd over the rivals",
    "mhd_mean": "the mean x_mhd over the 3 nearest rivals",
}

# The paper's variant reads these stored features in another way. docs/method.md gives the reasons.
_READ_AS = {"x_not_mergeable": "x_mergeable"}


class Design(NamedTuple):
    """The design matrix: for each point, a row of features for each nearby label.

    A point has k slots, one for each of its nearest clusters. A label's row is in the slot of that
    label's nearest cluster, and the remaining slots are empty. A label that has no cluster among
    the k has no slot. The paper variant gives it a score of 0, whereas the robust variant masks it,
    so that it is left out of the softmax.
    """

    rows: np.ndarray  # (m, k, features)
    labels: np.ndarray  # (m, k) label codes, -1 in an empty slot
    n_zero: np.ndarray  # (m,) how many labels have no slot and score 0; 0 if they are masked


def variant_features(variant: Variant, k: int) -> list[str]:
    if variant == "robust":
        return list(ROBUST_FEATURES)
    return [_READ_AS.get(name, name) for name in feature_names(k)]


def design(features: Features, variant: Variant, names: list[str]) -> Design:
    """Build a variant's design matrix, with a column for each feature in `names`."""
    labels = features.labels
    same_label = (labels[:, :, None] == labels[:, None, :]) & (labels >= 0)[:, None, :]
    has_slot = (labels >= 0) & (same_label.argmax(axis=2) == np.arange(labels.shape[1]))
    if variant == "paper":
        kept = np.stack([_paper_column(features, name) for name in names], axis=2)
        rows = same_label.astype(float) @ kept  # a label's score sums over its clusters
        n_zero = features.label_distances.shape[1] - has_slot.sum(axis=1)
    else:
        rows = _robust_rows(features, ~same_label & has_slot[:, None, :], names)
        n_zero = np.zeros(len(labels))
    return Design(rows * has_slot[..., None], np.where(has_slot, labels, -1), n_zero)


def _paper_column(features: Features, name: str) -> np.ndarray:
    """(m, k): a stored feature, or one that follows from those."""
    if name == "x_mergeable":
        return 1 - _paper_column(features, "x_not_mergeable")
    return features.values[..., features.names.index(name)]


def _robust_rows(features: Features, rivals: np.ndarray, names: list[str]) -> np.ndarray:
    """`rivals[m, i, j]` marks the nearest cluster j of each label other than cluster i's."""
    k, index = rivals.shape[1], features.names.index
    closest = rivals & (rivals.cumsum(axis=2) <= 3)

    def ranked(name: str) -> np.ndarray:
        return features.values[..., index(f"{name}_0") :][..., :k]

    def least(values: np.ndarray) -> np.ndarray:
        return np.where(rivals.any(axis=2), np.where(rivals, values, np.inf).min(axis=2), 0)

    def mean(values: np.ndarray) -> np.ndarray:
        return (values * closest).sum(axis=2) / np.maximum(closest.sum(axis=2), 1)

    def share(distances: np.ndarray) -> np.ndarray:
        total = distances + least(distances[:, None, :])
        return distances / np.where(total > 0, total, 1)

    def value(name: str) -> np.ndarray:
        return features.values[..., index(name)]

    positions = features.positions
    columns: dict[str, Callable[[], np.ndarray]] = {
        "hull_share": lambda: share(features.distances),
        "centroid_share": lambda: share(features.centroid_distances),
        "is_nearest": lambda: features.distances == features.distances[:, :1],
        "inside": lambda: value("inside"),
        "log_size": lambda: np.log(np.maximum(value("c_num"), 1e-12)),
        "margin_worst": lambda: np.arcsinh(least(positions)),
        "margin_worst_clipped": lambda: least(positions).clip(-1, 1),
        "margin_mean": lambda: mean(np.tanh(positions)),
        "margin_loss": lambda: (np.logaddexp(0, -2 * positions) * rivals).sum(axis=2),
        "not_mergeable": lambda: value("x_not_mergeable"),
        "mdis_worst": lambda: -least(-ranked("x_mdis")),
        "mcos_worst": lambda: -least(-ranked("x_mcos")),
        "mhd_worst": lambda: -least(-ranked("x_mhd")),
        "mhd_mean": lambda: mean(ranked("x_mhd")),
    }
    return np.stack([columns[name]() for name in names], axis=2, dtype=float)
