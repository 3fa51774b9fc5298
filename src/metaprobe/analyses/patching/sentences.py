"""What patching shows of one task and model, in words."""

import math
from collections.abc import Iterator

import pandas as pd

from metaprobe.analyses.patching.summary import (
    NO_GAP,
    NOT_HERE,
    OPPOSITE,
    REVERSED,
    SLIGHT,
    SUBSTANTIAL,
    UNCLEAR,
    YES,
    Summary,
    sets_and_cells,
)
from metaprobe.foundation.places import Place
from metaprobe.foundation.style import shorten
from metaprobe.report.findings import CANNOT_TELL, Brief, Finding, Question
from metaprobe.report.places import by_site, place_of
from metaprobe.report.wording import counted, layer_list, listing, model_name, possessive
from metaprobe.statistics.intervals import MIN_GROUPS

ENOUGH = 0.8  # of the gap, for a set of heads
BEGUN, ARRIVED = 0.25, 0.75  # the last token's effect, between which the information moves there
NAMED = 6  # cells in one sentence
ROLE_NAMES = {
    "before": "the tokens before the change",
    "first changed": "the first changed token",
    "middle changed": "the middle changed tokens",
    "last changed": "the last changed token",
    "next": "the token after the change",
    "further": "the further tokens",
}
_PARTS = {"attention": "the attention of ", "mlp": "the MLP of "}


def describe(summary: Summary) -> Iterator[Finding]:
    """One finding for each site. The first begins with whether there is anything to trace."""
    gap = summary.gap.iloc[0]
    for number, (site, rows) in enumerate(by_site(summary.table)):
        if gap.verdict in (NO_GAP, REVERSED):
            verdict, brief, text = _nothing_to_trace(site, gap)
        else:
            verdict, brief, text = _traced(site, rows, gap)
        opening = f"the two texts' log odds lie {gap.gap:.2f} apart." if number else _gap(site, gap)
        yield Finding(Question.USED, verdict, opening + text, subject=site.model_title, brief=brief)


def _gap(site: Place, gap: pd.Series) -> str:
    ends = f" (95% interval {gap.gap_low:z.2f} to {gap.gap_high:z.2f})" * pd.notna(gap.gap_low)
    return (
        f"{possessive(model_name(Place(site.model)))} log odds of the right answer over the wrong "
        f"one average {gap.clean:z.2f} for the clean texts and {gap.corrupt:z.2f} for the corrupt "
        f"ones, a gap of {gap.gap:z.2f}{ends}. The clean text has the higher log odds in "
        f"{gap.apart} of {counted(gap.pairs, 'pair')}. In {gap.flipped} of them, the clean text "
        "prefers the right answer and the corrupt text the wrong one."
    ) + " Each patch puts a corrupt activation into the clean run." * (gap["mode"] == "break")


def _nothing_to_trace(site: Place, gap: pd.Series) -> tuple[str, Brief, str]:
    if gap.verdict == REVERSED:
        text = " No cell is judged. The right answer should be the clean text's, so check the two."
        brief = Brief(site, UNCLEAR, ": the answers are the wrong way round")
        return "The answers are the wrong way round.", brief, text
    text = " The texts do not clearly differ in their answers, so no share of the gap is given."
    return "There is nothing to trace.", Brief(site, UNCLEAR, ": there is nothing to trace"), text


def _traced(site: Place, rows: pd.DataFrame, gap: pd.Series) -> tuple[str, Brief, str]:
    """The verdict as a sentence and for the table of verdicts, and its evidence."""
    sets, cells = sets_and_cells(rows)
    verb = "restores" if gap["mode"] == "restore" else "takes away"
    exact = cells[cells.exact].sort_values("effect", ascending=False, kind="stable")
    route, moved = _route(cells) if site.site == "residual" else ("", "")
    is_judged = gap.verdict == YES
    large = exact[exact.verdict == YES] if is_judged else exact[exact.effect >= SUBSTANTIAL]
    against = exact[exact.verdict == OPPOSITE][::-1]
    text = moved or _cells(large, f"Patching {verb} the most at")
    text += _cells(against, "It works against the answer at") + _missed(cells)
    text += "".join(_of_set(row, verb) for _, row in sets.nlargest(1, "effect").iterrows())
    if not is_judged:
        text += f" An interval and a verdict take {MIN_GROUPS} independent pairs."
        return CANNOT_TELL, Brief(site, "cannot tell", ": too few pairs"), text
    if len(large):
        detail = route or f"most at {_where(large.iloc[0])} ({large.effect.iloc[0]:.0%})"
        return f"Yes, {detail}.", Brief(site, YES, f", {detail}"), text
    if (sets.verdict == YES).any():
        detail = f"through these heads together ({sets.effect.max():.0%})"
        return f"Yes, {detail}.", Brief(site, YES, f", {detail}"), text
    if cells.empty and (sets.effect <= sets.control_high).all():
        detail = "these heads do no more than random ones may"
        return f"Not here: {detail}.", Brief(site, NOT_HERE, f": {detail}"), text
    tokens = [token_name(row) for _, row in rows.drop_duplicates("position").iterrows()]
    layers = f" at {layer_list(cells.layer)}" if len(cells) else ""
    text += (
        f" No patch{layers}, on {listing(tokens, 3)}, clearly {verb} {SUBSTANTIAL:.0%} of the gap. "
        "Other places were not tried."
    )
    if (rows.verdict == UNCLEAR).any():
        return CANNOT_TELL, Brief(site, UNCLEAR, ": the intervals are wide"), text
    if ((rows.verdict == SLIGHT) & (rows.effect > 0)).any():
        return "Only slightly, in any one place.", Brief(site, SLIGHT), text
    return "Not here.", Brief(site, NOT_HERE), text


