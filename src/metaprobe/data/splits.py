"""Choosing which examples to train on, to test on, and to leave out."""

from collections import Counter

import numpy as np

from metaprobe.data.dataset import TEST, TRAIN, Dataset
from metaprobe.errors import InputError, Note


def hold_out(dataset: Dataset, fraction: float, random: np.random.Generator) -> Dataset:
    """Move whole sentences, or groups, from training to the test set, until it has `fraction`."""
    (_, train), *others = dataset.by_split.items()
    groups = dataset.group_ids()[train]
    sizes = np.bincount(groups)
    order = random.permutation(len(sizes))
    moved_before = sizes[order].cumsum() - sizes[order]
    is_test = np.isin(groups, order[moved_before < fraction * len(train)])
    return dataset.select(train=train[~is_test], test=train[is_test], **dict(others))


def cap(
    dataset: Dataset, max_train: int | None, max_test: int | None, random: np.random.Generator
) -> Dataset:
    """Keep a random sample of each split that is larger than its limit."""
    kept, notes = {}, []
    for split, rows in dataset.by_split.items():
        limit = max_train if split == TRAIN else max_test
        kept[split] = random.permutation(rows)[:limit]
        if len(kept[split]) < len(rows):
            word = {TRAIN: "training", TEST: "test"}.get(split, repr(split))
            notes.append(Note("capped", f"kept a seeded {limit} of {len(rows)} {word} examples"))
    return dataset.select(**kept).with_notes(notes)


def without_labels(dataset: Dataset, ignored: list[str]) -> Dataset:
    labels = dataset.columns["labels"]
    counts = Counter(labels)
    notes = [
        Note("ignored label", f"left out {counts[label]} example(s) labelled {label!r}")
        if label in counts
        else Note("unused key", f"no example has the label {label!r} of `ignore_labels`")
        for label in ignored
    ]
    wanted = np.array([label not in ignored for label in labels])
    kept = {split: rows[wanted[rows]] for split, rows in dataset.by_split.items()}
    if emptied := [split for split, rows in kept.items() if not len(rows)]:
        raise InputError(
            f"`ignore_labels` leaves no example of the {emptied[0]!r} split, which starts at "
            f"{dataset.origins[dataset.rows(emptied[0])[0]]}. Check its labels."
        )
    return dataset.select(**kept).with_notes(notes)
