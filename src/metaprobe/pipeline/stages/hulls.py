"""What the jobs that use the hulls of a setting's labels share."""

from collections.abc import Iterable

import numpy as np

from metaprobe.data.dataset import Dataset
from metaprobe.geometry.cloud import Cloud
from metaprobe.geometry.layout import Layout, read_distances
from metaprobe.geometry.limits import Limits
from metaprobe.geometry.margins import Margin, support_rows, view_along
from metaprobe.pipeline.job import Job
from metaprobe.report.margin_views import POINTS, RINGED
from metaprobe.report.wording import excerpt

LISTED = 5  # examples for each label, in a view along a margin


def training_cloud(dataset: Dataset, vectors: np.ndarray) -> Cloud:
    return Cloud.from_vectors(vectors[dataset.train], dataset.codes[dataset.train])


def stored_layout(job: Job, dataset: Dataset, vectors: np.ndarray) -> Layout:
    clusters = job.arrays("clusters")
    cloud, distances = training_cloud(dataset, vectors), read_distances(clusters)
    limits = limits_of(job)
    return Layout(cloud, clusters["ids"], threads=job.threads, limits=limits, distances=distances)


def limits_of(job: Job) -> Limits:
    return Limits(job.resources["max_memory_gb"], job.resources["max_overlapping"])


def view_rows(dataset: Dataset, cloud: Cloud, margins: Iterable[Margin]) -> list[dict]:
    """For each margin: its labels, a sample of their points, and its heaviest examples."""
    quoted, origins, found = dataset.quoted, dataset.origins, []
    for margin in margins:
        rows, weights = support_rows(cloud, margin)
        order, codes = np.argsort(-weights, kind="stable"), cloud.codes[margin.points[[0, -1]]]
        sides = (order[dataset.codes[rows[order]] == code][:LISTED] for code in codes)
        examples = [
            [
                {"text": excerpt(quoted[row]), "origin": origins[row], "weight": float(weight)}
                for row, weight in zip(rows[own], weights[own], strict=True)
            ]
            for own in sides
        ]
        labels = [dataset.classes[code] for code in codes]
        about = {"labels": labels, "margin": margin.width, "support": len(rows)}
        found.append(about | {"examples": examples} | _points(cloud, margin))
    return found


def _points(cloud: Cloud, margin: Margin) -> dict:
    if not margin.width:
        return {"x": [], "y": [], "side": [], "ringed": [], "is_partial": False}
    view = view_along(cloud, margin)
    order = np.random.default_rng(0).permutation(len(view.plane))
    ringed = view.is_support[order]
    shown = np.concatenate([order[~ringed][:POINTS], order[ringed][:RINGED]])
    columns = *view.plane.T, view.is_second.astype(int), view.is_support.astype(int)
    lists = zip(("x", "y", "side", "ringed"), columns, strict=True)
    return {name: own[shown].tolist() for name, own in lists} | {"is_partial": view.is_partial}
