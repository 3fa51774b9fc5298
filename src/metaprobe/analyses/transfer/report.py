"""The finding and figures of transferred weights."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from metaprobe.analyses.metaprobe.report import comparison, mean_accuracies
from metaprobe.report.formats import heading
from metaprobe.report.style import Drawing, finish, label_rows, legend, look, panels
from metaprobe.report.tables import Tables, setting_names


def findings(tables: Tables) -> Iterator[str]:
    return mean_accuracies(tables["transfer"], "Transferred to the test group")


def accuracy(table: pd.DataFrame) -> Drawing:
    return comparison(table, "transfer", "Transferred weights beside baselines that saw the task.")


def ablation(table: pd.DataFrame) -> Drawing:
    figure, (axes,) = panels(1, size=(8, 1.1 + 0.5 * len(table)))
    for index, column in enumerate(table.filter(regex="^without")):
        y = np.arange(len(table)) + 0.25 * (index - 1)
        axes.barh(y, table[column], 0.24, color=look(index)["color"], gid=heading(column))
    axes.axvline(0, color="black", lw=0.8)
    label_rows(axes, setting_names(table))
    axes.set_xlabel("change in transferred accuracy (points)")
    legend(figure)
    return finish(figure, "ablation", "Leaving out each group of features.")