def token_name(row: pd.Series) -> str:
    """The words are only one pair's."""
    example = f"(as in “{shorten(row.token)}”)"
    if row.is_last:
        return "the last token" if row.is_decoder else f"the answering token {row.token}"
    if row.position == "all":
        return "all tokens"
    if row.position in ROLE_NAMES:
        return f"{ROLE_NAMES[row.position]} {example}"
    kind = "token" if row.position.isdecimal() else "the span"
    return f"{kind} {row.position} {example}"


def _where(row: pd.Series) -> str:
    return f"{_PARTS.get(row.site, '')}{place_of(row).layer_title} on {token_name(row)}"


def _cells(rows: pd.DataFrame, opening: str) -> str:
    named = [f"{_where(row)} ({row.effect:.0%})" for _, row in rows.iterrows()]
    return f" {opening} {listing(named, NAMED)}." if named else ""


def _route(cells: pd.DataFrame) -> tuple[str, str]:
    """Where the information starts and when it reaches the last token: in brief, and in full."""
    last, first_layer = cells[cells.is_last].sort_values("layer"), cells.layer.min()
    earlier = cells[~cells.is_last & (cells.layer == first_layer)].dropna(subset="effect")
    if last.empty or earlier.empty or not (last.effect >= ARRIVED).any():
        return "", ""
    # Of equal effects the later token is named, as a single changed one is both first and last.
    source = earlier.iloc[::-1].nlargest(1, "effect").iloc[0]
    arrived = last[last.effect >= ARRIVED].iloc[0]
    before = last[(last.layer < arrived.layer) & (last.effect < BEGUN)]
    if before.empty or source.effect < BEGUN:
        return "", ""
    begun = before.iloc[-1]
    start, end = token_name(source), token_name(arrived)
    return f"from {start} to {end} by layer {arrived.layer}", (
        f" The information starts at {start}, which holds {source.effect:.0%} of the gap at layer "
        f"{first_layer}, and moves to {end} between layer {begun.layer} ({begun.effect:z.0%}) and "
        f"layer {arrived.layer} ({arrived.effect:.0%})."
    )


def _missed(cells: pd.DataFrame) -> str:
    """If n random cells are all within a bound, then with 95% confidence 0.05^(1/n) of all are."""
    if (estimated := cells[~cells.exact]).empty:
        return ""
    sample = cells[cells.is_sampled]
    error, beyond = (sample.effect - sample.estimate).abs().max(), 1 - 0.05 ** (1 / len(sample))
    return (
        f" Of {counted(len(cells), 'cell')}, {len(estimated)} were only estimated from gradients, "
        f"at {estimated.effect.abs().max():.1%} of the gap or less. In a random sample of "
        f"{len(sample)} such cells that were patched too, no estimate was off by more than "
        f"{error:.2%} of the gap. With 95% confidence, that holds for all but "
        f"{math.ceil(beyond * len(estimated))} of the {len(estimated)}."
    )


def _of_set(row: pd.Series, verb: str) -> str:
    text = f" Patching the heads {row.together} together on {token_name(row)} {verb} "
    text += f"{row.effect:z.0%}"
    if pd.notna(row.effect_low):
        text += f" (95% interval {row.effect_low:z.0%} to {row.effect_high:z.0%})"
    if pd.notna(row.control_low):
        text += (
            f", and random sets of as many give {row.control_low:z.0%} to {row.control_high:z.0%}"
        )
    if row.effect_low >= ENOUGH:
        return f"{text}. They are enough for {ENOUGH:.0%} of the gap."
    if row.effect_high < ENOUGH:
        return f"{text}. They are not enough for {ENOUGH:.0%} of the gap."
    return f"{text}."
