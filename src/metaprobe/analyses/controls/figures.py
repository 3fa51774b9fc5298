"""The figures of one task's probes, for the notebook and the report."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from metaprobe.analyses.controls import PROBE, UNTRAINED
from metaprobe.analyses.controls.values.sentences import main_measure, overall
from metaprobe.foundation.settings import UNNAMED
from metaprobe.foundation.style import band, legend, mark_points, panels, shorten, side_by_side
from metaprobe.report.comparison_sentences import clear_leads
from metaprobe.report.head_maps import head_maps
from metaprobe.report.methods import METHODS, levels
from metaprobe.report.places import has_heads

TITLES = {
    "unseen_auroc": "AUROC, unseen",
    "unseen_spearman": "Spearman correlation, unseen",
    "r2": "R²",
    "accuracy": "accuracy (%)",
    "selectivity": "selectivity (points)",
    "compression": "compression",
}


def by_layer(table: pd.DataFrame, differences: pd.DataFrame) -> Figure:
    """For each model, panels of the verdict's measure on each test set, then of the others."""
    table = overall(table) if "label" in table else table
    main = f"unseen_{main_measure(table)}"
    extras = list(table.filter(list(TITLES)[2:]).dropna(axis=1, how="all"))
    if has_heads(table.layer):
        return head_maps(table[table.role == PROBE], main, TITLES[main].removesuffix(", unseen"))
    tests, models = list(table.test.unique()), table.groupby("model", sort=False)
    shown = [*((main, test) for test in tests), *((name, tests[0]) for name in extras)]
    columns = len(shown) if len(models) > 1 or len(shown) == 4 else min(len(shown), 3)
    figure, axes = panels(len(models) * len(shown), columns, size=(3.25, 2.7))
    places = ((model, rows, *one) for model, rows in models for one in shown)
    for panel, (model, rows, measure, test) in zip(axes, places, strict=True):
        if measure == main and panel is not axes[0]:
            panel.sharey(axes[0])
        compared = differences[(differences.test == test) & (measure == main)]
        _draw(panel, rows[rows.test == test].sort_values("layer"), measure, compared)
        title = [] if model == UNNAMED else [model]
        if len(tests) > 1 and measure != "compression":
            title.append(test)
        is_whole = measure == main and not rows.seen[rows.test == test].any()
        label = TITLES[measure].removesuffix(", unseen") if is_whole else TITLES[measure]
        panel.set(title=", ".join(map(shorten, title)), xlabel="layer", ylabel=label)
    axes[0].autoscale(axis="y")  # a baseline's line fixes the limits, which later panels must widen
    legend(figure, 3)
    return figure


def _draw(panel: Axes, rows: pd.DataFrame, measure: str, compared: pd.DataFrame) -> None:
    probes = rows[rows.role.isin([PROBE, UNTRAINED])].groupby("method")
    shifts = side_by_side(panel, rows.layer, len(probes))
    for shift, (method, line) in zip(shifts, probes, strict=True):
        x = line.layer + shift
        if measure == "compression":
            panel.plot(x, line[measure], markersize=3, **METHODS[str(method)].look)
        else:
            band(panel, x, line, measure, **METHODS[str(method)].look)
        leads = clear_leads(compared[compared.method == method])
        ahead = [one in leads for one in zip(line.model, line.layer, strict=True)]
        mark_points(panel, x[ahead], line[measure][ahead], "clearly above another model")
    baselines = rows.groupby("method")[measure].first().dropna()
    levels(
        panel,
        baselines.rename({"majority": "chance", "mean": "chance"} if "unseen" in measure else {}),
    )
    if measure == "selectivity":
        panel.axhline(0, color="black", lw=0.8)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
