"""Giving the tables of releases up to 0.3.0 the columns that name a place.

Those releases left out a site that was always the residual stream. In the files of edits, they
wrote a head as the layer 10¹² + 1000 × layer + head, and all layers together as the layer −1.
"""

import pandas as pd

from metaprobe.foundation.places import Place
from metaprobe.foundation.settings import Setting
from metaprobe.report.overview import Cell, Row

FIRST_HEAD, MOST_HEADS = 10**12, 1000
_WITH_PLACES = ("shifts", "probe_scores", "directions")  # the kinds of a setting's own tables


def with_sites(table: pd.DataFrame) -> pd.DataFrame:
    """One of the study's tables."""
    for prefix in ("", "other_"):
        model, site, layer = (prefix + name for name in ("model", "site", "layer"))
        if model in table and site not in table and layer in table.select_dtypes("number"):
            table.insert(table.columns.tolist().index(model) + 1, site, "residual")
    return table


def with_place(table: pd.DataFrame, kind: str, setting: Setting) -> pd.DataFrame:
    """One of a setting's own tables."""
    if kind not in _WITH_PLACES or "site" in table:
        return table
    heads = table.pop("head") if "head" in table else pd.Series(pd.NA, table.index)
    if "layer" in table and setting.site == "heads":
        heads = (table.layer - FIRST_HEAD) % MOST_HEADS
    place = pd.DataFrame(setting.place.columns(), table.index).assign(head=heads.astype("Int64"))
    return place.join(table.drop(columns="layer", errors="ignore"))


def with_site(row: Row) -> Row:
    """A row of the table of verdicts, in which every site was given the strongest site's edit."""
    place = Place.from_folder(row.model)
    if place.site == "residual":
        return row
    used = row.used if row.used.finding is None else Cell("run the study again")
    return row._replace(model=place.model, site=place.site, used=used)
