"""Every method's accuracy on every test set, as a list and as a matrix."""

import pandas as pd

from metaprobe.analyses.test_sets import Plan
from metaprobe.foundation.artefacts import load_table, read_stamp
from metaprobe.foundation.settings import SETTING_COLUMNS
from metaprobe.pipeline.job import Job
from metaprobe.report.places import with_whole_numbers
from metaprobe.report.tables import Tables, in_percent, stack
from metaprobe.statistics.estimates import Interval

FITTED = [*SETTING_COLUMNS, "head", "method"]
ACCURACIES = [*Interval().named("accuracy"), "validation", *Interval().named("over_majority")]
OTHERS = [
    *("examples", "shared", *Interval().named("auroc"), *Interval().named("balanced_accuracy")),
    *(*Interval().named("unseen_auroc"), *Interval().named("from_afar")),
    *("best_layer", "verdict", "reason"),
]


def test_sets(job: Job, plan: Plan) -> Tables:
    parts = []
    if probed := {setting.task for setting in plan.scored("controls")}:
        probes, verdicts = (load_table(path, "table")[0] for path in job.inputs["controls"])
        verdicts = verdicts[verdicts.task.isin(probed)][[*FITTED, "test", "verdict", "reason"]]
        parts.append(probes[probes.task.isin(probed)].merge(verdicts, how="left"))
    for kind, settings in (("scores", plan.scored("metaprobe")), ("hull_scores", plan.hulls_only)):
        if settings:
            stored = stack({setting: job.within(setting).table(kind) for setting in settings})
            parts.append(with_whole_numbers(in_percent(stored, "over_majority").assign(head=None)))
    scores = pd.concat(parts, ignore_index=True).drop_duplicates([*FITTED, "test"])
    sizes = {t: read_stamp(job.study.examples(t)).info["splits"] for t in scores.task.unique()}
    examples = [sizes[task][test] for task, test in zip(scores.task, scores.test, strict=True)]
    scores = scores.assign(examples=examples, shared=scores.seen)
    scores = scores.reindex(columns=[*FITTED, "test", *ACCURACIES, *OTHERS])
    scores["best_layer"] = scores.best_layer.eq(True)
    matrix = scores[FITTED].drop_duplicates()
    for test, rows in scores.groupby("test", sort=False):
        matrix = matrix.merge(
            rows[[*FITTED, "accuracy"]].rename(columns={"accuracy": test}), "left", FITTED
        )
    return {"test_matrix": matrix, "test_scores": scores}
