"""Choosing which examples to train on, to test on, and to leave out."""

from collections import Counter

import numpy as np

from metaprobe.data.dataset import TEST, TRAIN, Dataset
from metaprobe.foundation.errors import InputError, Note


def hold_out(
    dataset: Dataset, groups: np.ndarray, fraction: float, random: np.random.Generator
) -> Dataset:
    """Move whole groups from training to the test set, until it has `fraction` of each label.

    `groups` has a number for each training example.
    """
    (_, train), *others = dataset.by_split.items()
    _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
    strata, sizes = _rarest_labels(dataset.codes[train], groups), np.bincount(groups)
    # A group's place follows from its first example, so that joining two groups moves no other.
    order = np.lexsort((random.random(len(train))[firsts], -strata))
    is_test, owed = np.zeros(len(sizes), bool), 0.0
    for members in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
        owed += fraction * sizes[members].sum()
        middles = sizes[members].cumsum() - sizes[members] / 2
        count = max(np.sum(middles < owed), fraction * len(members) > 0.5)
        chosen = members[: min(count, len(members) - 1)]  # each label stays in training
        is_test[chosen], owed = True, owed - sizes[chosen].sum()
    if fraction and not is_test.any():
        is_test[order[-1]] = True
    moved = is_test[groups]
    return dataset.select(train=train[~moved], test=train[moved], **dict(others))


def shuffled_by_group(
    rows: np.ndarray, groups: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """The rows, with their groups in a random order. `groups` covers all rows, not only these."""
    ranks = random.permutation(groups.max() + 1)
    return rows[np.argsort(ranks[groups[rows]], kind="stable")]


def assign_folds(codes: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """Each example's fold. Groups stay whole, and every label is spread over the folds.

    The groups are dealt out in turn, sorted by their rarest label and then by their first example.
    (scikit-learn's StratifiedGroupKFold refuses the tiny sets that the online code begins with.)
    """
    _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.lexsort((firsts, _rarest_labels(codes, groups))))[groups] % count


def _rarest_labels(codes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each group's rarest label, as its rank. The commonest label's is 0."""
    ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    rarest = np.zeros(groups.max() + 1, int)
    np.maximum.at(rarest, groups, ranks[codes])
    return rarest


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
