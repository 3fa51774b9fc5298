"""CSV and TSV files as records, with or without a header."""

import csv
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal, NamedTuple

from metaprobe.data.cells import Quoted
from metaprobe.data.readers.headers import HEADER_SEARCH, Row, best_header, numbered_header, records
from metaprobe.data.readers.records import Record
from metaprobe.data.readers.text import MAX_LINE, place, read_lines
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.errors import InputError

DELIMITERS = ",\t;|"

# How a quote is written inside a quoted cell: twice, or after a backslash, as R writes it.
Quoting = Literal["doubled", "escaped", "none"]


class _Layout(NamedTuple):
    delimiter: str
    header: list[str]
    skipped: int  # lines before the first row


def delimited_rows(path: Path, spec: TaskSpec) -> Iterator[Record]:
    lines = read_lines(path, spec.encoding, with_ends=True)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    if not lines:
        raise InputError(f"{path} is empty. It needs rows with the columns {spec.wanted_columns}.")
    layout = (_find_header if spec.header else _number_columns)(path, lines, spec)
    header_place = place(path, layout.skipped) if spec.header else None
    readings, errors = {}, {}
    for quoting in _possible_quotings(lines, layout, spec.quoted):
        try:
            rows = _split_rows(path, lines, layout, quoting)
            rows = _without_row_names(rows, layout.header) if spec.header else rows
            readings[quoting] = records(rows, layout.header, header_place, layout.delimiter)
        except InputError as error:
            errors[quoting] = error
    if not readings:
        raise errors.get("none") or errors["doubled"]
    found = next(iter(readings.values()))
    if len(found) != len(plain := readings.get("none", found)):
        raise InputError(
            f"{path} has {len(found)} rows if its quotes enclose cells, and "
            f"{len(plain)} if they are plain text. Set the task's `quoted`."
        )
    return iter(found)


def _possible_quotings(lines: list[str], layout: _Layout, quoted: bool | None) -> list[Quoting]:
    """The likeliest is first. Spreadsheets quote the cells of a TSV file; most corpora do not."""
    if quoted is False:
        return ["none"]
    found: list[Quoting] = ["doubled"]
    if any('\\"' in line for line in lines):
        found.append("escaped")
    has_quoted_header = layout.skipped and lines[layout.skipped - 1].startswith('"')
    if quoted is None and layout.delimiter == "\t" and not has_quoted_header:
        found.append("none")
    return found


def _find_header(path: Path, lines: list[str], spec: TaskSpec) -> _Layout:
    """A cell of the header may hold a line break, like any other."""
    layouts, candidates = [], []
    for start, line in enumerate(lines[:HEADER_SEARCH]):
        for delimiter in DELIMITERS if line.strip() else "":
            following = lines[start : start + HEADER_SEARCH]
            reader = csv.reader(following, delimiter=delimiter, skipinitialspace=True)
            cells, count = next(reader), reader.line_num
            if count > 1 and "".join(following[:count]).count('"') % 2:  # a quote is never closed
                cells, count = _cells(line, delimiter), 1
            layouts.append(_Layout(delimiter, cells, start + count))
            candidates.append((place(path, start + 1), cells))
    if not candidates:
        raise InputError(
            f"{path} starts with empty lines. It needs a header with {spec.wanted_columns}."
        )
    layout = layouts[best_header(candidates, spec)]
    if len(layout.header) == 1 and spec.file_format == "tsv":  # so a comma is part of the text
        return layout._replace(delimiter="\t")
    return layout


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line.rstrip("\r\n")], delimiter=delimiter, skipinitialspace=True))


def _number_columns(path: Path, lines: list[str], spec: TaskSpec) -> _Layout:
    """The delimiter that splits most lines alike, and a number for each column that it gives."""
    sample = [line for line in lines if line.strip()][:HEADER_SEARCH]

    def usual(delimiter: str) -> tuple[int, int]:
        """The commonest number of cells in a line, and how many lines have it."""
        quoting: Any = csv.QUOTE_NONE if delimiter == "\t" else csv.QUOTE_MINIMAL
        rows = csv.reader(sample, delimiter=delimiter, quoting=quoting)
        return Counter(map(len, rows)).most_common(1)[0]

    # Sentences hold commas and semicolons, but no tabs. One column alone has no delimiter.
    splitting = [one for one in DELIMITERS if usual(one)[0] > 1] or ["\t"]
    delimiter = "\t" if "\t" in splitting else max(splitting, key=lambda one: usual(one)[1])
    header = numbered_header(str(path), usual(delimiter)[0], _cells(sample[0], delimiter), spec)
    return _Layout(delimiter, header, 0)


def _split_rows(path: Path, lines: list[str], layout: _Layout, quoting: Quoting) -> list[Row]:
    """The place and cells of each row that is not blank."""
    own = lines[layout.skipped :]
    text, starts = "".join(own), list(accumulate(map(len, own), initial=0))
    reader = csv.reader(
        (line.replace('\\"', '""') for line in own) if quoting == "escaped" else own,
        delimiter=layout.delimiter,
        quoting=csv.QUOTE_NONE if quoting == "none" else csv.QUOTE_MINIMAL,
        strict=True,
    )
    rows: list[Row] = []
    while True:
        origin, start = place(path, layout.skipped + reader.line_num + 1), starts[reader.line_num]
        try:
            cells = next(reader, None)
        except csv.Error as error:
            raise InputError(
                f"{origin}: the quotes do not pair up ({error}). Double each quote inside a "
                "quoted cell, or set `quoted: false` if quotes are plain text."
            ) from None
        if cells is None:
            return rows
        if "".join(cells).strip():
            rows.append((origin, cells if quoting == "none" else _marked(cells, text, start)))


def _marked(cells: list[str], text: str, start: int) -> list[str]:
    """The cells of the row at `start`, with those that stand in quotes there as `Quoted`."""
    marked: list[str] = []
    for cell in cells:
        if text.startswith('"', start):
            marked.append(Quoted(cell))
            start += len(cell) + cell.count('"') + 3
        else:
            marked.append(text[start : start + len(cell)])
            start += len(cell) + 1
    return marked


def _without_row_names(rows: list[Row], header: list[str]) -> list[Row]:
    """R's `write.table` starts each row with a name of its own, and leaves it out of the header."""
    has_one_more = all(len(cells) == len(header) + 1 for _, cells in rows)
    names = [cells[0] for _, cells in rows]
    are_names = all(name.isdecimal() for name in names) and len(set(names)) == len(rows) > 1
    if has_one_more and are_names and any(cells[-1].strip() for _, cells in rows):
        return [(origin, cells[1:]) for origin, cells in rows]
    return rows
