"""The findings and figures of the probes and their controls."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.analyses.controls import PROBE, Plan, figures
from metaprobe.analyses.controls.summary import Summary
from metaprobe.analyses.controls.targets import describe
from metaprobe.analyses.controls.values import figures as values_figures
from metaprobe.foundation.style import Drawing, finish
from metaprobe.report.comparison_sentences import between_models, noting_poolings
from metaprobe.report.findings import Finding, Question
from metaprobe.report.tables import Tables, split_tasks
from metaprobe.report.wording import layer_of


def summaries(tables: Tables) -> list[tuple[str, Summary]]:
    by_task = split_tasks(tables, Plan.tables["controls"])
    return [(task, Summary(*map(_of_its_target, own))) for task, own in by_task.items()]


def _of_its_target(table: pd.DataFrame) -> pd.DataFrame:
    """Without the columns that only another kind of task in the study fills."""
    own = table.filter(regex="^label$|spearman|r2")
    return table.drop(columns=own.columns[own.isna().all()]) if len(table) else table


def findings(tables: Tables) -> Iterator[Finding]:
    for task, summary in summaries(tables):
        start = "Trained on" if summary.table.test.nunique() > 1 else "On"
        for finding in describe(summary):
            part = "models" if finding.question is Question.MODELS else "verdicts"
            yield noting_poolings(finding.about(task, f"table-probes-{part}-{task}", start), tables)


def verdicts(summary: Summary) -> pd.DataFrame:
    shown = "^(model|test|label$|layer|method|verdict|auroc|spearman|r2|control(_|$)|seen)"
    return summary.verdicts.filter(regex=shown)


def best_probes(summary: Summary) -> pd.DataFrame:
    """The other measures of each probe, at the layer that validation chose."""
    best = summary.table[summary.table.best_layer & (summary.table.role == PROBE)]
    shown = ["model", "test", "label", "method", "layer", "auroc", "spearman", "r2"]
    shown += [
        "balanced_accuracy",
        "accuracy",
        "recall_at_fpr",
        "threshold_fpr",
        "selectivity",
        "validation_auroc",
    ]
    return best.filter(shown).dropna(axis=1, how="all")


def models(summary: Summary) -> pd.DataFrame:
    rows = between_models(summary.differences)
    return rows.drop(
        columns=["task", "difference", "low", "high", "different", "decided_by"], errors="ignore"
    )


def by_layer(task: str, summary: Summary) -> Iterator[Drawing]:
    for model, rows in summary.table.groupby("model", sort=False):
        caption = f"{task} with {model}: probes and controls by layer, with 95% intervals."
        yield finish(
            figures.by_layer(rows, summary.differences), f"controls-{task}-{model}", caption
        )


def predictions(task: str, summary: Summary, tables: Tables) -> Iterator[Drawing]:
    for _, row in summary.verdicts.drop_duplicates("model").iterrows():
        if (scores := tables.get(f"probe_scores/{task}/{row.model}/{row.layer}")) is not None:
            own = scores[(scores.method == row.method) & (scores.test == row.test)]
            figure = values_figures.predictions(own, f"{task}, {layer_of(row.model, row.layer)}")
            caption = f"{task} with {row.model}: each test example's prediction and true value."
            yield finish(figure, f"predictions-{task}-{row.model}", caption)
