"""Where a label can be read, beside where editing it moves the answer."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from metaprobe.analyses.interventions import NOT_HERE, SWAP, UNCLEAR
from metaprobe.foundation.style import band, legend, look, mark_points, panels
from metaprobe.report.head_maps import draw_heads
from metaprobe.report.methods import METHODS
from metaprobe.report.places import by_site
from metaprobe.report.wording import model_name


def read_and_moved(table: pd.DataFrame) -> Figure:
    """A row of two panels for each site."""
    table = table.assign(is_clear=~table.verdict.isin([NOT_HERE, UNCLEAR]))
    sites = list(by_site(table.dropna(subset="layer").astype({"layer": int})))
    figure, axes = panels(2 * len(sites), 2, size=(3.25, 2.6))
    for read, moved, (site, rows) in zip(axes[::2], axes[1::2], sites, strict=True):
        swaps = rows[rows.edit == SWAP].sort_values("layer")
        if site.site == "heads":
            reach = swaps["shift"].abs().max() or 1
            draw_heads(
                read, swaps.drop(columns="is_clear"), "auroc", "a probe's AUROC", cmap="cividis"
            )
            draw_heads(
                moved,
                swaps,
                "shift",
                "shift by a swap (dot: clear)",
                cmap="RdBu_r",
                vmin=-reach,
                vmax=reach,
            )
        else:
            band(read, swaps.layer, swaps, "auroc", **METHODS["linear"].look)
            read.axhline(0.5, lw=1, **METHODS["chance"].look)
            read.set(xlabel="layer", ylabel="a probe's AUROC")
            _shifts(moved, rows, swaps)
        read.set_title(f"{model_name(site)}: can be read")
        moved.set_title(f"{model_name(site)}: moves the answer")
    if (table.site != "heads").any():
        legend(figure, 3, whole=True)
    return figure


def _shifts(axes: Axes, rows: pd.DataFrame, swaps: pd.DataFrame) -> None:
    ends, name = (swaps.control_low, swaps.control_high), "swaps by shuffled labels"
    if len(swaps) == 1:
        axes.vlines(swaps.layer, *ends, color="#cccccc", lw=12, gid=name)
    else:
        axes.fill_between(swaps.layer, *ends, color="#dddddd", lw=0, gid=name)
    for index, (edit, own) in enumerate(rows.sort_values("layer").groupby("edit", sort=True)):
        band(axes, own.layer, own, "shift", gid=edit, **look(1 - index))
    clear = rows[rows.is_clear]
    mark_points(axes, clear.layer, clear["shift"], "clear of the controls")
    axes.set(xlabel="layer", ylabel="shift in log odds")
