"""Clustering one setting, and what later stages need to use its clusters."""

import numpy as np

from metaprobe.data.dataset import Dataset
from metaprobe.foundation.errors import CONSTANT_LAYER, Note, places
from metaprobe.foundation.progress import progress
from metaprobe.geometry.cloud import Cloud
from metaprobe.geometry.clustering import find_clusters
from metaprobe.geometry.margins import closest_clusters
from metaprobe.geometry.summary import label_distances, plane_view, summarise
from metaprobe.pipeline.job import Job
from metaprobe.pipeline.stages.hulls import limits_of, stored_layout, view_rows


def cluster(job: Job) -> None:
    dataset, vectors = job.dataset(), job.vectors()
    layout = find_clusters(
        vectors[dataset.train],
        dataset.codes[dataset.train],
        solver=job.params["solver"],
        threads=job.threads,
        limits=limits_of(job),
    )
    job.notes += _conflict_notes(dataset, layout.cloud)
    summary = summarise(layout)
    if len(gold := dataset.codes[dataset.test]):
        is_right = layout.predict(vectors[dataset.test]) == gold
        summary["nearest_hull_accuracy"] = float(is_right.mean())
    shown, plane = plane_view(layout)
    arrays = {
        "ids": layout.ids,
        "labels": layout.codes,
        **layout.stored_distances(),
        "label_distances": label_distances(layout),
        "plane_examples": shown,
        "plane": plane,
    }
    job.save_arrays("clusters", arrays, classes=dataset.classes, summary=summary)


def view_margins(job: Job) -> None:
    dataset = job.dataset()
    layout = stored_layout(job, dataset, job.vectors())
    pairs = np.column_stack(np.triu_indices(len(dataset.classes), 1))
    clusters = job.arrays("clusters")
    widths = clusters["label_distances"][*pairs.T]
    closest = pairs[np.argsort(widths, kind="stable")[: job.params["pairs"]]]
    margins = filter(None, (closest_clusters(layout, *pair) for pair in progress("views", closest)))
    job.save_table("margin_views", view_rows(dataset, layout.cloud, margins))
    (x, y), labels = clusters["plane"].T, dataset.columns["labels"][clusters["plane_examples"]]
    job.save_table("projection", {"label": labels, "x": x, "y": y})


def _conflict_notes(dataset: Dataset, cloud: Cloud) -> list[Note]:
    """One note for each vector that has several labels, at the examples of the rarer ones."""
    if cloud.is_constant:
        return [CONSTANT_LAYER]
    notes, counts, origins, labels = [], cloud.counts, dataset.origins, dataset.columns["labels"]
    first_rows = np.unique(cloud.point_of, return_index=True)[1]
    for commonest, *others in cloud.conflicting_groups():
        usual, odd = first_rows[[commonest, others[0]]].tolist()
        detail = (
            f"{places(origins[odd], counts[others].sum())}: this {labels[odd]!r} has the same "
            f"vector as the {labels[usual]!r} of {places(origins[usual], counts[commonest])}"
        )
        notes.append(Note("conflicting labels", detail))
    return notes
