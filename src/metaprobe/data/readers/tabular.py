"""Examples from the records of a table, whichever format it is in.

A record usually holds one example. It holds several if it has a tag for each word, a list of edge
probing's `targets`, or the sentences of a minimal pair.
"""

import re
import reprlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from metaprobe.data.dataset import TEST, TRAIN, VALIDATION, Dataset
from metaprobe.data.example import MISSING, Example, Sentence, Span, Unit, is_word_list
from metaprobe.data.prompts import TEXT, TEXT_PAIR, columns_in
from metaprobe.data.readers.delimited import delimited_rows
from metaprobe.data.readers.records import Record, json_array, json_lines, parquet_rows
from metaprobe.data.readers.spert import read_spert
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.errors import InputError, Note, suggest

SPLITS = dict.fromkeys(("train", "tr"), TRAIN) | dict.fromkeys(("test", "te"), TEST)
SPLITS |= dict.fromkeys(("validation", "valid", "val", "va", "dev"), VALIDATION)
SPLIT_COLUMN = "split"
IGNORE_SPLITS = "To ignore that column, set `columns: {split: false}`."


class Part(NamedTuple):
    """One of a record's examples, before its cells are checked."""

    unit: Unit
    column: str  # of its text
    spans: tuple[Span, ...]
    label: Any


def read_table(path: Path, spec: TaskSpec) -> Iterable[Example] | Dataset:
    records = list(_records(path, spec))
    if not records:
        return []
    first = records[0]
    if spec.file_format == "json" and _is_spert(first, spec):
        return read_spert(path, spec)
    spec, notes = _fitted_to(first, spec)
    if first.has(SPLIT_COLUMN) and follows_split_column(spec, _split_cells(records)):
        columns = spec.columns.model_copy(update={"split": SPLIT_COLUMN})
        spec = spec.model_copy(update={"columns": columns})
    examples: list[Example] = []
    unit = spec.unit
    for record in records:
        parts = _parts(record, spec)
        for part in parts:
            if part.unit != (unit := unit or part.unit):
                raise InputError(
                    f"{record.origin}: this is an example of the unit {part.unit}, and the task's "
                    f"is {unit}. Set `unit` to match, and give every row the same shape."
                )
        examples += _examples(record, parts, spec)
    labels = [example.label for example in examples]
    if not spec.header and spec.labelled and labels.count(labels[0]) == 1 < len(labels) - 3:
        detail = f"{first.origin}: no other row has the label {labels[0]!r}. If this row is a "
        notes.append(Note("possible header", detail + "header, remove `header: false`"))
    return Dataset.from_examples(unit or "sentence", examples).with_notes(notes)


def table_examples(path: Path, spec: TaskSpec) -> list[Example]:
    """The examples of a table whose unit is known."""
    records = _records(path, spec)
    return [own for record in records for own in _examples(record, _parts(record, spec), spec)]


def _records(path: Path, spec: TaskSpec) -> Iterator[Record]:
    if spec.file_format == "parquet":
        return parquet_rows(path)
    if spec.file_format in ("json", "jsonl"):
        return (json_array if spec.file_format == "json" else json_lines)(path, spec.encoding)
    return delimited_rows(path, spec)


def _is_spert(first: Record, spec: TaskSpec) -> bool:
    """Whether a record has SpERT's keys, and not the columns that the task would otherwise read."""
    own = spec.column(spec.positions[0] if spec.positions else "text")
    has_keys = first.has("tokens") and first.has("entities")
    return has_keys and spec.unit != "token" and not first.has(own)


def _fitted_to(first: Record, spec: TaskSpec) -> tuple[TaskSpec, list[Note]]:
    """The settings, less the columns that this file may lack and does; and notes on that."""
    columns, notes = spec.columns, []
    for name in set(columns_in(spec.template)) - {TEXT, TEXT_PAIR}:
        is_by_role = not spec.labelled and name in (spec.column(TEXT), columns.text_pair)
        if not (first.has(name) or is_by_role):
            raise InputError(
                f"`template` names the column {name!r}, which {spec.train} does not have. "
                + suggest(name, first.names[:30])
            )
    if spec.is_test and columns.group and not first.has(columns.group):
        detail = f"{spec.train} has no column {columns.group!r}, so each text is its own group"
        columns = columns.model_copy(update={"group": None})
        notes.append(Note("no groups", detail))
    return spec.model_copy(update={"columns": columns}), notes


