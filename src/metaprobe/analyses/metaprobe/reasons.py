"""Why the weights that read clusters predict what they do, in words and training examples."""

import re

import numpy as np
import pandas as pd
from sklearn.metrics import pairwise_distances_argmin

from metaprobe.analyses.metaprobe.disagreement import columns_of
from metaprobe.data.dataset import Dataset
from metaprobe.learners.metaprobe.soft_explanation import RIVAL, describe_votes
from metaprobe.report.wording import excerpt

# What each kind of feature measures, with a pattern for the names of those features.
THEMES = {
    "how many training examples each label has": "c_num|log_size",
    "how spread out each label's examples are": "c_average|c_std",
    "how far each label lies from the other labels": "c_dis",
    "how near the example is to each label's examples": "inside|x_c?dis|x_span|.*_share|is_",
    "where the example lies across the margins between the labels": "margin_",
    "how far the margins must move to take the example in": "(x_)?(not_merge|merge|mdis|mcos|mhd)",
}


def theme_of(feature: str) -> str:
    return next(theme for theme, pattern in THEMES.items() if re.match(pattern, feature))


def reasons(explanation: pd.DataFrame, dataset: Dataset, vectors: np.ndarray) -> list[str]:
    """A few sentences for each row of the explanation of a dataset's test examples."""
    themes = columns_of(explanation, "contribution").T.groupby(theme_of).sum().T
    shares, quoted = columns_of(explanation, "p").to_numpy(), dataset.quoted
    pairs = np.argsort(-shares, axis=1, kind="stable")[:, :2]
    nearest, found = _nearest_of_labels(dataset, vectors, pairs), []
    for row, pair in enumerate(pairs):
        names = [f"“{dataset.classes[code]}”" for code in pair]
        sentences, parts = [describe_votes(names, shares[row, pair])], themes.iloc[row]
        if parts.max() > 0:
            sentences.append(f"What speaks most for {names[0]} is {parts.idxmax()}.")
        has_rival = shares[row, pair[1]] >= RIVAL
        if has_rival and parts.min() < 0:
            sentences.append(f"What speaks most for {names[1]} is {parts.idxmin()}.")
        sentences += [
            f"The nearest training example of {name} is “{excerpt(quoted[example])}”."
            for name, example in zip(names[: 1 + has_rival], nearest[row], strict=False)
        ]
        found.append(" ".join(sentences))
    return found


def _nearest_of_labels(dataset: Dataset, vectors: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For each test example and each of its `codes`, that label's nearest training row."""
    found, tested = np.empty_like(codes), vectors[dataset.tested]
    for code in np.unique(codes):
        members = np.flatnonzero(dataset.codes[dataset.train] == code)
        rows, places = np.nonzero(codes == code)
        found[rows, places] = members[pairwise_distances_argmin(tested[rows], vectors[members])]
    return found
