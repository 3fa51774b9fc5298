"""Where a label can be read, beside where editing it moves the answer."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from metaprobe.analyses.interventions import ERASE, NOT_HERE, SWAP, UNCLEAR
from metaprobe.foundation.style import PAGE_WIDTH, band, legend, look, mark_points, panels
from metaprobe.report.head_maps import draw_heads
from metaprobe.report.methods import METHODS
from metaprobe.report.places import by_site
from metaprobe.report.wording import model_name


def read_and_moved(table: pd.DataFrame) -> Figure:
    """A row for each site: where the label can be read, and each edit against its own controls."""
    table = table.assign(is_clear=~table.verdict.isin([NOT_HERE, UNCLEAR]))
    sites = list(by_site(table.dropna(subset="layer").astype({"layer": int})))
    figure, axes = panels(3 * len(sites), 3, size=(PAGE_WIDTH / 3, 2.7))
    for number, (site, rows) in enumerate(sites):
        read, *moved = axes[3 * number : 3 * number + 3]
        swaps, erasures = (rows[rows.edit == edit].sort_values("layer") for edit in (SWAP, ERASE))
        reach = swaps.specific_shift.abs().max() or 1
        if site.site == "heads":
            draw_heads(
                read,
                swaps.drop(columns="is_clear"),
                "auroc",
                "a probe's AUROC",
                "bottom",
                cmap="cividis",
            )
        else:
            band(read, swaps.layer, swaps, "auroc", **METHODS["linear"].look)
            read.axhline(0.5, lw=1, **METHODS["chance"].look)
            read.set(xlabel="layer", ylabel="a probe's AUROC")
            moved[1].sharey(moved[0])
        read.set_title(f"{model_name(site)}:\ncan be read")
        for panel, edits, title in zip(
            moved, (swaps, erasures), ("swapped", "erased"), strict=True
        ):
            panel.set_title(f"moves the answer\nwhen {title}")
            if site.site == "heads":
                scale = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}
                draw_heads(
                    panel, edits, "specific_shift", "specific shift (dot: clear)", "bottom", **scale
                )
            else:
                _shifts(panel, edits)
    if (table.site != "heads").any():
        legend(figure, 3, whole=True)
    return figure


def _shifts(axes: Axes, rows: pd.DataFrame) -> None:
    """One kind of edit by layer, over the range that its own controls could reach."""
    ends, name = (-rows.threshold, rows.threshold), "within reach of the controls"
    if len(rows) == 1:
        axes.vlines(rows.layer, *ends, color="#cccccc", lw=12, gid=name)
    else:
        axes.fill_between(rows.layer, *ends, color="#dddddd", lw=0, gid=name)
    band(axes, rows.layer, rows, "shift", gid="along the means' difference", **look(1))
    band(axes, rows.layer, rows, "specific_shift", gid="along the specific direction", **look(0))
    axes.axhline(rows.slight_below.iloc[0], color="#555555", lw=0.8, ls=":", gid="slight below")
    clear = rows[rows.is_clear]
    mark_points(axes, clear.layer, clear.specific_shift, "clear of the controls")
    axes.set(xlabel="layer", ylabel="shift in log odds")
