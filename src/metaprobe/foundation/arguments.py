"""Checking what a notebook passes in: vectors, labels, and groups."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from metaprobe.foundation.arrays import as_list, first_seen, from_torch
from metaprobe.foundation.errors import InputError, Note
from metaprobe.foundation.placeholders import refuse_placeholders
from metaprobe.foundation.vectors import Vectors

_LISTS = (list, set, np.ndarray)


def read_numbers(given: Any, place: str) -> np.ndarray:
    given = from_column(given)
    is_list = isinstance(given, list | tuple)  # such as a model's `hidden_states`
    try:
        array = _stacked(list(map(from_torch, given))) if is_list else from_torch(given)
        array = array if isinstance(array, Vectors) else np.asarray(array)
        return array if array.dtype.kind == "f" else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{place} is not a dense array of numbers ({str(error)[:80]}). `embed` makes one from "
            "texts. Give models of different widths as a dict."
        ) from None


def _stacked(parts: list) -> np.ndarray:
    """A list of `embed`'s layers or rows keeps its origin."""
    return np.stack(parts) if parts and isinstance(parts[0], Vectors) else np.asarray(parts)


def finite_rows(matrix: np.ndarray, rows: np.ndarray, place: str) -> np.ndarray:
    """A copy of these rows, which must hold no NaN or infinity."""
    taken = np.asarray(matrix)[rows]
    if not (is_finite := np.isfinite(taken).all(axis=1)).all():
        raise InputError(
            f"Row {rows[~is_finite].min()} of {place} has a value that is NaN or infinite. Remove "
            "that example, or compute the vectors in float32."
        )
    return taken


def read_labels(y: Any, name: str = "y") -> np.ndarray:
    """The labels as a flat array, none of which is missing."""
    if len(shape := getattr(y, "shape", ())) > 1 and shape[1:] != (1,):
        raise InputError(
            f"{name} should be a 1d array, and has the shape {tuple(shape)}. Give one label for "
            "each example. For one-hot labels, that is y.argmax(axis=1)."
        )
    labels = label_array(y)
    if (missing := pd.isna(labels)).any():
        row = missing.argmax()
        shown = "None" if labels[row] is None else "NaN"
        raise InputError(f"{name}[{row}] is missing ({shown}). Label that row or remove it.")
    if labels.dtype.kind == "f" and type_of_target(labels, "y") == "continuous":
        raise InputError(
            "Unknown label type: continuous. Give labels as integers or strings. To predict "
            'numbers, give `probe_layers` or `LinearProbe` target="continuous".'
        )
    return labels


def encode_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels in sorted order, and each example's index among them."""
    labels = read_labels(y)
    if not len(labels):
        raise InputError("y is empty. Give one label for each row of X.")
    distinct = list(dict.fromkeys(labels.tolist()))
    try:
        distinct.sort()
    except TypeError:
        distinct.sort(key=repr)
    if len(distinct) < 2:
        raise InputError(f"y has 1 class, {distinct[0]!r}. Give examples of at least two.")
    index = {label: code for code, label in enumerate(distinct)}
    codes = np.array([index[label] for label in labels.tolist()])
    return np.fromiter(distinct, labels.dtype), codes


def labelled_rows(labels: np.ndarray, ignored: Any) -> tuple[np.ndarray, list[Note]]:
    """The rows that `ignore_labels` leaves, and a note on the others."""
    if ignored is None:
        refuse_placeholders(labels.tolist(), "y", "=")
        return np.arange(len(labels)), []
    ignored = list(ignored) if np.iterable(ignored) and not isinstance(ignored, str) else [ignored]
    names = set(map(str, ignored))
    rows = np.flatnonzero([x not in ignored and str(x) not in names for x in labels.tolist()])
    if not len(rows):
        raise InputError("`ignore_labels` leaves no example. Check the labels in y.")
    detail = f"`ignore_labels` left out {len(labels) - len(rows)} of {len(labels)} examples"
    return rows, [Note("ignored label", detail)] if len(rows) < len(labels) else []


def pair_codes(classes: Sequence[Hashable], label: Hashable, other: Hashable) -> tuple[int, int]:
    """The indexes of two different labels."""
    known = list(classes)
    for given in (label, other):
        if given not in known:
            listed = ", ".join(map(repr, known[:20])) + (", …" if len(known) > 20 else "")
            raise InputError(f"There is no label {given!r}. The labels are {listed}.")
    if label == other:
        raise InputError(f"Give two different labels, not {label!r} twice.")
    return known.index(label), known.index(other)


