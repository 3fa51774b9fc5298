"""Why the soft weights predict what they do, in words and training examples."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from metaprobe.foundation.arguments import row_digests
from metaprobe.foundation.arrays import first_seen
from metaprobe.learners.metaprobe.explanation import explanation_table, leading_pairs
from metaprobe.learners.metaprobe.soft import SoftModel

PULLS = 3  # training examples that are named for each side
POINTS_AT_ONCE = 256
RIVAL = 0.01  # below this share, the runner-up is no real rival
QUOTE = 200  # characters of a training text


def explain_soft(
    model: SoftModel,
    vectors: np.ndarray,
    classes: Sequence[Any],
    texts: Sequence[str] | None,
    suspects: Collection[int] = (),
    pairs: np.ndarray | None = None,
) -> pd.DataFrame:
    """The data frame that `MetaProbe.explain` describes. `texts` are the training examples'."""
    features = model.features(vectors)
    probabilities = model.weights.distribution(features)
    is_asked = pairs is not None
    pairs = leading_pairs(probabilities) if pairs is None else pairs
    first, second = (features[np.arange(len(pairs)), own] for own in pairs.T)
    contributions, feature_names = (first - second) * model.weights.values, model.weights.names
    positions = (first - second)[:, feature_names.index("margin")]
    pulls = strongest_pulls(model, model.scaling.apply(vectors), pairs)
    reasons = []
    for row, pair in enumerate(pairs):
        names = [f"“{classes[code]}”" for code in pair]
        parts = dict(zip(feature_names, contributions[row], strict=True))
        shares = probabilities[row, pair]
        sides = list(zip(names, pulls[row], strict=True))
        has_rival = is_asked or shares[1] >= RIVAL
        sides, lead = sides if has_rival else sides[:1], int(shares[1] > shares[0])
        if lead:  # the place is described from the side of the likelier label
            parts = {name: -part for name, part in parts.items()}
        place = _place([names[lead], names[1 - lead]], (-1) ** lead * positions[row], parts)
        sentences = [describe_votes(names, shares, has_rival), place]
        for name, rows in sides:
            sentences += [_pull(name, own, texts) for own in rows[:1]]
            sentences += [
                "The audit suspects that example's label." for own in rows[:1] if own in suspects
            ]
        reasons.append(" ".join(sentences))
    details = {
        "position": positions,
        "pull_to_predicted": [own for own, _ in pulls],
        "pull_to_runner_up": [rival for _, rival in pulls],
        "reason": reasons,
    }
    return explanation_table(probabilities, classes, details, contributions, feature_names)


def strongest_pulls(
    model: SoftModel, points: np.ndarray, pairs: np.ndarray
) -> list[tuple[list[int], list[int]]]:
    """For each point and its two labels, each label's training rows that pull it hardest.

    The difference between the two labels' scores is a sum with a term for each training example,
    through each feature but `rarity`. That term is the example's pull. Copies of an example pull
    together, in the name of the first.
    """
    support, expansions = model.support, model.expansions
    weights = dict(zip(model.weights.names, model.weights.values, strict=True))
    found: list[tuple[list[int], list[int]]] = [([], []) for _ in points]
    same = first_seen(row_digests([support.points, support.codes]))
    copies = np.zeros(len(same))
    copies[np.unique(same, return_index=True)[1]] = np.bincount(same)
    for pair in np.unique(pairs, axis=0):
        members = np.flatnonzero(np.isin(support.codes, pair))
        # A pull counts towards the example's own label.
        towards = copies[members] * np.where(support.codes[members] == pair[0], 1, -1)
        asked = np.flatnonzero((pairs == pair).all(axis=1))
        for rows in np.array_split(asked, 1 + len(asked) // POINTS_AT_ONCE):
            terms = [
                weights[name] * expansion.pulls(members, pair, points[rows])
                for name, expansion in expansions.items()
            ]
            for row, pulls in zip(rows, np.sum(terms, axis=0) * towards, strict=True):
                order = members[np.argsort(-pulls, kind="stable")[: (pulls > 0).sum()]]
                for side, code in zip(found[row], pair, strict=True):
                    side += support.rows[order[support.codes[order] == code][:PULLS]].tolist()
    return found


def describe_votes(names: list[str], shares: np.ndarray, has_rival: bool) -> str:
    """A sentence on two labels, which have these `names` and `shares`."""
    lead = f"About {shares[0]:.0%} of classifiers should choose {names[0]}"
    if not has_rival:
        return f"{lead}. It has no real rival: the next label, {names[1]}, has under {RIVAL:.0%}."
    return f"{lead}, and {shares[1]:.0%} {names[1]}."


def _place(names: list[str], position: float, parts: dict[str, float]) -> str:
    position, side = round(position, 2), names[int(position < 0)]
    if position == 0:
        return "The example lies in the middle of the margin between the two."
    if abs(position) >= 1:
        place = f"The example lies clear of the margin between the two, on the side of {side}"
    else:
        place = f"The example lies inside the margin between the two, {abs(position):.0%} of the "
        place += f"way from its middle to the edge of {side}"
    if position > 0:
        return f"{place}."
    if parts["neighbourhood"] + parts.get("kernel", 0) >= parts["rarity"]:
        return f"{place}, but the training examples around it favour {names[0]}."
    return (
        f"{place}. But {names[0]} has fewer training examples, and classifiers give such a label "
        "more room than the margin does."
    )


def _pull(label: str, row: int, texts: Sequence[str] | None) -> str:
    if texts is None:
        return f"The strongest pull towards {label} is from training row {row}."
    text = str(texts[row])
    quoted = text if len(text) <= QUOTE else f"{text[:QUOTE]}…"
    return f"The strongest pull towards {label} is from “{quoted}”."
