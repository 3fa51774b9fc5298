"""The figures that set MetaProbe beside its baselines."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from metaprobe.foundation.style import PAGE_WIDTH, Drawing, finish, label_rows, legend, panels
from metaprobe.report.methods import METHODS
from metaprobe.report.tables import setting_names


def comparison(table: pd.DataFrame, methods: Mapping[str, str], name: str, caption: str) -> Drawing:
    """Each method's accuracy, as marks in a row for each setting. `methods` renames columns."""
    accuracies = table.rename(columns=methods).filter(list(METHODS)).drop(columns="majority")
    figure, (axes,) = panels(1, size=(PAGE_WIDTH, 1.7 + 0.42 * len(table)))
    for position, (method, values) in enumerate(accuracies.items()):
        rows = np.arange(len(table)) + 0.7 * (position + 0.5) / accuracies.shape[1] - 0.35
        axes.plot(values, rows, markersize=5.5, **METHODS[str(method)].marks)
    label_rows(axes, setting_names(table))
    axes.set_xlabel("test accuracy (%)")
    legend(figure, 2, whole=True)
    return finish(figure, name, caption)


def match_to_votes(distributions: pd.DataFrame) -> Drawing:
    rows = distributions.dropna(subset="total_variation")
    rows = rows[~rows.method.str.contains("without")]
    names = list(dict.fromkeys(setting_names(rows)))
    figure, (axes,) = panels(1, size=(PAGE_WIDTH, 1.7 + 0.55 * len(names)))
    methods = [key for key in METHODS if (rows.method == key).any()]
    for position, key in enumerate(methods):
        own, method = rows[rows.method == key], METHODS[key]
        y = np.array([names.index(name) for name in setting_names(own)])
        y = y + 0.8 * (position + 0.5) / len(methods) - 0.4
        axes.hlines(y, own.total_variation_low, own.total_variation_high, method.colour, lw=1)
        axes.plot(own.total_variation, y, markersize=4.5, **method.marks)
    label_rows(axes, names)
    axes.set(xlabel="total variation to the ensemble's votes (lower is closer)", xlim=(0, None))
    legend(figure, 2, whole=True)
    caption = "How closely each method predicts the ensemble's votes, with 95% intervals."
    return finish(figure, "distributions", caption)
