"""Checking a notebook's continuous or multilabel target."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metaprobe.data.cells import printed_list
from metaprobe.data.notations import as_mark, read_label_sets, read_number_column
from metaprobe.foundation.arguments import from_column, read_numbers
from metaprobe.foundation.arrays import from_torch
from metaprobe.foundation.errors import InputError
from metaprobe.foundation.placeholders import placeholders_among


class Values(NamedTuple):
    """`matrix` is (examples, names): numbers, or 1 where an example has a label."""

    matrix: np.ndarray
    names: list[Hashable]
    is_flat: bool = False  # whether each example had one number, and not a row of them
    is_named: bool = True  # whether the user gave the names, which otherwise are only positions

    def in_order_of(self, names: Sequence[Hashable]) -> np.ndarray:
        """The matrix with these columns: by name where it has those names, and else by position."""
        if self.is_named and set(self.names) == set(names):
            return self.matrix[:, list(map(self.names.index, names))]
        is_numbered = list(names) in (_numbered(len(names)), list(range(len(names))))
        is_positional = not self.is_named or is_numbered or len(names) == 1
        if len(self.names) != len(names) or not is_positional:
            raise InputError(
                f"y has the columns {self.names}. Give it {list(names)}, as in training."
            )
        return self.matrix


def _numbered(count: int) -> list[str]:
    return [f"y{column}" for column in range(count)]


def read_values(y: Any, target: str) -> Values:
    if y is None:
        raise InputError("`fit` requires y to be passed, but the target y is None")
    return _numbers(y) if target == "continuous" else _label_sets(y)


def _numbers(y: Any) -> Values:
    matrix = np.array(read_numbers(_from_text(y), "y"), np.float64)
    if matrix.ndim not in (1, 2) or not matrix.size:
        raise InputError(f"y has the shape {matrix.shape}. Give it (examples,) or (examples, k).")
    is_flat, matrix = matrix.ndim == 1, matrix.reshape(len(matrix), -1)
    if not (is_finite := np.isfinite(matrix).all(axis=1)).all():
        raise InputError(f"y[{is_finite.argmin()}] is NaN or infinite. Fill it in or remove it.")
    numbered = _numbered(matrix.shape[1])
    names = [getattr(y, "name", None) or "y"] if is_flat else getattr(y, "columns", numbered)
    return Values(matrix, list(map(str, names)), is_flat, hasattr(y, "columns"))


def _from_text(y: Any) -> Any:
    """Numbers that are still text, as a file's would be read. Any others are unchanged."""
    given = from_column(y)
    if isinstance(given, list | tuple) and any(isinstance(cell, str) for cell in given):
        given = list(map(printed_list, given))
    elif not isinstance(given, list | tuple | np.ndarray | pd.Series | pd.DataFrame):
        return y
    cells = np.array(given, object)
    if cells.ndim not in (1, 2) or not any(isinstance(cell, str) for cell in cells.flat):
        return y
    cells[pd.isna(cells)], origins = np.nan, [f"y[{row}]" for row in range(len(cells))]
    remedy = (
        "Convert the column to numbers first, as `decimal` and `thousands` do in pandas.read_csv."
    )
    columns = (column.tolist() for column in cells.reshape(len(cells), -1).T)
    return np.transpose([read_number_column(c, origins, None, remedy) for c in columns]).reshape(
        cells.shape
    )


def _label_sets(y: Any) -> Values:
    """Lists of labels, labels joined by a separator, or a matrix of 0 and 1."""
    given = y.toarray() if hasattr(y, "toarray") else from_torch(from_column(y))
    if len(getattr(given, "shape", ())) == 2:
        matrix = np.asarray(given)
        marks = matrix if matrix.dtype.kind in "biuf" else np.vectorize(as_mark, [object])(matrix)
        if not np.isin(marks, (0, 1)).all():
            raise InputError(
                "y is a matrix, so give it only 0 and 1. Or give a list of labels in each row."
            )
        columns = list(getattr(y, "columns", range(matrix.shape[1])))
        return Values(marks.astype(float), columns, is_named=hasattr(y, "columns"))
    cells = [_labels_in(cell, row) for row, cell in enumerate(given)]
    origins = [f"y[{row}]" for row in range(len(cells))]
    rows, places = read_label_sets(cells, origins, None, "Split each cell into a list of labels.")
    names: list = list(range(places)) or sorted({label for row in rows for label in row}, key=str)
    if found := placeholders_among(names):
        raise InputError(
            f"y has the label {next(iter(found))}, which usually marks padding or a missing label. "
            "Take it out of the lists or, if it is a label like the others, rename it."
        )
    names = sorted(names) if len(set(map(type, names))) == 1 else names
    matrix = np.array([[name in row for name in names] for row in rows], float)
    return Values(matrix, names, is_named=not places)


def _labels_in(cell: Any, row: int) -> str | list[Hashable]:
    if isinstance(cell, str):
        return cell
    cell = from_torch(cell)
    labels = np.ravel(cell).tolist() if isinstance(cell, np.ndarray | np.generic) else cell
    labels = list(labels) if np.iterable(labels) else [labels]
    if not all(isinstance(label, Hashable) and not pd.isna(label) for label in labels):
        raise InputError(f"y[{row}] is {cell!r}. Give a list of labels, which may be empty.")
    return labels
