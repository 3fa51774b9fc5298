"""The tables of transferred weights, and of their ablations."""

import pandas as pd

from metaprobe.analyses.metaprobe.tables import comparison, usual_scores
from metaprobe.analyses.metaprobe.transfer import FEATURE_GROUPS, Plan
from metaprobe.pipeline.job import Job
from metaprobe.report import published
from metaprobe.report.tables import Tables


def transfer(job: Job, plan: Plan) -> Tables:
    scores = {s: usual_scores(job, s) for s in plan.tested}
    job.record("weights", job.input("robust"))
    steps, ablations = job.info("robust")["selection"], []
    for setting, table in scores.items():
        changes = ablation(table)
        theirs = published.columns(
            changes, published.look_up(job.params["standard"], published.ABLATIONS, setting)
        )
        ablations.append(setting.columns | changes | theirs)
    methods = {"metaprobe": "transferred_paper", "robust": "transferred_robust"}
    table = comparison(job, scores, methods, published.TRANSFERRED)
    found = [own.accuracy[own.method == "transferred_published"] for own in scores.values()]
    if all(map(len, found)):  # they need the paper's number of clusters, `k`
        table["with_published_weights"] = [100 * accuracy.item() for accuracy in found]
    selection = pd.DataFrame(steps, columns=["step", "penalty", "total_variation"])
    return {"transfer": table, "ablation": pd.DataFrame(ablations), "robust_selection": selection}


def ablation(scores: pd.DataFrame) -> dict[str, float]:
    """The change in points when each group of features is left out. Negative if that hurts."""
    found = 100 * scores.set_index("method").accuracy
    return {
        f"without_{group}": found[f"transferred_without-{group}"] - found["transferred_paper"]
        for group in FEATURE_GROUPS
    }
