"""What the interventions on one task and model show, in words."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.analyses.interventions import NOT_HERE, OPPOSITE, SWAP, UNCLEAR, YES
from metaprobe.analyses.interventions.summary import ASKED, Summary, strongest_edit
from metaprobe.foundation.places import Place
from metaprobe.report.findings import CANNOT_TELL, Brief, Finding, Question
from metaprobe.report.places import by_site, is_at, place_of, places_of
from metaprobe.report.verdict_sentences import difference, with_interval
from metaprobe.report.wording import model_name, place_list, possessive
from metaprobe.statistics.intervals import MIN_GROUPS
from metaprobe.statistics.verdicts import INVERTED

_PARTS = {"attention": "the attention of ", "mlp": "the MLP of "}


def describe(summary: Summary) -> Iterator[Finding]:
    """One finding for each site, which rests on that site's edits alone."""
    is_answer = summary.asked.method == ASKED
    asked, probes = summary.asked[is_answer].iloc[0], summary.asked[~is_answer]
    for site, table in by_site(summary.table):
        yield _finding(site, table, asked, probes[is_at(probes, site)].iloc[0])


def _where(row: pd.Series) -> str:
    return _PARTS.get(row.site, "") + place_of(row).layer_title


def _finding(site: Place, table: pd.DataFrame, asked: pd.Series, probe: pd.Series) -> Finding:
    best, subject = strongest_edit(table), site.model_title
    text = (
        f"{possessive(model_name(Place(site.model)))} own answers match the labels with an AUROC "
        f"of {with_interval(asked, 'auroc')}, and a balanced accuracy of "
        f"{asked.balanced_accuracy:.0f}%. A probe at {_where(probe)} gets an AUROC of "
        f"{probe.auroc:.2f}."
    )
    if (table.verdict == UNCLEAR).all():
        text = f"judging the edits takes {MIN_GROUPS} independent test examples."
        brief = Brief(site, "cannot tell", ": too few examples")
        return Finding(Question.USED, CANNOT_TELL, text, subject=subject, brief=brief)
    if best.verdict == YES:
        verdict = f"Yes, at {_where(best)}."
        brief = Brief(site, YES, f", at {_where(best)}{_flips(best)}")
        text += _strongest(best) + _sites(table, YES, "Edits move the answers")
    else:
        verdict, brief = "Not here.", Brief(site, NOT_HERE, ": the answers follow no edit")
        text += (
            " No edit moves the answers towards the other label clearly more than its controls do. "
            "That does not show that the label is unused: the model may read it at other tokens "
            "or sites, or by another direction."
        )
    text += _sites(table, OPPOSITE, "They move the other way")
    if asked.verdict != YES:
        verdict = "The model cannot clearly do the task."
        detail = ": its answers do not match these labels"
        if asked.verdict == INVERTED:
            text += " Its answers are the wrong way round, so check that `answers` is not reversed."
        if best.verdict == YES:
            verdict += f" Its answers move all the same, at {_where(best)}."
            detail += f", though an edit has some effect{_flips(best)}"
        brief = Brief(site, UNCLEAR, detail)
    return Finding(Question.USED, verdict, text, subject=subject, brief=brief)


def _flips(row: pd.Series) -> str:
    return "" if pd.isna(row.flipped) else f" ({row.flipped:.0f}% of answers flip)"


def _strongest(row: pd.Series) -> str:
    action = "Swapping" if row.edit == SWAP else "Erasing"
    share = (
        "" if pd.isna(row.share) else f", which is {row.share:.0%} of the way between the labels"
    )
    flips = "" if pd.isna(row.flipped) else f" It flips {row.flipped:.0f}% of the right answers."
    return (
        f" {action} the label at {_where(row)}, which validation chose, shifts their log odds by "
        f"{difference(row, 'shift', 2)}{share}.{flips} Directions from shuffled labels shift them "
        f"by {row.control_low:z.2f} to {row.control_high:z.2f}."
    )


def _sites(table: pd.DataFrame, verdict: str, opening: str) -> str:
    rows = table[(table.verdict == verdict) & table.layer.notna()]
    if not len(rows):
        return ""
    return f" {opening} at {_PARTS.get(rows.site.iloc[0], '')}{place_list(places_of(rows))}."
