"""The findings and figures of separability."""

from collections.abc import Iterator

from metaprobe.analyses.separability import Plan, figures
from metaprobe.analyses.separability.sentences import describe
from metaprobe.analyses.separability.summary import Summary
from metaprobe.report.style import Drawing, finish
from metaprobe.report.tables import Tables


def _summaries(tables: Tables) -> Iterator[tuple[str, Summary]]:
    own = [tables[name] for name in Plan.tables["separability"]]
    for task in own[0].task.unique():
        yield task, Summary(*(table[table.task == task] for table in own))


def findings(tables: Tables) -> Iterator[str]:
    for task, summary in _summaries(tables):
        yield from (f"On {task}, {sentence}" for sentence in describe(summary))


def drawings(tables: Tables) -> Iterator[Drawing]:
    for task, summary in _summaries(tables):
        first = summary.table.iloc[0]
        caption = (
            f"{task}: separability by layer, with 95% intervals over {first.samples} samples of "
            f"{first.per_label} examples a label."
        )
        yield finish(figures.by_layer(summary.table), f"separability-{task}", caption)
        best = figures.at_best_layers(summary.table, summary.pairs)
        if first.pairs > 1 and len(best):
            caption = f"{task}: the score of each two labels, at each model's best layer."
            yield finish(figures.by_pair(best), f"pairs-{task}", caption)
