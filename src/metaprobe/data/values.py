"""Targets other than classes: a row of numbers, or a set of labels, for each example."""

import json
import math
import re
from collections.abc import Sequence
from itertools import compress

import numpy as np

from metaprobe.data.example import checked_label
from metaprobe.data.labels import one_spelling
from metaprobe.foundation.errors import InputError

WILD = 3  # times the range of a column's middle 90%: about 11 deviations, for a Gaussian
STRATA = 5  # of a continuous target, by the quantiles of its first column
_GROUPED_DIGITS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def listed_numbers(labels: Sequence[str], origins: Sequence[str]) -> list[str]:
    """Each label, which is a number or a JSON list of them, as a JSON list of numbers."""
    rows = [
        [str(cell).strip().replace("\N{MINUS SIGN}", "-") for cell in _cells(own)] for own in labels
    ]
    cells = {cell for row in rows for cell in row}
    # "1,234" may be either, so another cell must show that the comma is a decimal one.
    has_decimal_comma = not any("." in cell for cell in cells) and any(
        cell.count(",") == 1 and not _GROUPED_DIGITS.fullmatch(cell) for cell in cells
    )
    found = []
    for row, origin in zip(rows, origins, strict=True):
        if len(row) != len(rows[0]) or not row:
            raise InputError(
                f"{origin}: the label has {len(row)} number(s), and the first has {len(rows[0])}. "
                "Give every example the same columns."
            )
        found.append(json.dumps([_number(cell, has_decimal_comma, origin) for cell in row]))
    return found


def listed_labels(
    labels: Sequence[str], origins: Sequence[str], ignored: Sequence[str]
) -> list[str]:
    """Each label, which is a JSON list or labels joined by commas, as a sorted JSON list."""
    rows = [
        {checked_label(str(own), origin) for own in _cells(label, ",") if str(own).strip()}
        for label, origin in zip(labels, origins, strict=True)
    ]
    spelling = one_spelling((label for row in rows for label in row), ignored)
    return [json.dumps(sorted({spelling[own] for own in row} - set(ignored))) for row in rows]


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


def _cells(label: str, separator: str | None = None) -> list:
    try:
        if isinstance(cells := json.loads(label), list):
            return cells
    except ValueError:
        pass
    return label.split(separator) if separator else [label]


def _number(cell: str, has_decimal_comma: bool, origin: str) -> float:
    try:
        number = float(cell.replace(",", ".") if has_decimal_comma else cell)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(
            f"{origin}: the label {cell!r} is not a number, which `target: continuous` needs. "
            "Write it with a decimal point, and no unit or thousands separator. To leave out the "
            "rows that have it, list it in `ignore_labels`."
        )
    return number
