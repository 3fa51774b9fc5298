"""The points on which the ensemble and the geometry are compared."""

import numpy as np

from metaprobe.data.dataset import Dataset
from metaprobe.learners.metaprobe.sampling import Blends
from metaprobe.pipeline.job import Job


def query_points(
    job: Job, dataset: Dataset, vectors: np.ndarray, chosen: slice
) -> tuple[np.ndarray, np.ndarray]:
    """The numbers and vectors of some queries. The sampled points come first, then the tests."""
    blends = Blends(**job.arrays("points"))
    count, test = len(blends.share), vectors[dataset.tested]
    rows = np.arange(count + len(test))[chosen]
    points = [blends.points(vectors, rows[rows < count]), test[rows[rows >= count] - count]]
    return rows, np.concatenate(points)
