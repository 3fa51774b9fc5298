"""Clusters and features."""

from dataclasses import asdict

import numpy as np

from metaprobe.errors import InputError, Note
from metaprobe.geometry.cloud import Cloud
from metaprobe.geometry.clustering import find_clusters
from metaprobe.geometry.features import FeatureExtractor, Features
from metaprobe.geometry.layout import Layout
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
    job.notes += [
        Note("conflicting labels", f"{e.origin}: another label has the vector of this {e.label!r}")
        for e in (dataset.examples[row] for row in layout.cloud.conflicting_examples)
    ]
    summary = summarise(layout)
    if len(gold := dataset.codes[dataset.test]):
        guesses = layout.codes[layout.hull_distances(vectors[dataset.test]).argmin(axis=1)]
        summary["nearest_hull_accuracy"] = float((guesses == gold).mean())
    shown, plane = plane_view(layout)
    arrays = {
        "ids": layout.ids,
        "labels": layout.codes,
        "distances": layout.distances,
        "label_distances": label_distances(layout),
        "plane_examples": shown,
        "plane": plane,
    }
    job.save_arrays("clusters", arrays, classes=dataset.classes, summary=summary)


def extract_features(job: Job) -> None:
    dataset, vectors, clusters = job.dataset(), job.vectors(), job.arrays("clusters")
    cloud = Cloud.from_vectors(vectors[dataset.train], dataset.codes[dataset.train])
    layout = Layout(
        cloud,
        clusters["ids"],
        threads=job.threads,
        limits=limits_of(job),
        distances=clusters["distances"],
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
