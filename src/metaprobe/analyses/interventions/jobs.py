"""Editing one site of a model, or erasing at all its layers together."""

import pandas as pd

from metaprobe.analyses.interventions import Options
from metaprobe.analyses.interventions.measures import Experiment
from metaprobe.data.preparation import prepare
from metaprobe.encoders.loading import load_with_head
from metaprobe.foundation.errors import at
from metaprobe.pipeline.job import Job
from metaprobe.pipeline.stages.embedding import recorded_model


def edit_site(job: Job) -> None:
    job.save_table("answers", _measure(job, together=False))


def erase_layers(job: Job) -> None:
    _measure(job, together=True)


def _measure(job: Job, together: bool) -> pd.DataFrame:
    """Store the shifts, and return the scores."""
    dataset, params = job.dataset(), job.params
    spec, provenance = recorded_model(job, dataset.prompt.chat or dataset.messages is not None)
    encoder = load_with_head(spec, job.devices)
    provenance |= {"dtype": encoder.dtype, "device": job.device} | encoder.describe_chats(
        dataset.passages
    )
    options = job.options(Options)
    with at(f"tasks.{job.wildcards['task']}"):
        experiment = Experiment(
            encoder, prepare(dataset), params["answers"], options, params["seed"]
        )
    places = [job.place._replace(layer=layer) for layer in params["layers"]]
    shifts, scores = experiment.measure(places, each=not together, together=together)
    job.notes += experiment.notes
    job.save_table("shifts", shifts, **provenance)
    return scores
