"""The findings of the geometry, and the panel of each setting."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from metaprobe.analyses.geometry import figures
from metaprobe.foundation.settings import SETTING_COLUMNS
from metaprobe.report.findings import CANNOT_TELL, Finding, Question
from metaprobe.report.margin_views import Panel, for_page
from metaprobe.report.tables import (
    Tables,
    deepest_layers,
    of_settings,
    setting_names,
    setting_of,
    tasks_of,
)
from metaprobe.report.wording import layer_list, layer_of, possessive


def findings(tables: Tables) -> Iterator[Finding]:
    table = tables["geometry"]
    # A few large directions can fool the relative margin, so other analyses speak where they can.
    alone = table[~table.task.isin(tasks_of(tables, "separability", "controls"))]
    sites = alone[figures.has_margins(alone)].groupby(["task", "model", "site"], sort=False)
    for (task, *_), rows in sites:
        model = setting_of(rows.iloc[0]).place.model_title
        if len(rows) > 1:
            widest = rows.median_relative_margin.max()
            text = (
                f"{possessive(model)} median relative margin is widest at "
                f"{layer_list(rows.layer[np.isclose(rows.median_relative_margin, widest)])}, where "
                f"it is {widest:.2g}. That has no interval, and is no comparison with chance, "
                "which the analysis separability would give."
            )
            verdict = "Not tested."
            yield Finding(Question.REPRESENTED, verdict, text).about(task, f"figure-layers-{task}")
    pairs, rows = tables["label_distances"].dropna().groupby(SETTING_COLUMNS), deepest_layers(table)
    for rank in (0, 1):
        rows = rows.merge(pairs.nth(rank), how="left", on=SETTING_COLUMNS, suffixes=("", "_next"))
    for _, row in rows.assign(has_margins=figures.has_margins(rows)).iterrows():
        yield _closest_labels(row).about(row.task, f"setting-{setting_of(row).path}")


def _closest_labels(row: pd.Series) -> Finding:
    where = f"at {layer_of(setting_of(row).place)}"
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
    text += "A margin rests on a few extreme examples, so mislabelled ones can change this order."
    return Finding(Question.EXAMPLES, f"The closest labels are {pair}.", text)


def panels(tables: Tables) -> Iterator[Panel]:
    settings, pairs = of_settings(tables, "margin_views"), tables["label_distances"]
    for setting, views in settings.items():
        rows, name = pairs[setting_names(pairs) == str(setting)], f"setting-{setting.path}"
        drawings = list(figures.of_setting(setting, rows, tables[f"projection/{setting.path}"]))
        yield Panel(name, str(setting), drawings, for_page(views, len(settings)), len(rows))
