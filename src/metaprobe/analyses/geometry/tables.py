"""The tables of clusters and margins."""

from typing import Any

import numpy as np
import pandas as pd

from metaprobe.artefacts import Arrays
from metaprobe.pipeline.corrections import FIRST_VERSION
from metaprobe.pipeline.job import Job
from metaprobe.report.tables import Tables, in_percent, stack


def geometry(job: Job) -> Tables:
    summaries, pairs = [], {}
    for setting in sorted(job.study.settings("geometry")):
        part = job.within(setting)
        arrays, classes = part.arrays("clusters"), part.info("clusters")["classes"]
        one, other = np.triu_indices(len(classes), 1)
        summary, margins = _summary(part, arrays), arrays["label_distances"][one, other]
        if np.isnan(margins).all():  # every label's vectors are shared with another label
            summary = summary | {name: np.nan for name in summary if name.endswith("margin")}
        summaries.append(setting._asdict() | summary)
        names = {"label": np.take(classes, one), "other_label": np.take(classes, other)}
        table = pd.DataFrame(names | {"margin": margins})
        table["relative_margin"] = margins / summary["radius"]
        pairs[setting] = table.iloc[np.argsort(np.nan_to_num(margins), kind="stable")]
    return {"geometry": in_percent(pd.DataFrame(summaries)), "label_distances": stack(pairs)}


def _summary(part: Job, arrays: Arrays) -> dict[str, Any]:
    """Version 0.1.0 found the right clusters, but broke ties wrongly in their accuracy."""
    stamp = part.loaded[part.input("clusters")]
    summary = stamp.info["summary"]
    if stamp.version != FIRST_VERSION or not summary["conflicting_examples"]:
        return summary
    from metaprobe.analyses.geometry.jobs import nearest_hull_accuracy, training_cloud
    from metaprobe.geometry.layout import Layout

    dataset, vectors = part.dataset(), part.vectors()
    layout = Layout(training_cloud(dataset, vectors), arrays["ids"])
    return summary | nearest_hull_accuracy(layout, dataset, vectors)
