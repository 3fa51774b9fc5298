"""A feature of the soft geometry as a sum over the training examples, which explanations read."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Expansion(NamedTuple):
    """feature(x, label) = Σᵢ weights[i, label] × examples[i] · metric(coordinates(x)) + a constant

    Attributes
    ----------
    weights : (n, labels): each training example's weight in each label's feature.
    examples : (n, m): the training examples' coordinates.
    coordinates : gives the (points, m) coordinates of any scaled points.
    metric : multiplies rows of coordinates by the symmetric matrix of their inner product.
    """

    weights: np.ndarray
    examples: np.ndarray
    coordinates: Callable[[np.ndarray], np.ndarray]
    metric: Callable[[np.ndarray], np.ndarray]

    def pulls(self, rows: np.ndarray, pair: np.ndarray, points: np.ndarray) -> np.ndarray:
        """(points, rows): these examples' terms in the first label's feature less the second's.

        Both the example and the point are taken from the examples' weighted mean, which lies in the
        middle of the margin, so that what the two labels share plays no part.
        """
        weights = self.weights[rows, pair[0]] - self.weights[rows, pair[1]]
        if not (total := np.abs(weights).sum()):
            return np.zeros((len(points), len(rows)))
        examples = self.examples[rows]
        middle = (np.abs(weights) / total).astype(examples.dtype) @ examples
        examples -= middle
        return self.metric(self.coordinates(points) - middle) @ examples.T * weights
