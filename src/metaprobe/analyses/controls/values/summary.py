"""The tables of a continuous or multilabel task, from the scores that `ValueControls` keeps."""

from collections.abc import Iterator, Mapping
from functools import cache

import numpy as np
import pandas as pd

from metaprobe.analyses.controls import MEAN, PRIOR, PROBE, TEXT_ALONE, UNTRAINED
from metaprobe.analyses.controls.measures import Measured, score_matrix
from metaprobe.analyses.controls.summary import Summary, keys_of
from metaprobe.analyses.controls.thresholds import threshold_columns
from metaprobe.analyses.controls.values.measures import KINDS, TRUTH, Kind
from metaprobe.data.grouping import join_keys
from metaprobe.foundation.settings import Layer
from metaprobe.report.tables import in_percent
from metaprobe.statistics import comparisons
from metaprobe.statistics.estimates import Estimate
from metaprobe.statistics.metrics import Examples, Interval
from metaprobe.statistics.verdicts import decide

Key = tuple[Layer, str]  # a layer and a method


def summarise_values(layers: Mapping[Layer, Measured], target: str, fpr: float) -> Summary:
    """Every table has a row for each column of the target and, of several, for their mean."""
    kind = KINDS[target]
    parts = [measured.methods.assign(**one._asdict()) for one, measured in layers.items()]
    methods = pd.concat(parts, ignore_index=True)
    order = [f"validation_{kind.measures[-1]}", "validation_error", "layer"]
    probes = methods[methods.role.isin([PROBE, UNTRAINED])].round({order[0]: 9})
    best = probes.sort_values(order, ascending=[False, True, True])
    methods["best_layer"] = methods.index.isin(
        best.drop_duplicates(["test", "model", "method"]).index
    )
    rows, differences, verdicts = [], [], []
    for name, own in methods.groupby("test", sort=False):
        test = _TestSet(layers, str(name), kind)
        compared = pd.DataFrame(test.differences(own[own.role == PROBE]), columns=test.compared)
        below = comparisons.clearly_below_best(compared)
        for key, row in zip(
            keys_of(own), own.drop(columns="works").to_dict("records"), strict=True
        ):
            row["tied_with_best"] = row["role"] == PROBE and key[0] not in below
            rows += [row | metrics for metrics in test.metrics(key, row["role"], fpr)]
        verdicts += [v for _, part in own.groupby("model", sort=False) for v in test.verdicts(part)]
        differences.append(compared.astype({"different": bool}))
    table, names = pd.DataFrame(rows), ["model", "layer", "method", "role", "test", "label"]
    table = in_percent(table[[*names, *table.columns.drop(names)]], "^recall", "^threshold_")
    return Summary(table, pd.concat(differences, ignore_index=True), pd.DataFrame(verdicts))