def _named(record: Record, role: str, spec: TaskSpec) -> str:
    """A role's column. New text to label may call it by the role's own name instead."""
    name = spec.column(role)
    return role if not (spec.labelled or record.has(name)) and record.has(role) else name


def _parts(record: Record, spec: TaskSpec) -> list[Part]:
    if spec.contrast and (spec.labelled or not record.has("text")):
        return [Part("sentence", column, (), label) for label, column in spec.contrast.items()]
    column, label_column = _named(record, "text", spec), spec.columns.label
    text = record.get(column)
    if record.has("targets") and not record.has(label_column):
        return _edges(record, column)
    label = record.get(label_column) if spec.labelled or record.has(label_column) else None
    names = [_named(record, role, spec) for role in spec.positions]
    is_tagged = spec.unit == "token" and spec.offsets == "words" and not record.has(names[0])
    if is_tagged or (isinstance(label, list) and spec.unit is None):
        return _tagged_words(record, column, text, label, spec)
    edges = [_integer(record.get(name), name, record.origin) for name in names]
    if len(edges) == 1:
        edges.append(edges[0] + 1)
    return [Part(spec.task_unit, column, tuple(zip(edges[::2], edges[1::2], strict=True)), label)]


def _tagged_words(record: Record, column: str, text: Any, tags: Any, spec: TaskSpec) -> list[Part]:
    count = len(text if isinstance(text, list) else str(text).split())
    tags = [None] * count if tags is None and not spec.labelled else tags
    tags = tags.split() if isinstance(tags, str) else tags
    if not isinstance(tags, list) or len(tags) != count or _is_printed_list(text):
        raise InputError(
            f"{record.origin}: {column!r} has {count} word(s), and {spec.columns.label!r} is "
            f"{reprlib.repr(tags)}. Give one tag for each word, as a list in JSON or Parquet, or "
            "with spaces between. If the row is about one word, give its position as "
            f"{spec.columns.index!r}. A sentence may have only one label."
        )
    return [Part("token", column, ((i, i + 1),), tag) for i, tag in enumerate(tags)]


def _is_printed_list(text: Any) -> bool:
    """Whether a cell is what pandas writes to a CSV file for a list of words."""
    return isinstance(text, str) and bool(re.fullmatch(r"""\[['"].*['"]\]""", text.strip(), re.S))


def _edges(record: Record, column: str) -> list[Part]:
    """The `targets` of edge probing (Tenney and others 2019): one or two spans, and a label."""
    targets, parts = record.get("targets"), []
    for number, target in enumerate(targets if isinstance(targets, list) else [targets], 1):
        given = target if isinstance(target, dict) else {}
        spans: list = [given.get("span1"), *([given["span2"]] if given.get("span2") else [])]
        if not all(isinstance(span, list) and len(span) == 2 for span in spans):
            raise InputError(
                f"{record.origin}: target {number} is {reprlib.repr(target)}. Give each of the "
                "`targets` a `span1`, and for a pair a `span2`, as [start, end], and a `label`. If "
                "they are not spans, name the column of labels under the task's `columns`."
            )
        edges: Any = [[_integer(str(e), "span", record.origin) for e in span] for span in spans]
        label = Record("", ("label",), [given.get("label")]).get("label")
        label = label[0] if isinstance(label, list) and len(label) == 1 else label
        unit: Unit = "span_pair" if len(spans) == 2 else "span"
        parts.append(Part(unit, column, tuple(map(tuple, edges)), label))
    return parts


def _examples(record: Record, parts: list[Part], spec: TaskSpec) -> Iterator[Example]:
    """Parts that are words of one text share it, so that a long text is read only once."""
    first = None
    for part in parts:
        counts_words = bool(part.spans) and spec.offsets == "words"
        if first and counts_words and max(map(max, part.spans)) <= len(first.sentence.words):
            yield replace(first, targets=part.spans, label=_label(part.label, first.origin, spec))
        else:
            yield (first := _example(record, part, spec))


