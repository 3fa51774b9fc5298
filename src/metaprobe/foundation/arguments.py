"""Checking what a notebook passes in: vectors by model and layer, labels, and groups."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from metaprobe.foundation.arrays import as_list, first_seen, from_torch
from metaprobe.foundation.errors import InputError, Note, suggest
from metaprobe.foundation.origins import holds_heads, is_from_embed, origin_of
from metaprobe.foundation.placeholders import refuse_placeholders
from metaprobe.foundation.settings import UNNAMED, Layer, head_number, layer_and_head
from metaprobe.foundation.token_axis import why_tokens

Layers = dict[Layer, np.ndarray]  # each is (examples, width)
_LISTS = (list, set, np.ndarray)


def read_layers(
    X: Any,
    n: int,
    numbers: Sequence[int] | None = None,
    name: str = "X",
    like: Layers | None = None,
) -> Layers:
    """Split `X` into matrices, without copying it. `numbers` are those of its layers.

    `like` has other vectors of the same models and layers, such as the training set's.
    """
    models = X if isinstance(X, Mapping) else {UNNAMED: X}
    if not models:
        raise InputError(f"{name} is an empty dict. Give it an array for each model's name.")
    found: Layers = {}
    for model, given in models.items():
        place = f"{name}[{model!r}]" if models is X else name
        array = read_numbers(given, place)
        heads = _by_head(array, n)
        array = array if heads is None else heads[:, :, 0]
        if array.ndim not in (2, 3) or not array.size or array.shape[-2] != n:
            raise InputError(
                f"{place} has the shape {array.shape}, and there are {n} labels. Give it the shape "
                f"({n}, width), or (layers, {n}, width) as `embed` returns it. If an axis counts "
                "tokens, pool each text's tokens into one vector first."
            )
        stack = array if array.ndim == 3 else array[None]
        if numbers is None:
            others = {one: own for one, own in (like or {}).items() if one.model == str(model)}
            own = _layer_numbers(stack, others)
        else:
            own = np.atleast_1d(numbers).tolist()
        if not len(stack) == len(own) == len(set(own)) or {type(k) for k in own} != {int}:
            raise InputError(
                f"{place} has {len(stack)} layer(s), and `layers` is {numbers!r}. Give a different "
                "whole number for each layer, such as range(1, 7)."
            )
        if numbers is None and (reason := why_tokens(stack.__getitem__, len(stack))):
            raise InputError(
                f"{place} has the shape {array.shape}, and its first axis seems to count tokens, "
                f"not layers: {reason}. Pool each text's tokens into one vector. If those are "
                f"layers, give `layers=range({len(stack)})`."
            )
        if list(own) != sorted(own) and not is_from_embed(given):
            raise InputError(
                f"`layers` is {numbers!r}, which is not in ascending order. `embed` sorts its "
                f"layers, so if {place} came from it, give `layers={sorted(own)}`. Otherwise, sort "
                f"both `layers` and {place}."
            )
        for index, layer in enumerate(sorted(own)):
            if heads is None:
                found[Layer(str(model), layer)] = stack[index]
                continue
            for head in range(heads.shape[2]):
                found[Layer(str(model), head_number(layer, head))] = heads[index, :, head]
    return found


def _layer_numbers(stack: np.ndarray, others: Layers) -> list[int]:
    """Those that `embed` gave these vectors, or else those of the others, or else from 0."""
    given = [origin_of(matrix).get("layer", -1) for matrix in stack]
    if min(given) >= 0 and given == sorted(set(given)) and all(map(origin_of, others.values())):
        return given
    theirs = sorted({layer_and_head(one.layer)[0] for one in others})
    return theirs if len(theirs) == len(stack) else list(range(len(stack)))


def _by_head(array: np.ndarray, n: int) -> np.ndarray | None:
    """(layers, n, heads, head width), if the array has an axis for heads and not for tokens."""
    if array.ndim == 3 and holds_heads(array) and len(array) == n != array.shape[1]:
        return array[None]
    if array.ndim != 4 or array.shape[1] != n:
        return None
    are_tokens = why_tokens(lambda head: array[-1, :, head], array.shape[2])
    return array if holds_heads(array) or not are_tokens else None


def read_numbers(given: Any, place: str) -> np.ndarray:
    given = from_column(given)
    is_list = isinstance(given, list | tuple)  # such as a model's `hidden_states`
    try:
        array = np.asarray([from_torch(part) for part in given] if is_list else from_torch(given))
        return array if array.dtype.kind == "f" else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{place} is not a dense array of numbers ({str(error)[:80]}). `embed` makes one from "
            "texts. Give models of different widths as a dict."
        ) from None


def finite_rows(matrix: np.ndarray, rows: np.ndarray, place: str) -> np.ndarray:
    """A copy of these rows, which must hold no NaN or infinity."""
    taken = matrix[rows]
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
    keys = (tuple(hash(matrix[row].tobytes()) for matrix in matrices) for row in rows)
    return np.fromiter(keys, object)


def deepest_of_each_model(layers: Iterable[Layer]) -> list[Layer]:
    return list({one.model: one for one in sorted(layers)}.values())


def choose_layer(
    known: Sequence[Layer], model: str | None, layer: int | None, head: int | None = None
) -> list[Layer]:
    """Those of the `known` layers that match, all of one model. None matches any."""
    models = list(dict.fromkeys(one.model for one in known))
    if model is None and len(models) > 1:
        raise InputError(f"There are several models, so give `model`: one of {models}.")
    if model is not None and model not in models:
        raise InputError(f"There is no model {model!r}. {suggest(str(model), models)}")
    own = {one: layer_and_head(one.layer) for one in known if model in (None, one.model)}
    if not (matching := [one for one in own if layer in (None, own[one][0])]):
        layers = list(dict.fromkeys(number for number, _ in own.values()))
        raise InputError(f"There is no layer {layer!r}. The layers are {layers}.")
    if not (matching := [one for one in matching if head in (None, own[one][1])]):
        raise InputError(f'There is no head {head!r}. `embed` gives heads with site="heads".')
    return matching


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
