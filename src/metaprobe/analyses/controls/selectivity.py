"""The control task of Hewitt and Liang (2019): one random label for each word type."""

import zlib
from collections import Counter

import numpy as np

from metaprobe.data.dataset import Dataset

MIN_TYPES = 5
MAX_SHARE = 0.5  # of the training examples, for any one word type
MIN_SEEN = 0.1  # the share of test examples whose word type must occur in training


def control_codes(dataset: Dataset, seed: int) -> np.ndarray:
    """A label for every example, drawn for its word type at the task's own rates."""
    real, types = dataset.codes[dataset.train], _word_types(dataset)
    drawn = {
        word: np.random.default_rng([seed, zlib.crc32(word.encode())]).choice(real)
        for word in set(types)
    }
    return np.array([drawn[word] for word in types])


def why_meaningless(dataset: Dataset, control: np.ndarray, test: str) -> str | None:
    """Why the control task would not measure how well a probe memorises words, if it would not."""
    types = _word_types(dataset)
    counts = Counter(types[dataset.train])
    ((word, count),) = counts.most_common(1)
    role = "first word" if dataset.unit == "sentence" else "target word"
    if count > MAX_SHARE * dataset.n_train:
        return (
            f"{count / dataset.n_train:.0%} of the training examples have the {role} {word!r}, so "
            "the control task gives most examples one label"
        )
    if len(counts) < MIN_TYPES:
        return f"there are only {len(counts)} different {role}s for the control task to label"
    if len(np.unique(control[dataset.train])) < 2:
        return f"the control task drew the same label for every {role}"
    if (seen := np.mean([types[row] in counts for row in dataset.rows(test)])) < MIN_SEEN:
        return (
            f"{seen:.0%} of the test examples have a {role} that occurs in training, so the "
            "control task cannot show memorising"
        )
    return None


def _word_types(dataset: Dataset) -> list[str]:
    """The last word of each first target, which is its head as a rule; or each sentence's first."""
    return [
        text[slice(*words[targets[1] - 1 if len(targets) else 0])].casefold()
        for (text, words), targets in zip(
            dataset.sentences, dataset.columns["targets"], strict=True
        )
    ]
