"""The tables of one task, from the rows that `Controls.measure` gives for each layer."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from metaprobe.analyses import comparisons
from metaprobe.analyses.controls.leads import PROBES, add_leads
from metaprobe.arguments import Layer
from metaprobe.report.tables import in_percent


def summarise(layers: Mapping[Layer, pd.DataFrame], seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The probes with their leads over the controls, and their differences, in percent."""
    parts = [rows.assign(**one._asdict()) for one, rows in layers.items()]
    measured = pd.concat(parts, ignore_index=True)
    table, differences = add_leads(measured, seed), []
    table["tied_with_best"] = False
    for (test, method), rows in measured.groupby(["test", "method"], sort=False):
        if method in PROBES:
            own = list(map(Layer, rows.model, rows.layer))
            found = _differences(own, rows)
            below = comparisons.clearly_below_best(found)
            table.loc[rows.index, "tied_with_best"] = [one not in below for one in own]
            differences.append(found.assign(method=method, test=test))
    # New columns go last, so that a program that reads the first ones by position keeps working.
    order = ["accuracy", "validation", "selectivity", "code_kilobits", "compression", "best_layer"]
    first = [*Layer._fields, "method", *(c for s in order for c in table if c.startswith(s))]
    last = ["tied_with_best", "test", "only_answer"]
    table = table[[*first, *table.columns.drop(first + last), *last]]
    joined = pd.concat(differences, ignore_index=True)[["method", "test", *comparisons.COLUMNS]]
    return (
        in_percent(table, "^selectivity", "validation", "^lead", "^over_chance"),
        in_percent(joined, "^difference$", "^low$", "^high$"),
    )


def _differences(layers: list[Layer], rows: pd.DataFrame) -> pd.DataFrame:
    merits = dict(zip(layers, rows.validation, strict=True))
    correct = dict(zip(layers, map(np.asarray, rows.correct), strict=True))
    planned = comparisons.plan_comparisons(merits, held_out=True)
    sentences = np.asarray(rows.sentences.iloc[0])
    return comparisons.differences_table(planned, correct, sentences, binary=True)
