"""The findings and figures of the geometry."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from metaprobe.artefacts import Arrays
from metaprobe.pipeline.job import Job
from metaprobe.report.formats import heading
from metaprobe.report.margins import margin_matrix
from metaprobe.report.style import Drawing, finish, legend, look, panels
from metaprobe.report.tables import Tables, setting_names

LAYER_MEASURES = [
    "clusters",
    "smallest_margin",
    "median_margin",
    "smallest_relative_margin",
    "median_relative_margin",
    "nearest_hull_accuracy",
]


def findings(tables: Tables) -> Iterator[str]:
    table = tables["geometry"]
    clusters = table.clusters - table.conflicting_examples
    is_convex = (clusters == table.labels) & (table.conflicting_examples < table.examples / 2)
    text = f"Each label forms one convex cluster in {is_convex.sum()} of {len(table)} settings."
    if (clusters > table.labels).any():
        worst = (clusters / table.labels).argmax()
        text += (
            f" None is more fragmented than {setting_names(table)[worst]}, with {clusters[worst]} "
            f"clusters for {table.labels[worst]} labels."
        )
    if conflicts := table.conflicting_examples.max():
        text += (
            f" This leaves out the examples that share a vector with another label: up to "
            f"{conflicts} in a setting."
        )
    yield text
    if "separability" not in tables and is_convex.any():
        yield (
            "With fewer examples than dimensions, random labels form one cluster each too. To "
            "compare with chance, add the analysis separability; to find wrong labels, add audit."
        )
    # A few large directions can fool the relative margin, so separability speaks where it can.
    measured = tables["separability"].task if "separability" in tables else []
    groups = table[has_margins(table) & ~table.task.isin(measured)].groupby(
        ["task", "model"], sort=False
    )
    for (task, model), rows in [group for group in groups if len(group[1]) > 1][:4]:
        best = rows.loc[rows.median_relative_margin.idxmax()]
        yield (
            f"For {task}, {model} has its widest median relative margin at layer {best.layer}: "
            f"{best.median_relative_margin:.2f} of the data's radius."
        )


def has_margins(geometry: pd.DataFrame) -> pd.Series:
    """Margins leave out the vectors that labels share, so they mislead once those are common."""
    return geometry.conflicting_examples <= 0.01 * geometry.examples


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


def views(job: Job, pairs: pd.DataFrame) -> Iterator[tuple[str, list[Drawing], pd.DataFrame]]:
    """For each setting: its name, its two figures, and its closest pairs of labels."""
    names = setting_names(pairs)
    for setting in job.study.settings("geometry"):
        part, name = job.within(setting), str(setting)
        drawings = _cluster_views(name, part.arrays("clusters"), part.info("clusters")["classes"])
        yield name, list(drawings), pairs[names == name].head(5).iloc[:, 3:]


def _cluster_views(name: str, clusters: Arrays, classes: list[str]) -> Iterator[Drawing]:
    figure = margin_matrix(clusters["label_distances"], classes)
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
