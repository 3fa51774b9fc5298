"""The tables of each method's accuracy, and of the ensemble's members."""

from collections.abc import Mapping

import pandas as pd

from metaprobe.analyses.metaprobe import COLUMN_METHODS, Plan
from metaprobe.analyses.metaprobe.disagreement import disagreement
from metaprobe.foundation.artefacts import read_stamp
from metaprobe.foundation.settings import Setting
from metaprobe.pipeline.job import Job
from metaprobe.report import published
from metaprobe.report.tables import Tables, in_percent, stack

BASELINES = ["logistic_regression", "nearest_hull", "nearest_neighbour", "ensemble_mean"]
BASELINES += ["majority", "soft", "tuned_logistic_regression"]


def accuracy(job: Job, plan: Plan) -> Tables:
    scores = {s: usual_scores(job, s) for s in plan.tested}
    disputes = {}
    for setting in scores:
        found = disagreement((part := job.within(setting)).table("explanations"))
        disputes[setting] = pd.DataFrame([found | {"method": part.info("explanations")["method"]}])
    return {
        "accuracy": comparison(job, scores, COLUMN_METHODS, published.OWN),
        "distributions": in_percent(stack(scores), "over_majority"),
        "disagreement": stack(disputes),
    }


def usual_scores(job: Job, setting: Setting) -> pd.DataFrame:
    """Every method's scores on the usual test set, which is the first."""
    scores = job.within(setting).table("scores")
    return scores[scores.test == scores.test.iloc[0]].drop(columns="test")


def comparison(
    job: Job, scores: Mapping[Setting, pd.DataFrame], methods: dict[str, str], figures: Mapping
) -> pd.DataFrame:
    """A row for each setting, and a column of accuracy for each method and baseline."""
    columns = methods | {name: name for name in BASELINES}
    rows = []
    for setting, table in scores.items():
        found = 100 * table.set_index("method").accuracy
        row = {column: found[method] for column, method in columns.items() if method in found}
        if theirs := published.look_up(job.params["standard"], figures, setting):
            absolute = (theirs[0], theirs[0] + theirs[1], theirs[0] + theirs[2])
            row |= published.columns(["metaprobe", "linear", "nearest"], absolute)
        rows.append(setting.columns | row)
    return pd.DataFrame(rows)


def ensemble(job: Job, plan: Plan) -> Tables:
    pairs = zip(plan.settings, job.inputs["votes"], strict=True)
    members = {setting: pd.DataFrame(read_stamp(path).info["members"]) for setting, path in pairs}
    rows = []
    for setting, table in members.items():
        shares = table.accuracy
        ours = {"accuracy": 100 * shares.mean(), "deviation": 100 * shares.std(ddof=0)}
        theirs = published.columns(
            ours, published.look_up(job.params["standard"], published.ENSEMBLES, setting)
        )
        seconds = {"seconds": table.seconds.sum()}
        rows.append(setting.columns | {"members": len(table)} | ours | seconds | theirs)
    return {"ensemble": pd.DataFrame(rows), "members": in_percent(stack(members))}
