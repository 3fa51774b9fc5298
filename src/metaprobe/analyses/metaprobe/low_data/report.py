"""The finding and the figure of the low-data test."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.foundation.style import Drawing, band, finish, legend, panels
from metaprobe.report.findings import Finding, Question
from metaprobe.report.methods import METHODS
from metaprobe.report.tables import Tables, setting_names
from metaprobe.report.wording import counted, signed
from metaprobe.statistics.intervals import side_of_zero


def findings(tables: Tables) -> Iterator[Finding]:
    soft = tables["low_data"].query("method == 'soft'")
    for name, rows in soft.groupby(setting_names(soft), sort=False):
        sides = list(map(side_of_zero, rows.difference_low, rows.difference_high))
        ahead, behind = sides.count(1), sides.count(-1)
        sizes = "" if len(rows) in (ahead, behind) else " at some sizes"
        if ahead and behind:
            outcome = "leads or trails logistic regression, depending on the size"
        elif ahead or behind:
            outcome = f"{'beats' if ahead else 'trails'} logistic regression{sizes}"
        else:
            outcome = "is tied with logistic regression"
        text = (
            f"On {name}, it is clearly ahead at {ahead} and clearly behind at "
            f"{behind} of {counted(len(rows), 'size')} of training set, the largest of which has "
            f"{rows.examples.max()} examples. Its mean lead is "
            f"{signed(rows.difference.mean(), 1)} points."
        )
        own = tables["low_data"][setting_names(tables["low_data"]) == name]
        leads = own.groupby("method").difference.mean().filter(like="transferred")
        for method, lead in leads.items():
            text += f" That of {METHODS[str(method)].name} is {signed(lead, 1)}."
        verdict = f"With little data, {METHODS['soft'].name} {outcome}."
        yield Finding(Question.VOTES, verdict, text, "figure-low-data")


def low_data(table: pd.DataFrame) -> Drawing:
    settings = table.groupby(setting_names(table), sort=False)
    figure, axes = panels(len(settings), columns=2, size=(5.6, 3.2))
    for panel, (name, rows) in zip(axes, settings, strict=True):
        for method, line in rows.groupby("method"):
            band(panel, line.percent, line, "difference", **METHODS[str(method)].look)
        panel.axhline(0, color="black", lw=0.8)
        panel.set(
            title=name, xlabel="percent of the training set", ylabel="lead in accuracy (points)"
        )
    legend(figure, 2, whole=True)
    caption = "The lead in accuracy over logistic regression, with 95% intervals over the draws."
    return finish(figure, "low-data", caption)
