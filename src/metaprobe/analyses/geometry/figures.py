"""The figures of the geometry."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from metaprobe.foundation.settings import Setting
from metaprobe.foundation.style import Drawing, finish, legend, look, panels
from metaprobe.learners.margin_figures import margin_matrix
from metaprobe.report.labels import MAX_LABELS, closest_labels, label_looks
from metaprobe.report.places import by_site

LAYER_MEASURES = {
    "median_relative_margin": "median relative margin",
    "smallest_relative_margin": "smallest relative margin",
    "clusters": "clusters",
    "nearest_hull_accuracy": "nearest hull's accuracy (%)",
}


def has_margins(geometry: pd.DataFrame) -> pd.Series:
    """Margins leave out the vectors that labels share, so they mislead once those are common."""
    return geometry.conflicting_examples <= 0.01 * geometry.examples


def by_layer(geometry: pd.DataFrame) -> Iterator[Drawing]:
    geometry = geometry.assign(**geometry.filter(like="margin").where(has_margins(geometry)))
    for task, rows in geometry.groupby("task", sort=False):
        if rows.groupby(["model", "site"]).size().max() < 2:
            continue
        measures = [name for name in LAYER_MEASURES if name in rows and rows[name].notna().any()]
        figure, axes = panels(len(measures), size=(2.9, 2.2))
        for panel, measure in zip(axes, measures, strict=True):
            for index, (site, line) in enumerate(by_site(rows)):
                model = site.model_title
                panel.plot(line.layer, line[measure], gid=model, markersize=4, **look(index))
            panel.set(ylabel=LAYER_MEASURES[measure], xlabel="layer")
            panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
            if measure == "clusters":
                panel.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        legend(figure)
        caption = f"{task}: the geometry by layer."
        if not has_margins(rows).all():
            caption += " No margin is drawn where over 1% of examples share a vector across labels."
        yield finish(figure, f"layers-{task}", caption)


def of_setting(
    setting: Setting, pairs: pd.DataFrame, projection: pd.DataFrame
) -> Iterator[Drawing]:
    """The matrix of margins, and the examples on a plane."""
    name, classes = str(setting), pd.Index(sorted({*pairs.label, *pairs.other_label}))
    one, other = classes.get_indexer(pairs.label), classes.get_indexer(pairs.other_label)
    distances = np.zeros((len(classes), len(classes)))
    distances[one, other] = distances[other, one] = pairs.margin
    kept, limit = closest_labels(distances), ""
    if len(kept) < len(classes):
        limit = f" Only the {MAX_LABELS} labels that lie closest to another are drawn."
    labels, distances = list(classes[kept]), distances[np.ix_(kept, kept)]
    if len(labels) > 2:
        figure = margin_matrix(distances, labels)
        figure.axes[0].set_title(name)
        caption = f"{name}: the margin between each two labels.{limit}"
        yield finish(figure, f"distances-{setting.path}", caption)

    columns = 1 + (len(kept) - 1) // 20
    figure = Figure((4.6 + 1.6 * columns, 4.6), layout="constrained")
    axes = figure.subplots()
    shown = projection[projection.label.isin(labels)]
    for label, style in zip(labels, label_looks(distances), strict=True):
        x, y = shown.x[shown.label == label], shown.y[shown.label == label]
        axes.plot(x, y, ls="", ms=4, mew=0, alpha=0.75, gid=label, rasterized=True, **style)
    axes.set(xticks=[], yticks=[], title=f"{name}, only a projection")
    axes.set(xlabel="direction in which the labels' means vary most", ylabel="the next direction")
    legend(figure, columns, "outside right center")
    caption = (
        f"{name}: {len(shown)} training examples, on the plane where the labels' "
        f"means vary most. Clusters that overlap here are disjoint in the full space.{limit}"
    )
    yield finish(figure, f"projection-{setting.path}", caption)
