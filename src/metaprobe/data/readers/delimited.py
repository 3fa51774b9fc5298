"""CSV and TSV files as records, with or without a header."""

import csv
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from metaprobe.data.readers.records import Record, fold
from metaprobe.data.readers.text import MAX_LINE, place, read_lines
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.errors import InputError, MissingColumn, suggest

DELIMITERS = ",\t;|"
HEADER_SEARCH = 30  # lines in which the header must stand


def delimited_rows(path: Path, spec: TaskSpec) -> Iterator[Record]:
    lines, names = read_lines(path, spec.encoding), spec.wanted_columns
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    if not lines:
        raise InputError(f"{path} is empty. It needs rows with the columns {names}.")
    if spec.header:
        skipped, delimiter, header = _find_header(path, lines, names)
        if len(header) == 1 and spec.file_format == "tsv":  # so a comma is part of the text
            delimiter = "\t"
    else:
        skipped, (delimiter, header) = 0, _number_columns(path, lines, spec)

    def split(quoted: bool) -> list[tuple[str, list[str]]]:
        return _split_rows(path, lines, skipped, delimiter, header, quoted)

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
        yield Record(origin, tuple(header), cells, place(path, skipped) if skipped else None)


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _find_header(path: Path, lines: list[str], names: list[str]) -> tuple[int, str, list[str]]:
    """The number, delimiter and cells of the first line that names the most wanted columns."""
    wanted = {fold(name) for name in names}
    candidates = [
        (number, delimiter, _cells(line, delimiter))
        for number, line in enumerate(lines[:HEADER_SEARCH], 1)
        for delimiter in DELIMITERS
        if line.strip()
    ]
    if not candidates:
        raise InputError(f"{path} starts with empty lines. It needs a header with {names}.")
    number, delimiter, header = max(
        candidates,
        key=lambda found: (len(wanted & set(map(fold, found[2]))), len(found[2]) > 1),
    )
    absent = [name for name in names if fold(name) not in map(fold, header)]
    if len(absent) == len(names) or any(name.isdecimal() for name in absent):
        raise MissingColumn(
            f"{place(path, number)}: there is no column {absent[0]!r}. "
            + suggest(absent[0], header[:30]),
            " If the file has no header, set `header: false`, and number the columns from 1.",
        )
    return number, delimiter, header


def _number_columns(path: Path, lines: list[str], spec: TaskSpec) -> tuple[str, list[str]]:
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
    width = usual(delimiter)[0]
    header = [str(number) for number in range(1, width + 1)]
    required = spec.wanted_columns if spec.labelled else []
    if wrong := [name for name in required if name not in header and name != spec.columns.group]:
        raise InputError(
            f"{path} has no header and {width} column(s), so there is no column {wrong[0]!r}. "
            f"Number them from 1, as in `columns: {{text: {width}, label: 1}}`. Its first row is "
            f"{_cells(sample[0], delimiter)[:10]}."
        )
    return delimiter, header


def _split_rows(
    path: Path, lines: list[str], skipped: int, delimiter: str, header: list[str], quoted: bool
) -> list[tuple[str, list[str]]]:
    """The place and cells of each row after the first `skipped` lines."""
    reader = csv.reader(
        (line + "\n" for line in lines[skipped:]),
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
                f"{origin}: the {'header' if skipped else 'table'} has {width} cells, and this row "
                f"{len(cells)}. Fill in every cell, quote any that holds {delimiter!r}, and remove "
                "lines that are not rows."
            )
        if skipped and cells[:width] == header[:width]:
            raise InputError(f"{origin}: the header is repeated. Remove this line.")
        rows.append((origin, cells))
