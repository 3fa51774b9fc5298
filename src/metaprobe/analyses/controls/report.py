"""The findings and figures of the probes and their controls."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.analyses.controls import PROBE, Plan, figures
from metaprobe.analyses.controls.sentences import describe
from metaprobe.analyses.controls.summary import Summary
from metaprobe.foundation.places import PLACE_COLUMNS
from metaprobe.foundation.settings import Setting
from metaprobe.foundation.style import Drawing, finish
from metaprobe.report.comparison_sentences import between_models, noting_poolings
from metaprobe.report.findings import Finding, Question
from metaprobe.report.places import by_site, place_of
from metaprobe.report.tables import Tables, of_settings, split_tasks
from metaprobe.report.wording import layer_of


def summaries(tables: Tables) -> list[tuple[str, Summary]]:
    by_task = split_tasks(tables, Plan.tables["controls"])
    return [(task, Summary(*of_task)) for task, of_task in by_task.items()]


def findings(tables: Tables) -> Iterator[Finding]:
    for task, summary in summaries(tables):
        start = "Trained on" if summary.table.test.nunique() > 1 else "On"
        for finding in describe(summary):
            part = "models" if finding.question is Question.MODELS else "verdicts"
            yield noting_poolings(finding.about(task, f"table-probes-{part}-{task}", start), tables)


def verdicts(summary: Summary) -> pd.DataFrame:
    shown = "^(model|site|layer|head|test|label$|method|verdict|auroc|spearman|r2|control(_|$)"
    shown += "|from_afar|seen)"
    return summary.verdicts.filter(regex=shown).dropna(axis=1, how="all")


def best_probes(summary: Summary) -> pd.DataFrame:
    """The other measures of each probe, at the layer that validation chose."""
    best = summary.table[summary.table.best_layer & (summary.table.role == PROBE)]
    shown = [*PLACE_COLUMNS, "test", "label", "method", "auroc", "spearman", "r2"]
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
    rows = between_models(summary.differences).sort_values("kind", kind="stable")  # the best first
    return rows.drop(columns=["task", "different"], errors="ignore")


def by_layer(task: str, summary: Summary) -> Iterator[Drawing]:
    for site, rows in by_site(summary.table):
        caption = (
            f"{task} with {site.model_title}: probes and controls by layer, with 95% intervals."
        )
        figure = figures.by_layer(rows, summary.differences)
        yield finish(figure, f"controls-{task}-{site.folder}", caption)


def models_together(task: str, summary: Summary) -> Iterator[Drawing]:
    if summary.table.model[summary.table.site != "heads"].nunique() > 1:
        caption = f"{task}: the models side by side, with 95% intervals."
        yield finish(figures.models_together(summary), f"models-{task}", caption)


def predictions(task: str, summary: Summary, tables: Tables) -> Iterator[Drawing]:
    stored = of_settings(tables, "probe_scores")
    for site, verdicts in by_site(summary.verdicts):
        place = place_of(row := verdicts.iloc[0])
        if (scores := stored.get(Setting(task, place))) is not None:
            shown = scores[(scores.method == row.method) & (scores.test == row.test)]
            figure = figures.predictions(shown, f"{task}, {layer_of(place)}")
            caption = (
                f"{task} with {site.model_title}: each test example's prediction and true value."
            )
            yield finish(figure, f"predictions-{task}-{site.folder}", caption)
