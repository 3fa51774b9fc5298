"""Probes with controls, and the ambiguity probes."""

from pathlib import Path

import numpy as np

from metaprobe.experiments.ambiguity import Protocol
from metaprobe.experiments.controls import Controls
from metaprobe.stages.job import Job


def probe_controls(job: Job) -> None:
    params = job.params
    controls = Controls(job.dataset(), params["seeds"], params["seed"], job.device)
    rows = controls.measure(
        job.vectors(),
        job.matrix(job.input("random")) if job.inputs["random"] else None,
        selectivity=params["selectivity"],
        description_length=params["description_length"],
    )
    job.save_table("controls", rows)


def probe_domains(job: Job) -> None:
    protocol, pooling = load_protocol(job), job.wildcards["pooling"]
    paths = Path(job.input("layers")).glob(f"{pooling}-*.npy")
    layers = sorted((int(path.stem.rpartition("-")[2]), path) for path in paths)
    vectors = np.stack([job.matrix(path) for _, path in layers])
    log_odds, names = [protocol.probe(vectors, job.device)], [str(layer) for layer, _ in layers]
    if len(layers) > 1:
        log_odds.append(protocol.probe(np.hstack(vectors)[None], job.device))
        names.append("all")
    part = f"{job.wildcards['model']} {pooling}"
    job.save_arrays("log_odds", {"log_odds": np.concatenate(log_odds)}, part, layers=names)


def load_protocol(job: Job) -> Protocol:
    examples = job.dataset().examples
    sizes = {domain: audit["kept"] for domain, audit in job.info("examples")["audits"].items()}
    return Protocol(examples, sizes, job.params["folds"], job.params["repeats"], job.params["seed"])
