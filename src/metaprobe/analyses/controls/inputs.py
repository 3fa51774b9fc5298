"""The arguments of `probe_layers`, as the dataset and the vectors that `Controls` measures."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from metaprobe import arguments
from metaprobe.arguments import Layer, Layers
from metaprobe.data.dataset import VALIDATION, Dataset
from metaprobe.data.in_memory import read_texts
from metaprobe.data.splits import hold_out
from metaprobe.errors import InputError, at, require

KEYS = ("X", "y", "groups", "texts", "spans", "untrained")


class Part(NamedTuple):
    """The examples of one split: `dataset` has these `rows` of the matrices that were given."""

    dataset: Dataset
    rows: np.ndarray
    layers: Layers
    untrained: Layers


@dataclass(frozen=True)
class Inputs:
    """`parts` has the training examples first, and then each test set, by name."""

    parts: dict[str, Part]
    labels: dict[str, Hashable]  # as they were given, by their text in the dataset

    @property
    def dataset(self) -> Dataset:
        """Where only some splits have texts, the others' are None."""
        datasets = {name: part.dataset for name, part in self.parts.items()}
        for name, own in datasets.items():
            lacking = datasets["train"].columns.keys() - own.columns.keys()
            blanks: Any = dict.fromkeys(lacking, np.full(len(own), None))
            datasets[name] = replace(own, **blanks)
        return Dataset.join(datasets)

    def vectors(self, one: Layer, *, untrained: bool = False) -> np.ndarray:
        return np.concatenate(
            [(p.untrained if untrained else p.layers)[one][p.rows] for p in self.parts.values()]
        )

    def notes(self) -> Iterator[str]:
        (_, train), *tests = self.parts.items()
        seen = {name: set(train.dataset.columns.get(name, ())) for name in ("groups", "texts")}
        for name, test in tests:
            labels = test.dataset.columns["labels"]
            if unseen := [label for label in labels if label not in train.dataset.classes]:
                yield (
                    f"{len(unseen)} example(s) of {name!r} have a label that training lacks, such "
                    f"as {self.labels[unseen[0]]!r}. They count as errors."
                )
            shared = [
                sum(key in seen[column] for key in test.dataset.columns.get(column, ()))
                for column in seen
            ]
            if max(shared):
                yield (
                    f"{max(shared)} of the {len(labels)} examples of {name!r} have a group, a text "
                    "or a vector that training has too, so they do not test unseen data."
                )


def read_inputs(
    main: Mapping[str, Any],
    tests: Any,
    numbers: Sequence[int] | None,
    test_fraction: float | None,
    seed: int,
) -> Inputs:
    """`main` has the arguments that are named in `KEYS`."""
    if not isinstance(tests := {} if tests is None else tests, Mapping) or "train" in tests:
        raise InputError('`tests` must be a dict such as {"other": (X2, y2)}, with no "train".')
    if test_fraction is None:
        test_fraction = 0 if "test" in tests else 0.2
    if not 0 <= test_fraction < 1 or not (test_fraction or tests.keys() - {VALIDATION}):
        raise InputError("`test_fraction` must be between 0 and 1. With `tests`, it may be 0.")
    if test_fraction and "test" in tests:
        raise InputError('tests["test"] replaces the held-out examples. Remove `test_fraction`.')
    names: dict[Hashable, str] = {}
    whole = _read_part(main, numbers, names)
    parts = _split(whole, test_fraction, seed)
    for name, given in tests.items():
        with at(f"tests[{name!r}]"):
            parts[str(name)] = _read_part(_by_key(given), numbers, names)
            _check_alike(parts[str(name)], whole, names)
    return Inputs(parts, {text: label for label, text in names.items()})


def _by_key(given: Any) -> Mapping[str, Any]:
    if isinstance(given, tuple | list) and len(given) == 2:
        return dict(zip(KEYS, given, strict=False))
    if not isinstance(given, Mapping) or not {"X", "y"} <= given.keys():
        raise InputError(f"give (X, y), or a dict with those two keys and any of {KEYS[2:]}.")
    for key in given:
        require("in its dict", "key", str(key), KEYS)
    return given


def _read_part(given: Mapping[str, Any], numbers: Sequence[int] | None, names: dict) -> Part:
    """Labels become text, as in a study, and `names` keeps the text of each."""
    labels = arguments.read_labels(given["y"]).tolist()
    for label in dict.fromkeys(labels):
        names.setdefault(label, repr([label]) if str(label) in names.values() else str(label))
    layers, rows = arguments.read_layers(given["X"], n := len(labels), numbers), np.arange(n)
    untrained = {}
    if given.get("untrained") is not None:
        untrained = arguments.read_layers(given["untrained"], n, numbers, "untrained")
        if untrained.keys() != layers.keys():
            raise InputError("`untrained` must have the same models and layers as X.")
    for one, matrix in [*layers.items(), *untrained.items()]:
        arguments.finite_rows(matrix, rows, f"{one.model}'s layer {one.layer}")

    if given.get("texts") is not None:
        dataset = read_texts(given["texts"], given.get("spans"))
        if len(dataset) != n:
            raise InputError(f"There are {len(dataset)} texts and {n} labels. Give one for each.")
    elif given.get("spans") is not None:
        raise InputError("`spans` point into `texts`, so give those too.")
    else:
        dataset = Dataset.from_columns("vector", [f"row {row}" for row in rows])
    if given.get("groups") is not None:
        groups = arguments.read_groups(given["groups"], n)
    elif dataset.texts is not None:
        groups = dataset.texts
    else:
        groups = arguments.row_digests(list(layers.values()))
    named = np.array([names[label] for label in labels], object)
    return Part(replace(dataset, labels=named, groups=groups), rows, layers, untrained)


def _split(whole: Part, fraction: float, seed: int) -> dict[str, Part]:
    """Hold out whole groups, in the same way as a study."""
    numbered = replace(whole.dataset, origins=whole.rows)
    split = hold_out(numbered, fraction, np.random.default_rng(seed))
    parts = {}
    for name in dict.fromkeys(split.splits):
        rows = split.origins[split.rows(name)]
        parts[name] = whole._replace(dataset=whole.dataset.select(train=rows), rows=rows)
    if len(split.classes) < 2:
        raise InputError(
            f"Training has only the label(s) {split.classes}, once {fraction:.0%} of the examples "
            f"are held out in whole groups. There are {len(set(split.columns['groups']))} "
            "group(s). Give more groups with each label."
        )
    return parts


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
    ours, theirs = (
        [label for label, text in names.items() if text in part.dataset.classes]
        for part in (test, train)
    )
    if not set(ours) & set(theirs):
        raise InputError(
            f"none of its labels, {ours[:10]}, is among training's, {theirs[:10]}. Give both the "
            "same labels, of the same type."
        )
