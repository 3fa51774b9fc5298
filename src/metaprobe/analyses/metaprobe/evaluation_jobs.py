"""Scoring every method on one setting, and explaining each of its test examples."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from metaprobe.analyses.metaprobe.jobs import load_features, load_weights
from metaprobe.analyses.metaprobe.reasons import disputed_pairs, reasons
from metaprobe.data.dataset import Dataset
from metaprobe.foundation.artefacts import Arrays, read_stamp, write_text
from metaprobe.geometry.features import Features
from metaprobe.geometry.ties import nearest_label, tie_counts
from metaprobe.learners.metaprobe.explanation import explain
from metaprobe.learners.metaprobe.optimisation import weights_path
from metaprobe.learners.metaprobe.soft import SoftModel
from metaprobe.learners.metaprobe.soft_explanation import explain_soft
from metaprobe.learners.metaprobe.weights import VotedFeatures, Weights
from metaprobe.learners.scoring import score_test_sets
from metaprobe.pipeline.job import Job
from metaprobe.pipeline.stages.hulls import training_cloud
from metaprobe.report.formats import to_tsv
from metaprobe.statistics.intervals import kl_divergence

logger = logging.getLogger(__name__)


class Explained(NamedTuple):
    method: str
    weights: dict
    table: pd.DataFrame


def evaluate(job: Job) -> None:
    dataset, vectors, baselines = job.dataset(), job.vectors(), job.arrays("baselines")
    votes, tested = job.arrays("votes") if job.inputs["votes"] else {}, vectors[dataset.tested]
    distributions: Arrays = {}
    guesses: Arrays = {}
    if job.inputs["features"]:
        distributions, guesses, explained = _from_clusters(job, dataset, vectors, votes)
    soft = SoftModel.from_state(job.arrays("soft_geometry"), job.info("soft_geometry"))
    distributions["soft"] = soft.predict_proba(tested)
    if job.params.get("given") == "soft":
        table = explain_soft(soft, tested, dataset.classes, dataset.quoted)
        explained = Explained("soft", soft.weights.record(), table)
    for name in ("logistic_regression", "tuned_logistic_regression"):
        distributions[name] = baselines[name]
    guesses["nearest_neighbour"] = baselines["nearest_neighbour"]
    shares, seed = votes.get("test"), job.params["seed"]
    scores = score_test_sets(dataset, vectors, distributions, guesses, shares, seed)
    job.save_table("scores", scores)
    table = _with_examples(explained.table, dataset, shares)
    job.save_table("explanations", table, method=explained.method, weights=explained.weights)
    write_text(job.output("sheet"), to_tsv(table))


def _from_clusters(
    job: Job, dataset: Dataset, vectors: np.ndarray, votes: Arrays
) -> tuple[Arrays, Arrays, Explained]:
    """The distributions and the guesses of the methods that need clusters, and one explanation."""
    (sampled, test), models = load_features(job), load_weights(job)
    published = Weights.load("published")
    if "transferred_paper" in models and models["transferred_paper"].k == published.k:
        models["transferred_published"] = published
    if job.params.get("given") not in (None, "soft"):
        path = weights_path(job.params["given"])
        models["given"] = Weights.load(path)
        if str(job.setting) in read_stamp(path).info.get("sources", ()):
            logger.warning("The given weights learned from this setting, so it is no test of them.")

    cloud = training_cloud(dataset, vectors)
    ties = tie_counts(cloud, vectors[dataset.tested], test.label_distances)
    distributions = {name: model.predict_proba(test, ties) for name, model in models.items()}
    if votes:
        distributions["hull_softmax"] = hull_softmax(VotedFeatures(sampled, votes["sampled"]), test)
    guesses = {"nearest_hull": nearest_label(cloud, test.label_distances, ties)}
    method = "given" if "given" in models else "own_paper"
    table = explain(models[method], test, dataset.classes, ties)
    pairs = disputed_pairs(distributions[method], votes.get("test"))
    of_dispute = explain(models[method], test, dataset.classes, ties, pairs)
    table["reason"] = reasons(of_dispute, votes.get("test"), test.label_distances, dataset, vectors)
    return distributions, guesses, Explained(method, models[method].record(), table)


def _with_examples(
    explanation: pd.DataFrame, dataset: Dataset, votes: np.ndarray | None
) -> pd.DataFrame:
    """The explanation, with each test example's text, gold label and votes."""
    rows = dataset.tested
    targets = [()] * len(explanation) if dataset.texts is None else dataset.target_spans[rows]
    described = {
        "text": list(dataset.shown[rows]),
        "targets": [[edge for span in spans for edge in span] for spans in targets],
        "gold": list(dataset.columns["labels"][rows]),
    }
    if dataset.ids is not None:
        described["id"] = list(dataset.ids[rows])
    parts = [pd.DataFrame(described), explanation]
    if votes is not None:
        parts.append(pd.DataFrame(votes, columns=dataset.classes).add_prefix("votes:"))
    table = pd.concat(parts, axis=1)
    if len(dataset.test_sets) > 1:
        table["test"] = list(dataset.splits[rows])
    return table


def hull_softmax(sampled: VotedFeatures, test: Features) -> np.ndarray:
    """A softmax of negated hull distances, at the temperature that best fits the sampled votes."""
    features, votes = sampled
    unit = features.label_distances.mean() or 1.0

    def predict(distances: np.ndarray, log_temperature: float) -> np.ndarray:
        return softmax(-distances / (unit * np.exp(log_temperature)), axis=1)

    best = minimize_scalar(
        lambda value: kl_divergence(votes, predict(features.label_distances, value)).mean(),
        bounds=(-8, 4),
        method="bounded",
    )
    return predict(test.label_distances, best.x)
