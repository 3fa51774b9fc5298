"""The findings and figures of the probes and their controls."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.analyses.controls import figures
from metaprobe.analyses.controls.sentences import describe
from metaprobe.report.style import Drawing, finish
from metaprobe.report.tables import Tables

MAX_TASKS = 4  # that get findings


def findings(tables: Tables) -> Iterator[str]:
    differences = tables["controls_differences"]
    for task, rows in list(tables["controls"].groupby("task", sort=False))[:MAX_TASKS]:
        for sentence in describe(rows, differences[differences.task == task]):
            yield f"On {task}, {sentence}"


def by_layer(table: pd.DataFrame) -> Iterator[Drawing]:
    for (task, model), rows in table.groupby(["task", "model"], sort=False):
        caption = f"{task} with {model}: probes and controls."
        yield finish(figures.by_layer(rows), f"controls-{task}-{model}", caption)
