"""What the paired comparisons between models and layers say, in words."""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import pandas as pd

from metaprobe.foundation.places import Place
from metaprobe.report.findings import CANNOT_TELL, Finding, Question
from metaprobe.report.places import is_at, place_of, places_of
from metaprobe.report.tables import Tables
from metaprobe.report.wording import place_list, possessive
from metaprobe.statistics.comparisons import HIGHER, LOWER, MIXED, TIE

_PAIR = ["model", "other_model"]
WEAK = "weak"  # in place of a comparison's verdict: the place that leads is below a control


class Compared(NamedTuple):
    """What a table of differences compares.

    Attributes
    ----------
    title : what is compared, in a sentence, such as "linear probe" or "separability".
    amount : writes a row's difference and interval.
    measures : the two that can disagree, if there are two, as in "the AUROC and the Brier score".
    """

    title: str
    amount: Callable[[pd.Series], str]
    measures: str = ""

    def side(self, verdict: str) -> str:
        return {
            HIGHER: "is clearly above",
            LOWER: "is clearly below",
            TIE: "is tied with",
            WEAK: "is clearly different from",
            MIXED: f"gets opposite verdicts from {self.measures} against",
        }[verdict]


def between_models(differences: pd.DataFrame) -> pd.DataFrame:
    return differences[differences.kind != "layers"]


def rival_models(differences: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The rows that compare each two models: at each site that they share, if they share any."""
    for (model, other), rows in between_models(differences).groupby(_PAIR, sort=False):
        is_shared = rows.site == rows.other_site
        if model != other:
            rivals = rows[is_shared] if is_shared.any() else rows
            yield from (part for _, part in rivals.groupby(["site", "other_site"], sort=False))


def describe_rivals(
    rows: pd.DataFrame, compared: Compared, below_control: Collection[Place] = ()
) -> Finding:
    """The finding on two models, which opens with their best layers.

    Its `answer` is the model that is clearly better there, if one is. A place that is
    `below_control` is never called better, however far it lies above the other model.
    """
    model, other = (place_of(rows.iloc[0], prefix).model_title for prefix in ("", "other_"))
    pair = " and ".join(sorted([model, other]))
    if rows.verdict.isna().all():
        text = f"there are too few independent examples to compare {model} with {other}."
        return Finding(Question.MODELS, CANNOT_TELL, text, subject=pair)
    rows = rows.assign(verdict=_without_weak_leads(rows, below_control)).dropna(subset="verdict")
    # Two models that have one and the same layer have no further row for their best.
    at_layer, best = rows[rows.kind == "models"], rows.sort_values("kind", kind="stable").iloc[0]
    subject = f"{possessive(model)} {compared.title}"
    places = [place_of(best, prefix).layer_title for prefix in ("", "other_")]
    if best.kind == "models":
        text = f"{subject} {compared.side(best.verdict)} {possessive(other)} at {places[0]}"
    else:
        text = (
            f"{subject} at its best, {places[0]}, {compared.side(best.verdict)} "
            f"{possessive(other)} at its best, {places[1]}"
        )
    sentences = [f"{text}: {compared.amount(best)}."]
    if best.kind != "models" and len(at_layer):
        sentences += _at_each_layer(at_layer, model, other, compared)
    verdict, winner = _verdict(best, at_layer, model, other)
    return Finding(Question.MODELS, verdict, " ".join(sentences), subject=pair, answer=winner)


def _without_weak_leads(rows: pd.DataFrame, below_control: Collection[Place]) -> list[str]:
    """The rows' verdicts, with `WEAK` wherever the place that leads is below a control."""
    leaders = zip(rows.verdict, places_of(rows), places_of(rows, "other_"), strict=True)
    return [
        WEAK if {HIGHER: place, LOWER: other}.get(verdict) in below_control else verdict
        for verdict, place, other in leaders
    ]


def noting_poolings(finding: Finding, tables: Tables) -> Finding:
    """A comparison of models says so if the study warns that they pool sentences differently."""
    if finding.question is not Question.MODELS:
        return finding
    places = tables["warnings"].query("kind == 'poolings differ'")["where"]
    if finding.task not in ", ".join(places).split(", "):
        return finding
    caveat = (
        " The pooling alone may make or hide a difference, so give the models the same "
        "sentence_pooling before you rely on this."
    )
    return finding._replace(verdict=f"{finding.verdict} But the poolings differ.", caveat=caveat)


def _verdict(best: pd.Series, at_layer: pd.DataFrame, model: str, other: str) -> tuple[str, str]:
    """The verdict at the two models' best layers in words, and the model that it favours."""
    if best.verdict in (HIGHER, LOWER):
        winner = model if best.verdict == HIGHER else other
        is_everywhere = (at_layer.verdict == best.verdict).all()
        return f"{winner} is better{'' if is_everywhere else ' at its best layer'}.", winner
    if best.verdict == WEAK:
        return "Neither is better: the one that leads is no higher than a control.", ""
    if best.verdict == MIXED:
        return "Mixed: the measures disagree.", ""
    if not len(clear := at_layer[at_layer.verdict.isin([HIGHER, LOWER])]):
        return "A tie: neither is clearly better.", ""
    leads = [
        f"{model if side == HIGHER else other} is better at {place_list(places_of(rows))}"
        for side, rows in clear.groupby("verdict")
    ]
    return f"A tie at their best layers, though {' and '.join(leads)}.", ""


def _at_each_layer(rows: pd.DataFrame, model: str, other: str, compared: Compared) -> Iterator[str]:
    layers = {verdict: place_list(places_of(part)) for verdict, part in rows.groupby("verdict")}
    if len(clear := rows[rows.verdict.isin([HIGHER, LOWER])]):
        sides = [f"{side} at {layers[side]}" for side in (HIGHER, LOWER) if side in layers]
        changes = " and ".join(sides)
        yield f"Layer for layer, {possessive(model)} is {changes} than {possessive(other)}."
    if len(clear) > 1:
        largest = clear.loc[clear["difference"].abs().idxmax()]
        where = place_of(largest).layer_title
        yield f"The largest difference is at {where}: {compared.amount(largest)}."
    if TIE in layers:
        yield f"The two are tied at {layers[TIE]}."
    if WEAK in layers:
        yield f"They differ at {layers[WEAK]}, but the one that leads is no higher than a control."
    if MIXED in layers:
        yield f"At {layers[MIXED]}, {compared.measures} disagree."


def describe_ties(differences: pd.DataFrame, site: Place) -> str:
    """A sentence on the layers that are tied with a site's best, with a space before it."""
    rows = differences[(differences.kind == "layers") & is_at(differences, site)]
    if rows.verdict.isna().all():
        return ""
    if (rows.verdict == LOWER).all():
        return " Every other layer that was measured is clearly lower."
    best, text = place_of(rows.iloc[0], "other_"), ""
    if tied := places_of(rows[rows.verdict.isin([TIE, MIXED])]):
        text += f" On this evidence, it is a tie between {place_list([best, *tied])}."
    if above := places_of(rows[rows.verdict == HIGHER]):
        text += f" {place_list(above).capitalize()} did clearly better on this test."
    return text


def clear_leads(differences: pd.DataFrame) -> set[Place]:
    """Each place that is clearly above another model or site at the same layer."""
    rows = differences[differences.kind == "models"]
    higher, lower = (rows[rows.verdict == side] for side in (HIGHER, LOWER))
    return {*places_of(higher), *places_of(lower, "other_")}
