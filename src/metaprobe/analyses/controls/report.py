"""The findings and figures of the probes and their controls."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.analyses.comparison_sentences import between_models, noting_poolings
from metaprobe.analyses.controls import figures
from metaprobe.analyses.controls.leads import PROBES
from metaprobe.analyses.controls.sentences import describe
from metaprobe.report.findings import Finding, Question
from metaprobe.report.style import Drawing, finish
from metaprobe.report.tables import Tables

DECIDING = [
    *("model", "test", "method", "layer", "accuracy", "best_control", "control_accuracy"),
    *("lead", "lead_low", "lead_high", "selectivity", "selectivity_low", "selectivity_high"),
    "validation",
]


def tasks(tables: Tables) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """Each task, with its probes and their differences."""
    differences = tables["controls_differences"]
    for task, rows in tables["controls"].groupby("task", sort=False):
        yield str(task), rows, differences[differences.task == task]


def findings(tables: Tables) -> Iterator[Finding]:
    for task, rows, differences in tasks(tables):
        start = "Trained on" if rows.test.nunique() > 1 else "On"
        for finding in describe(rows, differences):
            part = "models" if finding.question is Question.MODELS else "best"
            yield noting_poolings(finding.about(task, f"table-probes-{part}-{task}", start), tables)


def best_probes(rows: pd.DataFrame) -> pd.DataFrame:
    """The figures that the verdicts rest on."""
    best = rows[rows.best_layer & rows.method.isin(PROBES)]
    best = best.assign(control_accuracy=best.accuracy - best.lead)
    return best.filter(DECIDING).dropna(axis=1, how="all")


def models(differences: pd.DataFrame) -> pd.DataFrame:
    return between_models(differences).drop(columns="task")


def by_layer(task: str, table: pd.DataFrame) -> Iterator[Drawing]:
    for model, rows in table.groupby("model", sort=False):
        caption = f"{task} with {model}: probes and controls by layer, with 95% intervals."
        yield finish(figures.by_layer(rows), f"controls-{task}-{model}", caption)
