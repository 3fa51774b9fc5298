"""The findings and figures of the probes and their controls."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.analyses.controls import figures
from metaprobe.analyses.controls.sentences import describe
from metaprobe.report.style import Drawing, finish
from metaprobe.report.tables import Tables

MAX_TASKS = 8  # that get findings


def findings(tables: Tables) -> Iterator[str]:
    differences = tables["controls_differences"]
    tasks = list(tables["controls"].groupby("task", sort=False))
    for task, rows in tasks[:MAX_TASKS]:
        start = "Trained on" if rows.test.nunique() > 1 else "On"
        for sentence in describe(rows, differences[differences.task == task]):
            yield f"{start} {task}, {sentence}"
    if rest := [str(task) for task, _ in tasks[MAX_TASKS:]]:
        yield f"The probes of {', '.join(rest)} are in the section “Probes and controls”."


def by_layer(table: pd.DataFrame) -> Iterator[Drawing]:
    for (task, model), rows in table.groupby(["task", "model"], sort=False):
        caption = f"{task} with {model}: probes and controls."
        yield finish(figures.by_layer(rows), f"controls-{task}-{model}", caption)
