"""Vectors saved as text, with a row of numbers on each line."""

import re
from pathlib import Path

import numpy as np

from metaprobe.data.readers.text import filled_lines
from metaprobe.foundation.errors import InputError

SAVE_BARE = "With pandas, save with `to_csv(header=False, index=False)`."


def read_number_rows(
    path: Path, encoding: str | None = None, numbering: str | None = None
) -> np.ndarray:
    """White space, commas or semicolons may stand between the numbers.

    `numbering` says whether the "rows", the "columns", "both" or "none" have numbers to leave out.
    """
    rows: list[np.ndarray] = []
    first_origin, first_row, first_column = "", [""], []
    lines = filled_lines(path, encoding)
    for origin, line in lines[1:] if numbering in ("columns", "both") else lines:
        if not (line := line.replace('"', "").rstrip(",; ")):  # as a spreadsheet leaves them
            continue
        # Where semicolons or bare white space separate the numbers, a comma may be a decimal one.
        separator = ";" if ";" in line else "," if not re.search(r"[^,\s]\s+[^,\s]", line) else None
        cells = line.split(separator)[1 if numbering in ("rows", "both") else 0 :]
        try:
            rows.append(np.array(cells, dtype=np.float64))
        except ValueError as error:
            raise InputError(
                f"{origin}: {error}. Give only numbers, with a decimal point, and no header or "
                f"row numbers. {SAVE_BARE} Or say what is numbered, as in `numbering: both`."
            ) from None
        if len(cells) != len(rows[0]):
            raise InputError(
                f"{origin}: there are {len(cells)} numbers, not {len(rows[0])}. Give rows of one "
                f"length, with no header. {SAVE_BARE}"
            )
        if len(rows) == 1:
            first_origin, first_row = origin, cells
        first_column.append(cells[0])
    matrix = np.array(rows)
    if len(matrix) > 1 and numbering is None:
        _refuse_numbering(first_row, matrix[1:], f"{first_origin} looks like a header of", "column")
        _refuse_numbering(
            first_column, matrix[:, 1:], f"{path}: the first column looks like", "row"
        )
    return matrix


def _refuse_numbering(cells: list[str], rest: np.ndarray, suspicion: str, kind: str) -> None:
    """Refuse a row or column that may only number the others."""
    if not rest.size or len(cells) < 3 or not all(cell.strip().isdecimal() for cell in cells):
        return
    numbers = list(map(int, cells))
    counts_up = numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    stands_out = bool((rest % 1 != 0).any())  # whole numbers among fractions
    # A table that was shuffled or filtered keeps its old row numbers, which are still distinct.
    if counts_up or (stands_out and len(set(numbers)) == len(numbers)):
        raise InputError(
            f"{suspicion} {kind} numbers ({', '.join(cells[:3])}, …), not data. Remove it, or set "
            f"the task's `numbering: {kind}s`. {SAVE_BARE} If it is data, set `numbering: none`, "
            "or write its numbers with a decimal point."
        )
