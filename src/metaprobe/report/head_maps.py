"""A measure of every attention head, as a map of layers by heads."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from metaprobe.foundation.style import panels
from metaprobe.report.places import place_of
from metaprobe.report.wording import model_name


def draw_heads(
    axes: Axes, rows: pd.DataFrame, measure: str, title: str, bar: str = "right", **look: Any
) -> None:
    """`rows` has one for each head. A dot marks those whose `is_clear` is true.

    `bar` is the side on which the scale of colours stands.
    """
    matrix = rows.pivot(index="layer", columns="head", values=measure).astype(float)
    image = axes.imshow(matrix, interpolation="none", origin="lower", aspect="auto", **look)
    for axis, numbers in ((axes.xaxis, matrix.columns), (axes.yaxis, matrix.index)):
        step = 1 + len(numbers) // 17
        axis.set_ticks(range(0, len(numbers), step), numbers[::step], size=7)
    if "is_clear" in rows:
        clear = rows[rows.is_clear]
        places = matrix.columns.get_indexer(clear["head"]), matrix.index.get_indexer(clear.layer)
        axes.scatter(*places, s=9, color="black", edgecolors="white", linewidths=0.5)
    axes.set(xlabel="head", ylabel="layer")
    axes.figure.colorbar(image, ax=axes, label=title, location=bar)


def head_maps(table: pd.DataFrame, measure: str, title: str) -> Figure:
    """A map for each model and, if there are several, for each test set."""
    parts = table.groupby(list(table.filter(["model", "test"])), sort=False)
    figure, axes = panels(len(parts), 2, size=(3.6, 2.8))
    for panel, ((_, *test), rows) in zip(axes, parts, strict=True):
        draw_heads(panel, rows, measure, title, cmap="cividis")
        model = model_name(place_of(rows.iloc[0]))
        panel.set_title(", ".join([model, *(str(t) for t in test if t != "test")]))
    return figure
