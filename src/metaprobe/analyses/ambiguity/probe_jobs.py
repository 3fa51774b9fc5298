"""Embedding the ambiguity domains and probing them: the stages that need torch."""

from itertools import product
from pathlib import Path

import numpy as np

from metaprobe.analyses.ambiguity import Plan
from metaprobe.analyses.ambiguity.jobs import load_protocol
from metaprobe.models.stack import training_precision
from metaprobe.pipeline.core.embedding import embed_into
from metaprobe.pipeline.job import Job


def embed_domains(job: Job) -> None:
    keys = product(job.params["poolings"], job.params["layers"])
    embed_into(job, {(pooling, layer): f"{pooling}-{layer}" for pooling, layer in keys})


def probe_domains(job: Job) -> None:
    protocol, model, pooling = load_protocol(job), job.wildcards["model"], job.wildcards["pooling"]
    layers = list(map(str, Plan.of(job.study).layers(model)))
    vectors = np.stack(
        [job.matrix(Path(job.input("layers"), f"{pooling}-{n}.npy")) for n in layers]
    )
    log_odds = [protocol.probe(vectors, job.device)]
    if len(layers) > 1:
        log_odds.append(protocol.probe(np.hstack(list(vectors))[None], job.device))
        layers.append("all")
    info = {"layers": layers, "device": job.device, "dtype": training_precision(job.device)}
    job.save_arrays(
        "log_odds", {"log_odds": np.concatenate(log_odds)}, f"{model} {pooling}", **info
    )
