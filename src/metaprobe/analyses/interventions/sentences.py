"""What the interventions on one task and model show, in words."""

import pandas as pd

from metaprobe.analyses.interventions import NOT_HERE, OPPOSITE, SWAP, UNCLEAR, YES
from metaprobe.analyses.interventions.summary import Summary
from metaprobe.foundation.settings import place_name, site_of
from metaprobe.report.findings import CANNOT_TELL, Brief, Finding, Question
from metaprobe.report.verdict_sentences import difference, with_interval
from metaprobe.report.wording import layer_list, listing, model_name, possessive
from metaprobe.statistics.intervals import MIN_GROUPS
from metaprobe.statistics.verdicts import INVERTED

_PARTS = {"attention": "the attention of ", "mlp": "the MLP of "}


def place_of(row: pd.Series) -> str:
    if pd.isna(row.layer):
        return "all layers together"
    return _PARTS.get(site_of(row.model), "") + place_name(int(row.layer))


def can_answer(asked: pd.Series) -> bool:
    return asked.verdict == YES


def describe(summary: Summary) -> Finding:
    table, (asked, probe) = summary.table, (row for _, row in summary.asked.iterrows())
    best = table[table.best_site].iloc[0]
    text = (
        f"{possessive(model_name(asked.model))} own answers match the labels with an AUROC of "
        f"{with_interval(asked, 'auroc')}, and a balanced accuracy of "
        f"{asked.balanced_accuracy:.0f}%. A probe at {place_of(probe)} gets an AUROC of "
        f"{probe.auroc:.2f}."
    )
    if (table.verdict == UNCLEAR).all():
        text = f"judging the edits takes {MIN_GROUPS} independent test examples."
        brief = Brief(asked.model, "cannot tell", ": too few examples")
        return Finding(Question.USED, CANNOT_TELL, text, subject=asked.model, brief=brief)
    if best.verdict == YES:
        verdict = f"Yes, at {place_of(best)}."
        brief = Brief(asked.model, YES, f", at {place_of(best)}{_flips(best)}")
        text += _strongest(best) + _sites(table, YES, "Edits move the answers")
    else:
        verdict, brief = "Not here.", Brief(asked.model, NOT_HERE, ": the answers follow no edit")
        text += (
            " No edit moves the answers towards the other label clearly more than its controls do. "
            "That does not show that the label is unused: the model may read it at other tokens "
            "or sites, or by another direction."
        )
    text += _sites(table, OPPOSITE, "They move the other way")
    if not can_answer(asked):
        verdict = "The model cannot clearly do the task."
        detail = ": its answers do not match these labels"
        if asked.verdict == INVERTED:
            text += " Its answers are the wrong way round, so check that `answers` is not reversed."
        if best.verdict == YES:
            verdict += f" Its answers move all the same, at {place_of(best)}."
            detail += f", though an edit has some effect{_flips(best)}"
        brief = Brief(asked.model, UNCLEAR, detail)
    return Finding(Question.USED, verdict, text, subject=asked.model, brief=brief)


def _flips(row: pd.Series) -> str:
    return "" if pd.isna(row.flipped) else f" ({row.flipped:.0f}% of answers flip)"


def _strongest(row: pd.Series) -> str:
    action = "Swapping" if row.edit == SWAP else "Erasing"
    share = (
        "" if pd.isna(row.share) else f", which is {row.share:.0%} of the way between the labels"
    )
    flips = "" if pd.isna(row.flipped) else f" It flips {row.flipped:.0f}% of the right answers."
    return (
        f" {action} the label at {place_of(row)}, which validation chose, shifts their log odds by "
        f"{difference(row, 'shift', 2)}{share}.{flips} Directions from shuffled labels shift them "
        f"by {row.control_low:z.2f} to {row.control_high:z.2f}."
    )


def _sites(table: pd.DataFrame, verdict: str, opening: str) -> str:
    rows = table[(table.verdict == verdict) & table.layer.notna()]
    parts = [
        _PARTS.get(site_of(str(model)), "") + layer_list(own.layer.astype(int))
        for model, own in rows.groupby("model", sort=False)
    ]
    return f" {opening} at {listing(parts)}." if parts else ""
