"""What the probes of one task show, in words."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.analyses.controls import TEXT_ALONE, UNTRAINED
from metaprobe.analyses.controls.summary import Summary
from metaprobe.foundation.settings import place_name
from metaprobe.report.comparison_sentences import describe_models, describe_ties
from metaprobe.report.findings import Brief, Finding, Question, combined
from metaprobe.report.methods import method_name
from metaprobe.report.overview import with_layers
from metaprobe.report.verdict_sentences import (
    difference,
    evidence,
    headline,
    in_brief,
)
from metaprobe.report.wording import model_name, possessive, signed
from metaprobe.statistics.intervals import side_of_zero
from metaprobe.statistics.verdicts import INVERTED, TOO_FEW, UNCLEAR, YES


def describe(summary: Summary) -> Iterator[Finding]:
    """One finding for each model and test set, and then one for each two models."""
    table, differences, verdicts = summary
    usual = verdicts.test.iloc[0]
    for _, rows in verdicts.groupby("model", sort=False):
        for _, row in rows.iterrows():
            methods = table[(table.model == row.model) & (table.test == row.test)]
            own = differences[(differences.method == row.method) & (differences.test == usual)]
            ties = describe_ties(own, row.model) if row.test == usual else None
            yield _finding(row, methods, ties)
    yield from combined(_between_models(differences))


def _finding(row: pd.Series, methods: pd.DataFrame, ties: str | None) -> Finding:
    """`methods` has the rows of its model and test set. `ties` is None for a further test set."""
    probe = methods[(methods.layer == row.layer) & (methods.method == row.method)].iloc[0]
    missing = untested(set(methods.role), ties is not None) if row.verdict == YES else ""
    where = "" if row.test == "test" else f" on {row.test}"
    text = (
        f"{possessive(model_name(row.model))} best probe by validation ({method_name(row.method)}, "
        f"{place_name(row.layer)}) {evidence(row, where)}"
    )
    verdict, brief = headline(row), probe_brief(row, methods)
    if row.verdict == YES and row.control == "chance" and row.controls:
        text += " No control is clearly better than chance."
    if row.reason != TOO_FEW:
        text += f" Its balanced accuracy is {row.balanced_accuracy:.1f}%."
    if row.verdict == INVERTED:
        text += f" By validation, its AUROC was {probe.validation_auroc:.2f}."
    if pd.notna(probe.only_answer):
        text += f" It answers {probe.only_answer} for almost every example."
    if row.verdict == YES:
        if row.balanced_accuracy_low <= 100 / row.labels:
            verdict = "Yes in its ranking, but its answers are not clearly better than chance."
            brief = brief._replace(detail=f", in its ranking only{brief.detail}")
        elif ties is not None and _is_unselective(probe):
            verdict = "Yes, but the probe is not clearly selective."
            brief = brief._replace(detail=f", but not selective{brief.detail}")
    if row.other_probe_verdict in {YES, INVERTED} - {row.verdict}:
        side = "beats every control" if row.other_probe_verdict == YES else "is below chance"
        text += f" The other kind of probe, at its own best layer, {side}."
        if row.verdict != UNCLEAR:
            verdict = "Mixed: the two probes disagree."
            brief = brief._replace(word="mixed", detail=": the two probes disagree")
    if ties is None:
        text += _threshold(methods) + missing
        return Finding(Question.CARRIES_OVER, verdict, text, brief=brief)
    text += (
        (ties if row.verdict == YES else "") + _selectivity(probe) + _threshold(methods) + missing
    )
    answer = "" if row.verdict == UNCLEAR else row.verdict
    return Finding(
        Question.REPRESENTED, verdict, text, subject=row.model, answer=answer, rank=1, brief=brief
    )


def probe_brief(row: pd.Series, methods: pd.DataFrame, measure: str = "auroc") -> Brief:
    """A verdict's entry, with its probe's curve. `methods` has its model's rows on its test set."""
    own, chance = (
        methods[methods.method == row.method].set_index("layer"),
        0.5 * (measure == "auroc"),
    )
    heights = (own[f"unseen_{measure}"] - chance) / (1 - chance)
    control = (row[f"control_{measure}"] - chance) / (1 - chance)
    is_best = own.tied_with_best | own.best_layer
    return with_layers(in_brief(row, measure), heights, is_best, control if control > 0 else 0.0)


def _between_models(differences: pd.DataFrame) -> Iterator[Finding]:
    """The first probe on the usual test set decides. The others count where they are clear."""
    parts = differences.groupby(["test", "method"], sort=False)
    for number, ((test, method), own) in enumerate(parts):
        where = "" if test == "test" else f" on {test}"
        for found in describe_models(own, f"{method_name(method)} AUROC{where}", _amount):
            if not number or found.answer:
                yield found._replace(rank=0 if number else 1)


def _amount(row: pd.Series) -> str:
    if row.decided_by == "brier_gain":
        gain = difference(row, "brier_gain", level="")
        return (
            f"{signed(row.auroc_difference, 3)}, and so near 1 the Brier score decides, by {gain}"
        )
    return difference(row, "auroc_difference", level="")


def untested(roles: set[str], with_untrained: bool) -> str:
    missing = [] if TEXT_ALONE in roles else ["the words, the characters or the length"]
    if with_untrained and UNTRAINED not in roles:
        missing.append("an untrained model")
    return f" It was not tested against {', nor against '.join(missing)}." if missing else ""


def _is_unselective(probe: pd.Series) -> bool:
    low, high = probe.get("selectivity_low"), probe.get("selectivity_high")
    return pd.notna(low) and side_of_zero(low, high) < 1


def _selectivity(probe: pd.Series) -> str:
    if pd.notna(reason := probe.get("no_selectivity")):
        return f" Its selectivity could not be measured, because {reason}."
    if pd.isna(probe.get("selectivity_low")):
        return ""
    text = f" Its selectivity in points is {difference(probe, 'selectivity', 1)}"
    if _is_unselective(probe):
        text += ", so it may learn random labels for words as well as it learns the task"
    return f"{text}."


def _threshold(methods: pd.DataFrame) -> str:
    """It speaks only if the linear probe's threshold clearly flags too many negatives here."""
    if "threshold" not in methods:
        return ""
    rows = methods[methods.best_layer & (methods.threshold_fpr_low > 100 * methods.fpr)]
    return "".join(
        f" The linear probe's threshold for a false-positive rate of {100 * row.fpr:g}% flags "
        f"{row.threshold_fpr:.0f}% of the negatives here."
        for row in rows.itertuples()
    )
