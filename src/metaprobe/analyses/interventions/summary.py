"""The tables of one task and model, from the shifts and scores that an `Experiment` keeps."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from metaprobe.analyses.interventions import NOT_HERE, OPPOSITE, SWAP, UNCLEAR, YES
from metaprobe.data.dataset import TEST, VALIDATION
from metaprobe.foundation.places import PLACE_COLUMNS
from metaprobe.report.places import by_site, place_of
from metaprobe.report.tables import in_percent
from metaprobe.statistics.estimates import Estimate
from metaprobe.statistics.metrics import Examples, TestSet
from metaprobe.statistics.verdicts import judge

ASKED, SCORE = "asked", "score:"
ROUNDING = 1e-3  # a smaller shift in log odds is none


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
    table = _table(_named(rows, "edit") | _effect(rows, len(edits)) for rows in edits)
    real = shifts[(shifts.edit == SWAP) & (shifts.control == 0) & (shifts.split == TEST)]
    asked["gap"] = -2 * _balanced(real, real.before)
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
    """Of the edits that work, or else of all, the row that validation chooses."""
    order = table.assign(works=table.verdict == YES).sort_values(["works", "validation_shift"])
    return table.loc[order.index[-1]]


def _named(rows: pd.DataFrame, column: str) -> dict:
    return place_of(first := rows.iloc[0]).columns() | {column: first[column]}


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


def _effect(rows: pd.DataFrame, comparisons: int) -> dict:
    """One edit's row. It works if it is clear of 0 over examples, and clear of its controls."""
    shifts, is_real = rows.after - rows.before, rows.control == 0
    test, held = (rows[is_real & (rows.split == split)] for split in (TEST, VALIDATION))
    examples, test_shifts = (
        Examples(test.label.to_numpy(), test.group.to_numpy()),
        shifts[test.index].to_numpy(float),
    )
    influences, _, freedom = examples.variance_parts(test_shifts)
    small_sample = np.sqrt(examples.n_groups / max(examples.n_groups - examples.n_labels, 1))
    influences = influences * small_sample / examples.n_labels
    estimate = Estimate(examples.balanced_mean(test_shifts), influences, freedom=freedom)
    by_label = shifts[~is_real].groupby([rows.control, rows.label]).mean()
    controls = by_label.groupby("control").mean().to_numpy()
    # A control is as likely to point one way as the other, so their mean is known to be 0.
    spread = np.sqrt(np.mean(controls**2))
    needed = max(ROUNDING, stdtrit(len(controls), 1 - 0.025 / comparisons) * spread)
    corrected = estimate.interval(comparisons)
    side = corrected.side_of() if abs(estimate.value) > needed else 0
    return estimate.interval().named("shift") | {
        "flipped": 1 - test.is_right[test.was_right].mean(),
        "control_low": controls.min(),
        "control_high": controls.max(),
        "verdict": UNCLEAR
        if np.isnan(corrected.low)
        else {1: YES, 0: NOT_HERE, -1: OPPOSITE}[side],
        "validation_shift": _balanced(held, shifts[held.index]),
    }
