"""The tables of each method's accuracy, and of the ensemble's members."""

from collections.abc import Mapping

import pandas as pd

from metaprobe.analyses import published
from metaprobe.analyses.metaprobe import Plan
from metaprobe.analyses.metaprobe.disagreement import disagreement
from metaprobe.artefacts import read_stamp
from metaprobe.pipeline.job import Job
from metaprobe.pipeline.settings import Setting
from metaprobe.report.tables import Tables, in_percent, stack

BASELINES = ["logistic_regression", "nearest_hull", "nearest_neighbour", "ensemble_mean"]
COLUMN_METHODS = {"metaprobe": "own_paper", "robust": "own_robust", "given": "given"}


def accuracy(job: Job) -> Tables:
    scores = {s: usual_scores(job, s) for s in Plan.of(job.study).tested}
    disputes = {
        s: pd.DataFrame([disagreement(job.within(s).table("explanations"))]) for s in scores
    }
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
    rows, last = [], []
    for setting, table in scores.items():
        found = 100 * table.set_index("method").accuracy
        row = {column: found[method] for column, method in columns.items() if method in found}
        if theirs := published.look_up(job, figures, setting):
            absolute = (theirs[0], theirs[0] + theirs[1], theirs[0] + theirs[2])
            row |= published.columns(["metaprobe", "linear", "nearest"], absolute)
        rows.append(setting._asdict() | row)
        last.append(found.filter(["majority", "soft"]).to_dict())
    return pd.concat([pd.DataFrame(rows), pd.DataFrame(last)], axis=1)


def ensemble(job: Job) -> Tables:
    pairs = zip(job.study.settings("metaprobe"), job.inputs["votes"], strict=True)
    members = {setting: pd.DataFrame(read_stamp(path).info["members"]) for setting, path in pairs}
    rows = []
    for setting, table in members.items():
        shares = table.accuracy
        ours = {"accuracy": 100 * shares.mean(), "deviation": 100 * shares.std(ddof=0)}
        theirs = published.columns(ours, published.look_up(job, published.ENSEMBLES, setting))
        seconds = {"seconds": table.seconds.sum()}
        rows.append(setting._asdict() | {"members": len(table)} | ours | seconds | theirs)
    return {"ensemble": pd.DataFrame(rows), "members": in_percent(stack(members))}