def _example(record: Record, part: Part, spec: TaskSpec) -> Example:
    origin, text, columns = record.origin, record.get(part.column), spec.columns
    label = _label(part.label, origin, spec)
    if spec.offsets == "words" and is_word_list(text):
        example = Example(Sentence.from_words(text), part.spans, label, origin)
    elif not isinstance(text, str):
        raise InputError(
            f"{origin}: {part.column!r} must be text, or words with `offsets: words`, not "
            f"{reprlib.repr(text)}."
        )
    elif not spec.strips:
        example = _text_example(text, part.spans, label, origin, spec)
    else:
        if not part.spans:
            kept = text.strip()
        else:  # character offsets count from the start of the cell
            kept = text.rstrip() if spec.offsets == "characters" else " ".join(text.split())
        example = _text_example(kept, part.spans, label, origin, spec)
        if trimmed := text[len(text.rstrip()) :]:
            example = replace(example, trimmed=trimmed)

    names = {name: name for name in spec.prompt.other_columns}
    if columns.text_pair:
        names = {TEXT_PAIR: _named(record, TEXT_PAIR, spec), **names}
    extras: dict[str, Any] = {}
    if names:
        extras["others"] = tuple((key, _cell(record, own, spec)) for key, own in names.items())
    if columns.group or spec.contrast:
        extras["group"] = _group(record, columns.group) if columns.group else origin
    if columns.split:
        extras["split"] = split_named(record.get(columns.split), columns.split, origin)
    return replace(example, **extras) if extras else example


def _label(label: Any, origin: str, spec: TaskSpec) -> str | None:
    if label is None or (isinstance(label, str) and not label.strip()):
        if not spec.labelled:
            return None
        if MISSING not in spec.ignored:
            raise InputError(
                f"{origin}: the label is empty. Fill it in, or leave out all such rows with "
                "`ignore_labels: [null]`."
            )
        return MISSING
    if not isinstance(label, str):
        tags = " For a tag on each word, set `unit: token`." if spec.unit == "sentence" else ""
        raise InputError(
            f"{origin}: {spec.columns.label!r} must be one label, not {reprlib.repr(label)}.{tags}"
        )
    return label


def _cell(record: Record, column: str, spec: TaskSpec) -> str:
    value = record.get(column)
    value = " ".join(value) if is_word_list(value) else value
    if not isinstance(value, str):
        raise InputError(f"{record.origin}: {column!r} must be text, not {reprlib.repr(value)}.")
    return value.strip() if spec.strips else value


def _group(record: Record, column: str) -> str:
    group = record.get(column)
    if not isinstance(group, str) or not group.strip():
        raise InputError(
            f"{record.origin}: {column!r} must name the row's group, and is {reprlib.repr(group)}. "
            "Give a row that belongs to no group a name of its own."
        )
    return group.strip()


def _split_cells(records: list[Record]) -> Iterator[Any]:
    return (record.get(SPLIT_COLUMN) for record in records if record.has(SPLIT_COLUMN))


def follows_split_column(spec: TaskSpec, cells: Iterable[Any]) -> bool:
    """Whether a column named "split", of which the config says nothing, holds the file's splits."""
    is_taken = SPLIT_COLUMN in spec.wanted_columns or spec.columns.split is not None
    return not is_taken and any(str(cell).strip().lower() in SPLITS for cell in cells)


def split_named(value: Any, column: str, origin: str) -> str:
    if (split := SPLITS.get(str(value).strip().lower())) is None:
        raise InputError(
            f"{origin}: {column!r} is {reprlib.repr(value)}, which names no split. Use one of "
            f"{', '.join(SPLITS)}. Further test sets are files of their own, under `tests`. "
            + IGNORE_SPLITS
        )
    return split


def _text_example(
    text: str, spans: tuple[Span, ...], label: str | None, origin: str, spec: TaskSpec
) -> Example:
    if not spans or spec.offsets == "characters":
        return Example.from_offsets(text, spans, label, origin)
    try:
        return Example(Sentence.from_spaced_text(text), spans, label, origin)
    except InputError as error:
        if not len(text.split()) < max(map(max, spans)) <= len(text):
            raise
        raise InputError(f"{error} If they count characters, set `offsets: characters`.") from None


def _integer(value: Any, column: str, origin: str) -> int:
    is_text = isinstance(value, str)
    # "3.0" is how pandas saves an integer, but "3.000" may be three thousand.
    whole = re.fullmatch(r"\s*([+-]?\d{1,9})(?:[.,]0{1,2})?\s*", value) if is_text else None
    if not whole:
        raise InputError(f"{origin}: {column!r} must be a whole number, not {reprlib.repr(value)}.")
    return int(whole[1])
