"""Clusters and features."""

from dataclasses import asdict

import numpy as np

from metaprobe.data.dataset import Dataset
from metaprobe.errors import CONSTANT_LAYER, InputError, Note, places
from metaprobe.geometry.cloud import Cloud
from metaprobe.geometry.clustering import find_clusters
from metaprobe.geometry.features import FeatureExtractor, Features
from metaprobe.geometry.layout import Layout, read_distances
from metaprobe.geometry.limits import Limits
from metaprobe.geometry.summary import label_distances, plane_view, summarise
from metaprobe.stages.job import Job
from metaprobe.stages.points import query_points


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
    summary = summarise(layout) | nearest_hull_accuracy(layout, dataset, vectors)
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


def nearest_hull_accuracy(
    layout: Layout, dataset: Dataset, vectors: np.ndarray
) -> dict[str, float]:
    """Empty for a task with no test examples."""
    if not len(gold := dataset.codes[dataset.test]):
        return {}
    return {"nearest_hull_accuracy": float((layout.predict(vectors[dataset.test]) == gold).mean())}


def _conflict_notes(dataset: Dataset, cloud: Cloud) -> list[Note]:
    """One note for each vector that has several labels, at the examples of the rarer ones."""
    if cloud.is_constant:
        return [CONSTANT_LAYER]
    notes, counts = [], cloud.counts
    first_rows = np.unique(cloud.point_of, return_index=True)[1]
    for commonest, *others in cloud.conflicting_groups():
        usual, odd = (dataset.examples[first_rows[point]] for point in (commonest, others[0]))
        detail = (
            f"{places(odd.origin, counts[others].sum())}: this {odd.label!r} has the same vector "
            f"as the {usual.label!r} of {places(usual.origin, counts[commonest])}"
        )
        notes.append(Note("conflicting labels", detail))
    return notes


def training_cloud(dataset: Dataset, vectors: np.ndarray) -> Cloud:
    return Cloud.from_vectors(vectors[dataset.train], dataset.codes[dataset.train])


def extract_features(job: Job) -> None:
    dataset, vectors, clusters = job.dataset(), job.vectors(), job.arrays("clusters")
    layout = Layout(
        training_cloud(dataset, vectors),
        clusters["ids"],
        threads=job.threads,
        limits=limits_of(job),
        distances=read_distances(clusters),
    )
    shard, shards = int(job.wildcards["shard"]), job.params["shards"]
    rows, points = query_points(job, dataset, vectors, slice(shard, None, shards))
    if not len(rows):
        raise InputError(
            f"metaprobe.shards: there are fewer points than {shards} shards. Lower it."
        )
    features = FeatureExtractor(layout, job.params["k"]).extract(points)
    n_sampled = job.info("points")["count"]
    job.save_arrays("features", {"rows": rows, **asdict(features)}, str(shard), n_sampled=n_sampled)


def load_features(job: Job) -> tuple[Features, Features]:
    """The features of the sampled points, and of the test examples, from all the shards."""
    shards = [job.arrays("features", path) for path in job.inputs["features"]]
    order = np.argsort(np.concatenate([shard.pop("rows") for shard in shards]))
    features = Features.concatenate([Features(**shard) for shard in shards])
    sampled, test = np.split(order, [job.info("features")["n_sampled"]])
    return features[sampled], features[test]


def limits_of(job: Job) -> Limits:
    return Limits(job.resources["max_memory_gb"], job.resources["max_overlapping"])
