"""The findings and figures of separability."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.analyses.separability import Plan, figures
from metaprobe.analyses.separability.sentences import describe
from metaprobe.analyses.separability.summary import Summary
from metaprobe.foundation.places import PLACE_COLUMNS
from metaprobe.foundation.style import Drawing, finish
from metaprobe.report.comparison_sentences import between_models, noting_poolings
from metaprobe.report.findings import Finding, Question
from metaprobe.report.labels import MAX_LABELS
from metaprobe.report.tables import Tables, split_tasks
from metaprobe.statistics.estimates import Interval

DECIDING = ["score", "low", "high", "above_chance", *Interval().named("from_afar")]
DECIDING += ["critical_dimension", "chance"]


def summaries(tables: Tables) -> list[tuple[str, Summary]]:
    by_task = split_tasks(tables, Plan.tables["separability"])
    return [(task, Summary(*own)) for task, own in by_task.items()]


def findings(tables: Tables) -> Iterator[Finding]:
    for task, summary in summaries(tables):
        for finding in describe(summary):
            part = "models" if finding.question is Question.MODELS else "best"
            yield noting_poolings(finding.about(task, f"table-separability-{part}-{task}"), tables)


def best_layers(summary: Summary) -> pd.DataFrame:
    """The figures that the verdicts rest on: a row for each model, at its best layer if any."""
    ranked = summary.table.sort_values("best_layer", ascending=False, kind="stable")
    return ranked.drop_duplicates(["model", "site"])[[*PLACE_COLUMNS, *DECIDING]]


def models(summary: Summary) -> pd.DataFrame:
    return between_models(summary.differences).drop(columns="task")


def drawings(task: str, summary: Summary) -> Iterator[Drawing]:
    first = summary.table.iloc[0]
    caption = (
        f"{task}: separability by layer, with 95% intervals from {first.rounds} rounds of "
        f"{first.samples} samples of {first.per_label} examples a label."
    )
    of_heads = summary.table.site == "heads"
    if not of_heads.all():
        figure = figures.by_layer(summary.table[~of_heads], summary.differences)
        yield finish(figure, f"separability-{task}", caption)
    if of_heads.any():
        figure = figures.by_layer(summary.table[of_heads], summary.differences)
        yield finish(figure, f"separability-heads-{task}", f"{task}: each head's separability.")
    best = figures.at_best_layers(summary.table, summary.pairs)
    if first.pairs > 1 and len(best):
        caption = f"{task}: the score of each two labels, at each model's best layer."
        if len({*best.label, *best.other_label}) > MAX_LABELS:
            caption += f" These are the {MAX_LABELS} labels of the lowest pairs."
        yield finish(figures.by_pair(best), f"pairs-{task}", caption)
