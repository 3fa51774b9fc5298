"""The finding and figures of transferred weights."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from metaprobe.analyses.metaprobe.figures import comparison
from metaprobe.analyses.metaprobe.report import mean_accuracies
from metaprobe.foundation.style import PAGE_WIDTH, Drawing, finish, label_rows, legend, panels
from metaprobe.report.findings import Finding
from metaprobe.report.methods import METHODS
from metaprobe.report.tables import Tables, setting_names
from metaprobe.report.terms import Terms

COLUMN_METHODS = Terms.of(__package__).methods["transfer"]


def findings(tables: Tables) -> Iterator[Finding]:
    table = tables["transfer"].rename(columns=COLUMN_METHODS)
    yield mean_accuracies(table, "table-transfer", "On the test group, ")


def accuracy(table: pd.DataFrame) -> Drawing:
    caption = "Transferred weights beside baselines that saw the task."
    return comparison(table, COLUMN_METHODS, "transfer", caption)


def ablation(table: pd.DataFrame) -> Drawing:
    figure, (axes,) = panels(1, size=(PAGE_WIDTH, 1.3 + 0.5 * len(table)))
    for index, column in enumerate(table.filter(regex="^without")):
        y = np.arange(len(table)) + 0.25 * (index - 1)
        method = METHODS[f"transferred_{column.replace('_', '-')}"]
        axes.barh(y, table[column], 0.24, color=method.colour, gid=method.name)
    axes.axvline(0, color="black", lw=0.8)
    label_rows(axes, setting_names(table))
    axes.set_xlabel("change in transferred accuracy (points)")
    legend(figure, 1, whole=True)
    return finish(figure, "ablation", "Leaving out each group of features.")
