"""Slow, direct versions of the definitions in docs/method.md, to check the fast ones against."""

from itertools import combinations

import numpy as np
from scipy.optimize import linprog
from scipy.spatial.distance import pdist
from scipy.special import softmax
from sklearn.svm import SVC


def overlap(first, second):
    """Whether some convex blend of `first` equals one of `second`."""
    sums = np.repeat(np.eye(2), [len(first), len(second)], axis=1)
    equations = np.vstack([np.hstack([first.T, -second.T]), sums])
    wanted = np.r_[np.zeros(first.shape[1]), 1, 1]
    return linprog(np.zeros(equations.shape[1]), A_eq=equations, b_eq=wanted).status == 0


def svm_normal(first, second):
    """The hard-margin normal, of length 2 / distance; None if the hulls overlap."""
    if overlap(first, second):
        return None
    points = np.vstack([first, second])
    sides = np.repeat([1, -1], [len(first), len(second)])
    # libsvm rounds its kernel to float32, so centre the points where the margin is.
    svm = SVC(kernel="linear", C=1e10, tol=1e-3).fit(points - points.mean(axis=0), sides)
    near = np.abs(svm.dual_coef_[0]) @ points[svm.support_] / np.abs(svm.dual_coef_).sum()
    return SVC(kernel="linear", C=1e10, tol=1e-8).fit(points - near, sides).coef_[0]


def distance(first, second):
    normal = svm_normal(first, second)
    return 0.0 if normal is None else 2 / np.linalg.norm(normal)


def greedy_clusters(vectors, codes, overlaps=overlap):
    """DirectProbe with no shortcut at all."""
    clusters, refused = [(row,) for row in range(len(vectors))], set()
    while True:
        centroids = {cluster: vectors[list(cluster)].mean(axis=0) for cluster in clusters}
        pairs = [
            (one, other)
            for one, other in combinations(clusters, 2)
            if codes[one[0]] == codes[other[0]] and (one, other) not in refused
        ]
        if not pairs:
            return np.array([next(c[0] for c in clusters if row in c) for row in range(len(codes))])
        one, other = min(pairs, key=lambda p: np.linalg.norm(centroids[p[0]] - centroids[p[1]]))
        rivals = (list(cluster) for cluster in clusters if codes[cluster[0]] != codes[one[0]])
        if any(overlaps(vectors[list(one + other)], vectors[rival]) for rival in rivals):
            refused.add((one, other))
        else:
            clusters = [c for c in clusters if c not in (one, other)] + [one + other]


def features(vectors, ids, cluster_labels, x, k):
    """{(cluster id, feature name): value} for one point."""
    hulls = {c: vectors[ids == c] for c in np.unique(ids) if (ids == c).sum() >= 2}
    normals = {(i, j): svm_normal(hulls[i], hulls[j]) for i, j in combinations(hulls, 2)}
    normals |= {(j, i): None if w is None else -w for (i, j), w in normals.items()}
    between = {pair: 0 if w is None else 2 / np.linalg.norm(w) for pair, w in normals.items()}
    to_hull = {c: distance(hull, x[None]) for c, hull in hulls.items()}
    to_centroid = [np.linalg.norm(hull.mean(axis=0) - x) for hull in hulls.values()]
    x_dis = dict(zip(hulls, softmax(-np.array(list(to_hull.values()))), strict=True))
    x_cdis = dict(zip(hulls, softmax(-np.array(to_centroid)), strict=True))
    near = sorted(hulls, key=to_hull.get)[:k]
    span = {(i, i): to_hull[i] for i in near}
    for i, j in combinations(near, 2):
        span[i, j] = span[j, i] = distance(np.vstack([hulls[i], hulls[j]]), x[None])

    found = {}
    for i in near:
        inner = pdist(hulls[i])
        row = {
            "c_num": len(hulls[i]) / len(vectors),
            "c_average": inner.mean() / inner.max(),
            "c_std": inner.std() / inner.max(),
            "inside": to_hull[i] == 0,
            "x_dis": x_dis[i],
            "x_cdis": x_cdis[i],
            "x_not_mergeable": 0,
        }
        for rank, j in enumerate(near):
            row[f"c_dis_{rank}"] = between.get((i, j), 0) / max(between.values())
            row[f"x_span_{rank}"] = span[i, j] / max(span.values())
            changes, before = (0, 0, 0), normals.get((i, j))
            if before is not None:
                after = svm_normal(np.vstack([hulls[i], x]), hulls[j])
                changes = (1, 1, 1) if after is None else _changes(before, after)
                row["x_not_mergeable"] |= after is None and cluster_labels[i] != cluster_labels[j]
            for name, change in zip(("x_mdis", "x_mcos", "x_mhd"), changes, strict=True):
                row[f"{name}_{rank}"] = change
                row[f"{name}_max"] = max(change, row.get(f"{name}_max", 0))
        found |= {(i, name): float(value) for name, value in row.items()}
    return found


def _changes(before, after):
    length, new_length = np.linalg.norm(before), np.linalg.norm(after)
    return (
        1 - length / new_length,
        min(1, 1 - before @ after / (length * new_length)),
        np.abs(before - after).sum() / (np.abs(before).sum() + np.abs(after).sum()),
    )
