"""A task's examples: read, split, capped, checked and stored."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from metaprobe.artefacts import PathLike, Stamp, load_table, save_table
from metaprobe.data.catalogue import DIGITS, DOMAIN_TASK, TASKS
from metaprobe.data.conll import read_conll, read_conllu
from metaprobe.data.domains import read_domain
from metaprobe.data.example import Example, Sentence
from metaprobe.data.review import label_notes
from metaprobe.data.spec import DomainSpec, TaskSpec
from metaprobe.data.spert import read_spert
from metaprobe.data.tables import read_table
from metaprobe.data.vectors import labelled_rows, read_vectors
from metaprobe.errors import InputError, Note, suggest

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Dataset:
    """The training examples, then the test examples. Stored vectors follow the same order."""

    examples: list[Example]
    n_train: int
    unit: str  # a `Unit`, or "vector"
    notes: list[Note] = field(default_factory=list)
    vectors: np.ndarray | None = None  # only for ready vectors, and only as first read

    @cached_property
    def classes(self) -> list[str]:
        return sorted({example.label for example in self.examples[: self.n_train]})

    @cached_property
    def codes(self) -> np.ndarray:
        """Each example's index in `classes`; -1, which no probe predicts, if only in test."""
        index = {label: code for code, label in enumerate(self.classes)}
        return np.array([index.get(example.label, -1) for example in self.examples])

    @property
    def train(self) -> slice:
        return slice(self.n_train)

    @property
    def test(self) -> slice:
        return slice(self.n_train, len(self.examples))

    @property
    def size(self) -> dict[str, int]:
        """What the work on this task grows with."""
        words = sum(len(sentence.words) for sentence in {e.sentence for e in self.examples})
        return {
            "train": self.n_train,
            "test": len(self.examples) - self.n_train,
            "tokens": 3 * words // 2,
            "targets": max(1, len(self.examples[0].targets)),
            "width": 0 if self.vectors is None else self.vectors.shape[1],
        }

    @cached_property
    def sentence_ids(self) -> np.ndarray:
        """A number for each example's sentence. Examples that share one are not independent."""
        seen: dict[str, int] = {}
        return np.array([seen.setdefault(e.sentence.text, len(seen)) for e in self.examples])

    @property
    def trimmed(self) -> dict[str, tuple[int, int]]:
        """For each ending that was trimmed from texts: the first such row, and their number."""
        rows = defaultdict(list)
        for row, example in enumerate(self.examples):
            rows[example.trimmed].append(row)
        return {ending: (found[0], len(found)) for ending, found in rows.items() if ending}

    def content(self, row: int) -> str | bytes:
        """What two examples share if they come from the same sentence, or are the same vector."""
        return (
            self.examples[row].sentence.text
            if self.vectors is None
            else self.vectors[row].tobytes()
        )

    def select(self, train: np.ndarray, test: np.ndarray) -> "Dataset":
        rows = np.concatenate([np.sort(train), np.sort(test)])
        vectors = None if self.vectors is None else self.vectors[rows]
        examples = [self.examples[row] for row in rows]
        return replace(self, examples=examples, n_train=len(train), vectors=vectors)

    def to_table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(
            {
                "split": ["train" if i < self.n_train else "test" for i in range(len(self.codes))],
                "label": [example.label for example in self.examples],
                "text": [example.sentence.text for example in self.examples],
                "words": [_flatten(example.sentence.words) for example in self.examples],
                "targets": [_flatten(example.targets) for example in self.examples],
                "origin": [example.origin for example in self.examples],
            }
        )

    def save(self, path: PathLike, stamp: Stamp) -> None:
        info = {**stamp.info, "unit": self.unit, "classes": self.classes, "notes": self.notes}
        save_table(path, self.to_table(), replace(stamp, info=info))

    @classmethod
    def load(cls, path: PathLike) -> tuple["Dataset", Stamp]:
        table, stamp = load_table(path, "examples")
        shared: dict[Sentence, Sentence] = {}  # one object for all the tokens of a sentence
        examples = []
        for row in table.itertuples():
            sentence = Sentence(row.text, _pair_up(row.words))
            sentence = shared.setdefault(sentence, sentence)
            examples.append(Example(sentence, _pair_up(row.targets), row.label, row.origin))
        notes = [Note(*note) for note in stamp.info["notes"]]
        return cls(examples, int((table.split == "train").sum()), stamp.info["unit"], notes), stamp


def read_task(
    name: str, spec: TaskSpec, *, corpora: Path, seed: int, domain: DomainSpec | None = None
) -> Dataset:
    """The task called `name`: from the files in `spec` if it has any, or else the catalogue's."""
    random = np.random.default_rng(seed)
    if spec.train is not None:
        dataset = _without_labels(_read_own(spec), spec.ignore_labels)
        presplit = spec.test is not None
    elif presplit := name in TASKS:
        task = TASKS[name]
        train = list(task.read(corpora, "train"))
        dataset = Dataset([*train, *task.read(corpora, "test")], len(train), task.unit)
    elif name == DIGITS:
        dataset = _digits()
    else:
        examples, audit, notes = read_domain(name.removeprefix(DOMAIN_TASK), domain, corpora, seed)
        dataset = Dataset(examples, len(examples), "sentence", [*notes, Note("audit", str(audit))])
    if not presplit:
        dataset = _split(dataset, spec.test_fraction, random)
    dataset = _cap(dataset, spec, random)
    if len(dataset.classes) < 2:
        raise InputError(
            f"Task {name!r} has the labels {dataset.classes} in training, and needs at least two. "
            "Check its label column, `test_fraction` and `max_train`."
        )
    if spec.test and dataset.n_train == len(dataset.examples):
        raise InputError(f"`ignore_labels` leaves no example of {spec.test}. Check its labels.")
    return replace(dataset, notes=dataset.notes + _review(dataset))


