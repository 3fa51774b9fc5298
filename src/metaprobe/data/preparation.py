"""From labelled examples to those that an analysis learns from and is judged on.

A study, a notebook and every analysis go through `prepare`, so that they get the same groups, the
same random test set, and the same examples set aside as seen in training.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from metaprobe.data import near_copies
from metaprobe.data.dataset import TRAIN, Dataset
from metaprobe.data.grouping import AlikeTexts, Grouping, alike_vectors, group_examples
from metaprobe.data.splits import hold_out
from metaprobe.foundation.arrays import first_seen
from metaprobe.statistics.neighbourhoods import Rows


class Overlap(NamedTuple):
    """For each example outside training: its group within its own split, and whether it is seen."""

    groups: np.ndarray
    seen: np.ndarray


@dataclass(frozen=True)
class Prepared:
    """A split dataset, with the dependence between its examples.

    Attributes
    ----------
    vectors : one matrix of each model, whose near copies count as seen in training.
    given_rows : each example's row in those matrices, and in the dataset that was given.
    known_texts : what `alike_texts` has given so far, by split. It may come from another process.
    """

    dataset: Dataset
    vectors: Sequence[np.ndarray]
    given_rows: np.ndarray
    known_texts: dict[str, np.ndarray] = field(default_factory=dict)

    @cached_property
    def grouping(self) -> Grouping:
        """The grouping of the training examples, in which no test set has a say.

        Texts decide it where there are any, so that every model and layer gets the same folds.
        """
        dataset = self.dataset
        by_vectors = dataset.texts is None and dataset.near_copies is None
        return self._group(TRAIN, by_vectors)

    @property
    def groups(self) -> np.ndarray:
        """The group of each training example."""
        return self.grouping.groups

    @cached_property
    def overlap(self) -> Overlap:
        """Each split is compared with training alone, so that adding one changes no other."""
        dataset, n_train = self.dataset, self.dataset.n_train
        found = Overlap(np.zeros(len(dataset), int), np.ones(len(dataset), bool))
        for split, rows in list(dataset.by_split.items())[1:]:
            grouping = self._group(split, by_vectors=True)
            found.groups[rows] = first_seen(grouping.groups[n_train:].tolist())
            found.seen[rows] = grouping.seen_in(slice(n_train))[n_train:]
        return found

    def rows_of(self, vectors: np.ndarray, split: str = TRAIN) -> Rows:
        """A split's examples for the check from afar: those unseen, whose label training has."""
        dataset, n_train = self.dataset, self.dataset.n_train
        if split == TRAIN:
            return Rows(vectors[:n_train], dataset.target_columns[:n_train], self.groups)
        rows = dataset.rows(split)
        rows = rows[~self.overlap.seen[rows] & (dataset.codes[rows] >= 0)]
        return Rows(
            vectors[rows], dataset.target_columns[rows], n_train + self.overlap.groups[rows]
        )

    def alike_texts(self, split: str) -> np.ndarray | None:
        """The sets of alike sentences among training's, followed by those of another split."""
        if self.dataset.unit == "sentence" and split not in self.known_texts:
            further = self.dataset.shown[self._after_training(split)]
            self.known_texts[split] = self._texts_of_training.sets(further)
        return self.known_texts.get(split)

    def _group(self, split: str, by_vectors: bool) -> Grouping:
        """The grouping of training together with a split. Training's copies are sought once."""
        further = self._after_training(split)
        part = self.dataset.select(train=(rows := np.r_[: self.dataset.n_train, further]))
        alike: list[np.ndarray] = []
        if by_vectors and part.unit in ("sentence", "vector"):
            alike = [known.with_others(self.given_rows[further]) for known in self._training_copies]
        elif by_vectors:
            alike = [alike_vectors(part, matrix[self.given_rows[rows]]) for matrix in self.vectors]
        return group_examples(part, alike, self.alike_texts(split))

    def _after_training(self, split: str) -> np.ndarray:
        return self.dataset.rows(split) if split != TRAIN else np.empty(0, int)

    @cached_property
    def _texts_of_training(self) -> AlikeTexts:
        return AlikeTexts(self.dataset.shown[self.dataset.train])

    @cached_property
    def _training_copies(self) -> list[near_copies.OfVectors]:
        rows = self.given_rows[self.dataset.train]
        return [near_copies.OfVectors(matrix, rows) for matrix in self.vectors]


def prepare(
    dataset: Dataset,
    vectors: Sequence[np.ndarray] = (),
    *,
    test_fraction: float = 0,
    seed: int | np.random.Generator = 0,
) -> Prepared:
    """Hold out `test_fraction` of training as the test set, in whole groups.

    `vectors` has one matrix of each model, with a row for every example.
    """
    whole = Prepared(dataset, vectors, np.arange(len(dataset)))
    if not test_fraction:
        return whole
    numbered = replace(dataset, origins=whole.given_rows)
    split = hold_out(numbered, whole.groups, test_fraction, np.random.default_rng(seed))
    return Prepared(replace(split, origins=dataset.origins[split.origins]), vectors, split.origins)
