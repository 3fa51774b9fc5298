"""Patching one layer of a site, or a set of heads together."""

from typing import Any

from metaprobe.analyses.patching import Options
from metaprobe.analyses.patching.measures import Tracing
from metaprobe.encoders.loading import load_with_head
from metaprobe.encoders.trimming import check_trimming
from metaprobe.pipeline.job import Job
from metaprobe.pipeline.stages.embedding import recorded_model


def patch_layer(job: Job) -> None:
    tracing, described = _tracing(job)
    job.save_table("patches", tracing.measure([job.place]), **described)
    job.save_table("pairs", tracing.pairs)


def patch_together(job: Job) -> None:
    tracing, described = _tracing(job)
    heads = job.options(Options).together
    job.save_table("patches", tracing.measure_together(job.place, heads), **described)


def _tracing(job: Job) -> tuple[Tracing, dict[str, Any]]:
    """It comes with what a stamp says of the model."""
    dataset = job.dataset()
    spec, described = recorded_model(job, dataset.prompt.chat or dataset.messages is not None)
    encoder = load_with_head(spec, job.devices)
    described |= {"dtype": encoder.dtype, "device": job.device}
    described |= encoder.describe_chats(dataset.passages)
    trimmed = job.info("examples")["trimmed_cells"]
    job.notes += check_trimming(encoder, dataset, trimmed, encoder.is_causal)
    tracing = Tracing(encoder, dataset, job.options(Options), job.params["seed"])
    job.notes += tracing.notes
    return tracing, described
