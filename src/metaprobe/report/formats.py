"""Tables as TSV, in which users' text stays text."""

import csv
import io
import re
from typing import Any

import numpy as np
import pandas as pd

# Some importers end a cell at a tab or a line break even inside quotes, so those count as starts.
_FORMULA = re.compile(r"^(?=\s*[=+\-@]|[\t\r])|(?<=[\t\r\n])(?= *[=+\-@])")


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
