"""Notes on a task's labels and settings that are usable, but may not be what the user meant."""

from collections import Counter, defaultdict
from collections.abc import Collection

from metaprobe.data.dataset import Dataset
from metaprobe.errors import Note, places

# How Hugging Face exports, token classification, CoNLL files and pandas write "no label".
_PLACEHOLDERS = {"-1", "-1.0", "-100", "-100.0", "_", "nan", "NaN", "<NA>"}


def review(dataset: Dataset) -> list[Note]:
    """Notes on unusual labels, and on test examples that training has too."""
    test, labels = dataset.rows("test"), dataset.columns["labels"]
    unseen = Counter(labels[test[dataset.codes[test] < 0]])
    notes = [
        Note("label only in test", f"{label!r}: {count} test example(s), counted as errors")
        for label, count in sorted(unseen.items())
    ]
    notes += label_notes([*dataset.classes, *unseen])
    keys: list = dataset.group_ids().tolist()
    if dataset.targets is not None:
        keys = list(zip(keys, map(bytes, dataset.targets), strict=True))
    first_rows: dict = {}
    odd = [row for row in test if labels[first_rows.setdefault(keys[row], row)] != labels[row]]
    if odd and dataset.groups is None:  # those in training are noted when they are clustered
        where = places(dataset.origins[odd[0]], len(odd))
        detail = f"{where}: an earlier test example is the same but for its label"
        notes.append(Note("conflicting labels", detail))
    seen = set(keys[dataset.train])
    if leaked := [dataset.origins[row] for row in test if keys[row] in seen]:
        detail = f"{len(leaked)} test example(s) are in training too; the first: {leaked[0]}"
        notes.append(Note("leakage", detail))
    return notes


def label_notes(labels: Collection[str]) -> list[Note]:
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
        if label in _PLACEHOLDERS
    ]
