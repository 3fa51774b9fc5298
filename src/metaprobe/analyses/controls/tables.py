"""The tables of probes, controls and directions."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from metaprobe.analyses.controls import Plan
from metaprobe.analyses.controls.measures import Measured
from metaprobe.analyses.controls.targets import summarise
from metaprobe.foundation.settings import Layer, Setting
from metaprobe.learners.linear_weights import LinearWeights
from metaprobe.pipeline.job import Job
from metaprobe.report.tables import Tables, by_task, layers_of, stack_tasks

DIRECTION = ["kind", "label", "other_label"]


def controls(job: Job, plan: Plan) -> Tables:
    summaries, options = {}, plan.options
    for task, settings in by_task(plan.settings).items():
        layers = {one: own for setting in settings for one, own in _stored(job, setting).items()}
        summaries[task] = summarise(layers, job.study.target(task), options.fpr, options.positive)
    return stack_tasks(summaries, plan.tables["controls"])


def _stored(job: Job, setting: Setting) -> dict[Layer, Measured]:
    part = job.within(setting)
    methods, scores = part.table("controls"), part.table("probe_scores")
    if "head" not in methods:
        probe = LinearWeights.from_arrays(part.arrays("linear_probe"))
        return {Layer(setting.model, setting.layer): Measured(methods, scores, probe)}
    return {
        one: Measured(*(own[own["head"] == head].drop(columns="head") for own in (methods, scores)))
        for head, one in enumerate(layers_of(setting, methods["head"].nunique()))
    }


def directions(job: Job, plan: Plan) -> Tables:
    @lru_cache(maxsize=4)
    def stored(setting: Setting) -> dict[tuple, np.ndarray]:
        table = job.within(setting).table("directions")
        return dict(zip(table[DIRECTION].itertuples(index=False), table.vector, strict=True))

    rows = [
        (*one, *other, *key, vector @ partner)
        for one, other in _comparable(plan.with_one_probe)
        for key, vector in stored(one).items()
        if len(partner := stored(other).get(key, ())) == len(vector)
    ]
    others = [f"other_{name}" for name in Setting._fields]
    columns = [*Setting._fields, *others, *DIRECTION, "cosine"]
    return {"direction_cosines": pd.DataFrame(rows, columns=columns)}


def _comparable(settings: list[Setting]) -> Iterator[tuple[Setting, Setting]]:
    """Each layer with the next, and each two settings that differ only in the task or the model."""
    yield from (pair for pair in pairwise(sorted(settings)) if pair[0][:2] == pair[1][:2])
    for one, other in combinations(settings, 2):
        if one.layer == other.layer and (one.task == other.task or one.model == other.model):
            yield one, other
