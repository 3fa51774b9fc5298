"""Choosing which examples to train on, to test on, and to leave out."""

from collections import Counter

import numpy as np

from metaprobe.data.dataset import Dataset
from metaprobe.errors import Note


def hold_out(dataset: Dataset, fraction: float, random: np.random.Generator) -> Dataset:
    """Move whole sentences, or groups, to the test set until it has `fraction` of the examples."""
    groups = dataset.group_ids()
    sizes = np.bincount(groups)
    order = random.permutation(len(sizes))
    moved_before = sizes[order].cumsum() - sizes[order]
    is_test = np.isin(groups, order[moved_before < fraction * len(dataset)])
    return dataset.select(train=np.flatnonzero(~is_test), test=np.flatnonzero(is_test))


def cap(
    dataset: Dataset, max_train: int | None, max_test: int | None, random: np.random.Generator
) -> Dataset:
    """Keep a random sample of each split that is larger than its limit."""
    kept, notes = {}, []
    for split, word, limit in (("train", "training", max_train), ("test", "test", max_test)):
        rows = dataset.rows(split)
        kept[split] = random.permutation(rows)[:limit]
        if len(kept[split]) < len(rows):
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
    splits = dict.fromkeys(dataset.splits)
    kept = {split: np.flatnonzero(wanted & (dataset.splits == split)) for split in splits}
    return dataset.select(**kept).with_notes(notes)
