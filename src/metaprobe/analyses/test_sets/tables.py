"""Every method's accuracy on every test set, as a list and as a matrix."""

import pandas as pd

from metaprobe.analyses.test_sets import Plan
from metaprobe.artefacts import read_stamp
from metaprobe.pipeline.job import Job
from metaprobe.pipeline.settings import Setting
from metaprobe.report.tables import Tables, in_percent, stack

FITTED = [*Setting._fields, "method"]
MEASURES = ["accuracy", "accuracy_low", "accuracy_high"]
LEADS = ["over_majority", "over_majority_low", "over_majority_high"]


def test_sets(job: Job) -> Tables:
    plan = Plan.of(job.study)
    sources = {
        "controls": plan.scored("controls"),
        "scores": plan.scored("metaprobe"),
        "hull_scores": plan.hulls_only,
    }
    parts = [
        stack({setting: job.within(setting).table(kind) for setting in settings})
        for kind, settings in sources.items()
        if settings
    ]
    scores = pd.concat(parts, ignore_index=True).drop_duplicates([*FITTED, "test"])
    scores = scores.reindex(columns=[*FITTED, "test", *MEASURES, "validation", *LEADS])
    scores = in_percent(scores, "validation", "over_majority")
    facts = {task: read_stamp(job.study.examples(task)).info for task in scores.task.unique()}
    for column, fact in (("examples", "splits"), ("shared", "shared")):
        pairs = zip(scores.task, scores.test, strict=True)
        scores[column] = [facts[task][fact][test] for task, test in pairs]
    matrix = scores.pivot_table("accuracy", FITTED, "test", sort=False)
    return {"test_matrix": matrix.reset_index().rename_axis(columns=None), "test_scores": scores}
