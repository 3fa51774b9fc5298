"""What the paired comparisons between models and layers say, in words."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import pandas as pd

from metaprobe.foundation.places import Place
from metaprobe.report.findings import CANNOT_TELL, Finding, Question
from metaprobe.report.places import is_at, place_of, places_of
from metaprobe.report.tables import Tables
from metaprobe.report.wording import place_list, possessive
from metaprobe.statistics.comparisons import HIGHER, LOWER, MIXED, TIE

_PAIR = ["model", "other_model"]


class Compared(NamedTuple):
    """What a table of differences compares.

    Attributes
    ----------
    title : the measure in a sentence, such as "linear probe AUROC".
    column : the column of its difference.
    amount : writes a row's difference and interval.
    second : the measure that can disagree with it, if there is one.
    """

    title: str
    column: str
    amount: Callable[[pd.Series], str]
    second: str = ""

    def side(self, verdict: str) -> str:
        return {
            HIGHER: "is clearly above",
            LOWER: "is clearly below",
            TIE: "is tied with",
            MIXED: f"disagrees with its {self.second} on how it compares with",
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


def describe_rivals(rows: pd.DataFrame, compared: Compared) -> Finding:
    """The finding on two models. Its `answer` is the better one, if one clearly is."""
    model, other = (place_of(rows.iloc[0], prefix).model_title for prefix in ("", "other_"))
    pair = " and ".join(sorted([model, other]))
    if rows.verdict.isna().all():
        text = f"there are too few independent examples to compare {model} with {other}."
        return Finding(Question.MODELS, CANNOT_TELL, text, subject=pair)
    at_layer, subject = rows[rows.kind == "models"], f"{possessive(model)} {compared.title}"
    sentences = list(_at_each_layer(at_layer, subject, other, compared)) if len(at_layer) else []
    for _, row in rows[rows.kind == "best layers"].iterrows():
        best, others_best = place_of(row).layer_title, place_of(row, "other_").layer_title
        if best != others_best or not len(at_layer):
            sentences.append(
                f"{subject} at its best, {best}, {compared.side(row.verdict)} "
                f"{possessive(other)} at its best, {others_best}: {compared.amount(row)}."
            )
    verdict, winner = _verdict(rows, model, other)
    return Finding(Question.MODELS, verdict, " ".join(sentences), subject=pair, answer=winner)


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


def _verdict(rows: pd.DataFrame, model: str, other: str) -> tuple[str, str]:
    """The verdict in words, and the model that it favours."""
    clear = rows[rows.verdict.isin([HIGHER, LOWER])]
    if not len(clear):
        if (rows.verdict == MIXED).any():
            return "Mixed: the measures disagree.", ""
        return "A tie: neither is clearly better.", ""
    if clear.verdict.nunique() > 1:
        return "It depends on the layer.", ""
    winner = model if clear.verdict.iloc[0] == HIGHER else other
    if len(clear) == len(rows):
        return f"{winner} is better.", winner
    if (clear.kind == "best layers").any():
        return f"{winner} is better at its best layer.", winner
    return f"{winner} is better at {place_list(places_of(clear))}.", winner


def _at_each_layer(
    rows: pd.DataFrame, subject: str, other: str, compared: Compared
) -> Iterator[str]:
    clear = rows[rows.verdict.isin([HIGHER, LOWER])]
    layers = {verdict: place_list(places_of(part)) for verdict, part in rows.groupby("verdict")}
    if len(clear):
        changes = [f"{side} at {layers[side]}" for side in (HIGHER, LOWER) if side in layers]
        yield f"{subject} is {' and '.join(changes)} than {possessive(other)}."
    else:
        verdict = TIE if TIE in layers else MIXED
        yield f"{subject} {compared.side(verdict)} {possessive(other)} at {layers.pop(verdict)}."
    shown = clear if len(clear) else rows
    largest = shown.loc[shown[compared.column].abs().idxmax()]
    if len(shown) == 1:
        yield f"The difference is {compared.amount(largest)}."
    else:
        where = place_of(largest).layer_title
        yield f"The largest difference is at {where}: {compared.amount(largest)}."
    if TIE in layers:
        yield f"The two are tied at {layers[TIE]}."
    if MIXED in layers:
        yield f"That measure and the {compared.second} disagree at {layers[MIXED]}."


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
