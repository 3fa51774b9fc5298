"""Baselines, and the scores and explanations of one setting."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from metaprobe.artefacts import read_stamp, write_text
from metaprobe.experiments.evaluation import hull_softmax, score_methods
from metaprobe.experiments.low_data import low_data
from metaprobe.geometry.ties import nearest_label, tie_counts
from metaprobe.models.baselines import logistic_regression, nearest_neighbour, vector_ids
from metaprobe.models.metaprobe.explanation import explain
from metaprobe.models.metaprobe.optimisation import weights_path
from metaprobe.models.metaprobe.weights import VotedFeatures, Weights
from metaprobe.report.formats import to_tsv
from metaprobe.stages.geometry import limits_of, load_features, training_cloud
from metaprobe.stages.job import Job

logger = logging.getLogger(__name__)


def fit_baselines(job: Job) -> None:
    dataset, vectors = job.dataset(), job.vectors()
    problem = vectors[dataset.train], dataset.codes[dataset.train], vectors[dataset.test]
    arrays = {
        "logistic_regression": logistic_regression(*problem),
        "nearest_neighbour": nearest_neighbour(*problem),
    }
    job.save_arrays("baselines", arrays)


def evaluate(job: Job) -> None:
    dataset, vectors, baselines = job.dataset(), job.vectors(), job.arrays("baselines")
    sampled, test = load_features(job)
    models = _weights(job, "own") | _weights(job, "transferred")
    if "given" in job.params:
        path = weights_path(job.params["given"])
        models["given"] = Weights.load(path)
        if job.settings("features")[0] in read_stamp(path).info.get("sources", ()):
            logger.warning("The given weights learned from this setting, so it is no test of them.")

    cloud = training_cloud(dataset, vectors)
    ties = tie_counts(cloud, vectors[dataset.test], test.label_distances)
    distributions = {name: model.predict_proba(test, ties) for name, model in models.items()}
    distributions["logistic_regression"] = baselines["logistic_regression"]
    guesses = {
        "nearest_hull": nearest_label(cloud, test.label_distances, ties),
        "nearest_neighbour": baselines["nearest_neighbour"],
    }
    votes = job.arrays("votes") if job.inputs["votes"] else {}
    if votes:
        distributions["hull_softmax"] = hull_softmax(VotedFeatures(sampled, votes["sampled"]), test)
    gold, seed = dataset.codes[dataset.test], job.params["seed"]
    sentences = vector_ids(vectors) if dataset.unit == "vector" else dataset.sentence_ids
    scores = score_methods(
        distributions, guesses, gold, votes.get("test"), sentences[dataset.test], seed
    )
    job.save_table("scores", scores)

    explained = "given" if "given" in models else "own_paper"
    examples = dataset.examples[dataset.test]
    described = {
        "text": [example.sentence.text for example in examples],
        "targets": [
            [edge for target in example.targets for edge in example.sentence.characters(target)]
            for example in examples
        ],
        "gold": [example.label for example in examples],
    }
    shares = votes.get("test", np.empty((len(gold), 0))).T
    voted = {
        f"votes:{label}": column for label, column in zip(dataset.classes, shares, strict=False)
    }
    parts = [
        pd.DataFrame(described),
        explain(models[explained], test, dataset.classes, ties),
        pd.DataFrame(voted),
    ]
    table = pd.concat(parts, axis=1)
    job.save_table("explanations", table, method=explained)
    write_text(job.output("sheet"), to_tsv(table))


def test_low_data(job: Job) -> None:
    settings = {name: job.params[name] for name in ("percents", "draws", "seed")}
    rows = low_data(
        job.dataset(),
        job.vectors(),
        _weights(job, "transferred"),
        threads=job.threads,
        limits=limits_of(job),
        **settings,
    )
    job.save_table("low_data", rows)


def _weights(job: Job, role: str) -> dict[str, Weights]:
    loaded = {}
    for path in job.inputs[role]:
        loaded[f"{role}_{Path(path).stem}"] = Weights.from_record(job.record("weights", path))
    return loaded
