"""The arguments of `probe_layers`, as the dataset and the vectors that `Controls` measures."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from metaprobe.data.dataset import TRAIN, VALIDATION, Dataset
from metaprobe.data.grouping import Overlap, overlap_with_training, training_groups
from metaprobe.data.in_memory import read_texts
from metaprobe.data.review import require_variation
from metaprobe.data.splits import hold_out
from metaprobe.data.values import as_labels
from metaprobe.foundation import arguments
from metaprobe.foundation.arguments import Layers
from metaprobe.foundation.errors import InputError, at, require
from metaprobe.foundation.settings import Layer, place_name
from metaprobe.foundation.value_arguments import read_values

KEYS = ("X", "y", "groups", "texts", "spans", "untrained")


class Part(NamedTuple):
    """`X` and `y`, or one of `tests`: `dataset` has these `rows` of the given matrices."""

    dataset: Dataset
    rows: np.ndarray
    layers: Layers
    untrained: Layers
    given: int  # the number of examples before `ignore_labels`


@dataclass(frozen=True)
class Inputs:
    """The examples of all the `parts`, once the test set has been held out of the first.

    Attributes
    ----------
    groups : those of the training examples.
    places : each example's place among those of all the parts, counted as if they were one.
    labels : the labels as they were given, by their text in the dataset.
    """

    parts: list[Part]
    dataset: Dataset
    groups: np.ndarray
    overlap: Overlap
    places: np.ndarray
    labels: dict[str, Hashable]

    @property
    def rows(self) -> np.ndarray:
        """Each example's row in the matrices of its own part."""
        return np.concatenate([part.rows for part in self.parts])[self.places]

    def vectors(self, one: Layer, *, untrained: bool = False) -> np.ndarray:
        if len(self.parts) == 1:  # so that the vectors are copied only once
            return (self.parts[0].untrained if untrained else self.parts[0].layers)[one][self.rows]
        return _joined(self.parts, one, untrained)[self.places]

    def notes(self) -> Iterator[str]:
        dataset, seen = self.dataset, self.overlap.seen
        if left_out := sum(part.given - len(part.rows) for part in self.parts):
            yield f"`ignore_labels` left out {left_out} of {left_out + len(dataset)} examples."
        sizes = np.bincount(self.groups)
        if dataset.groups is None and dataset.unit in ("sentence", "vector") and sizes.max() > 1:
            yield (
                f"{sizes[sizes > 1].sum()} training examples are copies or near copies of others. "
                "Each set of them counts as one group."
            )
        if dataset.target == "multilabel" and (absent := self.labels.keys() - set(dataset.classes)):
            yield f"No training example has the label(s) {sorted(absent)}, so they have no probe."
        for name, rows in list(dataset.by_split.items())[1:]:
            if len(unknown := dataset.columns["labels"][rows[dataset.codes[rows] < 0]]):
                yield (
                    f"{len(unknown)} example(s) of {name!r} have a label that training lacks, such "
                    f"as {self.labels[unknown[0]]!r}. They count as errors."
                )
            if count := seen[rows].sum():
                yield (
                    f"{count} of the {len(rows)} examples of {name!r} have a group, a text or a "
                    "near copy that training has too. The verdicts leave them out, and so does "
                    "the measure that is called unseen, but the table's other measures do not."
                )


def read_inputs(
    main: Mapping[str, Any],
    tests: Any,
    numbers: Sequence[int] | None,
    test_fraction: float | None,
    ignore_labels: Any,
    seed: int,
    target: str,
) -> Inputs:
    """`main` has the arguments that are named in `KEYS`."""
    if not isinstance(tests := {} if tests is None else tests, Mapping) or TRAIN in tests:
        raise InputError('`tests` must be a dict such as {"other": (X2, y2)}, with no "train".')
    if test_fraction is None:
        test_fraction = 0 if "test" in tests else 0.2
    if not 0 <= test_fraction < 1 or not (test_fraction or tests.keys() - {VALIDATION}):
        raise InputError("`test_fraction` must be between 0 and 1. With `tests`, it may be 0.")
    if test_fraction and "test" in tests:
        raise InputError('tests["test"] replaces the held-out examples. Remove `test_fraction`.')
    names: dict[Hashable, str] = {}
    parts = {TRAIN: _read_part(main, numbers, ignore_labels, names, target)}
    for name in sorted(tests, key=lambda name: name != "test"):
        with at(f"tests[{name!r}]"):
            parts[str(name)] = _read_part(
                _by_key(tests[name]), numbers, ignore_labels, names, target, parts[TRAIN].layers
            )
            _check_alike(parts[str(name)], parts[TRAIN], names)
    whole, listed = _join(parts), list(parts.values())
    deepest = arguments.deepest_of_each_model(parts[TRAIN].layers)
    vectors = [_joined(listed, one) for one in deepest]
    groups = training_groups(whole, vectors)
    dataset = replace(whole, origins=np.arange(len(whole)))
    if test_fraction:
        dataset = hold_out(dataset, groups, test_fraction, np.random.default_rng(seed))
    if target != "classes":
        require_variation(dataset, "y")
    elif len(dataset.classes) < 2:
        raise InputError(
            f"Training has only the label(s) {dataset.classes}, once {test_fraction:.0%} of the "
            f"examples are held out in whole groups. There are {groups.max() + 1} "
            "group(s), where copies count as one. Give more groups with each label."
        )
    labels = {text: label for label, text in names.items()}
    places = dataset.origins
    vectors = [matrix[places] for matrix in vectors]
    groups = training_groups(dataset, vectors) if test_fraction else groups
    return Inputs(listed, dataset, groups, overlap_with_training(dataset, vectors), places, labels)


