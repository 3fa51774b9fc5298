"""The points that MetaProbe learns from: blends of two random training vectors."""

from types import EllipsisType
from typing import NamedTuple

import numpy as np


class Blends(NamedTuple):
    """Convex combinations of pairs of training vectors.

    Point i is `share[i] * vectors[first[i]] + (1 - share[i]) * vectors[second[i]]`.
    """

    first: np.ndarray
    second: np.ndarray
    share: np.ndarray

    @classmethod
    def draw(cls, n_train: int, count: int, seed: int) -> "Blends":
        """Draw `count` blends. A larger `count` with the same seed begins with the same ones."""
        first, second, share = np.random.default_rng(seed).random((count, 3)).T
        return cls((first * n_train).astype(int), (second * n_train).astype(int), share)

    def points(self, vectors: np.ndarray, rows: np.ndarray | EllipsisType = ...) -> np.ndarray:
        # `share` is float64, so rounding cannot push a blend out of the hull of its two vectors.
        share = self.share[rows, None]
        return share * vectors[self.first[rows]] + (1 - share) * vectors[self.second[rows]]

    def queries(self, vectors: np.ndarray, test: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """These rows of the points followed by the test vectors."""
        count = len(self.share)
        return np.r_[self.points(vectors, rows[rows < count]), test[rows[rows >= count] - count]]
