"""The findings of MetaProbe on each setting."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.analyses.metaprobe import figures
from metaprobe.analyses.metaprobe.explorer import Explorer, held_examples
from metaprobe.analyses.metaprobe.tables import COLUMN_METHODS
from metaprobe.pipeline.job import Job
from metaprobe.report.findings import CANNOT_TELL, Finding, Question
from metaprobe.report.methods import METHODS
from metaprobe.report.style import Drawing
from metaprobe.report.tables import Tables, deepest_layers, tasks_of
from metaprobe.report.wording import counted, layer_of, listing
from metaprobe.statistics import MIN_GROUPS, SETTLED, side_of_zero

COMPARED = ["ensemble_mean", "logistic_regression", "nearest_hull"]


def findings(tables: Tables) -> Iterator[Finding]:
    for _, row in over_commonest(tables).iterrows():
        yield _over_commonest(row).about(row.task, "table-over-commonest")
    if "ensemble" in tables:
        yield _match_to_votes(match_to_votes(tables["distributions"]))
    yield mean_accuracies(tables["accuracy"].rename(columns=COLUMN_METHODS), "table-accuracy")
    for _, row in deepest_layers(tables["disagreement"]).iterrows():
        yield _disagreement(row, "ensemble" in tables).about(row.task, "table-disagreement")


def over_commonest(tables: Tables) -> pd.DataFrame:
    """Logistic regression at each deepest layer, for the tasks that have no better evidence."""
    rows = tables["distributions"].query("method == 'logistic_regression'")
    rows = deepest_layers(rows[~rows.task.isin(tasks_of(tables, "separability", "controls"))])
    return rows.filter(regex="^(task|model|layer|method|accuracy$|over_majority)")


def _over_commonest(row: pd.Series) -> Finding:
    text = (
        f"logistic regression at {layer_of(row.model, row.layer)} scores {row.accuracy:.1f}%, "
        f"and the commonest label {row.accuracy - row.over_majority:.1f}%."
    )
    if pd.isna(row.over_majority_low):
        text += f" There are fewer than {MIN_GROUPS} test sentences or groups."
        return Finding(Question.REPRESENTED, CANNOT_TELL, text)
    text += (
        f" The paired difference is {row.over_majority:+.1f} points (95% interval "
        f"{row.over_majority_low:+.1f} to {row.over_majority_high:+.1f}). "
        "No stricter control was run."
    )
    is_above = side_of_zero(row.over_majority_low, row.over_majority_high) > 0
    verdict = (
        "Yes, beyond the commonest label."
        if is_above
        else "Not clearly beyond the commonest label."
    )
    return Finding(Question.REPRESENTED, verdict, text)


def match_to_votes(distributions: pd.DataFrame) -> pd.DataFrame:
    """The weights that the config names, or else the soft ones, against logistic regression."""
    method = "given" if (distributions.method == "given").any() else "soft"
    rows = distributions[distributions.method == method]
    return rows.filter(regex="^(task|model|layer|method|total_variation$|closer_by)")


def _match_to_votes(rows: pd.DataFrame) -> Finding:
    sides = list(map(side_of_zero, rows.closer_by_low, rows.closer_by_high))
    closer, farther, settings = sides.count(1), sides.count(-1), counted(len(rows), "setting")
    verdict = {
        (True, False): "MetaProbe predicts the votes more closely than logistic regression",
        (False, True): "Logistic regression predicts the votes more closely than MetaProbe",
        (True, True): "Which method predicts the votes more closely depends on the setting",
        (False, False): "MetaProbe cannot be told from logistic regression in predicting the votes",
    }[closer > 0, farther > 0]
    if (closer > 0) != (farther > 0) and closer + farther < len(rows):
        verdict += f" in {closer + farther} of {settings}"
    text = (
        f"The mean total variation from the ensemble's votes is {rows.total_variation.mean():.3f} "
        f"for {METHODS[rows.method.iloc[0]].name}, and "
        f"{(rows.total_variation + rows.closer_by).mean():.3f} for logistic regression. MetaProbe "
        f"is clearly closer in {closer} and clearly farther in {farther} of {settings}."
    )
    return Finding(Question.VOTES, f"{verdict}.", text, "table-match-to-votes")


def mean_accuracies(table: pd.DataFrame, evidence: str, start: str = "") -> Finding:
    """`table` has a column for each method, by its key. The verdict is on the first form."""
    mean = table.filter(list(METHODS)).mean()
    forms = ["transferred_paper", "transferred_robust", "given", "soft", "own_paper", "own_robust"]
    first, *others = mean.filter(forms + COMPARED).index
    verdict = f"{start}{METHODS[first].name} gets {mean[first]:.1f}% of the test labels right."
    listed = listing([f"{METHODS[key].name} at {mean[key]:.1f}%" for key in others])
    over = f"These are means over {len(table)} settings. " * (len(table) > 1)
    text = f"Compare {listed}. The commonest label alone gets {mean.majority:.1f}%. {over}"
    return Finding(Question.VOTES, verdict, text.strip(), evidence)


def _disagreement(row: pd.Series, is_voted: bool) -> Finding:
    who, verb = ("The ensemble", "is") if is_voted else ("MetaProbe expects classifiers", "to be")
    where = f"at {layer_of(row.model, row.layer)}"
    if not row.disputed:
        text = f"one label has at least {SETTLED:.0%} of the votes on every test example {where}."
        return Finding(Question.VOTES, f"{who} {verb} divided on no example.", text)
    text = (
        f"no label has {SETTLED:.0%} of the votes on {row.disputed} of the {row.examples} test "
        f"examples {where}."
    )
    if row.in_pair > 1:
        text += (
            f" In {row.in_pair} of them, the dispute is between {row.label} and {row.other_label}."
        )
    verdict = f"{who} {verb} divided on {row.disputed / row.examples:.1%} of the examples."
    return Finding(Question.VOTES, verdict, text)


def accuracy(table: pd.DataFrame) -> Drawing:
    return figures.comparison(table, COLUMN_METHODS, "accuracy", "MetaProbe beside its baselines.")


def explorer(job: Job) -> Explorer:
    return held_examples(job)
