"""A task, from its name and its entry in the config to a split and reviewed dataset."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from metaprobe.data import near_copies
from metaprobe.data.catalogue import DIGITS, DOMAIN_TASK, TASKS, is_paired
from metaprobe.data.columns import Columns
from metaprobe.data.corrections import corrected, with_decisions
from metaprobe.data.dataset import TEST, TRAIN, VALIDATION, Dataset
from metaprobe.data.domain_spec import DomainSpec
from metaprobe.data.domains import read_domain
from metaprobe.data.example import MISSING
from metaprobe.data.labels import one_spelling, require_classes, whole_number
from metaprobe.data.preparation import prepare
from metaprobe.data.readers.files import read_file
from metaprobe.data.readers.records import SPLIT_COLUMN
from metaprobe.data.readers.split_column import IGNORE_SPLITS
from metaprobe.data.readers.vectors import vector_dataset
from metaprobe.data.ready import ReadyVectors, VectorFile
from metaprobe.data.review import refuse_totals, require_variation, review
from metaprobe.data.spec import TaskSpec, TestFile
from metaprobe.data.splits import cap, without_labels
from metaprobe.data.values import NOT_AVAILABLE, listed_labels, listed_numbers
from metaprobe.foundation.errors import InputError, Note
from metaprobe.foundation.placeholders import placeholders_among, refuse_placeholders

# Rises when a release reads some files differently. Stored examples with another are checked.
READING = 1

Splits = dict[str, Dataset]


def read_task(
    name: str, spec: TaskSpec, *, corpora: Path, seed: int, domain: DomainSpec | None = None
) -> Dataset:
    """The task called `name`: from the files in `spec` if it has any, or else the catalogue's."""
    random = np.random.default_rng(seed)
    dataset = _with_near_copies(_read_uncorrected(name, spec, corpora, seed, domain))
    if is_paired(name, spec):  # nothing is learned from pairs, so none is held out
        return dataset
    if TEST not in dataset.by_split and spec.test_fraction:
        dataset = prepare(dataset, test_fraction=spec.test_fraction, seed=random).dataset
    # Corrections come after every random choice, so that they leave the test set as it was.
    dataset = corrected(cap(dataset, spec.max_train, spec.max_test, random), spec.corrections)
    if spec.columns.split and not dataset.test_sets:
        raise InputError(
            f"{spec.train} has a column of splits, and no test set. Mark some rows as test, or "
            "give `test`, `tests` or a `test_fraction` above 0."
        )
    if dataset.target != "classes":
        require_variation(dataset, f"Task {name!r}")
    elif len(dataset.classes) < 2:
        raise InputError(
            f"Task {name!r} has the labels {dataset.classes} in training, and needs at least two. "
            "Check its label column, `test_fraction` and `max_train`"
            + (", and that it has enough groups." if spec.columns.group else ".")
        )
    return dataset.with_notes(review(dataset))


def read_examples(
    name: str, spec: TaskSpec, corpora: Path, seed: int, domain: DomainSpec | None
) -> Dataset:
    """All of a task's examples in the splits that its files give, before any is held out."""
    return corrected(_read_uncorrected(name, spec, corpora, seed, domain), spec.corrections)


def _read_uncorrected(
    name: str, spec: TaskSpec, corpora: Path, seed: int, domain: DomainSpec | None
) -> Dataset:
    if not spec.train and name in TASKS and (own := TASKS[name].columns):
        if spec.corrections:
            raise InputError(f"tasks.{name}: `corrections` are for classes, and it has numbers.")
        spec = spec.model_copy(
            update={"target": "continuous", "columns": Columns(labels=list(own)), "decimal": "."}
        )
    splits = _read_own(spec) if spec.train else _read_catalogue(name, corpora, seed, domain)
    for test_name, test in spec.tests.items():
        splits[test_name] = _read_test(spec, test, splits[TRAIN])
        if not spec.has_values:
            _require_shared_labels(splits[test_name], splits[TRAIN], str(test.file))
    if VALIDATION in splits:
        splits[VALIDATION] = splits.pop(VALIDATION)  # so that the test sets come first
    dataset = replace(Dataset.join(splits), prompt=spec.prompt)
    if spec.has_values:
        return _with_values(dataset, spec)
    dataset = _with_checked_labels(dataset, name, spec) if spec.files else dataset
    return with_decisions(dataset, name, spec.corrections)


