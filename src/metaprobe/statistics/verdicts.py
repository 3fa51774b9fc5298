"""Whether a probe's scores show that a target is represented: one rule for all analyses."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from metaprobe.statistics.estimates import Estimate, Interval, Measure

YES, UNCLEAR, INVERTED = "yes", "unclear", "inverted"

# The reasons for a verdict.
ABOVE_CONTROLS = "above every control"
LIKE_CONTROL = "not clearly above a control"
BELOW_CONTROL = "below a control"
LIKE_CHANCE = "not clearly above chance"
BELOW_CHANCE = "below chance"
ONLY_NEAR = "works only near its training examples"
TOO_FEW = "too few examples"


class Verdict(NamedTuple):
    """`control` is the best control, or "chance". `lead` is the paired difference from it."""

    verdict: str
    reason: str
    control: str
    lead: Interval

    def confirmed_by(self, from_afar: Interval) -> "Verdict":
        """A "yes" or an "inverted" stands only if the scores from afar are clearly on its side."""
        side = {YES: 1, INVERTED: -1}.get(self.verdict)
        is_refuted = side is not None and from_afar.side_of() != side
        return self._replace(verdict=UNCLEAR, reason=ONLY_NEAR) if is_refuted else self

    def columns(self, measure: Measure, score: Interval) -> dict:
        """`score` is the probe's own value of the measure that was judged."""
        return (
            {"verdict": self.verdict, "reason": self.reason, **score.named(measure.name)}
            | {"control": self.control, f"control_{measure.name}": score.value - self.lead.value}
            | self.lead.named(f"{measure.name}_lead")
        )


def judge(
    probe: Estimate,
    controls: Mapping[str, Estimate] = {},
    known_to_work: Collection[str] = (),
    comparisons: int = 1,
    inflation: float = 1,
) -> Verdict:
    """The verdict is "yes" if the probe is clearly above chance, and above each control that works.

    A control works if it is clearly above chance here, or is `known_to_work` from other examples.
    One that does not is chance itself, and its luck on these examples would only blur the answer.
    """
    leads = {"chance": probe.interval(comparisons, inflation)}
    for name, control in controls.items():
        if name in known_to_work or control.interval(len(controls), inflation).side_of() > 0:
            leads[name] = probe.less(control).interval(comparisons, inflation)
    # The control to name is the best of those that are not clearly beaten, if there are any.
    best = min(leads, key=lambda name: (leads[name].side_of() > 0, round(leads[name].value, 9)))
    return Verdict(*_decide(leads["chance"], leads[best]), best, leads[best])


def _decide(over_chance: Interval, over_best_control: Interval) -> tuple[str, str]:
    if np.isnan(over_chance.low):
        return UNCLEAR, TOO_FEW
    if over_chance.side_of() < 0:
        return INVERTED, BELOW_CHANCE
    if over_best_control.side_of() > 0:
        return YES, ABOVE_CONTROLS
    if over_best_control.side_of() < 0:
        return UNCLEAR, BELOW_CONTROL
    return UNCLEAR, LIKE_CONTROL if over_chance.side_of() else LIKE_CHANCE
