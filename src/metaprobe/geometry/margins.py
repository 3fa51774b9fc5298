"""The margin between two sets of training points, and the examples that set it."""

from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from metaprobe.geometry.cloud import Cloud
from metaprobe.geometry.hulls import separation
from metaprobe.geometry.interrupts import interruptible
from metaprobe.geometry.layout import Layout
from metaprobe.geometry.margin_view import MarginView

VIEW_POINTS = 1500


class Margin(NamedTuple):
    """The shortest segment from one hull to another, in the user's units.

    Attributes
    ----------
    width : its length, which is 0 if the hulls overlap.
    points : the *support*: the cloud's points whose weighted means are the segment's two ends.
    weights : their weights, which sum to 1 on each side. The first hull's come first, and each
        side's are sorted from the largest.
    start, end : the two ends. If the hulls overlap, both are a point that they have in common.
    """

    width: float
    points: np.ndarray
    weights: np.ndarray
    start: np.ndarray
    end: np.ndarray


@interruptible
def find_margin(cloud: Cloud, first: np.ndarray, second: np.ndarray) -> Margin:
    """`first` and `second` are rows of `cloud.points`."""
    found = separation(cloud.points, first, second)
    order = np.lexsort((-np.abs(found.weights), found.weights < 0))
    points, weights = found.support[order], found.weights[order]
    start, end = (
        cloud.centre + cloud.radius * (side.clip(0) @ cloud.points[points])
        for side in (weights, -weights)
    )
    width = 0.0 if found.overlap else found.distance * cloud.radius
    return Margin(width, points, np.abs(weights), start, end)


def support_rows(cloud: Cloud, margin: Margin) -> tuple[np.ndarray, np.ndarray]:
    """The support as rows of the training examples, and their weights, which copies share."""
    places = np.full(len(cloud.points), -1)
    places[margin.points] = np.arange(len(margin.points))
    rows = np.flatnonzero(places[cloud.point_of] >= 0)
    rows = rows[np.argsort(places[cloud.point_of[rows]], kind="stable")]
    points = cloud.point_of[rows]
    return rows, margin.weights[places[points]] / cloud.counts[points]


def closest_clusters(layout: Layout, code: int, other: int) -> Margin | None:
    """The margin between two labels, as `label_distances` defines it.

    That is between their closest clusters, leaving out the vectors that several labels share. It
    is None if a label has no others.
    """
    firsts = [layout.members[cluster][0] for cluster in layout.hulls]
    codes = np.where(layout.cloud.conflicts[firsts], -1, layout.codes[layout.hulls])
    ones, others = np.flatnonzero(codes == code), np.flatnonzero(codes == other)
    if not (distances := layout.between_hulls[np.ix_(ones, others)]).size:
        return None
    row, column = np.unravel_index(distances.argmin(), distances.shape)
    clusters = layout.hulls[[ones[row], others[column]]]
    return find_margin(layout.cloud, *(layout.members[cluster] for cluster in clusters))


def view_along(cloud: Cloud, margin: Margin) -> MarginView:
    """The support, and a sample of the two labels' other points. The margin must be wider than 0.

    The second axis is the one along which they vary most, among those parallel to the margin.
    """
    codes = cloud.codes[margin.points[[0, -1]]]
    own = np.flatnonzero(np.isin(cloud.codes, codes))
    shown = np.union1d(np.random.default_rng(0).permutation(own)[:VIEW_POINTS], margin.points)
    points = cloud.radius * (cloud.points[shown] - cloud.scale((margin.start + margin.end) / 2))
    normal = (margin.end - margin.start) / margin.width
    across = points @ normal
    rest = points - np.outer(across, normal)
    rest -= rest.mean(axis=0)
    along = rest @ randomized_svd(rest, 1, random_state=0)[2][0]
    is_second, is_support = cloud.codes[shown] == codes[1], np.isin(shown, margin.points)
    return MarginView(np.column_stack([across, along]), is_second, is_support, margin.width)
