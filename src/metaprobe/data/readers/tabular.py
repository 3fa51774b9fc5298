"""Examples from the records of a table, whichever format it is in."""

import json
import reprlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from metaprobe.data import conversations
from metaprobe.data.cells import Quoted
from metaprobe.data.dataset import Dataset
from metaprobe.data.example import MISSING, Example, Sentence, is_word_list
from metaprobe.data.offsets import Marked, after_emoji, fitting_count, from_utf16
from metaprobe.data.pairs import pair_cells
from metaprobe.data.prompts import TEXT, TEXT_PAIR, columns_in, require_bare_conversation
from metaprobe.data.readers import arrow_rows, delimited, json_rows, line_rows, workbook
from metaprobe.data.readers.annotations import accepted
from metaprobe.data.readers.layouts import Part, layout_of, named
from metaprobe.data.readers.records import SPLIT_COLUMN, Record
from metaprobe.data.readers.spert import read_spert
from metaprobe.data.readers.split_column import follows_split_column, split_named
from metaprobe.data.readers.word_rows import in_sentences
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.errors import InputError, Note, suggest

ROWS: dict[str, Callable[[Path, TaskSpec], Iterator[Record]]] = {
    "csv": delimited.delimited_rows,
    "tsv": delimited.delimited_rows,
    "xlsx": workbook.workbook_rows,
    "jsonl": json_rows.json_lines,
    "json": json_rows.json_array,
    "parquet": arrow_rows.parquet_rows,
    "arrow": arrow_rows.arrow_rows,
    "fasttext": line_rows.fasttext_rows,
    "lines": line_rows.plain_rows,
}


def read_table(path: Path, spec: TaskSpec) -> Iterable[Example] | Dataset:
    records = list(ROWS[spec.file_format](path, spec))
    if not records:
        return []
    if spec.file_format == "json" and _is_spert(records[0], spec):
        return read_spert(path, spec)
    spec, notes = _fitted_to(records, spec)
    if label := spec.file_label:
        records = [record.with_cell(spec.columns.label, Quoted(label)) for record in records]
    records, left_out = accepted(records, spec)
    unit, examples = _read_records(records, spec)
    if not spec.header and spec.labelled and not spec.target:
        _refuse_possible_header(examples)
    return Dataset.from_examples(unit, examples).with_notes(notes + left_out)


def table_examples(path: Path, spec: TaskSpec) -> list[Example]:
    """The examples of a table whose unit is known."""
    return _read_records(list(ROWS[spec.file_format](path, spec)), spec)[1]


def _read_records(records: list[Record], spec: TaskSpec) -> tuple[str, list[Example]]:
    """The table's unit, and its examples."""
    if not records:
        return spec.task_unit, []
    records = in_sentences(records, spec)
    layout, unit = layout_of(records, spec), spec.unit
    rows = [(record, layout(record, spec)) for record in records]
    examples: list[Example] = []
    for record, parts in _in_code_points(rows, spec):
        for part in parts:
            if part.unit != (unit := unit or part.unit):
                raise InputError(
                    f"{record.origin}: this is an example of the unit {part.unit}, and the task's "
                    f"is {unit}. Set `unit` to match, and give every row the same shape."
                )
        examples += _examples(record, parts, spec)
    return unit or "sentence", examples


def _is_spert(first: Record, spec: TaskSpec) -> bool:
    """Whether a record has SpERT's keys, and not the columns that the task would otherwise read."""
    own = spec.column(spec.positions[0] if spec.positions else "text")
    has_keys = first.has("tokens") and first.has("entities")
    return has_keys and spec.unit != "token" and not first.has(own)


