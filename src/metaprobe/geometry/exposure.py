"""Points that cannot block a merge by themselves, because no other label's hull reaches them.

In many dimensions, nearly every point is a vertex of the whole cloud's hull. With Σ the covariance,
the point q is then usually the farthest along Σ⁻¹q, by a wide gap. One matrix product tests that
direction for all the points.
"""

import numpy as np

from metaprobe.foundation.progress import progress
from metaprobe.geometry.kernels import OVERLAP, float32_error, parallel_map

STRIP = 512  # points tested by one matrix product
TILE = 4096  # and the points that they are tested against


def exposed(
    points: np.ndarray,
    groups: list[np.ndarray],
    may_block: np.ndarray,
    sample: np.ndarray,
    threads: int,
) -> np.ndarray:
    """Mask of the points that are proved to lie outside the hull of each group that they may block.

    `may_block` is (groups, points). A point that the test cannot prove is left out of the mask.
    Σ comes from `sample`, unless that has too few points to estimate it.
    """
    rounded, whitening = points.astype(np.float32), None
    if len(sample) > points.shape[1]:
        covariance = sample.T @ sample / len(sample) + 1e-9 * np.eye(points.shape[1])
        whitening = np.linalg.inv(covariance).astype(np.float32)
    longest = np.sqrt(np.vecdot(points, points).max())
    needed = OVERLAP + 2 * longest * float32_error(points.shape[1])
    directions = rounded.copy() if whitening is None else rounded @ whitening
    directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-30
    limits = np.vecdot(directions, rounded) - needed

    def reached(task: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        rows, tile = task
        return rows[(directions[rows] @ tile.T).max(axis=1) >= limits[rows]]

    mask = np.ones(len(points), bool)
    with progress("finding exposed points", total=sum(map(len, groups))) as bar:
        for group, blockers in zip(groups, may_block, strict=True):
            for start in range(0, len(group), TILE):
                tile, rows = rounded[group[start : start + TILE]], np.flatnonzero(blockers & mask)
                tasks = [(rows[i : i + STRIP], tile) for i in range(0, len(rows), STRIP)]
                for failed in parallel_map(reached, tasks, threads):
                    mask[failed] = False
                bar.update(len(tile))
    return mask
