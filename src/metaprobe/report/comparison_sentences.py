"""What the paired comparisons between models and layers say, in words."""

from collections.abc import Callable, Iterator

import pandas as pd

from metaprobe.foundation.settings import place_name, site_of
from metaprobe.report.findings import CANNOT_TELL, Finding, Question
from metaprobe.report.tables import Tables
from metaprobe.report.wording import layer_list, possessive
from metaprobe.statistics.comparisons import HIGHER, LOWER, MIXED, TIE

Amount = Callable[[pd.Series], str]  # a comparison's difference and interval, as they are written
_SIDES = {
    HIGHER: "is clearly above",
    LOWER: "is clearly below",
    TIE: "is tied with",
    MIXED: "disagrees with its Brier score on how it compares with",
}


def between_models(differences: pd.DataFrame) -> pd.DataFrame:
    return differences[differences.kind != "layers"]


def describe_models(differences: pd.DataFrame, measure: str, amount: Amount) -> Iterator[Finding]:
    """A finding for each two models. Its `answer` is the better model, if one clearly is."""
    pairs = between_models(differences).groupby(["model", "other_model"], sort=False)
    for (model, other), rows in pairs:
        if site_of(str(model)) != site_of(str(other)):
            continue  # the table compares them, but they are not rival models
        pair = " and ".join(sorted([str(model), str(other)]))
        if rows.verdict.isna().all():
            text = f"there are too few independent examples to compare {model} with {other}."
            yield Finding(Question.MODELS, CANNOT_TELL, text, subject=pair)
            continue
        at_layer, subject = rows[rows.kind == "models"], f"{possessive(str(model))} {measure}"
        sentences = list(_at_each_layer(at_layer, subject, amount)) if len(at_layer) else []
        for _, row in rows[rows.kind == "best layers"].iterrows():
            if row.layer != row.other_layer or not len(at_layer):
                sentences.append(
                    f"{subject} at its best, {place_name(row.layer)}, {_SIDES[row.verdict]} "
                    f"{possessive(str(other))} at its best, {place_name(row.other_layer)}: "
                    f"{amount(row)}."
                )
        verdict, winner = _verdict(rows)
        yield Finding(Question.MODELS, verdict, " ".join(sentences), subject=pair, answer=winner)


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


def _verdict(rows: pd.DataFrame) -> tuple[str, str]:
    """In words, and the model that it favours."""
    clear = rows[rows.verdict.isin([HIGHER, LOWER])]
    if not len(clear):
        if (rows.verdict == MIXED).any():
            return "Mixed: the measures disagree.", ""
        return "A tie: neither is clearly better.", ""
    if clear.verdict.nunique() > 1:
        return "It depends on the layer.", ""
    winner = (clear.model if clear.verdict.iloc[0] == HIGHER else clear.other_model).iloc[0]
    if len(clear) == len(rows):
        return f"{winner} is better.", winner
    if (clear.kind == "best layers").any():
        return f"{winner} is better at its best layer.", winner
    return f"{winner} is better at {layer_list(clear.layer)}.", winner


def _at_each_layer(rows: pd.DataFrame, subject: str, amount: Amount) -> Iterator[str]:
    other = possessive(rows.other_model.iloc[0])
    clear = rows[rows.verdict.isin([HIGHER, LOWER])]
    layers = {verdict: layer_list(own.layer) for verdict, own in rows.groupby("verdict")}
    if len(clear):
        changes = [f"{side} at {layers[side]}" for side in (HIGHER, LOWER) if side in layers]
        yield f"{subject} is {' and '.join(changes)} than {other}."
    else:
        verdict = TIE if TIE in layers else MIXED
        yield f"{subject} {_SIDES[verdict]} {other} at {layers.pop(verdict)}."
    shown = clear if len(clear) else rows
    largest = shown.loc[shown.get("auroc_difference", shown.difference).abs().idxmax()]
    if len(shown) == 1:
        yield f"The difference is {amount(largest)}."
    else:
        yield f"The largest difference is at {place_name(largest.layer)}: {amount(largest)}."
    if TIE in layers:
        yield f"The two are tied at {layers[TIE]}."
    if MIXED in layers:
        yield f"The AUROC and the Brier score disagree at {layers[MIXED]}."


def describe_ties(differences: pd.DataFrame, model: str) -> str:
    """A sentence on the layers that are tied with a model's best, with a space before it."""
    rows = differences[(differences.kind == "layers") & (differences.model == model)]
    if rows.verdict.isna().all():
        return ""
    if (rows.verdict == LOWER).all():
        return " Every other layer that was measured is clearly lower."
    best, text = rows.other_layer.iloc[0], ""
    if len(tied := rows[rows.verdict.isin([TIE, MIXED])]):
        text += f" On this evidence, it is a tie between {layer_list([best, *tied.layer])}."
    if len(above := rows[rows.verdict == HIGHER]):
        text += f" {layer_list(above.layer).capitalize()} did clearly better on this test."
    return text


def clear_leads(differences: pd.DataFrame) -> set[tuple[str, int]]:
    """Each model and layer that is clearly above another model at the same layer."""
    rows = differences[differences.kind == "models"]
    higher, lower = (rows[rows.verdict == side] for side in (HIGHER, LOWER))
    return {
        *zip(higher.model, higher.layer, strict=True),
        *zip(lower.other_model, lower.other_layer, strict=True),
    }
