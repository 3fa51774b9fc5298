"""The tables of the ambiguity probes."""

import numpy as np
import pandas as pd

from metaprobe.analyses.ambiguity import Plan
from metaprobe.analyses.ambiguity.jobs import BASELINES, load_protocol
from metaprobe.analyses.ambiguity.summary import Probed, shared_sentences, summarise
from metaprobe.foundation.places import Place
from metaprobe.pipeline.job import Job
from metaprobe.report import published
from metaprobe.report.tables import Tables


def ambiguity(job: Job, plan: Plan) -> Tables:
    protocol, stored = load_protocol(job), job.arrays("baselines")

    def stacked(place: Place, name: str = "log_odds") -> np.ndarray:
        return np.stack([job.arrays("log_odds", path)[name] for path in plan.log_odds(place)])

    models = {}
    for model in plan.options.models:
        trained = stacked(Place(model))
        layers = job.loaded[plan.log_odds(Place(model))[0]].info["layers"]
        random = stacked(Place(model, untrained=True)) if plan.options.random_model else None
        from_afar = stacked(Place(model), "from_afar")
        models[model] = Probed(list(plan.options.poolings), layers, trained, random, from_afar)
    scores, verdicts = summarise(protocol, models, {name: stored[name] for name in BASELINES})
    shared = shared_sentences(protocol)
    audits = [
        {"domain": domain, **audit, "shared_with": shared[domain]}
        for domain, audit in job.info("examples")["audits"].items()
    ]
    table = pd.DataFrame(scores)
    keys = zip(table.test, table.model, table.pooling, strict=True)
    figures = pd.Series([published.AMBIGUITY.get(key, np.nan) for key in keys])
    is_published = (table.train == "hvg") & (table.layer == "all") & job.params["standard"]
    figures = figures.where(is_published)
    if figures.notna().any():
        table["published_accuracy"] = figures
    away = table[table.train != table.test]
    groups = ["model", "pooling", "layer", "train"]
    means = away.groupby(groups, sort=False).accuracy.mean().rename("mean_accuracy").to_frame()
    # The paper's mean leaves out AmbiEnt, which it did not use.
    paper_domains = away[(away.train == "hvg") & away.test.isin(["coco", "lava", "curated"])]
    if len(paper_domains):
        means["mean_on_paper_domains"] = paper_domains.groupby(groups).accuracy.mean()
    tables = pd.DataFrame(verdicts), table, means.reset_index(), pd.DataFrame(audits)
    return dict(zip(plan.tables["ambiguity"], tables, strict=True))
