"""A task, from its name and its entry in the config to a split and reviewed dataset."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from metaprobe.data.catalogue import DIGITS, DOMAIN_TASK, TASKS
from metaprobe.data.dataset import TEST, TRAIN, VALIDATION, Dataset
from metaprobe.data.domains import read_domain
from metaprobe.data.formats import read_file
from metaprobe.data.ready import VectorFile
from metaprobe.data.review import review
from metaprobe.data.spec import DomainSpec, TaskSpec, TestFile
from metaprobe.data.splits import cap, hold_out, without_labels
from metaprobe.data.vectors import vector_dataset
from metaprobe.errors import InputError, Note

Splits = dict[str, Dataset]


def read_task(
    name: str, spec: TaskSpec, *, corpora: Path, seed: int, domain: DomainSpec | None = None
) -> Dataset:
    """The task called `name`: from the files in `spec` if it has any, or else the catalogue's."""
    random = np.random.default_rng(seed)
    splits = _read_own(spec) if spec.train else _read_catalogue(name, corpora, seed, domain)
    for test_name, test in spec.tests.items():
        splits[test_name] = _read_test(spec, test, splits[TRAIN])
        _require_shared_labels(splits[test_name], splits[TRAIN], test.file)
    if VALIDATION in splits:
        splits[VALIDATION] = splits.pop(VALIDATION)  # so that the test sets come first
    dataset = replace(Dataset.join(splits), prompt=spec.prompt)
    if spec.ignore_labels:
        dataset = without_labels(dataset, spec.ignore_labels)
    if TEST not in splits:
        dataset = hold_out(dataset, spec.test_fraction, random)
    dataset = cap(dataset, spec.max_train, spec.max_test, random)
    if spec.columns.split and not dataset.test_sets:
        raise InputError(
            f"{spec.train} has a column of splits, and no test set. Mark some rows as test, or "
            "give `test`, `tests` or a `test_fraction` above 0."
        )
    if len(dataset.classes) < 2:
        raise InputError(
            f"Task {name!r} has the labels {dataset.classes} in training, and needs at least two. "
            "Check its label column, `test_fraction` and `max_train`"
            + (", and that it has enough groups." if spec.columns.group else ".")
        )
    return dataset.with_notes(review(dataset))


def _read_own(spec: TaskSpec) -> Splits:
    whole = read_file(spec)
    if TRAIN not in (rows := whole.by_split):
        raise InputError(f"No row of {spec.train} has train as its {spec.columns.split!r}.")
    if spec.test and TEST in rows:
        raise InputError(
            f"{whole.origins[rows[TEST][0]]} is marked as a test example, and the task has a "
            f"`test` file too. Name {spec.test} under `tests` instead."
        )
    notes = whole.notes + [
        Note("unused key", f"`{key}` has no effect on {spec.train}. Remove it")
        for key in spec.unused_keys
    ]
    splits = {name: replace(whole.select(train=own), notes=[]) for name, own in rows.items()}
    if spec.test:
        splits[TEST] = _read_test(spec, TestFile(file=spec.test, labels=spec.test_labels), whole)
    elif spec.columns.split and TEST not in rows and spec.test_fraction:
        detail = f"no row of {spec.train} is marked as test, so some training rows are held out"
        notes.append(Note("no test split", detail))
    splits[TRAIN] = splits[TRAIN].with_notes(notes)
    return {TRAIN: splits.pop(TRAIN), **splits}


def _read_test(spec: TaskSpec, test: TestFile, train: Dataset) -> Dataset:
    dataset = read_file(spec.for_test(test, train.unit))
    if (dataset.unit, dataset.others[0].keys()) != (train.unit, train.others[0].keys()):
        raise InputError(
            f"The examples of {test.file} are not of the same kind as the task's, which have the "
            f"unit {train.unit} and the columns {['text', *train.others[0]]}. Check its `columns`."
        )
    return dataset


def _require_shared_labels(test: Dataset, train: Dataset, path: str) -> None:
    if not set(test.classes) & set(train.classes):
        raise InputError(
            f"None of the labels of {path}, {test.classes[:10]}, is among training's, "
            f"{train.classes[:10]}. Write them in the same way."
        )


def _read_catalogue(name: str, corpora: Path, seed: int, domain: DomainSpec | None) -> Splits:
    if task := TASKS.get(name):
        return {
            split: Dataset.from_examples(task.unit, task.read(corpora, split))
            for split in task.splits
        }
    if name == DIGITS:
        from sklearn.datasets import load_digits

        images, digits = load_digits(return_X_y=True)
        origins = [f"digits, row {row}" for row in range(1, len(digits) + 1)]
        file = VectorFile(DIGITS, lambda _: images, len(images), 0, images.shape[1])
        return {TRAIN: vector_dataset(file, list(map(str, digits)), origins)}
    dataset, audit = read_domain(name.removeprefix(DOMAIN_TASK), domain, corpora, seed)
    return {TRAIN: dataset.with_notes([Note("audit", str(audit))])}
