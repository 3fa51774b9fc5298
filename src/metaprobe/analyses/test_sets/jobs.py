"""Scoring the nearest hull of one setting on each test set."""

from metaprobe.analyses.geometry.jobs import stored_layout
from metaprobe.analyses.metaprobe.evaluation import score_test_sets
from metaprobe.pipeline.job import Job


def score_hulls(job: Job) -> None:
    dataset, vectors = job.dataset(), job.vectors()
    guesses = {
        "nearest_hull": stored_layout(job, dataset, vectors).predict(vectors[dataset.tested])
    }
    rows = score_test_sets(dataset, vectors, {}, guesses, None, job.params["seed"])
    job.save_table("hull_scores", rows)
