"""The tables of MetaProbe's weights."""

from itertools import combinations

import numpy as np
import pandas as pd

from metaprobe.analyses.metaprobe.weights import Plan
from metaprobe.pipeline.job import Job
from metaprobe.report import published
from metaprobe.report.tables import Tables


def weights(job: Job, plan: Plan) -> Tables:
    def records(part: Job, role: str) -> list[dict]:
        """The paper's variant, then the robust one."""
        return [part.record("weights", path) for path in part.inputs[role]]

    own = {key: records(job.within(key), "own") for key in job.study.settings("metaprobe")}
    transferred = records(job, "transferred")
    learned = {str(key): records for key, records in own.items()}
    learned |= {"training group": transferred} if transferred else {}
    every = pd.DataFrame(
        {"learned_from": source, "variant": record["variant"], "feature": name, "weight": weight}
        for source, records in learned.items()
        for record in records
        for name, weight in record["weights"].items()
    )
    correlations = []
    for one, other in combinations(own, 2):
        vectors = [pd.Series(own[key][0]["weights"]) for key in (one, other)]
        row = {"setting": str(one), "other_setting": str(other)}
        standard = (key for key in (one, other) if key.path in job.params["standard"])
        pair = frozenset((key.task, key.model) for key in standard)
        theirs = [published.CORRELATIONS[pair]] if pair in published.CORRELATIONS else []
        found = {"correlation": vectors[0].corr(vectors[1])}
        correlations.append(row | found | published.columns(found, theirs))

    shown = every[every.variant == "paper"]
    shown = shown[shown.learned_from == "training group"] if transferred else shown
    by_size = shown.iloc[np.argsort(-shown.weight.abs(), kind="stable")]
    largest = by_size.groupby("learned_from").head(10).sort_values("learned_from", kind="stable")
    if transferred and all(key.path in job.params["standard"] for key in own):
        largest = largest.assign(published_weight=largest.feature.map(published.WEIGHTS))
    columns = None if correlations else ["setting", "other_setting", "correlation"]
    tables = every, pd.DataFrame(correlations, columns=columns), largest.drop(columns="variant")
    return dict(zip(plan.tables["weights"], tables, strict=True))
