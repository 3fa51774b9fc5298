"""Storing the directions between the labels of one setting."""

from dataclasses import asdict
from itertools import combinations, product

import numpy as np
import pandas as pd

from metaprobe.foundation.errors import CONSTANT_LAYER, Note
from metaprobe.foundation.progress import progress
from metaprobe.geometry.directions import KINDS, Directions, NoDirection
from metaprobe.pipeline.job import Job
from metaprobe.pipeline.stages.hulls import training_cloud

MAX_LABELS = 50
COLUMNS = ["kind", "label", "other_label", "offset", "gap", "vector"]


def find_directions(job: Job) -> None:
    dataset = job.dataset()
    cloud = training_cloud(dataset, job.vectors())
    counts = np.bincount(dataset.codes[dataset.train])
    directions = Directions(cloud, dataset.classes, job.arrays("linear_probe")["logits"])
    commonest = np.sort(np.argsort(-counts, kind="stable")[:MAX_LABELS])
    if len(commonest) < len(counts):
        detail = f"stored only between the {MAX_LABELS} commonest labels, of {len(counts)}"
        job.notes.append(Note("directions", detail))
    pairs = combinations([dataset.classes[code] for code in commonest], 2)
    rows = []
    for kind, (label, other) in progress("directions", list(product(KINDS, pairs))):
        try:
            rows.append(asdict(directions.between(label, other, kind)))
        except NoDirection:
            detail = f"some pairs of labels overlap, and have no {kind} direction"
            note = CONSTANT_LAYER if cloud.is_constant else Note("directions", detail)
            if note not in job.notes:
                job.notes.append(note)
    job.save_table("directions", pd.DataFrame(rows, columns=COLUMNS))
