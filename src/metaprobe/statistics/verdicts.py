"""Whether a classifier's scores show that the labels are represented: one rule for all analyses."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from metaprobe.statistics.metrics import CHANCE, Examples, Interval

YES, UNCLEAR, INVERTED = "yes", "unclear", "inverted"

# The reasons for a verdict.
ABOVE_CONTROLS = "above every control"
LIKE_CONTROL = "not clearly above a control"
BELOW_CONTROL = "below a control"
LIKE_CHANCE = "not clearly above chance"
BELOW_CHANCE = "below chance"
TOO_FEW = "too few examples"


class Verdict(NamedTuple):
    """`lead` is the AUROC less that of `control`, on the same examples."""

    verdict: str
    reason: str
    auroc: Interval
    control: str
    lead: Interval

    @property
    def columns(self) -> dict:
        control = {"control": self.control, "control_auroc": self.auroc.value - self.lead.value}
        found = {"verdict": self.verdict, "reason": self.reason, **self.auroc.named("auroc")}
        return found | control | self.lead.named("auroc_lead")


def judge(
    examples: Examples,
    placements: np.ndarray,
    controls: Mapping[str, np.ndarray],
    known_to_work: Mapping[str, bool] | None = None,
    inflation: float = 1,
) -> Verdict:
    """The verdict is "yes" if the AUROC is clearly above chance, and above each control that works.

    A control works if it is clearly above chance here, or is `known_to_work` from other examples.
    One that does not is chance itself, and its luck on these examples would only blur the answer.
    """
    auroc = examples.auroc(placements, inflation=inflation)
    leads = {"chance": examples.auroc_difference(placements - CHANCE, inflation=inflation)}
    for name, own in controls.items():
        works_here = examples.auroc(own, len(controls), inflation).side_of(CHANCE) > 0
        if works_here or (known_to_work or {}).get(name):
            leads[name] = examples.auroc_difference(placements - own, inflation=inflation)
    verdict, reason, control = decide(leads)
    return Verdict(verdict, reason, auroc, control, leads[control])


def decide(leads: Mapping[str, Interval]) -> tuple[str, str, str]:
    """The verdict, its reason and the best control, from the leads over "chance" and the others."""
    # The control to name is the best of those that are not clearly beaten, if there are any.
    control = min(leads, key=lambda name: (leads[name].side_of() > 0, round(leads[name].value, 9)))
    over_chance = leads["chance"]
    if np.isnan(over_chance.low):
        return UNCLEAR, TOO_FEW, control
    if over_chance.side_of() < 0:
        return INVERTED, BELOW_CHANCE, control
    if leads[control].side_of() > 0:
        return YES, ABOVE_CONTROLS, control
    if leads[control].side_of() < 0:
        return UNCLEAR, BELOW_CONTROL, control
    return UNCLEAR, LIKE_CONTROL if over_chance.side_of() else LIKE_CHANCE, control
