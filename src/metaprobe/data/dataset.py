"""`Dataset`: the columns of a task's examples, in memory and on disk."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from metaprobe.artefacts import PathLike, Stamp, load_table, save_table
from metaprobe.data.example import Example, Sentence
from metaprobe.errors import InputError, Note

if TYPE_CHECKING:
    import pandas as pd

# The name of each column in examples.parquet, in that file's order, and its name in `Dataset`.
_STORED = {"split": "splits", "label": "labels", "text": "texts", "words": "words"}
_STORED |= {"targets": "targets", "origin": "origins", "text_pair": "text_pairs", "group": "groups"}


@dataclass(frozen=True, eq=False)
class Dataset:
    """Columns with one entry for each example. A column that the data does not have is None.

    The rows of a split are consecutive, with "train" first. Stored vectors follow the same order.

    Attributes
    ----------
    unit : what one example is: "sentence", "token", "span", "span_pair" or "vector".
    origins : where each example was read from, such as "train.csv, line 7", for messages.
    splits : the name of each example's split.
    labels : each example's label, as text.
    texts, text_pairs : the text, and the second text of a pair.
    words : the start and end character of each word of the text, as one flat array.
    targets : the start and end word of each target, as one flat array. It is empty for a sentence.
    groups : examples with the same group stay together, in splits and in resamples.
    row_names : what is shown in place of a text, for ready vectors.
    trimmed : the white space that was cut from the end of the text. It is not stored.
    vectors : ready vectors. They are stored separately, as an embedding is.
    notes : everything that was unusual about the data.
    """

    unit: str
    origins: np.ndarray
    splits: np.ndarray
    labels: np.ndarray | None = None
    texts: np.ndarray | None = None
    text_pairs: np.ndarray | None = None
    words: np.ndarray | None = None
    targets: np.ndarray | None = None
    groups: np.ndarray | None = None
    row_names: np.ndarray | None = None
    trimmed: np.ndarray | None = None
    vectors: np.ndarray | None = None
    notes: list[Note] = field(default_factory=list)

    @classmethod
    def from_columns(cls, unit: str, origins: Sequence[str], **given: Iterable) -> "Dataset":
        """A dataset that is all training examples, from columns of any iterable type."""
        given = {"origins": origins, "splits": ["train"] * len(origins), **given}
        columns: Any = {name: np.fromiter(values, object) for name, values in given.items()}
        return cls(unit, **columns)

    @classmethod
    def from_examples(cls, unit: str, examples: Iterable[Example]) -> "Dataset":
        """The rows that a reader yields, as columns."""
        rows = list(examples)
        flat = cache(lambda spans: np.array(spans, np.int32).reshape(-1))
        labelled = all(row.label is not None for row in rows)
        return cls.from_columns(
            unit,
            [row.origin for row in rows],
            texts=(row.sentence.text for row in rows),
            words=(flat(row.sentence.words) for row in rows),
            targets=(flat(tuple(row.targets)) for row in rows),
            trimmed=(row.trimmed for row in rows),
            **{"labels": (row.label for row in rows)} if labelled else {},
        )

    @classmethod
    def from_texts(cls, texts: Iterable[str], spans: Iterable[Sequence] | None) -> "Dataset":
        """Unlabelled examples from a notebook, with their targets as character offsets."""
        if isinstance(texts, str) or not (texts := list(texts)):
            raise InputError("`texts` must be a list of one or more strings.")
        targets = (
            [()] * len(texts) if spans is None else [np.reshape(s, (-1, 2)).tolist() for s in spans]
        )
        if len(targets) != len(texts) or len({len(target) for target in targets}) > 1:
            raise InputError("`spans` needs one span for each text, or one pair of spans for each.")
        examples = []
        for index, (text, target) in enumerate(zip(texts, targets, strict=True)):
            if not isinstance(text, str):
                raise InputError(f"texts[{index}] is {text!r}, not a string.")
            examples.append(Example.from_offsets(text, target, None, f"texts[{index}]"))
        return cls.from_examples("span" if targets[0] else "sentence", examples)

    @classmethod
    def join(cls, splits: Mapping[str, "Dataset"]) -> "Dataset":
        """One dataset whose named splits are the given ones."""
        parts = [
            {**part.columns, "splits": np.full(len(part), name, object)}
            for name, part in splits.items()
        ]
        columns: Any = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        notes = [note for part in splits.values() for note in part.notes]
        return cls(next(iter(splits.values())).unit, **columns, notes=notes)

    def select(self, **splits: np.ndarray) -> "Dataset":
        """The given rows, under the given splits' names. Each split keeps its rows' old order."""
        rows = np.concatenate([np.sort(own) for own in splits.values()]).astype(int)
        columns: Any = {name: column[rows] for name, column in self.columns.items()}
        names = np.repeat(np.array(list(splits), object), list(map(len, splits.values())))
        return replace(self, **{**columns, "splits": names})

    def with_notes(self, notes: Iterable[Note]) -> "Dataset":
        return replace(self, notes=[*self.notes, *notes])

    def __len__(self) -> int:
        return len(self.origins)

    @property
    def columns(self) -> dict[str, np.ndarray]:
        values = {column.name: getattr(self, column.name) for column in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def rows(self, split: str) -> np.ndarray:
        return np.flatnonzero(self.splits == split)

    @cached_property
    def n_train(self) -> int:
        return len(self.rows("train"))

    @property
    def train(self) -> slice:
        """A slice, so that taking these rows of a memory map copies nothing."""
        return slice(self.n_train)

    @cached_property
    def test(self) -> slice:
        rows = self.rows("test")
        return slice(rows[0], rows[-1] + 1) if len(rows) else slice(0)

    @cached_property
    def classes(self) -> list[str]:
        """The training labels, sorted."""
        return [] if self.labels is None else sorted(set(self.labels[self.train]))

    @cached_property
    def codes(self) -> np.ndarray:
        """Each label's index in `classes`; or -1, which no probe predicts, if training lacks it."""
        index = {label: code for code, label in enumerate(self.classes)}
        return np.array([index.get(label, -1) for label in self.columns["labels"]])

    def group_ids(self, vectors: np.ndarray | None = None) -> np.ndarray:
        """A number that dependent examples share: their group's, or else their text's or vector's.

        A dataset that was loaded from disk must be given its ready `vectors`.
        """
        if (keys := self.texts if self.groups is None else self.groups) is not None:
            return first_seen(keys)
        return first_seen(row.tobytes() for row in np.asarray(self.columns.get("vectors", vectors)))

    @cached_property
    def sentences(self) -> list[Sentence]:
        """Each example's text with its words. The examples of one sentence share one object."""
        build = cache(lambda text, edges: Sentence(text, spans(np.frombuffer(edges, np.int32))))
        pairs = zip(self.columns["texts"], self.columns["words"], strict=True)
        return [build(text, words.tobytes()) for text, words in pairs]

    @cached_property
    def target_spans(self) -> list[tuple[tuple[int, int], ...]]:
        """Each example's targets, as spans of characters."""
        pairs = zip(self.sentences, self.columns["targets"], strict=True)
        return [tuple(map(sentence.characters, spans(targets))) for sentence, targets in pairs]

    @property
    def size(self) -> dict[str, int]:
        """What the work on this task grows with."""
        sentences = set() if self.texts is None else set(self.sentences)
        return {
            "train": self.n_train,
            "test": len(self) - self.n_train,
            "tokens": 3 * sum(len(sentence.words) for sentence in sentences) // 2,
            "targets": 1 if self.targets is None else max(1, len(self.targets[0]) // 2),
            "width": 0 if self.vectors is None else self.vectors.shape[1],
        }

    def to_table(self) -> "pd.DataFrame":
        """The stored form. It always has a text, which for a ready vector is its row's name."""
        import pandas as pd

        columns: dict[str, Any] = self.columns
        if self.row_names is not None:
            columns["texts"] = self.row_names
            columns["words"] = [np.array([0, len(name)], np.int32) for name in self.row_names]
            columns["targets"] = [np.empty(0, np.int32)] * len(self)
        return pd.DataFrame({k: list(columns[own]) for k, own in _STORED.items() if own in columns})

    def save(self, path: PathLike, stamp: Stamp) -> None:
        info = {**stamp.info, "unit": self.unit, "classes": self.classes, "notes": self.notes}
        save_table(path, self.to_table(), replace(stamp, info=info))

    @classmethod
    def load(cls, path: PathLike) -> tuple["Dataset", Stamp]:
        table, stamp = load_table(path, "examples")
        columns = {_STORED[name]: table[name].to_numpy(object) for name in table}
        if stamp.info["unit"] == "vector" and "texts" in columns:
            columns["row_names"] = columns.pop("texts")
            del columns["words"], columns["targets"]
        notes = [Note(*note) for note in stamp.info["notes"]]
        return cls(stamp.info["unit"], **columns, notes=notes), stamp


def first_seen(keys: Iterable[Hashable]) -> np.ndarray:
    """A number for each key, which equal keys share, counting up in order of first appearance."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(key, len(seen)) for key in keys], int)


def spans(edges: np.ndarray) -> tuple[tuple[int, int], ...]:
    """A flat array of starts and ends, as pairs."""
    return tuple(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))