def read_groups(groups: Any, n: int, name: str = "groups") -> np.ndarray:
    """Each example's group, as given. Any hashable value but NaN or None can name a group."""
    if isinstance(groups, str):
        raise InputError(f"`{name}` takes a column's values, not its name: give data[{groups!r}].")
    cells = from_torch(from_column(groups)) if np.iterable(groups) else ()
    keys = np.fromiter(map(_from_cell, cells), object)
    if len(keys) != n or not all(isinstance(key, Hashable) for key in keys):
        raise InputError(
            f"`{name}` has {len(keys)} entries for {n} examples. Give a flat list with the group "
            "of each example."
        )
    if (missing := pd.isna(keys)).any():
        raise InputError(f"{name}[{missing.argmax()}] is missing. Give it a group of its own.")
    return keys


def group_numbers(groups: Any, codes: np.ndarray) -> np.ndarray:
    """A number for each example's group. Some label must occur in two groups or more."""
    numbers = first_seen(read_groups(groups, len(codes)))
    if not numbers.any():
        raise InputError(
            "`groups` puts every example in one group. A group is a set of examples that depend "
            "on each other, such as those about one subject. If there are none, leave it out."
        )
    if len(np.unique(numbers * len(codes) + codes)) == codes.max() + 1:
        raise InputError(
            "All the examples of each label are in one group, so nothing can be learned from the "
            "other groups. `groups` is not the labels: give the subject or the source of each."
        )
    return numbers


def row_digests(matrices: Sequence[np.ndarray], rows: np.ndarray | None = None) -> np.ndarray:
    """A key for each of `rows`, which those share that are equal in every matrix."""
    rows = np.arange(len(matrices[0])) if rows is None else rows
    plain = list(map(np.asarray, matrices))
    keys = (tuple(hash(matrix[row].tobytes()) for matrix in plain) for row in rows)
    return np.fromiter(keys, object)


def from_column(values: Any) -> Any:
    """A column that has a vector in each cell, as a list of those. Anything else is unchanged.

    That may be a data frame's, an Arrow table's or a Hugging Face dataset's.
    """
    is_lazy = type(values).__module__.startswith(("datasets.", "pyarrow."))
    is_lazy &= not hasattr(values, "column_names")  # a whole table is a matrix
    if is_lazy or (isinstance(values, pd.Series) and values.dtype == object):
        return [_from_cell(cell) for cell in as_list(values)]
    return values


def _from_cell(cell: Any) -> Any:
    """A tensor is hashed by its identity, so two that hold one number would differ as keys."""
    if type(cell) is tuple:
        return tuple(map(_from_cell, cell))
    cell = from_torch(cell)
    return cell.item() if isinstance(cell, np.ndarray) and not cell.ndim else cell


def label_array(y: Any) -> np.ndarray:
    y = from_torch(y if isinstance(y, pd.Series) else from_column(y))
    holds_objects = isinstance(y, list | tuple) or getattr(y, "dtype", None) == np.dtype(object)
    if holds_objects and any(hasattr(label, "detach") for label in y):
        y = list(map(_from_cell, y))
    if holds_objects and any(isinstance(label, _LISTS) for label in y):
        y = list(map(_only_label, y))
    # NumPy would turn [1, "1"] into two equal strings, and a list of tuples into a matrix.
    if isinstance(y, list | tuple):
        kinds = set(map(type, y))
        if len(kinds) > 1 or any(issubclass(kind, tuple) for kind in kinds):
            return np.fromiter(y, object)
    return column_or_1d(np.asarray(y), warn=True)


def _only_label(cell: Any) -> Any:
    """A list that holds one label stands for that label, and an empty one for a missing label."""
    if not isinstance(cell, _LISTS):
        return cell
    labels = cell.reshape(-1).tolist() if isinstance(cell, np.ndarray) else list(cell)
    if len(labels) > 1:
        raise InputError(
            f"An example has several labels, {labels[:5]}, where one is needed. To probe for each "
            'of them, call `probe_layers` with target="multilabel".'
        )
    return labels[0] if labels else None
