"""What the probes of one task show, in words."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.analyses.comparison_sentences import describe_models, describe_ties
from metaprobe.analyses.controls.leads import PROBES
from metaprobe.report.findings import CANNOT_TELL, Finding, Question
from metaprobe.report.methods import method_name
from metaprobe.report.wording import model_name, possessive
from metaprobe.statistics import MIN_GROUPS, side_of_zero


def describe(table: pd.DataFrame, differences: pd.DataFrame) -> Iterator[Finding]:
    """Each model's best probe against its controls and on further tests, then between models."""
    usual = differences[differences.test == table.test.iloc[0]]
    for _, rows in table[table.method.isin(PROBES)].groupby("model", sort=False):
        probe = rows[rows.best_layer].pipe(lambda best: best.loc[best.validation.idxmax()])
        yield _best_probe(probe, usual[usual.method == probe.method])
        yield from _further_tests(rows, probe)
    for test, own in differences.groupby("test", sort=False):
        method, where = own.method.iloc[0], "" if test == "test" else f" on {test}"
        measure = f"{method_name(method)} accuracy{where}"
        for found in describe_models(own[own.method == method], measure, ".1f"):
            yield found._replace(verdict=f"{found.verdict[:-1]}{where}.")


def _best_probe(probe: pd.Series, differences: pd.DataFrame) -> Finding:
    where = "" if probe.test == "test" else f" on {probe.test}"
    text = (
        f"{_owner(probe)} best probe by validation ({method_name(probe.method)}, layer "
        f"{probe.layer}) scores {probe.accuracy:.1f}%{where}: {_against_control(probe)}"
        f"{describe_ties(differences, probe.model)}{_selectivity(probe)}"
    )
    verdict = _verdict(probe)
    if _sides(probe) == (1, False) and _is_unselective(probe):
        verdict = "Yes, but the probe is not clearly selective."
    return Finding(Question.REPRESENTED, verdict, text)


def _further_tests(rows: pd.DataFrame, probe: pd.Series) -> Iterator[Finding]:
    """The best probe on each; and the other kind at its own best layer, where that disagrees."""
    for test, own in rows[rows.best_layer & (rows.test != probe.test)].groupby("test", sort=False):
        same = own[own.method == probe.method].iloc[0]
        verdict = _verdict(same)
        text = (
            f"{_owner(probe)} best probe scores {same.accuracy:.1f}% on {test}: "
            f"{_against_control(same)}"
        )
        for _, other in own.iterrows():
            if side_of_zero(other.lead_low, other.lead_high) and _sides(other) != _sides(same):
                verdict = "It depends on the probe." if _sides(other)[0] > 0 else verdict
                text += (
                    f" The {method_name(other.method)}, at its own best layer ({other.layer}), "
                    f"scores {other.accuracy:.1f}% there: {_against_control(other)}"
                )
        yield Finding(Question.CARRIES_OVER, verdict, text)


def _sides(probe: pd.Series) -> tuple[int, bool]:
    """Its side of the best control, and whether it is below chance."""
    is_below_chance = side_of_zero(probe.over_chance_low, probe.over_chance_high) < 0
    return side_of_zero(probe.lead_low, probe.lead_high), is_below_chance


def _verdict(probe: pd.Series) -> str:
    side, is_below_chance = _sides(probe)
    if pd.isna(probe.lead_low):
        return CANNOT_TELL
    if is_below_chance:
        return "No, a probe does worse than chance."
    return {
        1: "Yes, a probe beats its controls.",
        0: "Not clearly beyond the controls.",
        -1: "No, a control does better.",
    }[side]


def _against_control(probe: pd.Series) -> str:
    name = method_name(probe.best_control)
    control = f"the best control ({name}, {probe.accuracy - probe.lead:.1f}%)"
    if pd.isna(probe.lead_low):
        return f"fewer than {MIN_GROUPS} test sentences or groups cannot tell it from {control}."
    comparisons = {1: "clear of", 0: "not clearly above", -1: "clearly below"}
    side, is_below_chance = _sides(probe)
    comparison = comparisons[side]
    if pd.notna(probe.only_answer) and side < 1:
        return (
            f"it is right on next to no example but those labelled {probe.only_answer}, and is "
            f"{comparison} {control}."
        )
    if is_below_chance:
        comparison = f"below chance ({probe.accuracy - probe.over_chance:.1f}%), and {comparison}"
    return f"{comparison} {control}. The paired difference is {_points(probe, 'lead')}."


def _is_unselective(probe: pd.Series) -> bool:
    low, high = probe.get("selectivity_low"), probe.get("selectivity_high")
    return pd.notna(low) and side_of_zero(low, high) < 1


def _owner(probe: pd.Series) -> str:
    return possessive(model_name(probe.model))


def _selectivity(probe: pd.Series) -> str:
    if pd.notna(reason := probe.get("no_selectivity")):
        return f" It is given no selectivity, because {reason}."
    if pd.isna(probe.get("selectivity_low")):
        return ""
    doubt = ", so it may learn random labels for words as well as it learns the task"
    return f" Its selectivity is {_points(probe, 'selectivity')}{doubt * _is_unselective(probe)}."


def _points(probe: pd.Series, measure: str) -> str:
    value, low, high = (f"{probe[measure + end]:+z.1f}" for end in ("", "_low", "_high"))
    return f"{value} points (95% interval {low} to {high})"
