"""What the interventions on one task and model show, in words."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.analyses.interventions import NOT_HERE, OPPOSITE, SLIGHT, SWAP, UNCLEAR, YES
from metaprobe.analyses.interventions.summary import ASKED, Summary, strongest_edit
from metaprobe.foundation.places import Place
from metaprobe.report.findings import CANNOT_TELL, Brief, Finding, Question
from metaprobe.report.places import by_site, is_at, place_of, places_of
from metaprobe.report.verdict_sentences import difference, with_interval
from metaprobe.report.wording import listing, model_name, possessive, signed
from metaprobe.statistics.intervals import MIN_GROUPS
from metaprobe.statistics.verdicts import INVERTED

_PARTS = {"attention": "the attention of ", "mlp": "the MLP of "}
TOKENS = {"last": "the last token", "span": "the span's tokens", "all": "every token"}
_NAMED = 5  # places in one sentence
NEXT_TO_NONE = 1e-3  # of the model's probability, below which it does not give these answers at all
_CAVEAT = (
    " No edit of this kind can tell the label from a property that always goes with it. Only texts "
    "that differ in the label alone can."
)


def describe(summary: Summary) -> Iterator[Finding]:
    """One finding for each site, which rests on that site's edits alone."""
    is_answer = summary.asked.method == ASKED
    asked, probes = summary.asked[is_answer].iloc[0], summary.asked[~is_answer]
    for site, table in by_site(summary.table):
        yield _finding(site, table, asked, probes[is_at(probes, site)].iloc[0])


def _where(row: pd.Series) -> str:
    return _PARTS.get(row.site, "") + place_of(row).layer_title


def _site_and_tokens(row: pd.Series) -> str:
    """Such as "layer 5 of the residual stream, on the last token"."""
    stream = " of the residual stream" if row.site == "residual" else ""
    return f"{_where(row)}{stream}, on {TOKENS[row.position]}"


def _finding(site: Place, table: pd.DataFrame, asked: pd.Series, probe: pd.Series) -> Finding:
    if (table.verdict == UNCLEAR).all():
        text = f"judging the edits takes {MIN_GROUPS} independent test examples."
        brief = Brief(site, "cannot tell", ": too few examples")
        return Finding(Question.USED, CANNOT_TELL, text, subject=site.model_title, brief=brief)
    best, is_readable = strongest_edit(table), probe.verdict == YES
    reading = best if best.verdict in (YES, SLIGHT) and pd.notna(best.auroc) else probe
    text = (
        f"{possessive(model_name(Place(site.model)))} own answers match the labels with an AUROC "
        f"of {with_interval(asked, 'auroc')}, and a balanced accuracy of "
        f"{asked.balanced_accuracy:.0f}%. Before any edit, a probe at {_where(reading)} gets "
        f"an AUROC of {reading.auroc:.2f}."
    )
    if asked.verdict == INVERTED:
        text += " The answers are the wrong way round, so check that `answers` is not reversed."
    if best.verdict in (YES, SLIGHT):
        text += _strongest(best, asked.spread)
    else:
        text += (
            f" No edit of {TOKENS[best.position]} along a direction that is specific to the label "
            "moves the answers towards the other label clearly more than its controls do. That "
            "does not show that the label is unused: the model may read it at other tokens or "
            "sites, or by another direction."
        )
    text += _going_along(table[table.edit == SWAP])
    text += _places(table, YES, "Edits move the answers")
    text += _places(table, SLIGHT, "They move slightly")
    text += _places(table, OPPOSITE, "They move the other way")
    text += _CAVEAT if best.verdict in (YES, SLIGHT) else ""
    verdict, word, detail = _verdict(best, is_readable, asked.spread)
    if asked.answer_probability < NEXT_TO_NONE:
        verdict, word = "The model does not give these answers.", UNCLEAR
        detail = ": it does not give these answers"
        text += (
            f" The answers hold only {asked.answer_probability:.0e} of its probability, so their "
            "log odds say little. Check `answers` and the prompt."
        )
    brief = Brief(site, word, detail)
    return Finding(Question.USED, verdict, text, subject=site.model_title, brief=brief)


def _verdict(best: pd.Series, is_readable: bool, spread: float) -> tuple[str, str, str]:
    """The verdict as a sentence; and as the word and the detail of the table of verdicts."""
    edited = _site_and_tokens(best)
    size = f" (a shift of {best.specific_shift / (spread or 1):.0%} of the answers' spread)"
    if best.verdict == YES:
        return f"Yes, at {edited}.", YES, f", at {edited}{size}"
    if best.verdict == SLIGHT:
        opening = "It can be read, but the answers" if is_readable else "The answers"
        return f"{opening} follow it only slightly.", SLIGHT, f", at {edited}{size}"
    if is_readable:
        detail = ": it can be read, but the answers do not follow it"
        return "It can be read, but the answers do not follow it.", NOT_HERE, detail
    return "Not here.", NOT_HERE, ": it cannot clearly be read, and the answers follow no edit"


def _strongest(row: pd.Series, spread: float) -> str:
    action = "Swapping" if row.edit == SWAP else "Erasing"
    share = (
        "" if pd.isna(row.share) else f", which is {row.share:.0%} of the way between the labels"
    )
    flips = "" if pd.isna(row.flipped) else f" That flips {row.flipped:.0f}% of the right answers."
    return (
        f" Validation chose the edit at {_site_and_tokens(row)}. {action} the label there, along "
        "the direction that is specific to it, shifts the answers' log odds by "
        f"{difference(row, 'specific_shift', 2)}, or {row.specific_shift / spread:.0%} of their "
        f"spread. Directions from shuffled labels give {row.control_low:z.2f} to "
        f"{row.control_high:z.2f}. Along the difference of the labels' means, the shift is "
        f"{difference(row, 'shift', 2)}{share}.{flips}"
    )


def _going_along(swaps: pd.DataFrame) -> str:
    """Said if the largest plain shift is substantial, and the specific one under half of it."""
    row = swaps.loc[swaps["shift"].idxmax()]
    if row.shift_low <= 0 or row["shift"] < max(row.slight_below, 2 * row.specific_shift):
        return ""
    return (
        f" The two shifts differ at {_where(row)}: {signed(row['shift'], 2)} along the difference "
        f"of the means, and {signed(row.specific_shift, 2)} along the specific direction. The "
        "first also moves whatever goes along with the label, and the second may understate the "
        "label's own effect."
    )


def _places(table: pd.DataFrame, verdict: str, opening: str) -> str:
    """The places whose strongest verdict this is, by the size of their specific shift."""
    rows = table[table.layer.notna()].sort_values("specific_shift", key=abs, ascending=False)
    stronger = set(places_of(rows[rows.verdict == YES])) if verdict == SLIGHT else set()
    rows = rows[rows.verdict == verdict].drop_duplicates(["layer", "head"])
    sizes = zip(places_of(rows), rows.specific_shift, strict=True)
    named = [
        f"{place.layer_title} ({signed(size, 2)})" for place, size in sizes if place not in stronger
    ]
    return (
        f" {opening} at {_PARTS.get(table.site.iloc[0], '')}{listing(named, _NAMED)}."
        if named
        else ""
    )
