"""The points that MetaProbe learns from: blends of two random training vectors."""

from types import EllipsisType
from typing import NamedTuple

import numpy as np


class Blends(NamedTuple):
    """Point i is `share[i]` of one training vector and the rest of another."""

    first: np.ndarray
    second: np.ndarray
    share: np.ndarray

    @classmethod
    def draw(cls, n_train: int, count: int, seed: int) -> "Blends":
        """A larger `count` with the same seed begins with the same points."""
        first, second, share = np.random.default_rng(seed).random((count, 3)).T
        return cls((first * n_train).astype(int), (second * n_train).astype(int), share)

    def points(self, vectors: np.ndarray, rows: np.ndarray | EllipsisType = ...) -> np.ndarray:
        # In float64, so that a blend of two points of a cluster lies inside its hull.
        share = self.share[rows, None]
        return share * vectors[self.first[rows]] + (1 - share) * vectors[self.second[rows]]
