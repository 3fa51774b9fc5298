"""Probes with controls, and the ambiguity probes."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from metaprobe.errors import Note
from metaprobe.experiments.ambiguity import Protocol
from metaprobe.experiments.ambiguity_summary import Probed, shared_sentences, summarise
from metaprobe.experiments.controls import Controls
from metaprobe.models.baselines import lexical, surface
from metaprobe.models.stack import training_precision
from metaprobe.pipeline.plan import RANDOM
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
    reasons = dict.fromkeys(row["no_selectivity"] for row in rows if "no_selectivity" in row)
    job.notes += [Note("no selectivity", reason) for reason in reasons]
    job.save_table("controls", rows, **_arithmetic(job))


def probe_domains(job: Job) -> None:
    protocol, pooling = _protocol(job), job.wildcards["pooling"]
    paths = Path(job.input("layers")).glob(f"{pooling}-*.npy")
    layers = sorted((int(path.stem.rpartition("-")[2]), path) for path in paths)
    vectors = np.stack([job.matrix(path) for _, path in layers])
    log_odds, names = [protocol.probe(vectors, job.device)], [str(layer) for layer, _ in layers]
    if len(layers) > 1:
        log_odds.append(protocol.probe(np.hstack(list(vectors))[None], job.device))
        names.append("all")
    part = f"{job.wildcards['model']} {pooling}"
    arrays = {"log_odds": np.concatenate(log_odds)}
    job.save_arrays("log_odds", arrays, part, layers=names, **_arithmetic(job))


def _arithmetic(job: Job) -> dict[str, Any]:
    return {"device": job.device, "dtype": training_precision(job.device)}


def _protocol(job: Job) -> Protocol:
    examples = job.dataset().examples
    sizes = {domain: audit["kept"] for domain, audit in job.info("examples")["audits"].items()}
    return Protocol(examples, sizes, job.params["folds"], job.params["repeats"], job.params["seed"])


def summarise_domains(job: Job) -> tuple[list[dict], list[dict], list[dict]]:
    """Rows of scores, of verdicts and of the audit."""
    protocol = _protocol(job)
    paths: dict[str, list[str]] = defaultdict(list)
    for path in job.inputs["log_odds"]:
        paths[Path(path).parent.name].append(path)

    def stacked(model: str) -> np.ndarray:
        return np.stack([job.arrays("log_odds", path)["log_odds"] for path in paths[model]])

    models = {}
    for model in [name for name in paths if not name.endswith(RANDOM)]:
        trained, random = (
            stacked(model),
            stacked(model + RANDOM) if model + RANDOM in paths else None,
        )
        poolings = [Path(path).stem for path in paths[model]]
        models[model] = Probed(
            poolings, job.loaded[paths[model][0]].info["layers"], trained, random
        )
    baselines = {"tfidf": protocol.baseline(lexical)[0], "surface": protocol.baseline(surface)[0]}
    shared = shared_sentences(protocol)
    audits = [
        {"domain": domain, **audit, "shared_with": shared[domain]}
        for domain, audit in job.info("examples")["audits"].items()
    ]
    return *summarise(protocol, models, baselines), audits