def _joined(parts: list[Part], one: Layer, untrained: bool = False) -> np.ndarray:
    return np.concatenate([(p.untrained if untrained else p.layers)[one][p.rows] for p in parts])


def _join(parts: dict[str, Part]) -> Dataset:
    """Where only some parts have groups, each example of the others is a group of its own."""
    datasets = {name: part.dataset for name, part in parts.items()}
    if any(own.groups is not None for own in datasets.values()):
        for name, own in datasets.items():
            if own.groups is None:
                datasets[name] = replace(own, groups=np.array([object() for _ in own.origins]))
    return Dataset.join(datasets)


def _by_key(given: Any) -> Mapping[str, Any]:
    if isinstance(given, tuple | list) and len(given) == 2:
        return dict(zip(KEYS, given, strict=False))
    if not isinstance(given, Mapping) or not {"X", "y"} <= given.keys():
        raise InputError(f"give (X, y), or a dict with those two keys and any of {KEYS[2:]}.")
    for key in given:
        require("in its dict", "key", str(key), KEYS)
    return given


def _read_part(
    given: Mapping[str, Any],
    numbers: Sequence[int] | None,
    ignored: Any,
    names: dict,
    target: str,
    like: Layers | None = None,
) -> Part:
    """Labels become text, as in a study, and `names` keeps the text of each."""
    if target == "classes":
        labels = arguments.read_labels(given["y"])
        rows, columns = arguments.labelled_rows(labels, ignored)[0], []
        named = _as_text(labels.tolist(), names)
    elif ignored is not None:
        raise InputError("`ignore_labels` is for classes. Take those rows or labels out of y.")
    else:
        values = read_values(given["y"], target)
        rows, columns = np.arange(len(values.matrix)), _as_text(values.names, names)
        named = as_labels(values.matrix, columns, target)
    n = len(named)
    layers, untrained = arguments.read_layers(given["X"], n, numbers, like=like), {}
    if given.get("untrained") is not None:
        untrained = arguments.read_layers(given["untrained"], n, numbers, "untrained", layers)
        if untrained.keys() != layers.keys():
            raise InputError("`untrained` must have the same models and layers as X.")
    for one, matrix in [*layers.items(), *untrained.items()]:
        arguments.finite_rows(matrix, rows, f"{one.model}'s {place_name(one.layer)}")

    if given.get("texts") is not None:
        dataset = read_texts(given["texts"], given.get("spans"))
        if len(dataset) != n:
            raise InputError(f"There are {len(dataset)} texts and {n} labels. Give one for each.")
    elif given.get("spans") is not None:
        raise InputError("`spans` point into `texts`, so give those too.")
    else:
        digests = arguments.row_digests(list(layers.values()))
        dataset = Dataset.from_columns("vector", [""] * n, fingerprints=digests)
    groups = None if given.get("groups") is None else arguments.read_groups(given["groups"], n)
    dataset = replace(dataset, labels=np.array(named, object), groups=groups)
    dataset = replace(dataset, target=target, target_names=tuple(columns))
    return Part(dataset.select(train=rows), rows, layers, untrained, n)


def _as_text(labels: list[Hashable], names: dict[Hashable, str]) -> list[str]:
    for label in dict.fromkeys(labels):
        names.setdefault(label, repr([label]) if str(label) in names.values() else str(label))
    return [names[label] for label in labels]


def _check_alike(test: Part, train: Part, names: dict) -> None:
    def widths(layers: Layers) -> dict[tuple, int]:
        return {tuple(one): matrix.shape[1] for one, matrix in layers.items()}

    given = {"X": (test.layers, train.layers), "untrained": (test.untrained, train.untrained)}
    for name, (own, wanted) in given.items():
        if widths(own) != widths(wanted):
            raise InputError(
                f"its `{name}` has the (model, layer): width {widths(own)}, and training's has "
                f"{widths(wanted)}. Give both the same models and layers."
            )
    if test.dataset.texts is not None and test.dataset.unit != train.dataset.unit:
        raise InputError("give it `texts` or `spans` only where the training examples have them.")
    if train.dataset.target == "continuous":
        found, known = test.dataset.classes, train.dataset.classes
        if len(found) != len(known) or (found != known and set(found) == set(known)):
            raise InputError(f"its y has the columns {found}. Give it {known}, in that order.")
        return
    ours = [label for label, text in names.items() if text in test.dataset.classes]
    theirs = [label for label, text in names.items() if text in train.dataset.classes]
    if not set(ours) & set(theirs):
        raise InputError(
            f"none of its labels, {ours[:10]}, is among training's, {theirs[:10]}. Give both the "
            "same labels, of the same type."
        )
