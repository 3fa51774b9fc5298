"""The findings and figures of the probes and their controls."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.analyses.controls.leads import PROBES
from metaprobe.report.style import Drawing, band, finish, legend, levels, look, panels
from metaprobe.report.tables import Tables
from metaprobe.statistics import MIN_GROUPS, side_of_zero


def findings(tables: Tables) -> Iterator[str]:
    for (task, model), rows in list(tables["controls"].groupby(["task", "model"], sort=False))[:4]:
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


def by_layer(table: pd.DataFrame) -> Iterator[Drawing]:
    for (task, model), rows in table.sort_values("layer").groupby(["task", "model"], sort=False):
        extras = list(rows.filter(["selectivity", "compression"]).dropna(axis=1, how="all"))
        figure, axes = panels(1 + len(extras), size=(3.3, 2.7), sharex=True)
        for index, (method, line) in enumerate(rows.dropna(subset="validation").groupby("method")):
            style = "--" if "random" in method else "-"
            band(axes[0], line.layer, line, method, index, ls=style)
            for panel, measure in zip(axes[1:], extras, strict=True):
                panel.plot(line.layer, line[measure], ls=style, markersize=3, **look(index))
        levels(axes[0], rows.groupby("method").accuracy.first())
        if "compression" in extras:
            levels(axes[-1], rows.groupby("method").compression.first().dropna())
        for panel, title in zip(axes, ["accuracy", *extras], strict=True):
            panel.set(title=title, xlabel="layer")
        legend(figure, 3)
        caption = f"{task} with {model}: probes and controls."
        yield finish(figure, f"controls-{task}-{model}", caption)
