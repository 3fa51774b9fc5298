"""Why MetaProbe predicts what it does, for each point."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import entropy

from metaprobe.geometry.features import Features
from metaprobe.learners.metaprobe.variants import design
from metaprobe.learners.metaprobe.weights import Weights, on_conflicting_vector

CONFUSABLE = 0.05  # a label other than the first is confusable from this probability up


def explain(
    weights: Weights,
    features: Features,
    classes: Sequence[Any],
    ties: np.ndarray,
    pairs: np.ndarray | None = None,
) -> pd.DataFrame:
    """The data frame that `MetaProbe.explain` describes, with a row for each point.

    A row's contributions sum to the first label's score minus the second's, of its pair of codes.
    They are all 0 if either is masked, and so has no score. They are also 0 at a training vector
    that has several labels, because the prediction there comes from counts and not from features.
    """
    probabilities = weights.predict_proba(features, ties)
    compared = leading_pairs(probabilities) if pairs is None else pairs
    built = design(features, weights.variant, weights.names)

    def row_of(rank: int) -> np.ndarray:
        return np.einsum("mk,mkf->mf", built.labels == compared[:, [rank]], built.rows)

    has_slots = (built.labels[:, :, None] == compared[:, None]).any(axis=1).all(axis=1)
    has_two_scores = has_slots | (built.n_zero > 0)
    has_two_scores &= ~on_conflicting_vector(features, ties)
    contributions = (row_of(0) - row_of(1)) * weights.values * has_two_scores[:, None]
    details = {"nearest_clusters": [ids[ids >= 0].tolist() for ids in features.clusters]}
    return explanation_table(probabilities, classes, details, contributions, weights.names)


def leading_pairs(shares: np.ndarray) -> np.ndarray:
    return np.argsort(-shares, axis=1, kind="stable")[:, :2]


def explanation_table(
    probabilities: np.ndarray,
    classes: Sequence[Any],
    details: dict[str, Any],
    contributions: np.ndarray,
    names: Sequence[str],
) -> pd.DataFrame:
    """The columns that all weights share, around the `details` of one kind of them."""
    ranking = np.argsort(-probabilities, axis=1, kind="stable")
    summary = {
        "predicted": [classes[code] for code in ranking[:, 0]],
        "runner_up": [classes[code] for code in ranking[:, 1]],
        "entropy": entropy(probabilities, axis=1, base=2),
        "confusable": [
            [classes[code] for code in order[1:] if shares[code] >= CONFUSABLE]
            for order, shares in zip(ranking, probabilities, strict=True)
        ],
    }
    parts = [
        pd.DataFrame(summary | details),
        pd.DataFrame(probabilities, columns=[f"p:{label}" for label in classes]),
        pd.DataFrame(contributions, columns=[f"contribution:{name}" for name in names]),
    ]
    return pd.concat(parts, axis=1)
