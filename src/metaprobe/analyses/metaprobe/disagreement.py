"""Where the classifiers of one setting disagree, from the explanations of its test examples."""

from collections import Counter

import numpy as np
import pandas as pd

from metaprobe.statistics.intervals import SETTLED


def columns_of(explanations: pd.DataFrame, prefix: str) -> pd.DataFrame:
    """The columns such as "votes:<label>", under their labels."""
    return explanations.filter(regex=f"^{prefix}:").rename(columns=lambda c: c.partition(":")[2])


def deciding_votes(explanations: pd.DataFrame) -> pd.DataFrame:
    """The ensemble's votes if there is one, and otherwise those that MetaProbe predicts."""
    votes = columns_of(explanations, "votes")
    return votes if votes.shape[1] else columns_of(explanations, "p")


def disagreement(explanations: pd.DataFrame) -> dict:
    """How many examples of the usual test set are disputed, and between which labels most often."""
    if "test" in explanations:
        explanations = explanations[explanations.test == explanations.test.iloc[0]]
    votes = deciding_votes(explanations)
    is_disputed, is_right = votes.max(axis=1) < SETTLED, votes.idxmax(axis=1) == explanations.gold
    leading = np.sort(np.argsort(-votes[is_disputed].to_numpy(), axis=1, kind="stable")[:, :2])
    pairs = Counter(map(tuple, votes.columns.to_numpy()[leading]))
    (label, other), count = pairs.most_common(1)[0] if pairs else (("", ""), 0)
    return {
        "examples": len(votes),
        "disputed": is_disputed.sum(),
        "accuracy_if_disputed": 100 * is_right[is_disputed].mean(),
        "accuracy_otherwise": 100 * is_right[~is_disputed].mean(),
        "label": label,
        "other_label": other,
        "in_pair": count,
    }