def _fitted_to(records: list[Record], spec: TaskSpec) -> tuple[TaskSpec, list[Note]]:
    """The settings, with the columns that this file turns out to have; and notes on that."""
    first, columns, notes = records[0], spec.columns, []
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
    if spec.is_test and columns.id and not first.has(columns.id):
        columns = columns.model_copy(update={"id": None})
    if spec.column(TEXT) == TEXT and not first.has(TEXT):
        found = next(filter(first.has, conversations.COLUMNS), TEXT)
        columns = columns.model_copy(update={TEXT: found})
    splits = (record.get(SPLIT_COLUMN) for record in records if record.has(SPLIT_COLUMN))
    has_splits = (first.has(SPLIT_COLUMN) or spec.splits) and not columns.corrupt
    if has_splits and follows_split_column(spec, splits):
        columns = columns.model_copy(update={"split": SPLIT_COLUMN})
    return spec.model_copy(update={"columns": columns}), notes


def _refuse_possible_header(examples: list[Example]) -> None:
    labels = [example.label for example in examples]
    if len(labels) < 5 or labels.count(labels[0]) > 1:
        return
    if len((first := examples[0]).sentence.words) <= 3:
        raise InputError(
            f"{first.origin} may be a header: its text is {first.sentence.text!r}, and no other "
            f"row has the label {first.label!r}. If so, remove `header: false`, and name the "
            "`columns`. If it is an example, set `target: classes`."
        )


def _in_code_points(
    rows: list[tuple[Record, list[Part]]], spec: TaskSpec
) -> list[tuple[Record, list[Part]]]:
    """The rows, with any offsets that count UTF-16 units counted as Python does."""

    def counts_characters(record: Record, part: Part) -> bool:
        return not part.counts_words and isinstance(record.get(part.column), str)

    marked = [
        Marked(record.origin, record.get(part.column), span, (part.mention, *record.values))
        for record, parts in rows
        for part in parts
        if counts_characters(record, part)
        for span in part.spans
    ]
    count = spec.offsets if spec.offsets in ("code_points", "utf16") else fitting_count(marked)
    if count is None:
        (origin, text, span, _), other = after_emoji(marked)[0]
        raise InputError(
            f"{origin}: the span follows an emoji or a like character, and is "
            f"{text[slice(*span)]!r} as Python counts, but {text[slice(*other)]!r} as JavaScript "
            "counts. Set `unit`, and `offsets: code_points` for the first or `offsets: utf16` for "
            "the second."
        )

    def converted(record: Record, part: Part) -> Part:
        if count == "code_points" or not counts_characters(record, part):
            return part
        text = record.get(part.column)
        return part._replace(spans=tuple(from_utf16(text, span) for span in part.spans))

    return [(record, [converted(record, part) for part in parts]) for record, parts in rows]


def _examples(record: Record, parts: list[Part], spec: TaskSpec) -> Iterator[Example]:
    """Parts that are words of one text share it, so that a long text is read only once."""
    first = None
    for part in parts:
        counts_words = bool(part.spans) and part.counts_words
        if first and counts_words and max(map(max, part.spans)) <= len(first.sentence.words):
            yield replace(first, targets=part.spans, label=_label(part.label, first.origin, spec))
        else:
            yield (first := _example(record, part, spec))


