"""Embedding the ambiguity domains and probing them: the stages that need torch."""

from itertools import product
from pathlib import Path

import numpy as np

from metaprobe.analyses.ambiguity import Plan
from metaprobe.analyses.ambiguity.jobs import load_protocol
from metaprobe.pipeline.job import Job
from metaprobe.pipeline.stages.embedding import embed_into


def embed_domains(job: Job) -> None:
    keys = product(job.params["poolings"], job.params["layers"])
    embed_into(job, {(pooling, layer): f"{pooling}-{layer}" for pooling, layer in keys})


def probe_domains(job: Job) -> None:
    protocol, place, pooling = load_protocol(job), job.place, job.wildcards["pooling"]
    layers = list(map(str, Plan.among(job.study.analyses).layers(place.model)))
    folder = Path(job.input("layers"))
    vectors = np.stack([job.matrix(folder / f"{pooling}-{layer}.npy") for layer in layers])
    log_odds = [protocol.probe(vectors, job.device)]
    if len(layers) > 1:
        log_odds.append(protocol.probe(np.hstack(list(vectors))[None], job.device))
        layers.append("all")
    info = {"layers": layers, "device": job.device, "dtype": "float32"}
    arrays = {"log_odds": np.concatenate(log_odds)}
    job.save_arrays("log_odds", arrays, f"{place.folder} {pooling}", **info)
