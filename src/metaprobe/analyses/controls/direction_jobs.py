"""Storing the directions between the labels of one setting."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import combinations, product

import numpy as np
import pandas as pd

from metaprobe.data.dataset import Dataset
from metaprobe.encoders.origins import of_stored_vectors
from metaprobe.foundation.errors import CONSTANT_LAYER, Note
from metaprobe.foundation.progress import progress
from metaprobe.geometry.directions import KINDS, Direction, Directions, NoDirection, along_column
from metaprobe.pipeline.job import Job
from metaprobe.pipeline.stages.hulls import training_cloud
from metaprobe.report.places import at_place

MAX_LABELS = 50
COLUMNS = ["kind", "label", "other_label", "offset", "gap", "vector"]


def find_directions(job: Job) -> None:
    """Without a linear probe, only the directions that need none are found."""
    dataset, vectors = job.dataset(), job.vectors()
    logits = job.arrays("linear_probe").get("logits")
    find = _between_labels if dataset.target == "classes" else _along_columns
    rows = list(map(asdict, find(job, dataset, vectors, logits)))
    job.save_table("directions", at_place(pd.DataFrame(rows, columns=COLUMNS), job.setting.place))


def _along_columns(
    job: Job, dataset: Dataset, vectors: np.ndarray, logits: np.ndarray | None
) -> Iterator[Direction]:
    if logits is None:
        return
    train = dataset.train
    for name, values, weights in zip(dataset.classes, dataset.values[train].T, logits, strict=True):
        try:
            yield along_column(vectors[train], values, weights, name, dataset.target)
        except NoDirection:
            job.notes.append(Note("directions", f"{name!r} has none"))


def _between_labels(
    job: Job, dataset: Dataset, vectors: np.ndarray, logits: np.ndarray | None
) -> Iterator[Direction]:
    cloud = training_cloud(dataset, vectors)
    counts = np.bincount(dataset.codes[dataset.train])
    origin = of_stored_vectors(job.loaded[job.input("vectors")], dataset)
    directions = Directions(cloud, dataset.classes, logits, origin)
    commonest = np.sort(np.argsort(-counts, kind="stable")[:MAX_LABELS])
    if len(commonest) < len(counts):
        detail = f"stored only between the {MAX_LABELS} commonest labels, of {len(counts)}"
        job.notes.append(Note("directions", detail))
    kinds = [kind for kind in KINDS if kind != "logistic" or logits is not None]
    pairs = combinations([dataset.classes[code] for code in commonest], 2)
    for kind, (label, other) in progress("directions", list(product(kinds, pairs))):
        try:
            yield directions.between(label, other, kind)
        except NoDirection:
            detail = f"some pairs of labels overlap, and have no {kind} direction"
            note = CONSTANT_LAYER if cloud.is_constant else Note("directions", detail)
            if note not in job.notes:
                job.notes.append(note)
