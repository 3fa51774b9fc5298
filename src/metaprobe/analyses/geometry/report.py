"""The findings of the geometry, and the panel of each setting."""

from collections.abc import Iterator
from math import comb
from typing import NamedTuple

import numpy as np
import pandas as pd

from metaprobe.analyses.geometry import figures
from metaprobe.analyses.geometry.views import for_page
from metaprobe.pipeline.job import Job
from metaprobe.report.findings import CANNOT_TELL, Finding, Question
from metaprobe.report.style import Drawing
from metaprobe.report.tables import Tables, deepest_layers, tasks_of
from metaprobe.report.wording import layer_list, layer_of, possessive

SETTING = ["task", "model", "layer"]


class Panel(NamedTuple):
    """What the page shows of one setting."""

    id: str
    name: str
    drawings: list[Drawing]
    views: list[dict]
    pairs: int


def findings(tables: Tables) -> Iterator[Finding]:
    table = tables["geometry"]
    # A few large directions can fool the relative margin, so other analyses speak where they can.
    alone = table[~table.task.isin(tasks_of(tables, "separability", "controls"))]
    for (task, model), rows in alone[figures.has_margins(alone)].groupby(SETTING[:2], sort=False):
        if len(rows) > 1:
            widest = rows.median_relative_margin.max()
            text = (
                f"{possessive(str(model))} median relative margin is widest at "
                f"{layer_list(rows.layer[np.isclose(rows.median_relative_margin, widest)])}, where "
                f"it is {widest:.2g}. That has no interval, and is no comparison with chance, "
                "which the analysis separability would give."
            )
            verdict = "Not tested."
            yield Finding(Question.REPRESENTED, verdict, text).about(task, f"figure-layers-{task}")
    pairs, rows = tables["label_distances"].dropna().groupby(SETTING), deepest_layers(table)
    for rank in (0, 1):
        rows = rows.merge(pairs.nth(rank), how="left", on=SETTING, suffixes=("", "_next"))
    for _, row in rows.assign(has_margins=figures.has_margins(rows)).iterrows():
        yield _closest_labels(row).about(row.task, _panel_id(*row[SETTING]))


def _closest_labels(row: pd.Series) -> Finding:
    where = f"at {layer_of(row.model, row.layer)}"
    if not row.has_margins or pd.isna(row.margin):
        text = (
            f"{row.conflicting_examples} of the {row.examples} training examples have the same "
            f"vector as an example of another label {where}, so the margins would mislead."
        )
        return Finding(Question.EXAMPLES, CANNOT_TELL, text)
    pair, clusters = f"{row.label} and {row.other_label}", row.clusters - row.conflicting_examples
    if clusters > row.labels:
        text = (
            f"the {row.labels} labels break into {clusters} convex clusters {where}. The two "
            f"closest clusters are of {pair}."
        )
        return Finding(Question.EXAMPLES, "Some labels overlap.", text)
    margin = f"{row.margin:.3g}, which is {row.relative_margin:.2g} of the data's radius"
    if row.labels == 2:
        text = f"these are the only two labels, and the margin was measured {where}."
        return Finding(Question.EXAMPLES, f"The margin between {pair} is {margin}.", text)
    text = f"their margin {where} is {margin}. "
    if pd.notna(row.margin_next):
        text += f"Next come {row.label_next} and {row.other_label_next}, at {row.margin_next:.3g}. "
    text += "A margin rests on a few extreme examples, so wrong labels can change this order."
    return Finding(Question.EXAMPLES, f"The closest labels are {pair}.", text)


def _panel_id(task: str, model: str, layer: int) -> str:
    return f"setting-{task}/{model}/{layer}"


def panels(job: Job) -> Iterator[Panel]:
    for setting in (settings := job.study.settings("geometry")):
        part, name = job.within(setting), str(setting)
        clusters, classes = part.arrays("clusters"), part.info("clusters")["classes"]
        drawings = list(figures.of_setting(name, clusters, classes))
        views = for_page(part.table("margin_views"), len(settings))
        yield Panel(_panel_id(*setting), name, drawings, views, comb(len(classes), 2))
