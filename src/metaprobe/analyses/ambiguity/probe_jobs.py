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
    stacks = [vectors]
    if len(layers) > 1:
        stacks.append(np.hstack(list(vectors))[None])
        layers.append("all")
    info = {"layers": layers, "device": job.device, "dtype": "float32"}
    arrays = {"log_odds": np.concatenate([protocol.probe(stack, job.device) for stack in stacks])}
    if not place.untrained:
        arrays["from_afar"] = np.array([protocol.from_afar(layer) for s in stacks for layer in s])
    job.save_arrays("log_odds", arrays, f"{place.folder} {pooling}", **info)
