"""`Dataset`: the columns of a task's examples, in memory and on disk."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from metaprobe.data.example import Example, Sentence, Words
from metaprobe.data.prompts import TEXT_PAIR, Passage, Prompt
from metaprobe.data.ready import ReadyVectors, fingerprint
from metaprobe.data.values import ranks, strata, tamed
from metaprobe.foundation.arrays import first_seen
from metaprobe.foundation.artefacts import PathLike, Stamp, load_table, save_table
from metaprobe.foundation.errors import Note

if TYPE_CHECKING:
    import pandas as pd

# The name of each column in examples.parquet, in that file's order, and its name in `Dataset`.
_STORED = {"split": "splits", "label": "labels", "text": "texts", "words": "words"}
_STORED |= {"targets": "targets", "origin": "origins", "text_pair": "text_pairs", "group": "groups"}
_STORED |= {"template_columns": "template_columns", "fingerprint": "fingerprints", "id": "ids"}
_STORED |= {"near_copies": "near_copies", "messages": "messages"}
_STORED |= {"answer_columns": "answer_columns", "decision": "decisions"}
_LONG = ("text", "text_pair", "template_columns")  # and repeated for each target in a text

TRAIN = "train"
TEST = "test"
VALIDATION = "validation"
CHAT_WORDS = 25  # about how many a chat template adds, for estimates of work


@dataclass(frozen=True, eq=False)
class Dataset:
    """Columns with one entry for each example. A column that the data does not have is None.

    The rows of a split are consecutive, with "train" first. Stored vectors follow the same order.
    Every split but "train" and "validation" is a test set.

    Attributes
    ----------
    unit : what one example is: "sentence", "token", "span", "span_pair" or "vector".
    origins : where each example was read from, such as "train.csv, line 7", for messages.
    splits : the name of each example's split.
    labels : each example's label, as text.
    texts, text_pairs : the text, and the second text of a pair.
    words : the start and end character of each word of the text, as one flat array.
    targets : the start and end word of each target, as one flat array. It is empty for a sentence.
    template_columns : the other columns that the template names, as a JSON object.
    answer_columns : those that the answers name, likewise. The model does not read them.
    groups : examples with the same group stay together, in splits and in resamples.
    decisions : what a reviewer has decided about each example. Only "keep" is stored.
    row_names : what is shown in place of a text, for ready vectors.
    messages : a conversation, as JSON. Its text is then a transcript.
    trimmed : as in `Example`. It is not stored.
    fingerprints : a key that equal ready vectors share. It is stored if they have several layers.
    near_copies : a number that nearly equal ready vectors share, if there are any.
    vectors : ready vectors. They are stored separately, as an embedding is.
    target : "classes", "continuous" or "multilabel". For the last two, each of the `labels` is a
        list in JSON: of the numbers in the columns `target_names`, or of the example's labels.
    prompt : how the texts are put to a model.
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
    template_columns: np.ndarray | None = None
    answer_columns: np.ndarray | None = None
    groups: np.ndarray | None = None
    ids: np.ndarray | None = None
    decisions: np.ndarray | None = None
    row_names: np.ndarray | None = None
    messages: np.ndarray | None = None
    trimmed: np.ndarray | None = None
    fingerprints: np.ndarray | None = None
    near_copies: np.ndarray | None = None
    vectors: ReadyVectors | None = None
    target: str = "classes"
    target_names: tuple[str, ...] = ()
    prompt: Prompt = field(default_factory=Prompt)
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
        separated = cache(_pair_and_template_columns)
        others = [separated(row.others) for row in rows]
        optional = {
            "labels": [row.label for row in rows],
            "groups": [row.group for row in rows],
            "ids": [row.id for row in rows],
            "messages": [row.messages for row in rows],
            "answer_columns": [row.answer_columns for row in rows],
            "text_pairs": [pair for pair, _ in others],
            "template_columns": [named for _, named in others],
        }
        return cls.from_columns(
            unit,
            [row.origin for row in rows],
            splits=(row.split for row in rows),
            texts=(row.sentence.text for row in rows),
            words=(flat(row.sentence.words) for row in rows),
            targets=(flat(tuple(row.targets)) for row in rows),
            trimmed=(row.trimmed for row in rows),
            **{name: column for name, column in optional.items() if any(column)},
        )

    @classmethod
    def join(cls, splits: Mapping[str, "Dataset"]) -> "Dataset":
        """One dataset whose named splits are the given ones.

        If only some have groups, then in the others each distinct input is its own group.
        """
        parts = list(splits.values())
        if any(part.groups is not None for part in parts):
            parts = [p if p.groups is not None else replace(p, groups=p.inputs()) for p in parts]
        names = np.repeat(np.array(list(splits), object), list(map(len, parts)))
        return replace(cls.concatenate(parts), splits=names)

    @classmethod
    def concatenate(cls, parts: Sequence["Dataset"]) -> "Dataset":
        """The rows of all the parts. A column that a part lacks is None in its rows."""
        columns: Any = {
            name: np.concatenate([p.columns.get(name, np.full(len(p), None)) for p in parts])
            for name in {name for part in parts for name in part.columns}
        }
        if ready := [part.vectors for part in parts if part.vectors is not None]:
            columns["vectors"] = ReadyVectors.join(ready)
        return replace(parts[0], **columns, notes=[note for part in parts for note in part.notes])

    def select(self, /, **splits: np.ndarray) -> "Dataset":
        """The given rows, under the given splits' names. Each split keeps its rows' old order."""
        rows = np.concatenate([np.sort(own) for own in splits.values()]).astype(int)
        columns: Any = {name: column[rows] for name, column in self.columns.items()}
        names = np.repeat(np.array(list(splits), object), list(map(len, splits.values())))
        vectors = None if self.vectors is None else self.vectors[rows]
        return replace(self, **{**columns, "splits": names}, vectors=vectors)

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

    @property
    def by_split(self) -> dict[str, np.ndarray]:
        return {split: self.rows(split) for split in dict.fromkeys(self.splits)}

    @property
    def test_sets(self) -> dict[str, np.ndarray]:
        return {k: rows for k, rows in self.by_split.items() if k not in (TRAIN, VALIDATION)}

    @cached_property
    def n_train(self) -> int:
        return len(self.rows("train"))

    @property
    def train(self) -> slice:
        """A slice, so that taking these rows of a memory map copies nothing."""
        return slice(self.n_train)

    @property
    def tested(self) -> slice:
        """The rows of all the test sets. A task's come straight after its training rows."""
        return slice(self.n_train, len(self) - len(self.rows(VALIDATION)))

    @cached_property
    def test(self) -> slice:
        """The usual test set: the one named "test", or else the first."""
        sets = self.test_sets
        rows = sets.get(TEST, next(iter(sets.values()), np.empty(0)))
        return slice(rows[0], rows[-1] + 1) if len(rows) else slice(0)

    @cached_property
    def classes(self) -> list[str]:
        """The training labels, sorted; or the names of a continuous target's columns."""
        if self.target == "continuous" or self.labels is None:
            return list(self.target_names)
        distinct = set(self.labels[self.train])
        if self.target == "multilabel":
            distinct = {label for listed in distinct for label in json.loads(listed)}
        return sorted(distinct)

    @cached_property
    def codes(self) -> np.ndarray:
        """Each label's index in `classes`; or -1, which no probe predicts, if training lacks it.

        For a target other than classes, they are strata of like examples, by which to split them.
        """
        if self.target != "classes":
            return strata(self.values, self.train, self.target)
        index = {label: code for code, label in enumerate(self.classes)}
        return np.array([index.get(label, -1) for label in self.columns["labels"]])

    @cached_property
    def values(self) -> np.ndarray:
        """(examples, classes): a continuous target's numbers, or 1 for each label that it has."""
        rows = map(json.loads, self.columns["labels"])
        if self.target == "multilabel":
            return np.array([[label in row for label in self.classes] for row in rows], float)
        return np.array(list(rows), float)

    @cached_property
    def target_columns(self) -> np.ndarray:
        """(examples, classes): 1 for each label that an example has, or its numbers' ranks."""
        if self.target == "classes":
            return (self.codes[:, None] == np.arange(len(self.classes))).astype(np.float32)
        return ranks(self.values) if self.target == "continuous" else self.values

    @cached_property
    def tame_values(self) -> np.ndarray:
        """What a probe learns from: `values`, with any wild numbers brought within the rest."""
        return tamed(self.values, self.train) if self.target == "continuous" else self.values

    def inputs(self, vectors: np.ndarray | None = None) -> np.ndarray:
        """A key that the examples with the same texts, or the same ready vector, share.

        A dataset that was loaded from disk must be given its ready `vectors`.
        """
        if self.texts is not None:
            return self.shown
        if self.fingerprints is not None:
            return self.fingerprints
        return np.fromiter(map(fingerprint, np.asarray(vectors)), object)

    def with_inputs(self, vectors: np.ndarray) -> "Dataset":
        """This dataset, able to give its `inputs` although it was loaded from disk."""
        return self if self.texts is not None else replace(self, fingerprints=self.inputs(vectors))

    def group_ids(self, vectors: np.ndarray | None = None) -> np.ndarray:
        """A number for each named group, or else for each of `inputs`. `Grouping` joins copies."""
        return first_seen(self.inputs(vectors) if self.groups is None else self.groups)

    @cached_property
    def others(self) -> list[dict[str, str]]:
        """Each example's pair and the template's other columns, by name."""
        blank = [None] * len(self)
        columns = (self.columns.get(name, blank) for name in ("text_pairs", "template_columns"))
        build = cache(
            lambda pair, named: ({TEXT_PAIR: pair} if pair else {}) | json.loads(named or "{}")
        )
        return list(map(build, *columns))

    @cached_property
    def shown(self) -> np.ndarray:
        """Each example for a reader: its text, followed by its `others`; or its row's name."""
        texts = self.columns["row_names"] if self.texts is None else self.texts
        if self.text_pairs is None and self.template_columns is None:
            return texts
        join = cache(" ‖ ".join)
        pairs = zip(texts, self.others, strict=True)
        return np.fromiter((join((text, *own.values())) for text, own in pairs), object)

    @cached_property
    def passages(self) -> list[Passage]:
        """What a model reads for each example. The examples of one sentence share one object."""
        fill = cache(lambda text, others, messages: self.prompt.fill(text, dict(others), messages))
        rows = self.sentences, self.others, self.columns.get("messages", [None] * len(self))
        return [fill(text, tuple(own.items()), chat) for text, own, chat in zip(*rows, strict=True)]

    @cached_property
    def sides(self) -> tuple["Dataset", "Dataset"]:
        """The first and the second texts of its pairs, each as examples of their own."""
        prompt, seconds = self.prompt._replace(pair="auto"), self.columns["text_pairs"]
        words = (np.array(Sentence.from_text(text).words, np.int32).ravel() for text in seconds)
        first = replace(self, text_pairs=None, prompt=prompt)
        return first, replace(first, texts=seconds, words=np.fromiter(words, object))

    @cached_property
    def sentences(self) -> list[Sentence]:
        """Each example's text with its words. The examples of one sentence share one object."""
        build = cache(
            lambda text, edges: Sentence(text, Words(spans(np.frombuffer(edges, np.int32))))
        )
        found: list[Sentence] = []
        rows = zip(self.columns["texts"], self.columns["words"], self._repeats, strict=True)
        for text, words, is_repeat in rows:
            found.append(found[-1] if is_repeat else build(text, words.tobytes()))
        return found

    @cached_property
    def _repeats(self) -> list[bool]:
        """Whether each example shares its text and its words with the one before it."""
        rows = pairwise(zip(self.columns["texts"], self.columns["words"], strict=True))
        return [False] + [one[1] is other[1] and one[0] == other[0] for one, other in rows]

    @cached_property
    def word_spans(self) -> list[tuple[tuple[int, int], ...]]:
        """Each example's targets, as spans of words."""
        return list(map(spans, self.columns["targets"]))

    @cached_property
    def target_spans(self) -> list[tuple[tuple[int, int], ...]]:
        """Each example's targets, as spans of characters."""
        pairs = zip(self.sentences, self.word_spans, strict=True)
        return [tuple(map(sentence.characters, targets)) for sentence, targets in pairs]

    @cached_property
    def target_texts(self) -> np.ndarray:
        """The words of each example's targets, for a reader."""
        if self.texts is None:
            return np.full(len(self), "", object)
        pairs = zip(self.texts, self.target_spans, strict=True)
        return np.fromiter((" | ".join(t[a:b] for a, b in own) for t, own in pairs), object)

    @cached_property
    def quoted(self) -> list[str]:
        """Each example as `shown`, after the words of its targets if it has any."""
        pairs = zip(self.target_texts, self.shown, strict=True)
        return [f"[{target}] in: {text}" if target else text for target, text in pairs]

    @property
    def size(self) -> dict[str, int]:
        """What the work on this task grows with."""
        passages = set() if self.texts is None else set(self.passages)
        added = len((self.prompt.template or "").split()) + (CHAT_WORDS if self.prompt.chat else 0)
        return {
            "train": self.n_train,
            "test": len(self) - self.n_train,
            "tokens": 3 * sum(len(passage.words) + added for passage in passages) // 2,
            "targets": 1 if self.targets is None else max(1, len(self.targets[0]) // 2),
            "width": 0 if self.vectors is None else self.vectors.shape[1],
        }

    def to_table(self) -> "pd.DataFrame":
        """The stored form. It always has a text, which for a ready vector is its row's name.

        Of consecutive targets in one text, only the first has the text's `words`.
        """
        import pandas as pd

        columns: dict[str, Any] = self.columns
        if self.vectors is not None and not self.vectors.depth:
            del columns["fingerprints"]  # the one layer's vectors say the same
        if self.row_names is not None:
            columns["texts"] = self.row_names
            columns["words"] = [np.array([0, len(name)], np.int32) for name in self.row_names]
            columns["targets"] = [np.empty(0, np.int32)] * len(self)
        if self._shares_texts:
            pairs = zip(columns["words"], self._repeats, strict=True)
            columns["words"] = [None if is_repeat else words for words, is_repeat in pairs]
        stored = {name: columns[own] for name, own in _STORED.items() if own in columns}
        return pd.DataFrame({name: pd.Series(own, dtype=object) for name, own in stored.items()})

    @property
    def _shares_texts(self) -> bool:
        return self.unit not in ("sentence", "vector") and any(self._repeats)

    @property
    def contents(self) -> list[tuple]:
        """What each example is, wherever it was read and whichever split it is in."""
        if self.texts is None:
            return list(zip(self.columns["labels"], self.columns["row_names"], strict=True))
        others = (tuple(own.items()) for own in self.others)
        parts = self.columns["labels"], self.sentences, self.word_spans, others
        return list(zip(*parts, strict=True))

    def save(self, path: PathLike, stamp: Stamp) -> None:
        info = {**stamp.info, "unit": self.unit, "classes": self.classes, "notes": self.notes}
        info["prompt"] = self.prompt._asdict()
        info |= {} if self.target == "classes" else {"target": self.target}
        info["splits"] = {split: len(rows) for split, rows in self.by_split.items()}
        table = self.to_table()
        repeated = [name for name in _LONG if name in table] if self._shares_texts else []
        save_table(path, table, replace(stamp, info=info), repeated)

    @classmethod
    def load(cls, path: PathLike) -> tuple["Dataset", Stamp]:
        table, stamp = load_table(path, "examples")
        columns: dict[str, Any] = {_STORED[name]: table[name].to_numpy(object) for name in table}
        if "words" in columns:
            given = np.array([words is not None for words in columns["words"]])
            columns["words"] = columns["words"][given][given.cumsum() - 1]
        if stamp.info["unit"] == "vector" and "texts" in columns:
            columns["row_names"] = columns.pop("texts")
            del columns["words"], columns["targets"]
        notes = [Note(*note) for note in stamp.info["notes"]]
        prompt = Prompt(**stamp.info.get("prompt", {}))
        if target := stamp.info.get("target"):
            columns |= {"target": target, "target_names": tuple(stamp.info["classes"])}
        return cls(stamp.info["unit"], **columns, prompt=prompt, notes=notes), stamp


def _pair_and_template_columns(others: Iterable[tuple[str, str]]) -> tuple[str | None, str | None]:
    named = dict(others)
    return named.pop(TEXT_PAIR, None), json.dumps(named) if named else None


def spans(edges: np.ndarray) -> tuple[tuple[int, int], ...]:
    """A flat array of starts and ends, as pairs."""
    return tuple(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))
