"""CSV, TSV and JSON Lines files with named columns."""

import csv
import json
import re
import reprlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metaprobe.data.example import MISSING, Example, Sentence, Span
from metaprobe.data.text import MAX_LINE, filled_lines, place, read_lines
from metaprobe.errors import InputError, suggest

if TYPE_CHECKING:
    from metaprobe.data.spec import TaskSpec

DELIMITERS = ",\t;|"
HEADER_SEARCH = 30  # lines in which the header must stand
TOO_DEEP = "the JSON is nested too deeply to read. Save flat records."

Row = tuple[str, list[Any]]  # a place, and the value of each wanted column


def read_table(path: Path, spec: "TaskSpec") -> list[Example]:
    names = [getattr(spec.columns, role) for role in spec.roles]
    if spec.file_format == "jsonl":
        rows = _json_rows(path, names, spec.encoding)
    else:
        rows = _delimited_rows(path, names, spec)
    return [_example(origin, values, names, spec) for origin, values in rows]


def _example(origin: str, values: list[Any], names: list[str], spec: "TaskSpec") -> Example:
    text, label, *positions = values
    if label is None or (isinstance(label, str) and not label.strip()):
        if MISSING not in spec.ignore_labels:
            raise InputError(
                f"{origin}: the label is empty. Fill it in, or leave out all such rows with "
                "`ignore_labels: [null]`."
            )
        label = MISSING
    if isinstance(label, bool):
        label = json.dumps(label)
    if not isinstance(label, str):
        raise InputError(f"{origin}: {names[1]!r} must be one label, not {reprlib.repr(label)}.")
    edges = [_integer(*cell, origin) for cell in zip(positions, names[2:], strict=True)]
    if len(edges) == 1:
        edges.append(edges[0] + 1)
    spans: tuple[Span, ...] = tuple(zip(edges[::2], edges[1::2], strict=True))

    if spec.offsets == "words" and is_word_list(text):
        return Example(Sentence.from_words(text), spans, label, origin)
    if not isinstance(text, str):
        raise InputError(f"{origin}: {names[0]!r} must be text, or words with `offsets: words`.")
    if not spec.strips:
        return _text_example(text, spans, label, origin, spec)
    if not spans:
        kept = text.strip()
    else:  # character offsets count from the start of the cell
        kept = text.rstrip() if spec.offsets == "characters" else " ".join(text.split())
    example = _text_example(kept, spans, label, origin, spec)
    trimmed = text[len(text.rstrip()) :]
    return replace(example, trimmed=trimmed) if trimmed else example


def _text_example(
    text: str, spans: tuple[Span, ...], label: str, origin: str, spec: "TaskSpec"
) -> Example:
    if not spans or spec.offsets == "characters":
        return Example.from_offsets(text, spans, label, origin)
    try:
        return Example(Sentence.from_spaced_text(text), spans, label, origin)
    except InputError as error:
        if not len(text.split()) < max(map(max, spans)) <= len(text):
            raise
        raise InputError(f"{error} If they count characters, set `offsets: characters`.") from None


def is_word_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(word, str) and word for word in value)


def _integer(value: Any, column: str, origin: str) -> int:
    is_text = isinstance(value, str)
    # "3.0" is how pandas saves an integer, but "3.000" may be three thousand.
    whole = re.fullmatch(r"\s*([+-]?\d{1,9})(?:[.,]0{1,2})?\s*", value) if is_text else None
    if not whole:
        raise InputError(f"{origin}: {column!r} must be a whole number, not {reprlib.repr(value)}.")
    return int(whole[1])


