"""What the probes of one task show, in words."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.analyses.comparisons import describe_models, describe_ties
from metaprobe.analyses.controls.leads import PROBES
from metaprobe.statistics import MIN_GROUPS, side_of_zero


def describe(table: pd.DataFrame, differences: pd.DataFrame) -> Iterator[str]:
    """Each model's best probe against its controls and on further tests, then between models."""
    first_test = table.test.iloc[0]
    differences = differences[differences.test == first_test]
    for model, rows in table[table.method.isin(PROBES)].groupby("model", sort=False):
        probe = rows.loc[rows.validation.idxmax()]
        ties = describe_ties(differences[differences.method == probe.method], str(model))
        where = "" if first_test == "test" else f" on {first_test}"
        yield (
            f"{model}'s best probe by validation ({probe.method}, layer {probe.layer}) scores "
            f"{probe.accuracy:.1f}%{where}: {_verdict(probe)}{ties}"
        )
        yield from _further_tests(rows, probe)
        if pd.notna(reason := probe.get("no_selectivity")):
            yield f"{model} is given no selectivity, because {reason}."
    if len(differences):
        method = differences.method.iloc[0]
        own = differences[differences.method == method]
        yield from describe_models(own, f"{method} probe accuracy", ".1f")


def _further_tests(rows: pd.DataFrame, probe: pd.Series) -> Iterator[str]:
    """The best probe on each; and the other kind at its own best layer, where that disagrees."""
    for test, own in rows[rows.best_layer & (rows.test != probe.test)].groupby("test", sort=False):
        same = own[own.method == probe.method].iloc[0]
        text = f"that probe scores {same.accuracy:.1f}% on {test}: {_verdict(same)}"
        for _, other in own.iterrows():
            if side_of_zero(other.lead_low, other.lead_high) and _sides(other) != _sides(same):
                text += (
                    f" The {other.method} probe, at its own best layer ({other.layer}), scores "
                    f"{other.accuracy:.1f}% there: {_verdict(other)}"
                )
        yield text


def _sides(probe: pd.Series) -> tuple[int, bool]:
    """Its side of the best control, and whether it is below chance."""
    is_below_chance = side_of_zero(probe.over_chance_low, probe.over_chance_high) < 0
    return side_of_zero(probe.lead_low, probe.lead_high), is_below_chance


def _verdict(probe: pd.Series) -> str:
    control = f"the best control ({probe.best_control}, {probe.accuracy - probe.lead:.1f}%)"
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
    return (
        f"{comparison} {control}. The paired difference is {probe.lead:+.1f} points "
        f"(95% interval {probe.lead_low:+.1f} to {probe.lead_high:+.1f})."
    )
