"""The tables of one task, computed from the scores that `Controls.measure` keeps."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from metaprobe.analyses.controls import PRIOR, PROBE, UNTRAINED
from metaprobe.analyses.controls.differences import COLUMNS, compare_layers
from metaprobe.analyses.controls.measures import Measured
from metaprobe.analyses.controls.scored import Answers, Scored
from metaprobe.analyses.controls.thresholds import threshold_columns
from metaprobe.foundation.settings import Layer
from metaprobe.learners.linear_weights import LinearWeights
from metaprobe.report.tables import in_percent
from metaprobe.statistics import comparisons
from metaprobe.statistics.intervals import mean_interval
from metaprobe.statistics.metrics import Examples, Interval
from metaprobe.statistics.verdicts import Verdict, judge

NEARLY_NONE = 0.02  # of the examples of a label
_NAMES = ["model", "layer", "method", "role", "test"]


class Summary(NamedTuple):
    """The tables, in the order of `Plan.tables`."""

    table: pd.DataFrame
    differences: pd.DataFrame
    verdicts: pd.DataFrame


def summarise(
    layers: Mapping[Layer, Measured], fpr: float, positive: Collection[str] = ()
) -> Summary:
    """`recall_at_fpr` is that of the label that is among `positive`, or else of the last one."""
    parts = [measured.methods.assign(**one._asdict()) for one, measured in layers.items()]
    methods = pd.concat(parts, ignore_index=True)
    best = _by_validation(methods).drop_duplicates(["test", "model", "method"])
    methods["best_layer"] = methods.index.isin(best.index)
    tables, differences, verdicts = [], [], []
    for name, rows in methods.groupby("test", sort=False):
        scored = Scored(layers, str(name))
        metrics = [
            _metrics(
                scored,
                scored.answers[key],
                role,
                fpr,
                positive,
                layers[key[0]].probe if is_stored else None,
            )
            for key, role, is_stored in zip(
                keys_of(rows), rows.role, rows.is_stored.eq(True), strict=True
            )
        ]
        rows = rows.join(pd.DataFrame(metrics, rows.index)).assign(tied_with_best=False)
        for _, own in rows[rows.role == PROBE].groupby("method"):
            differences.append(compare_layers(scored, own))
            below = comparisons.clearly_below_best(differences[-1])
            rows.loc[own.index, "tied_with_best"] = [one not in below for one, _ in keys_of(own)]
        models = [own for _, own in rows.groupby("model", sort=False)]
        tables += [own.join(_accuracy_leads(scored, own)) for own in models]
        verdicts += [_verdict(scored, own) for own in models]
    table = pd.concat(tables).sort_index().drop(columns=["works", "is_stored"])
    if "no_selectivity" in table and "selectivity" not in table:
        table = table.assign(**Interval().named("selectivity"))
    table = table[[*_NAMES, *table.columns.drop(_NAMES)]]
    compared = pd.concat([own for own in differences if len(own)] or differences, ignore_index=True)
    return Summary(
        in_percent(
            table, "^selectivity", "^validation$", "^lead", "^over_chance", "^recall", "^threshold_"
        ),
        in_percent(compared[COLUMNS], "^difference$", "^low$", "^high$"),
        in_percent(pd.DataFrame(verdicts)),
    )


def keys_of(rows: pd.DataFrame) -> Iterator[tuple[Layer, str]]:
    return zip(map(Layer, rows.model, rows.layer), rows.method, strict=True)


def _by_validation(rows: pd.DataFrame) -> pd.DataFrame:
    """The probes, best first. AUROC cannot pass 1, so the Brier score settles its ties."""
    probes = rows.dropna(subset="validation").round({"validation_auroc": 9, "validation_brier": 6})
    order = ["validation_auroc", "validation_brier", "method", "layer"]
    return rows.loc[probes.sort_values(order, ascending=[False, True, True, True]).index]


def _metrics(
    scored: Scored,
    answers: Answers,
    role: str,
    fpr: float,
    positive: Collection[str],
    probe: LinearWeights | None,
) -> dict:
    test, classes = scored.test, scored.classes
    found: dict = test.columns(answers.scores, answers.correct)
    if len(classes) == 2:
        code = 0 if classes[0] in positive and classes[1] not in positive else 1
        found |= test.all.recall_at_fpr(answers.scores, code, fpr).named("recall_at_fpr")
        found |= {"fpr": fpr, "positive": classes[code]}
        codes = np.where(test.all.is_known, test.all.codes == code, -1)
        examples = Examples(codes, test.all.groups)
        found |= threshold_columns(probe, code, fpr, examples, answers.scores[:, code])
    if role not in (PROBE, UNTRAINED):
        return found
    if not np.isnan(answers.memorised).any():
        found |= _paired(scored, answers.correct - answers.memorised).named("selectivity")
    over_chance = np.subtract(test.all.accuracy(answers.correct), 1 / len(classes))
    found |= Interval(*over_chance).named("over_chance")
    return found | {"only_answer": _only_answer(test.all.codes, answers.predicted)}


def _paired(scored: Scored, differences: np.ndarray) -> Interval:
    return Interval(*mean_interval(differences, scored.test.all.groups, binary=True))


def _only_answer(codes: np.ndarray, predicted: np.ndarray) -> str | None:
    """The label that a probe gives to nearly every example of each label, if there is one."""
    answer = pd.Series(predicted).mode()[0]
    shares = pd.Series(predicted == answer).groupby(codes).mean()
    return answer if len(shares) > 1 and shares.min() > 1 - NEARLY_NONE else None


def _controls(rows: pd.DataFrame) -> pd.DataFrame:
    """One model's baselines, and the probes of its untrained twin at their own best layers."""
    is_baseline = rows.validation.isna() & (rows.layer == rows.layer.max())
    return rows[is_baseline | (rows.best_layer & (rows.role == UNTRAINED))]


def _accuracy_leads(scored: Scored, rows: pd.DataFrame) -> pd.DataFrame:
    controls, probes = _controls(rows), rows[rows.role == PROBE]
    (best,) = keys_of(controls.loc[[controls.accuracy.idxmax()]])
    leads = (scored.answers[key].correct - scored.answers[best].correct for key in keys_of(probes))
    found = [{"best_control": best[1], **_paired(scored, own).named("lead")} for own in leads]
    return pd.DataFrame(found, probes.index)


def _verdict(scored: Scored, rows: pd.DataFrame) -> dict:
    """That of the probe and the layer that validation chose, beside the other probe's."""
    controls = _controls(rows[rows.role != PRIOR])
    rivals = {method: scored.placements(one, method) for one, method in keys_of(controls)}
    works = dict(zip(controls.method, controls.works, strict=True))

    def verdict(one: Layer, method: str) -> Verdict:
        return judge(scored.test.unseen, scored.placements(one, method), rivals, works)

    (one, method), *others = keys_of(_by_validation(rows[rows.best_layer & (rows.role == PROBE)]))
    test, answers = scored.test, scored.answers[one, method]
    balanced = test.unseen.balanced_accuracy(answers.correct[~test.seen])
    return {
        "model": one.model,
        "test": scored.name,
        "layer": one.layer,
        "method": method,
        **verdict(one, method).columns,
        **balanced.named("balanced_accuracy"),
        "labels": test.unseen.n_labels,
        "examples": len(test.unseen.codes),
        "groups": test.unseen.n_groups,
        "seen": int(test.seen.sum()),
        "controls": "; ".join(rivals),
        "other_probe_verdict": verdict(*others[0]).verdict if others else None,
    }
