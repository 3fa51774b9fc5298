"""Notes on a task's labels and settings that are usable, but may not be what the user meant."""

from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np

from metaprobe.data.dataset import TEST, Dataset
from metaprobe.foundation.errors import Note, places

# How Hugging Face exports, token classification, CoNLL files and pandas write "no label".
_PLACEHOLDERS = {"-1", "-1.0", "-100", "-100.0", "_", "nan", "NaN", "<NA>"}


def review(dataset: Dataset, doubts_labels: bool = True) -> list[Note]:
    """Notes on unusual labels, and on what the held-out examples share with training."""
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
    return notes + label_notes(distinct, doubts_labels) + leaks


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


def label_notes(labels: Collection[str], doubts_labels: bool = True) -> list[Note]:
    """`doubts_labels` is false once the config has said that every label is a class."""
    spellings = defaultdict(list)
    for label in labels:
        spellings[label.casefold()].append(label)
    notes = [
        Note("labels differ only in case", f"{alike} are treated as different labels")
        for alike in spellings.values()
        if len(alike) > 1
    ]
    if {label.removesuffix(".0").lstrip("+") for label in labels} == {"-1", "1"}:
        return notes  # the two sides of a binary task
    return notes + [
        Note(
            "label may mean unlabelled",
            f"{label!r} is treated as a label like any other. If it marks unlabelled examples, "
            f'leave them out with `ignore_labels: ["{label}"]`',
        )
        for label in labels
        if doubts_labels and label in _PLACEHOLDERS
    ]
