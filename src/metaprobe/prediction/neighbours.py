"""The training examples nearest to a new vector, and whether it is like any of them."""

from typing import NamedTuple

import numpy as np
from sklearn.metrics import pairwise_distances_chunked

LEVEL = 0.01  # the share of texts like training's that may be called unfamiliar
CALIBRATED = 2000  # training examples, at most, whose own nearest distances set the scale


class Nearest(NamedTuple):
    """`rows` is (queries, k), nearest first. The others have one entry for each query."""

    rows: np.ndarray
    familiarity: np.ndarray
    unfamiliar: np.ndarray


class Neighbours:
    """Compares a vector's distance from training with those that training examples have.

    An example's own distance is to the nearest example outside its group, since a new text is taken
    to be from a new group. `familiarity` is then a conformal p-value (Vovk, Gammerman and Shafer
    2005): for text like training's, it is below x with a probability of about x.

    A few dimensions of a model can be a hundred times as wide as the rest, and would decide every
    distance. So each is divided by its spread, or by the median spread if that is larger.
    """

    def __init__(self, train: np.ndarray, groups: np.ndarray) -> None:
        self.centre = train.mean(axis=0, dtype=np.float64)
        spread = train.std(axis=0, dtype=np.float64)
        self.scale = np.maximum(spread, np.median(spread[spread > 0]) if spread.any() else 1)
        self.train = self._scaled(train)
        rows = np.random.default_rng(0).permutation(len(train))[:CALIBRATED]
        groups = groups if np.ptp(groups) else np.arange(len(train))

        def nearest_elsewhere(distances: np.ndarray, start: int) -> np.ndarray:
            is_own = groups[rows[start : start + len(distances)], None] == groups
            return np.where(is_own, np.inf, distances).min(axis=1)

        self.usual = np.sort(np.concatenate(self._search(self.train[rows], nearest_elsewhere)))

    def of(self, vectors: np.ndarray, k: int) -> Nearest:
        def nearest(distances: np.ndarray, _start: int) -> tuple[np.ndarray, np.ndarray]:
            return np.argsort(distances, axis=1, kind="stable")[:, :k], distances.min(axis=1)

        parts = self._search(self._scaled(vectors), nearest)
        rows, distances = map(np.concatenate, zip(*parts, strict=True))
        as_far = len(self.usual) - np.searchsorted(self.usual, distances * (1 - 1e-6))
        familiarity = (as_far + 1) / (len(self.usual) + 1)
        # Under 99 examples cannot give a p-value of 1%, so there it is farther than all of them.
        return Nearest(rows, familiarity, (familiarity <= LEVEL) | (as_far == 0))

    def _scaled(self, vectors: np.ndarray) -> np.ndarray:
        return ((vectors - self.centre) / self.scale).astype(np.float32)

    def _search(self, queries: np.ndarray, reduce: object) -> list:
        chunks = pairwise_distances_chunked(
            queries, self.train, reduce_func=reduce, working_memory=128
        )
        return list(chunks)
