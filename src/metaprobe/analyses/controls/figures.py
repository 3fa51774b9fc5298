"""The figures of one task's probes, for the notebook and the report."""

import pandas as pd
from matplotlib.figure import Figure

from metaprobe.analyses.controls.leads import PROBES, RANDOM_MODEL
from metaprobe.report.style import band, legend, levels, look, panels, shorten

METHODS = [*PROBES, *(probe + RANDOM_MODEL for probe in PROBES)]


def by_layer(table: pd.DataFrame) -> Figure:
    """For each model, a row of panels: accuracy on each test set, selectivity and compression."""
    tests, models = list(table.test.unique()), table.groupby("model", sort=False)
    extras = list(table.filter(["selectivity", "compression"]).dropna(axis=1, how="all"))
    shown = [*(("accuracy", test) for test in tests), *((name, tests[0]) for name in extras)]
    columns = len(shown) if len(models) > 1 else min(len(shown), 3)
    figure, axes = panels(len(models) * len(shown), columns, size=(3.3, 2.7))
    places = ((model, rows, *one) for model, rows in models for one in shown)
    for panel, (model, rows, measure, test) in zip(axes, places, strict=True):
        if measure == "accuracy" and panel is not axes[0]:
            panel.sharey(axes[0])
        rows = rows[rows.test == test].sort_values("layer")
        for method, line in rows.dropna(subset="validation").groupby("method"):
            index, style = METHODS.index(str(method)), "--" if "random" in str(method) else "-"
            if measure == "compression":
                panel.plot(line.layer, line[measure], ls=style, markersize=3, **look(index))
            else:
                band(panel, line.layer, line, str(method), index, measure, ls=style)
        levels(panel, rows.groupby("method")[measure].first().dropna())
        title = [model] * (len(models) > 1) + [test] * (len(tests) > 1)
        unit = {"accuracy": " (%)", "selectivity": " (points)"}.get(measure, "")
        panel.set(title=", ".join(map(shorten, title)), xlabel="layer", ylabel=measure + unit)
    axes[0].autoscale()  # a baseline's line fixes the limits, which later panels must widen
    legend(figure, 3)
    return figure
