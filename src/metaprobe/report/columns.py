"""A table's columns as a reader sees them, on the page and in a paper."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metaprobe.report.methods import METHODS, method_name
from metaprobe.report.places import without_obvious_places
from metaprobe.report.terms import Terms
from metaprobe.report.wording import SMALLEST

MINUS = "−"
METHOD_COLUMNS = ("method", "control", "best_control", "best_baseline", "other_probe")
_TEXTS = ("text", "where", "detail", "meaning", "no_selectivity", "description")
# The columns that say which row this is.
_NAMES = {"task", "model", "site", "layer", "head", "label", "setting", "method", "edit", "kind"}
_NAMES |= {"domain", "pooling", "learned_from", "variant", "feature", "percent", "architecture"}
_NAMES |= {"position", "token", "together"}
_CAPITALS = {"auroc": "AUROC", "r2": "R²", "kl": "KL", "fpr": "FPR", "spearman": "Spearman"}
_CAPITALS |= {"brier": "Brier"}


class Column(NamedTuple):
    """`style` is "number", "text" for whole sentences, or empty."""

    key: str
    heading: str
    meaning: str | None
    style: str
    cells: list[str]
    names_rows: bool


def shown_columns(table: pd.DataFrame, name: str, terms: Terms) -> list[Column]:
    """An estimate and its interval are one column, and a column with no value is left out.

    A table with verdicts leads with the measure that decided them, after the names of its rows.
    """
    table = without_obvious_places(table, keep_sites="edit" in table)
    intervals, found = _intervals(table), []
    ends = {end for own in intervals.values() for end in own}
    for key in (key for key in table.columns if key not in ends):
        values, is_number = table[key], table[key].dtype.kind in "iuf"
        if is_number:
            cells = _numbers(table[[key, *intervals.get(key, ())]])
        elif key == "decided_by":  # its values name other columns
            cells = list(map(_heading, values))
        else:
            cells = [_word(method_name(v) if key in METHOD_COLUMNS else v) for v in values]
        names_rows = key.removeprefix("other_") in _NAMES
        names_rows |= key in ("train", "test") and not is_number
        heading, meaning = _heading(key), terms.meaning(name, key)
        if name in terms.named_by_users and not names_rows:
            heading, meaning = key, terms.named_by_users[name]
        elif method := terms.method(name, key):
            heading = METHODS[method].name
        if key in intervals and meaning:
            meaning += " Its interval is in brackets."
        style = "number" if is_number else "text" if key in _TEXTS else ""
        if any(cells) or not cells:
            found.append(Column(key, heading, meaning, style, cells, names_rows))
    if "verdict" in table or "above_chance" in table:
        ranks = {key: rank for rank, key in enumerate(terms.printed(name))}
        found.sort(key=lambda column: -1 if column.names_rows else ranks.get(column.key, math.inf))
    return found


def _intervals(table: pd.DataFrame) -> dict[str, tuple[str, str]]:
    """Each estimate's two ends. Those called just `low` and `high` follow their estimate."""
    keys = table.columns.tolist()
    found = {key: (f"{key}_low", f"{key}_high") for key in keys}
    found |= {key: ("low", "high") for key, following in pairwise(keys) if following == "low"}
    numbers = {key for key in keys if table[key].dtype.kind in "iuf"}
    return {key: ends for key, ends in found.items() if {key, *ends} <= numbers}


def _heading(key: str) -> str:
    return " ".join(_CAPITALS.get(word, word) for word in key.split("_"))


def _word(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return "" if pd.isna(value) else str(value)


def _numbers(table: pd.DataFrame) -> list[str]:
    """The first column, with the other two as its interval. All have the same decimals."""
    key, values = table.columns[0], table.to_numpy(float, na_value=np.nan)
    digits = 3 if key == "p_value" else _decimals(table[key])
    least = 10.0**-digits

    def written(value: float, zero: str = "z") -> str:
        return format(value * (abs(value) > SMALLEST), f"{zero}.{digits}f").replace("-", MINUS)

    def cell(value: float, *ends: float) -> str:
        if np.isnan(value):
            return ""
        # A margin of 0 means that labels overlap, and no p-value is 0.
        if (key == "p_value" and value < least) or ("margin" in key and SMALLEST < value < least):
            return f"<{written(least)}"
        if not ends or np.isnan(ends).any():
            return written(value)
        # An end that is just below 0 keeps its sign, which shows that the interval includes 0.
        low, high = (written(end, "" if end < -SMALLEST else "z") for end in ends)
        return f"{written(value)} [{low}, {high}]"

    return [cell(*row) for row in values]


def _decimals(column: pd.Series) -> int:
    values = np.abs(column.dropna().to_numpy(float))
    largest = values[np.isfinite(values)].max(initial=0)
    is_count = column.hasnans and largest > 1 and not (values % 1).any() and largest != 100
    is_count |= str(column.name).removeprefix("other_") in ("layer", "head")
    if column.dtype.kind != "f" or is_count or largest >= 1000:
        return 0
    if largest > 1 + SMALLEST:
        return 1 if largest >= 10 else 2
    return max(3, 1 - math.floor(math.log10(largest))) if largest > SMALLEST else 3
