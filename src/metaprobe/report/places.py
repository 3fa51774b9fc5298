"""The places that the rows of a table name, by its columns `model`, `site`, `layer` and `head`."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from metaprobe.foundation.places import PLACE_COLUMNS, Place


def place_of(row: pd.Series | Mapping[str, Any], prefix: str = "") -> Place:
    """A row's place or, with the prefix "other_", the place that it is compared with."""
    numbers = (row.get(prefix + name) for name in ("layer", "head"))
    layer, head = (None if pd.isna(number) else int(number or 0) for number in numbers)
    return Place(row[f"{prefix}model"], row[f"{prefix}site"], layer, head)


def places_of(table: pd.DataFrame, prefix: str = "") -> list[Place]:
    rows = table.filter([prefix + name for name in PLACE_COLUMNS]).to_dict("records")
    return [place_of(row, prefix) for row in rows]


def is_at(table: pd.DataFrame, place: Place, prefix: str = "") -> pd.Series:
    """Which rows are at this place. Without a layer, it is any at its model and site."""
    found = pd.Series(True, table.index)
    for name, value in place.columns(prefix).items():
        if value is not None:
            found &= table[name].eq(value).fillna(False).astype(bool)
    return found


def by_site(table: pd.DataFrame) -> Iterator[tuple[Place, pd.DataFrame]]:
    """The rows of each model and site, in their order."""
    for _, rows in table.groupby(["model", "site"], sort=False):
        yield place_of(rows.iloc[0]).all_layers, rows


def has_heads(table: pd.DataFrame) -> bool:
    return bool(table["head"].notna().any())


def with_whole_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Heads, and layers where some are missing, as integers that may be missing."""
    names = table.filter(regex="^(other_)?(layer|head)$").columns
    optional = [name for name in names if name.endswith("head") or table[name].hasnans]
    return table.astype(dict.fromkeys(optional, "Int64"))


def at_place(table: pd.DataFrame, place: Place) -> pd.DataFrame:
    """The table, after first columns that say its place."""
    placed = table.assign(**place.columns())
    return with_whole_numbers(placed[[*PLACE_COLUMNS, *table.columns]])


def without_obvious_places(table: pd.DataFrame, keep_sites: bool = False) -> pd.DataFrame:
    """For a reader: no sites if all are the residual stream, and no heads if there are none."""
    sites, heads = (table.filter([name, f"other_{name}"]) for name in ("site", "head"))
    obvious = [*sites] if (sites == "residual").all(axis=None) and not keep_sites else []
    return table.drop(columns=obvious + ([*heads] if heads.isna().all(axis=None) else []))