class _TestSet:
    """Every method's stored scores on one test set."""

    def __init__(self, layers: Mapping[Layer, Measured], name: str, kind: Kind) -> None:
        self.layers, self.name, self.kind, self.scores, deepest = layers, name, kind, {}, {}
        for one, measured in sorted(layers.items()):
            for method, own in measured.scores[measured.scores.test == name].groupby("method"):
                self.scores[one, str(method)], deepest[one.model] = score_matrix(own), own
        self.truth = score_matrix(own, TRUTH)
        self.groups = join_keys(own.group.to_numpy() for own in deepest.values())
        self.seen = np.any([own.seen for own in deepest.values()], axis=0)
        self.labels = [column.removeprefix(TRUTH) for column in own if column.startswith(TRUTH)]
        self.labels += [MEAN] if len(self.labels) > 1 else []
        self.estimates = cache(self._estimates)
        self.compared = ["method", "test", *comparisons.COLUMNS]
        self.compared += [k for own in kind.measures for k in Interval().named(f"{own}_difference")]

    def metrics(self, key: Key, role: str, fpr: float) -> Iterator[dict]:
        first = self.kind.measures[0]
        for column, label in enumerate(self.labels):
            found: dict = {"label": label, "seen": int(self.seen.sum())}
            for measure in self.kind.measures:
                found |= self._shown(self.estimates(key, measure, True)[column], measure).named(
                    measure
                )
            found |= self._shown(self.estimates(key, first)[column], first).named(f"unseen_{first}")
            if first == "auroc" and column < self.truth.shape[1]:
                examples = Examples(self.truth[:, column].astype(int), self.groups)
                own = self.scores[key][:, column]
                found |= examples.balanced_accuracy((own > 0) == examples.codes).named(
                    "balanced_accuracy"
                )
                found |= examples.recall_at_fpr(np.outer(own, [-1, 1]), 1, fpr).named(
                    "recall_at_fpr"
                )
                probe = self.layers[key[0]].probe if role == PROBE else None
                found |= {"fpr": fpr} | threshold_columns(probe, column, fpr, examples, own)
            yield found

    def differences(self, rows: pd.DataFrame) -> Iterator[dict]:
        """Between the probes of layers and models, in the mean over the columns."""
        method, measures = rows.method.iloc[0], self.kind.measures
        merits = {
            one: float(best) for (one, _), best in zip(keys_of(rows), rows.best_layer, strict=True)
        }
        for c in comparisons.plan_comparisons(merits, held_out=True):
            found = {}
            for measure in measures:
                one, other = (
                    self.estimates((own, method), measure)[-1] for own in (c.one, c.other)
                )
                found[measure] = one.less(other).interval(c.number)
            row = {"method": method, "test": self.name} | c.names
            row |= comparisons.as_columns(found[measures[0]], c.number)
            if {-1, 1} <= {own.side_of() for own in found.values()}:
                row["verdict"] = comparisons.MIXED
            yield row | {
                k: v for m in measures for k, v in found[m].named(f"{m}_difference").items()
            }

    def verdicts(self, rows: pd.DataFrame) -> Iterator[dict]:
        """One model's. Those of the single columns are corrected for their number."""
        is_text = (rows.role == TEXT_ALONE) & (rows.layer == rows.layer.max())
        controls = rows[is_text | (rows.best_layer & (rows.role == UNTRAINED))]
        (key,) = keys_of(rows[rows.best_layer & (rows.role == PROBE)])
        (prior, *_), first = keys_of(rows[rows.role == PRIOR]), self.kind.measures[0]
        for column, label in enumerate(self.labels):
            count = self.truth.shape[1] if column < self.truth.shape[1] else 1
            ours, rivals = self.estimates(key, first)[column], {"chance": prior}
            for rival, works in zip(keys_of(controls), controls.works, strict=True):
                if (
                    works
                    or self.estimates(rival, first)[column].interval(len(controls)).side_of() > 0
                ):
                    rivals[rival[1]] = rival
            leads = {
                name: ours.less(self.estimates(own, first)[column]) for name, own in rivals.items()
            }
            verdict, reason, control = decide({k: own.interval(count) for k, own in leads.items()})
            found = {
                "model": key[0].model,
                "test": self.name,
                "label": label,
                "layer": key[0].layer,
            }
            found |= {"method": key[1], "verdict": verdict, "reason": reason, "control": control}
            for measure in self.kind.measures:
                own, other = (self.estimates(k, measure)[column] for k in (key, rivals[control]))
                found |= self._shown(own, measure).named(measure)
                found[f"control_{measure}"] = other.value + self.kind.chance
                found |= own.less(other).interval().named(f"{measure}_lead")
            found |= {"examples": int((~self.seen).sum()), "groups": len(ours.influences)}
            yield found | {"seen": int(self.seen.sum()), "controls": "; ".join(controls.method)}

    def _estimates(self, key: Key, measure: str, with_seen: bool = False) -> list[Estimate]:
        if with_seen and not self.seen.any():
            return self.estimates(key, measure)
        rows = ~self.seen | with_seen
        return self.kind.estimates(
            measure, self.truth[rows], self.scores[key][rows], self.groups[rows]
        )

    def _shown(self, estimate: Estimate, measure: str) -> Interval:
        least = {"auroc": 0, "spearman": -1, "r2": -np.inf}[measure]
        return Interval(*np.clip(np.add(estimate.interval(), self.kind.chance), least, 1))