def _fold(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def _locate(header: Sequence[str], names: list[str], origin: str) -> list[int]:
    """The position of each wanted column, whatever its case and spacing."""
    positions = []
    for name in names:
        found = [i for i, cell in enumerate(header) if _fold(cell) == _fold(name)]
        if len(found) > 1:
            raise InputError(f"{origin}: {len(found)} columns are named {name!r}. Rename one.")
        if not found:
            raise InputError(
                f"{origin}: there is no column {name!r}. {suggest(name, header[:30])} "
                "Name the right one under the task's `columns`."
            )
        positions += found
    return positions


def _json_rows(path: Path, names: list[str], encoding: str | None) -> Iterator[Row]:
    for origin, line in filled_lines(path, encoding):
        try:
            # Numbers stay as written, so that the labels 1 and 1.0 remain distinct.
            record = json.loads(line, parse_int=str, parse_float=str)
        except RecursionError:
            raise InputError(f"{origin}: {TOO_DEEP}") from None
        except ValueError as error:
            raise InputError(
                f"{origin}: this is not a JSON object ({error}). Put one on each line."
            ) from None
        if not isinstance(record, dict):
            raise InputError(f"{origin}: this is not a JSON object. Put one on each line.")
        values = list(record.values())
        yield origin, [values[i] for i in _locate(list(record), names, origin)]


def _delimited_rows(path: Path, names: list[str], spec: "TaskSpec") -> Iterator[Row]:
    lines = read_lines(path, spec.encoding)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    first, delimiter, header = _find_header(path, lines, names)
    positions = _locate(header, names, place(path, first))

    def split(quoted: bool) -> list[tuple[str, list[str]]]:
        return _split_rows(path, lines[first:], first, delimiter, header, quoted)

    if spec.quoted is not None or delimiter != "\t":
        rows = split(spec.quoted is not False)
    else:
        # Spreadsheets quote the cells of a TSV file; most corpora do not.
        readings, errors = [], []
        for quoted in (True, False):
            try:
                readings.append(split(quoted))
            except InputError as error:
                errors.append(error)
        if not readings:
            raise errors[-1]
        rows = readings[0]
        if len(rows) != len(readings[-1]):
            raise InputError(
                f"{path} has {len(rows)} rows if its quotes enclose cells, and "
                f"{len(readings[-1])} if they are plain text. Set the task's `quoted`."
            )
    for origin, cells in rows:
        yield origin, [cells[i] for i in positions]


def _find_header(path: Path, lines: list[str], names: list[str]) -> tuple[int, str, list[str]]:
    """The number, delimiter and cells of the first line that names the most wanted columns."""
    wanted = {_fold(name) for name in names}
    candidates = [
        (number, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
        for number, line in enumerate(lines[:HEADER_SEARCH], 1)
        for delimiter in DELIMITERS
        if line.strip()
    ]
    if not candidates:
        raise InputError(f"{path} is empty. It needs a header with the columns {names}.")
    return max(
        candidates,
        key=lambda found: (len(wanted & set(map(_fold, found[2]))), len(found[2]) > 1),
    )


def _split_rows(
    path: Path, lines: list[str], skipped: int, delimiter: str, header: list[str], quoted: bool
) -> list[tuple[str, list[str]]]:
    reader = csv.reader(
        (line + "\n" for line in lines),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        strict=True,
    )
    width = max(i for i, name in enumerate(header, 1) if name.strip())
    rows: list[tuple[str, list[str]]] = []
    while True:
        origin = place(path, skipped + reader.line_num + 1)
        try:
            cells = next(reader, None)
        except csv.Error as error:
            raise InputError(
                f"{origin}: the quotes do not pair up ({error}). Double each quote inside a "
                "quoted cell, or set `quoted: false` if quotes are plain text."
            ) from None
        if cells is None:
            return rows
        if not "".join(cells).strip():
            continue
        if len(cells) < width or "".join(cells[len(header) :]).strip():
            raise InputError(
                f"{origin}: the header has {width} cells, and this row {len(cells)}. Fill in every "
                f"cell, quote any that holds {delimiter!r}, and remove lines that are not rows."
            )
        if cells[:width] == header[:width]:
            raise InputError(f"{origin}: the header is repeated. Remove this line.")
        rows.append((origin, cells))
