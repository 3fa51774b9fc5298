"""The tables of clusters and margins."""

import numpy as np
import pandas as pd

from metaprobe.analyses.geometry import Plan
from metaprobe.pipeline.job import Job
from metaprobe.report.tables import Tables, in_percent, stack


def geometry(job: Job, plan: Plan) -> Tables:
    summaries, pairs = [], {}
    for setting in sorted(plan.settings):
        part = job.within(setting)
        arrays, classes = part.arrays("clusters"), part.info("clusters")["classes"]
        one, other = np.triu_indices(len(classes), 1)
        summary, margins = part.info("clusters")["summary"], arrays["label_distances"][one, other]
        if np.isnan(margins).all():  # every label's vectors are shared with another label
            summary = summary | {name: np.nan for name in summary if name.endswith("margin")}
        summaries.append(setting.columns | summary)
        names = {"label": np.take(classes, one), "other_label": np.take(classes, other)}
        table = pd.DataFrame(names | {"margin": margins})
        table["relative_margin"] = margins / summary["radius"]
        pairs[setting] = table.iloc[np.argsort(np.nan_to_num(margins), kind="stable")]
    return {"geometry": in_percent(pd.DataFrame(summaries)), "label_distances": stack(pairs)}
