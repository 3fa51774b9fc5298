"""One setting's features, soft geometry, weights and baselines."""

from dataclasses import asdict

import numpy as np

from metaprobe.foundation.errors import InputError
from metaprobe.geometry.features import FeatureExtractor, Features
from metaprobe.learners.baselines import (
    logistic_regression,
    nearest_neighbour,
    tuned_logistic_regression,
)
from metaprobe.learners.metaprobe.optimisation import Optimisation
from metaprobe.learners.metaprobe.sampling import Blends
from metaprobe.learners.metaprobe.soft import SoftModel
from metaprobe.learners.metaprobe.soft_calibration import calibrate
from metaprobe.learners.metaprobe.soft_weights import SoftWeights
from metaprobe.learners.metaprobe.weights import VotedFeatures, Weights, fit_weights
from metaprobe.pipeline.job import Job
from metaprobe.pipeline.stages.hulls import stored_layout


def sample_points(job: Job) -> None:
    blends = Blends.draw(job.dataset().n_train, job.params["points"], job.params["seed"])
    job.save_arrays("points", blends._asdict(), count=len(blends.share))


def extract_features(job: Job) -> None:
    dataset, vectors = job.dataset(), job.vectors()
    layout = stored_layout(job, dataset, vectors)
    shard, shards = int(job.wildcards["shard"]), job.params["shards"]
    blends, test = Blends(**job.arrays("points")), vectors[dataset.tested]
    rows = np.arange(shard, (n_sampled := len(blends.share)) + len(test), shards)
    if not len(rows):
        raise InputError(f"metaprobe.shards: there are fewer than {shards} points. Lower it.")
    features = FeatureExtractor(layout, job.params["k"]).extract(
        blends.queries(vectors, test, rows)
    )
    job.save_arrays("features", {"rows": rows, **asdict(features)}, str(shard), n_sampled=n_sampled)


def load_features(job: Job) -> tuple[Features, Features]:
    """The features of the sampled points, and of the test examples, from all the shards."""
    shards = [job.arrays("features", path) for path in job.inputs["features"]]
    order = np.argsort(np.concatenate([shard.pop("rows") for shard in shards]))
    features = Features.concatenate([Features(**shard) for shard in shards])
    sampled, test = np.split(order, [job.info("features")["n_sampled"]])
    return features[sampled], features[test]


def train_metaprobe(job: Job) -> None:
    voted = VotedFeatures(load_features(job)[0], job.arrays("votes")["sampled"])
    options = Optimisation(**job.params["options"])
    for variant in ("paper", "robust"):
        weights = fit_weights([voted], variant, options, seed=job.params["seed"])
        weights.save(job.output(variant), job.stamp("weights", variant))


def copy_weights(job: Job) -> None:
    Weights.load(job.params["given"]).save(job.output("weights"), job.stamp("weights", "given"))


def fit_baselines(job: Job) -> None:
    dataset, vectors = job.dataset(), job.vectors()
    problem = vectors[dataset.train], dataset.codes[dataset.train], vectors[dataset.tested]
    arrays = {
        "logistic_regression": logistic_regression(*problem),
        "tuned_logistic_regression": tuned_logistic_regression(*problem),
        "nearest_neighbour": nearest_neighbour(*problem),
    }
    job.save_arrays("baselines", arrays)


def fit_soft_geometry(job: Job) -> None:
    dataset, vectors = job.dataset(), job.vectors()
    train, weights = dataset.train, SoftWeights.shipped()
    training = vectors[train], dataset.codes[train]
    calibration = calibrate(*training, dataset.group_ids(vectors)[train], weights)
    arrays, facts = SoftModel.fit(*training, weights).state()
    if calibration:
        facts["calibration"] = {"slope": calibration.slope, "biases": calibration.biases.tolist()}
    job.save_arrays("soft_geometry", arrays, **facts)


def load_weights(job: Job) -> dict[str, Weights]:
    """Each input whose name starts with `own_` or `transferred_`, which is its method's name."""
    return {
        name: Weights.from_record(job.record("weights", paths[0]))
        for prefix in ("own_", "transferred_")
        for name, paths in job.inputs.items()
        if name.startswith(prefix) and paths
    }
