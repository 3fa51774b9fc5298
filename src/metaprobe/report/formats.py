"""Tables as TSV and LaTeX, in which users' text stays text."""

import re
from typing import Any

import numpy as np
import pandas as pd

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\\": r"\textbackslash{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
    **{"[": "{[}", "]": "{]}", "*": "{*}", "\n": " "},  # after \\ these would be its arguments
}


def to_tsv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def defuse(value: Any) -> Any:
        if isinstance(value, list):
            value = ", ".join(map(str, value))
        is_formula = isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value)
        return f"'{value}" if is_formula else value

    safe = table.copy()
    for column in table.select_dtypes(exclude=["number", "bool"]):
        safe[column] = table[column].map(defuse)
    return safe.to_csv(sep="\t", index=False, float_format="%.6g", lineterminator="\n")


def to_latex(table: pd.DataFrame, caption: str) -> str:
    """A `tabular` that needs the booktabs package."""

    def row(cells: Any) -> str:
        return " & ".join(display(cell).translate(str.maketrans(_LATEX)) for cell in cells) + r" \\"

    alignment = "".join("r" if is_numeric(table[column]) else "l" for column in table)
    lines = [
        f"% {caption}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        row(heading(column) for column in table.columns),
        r"\midrule",
        *map(row, table.itertuples(index=False)),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def heading(column: Any) -> str:
    return str(column).replace("_", " ")


def display(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if pd.isna(value):
        return ""
    if not isinstance(value, float):
        return str(value)
    if value and abs(value) < 0.01:
        return f"{value:.2g}"
    return f"{value:.{3 if abs(value) < 1 else 2 if abs(value) < 1000 else 0}f}"
