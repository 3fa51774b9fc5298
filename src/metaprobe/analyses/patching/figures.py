"""Maps of the effects of patching: layers by tokens, and layers by heads."""

from collections.abc import Iterator
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from metaprobe.analyses.patching.sentences import token_name
from metaprobe.analyses.patching.summary import OPPOSITE, SUBSTANTIAL, YES, sets_and_cells
from metaprobe.foundation.style import PAGE_WIDTH, panels, shorten
from metaprobe.report.head_maps import draw_heads
from metaprobe.report.places import by_site
from metaprobe.report.wording import model_name

MAX_HEAD_MAPS = 3  # of the positions at which heads have the largest effects


def effect_maps(table: pd.DataFrame) -> Figure:
    """Where there is no gap to take a share of, the change in log odds is drawn instead."""
    measure = "effect" if table.effect.notna().any() else "shift"
    title = "share of the gap" if measure == "effect" else "change in log odds"
    sets, cells = sets_and_cells(table.assign(is_clear=table.verdict.isin([YES, OPPOSITE])))
    maps = list(_maps(cells, measure))
    tokens = max((rows.position.nunique() for _, rows in maps), default=1)
    size = (PAGE_WIDTH / 2, max(2.9, min(0.17 * tokens, 9)))
    figure, axes = panels(len(maps) + bool(len(sets)), 2, size=size)
    for panel, (heading, rows) in zip(axes, maps, strict=False):
        reach = max(rows[measure].abs().max(), SUBSTANTIAL)
        scale: dict[str, Any] = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}
        draw = draw_heads if rows.site.iloc[0] == "heads" else _draw_tokens
        draw(panel, rows, measure, title + " (dot: clear)" * bool(rows.is_clear.any()), **scale)
        panel.set_title(heading)
    if len(sets):
        _draw_sets(axes[-1], sets, measure, title)
    return figure


def _maps(cells: pd.DataFrame, measure: str) -> Iterator[tuple[str, pd.DataFrame]]:
    for site, rows in by_site(cells):
        if site.site != "heads":
            yield model_name(site), rows
            continue
        largest = rows[measure].abs().groupby(rows.position, sort=False).max()
        shown = largest[largest >= min(largest.max(), SUBSTANTIAL)].nlargest(MAX_HEAD_MAPS).index
        for _, of_token in rows[rows.position.isin(shown)].groupby("position", sort=False):
            yield f"{model_name(site)} on\n{fill(token_name(of_token.iloc[0]), 32)}", of_token


def _label(row: pd.Series) -> str:
    name = "answers" if row.position == "last" and not row.is_decoder else row.position
    return "all tokens" if name == "all" else f"{shorten(row.token)} ({name})"


def _draw_tokens(axes: Axes, rows: pd.DataFrame, measure: str, title: str, **scale: Any) -> None:
    """The tokens run down the side, so that they read as a text."""
    tokens = rows.drop_duplicates("position")
    matrix = rows.pivot(index="position", columns="layer", values=measure).loc[tokens.position]
    image = axes.imshow(matrix.astype(float), interpolation="none", aspect="auto", **scale)
    axes.set_yticks(range(len(tokens)), [_label(row) for _, row in tokens.iterrows()], size=7)
    step = 1 + len(matrix.columns) // 9
    axes.set_xticks(range(0, len(matrix.columns), step), matrix.columns[::step], size=7)
    clear = rows[rows.is_clear]
    places = matrix.columns.get_indexer(clear.layer), matrix.index.get_indexer(clear.position)
    axes.scatter(*places, s=6, color="black", edgecolors="white", linewidths=0.4)
    axes.set(xlabel="layer")
    axes.figure.colorbar(image, ax=axes, label=title)


def _draw_sets(axes: Axes, rows: pd.DataFrame, measure: str, title: str) -> None:
    places = np.arange(len(rows))
    axes.hlines(places, rows.control_low, rows.control_high, color="#bbbbbb", lw=8)
    axes.hlines(places, rows.effect_low, rows.effect_high, color="#0072B2")
    axes.plot(rows[measure], places, "o", color="#0072B2")
    axes.axvline(0, color="#555555", lw=0.8)
    axes.set_yticks(places, [_label(row) for _, row in rows.iterrows()], size=7)
    axes.set(xlabel=f"{title} (grey: random sets)", ylim=(len(rows) - 0.5, -0.5))
    axes.set_title(f"together: heads\n{shorten(rows.together.iloc[0])}")