def _example(record: Record, part: Part, spec: TaskSpec) -> Example:
    origin, text, columns = record.origin, record.get(part.column), spec.columns
    label = _label(part.label, origin, spec)
    names = {name: name for name in spec.prompt.other_columns}
    if columns.text_pair:
        names = {TEXT_PAIR: named(record, TEXT_PAIR, spec), **names}
    cells = {role: _cell(record, name) for role, name in names.items()}
    extras: dict[str, Any] = {}
    if cells:
        extras["others"] = tuple((role, _trimmed(cell, spec)) for role, cell in cells.items())
    if messages := conversations.read_conversation(text, origin):
        require_bare_conversation(origin, spec.prompt, bool(part.spans or cells))
        example = Example.from_messages(messages, label, origin)
    elif part.counts_words and is_word_list(text):
        example = Example(Sentence.from_words(text), part.spans, label, origin)
    elif isinstance(text, str):
        example = _text_example(text, part, label, origin, spec)
        cells[TEXT] = text
    else:
        raise InputError(
            f"{origin}: {part.column!r} must be text, a list of messages, or words with "
            f"`offsets: words`, not {reprlib.repr(text)}."
        )
    changed = {role: cell for role, cell in cells.items() if _trimmed(cell, spec) != cell}
    if changed and spec.strip is None and not part.spans:
        extras["trimmed"] = tuple((role, *_outer_space(cell)) for role, cell in changed.items())
    if columns.corrupt:
        answers = record.get(columns.answer), record.get(columns.wrong)
        spans = {name: record.get(name) for name in columns.spans}
        extras["answer_columns"] = pair_cells(*answers, spans, origin)
    if columns.group or spec.contrast or columns.corrupt:
        extras["group"] = _group(record, columns.group) if columns.group else origin
    if names_in_answers := spec.answer_columns:
        cells = {name: _trimmed(_cell(record, name), spec) for name in names_in_answers}
        extras["answer_columns"] = json.dumps(cells)
    if columns.id:
        extras["id"] = _cell(record, columns.id).strip()
    if columns.split:
        extras["split"] = split_named(record.get(columns.split), columns.split, origin, spec)
    return replace(example, **extras) if extras else example


def _strips(cell: str, spec: TaskSpec) -> bool:
    return bool(spec.strip) if isinstance(cell, Quoted) else spec.strips


def _trimmed(cell: str, spec: TaskSpec) -> str:
    return cell.strip() if _strips(cell, spec) else str(cell)


def _outer_space(cell: str) -> tuple[str, str]:
    start = len(cell) - len(cell.lstrip())
    return cell[:start], cell[max(start, len(cell.rstrip())) :]


def _label(label: Any, origin: str, spec: TaskSpec) -> str | None:
    if _is_missing_in_r(label, spec):
        if spec.labelled and MISSING not in spec.ignored:
            raise InputError(
                f"{origin}: the label is NA without quotes, which is how R writes a missing value. "
                "Leave out all such rows with `ignore_labels: [null]`. If it is a class, put it in "
                "quotes, or set `ignore_labels: []`."
            )
        label = None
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
        raise InputError(
            f"{origin}: {spec.columns.label!r} must be one label, not {reprlib.repr(label)}."
        )
    return label


def _is_missing_in_r(label: Any, spec: TaskSpec) -> bool:
    is_bare = type(label) is str and label.strip() == "NA" and spec.file_format in ("csv", "tsv")
    return is_bare and spec.ignore_labels != [] and "NA" not in spec.ignored


def _cell(record: Record, column: str) -> str:
    value = record.get(column)
    value = " ".join(value) if is_word_list(value) else value
    if not isinstance(value, str):
        raise InputError(f"{record.origin}: {column!r} must be text, not {reprlib.repr(value)}.")
    return value


def _group(record: Record, column: str) -> str:
    group = record.get(column)
    if not isinstance(group, str) or not group.strip():
        raise InputError(
            f"{record.origin}: {column!r} must name the row's group, and is {reprlib.repr(group)}. "
            "Give a row that belongs to no group a name of its own."
        )
    return group.strip()


def _text_example(cell: str, part: Part, label: str | None, origin: str, spec: TaskSpec) -> Example:
    spans = part.spans
    if not spans:
        return Example.from_offsets(_trimmed(cell, spec), spans, label, origin)
    if not part.counts_words:  # character offsets count from the start of the cell
        text = cell.rstrip() if _strips(cell, spec) else str(cell)
        return Example.from_offsets(text, spans, label, origin)
    text = " ".join(cell.split()) if _strips(cell, spec) else str(cell)
    try:
        return Example(Sentence.from_spaced_text(text), spans, label, origin)
    except InputError as error:
        if not len(text.split()) < max(map(max, spans)) <= len(text):
            raise
        raise InputError(f"{error} If they count characters, set `offsets: characters`.") from None
