"""Fetching corpora and models, and reading tasks."""

import logging
import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from metaprobe.data import mirror, tasks
from metaprobe.data.dataset import Dataset
from metaprobe.data.domain_spec import DomainSpec
from metaprobe.data.review import trimmed_cells
from metaprobe.data.spec import TaskSpec
from metaprobe.encoders import fetching
from metaprobe.encoders.spec import ModelSpec
from metaprobe.foundation import artefacts
from metaprobe.foundation.errors import InputError, Note
from metaprobe.pipeline.job import Job

logger = logging.getLogger(__name__)


def fetch_corpus(job: Job) -> None:
    """Copy a corpus into the study's folder, where every compute node can see it."""
    corpus = job.wildcards["corpus"]
    for file, digest in job.params["departures"].items():
        if corpus not in job.study.config.modified_corpora and digest not in mirror.VERIFIED_COPIES:
            raise InputError(
                f"{file}, in the folder METAPROBE_DATA, is not the published file: its checksum "
                "differs. Replace it, or remove it so that it is downloaded. To use it as it is, "
                f"set `modified_corpora: [{corpus}]`."
            )
        logger.warning("%s differs from the pinned file. Using it (SHA-256 %s).", file, digest)
    folder = job.output("corpus")
    hashes = {}
    for pin in mirror.pins(corpus):
        with artefacts.atomic(folder.parent / pin.file) as scratch:
            shutil.copyfile(mirror.locate(pin), scratch)
            hashes[pin.file] = artefacts.file_digest(scratch)
    artefacts.save_record(folder / "source.json", {"sha256": hashes}, job.stamp("corpus"))


def fetch_model(job: Job) -> None:
    spec = ModelSpec(**job.params["model"])
    local = fetching.fetch_model(spec)
    stamp = job.stamp("model", files=fetching.fetched_files(local))
    artefacts.save_record(job.output("model"), {"local": local, "sha256": job.checksums}, stamp)


def read_task(job: Job) -> None:
    (spec, domain), name, corpora = _specs(job), job.wildcards["task"], job.study_folder / "corpora"
    dataset = tasks.read_task(name, spec, corpora=corpora, seed=job.params["seed"], domain=domain)
    info: dict[str, Any] = {"trimmed_cells": trimmed_cells(dataset), "reading": tasks.READING}
    if (ready := dataset.vectors) is not None:
        info |= {"depth": ready.depth, "layer_axis": ready.files[0].layer_axis}
    save_examples(job, dataset, **info)


def save_examples(job: Job, dataset: Dataset, **info: Any) -> None:
    job.notes += dataset.notes
    hashes = job.checksums
    for folder in job.inputs["corpora"]:
        record, stamp = artefacts.load_record(Path(folder, "source.json"), "corpus")
        hashes = hashes | record["sha256"]
        job.notes += [Note(*note) for note in stamp.info["notes"]]
    stamp = job.stamp("examples", sha256=hashes, size=dataset.size, **info)
    replace(dataset, notes=job.notes).save(job.output("examples"), stamp)


def ready_vectors(job: Job) -> None:
    stored, (spec, domain) = job.dataset(), _specs(job)
    for path, digest in job.checksums.items():
        if digest != job.info("examples")["sha256"].get(path):
            raise InputError(
                f"{path} has changed since its labels were read into {job.input('examples')}. "
                "Run the study again, which reads both anew."
            )
    name, corpora = job.wildcards["task"], job.study_folder / "corpora"
    whole = tasks.read_examples(name, spec, corpora, job.params["seed"], domain)
    vectors = tasks.vectors_of(stored, whole, name)
    if (layer := job.setting.layer) > vectors.depth:
        raise InputError(f"The vectors have no layer {layer}. Their last is {vectors.depth}.")
    stamp = job.stamp("vectors", str(layer) if vectors.depth else "")
    with artefacts.writing_matrix(job.output("vectors"), vectors.shape, stamp) as out:
        vectors.copy(layer, out)


def pick_layer(job: Job) -> None:
    """Give one layer of a forward pass its own path, without copying it where links work."""
    for name in ("vectors", "stamp"):
        source = Path(job.input("layers"), job.wildcards["layer"] + job.output(name).suffix)
        with artefacts.atomic(job.output(name)) as scratch:
            try:
                os.link(source, scratch)
            except OSError:
                shutil.copyfile(source, scratch)


def _specs(job: Job) -> tuple[TaskSpec, DomainSpec | None]:
    domain = job.params["domain"]
    return TaskSpec(**job.params["task"]), DomainSpec(**domain) if domain else None
