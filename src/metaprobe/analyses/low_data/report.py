"""The figure of the low-data test."""

import pandas as pd

from metaprobe.report.formats import heading
from metaprobe.report.style import Drawing, band, finish, legend, panels
from metaprobe.report.tables import setting_names


def low_data(table: pd.DataFrame) -> Drawing:
    settings = table.groupby(setting_names(table), sort=False)
    figure, axes = panels(len(settings), columns=2, size=(5, 3))
    for panel, (name, rows) in zip(axes, settings, strict=True):
        rows = rows.filter(regex="^(percent|method|difference)")
        rows = rows.rename(columns=lambda column: column.replace("difference", "accuracy"))
        for index, (method, line) in enumerate(rows.groupby("method")):
            band(panel, line.percent, line, heading(method), index)
        panel.axhline(0, color="black", lw=0.8)
        panel.set(title=name, xlabel="percent of the training set", ylabel="lead (points)")
    legend(figure)
    return finish(figure, "low-data", "Transferred and soft weights against logistic regression.")
