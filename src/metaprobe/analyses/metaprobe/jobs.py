"""One setting's features, weights, baselines, scores and explanations."""

import logging
from dataclasses import asdict

import numpy as np
import pandas as pd

from metaprobe.analyses.geometry.jobs import stored_layout, training_cloud
from metaprobe.analyses.metaprobe.evaluation import hull_softmax, score_test_sets
from metaprobe.analyses.metaprobe.points import query_points
from metaprobe.artefacts import read_stamp, write_text
from metaprobe.errors import InputError
from metaprobe.geometry.features import FeatureExtractor, Features
from metaprobe.geometry.ties import nearest_label, tie_counts
from metaprobe.models.baselines import logistic_regression, nearest_neighbour
from metaprobe.models.metaprobe.explanation import explain
from metaprobe.models.metaprobe.optimisation import Optimisation, weights_path
from metaprobe.models.metaprobe.sampling import Blends
from metaprobe.models.metaprobe.weights import VotedFeatures, Weights, fit_weights
from metaprobe.pipeline.job import Job
from metaprobe.report.formats import to_tsv

logger = logging.getLogger(__name__)


def sample_points(job: Job) -> None:
    blends = Blends.draw(job.dataset().n_train, job.params["points"], job.params["seed"])
    job.save_arrays("points", blends._asdict(), count=len(blends.share))


def extract_features(job: Job) -> None:
    dataset, vectors = job.dataset(), job.vectors()
    layout = stored_layout(job, dataset, vectors)
    shard, shards = int(job.wildcards["shard"]), job.params["shards"]
    rows, points = query_points(job, dataset, vectors, slice(shard, None, shards))
    if not len(rows):
        raise InputError(f"metaprobe.shards: there are fewer than {shards} points. Lower it.")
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


def train_metaprobe(job: Job) -> None:
    voted = VotedFeatures(load_features(job)[0], job.arrays("votes")["sampled"])
    options = Optimisation(**job.params["options"])
    for variant in ("paper", "robust"):
        weights = fit_weights([voted], variant, options, seed=job.params["seed"])
        weights.save(job.output(variant), job.stamp("weights", variant))


def fit_baselines(job: Job) -> None:
    dataset, vectors = job.dataset(), job.vectors()
    problem = vectors[dataset.train], dataset.codes[dataset.train], vectors[dataset.tested]
    arrays = {
        "logistic_regression": logistic_regression(*problem),
        "nearest_neighbour": nearest_neighbour(*problem),
    }
    job.save_arrays("baselines", arrays)


def evaluate(job: Job) -> None:
    dataset, vectors, baselines = job.dataset(), job.vectors(), job.arrays("baselines")
    sampled, test = load_features(job)
    models = load_weights(job)
    published = Weights.load("published")
    if "transferred_paper" in models and models["transferred_paper"].k == published.k:
        models["transferred_published"] = published
    if "given" in job.params:
        path = weights_path(job.params["given"])
        models["given"] = Weights.load(path)
        if str(job.setting) in read_stamp(path).info.get("sources", ()):
            logger.warning("The given weights learned from this setting, so it is no test of them.")

    cloud = training_cloud(dataset, vectors)
    ties = tie_counts(cloud, vectors[dataset.tested], test.label_distances)
    distributions = {name: model.predict_proba(test, ties) for name, model in models.items()}
    distributions["logistic_regression"] = baselines["logistic_regression"]
    guesses = {
        "nearest_hull": nearest_label(cloud, test.label_distances, ties),
        "nearest_neighbour": baselines["nearest_neighbour"],
    }
    votes = job.arrays("votes") if job.inputs["votes"] else {}
    if votes:
        distributions["hull_softmax"] = hull_softmax(VotedFeatures(sampled, votes["sampled"]), test)
    shares, seed = votes.get("test"), job.params["seed"]
    job.save_table(
        "scores", score_test_sets(dataset, vectors, distributions, guesses, shares, seed)
    )

    explained, rows = "given" if "given" in models else "own_paper", dataset.tested
    targets = [()] * len(test) if dataset.texts is None else dataset.target_spans[rows]
    described = {
        "text": list(dataset.shown[rows]),
        "targets": [[edge for span in spans for edge in span] for spans in targets],
        "gold": list(dataset.columns["labels"][rows]),
    }
    parts = [pd.DataFrame(described), explain(models[explained], test, dataset.classes, ties)]
    if votes:
        parts.append(pd.DataFrame(votes["test"], columns=dataset.classes).add_prefix("votes:"))
    table = pd.concat(parts, axis=1)
    if len(dataset.test_sets) > 1:
        table["test"] = list(dataset.splits[rows])
    job.save_table("explanations", table, method=explained, weights=models[explained].record())
    write_text(job.output("sheet"), to_tsv(table))


def load_weights(job: Job) -> dict[str, Weights]:
    """Each input whose name starts with `own_` or `transferred_`, which is its method's name."""
    return {
        name: Weights.from_record(job.record("weights", paths[0]))
        for prefix in ("own_", "transferred_")
        for name, paths in job.inputs.items()
        if name.startswith(prefix) and paths
    }
