"""Figures of the margins between labels, for the notebook and the report."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from metaprobe.foundation.style import StyledFigure, heat_map, legend, look
from metaprobe.geometry.margin_view import MarginView


def margin_matrix(distances: np.ndarray, classes: Sequence) -> Figure:
    """The margin between each two labels."""
    side, names = max(4.6, 2.2 + 0.135 * len(classes)), list(map(str, classes))
    figure = StyledFigure((side + 0.8, side), layout="constrained")
    between = np.where(np.eye(len(classes)), np.nan, distances)
    image = heat_map(axes := figure.subplots(), pd.DataFrame(between, names, names))
    axes.set(xlabel="label", ylabel="label")
    figure.colorbar(image, ax=axes, shrink=0.6, label="distance between hulls")
    return figure


def margin_view(view: MarginView, labels: Sequence, support: int = 0) -> Figure:
    """Two labels seen along their margin, which is shaded. The support examples are ringed.

    `support` is their number, if the view has only some of them.
    """
    figure = StyledFigure((5.5, 4), layout="constrained")
    axes = figure.subplots()
    for side, label in enumerate(labels):
        x, y = view.plane[view.is_second == side].T
        axes.plot(x, y, ls="", ms=3.5, mew=0, alpha=0.8, gid=str(label), **look(side))
    x, y = view.plane[view.is_support].T
    name = f"{len(x)}{f' of {support}' if support > len(x) else ''} support examples"
    axes.plot(x, y, "o", ms=6, mfc="none", mec="black", mew=0.5, gid=name)
    name = f"margin of {view.width:.3g}"
    axes.axvspan(-view.width / 2, view.width / 2, color="#dee2e6", lw=0, zorder=0, gid=name)
    axes.set(xlabel="distance from the separating plane", ylabel="largest remaining variation")
    if view.is_partial:
        axes.set_title("This margin is between the two closest clusters, not the whole labels.")
    legend(figure, 2)
    return figure
