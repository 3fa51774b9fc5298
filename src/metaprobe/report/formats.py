"""Tables as TSV and LaTeX, in which users' text stays text."""

import csv
import io
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

ROUNDING = 1e-12  # a number that is nearer to 0 than this is the rounding error of a 0

SMALLEST_P = 0.001

# Some importers end a cell at a tab or a line break even inside quotes, so those count as starts.
_FORMULA = re.compile(r"^(?=\s*[=+\-@]|[\t\r])|(?<=[\t\r\n])(?= *[=+\-@])")
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\\": r"\textbackslash{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
    **{"[": "{[}", "]": "{]}", "*": "{*}"},  # after \\ these would be its arguments
    **dict.fromkeys(map(chr, [*range(32), 0x7F, 0x85, 0x2028, 0x2029]), " "),
}


def to_tsv(table: pd.DataFrame, delimiter: str = "\t") -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    rows = (table.columns, *table.itertuples(index=False))
    return "".join(_tsv_row(cells, delimiter) for cells in rows)


def _tsv_row(cells: Any, delimiter: str) -> str:
    # The csv module quotes only the line breaks that are in its terminator, so give it both.
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter, lineterminator="\r\n").writerow(map(_tsv_cell, cells))
    return line.getvalue().removesuffix("\r\n") + "\n"


def _tsv_cell(value: Any) -> Any:
    if isinstance(value, list | np.ndarray):
        value = ", ".join(map(str, value))
    if isinstance(value, str):
        return _FORMULA.sub("'", value)
    if pd.isna(value):
        return ""
    return f"{value:.6g}" if isinstance(value, float | np.floating) else value


def to_latex(table: pd.DataFrame, caption: str, headings: Sequence[str] = ()) -> str:
    """A `tabular` that needs the booktabs package."""

    def row(cells: Any) -> str:
        return " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in cells) + r" \\"

    alignment = "".join("r" if is_numeric(table[column]) else "l" for column in table)
    lines = [
        f"% {caption}",
        r"% This needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        row(headings or map(heading, table.columns)),
        r"\midrule",
        *map(row, shown_cells(table)),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def heading(column: Any) -> str:
    return str(column).replace("_", " ")


def shown_cells(table: pd.DataFrame) -> list[list[str]]:
    """Each row as a reader sees it."""
    styles = [_p_value if column == "p_value" else display for column in table]
    rows = table.itertuples(index=False)
    return [[style(cell) for style, cell in zip(styles, row, strict=True)] for row in rows]


def _p_value(value: float) -> str:
    return f"<{SMALLEST_P}" if value < SMALLEST_P else display(value)


def display(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if pd.isna(value):
        return ""
    if not isinstance(value, float):
        return str(value)
    if abs(value) < ROUNDING:
        return "0"
    if abs(value) < 0.01:
        return np.format_float_positional(value, 2, fractional=False)
    return f"{value:.{3 if abs(value) < 1 else 2 if abs(value) < 1000 else 0}f}"
