"""One probe's paired differences between layers and models, on one test set."""

import pandas as pd

from metaprobe.analyses.controls.scored import Scored
from metaprobe.foundation.settings import Layer
from metaprobe.statistics import comparisons
from metaprobe.statistics.metrics import Interval

SATURATED = 0.99  # if both AUROCs are above this and cannot be told apart, the Brier score decides
COLUMNS = ["method", "test", *comparisons.COLUMNS, "decided_by"]
COLUMNS += [*Interval().named("auroc_difference"), *Interval().named("brier_gain")]


def compare_layers(scored: Scored, rows: pd.DataFrame) -> pd.DataFrame:
    """`rows` are those of one probe. `difference` is in accuracy, and `verdict` is by AUROC."""
    method, test = rows.method.iloc[0], scored.test
    layers = list(map(Layer, rows.model, rows.layer))
    aurocs = dict(zip(layers, rows.unseen_auroc, strict=True))
    merits = {one: scored.brier_merits(one, method) for one in layers}
    is_best = dict(zip(layers, rows.best_layer.astype(float), strict=True))
    found = []
    for c in comparisons.plan_comparisons(is_best, held_out=True):
        correct = scored.answers[c.one, method].correct - scored.answers[c.other, method].correct
        placements = scored.placements(c.one, method) - scored.placements(c.other, method)
        auroc = test.unseen.auroc_difference(placements, c.number)
        brier = test.unseen.balanced_difference(merits[c.one] - merits[c.other], c.number)
        is_saturated = min(aurocs[c.one], aurocs[c.other]) > SATURATED and not auroc.side_of()
        verdict = comparisons.verdict_of(brier if is_saturated else auroc)
        found.append(
            c.names
            | comparisons.paired_difference(correct, c.number, test.all.groups, binary=True)
            | {"verdict": comparisons.MIXED if auroc.side_of() * brier.side_of() < 0 else verdict}
            | {"decided_by": "brier_gain" if is_saturated else "auroc_difference"}
            | auroc.named("auroc_difference")
            | brier.named("brier_gain")
        )
    table = pd.DataFrame(found, columns=COLUMNS).astype({"different": bool})
    return table.assign(method=method, test=scored.name)
