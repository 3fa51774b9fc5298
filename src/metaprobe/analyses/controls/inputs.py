"""The arguments of `probe_layers`, as the dataset and the vectors that `Controls` measures."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from metaprobe.data.dataset import TRAIN, VALIDATION, Dataset
from metaprobe.data.in_memory import read_texts
from metaprobe.data.labelling import LabelNames, Targets, without_texts
from metaprobe.data.preparation import Prepared, prepare
from metaprobe.data.review import require_variation, wild_values
from metaprobe.data.value_arguments import Values, read_values
from metaprobe.foundation import arguments, layer_arguments
from metaprobe.foundation.errors import InputError, at, require
from metaprobe.foundation.layer_arguments import Layers, numbered_like, read_layers
from metaprobe.foundation.origins import Origin, require_same_origin, without
from metaprobe.foundation.places import Place

KEYS = ("X", "y", "groups", "texts", "spans", "untrained")


class Part(NamedTuple):
    """`X` and `y`, or one of `tests`: `dataset` has these `rows` of the given matrices."""

    dataset: Dataset
    rows: np.ndarray
    layers: Layers
    untrained: Layers
    given: int  # the number of examples before `ignore_labels`

    def matrix(self, place: Place) -> np.ndarray:
        layers = self.untrained if place.untrained else self.layers
        return np.asarray(layers[place._replace(untrained=False)].vectors)


@dataclass(frozen=True)
class Inputs:
    """The examples of all the `parts`, once the test set has been held out of the first.

    `labels` has the labels as they were given, by their text in the dataset.
    """

    parts: list[Part]
    examples: Prepared
    labels: dict[str, Hashable]

    @property
    def dataset(self) -> Dataset:
        return self.examples.dataset

    @property
    def rows(self) -> np.ndarray:
        """Each example's row in the matrices of its own part."""
        return np.concatenate([part.rows for part in self.parts])[self.examples.given_rows]

    def vectors(self, place: Place) -> np.ndarray:
        if len(self.parts) == 1:  # so that the vectors are copied only once
            return self.parts[0].matrix(place)[self.rows]
        return _joined(self.parts, place)[self.examples.given_rows]

    def notes(self) -> Iterator[str]:
        dataset, seen = self.dataset, self.examples.overlap.seen
        if left_out := sum(part.given - len(part.rows) for part in self.parts):
            yield f"`ignore_labels` left out {left_out} of {left_out + len(dataset)} examples."
        sizes = np.bincount(self.examples.groups)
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
        where = [
            f"y[{row}] in {split}" for split, row in zip(dataset.splits, self.rows, strict=True)
        ]
        yield from (f"{note.detail}." for note in wild_values(dataset, where))
        yield from layer_arguments.numbering_notes(self.parts[0].layers)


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
    reader = _Reader(numbers, ignore_labels, target, LabelNames())
    parts = {TRAIN: reader.part(main)}
    for name in sorted(tests, key=lambda name: name != "test"):
        with at(f"tests[{name!r}]"):
            parts[str(name)] = reader.part(_by_key(tests[name]), like=parts[TRAIN])
            _check_alike(parts[str(name)], parts[TRAIN], reader.names)
    listed = list(parts.values())
    deepest = layer_arguments.deepest_of_each_model(parts[TRAIN].layers)
    vectors = [_joined(listed, place) for place in deepest]
    examples = prepare(_join(parts), vectors, test_fraction=test_fraction, seed=seed)
    if target != "classes":
        require_variation(examples.dataset, "y")
    elif len(classes := examples.dataset.classes) < 2:
        raise InputError(
            f"Training has only the label(s) {classes}, once {test_fraction:.0%} of the "
            f"examples are held out in whole groups. It has {examples.groups.max() + 1} "
            "group(s), where copies count as one. Give more groups with each label."
        )
    return Inputs(listed, examples, reader.names.labels)


def _joined(parts: list[Part], place: Place) -> np.ndarray:
    matrices = [
        part.matrix(place) if len(part.rows) == part.given else part.matrix(place)[part.rows]
        for part in parts
    ]
    return matrices[0] if len(parts) == 1 else np.concatenate(matrices)


def _join(parts: dict[str, Part]) -> Dataset:
    """Where only some parts have groups, each example of the others is a group of its own."""
    datasets = {name: part.dataset for name, part in parts.items()}
    if any(dataset.groups is not None for dataset in datasets.values()):
        for name, dataset in datasets.items():
            if dataset.groups is None:
                alone = np.array([object() for _ in dataset.origins])
                datasets[name] = replace(dataset, groups=alone)
    return Dataset.join(datasets)


