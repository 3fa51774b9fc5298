"""Where in a record its examples are.

A record usually holds one example. It holds several if it has a tag for each word, a list of
spans, a list of edge probing's `targets`, or the sentences of a minimal pair.
"""

import re
import reprlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from metaprobe.data.cells import as_text, printed_list
from metaprobe.data.example import Span, Unit, is_word_list
from metaprobe.data.labels import several_labels
from metaprobe.data.pairs import CLEAN, CORRUPT
from metaprobe.data.readers.records import Record
from metaprobe.data.readers.value_cells import values_in
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.errors import InputError

_SPAN_KEYS = (("start", "start_offset"), ("end", "end_offset"), ("label", "labels"))


class Part(NamedTuple):
    """One of a record's examples, before its cells are checked."""

    unit: Unit
    column: str  # of its text
    spans: tuple[Span, ...]
    label: Any
    counts_words: bool = True  # whether its spans count words, and not characters
    mention: str | None = None  # the words of its span, if the record spells them out


Layout = Callable[[Record, TaskSpec], list[Part]]


def layout_of(records: Sequence[Record], spec: TaskSpec) -> Layout:
    """The function that gives each record's parts. All the rows of a table have one shape."""
    layout = _shape_of(records, spec)
    unused = [role for role in spec.positions if role in spec.columns.named]
    if unused and layout is not _one_example and not spec.is_test:
        name = spec.column(unused[0])
        cause = "has positions in its labels" if records[0].has(name) else "has no such column"
        raise InputError(
            f"`columns.{unused[0]}` is {name!r}, but {spec.train} {cause}. Correct or remove it."
        )
    return layout


def _shape_of(records: Sequence[Record], spec: TaskSpec) -> Layout:
    first, label = records[0], spec.columns.label
    if spec.columns.corrupt:
        return _clean_and_corrupt
    if spec.contrast and (spec.labelled or not first.has("text")):
        return _contrasted
    text = first.get(named(first, "text", spec))
    if first.has("targets") and not first.has(label):
        return _edges
    cells = (_label_cell(record, spec) for record in records if record.has(label))
    lists = [cell for cell in cells if isinstance(cell, list)]
    if any(isinstance(item, list | dict) for cell in lists for item in cell):
        return _listed_spans
    has_index = first.has(named(first, "index", spec))
    if spec.unit == "token" and spec.offsets == "words" and not has_index:
        return _tagged_words
    may_be_tags = spec.unit is None and not spec.has_values and any(len(cell) > 1 for cell in lists)
    return _tagged_words if may_be_tags and is_word_list(text) else _one_example


def named(record: Record, role: str, spec: TaskSpec) -> str:
    """A role's column. New text to label may call it by the role's own name instead."""
    name = spec.column(role)
    return role if not (spec.labelled or record.has(name)) and record.has(role) else name


def _label_cell(record: Record, spec: TaskSpec) -> Any:
    if not spec.labelled and not record.has(spec.columns.label):
        return None
    cell = record.get(spec.columns.label)
    return cell if spec.target == "classes" else as_text(printed_list(cell))


def _contrasted(_: Record, spec: TaskSpec) -> list[Part]:
    return [Part("sentence", column, (), label) for label, column in spec.contrast.items()]


def _clean_and_corrupt(record: Record, spec: TaskSpec) -> list[Part]:
    columns = {CLEAN: spec.column("text"), CORRUPT: spec.column("corrupt")}
    if (text := record.get(columns[CLEAN])) and text == record.get(columns[CORRUPT]):
        raise InputError(f"{record.origin}: the two texts are the same. Change one, or remove it.")
    return [Part("sentence", column, (), label) for label, column in columns.items()]


def _one_example(record: Record, spec: TaskSpec) -> list[Part]:
    label = values_in(record, spec) if spec.has_values else _label_cell(record, spec)
    if isinstance(label, list):
        if len(label) > 1:
            tags = " If they are tags, with one for each word, set `unit: token`."
            raise InputError(several_labels(record.origin, label) + tags)
        label = label[0] if label else None
    names = [named(record, role, spec) for role in spec.positions]
    edges = [read_integer(record.get(name), name, record.origin) for name in names]
    if len(edges) == 1:
        edges.append(edges[0] + 1)
    spans = tuple(zip(edges[::2], edges[1::2], strict=True))
    return [
        Part(spec.task_unit, named(record, "text", spec), spans, label, spec.offsets == "words")
    ]


def _tagged_words(record: Record, spec: TaskSpec) -> list[Part]:
    text, tags = record.get(column := named(record, "text", spec)), _label_cell(record, spec)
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


def _listed_spans(record: Record, spec: TaskSpec) -> list[Part]:
    """An annotation tool's spans. They count characters, unless the text is a list of words."""
    text, spans = record.get(column := named(record, "text", spec)), _label_cell(record, spec)
    unit: Unit = "token" if spec.unit == "token" else "span"
    parts = []
    for given in spans if isinstance(spans, list) else filter(None, [spans]):
        fields = given.get("value", given) if isinstance(given, dict) else {}
        if isinstance(given, list):
            fields = dict(zip(("start", "end", "label"), given, strict=False))
        start, end, label = (_field(fields, keys) for keys in _SPAN_KEYS)
        if start is None or end is None:
            raise InputError(
                f"{record.origin}: {spec.columns.label!r} holds {reprlib.repr(given)}. Give each "
                "span as [start, end, label], or as an object with those keys. If the label is in "
                f"a nested field, name that under `columns`, as in {spec.columns.label}.0.value."
            )
        span = read_integer(start, "start", record.origin), read_integer(end, "end", record.origin)
        parts.append(Part(unit, column, (span,), label, isinstance(text, list), fields.get("text")))
    return parts


def _field(fields: Any, keys: tuple[str, ...]) -> Any:
    """The value of the first of these keys, out of its list if it is alone in one."""
    found = (fields[key] for key in keys if isinstance(fields, dict) and key in fields)
    value = as_text(next(found, None))
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _edges(record: Record, spec: TaskSpec) -> list[Part]:
    """The `targets` of edge probing (Tenney and others 2019): one or two spans, and a label."""
    column, targets, parts = named(record, "text", spec), record.get("targets"), []
    for number, target in enumerate(targets if isinstance(targets, list) else [targets], 1):
        given = target if isinstance(target, dict) else {}
        spans: list = [given.get("span1"), *([given["span2"]] if given.get("span2") else [])]
        if not all(isinstance(span, list) and len(span) == 2 for span in spans):
            raise InputError(
                f"{record.origin}: target {number} is {reprlib.repr(target)}. Give each of the "
                "`targets` a `span1`, and for a pair a `span2`, as [start, end], and a `label`. If "
                "they are not spans, name the column of labels under the task's `columns`."
            )
        edges: Any = [[read_integer(str(e), "span", record.origin) for e in span] for span in spans]
        label = _field(given, ("label",))
        unit: Unit = "span_pair" if len(spans) == 2 else "span"
        parts.append(Part(unit, column, tuple(map(tuple, edges)), label, spec.offsets == "words"))
    return parts


def read_integer(value: Any, column: str, origin: str) -> int:
    is_text = isinstance(value, str)
    # "3.0" is how pandas saves an integer, but "3.000" may be three thousand.
    whole = re.fullmatch(r"\s*([+-]?\d{1,9})(?:[.,]0{1,2})?\s*", value) if is_text else None
    if not whole:
        raise InputError(f"{origin}: {column!r} must be a whole number, not {reprlib.repr(value)}.")
    return int(whole[1])
