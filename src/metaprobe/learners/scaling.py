"""Scaling vectors so that one set of constants suits every model."""

from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import StandardScaler
from sklearn.utils import gen_batches

from metaprobe.foundation.arguments import finite_rows

BATCH = 4096


class Scaling(NamedTuple):
    """Centres vectors, gives them an RMS radius of 1, and lets no dimension vary more than the
    median one. Otherwise the few huge dimensions of a model such as GPT-2 would decide everything.
    """

    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, vectors: np.ndarray) -> "Scaling":
        scaler, rows = StandardScaler(), np.arange(len(vectors))
        for batch in gen_batches(len(vectors), BATCH):
            scaler.partial_fit(finite_rows(vectors, rows[batch], "X"))
        if not (varies := np.ptp(vectors, axis=0) > 0).any():
            return cls(scaler.mean_, np.full(vectors.shape[1], np.inf))  # everything becomes 0
        spread = np.sqrt(scaler.var_)
        scale = np.maximum(spread, np.median(spread[varies]))
        return cls(scaler.mean_, scale * np.linalg.norm(spread / scale))

    def apply(self, vectors: np.ndarray) -> np.ndarray:
        """The scaled vectors, in float32."""
        points = np.empty(vectors.shape, np.float32)
        for batch in gen_batches(len(vectors), BATCH):
            points[batch] = (vectors[batch] - self.centre) / self.scale
        return points
