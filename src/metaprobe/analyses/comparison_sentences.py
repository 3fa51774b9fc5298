"""What the paired comparisons between models and layers say, in words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from metaprobe.report.findings import CANNOT_TELL, Finding, Question
from metaprobe.report.tables import Tables
from metaprobe.report.wording import layer_list, listing, possessive


def between_models(differences: pd.DataFrame) -> pd.DataFrame:
    return differences[differences.kind != "layers"]


def describe_models(differences: pd.DataFrame, measure: str, form: str) -> Iterator[Finding]:
    """A finding for each two models. `form` is the format of a difference, such as .2f."""
    pairs = between_models(differences).groupby(["model", "other_model"], sort=False)
    for (model, other), rows in pairs:
        if rows.low.isna().all():
            text = f"there are too few independent examples to compare {model} with {other}."
            yield Finding(Question.MODELS, CANNOT_TELL, text)
            continue
        at_layer, subject = rows[rows.kind == "models"], f"{possessive(str(model))} {measure}"
        sentences = list(_at_each_layer(at_layer, subject, form)) if len(at_layer) else []
        for _, row in rows[rows.kind == "best layers"].iterrows():
            if row.layer != row.other_layer or not len(at_layer):
                side = "is clearly above" if row.difference > 0 else "is clearly below"
                sentences.append(
                    f"{subject} at its best layer, {row.layer}, "
                    f"{side if row.different else 'cannot be told from'} {other}'s at its best, "
                    f"{row.other_layer}: {_amount(row, form)}."
                )
        yield Finding(Question.MODELS, _verdict(rows), " ".join(sentences))


def noting_poolings(finding: Finding, tables: Tables) -> Finding:
    """A comparison of models says so if the study warns that they pool sentences differently."""
    if finding.question is not Question.MODELS:
        return finding
    places = tables["warnings"].query("kind == 'poolings differ'")["where"]
    if finding.task not in ", ".join(places).split(", "):
        return finding
    return finding._replace(
        verdict=f"{finding.verdict[:-1]}, but the poolings differ.",
        text=f"{finding.text} The pooling alone may make or hide a difference, so give the models "
        "the same sentence_pooling before you rely on this.",
    )


def _verdict(rows: pd.DataFrame) -> str:
    clear = rows[rows.different]
    if not len(clear):
        return "Neither is clearly better."
    if np.sign(clear.difference).nunique() > 1:
        return "It depends on the layer."
    winner = (clear.model if clear.difference.iloc[0] > 0 else clear.other_model).iloc[0]
    if len(clear) == len(rows):
        return f"{winner} is better."
    if (clear.kind == "best layers").any():
        return f"{winner} is better at its best layer."
    return f"{winner} is better at {layer_list(clear.layer)}."


def _at_each_layer(rows: pd.DataFrame, subject: str, form: str) -> Iterator[str]:
    changed, same, other = rows[rows.different], rows[~rows.different], rows.other_model.iloc[0]
    deciding = changed if len(changed) else same
    largest = deciding.loc[deciding.difference.abs().idxmax()]
    if not len(changed):
        yield f"{subject} cannot be told from {other}'s at {layer_list(same.layer)}."
        yield f"The {'largest ' * (len(same) > 1)}difference is {_amount(largest, form)}."
        return
    sides = {"higher": changed[changed.difference > 0], "lower": changed[changed.difference < 0]}
    changes = [f"{word} at {layer_list(side.layer)}" for word, side in sides.items() if len(side)]
    sentence = f"{subject} is {' and '.join(changes)} than {other}'s"
    if len(changed) == 1:
        yield f"{sentence}. The difference is {_amount(largest, form)}."
    else:
        amounts = listing([f"{difference:+{form}}" for difference in changed.difference])
        is_short = len(changes) == 1 and len(changed) <= 6
        yield f"{sentence}. The differences are {amounts}." if is_short else f"{sentence}."
        yield f"The largest change is at layer {largest.layer}: {_amount(largest, form)}."
    if len(same):
        yield f"The two cannot be told apart at {layer_list(same.layer)}."


def _amount(row: pd.Series, form: str) -> str:
    return f"{row.difference:+z{form}} (interval {row.low:+z{form}} to {row.high:+z{form}})"


def describe_ties(differences: pd.DataFrame, model: str) -> str:
    """A sentence on the layers that cannot be told from a model's best, with a space before it."""
    rows = differences[(differences.kind == "layers") & (differences.model == model)]
    if rows.low.isna().all():
        return ""
    tied, above = rows[~rows.different], rows[rows.different & (rows.difference > 0)]
    if not len(tied) and not len(above):
        return " Every other layer that was measured is clearly lower."
    best = rows.other_layer.iloc[0]
    verdicts = (
        (tied, f"cannot be told from layer {best}, allowing for the number of layers compared"),
        (above, "did clearly better on this test"),
    )
    return "".join(
        f" {layer_list(side.layer).capitalize()} {verdict}."
        for side, verdict in verdicts
        if len(side)
    )
