"""The figures of one task's probes, for the notebook and the report."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from metaprobe.analyses.controls import PROBE, UNTRAINED
from metaprobe.analyses.controls.summary import Summary
from metaprobe.analyses.controls.targets import target_of
from metaprobe.analyses.controls.targets.base import SCORE, columns_with
from metaprobe.analyses.controls.targets.columns import TRUTH
from metaprobe.foundation.places import UNNAMED
from metaprobe.foundation.style import (
    COLOURS,
    band,
    legend,
    look,
    mark_points,
    panels,
    shorten,
    side_by_side,
)
from metaprobe.report.comparison_sentences import clear_leads
from metaprobe.report.head_maps import head_maps
from metaprobe.report.methods import METHODS, levels
from metaprobe.report.places import by_site, has_heads, places_of

MAX_COLUMNS, MAX_POINTS = 8, 1000  # in a figure of predictions
# The measures that get a panel after the deciding one's, if they were measured.
TITLES = {
    "r2": "R²",
    "accuracy": "accuracy (%)",
    "selectivity": "selectivity (points)",
    "compression": "compression",
}


def by_layer(table: pd.DataFrame, differences: pd.DataFrame) -> Figure:
    """For each model, panels of the verdict's measure on each test set, then of the others."""
    target = target_of(table)
    table = target.overall(table)
    main = f"unseen_{target.deciding.name}"
    main_title = target.deciding.title
    extras = list(table.filter(list(TITLES)).dropna(axis=1, how="all"))
    if has_heads(table):
        return head_maps(table[table.role == PROBE], main, main_title)
    tests, models = list(table.test.unique()), list(by_site(table))
    shown = [*((main, test) for test in tests), *((name, tests[0]) for name in extras)]
    columns = len(shown) if len(models) > 1 or len(shown) == 4 else min(len(shown), 3)
    figure, axes = panels(len(models) * len(shown), columns, size=(3.25, 2.7))
    places = ((model, rows, *one) for model, rows in models for one in shown)
    for panel, (model, rows, measure, test) in zip(axes, places, strict=True):
        if measure == main and panel is not axes[0]:
            panel.sharey(axes[0])
        compared = differences[(differences.test == test) & (measure == main)]
        _draw(panel, rows[rows.test == test].sort_values("layer"), measure, compared)
        title = [] if model.model == UNNAMED else [model.model_title]
        if len(tests) > 1 and measure != "compression":
            title.append(test)
        unseen = ", unseen" if rows.seen[rows.test == test].any() else ""
        label = TITLES.get(measure, main_title + unseen)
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
        is_above_controls = line[measure] > rows[measure][rows.role != PROBE].max()
        ahead = is_above_controls & np.array([place in leads for place in places_of(line)])
        mark_points(panel, x[ahead], line[measure][ahead], "clearly above another model")
    _draw_baselines(panel, rows, measure)
    if measure == "selectivity":
        panel.axhline(0, color="black", lw=0.8)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _draw_baselines(panel: Axes, rows: pd.DataFrame, measure: str) -> None:
    """A level line for each. By the measure that decides a verdict, the prior's line is chance."""
    baselines = rows.groupby("method")[measure].first().dropna()
    as_chance = {"majority": "chance", "mean": "chance"} if "unseen" in measure else {}
    levels(panel, baselines.rename(as_chance))


def models_together(summary: Summary) -> Figure:
    """Every model in one panel, by the probe and the test set that decide their comparison."""
    target, first = target_of(summary.table), summary.differences.iloc[0]
    table, measure = target.overall(summary.table), f"unseen_{target.deciding.name}"
    table = table[(table.test == first.test) & (table.site != "heads")]
    figure, (panel,) = panels(1, size=(5.5, 2.9))
    curves = list(by_site(table[table.method == first.method].sort_values("layer", kind="stable")))
    shifts = side_by_side(panel, table.layer, len(curves))
    for number, (shift, (site, rows)) in enumerate(zip(shifts, curves, strict=True)):
        band(panel, rows.layer + shift, rows, measure, gid=site.model_title, **look(number))
        best = rows[rows.best_layer]
        mark_points(panel, best.layer + shift, best[measure], "best by validation")
    _draw_baselines(panel, table, measure)
    panel.set(xlabel="layer", ylabel=f"{METHODS[first.method].name} {target.deciding.title}")
    legend(figure, 3)
    return figure


def predictions(scores: pd.DataFrame, title: str) -> Figure:
    """A continuous target's predictions against its true values, for one method and test set."""
    shown = scores.sample(min(len(scores), MAX_POINTS), random_state=0)
    truths, predicted = columns_with(shown, TRUTH), columns_with(shown, SCORE)
    figure, axes = panels(min(truths.shape[1], MAX_COLUMNS), size=(2.9, 2.7))
    for panel, (name, truth) in zip(axes, truths.items(), strict=False):
        panel.scatter(truth, predicted[name], s=6, color=COLOURS[0], alpha=0.4, lw=0)
        panel.axline((truth.mean(), truth.mean()), slope=1, color="#555555", lw=0.8)
        panel.set(xlabel=f"true {shorten(name)}", ylabel=f"predicted {shorten(name)}")
    figure.suptitle(title, size=9.5)
    return figure
