"""One probe's paired differences between layers and models, on one test set."""

import pandas as pd

from metaprobe.analyses.controls.scored import ScoredTest
from metaprobe.analyses.controls.targets.base import Target
from metaprobe.foundation.places import Place
from metaprobe.statistics import comparisons
from metaprobe.statistics.comparisons import Comparison
from metaprobe.statistics.estimates import Interval, Measure


def compare_layers(test: ScoredTest, rows: pd.DataFrame) -> tuple[pd.DataFrame, set[Place]]:
    """The differences, and the layers that are clearly below their site's best.

    `rows` has one probe's row at each place, for one part of the target.
    """
    (method, part), is_best = rows[["method", "part"]].iloc[0], rows.best_layer.astype(float)
    planned = comparisons.plan_comparisons(
        dict(zip(rows.place, is_best, strict=True)), held_out=True
    )
    table = pd.DataFrame([_compare(test, method, part, pair) for pair in planned])
    columns = ["method", "test", *comparisons.COLUMNS, "decided_by"]
    columns += [name for m in _measures(test.target) for name in Interval().named(m.difference)]
    table = table.reindex(columns=list(dict.fromkeys([*columns, *table.columns])))
    table = table.astype({"different": bool}).assign(method=method, test=test.name)
    return table, comparisons.clearly_below_best(planned, table.verdict)


def _measures(target: Target) -> list[Measure]:
    return [target.deciding, *filter(None, [target.second_opinion])]


def _compare(test: ScoredTest, method: str, part: int, pair: Comparison) -> dict:
    """`difference` is in the measure that decides. If two clearly disagree, it is "mixed"."""
    target, keys = test.target, [(pair.one, method), (pair.other, method)]
    estimates = {
        m: [test.unseen_estimates(key, m)[part] for key in keys] for m in _measures(target)
    }
    leads = {m: one.less(other).interval(pair.number) for m, (one, other) in estimates.items()}
    deciding = target.deciding
    if target.is_saturated(estimates[deciding]) and not leads[deciding].side_of():
        deciding = _measures(target)[-1]
    is_mixed = {-1, 1} <= {lead.side_of() for lead in leads.values()}
    row = pair.names | comparisons.as_columns(leads[deciding], pair.number)
    row |= {"verdict": comparisons.MIXED, "different": False} if is_mixed else {}
    row["decided_by"] = deciding.difference
    for measure, lead in leads.items():
        row |= lead.named(measure.difference)
    one, other = (test.answers[key] for key in keys)
    return row | target.difference_columns(test.truth, one, other, pair.number)
