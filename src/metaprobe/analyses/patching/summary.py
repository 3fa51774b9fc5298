"""The tables of one task and model, from the effects and log odds that a `Tracing` keeps."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from metaprobe.foundation.places import PLACE_COLUMNS
from metaprobe.statistics.ratios import ratios_of_means, reach

YES, SLIGHT, OPPOSITE, NOT_HERE, UNCLEAR = "yes", "slight", "opposite", "not here", "unclear"
ESTIMATED = "estimated"  # in place of a verdict
REVERSED, NO_GAP = "reversed", "no gap"
SUBSTANTIAL = 0.05  # of the gap. A clear effect under this is slight
ROUNDING = 1e-3  # a smaller difference in log odds, or share of the gap, is none
SHOWN = 12  # cells of each site, in a short table
_COLUMNS = [
    *(*PLACE_COLUMNS, "together", "position", "token", "effect", "effect_low", "effect_high"),
    *("exact", "verdict", "control_low", "control_high", "estimate", "is_sampled", "shift"),
    *("pairs", "is_last", "is_decoder"),
]


class Summary(NamedTuple):
    """The tables, in the order of `Plan.tables`. `gap` has one row."""

    table: pd.DataFrame
    gap: pd.DataFrame


def summarise(cells: pd.DataFrame, pairs: pd.DataFrame) -> Summary:
    """Both are of one model, at any of its sites."""
    comparisons = max(1, int((cells["shift"] != 0).sum()))
    gap = {"model": cells.model.iloc[0], "mode": cells["mode"].iloc[0]} | _gap(pairs)
    if gap["verdict"] == NO_GAP:  # a share of nothing
        shares = cells.filter(["effect", "estimate", "control_low", "control_high"])
        cells = cells.assign(**(shares * np.nan))
    half = reach(cells.error.to_numpy(), cells.groups.to_numpy(), comparisons)
    half = np.where(cells.exact, half, np.nan)
    table = cells.assign(effect_low=cells.effect - half, effect_high=cells.effect + half)
    verdicts = _verdicts(table) if gap["verdict"] == YES else UNCLEAR
    table["verdict"] = np.where(table.exact, verdicts, ESTIMATED)
    if "is_sampled" in table:
        table["is_sampled"] = table.is_sampled.eq(True)
    return Summary(table.filter(_COLUMNS), pd.DataFrame([gap | {"cells": comparisons}]))


def _gap(pairs: pd.DataFrame) -> dict:
    gaps = (pairs.clean - pairs.corrupt).to_numpy()
    texts, groups = pairs[["clean_text", "corrupt_text"]].to_numpy(), pairs.group.to_numpy()
    (mean,), (error,), count = ratios_of_means(gaps[None], np.ones(len(gaps)), texts, groups)
    low, high = mean + np.array([-1, 1]) * reach(error, np.array(count))
    verdict = YES if low > ROUNDING else REVERSED if high < -ROUNDING else NO_GAP
    return {
        "gap": mean,
        "gap_low": low,
        "gap_high": high,
        "verdict": UNCLEAR if np.isnan(error) and abs(mean) > ROUNDING else verdict,
        "clean": pairs.clean.mean(),
        "corrupt": pairs.corrupt.mean(),
        "pairs": len(pairs),
        "apart": int((gaps > ROUNDING).sum()),
        "flipped": int(((pairs.clean > 0) & (pairs.corrupt < 0)).sum()),
        "groups": count,
    }


def _verdicts(table: pd.DataFrame) -> np.ndarray:
    """Heads that are patched together must also do more than every random set of their size."""
    low, high = table.effect_low, table.effect_high
    controls = table.reindex(columns=["control_low", "control_high"]).astype(float)
    is_above = (low > ROUNDING) & ~(table.effect <= controls.control_high)
    is_below = (high < -ROUNDING) & ~(table.effect >= controls.control_low)
    is_like_controls = table.effect.between(controls.control_low, controls.control_high)
    conditions = {
        SLIGHT: (is_above | is_below) & (table.effect.abs() < SUBSTANTIAL),
        YES: is_above,
        OPPOSITE: is_below,
        NOT_HERE: ((low > -SUBSTANTIAL) & (high < SUBSTANTIAL)) | is_like_controls,
    }
    return np.select(list(conditions.values()), list(conditions), UNCLEAR)


def sets_and_cells(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of the heads that were patched together, and all the others."""
    return table[table.layer.isna()], table[table.layer.notna()].astype(
        {"layer": int, "head": "Int64"}
    )


def largest(table: pd.DataFrame) -> pd.DataFrame:
    """The main columns of each site's exact cells with the largest effects, of either sign."""
    exact = table[table.exact].sort_values("shift", key=abs, ascending=False, kind="stable")
    shown = pd.concat(rows.head(SHOWN) for _, rows in exact.groupby("site"))
    columns = "^(site|layer|head|together|position|token|effect|verdict|control)"
    return shown.filter(regex=columns).dropna(axis=1, how="all")