def _by_key(given: Any) -> Mapping[str, Any]:
    if isinstance(given, tuple | list) and len(given) == 2:
        return dict(zip(KEYS, given, strict=False))
    if not isinstance(given, Mapping) or not {"X", "y"} <= given.keys():
        raise InputError(f"give (X, y), or a dict with those two keys and any of {KEYS[2:]}.")
    for key in given:
        require("in its dict", "key", str(key), KEYS)
    return given


class _Reader(NamedTuple):
    """Reads the training examples and each test set in the same way."""

    numbers: Sequence[int] | None
    ignored: Any
    target: str
    names: LabelNames

    def part(self, given: Mapping[str, Any], like: Part | None = None) -> Part:
        """`like` is the training examples' part, if this is a test set."""
        targets, rows = self._targets(given["y"], like)
        n, untrained = len(targets.labels), Layers()
        layers = numbered_like(
            read_layers(given["X"], n, self.numbers), like.layers if like else {}
        )
        if given.get("untrained") is not None:
            untrained = read_layers(given["untrained"], n, self.numbers, "untrained")
            _check_untrained(untrained := numbered_like(untrained, layers), layers)
        for place, matrix in [*layers.items(), *untrained.items()]:
            arguments.finite_rows(matrix.vectors, rows, f"{place.model}'s {place.layer_title}")
        if given.get("texts") is not None:
            dataset = read_texts(given["texts"], given.get("spans"))
        elif given.get("spans") is not None:
            raise InputError("`spans` point into `texts`, so give those too.")
        else:
            dataset = without_texts([matrix.vectors for matrix in layers.values()])
        dataset = targets.attach_to(dataset, given.get("groups"))
        return Part(dataset.select(train=rows), rows, layers, untrained, n)

    def _targets(self, y: Any, like: Part | None) -> tuple[Targets, np.ndarray]:
        """The targets, and the rows that `ignore_labels` leaves."""
        if self.target == "classes":
            labels = arguments.read_labels(y)
            rows = arguments.labelled_rows(labels, self.ignored)[0]
            return Targets.of_classes(labels, self.names), rows
        if self.ignored is not None:
            raise InputError("`ignore_labels` is for classes. Take those rows or labels out of y.")
        values = read_values(y, self.target)
        if like and (self.target == "continuous" or not values.is_named):
            columns = [self.names.labels[text] for text in like.dataset.target_names]
            values = Values(values.in_order_of(columns), columns)
        return Targets.of_values(values, self.target, self.names), np.arange(len(values.matrix))


def _paired_origins(layers: Layers, like: Layers) -> Iterator[tuple[Origin, Origin]]:
    """The expected and the found origin of each matrix, model by model and in order."""
    for model in {place.model for place in layers} & {place.model for place in like}:
        expected, found = (
            [matrix.origin for place, matrix in sorted(each.items()) if place.model == model]
            for each in (like, layers)
        )
        yield from zip(expected, found, strict=False)


def _check_untrained(untrained: Layers, layers: Layers) -> None:
    """A model that the user has loaded may be untrained without saying so."""
    for trained, found in _paired_origins(untrained, layers):
        expected = without(trained, ["changed", "untrained"])
        expected |= {} if found.get("loaded") else {"untrained": True}
        require_same_origin(expected, without(found, ["changed"]), subject="X", name="untrained")
    if untrained.keys() != layers.keys():
        raise InputError("`untrained` must have the same models and layers as X.")


def _check_alike(test: Part, train: Part, names: LabelNames) -> None:
    def widths(layers: Layers) -> dict[str, int]:
        return {f"{p.model_title}, {p.layer_title}": m.vectors.shape[1] for p, m in layers.items()}

    given = {"X": (test.layers, train.layers), "untrained": (test.untrained, train.untrained)}
    for name, (layers, wanted) in given.items():
        for expected, found in _paired_origins(layers, wanted):
            require_same_origin(expected, found, subject="the training set", name=name)
        if widths(layers) != widths(wanted):
            raise InputError(
                f"its `{name}` has the widths {widths(layers)}, and training's has "
                f"{widths(wanted)}. Give both the same models and layers."
            )
    if test.dataset.texts is not None and test.dataset.unit != train.dataset.unit:
        raise InputError("give it `texts` or `spans` only where the training examples have them.")
    ours = [label for label, text in names.items() if text in test.dataset.classes]
    theirs = [label for label, text in names.items() if text in train.dataset.classes]
    if not set(ours) & set(theirs):
        raise InputError(
            f"none of its labels, {ours[:10]}, is among training's, {theirs[:10]}. Give both the "
            "same labels, of the same type."
        )
