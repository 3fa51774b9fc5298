"""Scoring the nearest hull of one setting on each test set."""

from metaprobe.learners.scoring import score_test_sets
from metaprobe.pipeline.job import Job
from metaprobe.pipeline.stages.hulls import stored_layout


def score_hulls(job: Job) -> None:
    dataset, vectors = job.dataset(), job.vectors()
    layout = stored_layout(job, dataset, vectors)
    guesses = {"nearest_hull": layout.predict(vectors[dataset.tested])}
    rows = score_test_sets(dataset, vectors, {}, guesses, None, job.params["seed"])
    job.save_table("hull_scores", rows)
