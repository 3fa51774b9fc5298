"""What a study found, in a few sentences computed from its tables."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.experiments.leads import PROBES
from metaprobe.report.figures import setting_names
from metaprobe.report.tables import Tables, has_margins
from metaprobe.statistics import MIN_GROUPS, side_of_zero


def findings(tables: Tables) -> Iterator[str]:
    if "geometry" in tables:
        yield from _geometry(tables["geometry"])
    if "accuracy" in tables:
        yield from _accuracy(tables["accuracy"], "Trained on each setting")
        yield from _distributions(tables["distributions"])
    if "transfer" in tables:
        yield from _accuracy(tables["transfer"], "Transferred to the test group")
    if "controls" in tables:
        yield from _controls(tables["controls"])
    if "ambiguity_verdicts" in tables:
        yield from _ambiguity(tables["ambiguity_scores"], tables["ambiguity_verdicts"])
    if count := len(tables["warnings"]):
        yield f"There {'is 1 warning' if count == 1 else f'are {count} warnings'} about the data."


def _geometry(table: pd.DataFrame) -> Iterator[str]:
    clusters = table.clusters - table.conflicting_examples
    text = (
        f"Each label forms one convex cluster in {(clusters == table.labels).sum()} of "
        f"{len(table)} settings."
    )
    if (clusters > table.labels).any():
        worst = (clusters / table.labels).argmax()
        text += (
            f" None is more fragmented than {setting_names(table)[worst]}, with {clusters[worst]} "
            f"clusters for {table.labels[worst]} labels."
        )
    if conflicts := table.conflicting_examples.max():
        text += (
            f" This leaves out the examples that share a vector with another label: up to "
            f"{conflicts} in a setting."
        )
    yield text
    for (task, model), rows in list(_multilayer(table[has_margins(table)]))[:4]:
        best = rows.loc[rows.median_relative_margin.idxmax()]
        yield (
            f"For {task}, {model} separates the labels most widely at layer {best.layer}, with a "
            f"median margin of {best.median_relative_margin:.2f} of the data's radius."
        )


def _multilayer(table: pd.DataFrame) -> Iterator[tuple]:
    return (group for group in table.groupby(["task", "model"], sort=False) if len(group[1]) > 1)


def _accuracy(table: pd.DataFrame, lead: str) -> Iterator[str]:
    mean = table.mean(numeric_only=True)
    if "metaprobe" in mean:
        ours = (
            f"{lead}, MetaProbe averages {mean.metaprobe:.1f}% (robust variant {mean.robust:.1f}%)"
        )
    else:
        ours = f"With the given weights, MetaProbe averages {mean.given:.1f}%"
    ensemble = (
        f"the ensemble's members {mean.ensemble_mean:.1f}%, " if "ensemble_mean" in mean else ""
    )
    yield (
        f"{ours}; {ensemble}logistic regression {mean.logistic_regression:.1f}% and the nearest "
        f"hull {mean.nearest_hull:.1f}%."
    )


def _distributions(table: pd.DataFrame) -> Iterator[str]:
    if "total_variation" in table:
        mean = table.groupby("method").total_variation.mean()
        yield (
            f"MetaProbe's distributions differ from the ensemble's votes by a total variation of "
            f"{mean.own_paper:.3f}, against {mean.logistic_regression:.3f} for logistic regression "
            f"and {mean.hull_softmax:.3f} for a softmax of hull distances."
        )


def _controls(table: pd.DataFrame) -> Iterator[str]:
    for (task, model), rows in list(table.groupby(["task", "model"], sort=False))[:4]:
        probe = rows.loc[rows[rows.method.isin(PROBES)].validation.idxmax()]
        yield (
            f"On {task}, {model}'s best probe ({probe.method}, layer {probe.layer}) scores "
            f"{probe.accuracy:.1f}%: {_verdict(probe)}"
        )
        if pd.notna(reason := probe.get("no_selectivity")):
            yield f"On {task}, no selectivity is given for {model}, because {reason}."


def _verdict(probe: pd.Series) -> str:
    control = f"the best control ({probe.best_control}, {probe.accuracy - probe.lead:.1f}%)"
    if pd.isna(probe.lead_low):
        return f"fewer than {MIN_GROUPS} test sentences cannot tell it from {control}."
    comparisons = {1: "clear of", 0: "not clearly above", -1: "clearly below"}
    comparison = comparisons[side_of_zero(probe.lead_low, probe.lead_high)]
    if side_of_zero(probe.over_chance_low, probe.over_chance_high) < 0:
        comparison = f"below chance ({probe.accuracy - probe.over_chance:.1f}%), and {comparison}"
    return (
        f"{comparison} {control}. The paired difference is {probe.lead:+.1f} points "
        f"(95% interval {probe.lead_low:+.1f} to {probe.lead_high:+.1f})."
    )


def _ambiguity(scores: pd.DataFrame, verdicts: pd.DataFrame) -> Iterator[str]:
    best = scores[(scores.pooling == "best") & (scores.layer == "best")]
    within, across = best.accuracy[best.train == best.test], best.accuracy[best.train != best.test]
    elsewhere = f" and {across.mean():.3f} on the others" if len(across) else ""
    yield (
        f"The ambiguity probe averages {within.mean():.3f} on the domain that it learned from"
        f"{elsewhere}; chance is 0.5."
    )
    wins = verdicts[verdicts.beats_baseline]
    where = f" ({', '.join(wins.model + ' on ' + wins.domain)})" if len(wins) else ""
    yield (
        f"It beats its best baseline in {len(wins)} of {len(verdicts)} pairs of model and "
        f"domain{where}."
    )
