"""Finding the header among rows of cells, for delimited files and workbooks alike."""

from collections.abc import Sequence

from metaprobe.data import conversations
from metaprobe.data.readers.records import Record, fold
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.errors import InputError, MissingColumn, suggest

HEADER_SEARCH = 30  # lines in which the header must stand

Row = tuple[str, list[str]]  # a place and its cells


def best_header(candidates: Sequence[Row], spec: TaskSpec) -> int:
    """The index of the first candidate that names the most wanted columns."""
    names = spec.wanted_columns
    wanted = {*map(fold, names), *(conversations.COLUMNS if "text" in names else ())}
    scores = [(len(wanted & set(map(fold, cells))), len(cells) > 1) for _, cells in candidates]
    best = scores.index(max(scores))
    origin, header = candidates[best]
    absent = [name for name in names if fold(name) not in map(fold, header)]
    if not scores[best][0] or any(name.isdecimal() for name in absent):
        raise MissingColumn(
            f"{origin}: there is no column {absent[0]!r}. {suggest(absent[0], header[:30])}",
            " If the file has no header, set `header: false`, and number the columns from 1.",
        )
    return best


def numbered_header(source: str, width: int, first_row: list[str], spec: TaskSpec) -> list[str]:
    """The names of the columns of a table that has no header."""
    header = [str(number) for number in range(1, width + 1)]
    required = spec.wanted_columns if spec.labelled else []
    if wrong := [
        name
        for name in required
        if name not in header and name not in (spec.columns.group, spec.columns.id)
    ]:
        raise InputError(
            f"{source} has no header and {width} column(s), so there is no column {wrong[0]!r}. "
            f"Number them from 1, as in `columns: {{text: {width}, label: 1}}`. Its first row is "
            f"{first_row[:10]}."
        )
    return header


def records(
    rows: Sequence[Row], header: list[str], header_place: str | None, delimiter: str = ""
) -> list[Record]:
    """Each row must have a cell under each name. `header_place` is None for numbered columns."""
    width = max(i for i, name in enumerate(header, 1) if name.strip())
    for origin, cells in rows:
        if len(cells) < width or "".join(cells[len(header) :]).strip():
            raise InputError(
                f"{origin}: the {'header' if header_place else 'table'} has {width} cells, and "
                f"this row {len(cells)}. Fill in every cell, quote any that holds {delimiter!r}, "
                "and remove lines that are not rows."
            )
        if header_place and cells[:width] == header[:width]:
            raise InputError(f"{origin}: the header is repeated. Remove this line.")
    names = tuple(header[:width])
    return [Record(origin, names, cells[:width], header_place) for origin, cells in rows]
