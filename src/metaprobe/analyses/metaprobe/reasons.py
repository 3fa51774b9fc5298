"""Why the weights that read clusters predict what they do, in words and training examples."""

import re
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd
from sklearn.metrics import pairwise_distances_argmin

from metaprobe.analyses.metaprobe.disagreement import columns_of
from metaprobe.data.dataset import Dataset
from metaprobe.learners.metaprobe.soft_explanation import RIVAL, describe_votes
from metaprobe.report.wording import excerpt, listing

SURPRISE = 0.25  # a predicted share that is this far from the votes' is called wrong

NEARNESS = "how near the example is to each label's examples"
# What each kind of feature measures, with a pattern for their names. The others describe only a
# cluster, and are the same for every example near it.
THEMES = {
    NEARNESS: "inside|x_c?dis|x_span|.*_share|is_",
    "where the example lies across the margins between the labels": "margin_",
    "how far the margins must move to take the example in": "(x_)?(not_merge|merge|mdis|mcos|mhd)",
}


def theme_of(feature: str) -> str | None:
    return next((theme for theme, pattern in THEMES.items() if re.match(pattern, feature)), None)


def disputed_pairs(shares: np.ndarray, votes: np.ndarray | None) -> np.ndarray:
    """Each example's two leading labels by the votes. The predicted `shares` settle their ties."""
    return np.lexsort([-shares] if votes is None else [-shares, -votes], axis=1)[:, :2]


def reasons(
    explanation: pd.DataFrame,
    votes: np.ndarray | None,
    distances: np.ndarray,
    dataset: Dataset,
    vectors: np.ndarray,
) -> list[str]:
    """A few sentences on each test example's `disputed_pairs`, which `explanation` must compare.

    `distances` are from each example to each label's nearest hull.
    """
    themes = columns_of(explanation, "contribution").T.groupby(theme_of).sum().T
    shares, quoted = columns_of(explanation, "p").to_numpy(), dataset.quoted
    pairs, all_names = disputed_pairs(shares, votes), [f"“{name}”" for name in dataset.classes]
    nearest, found = _nearest_of_labels(dataset, vectors, pairs), []
    for row, pair in enumerate(pairs):
        names, parts = [all_names[code] for code in pair], themes.iloc[row]
        has_rival = (shares if votes is None else np.maximum(shares, votes))[row, pair[1]] >= RIVAL
        if votes is None:
            sentences = [describe_votes(names, shares[row, pair], has_rival)]
        else:
            sentences = [_against_votes(all_names, pair, votes[row], shares[row])]
        to_first, to_second = distances[row, pair]
        sentences.append(
            f"The example lies {to_first:.3g} from the hull of {names[0]}, and {to_second:.3g} "
            f"from that of {names[1]}."
        )
        if parts.max() > 0:
            sentences.append(_speaks_for(names[0], parts.idxmax(), is_farther=to_first > to_second))
        if has_rival and parts.min() < 0:
            sentences.append(_speaks_for(names[1], parts.idxmin(), is_farther=to_second > to_first))
        sentences += [
            f"The nearest training example of {name} is “{excerpt(quoted[example])}”."
            for name, example in zip(names[: 1 + has_rival], nearest[row], strict=False)
        ]
        found.append(" ".join(sentences))
    return found


def _speaks_for(label: str, theme: Hashable, is_farther: bool) -> str:
    """Learned weights can have any sign, so the distances may count for the farther label."""
    if theme == NEARNESS and is_farther:
        return (
            f"Although {label} has the farther hull, the weights on the distances to all the "
            "nearby clusters add up in its favour."
        )
    return f"What speaks most for {label} is {theme}."


def _against_votes(
    names: list[str], pair: np.ndarray, votes: np.ndarray, shares: np.ndarray
) -> str:
    def split(values: np.ndarray, codes: Iterable[int]) -> str:
        return listing([f"{values[code]:.0%} for {names[code]}" for code in codes])

    voted, favourite = [code for code in pair if votes[code] > 0], int(shares.argmax())
    is_surprise = votes[favourite] < votes.max() or np.abs(votes - shares).max() >= SURPRISE
    expected = split(shares, dict.fromkeys([*pair, favourite]))
    return (
        f"The ensemble votes {split(votes, voted)}. MetaProbe expected "
        f"{'otherwise' if is_surprise else 'much the same'}: {expected}."
    )


def _nearest_of_labels(dataset: Dataset, vectors: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For each test example and each of its `codes`, that label's nearest training row."""
    found, tested = np.empty_like(codes), vectors[dataset.tested]
    for code in np.unique(codes):
        members = np.flatnonzero(dataset.codes[dataset.train] == code)
        rows, places = np.nonzero(codes == code)
        found[rows, places] = members[pairwise_distances_argmin(tested[rows], vectors[members])]
    return found
