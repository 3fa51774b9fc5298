"""What the probes of one task show, in words."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from metaprobe.analyses.controls import TEXT_ALONE, UNTRAINED
from metaprobe.analyses.controls.summary import Summary
from metaprobe.analyses.controls.targets import target_of
from metaprobe.analyses.controls.targets.base import Target
from metaprobe.data.dataset import TEST
from metaprobe.report.comparison_sentences import (
    Compared,
    describe_rivals,
    describe_ties,
    rival_models,
)
from metaprobe.report.findings import Brief, Finding, Question, combined
from metaprobe.report.methods import method_name
from metaprobe.report.overview import with_layers
from metaprobe.report.places import by_site, is_at, place_of, places_of
from metaprobe.report.verdict_sentences import difference, evidence, headline, in_brief
from metaprobe.report.wording import listing, model_name, possessive
from metaprobe.statistics.estimates import Measure
from metaprobe.statistics.intervals import side_of_zero
from metaprobe.statistics.verdicts import INVERTED, UNCLEAR, YES


def describe(summary: Summary) -> Iterator[Finding]:
    """One finding for each model, site and test set, and then one for each two models."""
    table, differences, verdicts = summary
    target, usual = target_of(verdicts), verdicts.test.iloc[0]
    for site, of_site in by_site(verdicts):
        for test, parts in of_site.groupby("test", sort=False):
            methods = target.overall(table[is_at(table, site) & (table.test == test)])
            of_probe = (differences.method == parts.method.iloc[-1]) & (differences.test == usual)
            ties = describe_ties(differences[of_probe], site) if test == usual else None
            yield _finding(target, parts, methods, ties)
    yield from combined(_between_models(target, summary))


def _finding(
    target: Target, parts: pd.DataFrame, methods: pd.DataFrame, ties: str | None
) -> Finding:
    """On one site and test set: its verdict on each part, and the rows of its `methods`.

    `ties` is the sentence on tied layers, or None for a further test set.
    """
    row, is_usual = parts.iloc[-1], ties is not None
    place, where = place_of(row), "" if row.test == TEST else f" on {row.test}"
    probe = methods[is_at(methods, place) & (methods.method == row.method)].iloc[0]
    text = (
        f"{possessive(model_name(place))} best probe by validation ({method_name(row.method)}, "
        f"{place.layer_title}) {evidence(row, where, target.deciding)}"
    )
    if row.verdict == YES and row.control == "chance" and row.controls:
        text += " No control is clearly better than chance."
    text += target.remarks(row, probe, methods) + _each_column(parts.iloc[:-1])
    if row.verdict == INVERTED:
        ranking = target.ranking[0]
        text += (
            f" By validation, its {ranking.title} was {probe[f'validation_{ranking.name}']:.2f}."
        )
    verdict, brief = headline(row), _brief(row, methods, target.deciding)
    if row.verdict == YES and (fault := target.fault_beyond_ranking(row)):
        verdict = f"Yes in its ranking, but {fault}."
        brief = brief._replace(detail=f", in its ranking only{brief.detail}")
    elif row.verdict == YES and is_usual and _is_unselective(probe):
        verdict = "Yes, but the probe is not clearly selective."
        brief = brief._replace(detail=f", but not selective{brief.detail}")
    if row.other_probe_verdict in {YES, INVERTED} - {row.verdict}:
        side = "beats every control" if row.other_probe_verdict == YES else "is below chance"
        text += f" The {method_name(row.other_probe)}, at its own best layer, {side}."
        if row.verdict != UNCLEAR:
            verdict = "Mixed: the probes disagree."
            brief = brief._replace(word="mixed", detail=": the probes disagree")
    if is_usual:
        text += (ties or "" if row.verdict == YES else "") + _selectivity(probe)
    text += _threshold(methods)
    text += _untested(set(methods.role), is_usual) if row.verdict == YES else ""
    if not is_usual:
        return Finding(Question.CARRIES_OVER, verdict, text, brief=brief)
    answer = "" if row.verdict == UNCLEAR else row.verdict
    subject = place.model_title
    return Finding(
        Question.REPRESENTED, verdict, text, subject=subject, answer=answer, rank=1, brief=brief
    )


def _brief(row: pd.Series, methods: pd.DataFrame, measure: Measure) -> Brief:
    """A verdict's entry, with its probe's curve, on which chance is 0 and a perfect score is 1."""
    of_probe, span = methods[methods.method == row.method], 1 - measure.chance
    heights = (of_probe[f"unseen_{measure.name}"] - measure.chance) / span
    control = (row[f"control_{measure.name}"] - measure.chance) / span
    return with_layers(in_brief(row, measure), of_probe, heights, control if control > 0 else 0.0)


def _each_column(rows: pd.DataFrame) -> str:
    if not len(rows):
        return ""
    places = [f" ({place.layer_title})" for place in places_of(rows)]
    names = rows.label + pd.Series(places, rows.index).where(rows.verdict != UNCLEAR, "")
    verdicts = [
        f"{verdict} for {listing(names[alike.index].tolist(), 5)}"
        for verdict, alike in rows.groupby("verdict")
    ]
    listed = "; ".join(verdicts[::-1])
    return f" Those are means over {len(rows)} columns. Each at its own best layer, it is {listed}."


def _between_models(target: Target, summary: Summary) -> Iterator[Finding]:
    """The first probe on the usual test set decides. The others count where they are clear."""
    measure, second = target.deciding, target.second_opinion or target.deciding
    amount = partial(_amount, measure, second)
    measures = f"the {measure.title} and the {second.title}"
    of_probes = summary.differences.groupby(["test", "method"], sort=False)
    for number, ((test, method), rows) in enumerate(of_probes):
        title = method_name(method) + ("" if test == TEST else f" on {test}")
        for pair in rival_models(rows):
            compared = Compared(title, amount, measures)
            found = describe_rivals(pair, compared, summary.below_control(str(test), str(method)))
            if not number or found.answer:
                yield found._replace(rank=0 if number else 1)


def _amount(measure: Measure, second: Measure, row: pd.Series) -> str:
    decided = difference(row, row.decided_by, level="")
    if row.decided_by == measure.difference:
        return f"its lead in {measure.title} is {decided}"
    return f"both {measure.title}s are near 1, and its lead in {second.title} is {decided}"


def _untested(roles: set[str], with_untrained: bool) -> str:
    missing = [] if TEXT_ALONE in roles else ["the words, the characters or the length"]
    if with_untrained and UNTRAINED not in roles:
        missing.append("an untrained model")
    return f" It was not tested against {', nor against '.join(missing)}." if missing else ""


def _is_unselective(probe: pd.Series) -> bool:
    low, high = probe.get("selectivity_low"), probe.get("selectivity_high")
    return pd.notna(low) and side_of_zero(low, high) < 1


def _selectivity(probe: pd.Series) -> str:
    if pd.notna(reason := probe.get("no_selectivity")):
        return f" The probe's selectivity could not be measured, because {reason}."
    if pd.isna(probe.get("selectivity_low")):
        return ""
    text = f" The probe's selectivity in points is {difference(probe, 'selectivity', 1)}"
    if _is_unselective(probe):
        text += ", so it may learn random labels for words as well as it learns the task"
    return f"{text}."


def _threshold(methods: pd.DataFrame) -> str:
    """It speaks only if the linear probe's threshold clearly flags too many negatives here."""
    if "threshold" not in methods:
        return ""
    rows = methods[methods.best_layer & (methods.threshold_fpr_low > 100 * methods.fpr)]
    return "".join(
        f" The linear probe's threshold for a false-positive rate of {100 * row.fpr:g}% flags "
        f"{row.threshold_fpr:.0f}% of the negatives here."
        for row in rows.itertuples()
    )
