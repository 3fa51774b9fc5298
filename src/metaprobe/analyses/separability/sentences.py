"""What the tables of one task say, in words."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.analyses.separability.summary import Summary
from metaprobe.report.comparison_sentences import (
    Compared,
    describe_rivals,
    describe_ties,
    rival_models,
)
from metaprobe.report.findings import CANNOT_TELL, Brief, Finding, Question
from metaprobe.report.overview import with_layers
from metaprobe.report.places import by_site, is_at, place_of, places_of
from metaprobe.report.verdict_sentences import HEADLINES, ONLY_CHANCE, not_from_afar
from metaprobe.report.wording import listing, model_name, signed
from metaprobe.statistics.verdicts import ONLY_NEAR, UNCLEAR, YES


def describe(summary: Summary) -> Iterator[Finding]:
    """First what differs between models, and then each site's best layer against chance."""
    below_chance = set(places_of(summary.table[summary.table.score <= 0]))
    for rows in rival_models(summary.differences):
        found = describe_rivals(rows, Compared("separability", _amount), below_chance)
        yield found._replace(text=found.text + _layout_change(summary, rows))
    for site, rows in by_site(summary.table):
        ties = describe_ties(summary.differences, site) if rows.above_chance.any() else ""
        text, answer = _against_chance(rows, summary) + ties, YES if rows.above_chance.any() else ""
        (verdict, brief), subject = _verdict(rows), site.model_title
        yield Finding(
            Question.REPRESENTED, verdict, text, subject=subject, answer=answer, brief=brief
        )


def _amount(row: pd.Series) -> str:
    value, low, high = (signed(own, 2) for own in (row.difference, row.low, row.high))
    return f"{value} (interval {low} to {high})"


def _verdict(rows: pd.DataFrame) -> tuple[str, Brief]:
    site = place_of(rows.iloc[0]).all_layers
    score = f"(separability {rows.score.max():z.2f})"
    if rows.low[rows.best_layer].isna().all():
        verdict, brief = CANNOT_TELL, Brief(site, "cannot tell")
    elif rows.above_chance.any():
        verdict, brief = ONLY_CHANCE, Brief(site, YES, f", beyond chance {score}")
    elif (rows.low > 0).any():
        verdict = HEADLINES[ONLY_NEAR]
        brief = Brief(site, UNCLEAR, f": only near its training examples {score}")
    else:
        verdict = "Unclear: it is not clearly beyond chance."
        brief = Brief(site, UNCLEAR, f": not clearly above chance {score}")
    return verdict, with_layers(brief, rows, rows.score)


def _against_chance(rows: pd.DataFrame, summary: Summary) -> str:
    model = model_name(place_of(rows.iloc[0]))
    if not rows.best_layer.any():
        return f"{model} has no score, because too many different examples have the same vector."
    best = rows[rows.best_layer].iloc[0]
    where = f" at {place_of(best).layer_title}" if len(rows) > 1 else ""
    if pd.isna(best.low):
        return f"{model} scores {best.score:.2f}{where}, where chance is 0. It has no interval."
    score = f"{best.score:.2f} (95% interval {best.low:.2f} to {best.high:.2f})"
    if not rows.above_chance.any() and best.low > 0:
        return f"{model} has a separability of {score}{where}.{not_from_afar(best)}"
    if not rows.above_chance.any():
        allowing = ", allowing for the number of layers measured" if len(summary.table) > 1 else ""
        which = "highest score" if len(rows) > 1 else "score"
        return (
            f"{model} does not clearly separate the labels better than random ones{allowing}. "
            f"Its {which} is {score}{where}, where chance is 0. "
            f"Samples of {best.per_label} examples a label can miss a signal that a trained probe "
            "would find."
        )
    text = (
        f"{model} separates the labels better than chance{where}. Its separability is {score}, on "
        "a scale where random labels get 0, and labels that lie very far apart get 1."
    )
    if best.pairs > 1:
        pairs = summary.pairs[is_at(summary.pairs, place_of(best))]
        worst = pairs.loc[pairs.score.idxmin()]
        hardest = f"{worst.label} and {worst.other_label}"
        text += f" The hardest to separate are {hardest}, at {worst.score:.2f}."
    return text


def _layout_change(summary: Summary, rows: pd.DataFrame) -> str:
    """How alike the layouts are where the two models differ most, and which pairs moved."""
    at_layer = rows[rows.kind == "models"] if (rows.kind == "models").any() else rows
    largest = at_layer.loc[at_layer.difference.abs().idxmax()]
    one, other = place_of(largest), place_of(largest, "other_")

    def there(table: pd.DataFrame) -> pd.DataFrame:
        return table[is_at(table, one) & is_at(table, other, "other_")]

    if not len(alike := there(summary.similarity)):
        return ""
    where = one.layer_title if largest.kind == "models" else "their best layers"
    moved = there(summary.moved[(summary.moved.kind == largest.kind) & summary.moved.different])
    named = [
        f"{row.label} with {row.other_label} ({signed(row.difference, 2)})"
        for _, row in moved.head(3).iterrows()
    ]
    return (
        f" At {where}, their margins in these samples have a correlation of "
        f"{alike.similarity.iloc[0]:.2f} over the {alike.pairs.iloc[0]} pairs of labels, and "
        + (f"the scores differ most for {listing(named)}." if named else "no pair clearly differs.")
    )
