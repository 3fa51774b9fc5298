"""Notes on a task's labels and settings that are usable, but may not be what the user meant."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from metaprobe.data.dataset import TEST, Dataset
from metaprobe.foundation.errors import InputError, Note, places


def review(dataset: Dataset) -> list[Note]:
    """Notes on unusual labels, and on what the held-out examples share with training."""
    if dataset.target != "classes":
        return _review_values(dataset)
    labels, (_, *held_out) = dataset.columns["labels"], dataset.by_split.items()
    keys = _example_keys(dataset)
    notes, leaks = [], []
    for name, rows in held_out:
        word = "test" if name == TEST else repr(name)
        unseen = Counter(labels[rows[dataset.codes[rows] < 0]])
        notes += [
            Note("label only in test", f"{label!r}: {count} {word} example(s), counted as errors")
            for label, count in sorted(unseen.items())
        ]
        first_rows: dict = {}  # conflicts in training are noted when it is clustered
        if odd := [r for r in rows if labels[first_rows.setdefault(keys[r], r)] != labels[r]]:
            where = places(dataset.origins[odd[0]], len(odd))
            detail = f"{where}: an earlier {word} example is the same but for its label"
            notes.append(Note("conflicting labels", detail))
        leaks += _leakage(dataset, keys, rows, word)
    distinct = list(dict.fromkeys([*dataset.classes, *labels]))
    return notes + _case_notes(distinct) + leaks


def require_variation(dataset: Dataset, place: str) -> None:
    """A continuous target's columns must all vary in training, and so must some of many labels."""
    is_constant = np.ptp(dataset.values[dataset.train], axis=0) == 0
    if is_constant.all() or (is_constant.any() and dataset.target == "continuous"):
        names = np.array(dataset.classes, object)[is_constant].tolist()
        raise InputError(
            f"{place} has the same value of {names or 'its labels'} in every training example, so "
            "there is nothing to learn. Check its labels."
        )


def refuse_totals(dataset: Dataset) -> None:
    """A spreadsheet's last row of sums would be a huge outlier among the numbers to predict."""
    for rows in dataset.by_split.values():
        if len(rows) > 2 and re.search(r"\b(total|sum)", dataset.shown[last := rows[-1]], re.I):
            sums = dataset.values[rows[:-1]].sum(axis=0)
            if sums.any() and np.allclose(dataset.values[last], sums, rtol=1e-3):
                raise InputError(
                    f"{dataset.origins[last]} holds the sums of the rows above it. Delete that row."
                )


def _review_values(dataset: Dataset) -> list[Note]:
    notes, keys = [], _example_keys(dataset)
    for name, rows in list(dataset.by_split.items())[1:]:
        notes += _leakage(dataset, keys, rows, "test" if name == TEST else repr(name))
    if dataset.target == "multilabel":
        counts = Counter(own for row in dataset.columns["labels"] for own in json.loads(row))
        notes += [
            Note(
                "label only in test", f"{label!r}: {count} example(s) have it, and it has no probe"
            )
            for label, count in sorted(counts.items())
            if label not in dataset.classes
        ]
        notes += _case_notes(list(counts))
    return notes


def _example_keys(dataset: Dataset) -> np.ndarray:
    if dataset.targets is None:
        return dataset.inputs()
    return np.fromiter(zip(dataset.inputs(), map(bytes, dataset.targets), strict=True), object)


def _leakage(dataset: Dataset, keys: np.ndarray, rows: np.ndarray, word: str) -> list[Note]:
    """A note for each kind of overlap with training, unless it adds no rows to those noted."""
    ways = {
        "are in training too": keys,
        "have a text that training has too": dataset.inputs(),
        "have a group that training has too, so they do not test unseen groups": dataset.groups,
    }
    notes, known = [], 0
    for way, column in ways.items():
        if column is not None:
            seen = set(column[dataset.train])
            if len(shared := [row for row in rows if column[row] in seen]) > known:
                detail = f"{len(shared)} {word} example(s) of {len(rows)} {way}"
                notes.append(Note("leakage", f"{detail}; the first: {dataset.origins[shared[0]]}"))
                known = len(shared)
    return notes


def _case_notes(labels: Collection[str]) -> list[Note]:
    spellings = defaultdict(list)
    for label in labels:
        spellings[label.casefold()].append(label)
    return [
        Note("labels differ only in case", f"{alike} are treated as different labels")
        for alike in spellings.values()
        if len(alike) > 1
    ]


def trimmed_cells(dataset: Dataset) -> list[tuple[int, int, tuple]]:
    """For each way in which rows were trimmed: the shortest such row, their number, and the way.

    The shortest is the one whose last token a space at its start is likeliest to change.
    """
    rows = defaultdict(list)
    for row, trimmed in enumerate(dataset.columns.get("trimmed", ())):
        if trimmed:
            rows[trimmed].append(row)
    return [
        (min(own, key=lambda row: len(dataset.shown[row])), len(own), trimmed)
        for trimmed, own in rows.items()
    ]


def wild_values(dataset: Dataset, names: Sequence[str] | np.ndarray) -> Iterator[Note]:
    """A note on the numbers that lie far beyond the rest. `names` has one for each example."""
    if dataset.target != "continuous":
        return
    is_wild = dataset.tame_values != dataset.values
    for name, values, rows in zip(dataset.classes, dataset.values.T, is_wild.T, strict=True):
        if rows.any():
            shown = [f"{names[row]} ({values[row]:g})" for row in np.flatnonzero(rows)[:10]]
            yield Note(
                "wild values",
                f"{rows.sum()} value(s) of {name!r} lie far beyond the rest: {', '.join(shown)}. "
                "The probes learn from them as if they were at the end of the ordinary range, but "
                "a test set's R² counts them as they are. If they mark missing values, remove them",
            )
