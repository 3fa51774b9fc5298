"""The tables of one task and model, from the shifts and scores that an `Experiment` keeps."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from metaprobe.analyses.interventions import NOT_HERE, OPPOSITE, SLIGHT, SWAP, UNCLEAR, YES
from metaprobe.data.dataset import TEST, VALIDATION
from metaprobe.foundation.places import PLACE_COLUMNS
from metaprobe.report.places import by_site, place_of
from metaprobe.report.tables import in_percent
from metaprobe.statistics.estimates import Estimate
from metaprobe.statistics.metrics import Examples, TestSet
from metaprobe.statistics.verdicts import judge

ASKED, SCORE = "asked", "score:"
ROUNDING = 1e-3  # a smaller shift in log odds is none
SUBSTANTIAL = 0.1  # of the answers' spread. A clear swap that moves them less is slight


class Summary(NamedTuple):
    """The tables, in the order of `Plan.tables`."""

    table: pd.DataFrame
    asked: pd.DataFrame


def summarise(shifts: pd.DataFrame, scores: pd.DataFrame) -> Summary:
    """Both are of one model, at any of its sites."""
    answers = scores[scores.method == ASKED].drop_duplicates(["split", "row"])
    asked = place_of(answers.iloc[0]).columns() | {"method": ASKED} | _metrics(answers)
    probed = scores[scores.method != ASKED].groupby(PLACE_COLUMNS, sort=False, dropna=False)
    probes = _table(_named(rows, "method") | _metrics(rows) for _, rows in probed)
    edits = [rows for _, rows in shifts.groupby([*PLACE_COLUMNS, "edit"], sort=False, dropna=False)]
    real = shifts[(shifts.edit == SWAP) & (shifts.control == 0) & (shifts.split == TEST)]
    asked["gap"] = gap = -2 * _balanced(real, real.before)
    within_labels = real.before.groupby(real.label).var(ddof=0).mean()
    asked["spread"] = spread = float(np.sqrt(gap**2 + 4 * within_labels))
    asked["answer_probability"] = answers.answer_probability.median()
    table = _table(
        _named(rows, "position", "edit") | _effect(rows, len(edits), spread) for rows in edits
    )
    share = table["shift"] / asked["gap"] if asked["verdict"] == YES else np.nan
    table.insert(table.columns.tolist().index("flipped"), "share", share)
    table = table.merge(probes[[*PLACE_COLUMNS, "auroc", "auroc_low", "auroc_high"]], how="left")
    table["best_site"] = table.index == strongest_edit(table).name
    best_probes = [
        rows.fillna({"validation_auroc": 0}).nlargest(1, ["validation_auroc", "margin"])
        for _, rows in by_site(probes)
    ]
    both = pd.concat([_table([asked]), *best_probes], ignore_index=True).drop(columns="margin")
    return Summary(in_percent(table, "^flipped$"), in_percent(both))


def strongest_edit(table: pd.DataFrame) -> pd.Series:
    """Of the edits with the strongest verdict, the row that validation chooses."""
    strength = table.verdict.map({YES: 2, SLIGHT: 1}).fillna(0)
    order = table.assign(strength=strength).sort_values(["strength", "validation_shift"])
    return table.loc[order.index[-1]]


def _named(rows: pd.DataFrame, *columns: str) -> dict:
    """The place of these rows, and the other `columns` that they all share."""
    return place_of(first := rows.iloc[0]).columns() | {name: first[name] for name in columns}


def _table(rows: Iterable[dict]) -> pd.DataFrame:
    return pd.DataFrame(rows).astype({"layer": "Int64", "head": "Int64"})


def _metrics(scores: pd.DataFrame) -> dict:
    def judged(split: str) -> tuple[TestSet, np.ndarray]:
        rows = scores[scores.split == split]
        test = TestSet(rows.label.to_numpy(), rows.group.to_numpy(), np.zeros(len(rows), bool))
        return test, rows.loc[:, rows.columns.str.startswith(SCORE)].to_numpy()

    (test, test_scores), (held, held_scores) = judged(TEST), judged(VALIDATION)
    columns = test.columns(test_scores, test_scores.argmax(axis=1) == test.all.codes)
    return {name: value for name, value in columns.items() if "seen" not in name} | {
        "verdict": judge(test.all.auroc_estimate(test.placements(test_scores))).verdict,
        "examples": len(test_scores),
        "validation_auroc": held.all.auroc(held.placements(held_scores)).value,
        # Where several sites rank every example rightly, the surest of them is named.
        "margin": np.take_along_axis(held_scores, held.all.codes[:, None], 1).mean(),
    }


def _balanced(rows: pd.DataFrame, values: pd.Series) -> float:
    """A mean in which every label weighs the same."""
    return float(values.groupby(rows.label).mean().mean())


def _effect(rows: pd.DataFrame, comparisons: int, spread: float) -> dict:
    """One edit's row. The verdict is on its specific shift.

    That must be clear of 0 over the examples, and beyond the `threshold` that its controls set. It
    is then slight if it is under `slight_below`, or if the edit flips no answer.
    """
    is_real = rows.control == 0
    test, held = (rows[is_real & (rows.split == split)] for split in (TEST, VALIDATION))
    shift, specific = (
        _mean_shift(test, after - test.before).interval(comparisons)
        for after in (test.after, test.specific_after)
    )
    by_label = (rows.after - rows.before)[~is_real].groupby([rows.control, rows.label]).mean()
    controls = by_label.groupby("control").mean().to_numpy()
    # A control is as likely to point one way as the other, so their mean is known to be 0.
    deviation = np.sqrt(np.mean(controls**2))
    threshold = max(ROUNDING, stdtrit(len(controls), 1 - 0.025 / comparisons) * deviation)
    slight_below = SUBSTANTIAL * spread / (1 if rows.edit.iloc[0] == SWAP else 2)
    flipped = 1 - test.is_right[test.was_right].mean()
    side = specific.side_of() if abs(specific.value) > threshold else 0
    is_slight = specific.value < slight_below or flipped == 0
    verdict = {1: SLIGHT if is_slight else YES, 0: NOT_HERE, -1: OPPOSITE}[side]
    return {
        **shift.named("shift"),
        "flipped": flipped,
        **specific.named("specific_shift"),
        "control_low": controls.min(),
        "control_high": controls.max(),
        "threshold": threshold,
        "slight_below": slight_below,
        "verdict": UNCLEAR if np.isnan(specific.low) else verdict,
        "validation_shift": _balanced(held, held.specific_after - held.before),
    }


def _mean_shift(rows: pd.DataFrame, shifts: pd.Series) -> Estimate:
    """The mean in which every label weighs the same, with its variance over groups."""
    examples = Examples(rows.label.to_numpy(), rows.group.to_numpy())
    values = shifts.to_numpy(float)
    influences, _, freedom = examples.variance_parts(values)
    small_sample = np.sqrt(examples.n_groups / max(examples.n_groups - examples.n_labels, 1))
    influences = influences * small_sample / examples.n_labels
    return Estimate(examples.balanced_mean(values), influences, freedom=freedom)