def _with_values(dataset: Dataset, spec: TaskSpec) -> Dataset:
    names = spec.label_columns
    # Of several labels, an ignored one only leaves the set, unless the whole cell is missing.
    missing = {MISSING, "nan", "NaN", "<NA>", *NOT_AVAILABLE} & set(dataset.columns["labels"])
    dropped = [label for label in spec.ignored if spec.target == "continuous" or label in missing]
    dataset = without_labels(dataset, dropped)
    cells, origins = dataset.columns["labels"].tolist(), dataset.origins.tolist()
    if spec.target == "multilabel":
        labels = listed_labels(cells, origins, spec.separator, spec.ignore_labels)
    else:
        labels = listed_numbers(cells, origins, spec.decimal)
        if (width := labels[0].count(",") + 1) != len(names):
            names = [f"{names[0]} {column}" for column in range(width)]
    listed = np.array(labels, object)
    dataset = replace(dataset, labels=listed, target=str(spec.target), target_names=tuple(names))
    if spec.target == "continuous" and dataset.texts is not None:
        refuse_totals(dataset)
    return dataset


def _with_checked_labels(dataset: Dataset, name: str, spec: TaskSpec) -> Dataset:
    spellings = one_spelling(dataset.columns["labels"], spec.ignored)
    labels = np.array([spellings[label] for label in dataset.columns["labels"]], object)
    dataset = replace(dataset, labels=labels)
    if spec.ignore_labels:
        dataset = without_labels(dataset, spec.ignore_labels)
    elif spec.ignore_labels is None:
        # In CoNLL-U, `_` is left only where it means that a word has no features.
        is_conllu = spec.train and spec.file_format == "conllu"
        doubtful = labels[labels != "_"] if is_conllu else labels
        if found := placeholders_among(doubtful):
            first = dataset.origins[np.isin(labels, list(found)).argmax()]
            refuse_placeholders(doubtful, f"{first}: the task {name!r}", ": ")
    if not spec.target:
        require_classes(dataset.columns["labels"].tolist(), dataset.origins.tolist())
    return dataset


def vectors_of(stored: Dataset, whole: Dataset, name: str) -> ReadyVectors:
    """The ready vectors of the stored examples, in their order, whichever split was drawn."""
    if whole.vectors is None:
        raise InputError(f"Task {name!r} is text. Ask for it with a model's name.")

    def keys(dataset: Dataset) -> Iterator[tuple]:
        columns = (dataset.columns[column] for column in ("origins", "row_names", "labels"))
        return zip(*columns, strict=True)

    rows = {key: row for row, key in enumerate(keys(whole))}
    if missing := next((key for key in keys(stored) if key not in rows), None):
        raise InputError(
            f"The task {name!r} no longer has the example that was read from {missing[0]}. Run the "
            "study again, which reads its labels and its vectors anew."
        )
    return whole.vectors[np.array([rows[key] for key in keys(stored)])]


def _with_near_copies(dataset: Dataset) -> Dataset:
    """Those among ready training vectors are found once, at the last layer, for all layers."""
    if dataset.vectors is None:
        return dataset
    sets = near_copies.of_vectors(dataset.vectors[np.arange(dataset.n_train)])
    has_any = sets.max() + 1 < len(set(dataset.inputs()[dataset.train]))
    sets = np.r_[sets, np.arange(dataset.n_train, len(dataset))]
    return replace(dataset, near_copies=sets.astype(object)) if has_any else dataset


def _read_own(spec: TaskSpec) -> Splits:
    whole, column = read_file(spec), spec.columns.split or SPLIT_COLUMN
    if TRAIN not in (rows := whole.by_split):
        raise InputError(f"No row of {spec.train} has train as its {column!r}. {IGNORE_SPLITS}")
    if spec.test and TEST in rows:
        raise InputError(
            f"{whole.origins[rows[TEST][0]]} is marked as a test example, and the task has a "
            f"`test` file too. Name {spec.test} under `tests` instead. {IGNORE_SPLITS}"
        )
    notes = whole.notes + [
        Note("unused key", f"`{key}` has no effect on {spec.train}. Remove it")
        for key in spec.unused_keys
    ]
    splits = {name: replace(whole.select(train=own), notes=[]) for name, own in rows.items()}
    if spec.test:
        splits[TEST] = _read_test(spec, TestFile(file=spec.test, labels=spec.test_labels), whole)
    elif (spec.columns.split or len(rows) > 1) and TEST not in rows and spec.test_fraction:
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
    if set(map(whole_number, test.classes)).isdisjoint(map(whole_number, train.classes)):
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
