"""Giving a notebook's examples their targets and groups, in the form that a study has them."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from metaprobe.data.dataset import Dataset
from metaprobe.data.value_arguments import Values
from metaprobe.data.values import as_labels
from metaprobe.foundation import arguments
from metaprobe.foundation.errors import InputError


class LabelNames(dict[Hashable, str]):
    """The text of each label or column, in the order met. A `Dataset` knows them only as text."""

    def texts_of(self, labels: Iterable[Hashable]) -> list[str]:
        """Two labels that would be written alike, such as 1 and "1", get different texts."""
        labels, taken = list(labels), set(self.values())
        for label in dict.fromkeys(labels):
            if label not in self:
                self[label] = repr([label]) if str(label) in taken else str(label)
                taken.add(self[label])
        return [self[label] for label in labels]

    @property
    def labels(self) -> dict[str, Hashable]:
        """The labels as they were given, by their text."""
        return {text: label for label, text in self.items()}


class Targets(NamedTuple):
    """Each example's label as a `Dataset` has it, and the names of the columns, if it has any."""

    kind: str
    labels: list[str]
    columns: tuple[str, ...] = ()

    @classmethod
    def of_classes(cls, labels: np.ndarray, names: LabelNames) -> "Targets":
        return cls("classes", names.texts_of(labels.tolist()))

    @classmethod
    def of_values(cls, values: Values, kind: str, names: LabelNames) -> "Targets":
        columns = names.texts_of(values.names)
        return cls(kind, as_labels(values.matrix, columns, kind), tuple(columns))

    def attach_to(self, dataset: Dataset, groups: Any) -> Dataset:
        """`groups` is the notebook's argument of that name."""
        if len(dataset) != (n := len(self.labels)):
            raise InputError(f"There are {len(dataset)} texts and {n} labels. Give one for each.")
        return replace(
            dataset,
            labels=np.array(self.labels, object),
            groups=None if groups is None else arguments.read_groups(groups, n),
            target=self.kind,
            target_names=self.columns,
        )


def without_texts(matrices: list[np.ndarray]) -> Dataset:
    """Examples that are known only by their vectors, in each of these matrices."""
    digests = arguments.row_digests(matrices)
    return Dataset.from_columns("vector", [""] * len(digests), fingerprints=digests)
