"""Scoring the labels of one setting, and measuring its margins without the suspects."""

from math import comb

import numpy as np

from metaprobe.analyses.audit.margins import MAX_PAIRS, audit_pairs
from metaprobe.data.corrections import KEEP, positions
from metaprobe.data.dataset import Dataset
from metaprobe.foundation.errors import CONSTANT_LAYER, Note
from metaprobe.geometry.margins import support_rows
from metaprobe.learners.suspects import left_out_together, score_labels
from metaprobe.pipeline.job import Job
from metaprobe.pipeline.stages.hulls import training_cloud, view_rows


def find_suspects(job: Job) -> None:
    dataset = job.dataset()
    train, classes = dataset.train, np.array(dataset.classes, object)
    vectors, codes = job.vectors()[train], dataset.codes[train]
    groups = left_out_together(dataset.select(train=np.arange(len(codes))), vectors)
    suggested, scores = score_labels(vectors, codes, groups, job.params["seed"])
    found = {"label": classes[codes], "suggested": classes[suggested], "score": scores}
    job.save_table("suspects", {"row": np.arange(len(codes))} | found | _descriptions(dataset))


def _descriptions(dataset: Dataset) -> dict:
    """What a reader needs to judge each training example, and to find it in its file."""
    columns = {"text": dataset.shown, "target": dataset.target_texts, "origin": dataset.origins}
    if dataset.unit not in ("sentence", "vector"):
        columns["characters"] = np.array(positions(dataset))
    if dataset.ids is not None:
        columns["id"] = dataset.ids
    return {name: column[dataset.train] for name, column in columns.items()}


def audit_margins(job: Job) -> None:
    dataset = job.dataset()
    cloud = training_cloud(dataset, job.vectors())
    is_suspect = job.table("suspects").score.to_numpy() > job.params["threshold"]
    if dataset.decisions is not None:
        is_suspect &= dataset.decisions[dataset.train] != KEEP
    audited = audit_pairs(cloud, is_suspect, job.params["seed"])
    if cloud.is_constant:
        job.notes.append(CONSTANT_LAYER)
    if comb(len(dataset.classes), 2) > MAX_PAIRS:
        detail = f"the smallest are sought among the {MAX_PAIRS} pairs with the closest means"
        job.notes.append(Note("audited margins", detail))
    arrays, pairs = {}, []
    for number, pair in enumerate(audited):
        arrays[f"rows.{number}"], arrays[f"weights.{number}"] = support_rows(cloud, pair.margin)
        label, other = (dataset.classes[code] for code in pair.codes)
        found = {"label": label, "other_label": other, "margin": pair.margin.width}
        found["relative_margin"] = pair.margin.width / cloud.radius
        pairs.append(found | dict(zip(pair._fields[2:], pair[2:], strict=True)))
    job.save_arrays("margins", arrays | {"is_suspect": is_suspect}, pairs=pairs)
    views = view_rows(dataset, cloud, (pair.margin for pair in audited))
    job.save_table("audit_views", views)
