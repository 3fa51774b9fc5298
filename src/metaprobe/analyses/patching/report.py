"""The findings and figures of patching."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.analyses.patching.figures import effect_maps
from metaprobe.analyses.patching.sentences import describe
from metaprobe.analyses.patching.summary import Summary, largest
from metaprobe.foundation.style import Drawing, finish
from metaprobe.report.findings import Finding
from metaprobe.report.tables import Tables


def summaries(tables: Tables) -> Iterator[tuple[str, str, Summary]]:
    table, gaps = tables["patching"], tables["patching_gaps"]
    for (task, model), cells in table.groupby(["task", "model"], sort=False):
        gap = gaps[(gaps.task == task) & (gaps.model == model)]
        yield str(task), str(model), Summary(cells, gap)


def findings(tables: Tables) -> Iterator[Finding]:
    for task, model, summary in summaries(tables):
        for finding in describe(summary):
            yield finding.about(task, f"figure-patching-{task}-{model}")


def strongest(summary: Summary) -> pd.DataFrame:
    return largest(summary.table)


def drawing(task: str, model: str, summary: Summary) -> Drawing:
    what = "comes back" if summary.gap["mode"].iloc[0] == "restore" else "is lost"
    caption = (
        f"{task} with {model}: the share of the gap in log odds that {what} when one cell is "
        "patched. The tokens are those of one pair, with the corrupt text's after a slash."
    )
    return finish(effect_maps(summary.table), f"patching-{task}-{model}", caption)
