"""The controls that see only an example's text: its words, its characters and its length."""

import zlib
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from metaprobe.data.dataset import Dataset
from metaprobe.learners.baselines import TEXT_CONTROLS, word_vectors

MIN_TYPES = 5
MAX_SHARE = 0.5  # of the training examples, for any one word type
MIN_SEEN = 0.1  # the share of test examples whose word type must occur in training


@dataclass(frozen=True)
class TextControls:
    """The controls of one task. A split whose texts are None gets none of them."""

    dataset: Dataset
    seed: int

    @cached_property
    def splits(self) -> dict[str, np.ndarray]:
        """The rows of each split that has texts."""
        splits, texts = self.dataset.by_split, self.dataset.texts
        return {} if texts is None else {k: rows for k, rows in splits.items() if texts[rows[0]]}

    def outputs(self, control: str, train: np.ndarray) -> np.ndarray:
        """(1, examples, labels), after learning from these rows. Examples with no text get 0."""
        outputs = np.zeros((1, len(self.dataset), len(self.dataset.classes)))
        rows, dataset = np.concatenate(list(self.splits.values())), self._with_texts
        features = TEXT_CONTROLS[control](dataset, train)
        if dataset.target == "classes":
            outputs[0, rows] = features.logits(dataset.codes, train)
        else:
            outputs[0, rows] = features.scores(dataset.tame_values, train, dataset.target)
        return outputs

    @cached_property
    def word_vectors(self) -> np.ndarray:
        """A dense vector of each example's words. Examples with no text get zeros."""
        known = word_vectors(self._with_texts, np.arange(self.dataset.n_train))
        vectors = np.zeros((len(self.dataset), known.shape[1]), np.float32)
        vectors[np.concatenate(list(self.splits.values()))] = known
        return vectors

    @cached_property
    def control_task(self) -> np.ndarray:
        """Each example's code in the control task of selectivity, or -1 if it has no text."""
        found = np.full(len(self.dataset), -1)
        found[np.concatenate(list(self.splits.values()))] = self._control_codes
        return found

    def obstacle(self, test: str) -> str | None:
        """Why selectivity would mean nothing on a test set, if it would."""
        return why_meaningless(self._with_texts, self._control_codes, test)

    @cached_property
    def _with_texts(self) -> Dataset:
        return self.dataset.select(**self.splits)

    @cached_property
    def _control_codes(self) -> np.ndarray:
        return control_codes(self._with_texts, self.seed)


def control_codes(dataset: Dataset, seed: int) -> np.ndarray:
    """Hewitt and Liang's (2019) control task: a label for each word type, at the task's rates."""
    real, types = dataset.codes[dataset.train], _word_types(dataset)
    drawn = {
        word: np.random.default_rng([seed, zlib.crc32(word.encode())]).choice(real)
        for word in set(types)
    }
    return np.array([drawn[word] for word in types])


def why_meaningless(dataset: Dataset, control: np.ndarray, test: str) -> str | None:
    """Why the control task would not measure how well a probe memorises words, if it would not."""
    if dataset.messages is not None:
        return "a conversation has no one word to stand for it"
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
