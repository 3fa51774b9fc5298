"""Checking a notebook's continuous or multilabel target."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metaprobe.foundation.arguments import from_column, read_numbers
from metaprobe.foundation.arrays import from_torch
from metaprobe.foundation.errors import InputError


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
    matrix = np.array(read_numbers(y, "y"), np.float64)
    if matrix.ndim not in (1, 2) or not matrix.size:
        raise InputError(f"y has the shape {matrix.shape}. Give it (examples,) or (examples, k).")
    is_flat, matrix = matrix.ndim == 1, matrix.reshape(len(matrix), -1)
    if not (is_finite := np.isfinite(matrix).all(axis=1)).all():
        raise InputError(f"y[{is_finite.argmin()}] is NaN or infinite. Fill it in or remove it.")
    numbered = _numbered(matrix.shape[1])
    names = [getattr(y, "name", None) or "y"] if is_flat else getattr(y, "columns", numbered)
    return Values(matrix, list(map(str, names)), is_flat, hasattr(y, "columns"))


def _label_sets(y: Any) -> Values:
    """Lists of labels, labels joined by commas, or a matrix of 0 and 1."""
    given = y.toarray() if hasattr(y, "toarray") else from_torch(from_column(y))
    if len(getattr(given, "shape", ())) != 2:
        rows = [_labels_in(cell, row) for row, cell in enumerate(given)]
        names: list = sorted({label for row in rows for label in row}, key=str)
        # An example cannot have a label twice, so such lists of 0 and 1 are a matrix's rows.
        is_matrix = len(set(map(len, rows))) == 1 and any(len(set(r)) < len(r) for r in rows)
        if not (is_matrix and set(names) <= {0, 1}):
            names = sorted(names) if len(set(map(type, names))) == 1 else names
            return Values(np.array([[name in row for name in names] for row in rows], float), names)
    if not np.isin(matrix := np.asarray(given), (0, 1)).all():
        raise InputError(
            "y is a matrix, so give it only 0 and 1. Or give a list of labels in each row."
        )
    names = list(getattr(y, "columns", range(matrix.shape[1])))
    return Values(matrix.astype(float), names, is_named=hasattr(y, "columns"))


def _labels_in(cell: Any, row: int) -> list[Hashable]:
    if isinstance(cell, str):
        return [label.strip() for label in cell.split(",") if label.strip()]
    cell = from_torch(cell)
    labels = np.ravel(cell).tolist() if isinstance(cell, np.ndarray | np.generic) else cell
    labels = list(labels) if np.iterable(labels) else [labels]
    if not all(isinstance(label, Hashable) and not pd.isna(label) for label in labels):
        raise InputError(f"y[{row}] is {cell!r}. Give a list of labels, which may be empty.")
    return labels