def _read_own(spec: TaskSpec) -> Dataset:
    sources = [(spec.train, spec.train_labels), (spec.test, spec.test_labels)]
    paths = [(Path(path), Path(labels) if labels else None) for path, labels in sources if path]
    notes = [
        Note("unused key", f"`{key}` has no effect on {spec.train}. Remove it")
        for key in spec.unused_keys
    ]
    if spec.file_format != "vectors":
        parts = [read_file(path, spec) for path, _ in paths]
        return Dataset([e for part in parts for e in part], len(parts[0]), spec.task_unit, notes)
    labelled, matrices = zip(*(read_vectors(*pair, spec) for pair in paths), strict=True)
    if matrices[0].shape[1] != matrices[-1].shape[1]:
        raise InputError(
            f"{spec.train} has {matrices[0].shape[1]} dimensions and {spec.test} has "
            f"{matrices[-1].shape[1]}. Both must come from the same model."
        )
    examples = [example for part in labelled for example in part]
    return Dataset(examples, len(labelled[0]), "vector", notes, np.concatenate(matrices))


def _without_labels(dataset: Dataset, ignored: list[str]) -> Dataset:
    if not ignored:
        return dataset
    counts = Counter(example.label for example in dataset.examples)
    notes = [
        Note("ignored label", f"left out {counts[label]} example(s) labelled {label!r}")
        if label in counts
        else Note(
            "unused key", f"`ignore_labels` has no match for {label!r}. {suggest(label, counts)}"
        )
        for label in ignored
    ]
    kept = np.flatnonzero([example.label not in ignored for example in dataset.examples])
    is_train = kept < dataset.n_train
    return replace(dataset.select(kept[is_train], kept[~is_train]), notes=dataset.notes + notes)


def read_file(path: Path, spec: TaskSpec) -> list[Example]:
    """The examples in one of the user's text files."""
    if spec.file_format == "spert":
        examples = read_spert(path, spec.task_unit, spec.encoding)
    else:
        readers = {"conllu": read_conllu, "conll": read_conll}
        examples = readers.get(spec.file_format, read_table)(path, spec)
    if not examples:
        raise InputError(f"{path} has no examples. Check the file and the task's `columns`.")
    return examples


def _digits() -> Dataset:
    from sklearn.datasets import load_digits

    images, digits = load_digits(return_X_y=True)
    origins = [f"digits, row {row}" for row in range(1, len(digits) + 1)]
    examples = labelled_rows(digits.astype(str).tolist(), origins, DIGITS)
    return Dataset(examples, len(examples), "vector", vectors=images.astype(np.float32))


def _split(dataset: Dataset, fraction: float, random: np.random.Generator) -> Dataset:
    """Move whole sentences to the test side until it holds `fraction` of the examples."""
    groups = defaultdict(list)
    for row in range(len(dataset.examples)):
        groups[dataset.content(row)].append(row)
    rows = list(groups.values())
    train: list[int] = []
    test: list[int] = []
    for index in random.permutation(len(rows)):
        (test if len(test) < fraction * len(dataset.examples) else train).extend(rows[index])
    return dataset.select(np.array(train, dtype=int), np.array(test, dtype=int))


def _cap(dataset: Dataset, spec: TaskSpec, random: np.random.Generator) -> Dataset:
    rows = np.arange(len(dataset.examples))
    kept, notes = [], []
    for split, side, cap in (
        ("training", rows[dataset.train], spec.max_train),
        ("test", rows[dataset.test], spec.max_test),
    ):
        kept.append(random.permutation(side)[:cap])
        if len(kept[-1]) < len(side):
            notes.append(Note("capped", f"kept a seeded {cap} of {len(side)} {split} examples"))
    return replace(dataset.select(*kept), notes=dataset.notes + notes)


def _review(dataset: Dataset) -> list[Note]:
    test = dataset.examples[dataset.test]
    unseen = Counter(example.label for example in test if example.label not in dataset.classes)
    notes = [
        Note("label only in test", f"{label!r}: {count} test example(s), counted as errors")
        for label, count in sorted(unseen.items())
    ]
    notes += label_notes([*dataset.classes, *unseen])
    keys = [(dataset.content(row), e.targets) for row, e in enumerate(dataset.examples)]
    seen = set(keys[dataset.train])
    if leaked := [e for e, key in zip(test, keys[dataset.test], strict=True) if key in seen]:
        detail = f"{len(leaked)} test example(s) are in training too; the first: {leaked[0].origin}"
        notes.append(Note("leakage", detail))
    return notes


def _flatten(spans: tuple[tuple[int, int], ...]) -> np.ndarray:
    return np.array(spans, dtype=np.int32).reshape(-1)


def _pair_up(edges: np.ndarray) -> tuple[tuple[int, int], ...]:
    return tuple(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))
