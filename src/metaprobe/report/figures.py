"""Figures of the geometry and of MetaProbe."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from metaprobe.artefacts import Arrays
from metaprobe.report.formats import heading
from metaprobe.report.style import Drawing, band, finish, heat_map, legend, look, panels
from metaprobe.report.tables import BASELINES, has_margins

LAYER_MEASURES = [
    "clusters",
    "smallest_margin",
    "median_margin",
    "smallest_relative_margin",
    "median_relative_margin",
    "nearest_hull_accuracy",
]


def setting_names(table: pd.DataFrame) -> pd.Series:
    return table.task + "/" + table.model + "/" + table.layer.astype(str)


def geometry_by_layer(geometry: pd.DataFrame) -> Iterator[Drawing]:
    geometry = geometry.assign(**geometry.filter(like="margin").where(has_margins(geometry)))
    for task, rows in geometry.groupby("task", sort=False):
        if rows.groupby("model").size().max() < 2:
            continue
        measures = [name for name in LAYER_MEASURES if name in rows and rows[name].notna().any()]
        figure, axes = panels(len(measures), columns=3, size=(3.2, 2.2))
        for panel, measure in zip(axes, measures, strict=True):
            for index, (model, line) in enumerate(rows.sort_values("layer").groupby("model")):
                panel.plot(line.layer, line[measure], gid=model, markersize=4, **look(index))
            panel.set(title=heading(measure), xlabel="layer")
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes[0].yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        legend(figure)
        caption = (
            f"{task}: geometry by layer. Only relative margins compare across layers and "
            "models. None is drawn where over 1% of examples share a vector with another label."
        )
        yield finish(figure, f"layers-{task}", caption)


def cluster_views(name: str, clusters: Arrays, classes: list[str]) -> Iterator[Drawing]:
    side = max(4.6, 2.2 + 0.135 * len(classes))
    figure = Figure((side + 0.8, side), layout="constrained")
    between = np.where(np.eye(len(classes)), np.nan, clusters["label_distances"])
    image = heat_map(axes := figure.subplots(), pd.DataFrame(between, classes, classes))
    figure.colorbar(image, ax=axes, shrink=0.6, label="distance between hulls")
    yield finish(figure, f"distances-{name}", "The margin between each two labels.")

    columns = 1 + (len(classes) - 1) // 20
    figure = Figure((4.6 + 1.6 * columns, 4.6), layout="constrained")
    axes = figure.subplots()
    codes = clusters["labels"][clusters["ids"][clusters["plane_examples"]]]
    for code, label in enumerate(classes):
        x, y = clusters["plane"][codes == code].T
        axes.plot(x, y, ls="", ms=3.5, mew=0, alpha=0.75, gid=label, rasterized=True, **look(code))
    axes.set(xticks=[], yticks=[], title="only a projection")
    legend(figure, columns, "outside right center")
    caption = (
        f"{len(codes)} training examples on the plane where the labels' centroids vary most. "
        "This is only a projection: clusters that overlap here are disjoint in the full space."
    )
    yield finish(figure, f"projection-{name}", caption)


def comparison(table: pd.DataFrame, name: str, caption: str) -> Drawing:
    """Each method's accuracy, as a row of marks for each setting."""
    methods = ["metaprobe", "robust", "given", *BASELINES, "published_metaprobe"]
    figure, (axes,) = panels(1, size=(9, 1.1 + 0.38 * len(table)))
    present = [(index, method) for index, method in enumerate(methods) if method in table]
    for position, (index, method) in enumerate(present):
        rows = np.arange(len(table)) + 0.6 * (position + 0.5) / len(present) - 0.3
        axes.plot(table[method], rows, ls="", gid=heading(method), markersize=5.5, **look(index))
    _label_rows(axes, setting_names(table))
    axes.set_xlabel("test accuracy (%)")
    legend(figure)
    return finish(figure, name, caption)


def match_to_votes(distributions: pd.DataFrame) -> Drawing:
    rows = distributions.dropna(subset="total_variation")
    rows = rows[~rows.method.str.contains("without")]
    names = list(dict.fromkeys(setting_names(rows)))
    figure, (axes,) = panels(1, size=(9, 1.1 + 0.42 * len(names)))
    methods = rows.groupby("method", sort=False)
    for index, (method, own) in enumerate(methods):
        y = np.array([names.index(name) for name in setting_names(own)])
        y = y + 0.7 * (index + 0.5) / len(methods) - 0.35
        axes.hlines(
            y, own.total_variation_low, own.total_variation_high, look(index)["color"], lw=1
        )
        axes.plot(own.total_variation, y, ls="", gid=heading(method), markersize=4.5, **look(index))
    _label_rows(axes, names)
    axes.set(xlabel="total variation to the ensemble's votes (lower is closer)", xlim=(0, None))
    legend(figure)
    return finish(
        figure, "distributions", "How closely each method predicts the label distribution."
    )


def learned_weights(weights: pd.DataFrame) -> Iterator[Drawing]:
    for variant, rows in weights.groupby("variant"):
        matrix = rows.pivot(index="learned_from", columns="feature", values="weight")
        matrix = matrix.loc[rows.learned_from.unique(), rows.feature.unique()]
        scaled = matrix.div(matrix.abs().max(axis=1), axis=0)
        width = 4 + max(0.14 * matrix.shape[1], 3.5)
        figure, (axes,) = panels(1, size=(width, 1.4 + 0.22 * len(matrix)))
        image = heat_map(axes, scaled, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
        figure.colorbar(image, ax=axes, aspect=10, pad=0.01)
        caption = f"The {variant} variant's weights, each row divided by its largest."
        yield finish(figure, f"weights-{variant}", caption)


def weight_correlations(table: pd.DataFrame) -> Drawing:
    names = list(dict.fromkeys([*table.setting, *table.other_setting]))
    upper = table.pivot(index="setting", columns="other_setting", values="correlation")
    upper = upper.reindex(index=names, columns=names)
    side = 3.2 + 0.28 * len(names)
    figure, (axes,) = panels(1, size=(side + 1, side))
    image = heat_map(axes, upper.fillna(upper.T), cmap="RdBu_r", vmin=-1, vmax=1)
    figure.colorbar(image, ax=axes, shrink=0.6, label="Pearson correlation")
    return finish(figure, "weight-correlations", "How alike the settings' weights are.")


def ablation(table: pd.DataFrame) -> Drawing:
    figure, (axes,) = panels(1, size=(8, 1.1 + 0.5 * len(table)))
    for index, column in enumerate(table.filter(regex="^without")):
        y = np.arange(len(table)) + 0.25 * (index - 1)
        axes.barh(y, table[column], 0.24, color=look(index)["color"], gid=heading(column))
    axes.axvline(0, color="black", lw=0.8)
    _label_rows(axes, setting_names(table))
    axes.set_xlabel("change in transferred accuracy (points)")
    legend(figure)
    return finish(figure, "ablation", "Leaving out each group of features.")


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
    return finish(figure, "low-data", "Transferred weights against logistic regression.")


def _label_rows(axes: Any, names: Collection[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    for row in range(0, len(names), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f1f3f5", zorder=0, lw=0)
