"""Breaking ties between labels, when the nearest training vector has several.

The label that has most examples at that vector wins.
"""

import numpy as np
from scipy.spatial.distance import cdist

from metaprobe.geometry.cloud import Cloud
from metaprobe.geometry.kernels import OVERLAP

_TIE = 2 * OVERLAP  # two distances tie within this, since equal vectors may be OVERLAP apart


def tie_counts(cloud: Cloud, vectors: np.ndarray, label_distances: np.ndarray) -> np.ndarray:
    """(m, labels): each label's examples at the conflicting vector that a row is nearest to.

    A row that is nearer to an ordinary cluster gets zeros. `label_distances` is (m, labels), from
    each row to each label's nearest hull.
    """
    counts = np.zeros(label_distances.shape)
    if not cloud.conflicts.any():
        return counts
    points, codes = cloud.points[cloud.conflicts], cloud.codes[cloud.conflicts]
    examples = cloud.counts[cloud.conflicts]
    reach = label_distances.min(axis=1) / cloud.radius + _TIE
    tied = (label_distances / cloud.radius <= reach[:, None]).sum(axis=1) > 1
    for row in np.flatnonzero(tied):
        near = cdist(cloud.scale(vectors[[row]]), points)[0] <= reach[row]
        counts[row] = np.bincount(codes[near], examples[near], label_distances.shape[1])
    return counts


def nearest_label(cloud: Cloud, label_distances: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The label of each row's nearest hull, with ties broken by its `tie_counts`.

    If those counts are equal too, the label that is commoner in the whole training set wins.
    """
    overall = np.bincount(cloud.codes, cloud.counts) / len(cloud.point_of)
    commonest = (counts + overall).argmax(axis=1)
    return np.where(counts.any(axis=1), commonest, label_distances.argmin(axis=1))
