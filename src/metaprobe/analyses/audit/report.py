"""The findings and figures of the audit."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.geometry.margins import MarginView
from metaprobe.pipeline.job import Job
from metaprobe.pipeline.settings import Setting
from metaprobe.report.margins import margin_view
from metaprobe.report.style import Drawing, finish
from metaprobe.report.tables import Tables

MIN_GAIN = 0.2  # the share of the majority label's errors that a setting must avoid, to be a judge
LISTED = 20  # examples in the page, for each task


def judges(tables: Tables) -> pd.DataFrame:
    """For each task, the setting that predicts its labels best, and so is their best judge."""
    table = tables["audit"]
    return table.loc[table.groupby("task", sort=False).agreement.idxmax()]


def of_setting(table: pd.DataFrame, judge: pd.Series) -> pd.DataFrame:
    fields = list(Setting._fields)
    rows = table[(table[fields] == judge[fields]).all(axis=1)].drop(columns=fields)
    return rows.drop(columns=[name for name in ["target"] if name in rows and not any(rows[name])])


def findings(tables: Tables) -> Iterator[str]:
    for _, judge in judges(tables).iterrows():
        start = f"On {judge.task}, {judge.model} at layer {judge.layer}"
        if judge.agreement - judge.majority < MIN_GAIN * (100 - judge.majority):
            yield (
                f"{start} cannot judge the labels: it predicts {judge.agreement:.0f}% of them from "
                f"the other examples, and the commonest label alone gets {judge.majority:.0f}%."
            )
        elif not judge.suspects:
            yield f"{start} finds no suspect among the {judge.examples} training labels."
        else:
            worst = of_setting(tables["suspects"], judge).iloc[0]
            doubt = (
                "which the others barely predict"
                if worst.suggested == worst.label
                else f"and looks like {worst.suggested}"
            )
            yield (
                f"{start} finds {judge.suspects} of {judge.examples} training labels suspect "
                f"({judge.suspects / judge.examples:.1%}). They may be wrong, or only hard. The "
                f"first is {worst.origin}, which is labelled {worst.label}, {doubt}."
                f"{_opening(of_setting(tables['audit_margins'], judge))}"
            )


def _opening(margins: pd.DataFrame) -> str:
    if not len(margins) or pd.isna((pair := margins.iloc[0]).without_suspects):
        return ""
    between = f"between {pair.label} and {pair.other_label}"
    if not pair.without_suspects:
        return f" Even without them there is no margin {between}, whose hulls overlap."
    return (
        f" Without them, the smallest margin ({between}) goes from {pair.margin:.3g} to "
        f"{pair.without_suspects:.3g}. Without as many random examples, it is "
        f"{pair.without_random:.3g}."
    )


def views(job: Job, judge: pd.Series) -> Iterator[Drawing]:
    """The view along the smallest margin that is wider than 0."""
    part = job.within(setting := Setting(judge.task, judge.model, judge.layer))
    arrays, info = part.arrays("margins"), part.info("margins")
    if info["drawn"] is not None:
        pair = info["pairs"][info["drawn"]]
        view = MarginView(
            arrays["plane"], arrays["is_second"], arrays["is_support"], pair["margin"]
        )
        figure = margin_view(view, labels := [pair["label"], pair["other_label"]])
        caption = f"{setting}: {' and '.join(labels)}, seen along their margin."
        yield finish(figure, f"margin-{setting}", caption)
