"""The findings and figures of the interventions."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.analyses.interventions.figures import read_and_moved
from metaprobe.analyses.interventions.sentences import TOKENS, describe
from metaprobe.analyses.interventions.summary import Summary
from metaprobe.foundation.style import Drawing, finish
from metaprobe.report.findings import Finding
from metaprobe.report.tables import Tables

SHOWN = 12  # edits in the first table


def summaries(tables: Tables) -> Iterator[tuple[str, str, Summary]]:
    table, asked = (tables[name] for name in ("interventions", "asked"))
    for (task, model), edits in table.groupby(["task", "model"], sort=False):
        rows = asked[(asked.task == task) & (asked.model == model)]
        yield str(task), str(model), Summary(edits, rows)


def findings(tables: Tables) -> Iterator[Finding]:
    for task, model, summary in summaries(tables):
        for finding in describe(summary):
            yield finding.about(task, f"figure-interventions-{task}-{model}")


def strongest(summary: Summary) -> pd.DataFrame:
    rows = summary.table.nlargest(SHOWN, "validation_shift")
    names = "model|site|layer|head|position|edit"
    return rows.filter(regex=f"^({names}|shift|flipped|specific|threshold|slight|verdict)")


def drawing(task: str, model: str, summary: Summary) -> Drawing:
    caption = (
        f"{task} with {model}: where a linear probe reads the label, and how far editing it there, "
        f"on {TOKENS[summary.table.position.iloc[0]]}, shifts the answers towards the other label, "
        "with 95% intervals."
    )
    return finish(read_and_moved(summary.table), f"interventions-{task}-{model}", caption)
