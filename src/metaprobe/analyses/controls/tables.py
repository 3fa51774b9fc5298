"""The tables of probes, controls and directions."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from metaprobe.analyses.controls import Plan
from metaprobe.analyses.controls.measures import LayerResult
from metaprobe.analyses.controls.summary import summarise
from metaprobe.analyses.controls.targets.base import Detection
from metaprobe.foundation.places import PLACE_COLUMNS, Place
from metaprobe.foundation.settings import SETTING_COLUMNS, Setting
from metaprobe.learners.linear_weights import LinearWeights
from metaprobe.pipeline.job import Job
from metaprobe.report.places import is_at, places_of
from metaprobe.report.tables import Tables, by_task, stack_tasks

DIRECTION = ["kind", "label", "other_label"]


def controls(job: Job, plan: Plan) -> Tables:
    summaries, detection = {}, Detection(plan.options.fpr, plan.options.positive)
    for task, settings in by_task(plan.settings).items():
        layers = dict(item for setting in settings for item in _stored(job.within(setting)))
        summaries[task] = summarise(layers, job.study.target(task), detection)
    return stack_tasks(summaries, plan.tables["controls"])


def _stored(part: Job) -> Iterator[tuple[Place, LayerResult]]:
    """A setting's one layer, or each of its heads."""
    tables = (part.table("controls"), part.table("probe_scores"))
    arrays = part.arrays("linear_probe")
    probe = LinearWeights.from_arrays(arrays) if arrays else None
    for place in dict.fromkeys(places_of(tables[0])):
        methods, scores = (rows[is_at(rows, place)].drop(columns=PLACE_COLUMNS) for rows in tables)
        yield place, LayerResult(methods, scores, probe)


def directions(job: Job, plan: Plan) -> Tables:
    @lru_cache(maxsize=4)
    def stored(setting: Setting) -> dict[tuple, np.ndarray]:
        table = job.within(setting).table("directions")
        return dict(zip(table[DIRECTION].itertuples(index=False), table.vector, strict=True))

    rows = [
        (*one.columns.values(), *other.columns.values(), *key, vector @ partner)
        for one, other in _comparable(plan.with_one_probe)
        for key, vector in stored(one).items()
        if len(partner := stored(other).get(key, ())) == len(vector)
    ]
    others = [f"other_{name}" for name in SETTING_COLUMNS]
    columns = [*SETTING_COLUMNS, *others, *DIRECTION, "cosine"]
    return {"direction_cosines": pd.DataFrame(rows, columns=columns)}


def _comparable(settings: list[Setting]) -> Iterator[tuple[Setting, Setting]]:
    """Each layer with the next; and at one layer, each two that share a task or a place."""
    neighbours = pairwise(sorted(settings))
    yield from ((one, other) for one, other in neighbours if one.all_layers == other.all_layers)
    for one, other in combinations(settings, 2):
        if one.layer == other.layer and (one.task == other.task or one.place == other.place):
            yield one, other
