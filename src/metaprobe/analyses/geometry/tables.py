"""The tables of clusters and margins."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from metaprobe.artefacts import Arrays
from metaprobe.pipeline.corrections import FIRST_VERSION
from metaprobe.pipeline.job import Job
from metaprobe.report.tables import Tables, in_percent


def geometry(job: Job) -> Tables:
    summaries, pairs = [], []
    for setting in sorted(job.study.settings("geometry")):
        part = job.within(setting)
        arrays, classes = part.arrays("clusters"), part.info("clusters")["classes"]
        summary, between = _summary(part, arrays), arrays["label_distances"]
        if np.isnan(between[np.triu_indices(len(classes), 1)]).all():  # no two labels have a margin
            summary = summary | {name: np.nan for name in summary if name.endswith("margin")}
        summaries.append(setting._asdict() | summary)
        ranked = sorted(
            combinations(range(len(classes)), 2), key=lambda pair: np.nan_to_num(between[pair])
        )
        pairs += [
            {
                **setting._asdict(),
                "label": classes[one],
                "other_label": classes[other],
                "margin": between[one, other],
                "relative_margin": between[one, other] / summary["radius"],
            }
            for one, other in ranked
        ]
    return {"geometry": in_percent(pd.DataFrame(summaries)), "label_distances": pd.DataFrame(pairs)}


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
