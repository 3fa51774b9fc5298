"""A verdict on a probe's scores, in words. The sentences are made from its row alone."""

import pandas as pd

from metaprobe.foundation.places import READY
from metaprobe.report.findings import CANNOT_TELL, Brief, Finding, Question
from metaprobe.report.methods import method_name
from metaprobe.report.places import place_of
from metaprobe.report.wording import layer_of, signed
from metaprobe.statistics import verdicts
from metaprobe.statistics.estimates import AUROC, Measure
from metaprobe.statistics.intervals import MIN_GROUPS

ONLY_CHANCE = "Yes, beyond chance."
_ENDS = ("", "_low", "_high")
HEADLINES = {
    verdicts.ABOVE_CONTROLS: "Yes.",
    verdicts.LIKE_CONTROL: "Unclear: it is not clearly beyond a control.",
    verdicts.BELOW_CONTROL: "Unclear: a control does better.",
    verdicts.LIKE_CHANCE: "Unclear: it is not clearly beyond chance.",
    verdicts.BELOW_CHANCE: "Inverted: it ranks the examples the wrong way round.",
    verdicts.ONLY_NEAR: "Unclear: in these data, it works only near its training examples.",
    verdicts.TOO_FEW: CANNOT_TELL,
}


def headline(row: pd.Series) -> str:
    return HEADLINES[row.reason]


def with_interval(row: pd.Series, measure: str, form: str = "z.2f", level: str = "95% ") -> str:
    value, low, high = (format(row[measure + end], form) for end in _ENDS)
    return f"{value} ({level}interval {low} to {high})"


def difference(row: pd.Series, measure: str, digits: int = 3, level: str = "95% ") -> str:
    value, low, high = (signed(row[measure + end], digits) for end in _ENDS)
    return f"{value} ({level}interval {low} to {high})"


def in_brief(row: pd.Series, measure: Measure = AUROC) -> Brief:
    """The entry of a row of verdicts. `measure` is the one that decided it."""
    site = place_of(row).all_layers
    if row.reason == verdicts.TOO_FEW:
        return Brief(site, "cannot tell", ": too few examples", row.get("test", ""))
    detail = f" ({measure.short_title} {row[measure.name]:z.2f}{_best_control(row, measure)})"
    if row.reason == verdicts.ONLY_NEAR:
        detail = f": only near its training examples{detail}"
    elif row.verdict == verdicts.UNCLEAR:
        side = "below" if row.reason == verdicts.BELOW_CONTROL else "not clearly above"
        rival = "chance" if row.reason == verdicts.LIKE_CHANCE else "a control"
        detail = f": {side} {rival}{detail}"
    return Brief(site, row.verdict, detail, row.get("test", ""))


def _best_control(row: pd.Series, measure: Measure) -> str:
    """Such as "; best control 0.71, words alone". One not clearly above chance counts as chance."""
    if row.control != "chance":
        return f"; best control {row[f'control_{measure.name}']:z.2f}, {method_name(row.control)}"
    return f"; controls at chance, {measure.chance:g}" if row.get("controls") else ""


def evidence(row: pd.Series, where: str = "", measure: Measure = AUROC) -> str:
    """What follows the classifier's name. `row` has `Verdict.columns`, `examples` and `seen`."""
    if row.reason == verdicts.TOO_FEW:
        return (
            f"cannot be judged{where}, because that takes two labels and {MIN_GROUPS} independent "
            f"test sentences or groups.{_overlap(row)}"
        )
    article = "an" if measure.title[0] in "AEIOU" else "a"
    text = f"has {article} {measure.title} of {with_interval(row, measure.name)}{where}"
    if row.reason == verdicts.ONLY_NEAR:
        return f"{text}.{not_from_afar(row)}{_overlap(row)}"
    if row.control == "chance" or row.reason == verdicts.BELOW_CHANCE:
        side = {verdicts.YES: "clearly above", verdicts.INVERTED: "clearly below"}
        comparison = side.get(row.verdict, "not clearly above")
        return f"{text}, which is {comparison} chance ({measure.chance}).{_overlap(row)}"
    sides = {verdicts.ABOVE_CONTROLS: "clear of", verdicts.BELOW_CONTROL: "clearly below"}
    comparison = sides.get(row.reason, "not clearly above")
    return (
        f"{text}, which is {comparison} the best control ({method_name(row.control)}, "
        f"{row[f'control_{measure.name}']:.2f}). The paired difference is "
        f"{difference(row, f'{measure.name}_lead')}.{_overlap(row)}"
    )


def against_chance_alone(row: pd.Series, question: Question, where: str = "") -> Finding:
    """On a method that has no other control. `row` has `TestSet.columns`, and all `examples`."""
    unseen = {f"auroc{end}": row[f"unseen_auroc{end}"] for end in ("", "_low", "_high")}
    judged = pd.Series({**row, **unseen, "control": "chance", "examples": row.examples - row.seen})
    subject = f"{method_name(row.method)} at {layer_of(place_of(row))}"
    text = f"{subject} {evidence(judged, where)}"
    brief = in_brief(judged)._replace(
        layers="" if row.model == READY else f"only {row.layer} was judged"
    )
    if row.verdict != verdicts.YES:
        return Finding(question, headline(row), text, brief=brief._replace(layers=""))
    brief = brief._replace(detail=f", beyond chance{brief.detail}")
    return Finding(question, ONLY_CHANCE, f"{text} No stricter control was run.", brief=brief)


def not_from_afar(row: pd.Series) -> str:
    """Why a score that is clear of chance gets no verdict. It begins with a space."""
    found = "" if pd.isna(row.from_afar) else f": it is {with_interval(row, 'from_afar')}"
    return (
        " But when each example is scored without its nearest neighbours, or across a drift along "
        "the rows, the scores' correlation with the target does not clearly have the same "
        f"sign{found}. Examples that depend on each other, such as paraphrases, would explain "
        "this. If you know which they are, name their groups."
    )


def _overlap(row: pd.Series) -> str:
    if not row.seen:
        return ""
    if not row.examples:
        return f" All {row.seen} test examples have a group, a text or a copy in training."
    return (
        f" This rests on the {row.examples} unseen test examples, and leaves out the {row.seen} "
        "with a group, a text or a copy in training."
    )
