"""Summary statistics of a layout, and a two-dimensional view of it for plots."""

import numpy as np

from metaprobe.geometry.layout import Layout

PLANE_POINTS = 1500


def label_distances(layout: Layout) -> np.ndarray:
    """(labels, labels): the least distance between their clusters.

    Points that two labels share are left out, or one repeated input would set the margin to 0.
    A label that has no other points gets NaN.
    """
    distances = layout.between_hulls.copy()
    shared = np.unique(layout.hull_of[layout.ids[layout.cloud.conflicting_examples]])
    distances[shared] = distances[:, shared] = np.inf
    nearest = layout.by_label(layout.by_label(distances).T)
    return np.where(np.isfinite(nearest), nearest, np.nan)


def summarise(layout: Layout) -> dict[str, float]:
    between = label_distances(layout)
    margins = between[np.triu_indices(len(between), 1)]
    margins = margins[~np.isnan(margins)]
    smallest, median = (margins.min(), np.median(margins)) if len(margins) else (0.0, 0.0)
    radius = layout.cloud.radius
    return {
        "examples": len(layout.ids),
        "labels": len(between),
        "clusters": len(layout.members),
        "conflicting_examples": len(layout.cloud.conflicting_examples),
        "radius": radius,
        "smallest_margin": float(smallest),
        "median_margin": float(median),
        "smallest_relative_margin": float(smallest / radius),
        "median_relative_margin": float(median / radius),
    }


def plane_view(layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """The rows of a sample of the examples, and their coordinates in a plane.

    The plane is the one along which the labels' centroids vary most.
    """
    cloud, random = layout.cloud, np.random.default_rng(0)
    shown = np.sort(random.permutation(len(layout.ids))[:PLANE_POINTS])
    points, codes = cloud.points[cloud.point_of[shown]], cloud.codes[cloud.point_of[shown]]
    centroids = np.array(
        [points[codes == code].mean(axis=0) for code in range(codes.max() + 1) if code in codes]
    )
    # Two centroids span only a line, so some points, with a tiny weight, supply the second axis.
    spread = np.vstack([centroids - centroids.mean(axis=0), 1e-3 * points[:200]])
    axes = np.linalg.svd(spread, full_matrices=False)[2][:2]
    plane = points @ axes.T * cloud.radius
    return shown, np.pad(plane, [(0, 0), (0, 2 - plane.shape[1])])
