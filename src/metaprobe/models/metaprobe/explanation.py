"""Why MetaProbe predicts what it does, for each point."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import entropy

from metaprobe.geometry.features import Features
from metaprobe.models.metaprobe.variants import design
from metaprobe.models.metaprobe.weights import Weights, on_conflicting_vector

CONFUSABLE = 0.05  # a label other than the first is confusable from this probability up


def explain(
    weights: Weights, features: Features, classes: Sequence[Any], ties: np.ndarray
) -> pd.DataFrame:
    """A row for each point. Its contributions sum to the first label's score less the second's."""
    probabilities = weights.predict_proba(features, ties)
    ranking = np.argsort(-probabilities, axis=1, kind="stable")
    built = design(features, weights.variant, weights.names)

    def row_of(rank: int) -> np.ndarray:
        return np.einsum("mk,mkf->mf", built.labels == ranking[:, [rank]], built.rows)

    # A masked runner-up has no score: the first label then won for want of a rival.
    has_two_scores = (built.labels == ranking[:, [1]]).any(axis=1) | (built.n_zero > 0)
    has_two_scores &= ~on_conflicting_vector(features, ties)  # there, no feature had a say
    contributions = (row_of(0) - row_of(1)) * weights.values * has_two_scores[:, None]
    summary = {
        "predicted": [classes[code] for code in ranking[:, 0]],
        "runner_up": [classes[code] for code in ranking[:, 1]],
        "entropy": entropy(probabilities, axis=1, base=2),
        "confusable": [
            [classes[code] for code in order[1:] if shares[code] >= CONFUSABLE]
            for order, shares in zip(ranking, probabilities, strict=True)
        ],
        "nearest_clusters": [ids[ids >= 0].tolist() for ids in features.clusters],
    }
    parts = [
        pd.DataFrame(summary),
        pd.DataFrame(probabilities, columns=[f"p:{label}" for label in classes]),
        pd.DataFrame(contributions, columns=[f"contribution:{name}" for name in weights.names]),
    ]
    return pd.concat(parts, axis=1)
