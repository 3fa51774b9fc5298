"""The tables of separability, for all of a study's tasks."""

import numpy as np

from metaprobe.analyses.separability import Plan
from metaprobe.analyses.separability.measures import Measures
from metaprobe.analyses.separability.summary import summarise
from metaprobe.foundation.places import Place
from metaprobe.pipeline.job import Job
from metaprobe.report.tables import Tables, by_task, places_in, stack_tasks


def separability(job: Job, plan: Plan) -> Tables:
    summaries = {}
    for task, settings in by_task(plan.settings).items():
        layers: dict[Place, Measures] = {}
        for setting in settings:
            part = job.within(setting)
            arrays, classes = part.arrays("separability"), part.info("separability")["classes"]
            count = len(arrays["chance"]) // len(arrays["pairs"])
            parts = map(Measures, *(np.split(arrays[name], count) for name in Measures._fields))
            layers |= dict(zip(places_in(setting, count), parts, strict=True))
        pairs = np.array(classes, object)[arrays["labels"][arrays["pairs"]]]
        summaries[task] = summarise(layers, pairs.tolist(), arrays["rows"].shape[-1])
    return stack_tasks(summaries, plan.tables["separability"])
