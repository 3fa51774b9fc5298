"""Targets other than classes: a row of numbers, or a set of labels, for each example."""

import json
from collections.abc import Sequence
from itertools import compress

import numpy as np

from metaprobe.data.cells import as_text, printed_list
from metaprobe.data.example import checked_label
from metaprobe.data.labels import one_spelling
from metaprobe.data.notations import Decimal, read_label_sets, read_number_column
from metaprobe.foundation.errors import InputError
from metaprobe.foundation.placeholders import placeholders_among

WILD = 3  # times the range of a column's middle 90%: about 11 deviations, for a Gaussian
STRATA = 5  # of a continuous target, by the quantiles of its first column
NOT_AVAILABLE = ("NA", "N/A", "#N/A", "NULL", "None")


def listed_numbers(
    labels: Sequence[str], origins: Sequence[str], decimal: Decimal | None
) -> list[str]:
    """Each label, which is a number or a JSON list of them, as a JSON list of numbers."""
    rows = [
        found if isinstance(found := printed_list(label), list) else [label] for label in labels
    ]
    for row, origin in zip(rows, origins, strict=True):
        if len(row) != len(rows[0]) or not row:
            raise InputError(
                f"{origin}: the label has {len(row)} number(s), and the first has {len(rows[0])}. "
                "Give every example the same columns."
            )
    remedy = 'Set the task\'s `decimal` to its decimal mark, "." or ",".'
    columns = [
        read_number_column(cells, origins, decimal, remedy) for cells in zip(*rows, strict=True)
    ]
    return [json.dumps(row) for row in zip(*columns, strict=True)]


def listed_labels(
    labels: Sequence[str],
    origins: Sequence[str],
    separator: str | None,
    ignored: Sequence[str] | None,
) -> list[str]:
    """Each label, which is a printed list or joined labels, as a sorted JSON list."""
    remedy = 'Set the task\'s `separator` to the character between labels, such as ",".'
    lists = read_label_sets(labels, origins, separator, remedy)[0]
    rows = [
        {checked_label(str(as_text(label)), origin) for label in row if str(label).strip()}
        for row, origin in zip(lists, origins, strict=True)
    ]
    if ignored is None:
        _refuse_missing(rows, origins)
    spelling = one_spelling((label for row in rows for label in row), ignored or ())
    return [
        json.dumps(sorted({spelling[label] for label in row} - {*(ignored or ())})) for row in rows
    ]


def _refuse_missing(rows: list[set[str]], origins: Sequence[str]) -> None:
    every = [label for row in rows for label in row]
    doubtful = {*placeholders_among(every), *NOT_AVAILABLE}
    for row, origin in zip(rows, origins, strict=True):
        if found := sorted(row & doubtful):
            raise InputError(
                f"{origin}: the label {found[0]!r} usually marks one that is missing. List it in "
                "`ignore_labels`, which also leaves out a row whose whole cell is missing. If it "
                "is a label like the others, set `ignore_labels: []`."
            )


def as_labels(values: np.ndarray, names: Sequence[str], target: str) -> list[str]:
    """The rows of a matrix as a `Dataset` has them."""
    if target == "continuous":
        return list(map(json.dumps, values.tolist()))
    return [json.dumps(sorted(compress(names, row))) for row in values]


def ranks(values: np.ndarray) -> np.ndarray:
    from scipy.stats import rankdata

    return rankdata(values, axis=0) / len(values)


def tamed(values: np.ndarray, train: slice) -> np.ndarray:
    """Each wild number becomes the nearest training number that is not wild.

    A number is wild if it lies beyond the middle 90% of its column by over WILD times that range,
    as a code such as -999 does. A few of them would otherwise decide a least-squares fit.
    """
    low, high = np.quantile(values[train], [0.05, 0.95], axis=0)
    reach = np.where(high > low, WILD * (high - low), np.inf)
    is_tame = (values >= low - reach) & (values <= high + reach)
    ordinary = np.where(is_tame[train], values[train], np.nan)
    return np.where(is_tame, values, values.clip(np.nanmin(ordinary, 0), np.nanmax(ordinary, 0)))


def strata(values: np.ndarray, train: slice, target: str) -> np.ndarray:
    """A code for each example: the quantile of its first number, or its rarest label."""
    if target == "continuous":
        edges = np.quantile(values[train, 0], np.arange(1, STRATA) / STRATA)
        return np.searchsorted(edges, values[:, 0])
    ranks = 1 + np.argsort(np.argsort(-values[train].sum(axis=0), kind="stable"))
    return (values * ranks).max(axis=1, initial=0).astype(int)
