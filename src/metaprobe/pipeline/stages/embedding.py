"""One forward pass of a model over a dataset."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from metaprobe.data.dataset import Dataset
from metaprobe.encoders import extraction
from metaprobe.encoders.base import Encoder
from metaprobe.encoders.extraction import Outputs, Request
from metaprobe.encoders.fetching import fetch_model, how_to_fetch, is_complete
from metaprobe.encoders.files import is_model_file
from metaprobe.encoders.loading import load_encoder
from metaprobe.encoders.spec import READING, ModelSpec
from metaprobe.encoders.trimming import check_trimming
from metaprobe.foundation.artefacts import Stamp, load_record, writing_matrix
from metaprobe.foundation.digests import file_digests
from metaprobe.foundation.errors import InputError
from metaprobe.pipeline.job import Job
from metaprobe.pipeline.stages.sharing import Sharing

Names = Mapping[tuple[str, int], str]  # of the matrices, by their sentence pooling and layer


def embed(job: Job) -> None:
    pooling = ModelSpec(**job.params["model"]).sentence_pooling
    names: Names = {(pooling, int(layer)): layer for layer in job.wildcards["layers"].split("_")}
    dataset = job.dataset()
    encoder, stamps = _prepare(job, dataset, names)
    stamp = next(iter(stamps.values()))
    sharing = Sharing(job, dataset, stamp)
    with sharing.turn(), _matrices(job, encoder, dataset, names, stamps) as outputs:
        known = [sharing.copy_known(layer, out) for (_, layer), out in outputs.items()]
        missing = np.flatnonzero(~np.all(known, axis=0))
        with sharing.for_others(encoder, missing, pooling, stamp) as requests:
            notes = extraction.fill(encoder, [Request(dataset, outputs, missing), *requests])
        copied = {p: row for row, p in enumerate(dataset.passages) if p not in notes}
        print(f"Embedded {len(notes)} texts, and copied the vectors of {len(copied)}.")
        notes |= {
            p: extraction.notes_without_pass(encoder, dataset, row) for p, row in copied.items()
        }
        # The stamps share this list.
        job.notes += [*encoder.model_notes, *extraction.located(dataset, notes)]


def embed_into(job: Job, names: Names) -> None:
    """Store a matrix under each name, without regard to other tasks."""
    dataset = job.dataset()
    encoder, stamps = _prepare(job, dataset, names)
    with _matrices(job, encoder, dataset, names, stamps) as outputs:
        job.notes += extraction.extract(encoder, dataset, outputs)


def _prepare(job: Job, dataset: Dataset, names: Names) -> tuple[Encoder, dict[str, Stamp]]:
    """The model, and the stamp of each matrix by its name."""
    spec, provenance = recorded_model(job, dataset.prompt.chat or dataset.messages is not None)
    poolings = {pooling for pooling, _ in names} if dataset.unit == "sentence" else set()
    encoder = load_encoder(spec, job.devices, job.params["random_seed"], "auto" in poolings)
    encoder.use_site(job.params.get("site", "residual"))
    provenance |= {"heads": encoder.heads} if encoder.site == "heads" else {}
    provenance |= {"dtype": encoder.dtype, "device": str(encoder.device), "reading": READING}
    provenance |= {"pair": "apart"} if extraction.is_apart(encoder, dataset) else {}
    provenance |= encoder.describe_chats(dataset.passages)
    pools_last = "last" in map(encoder.pooled_end, poolings)
    trimmed = job.info("examples").get("trimmed_cells", ())
    job.notes += check_trimming(encoder, dataset, trimmed, pools_last)
    stamps = {}
    for (pooling, layer), name in names.items():
        part = f"{job.place.folder} {name}"
        used = encoder.default_pooling if pooling == "auto" else pooling
        stamps[name] = job.stamp("vectors", part, layer=layer, sentence_pooling=used, **provenance)
    return encoder, stamps


@contextmanager
def _matrices(
    job: Job, encoder: Encoder, dataset: Dataset, names: Names, stamps: Mapping[str, Stamp]
) -> Iterator[Outputs]:
    with ExitStack() as files:
        outputs = {}
        for (pooling, layer), name in names.items():
            shape = len(dataset), extraction.vector_width(encoder, dataset, layer)
            matrix = writing_matrix(job.output("layers") / f"{name}.npy", shape, stamps[name])
            outputs[pooling, layer] = files.enter_context(matrix)
        yield outputs


def recorded_model(job: Job, for_chat: bool) -> tuple[ModelSpec, dict[str, Any]]:
    """The very model that `fetch_model` recorded, on this machine; and what identifies it."""
    record, stamp = load_record(job.input("model"), "model")
    spec, local = ModelSpec(**job.params["model"]), record["local"]
    checksums = {path: own for path, own in record["sha256"].items() if is_model_file(path)}
    if file_digests(spec.local_files, job.study_folder) != checksums:
        raise InputError(
            f"The files of {spec.source or spec.weights} have changed since this run began. "
            "Run the study again."
        )
    revision, base = local.get("revision"), Path(local.get("base", "")).name or None
    template = Path(local.get("source", ""), "chat_template.jinja")
    may_lack_template = for_chat and not template.exists()
    if may_lack_template or not is_complete(local, stamp.info.get("files", [])):
        try:
            commits = {"revision": revision, "code_revision": local.get("code_revision")}
            local = fetch_model(spec.model_copy(update=commits))
        except InputError as error:
            raise InputError(
                f"Files of {spec.source or spec.weights} are missing from the cache, and this job "
                f"could not fetch them again. {how_to_fetch(spec, revision)}\n{error}"
            ) from error
        if base and Path(local["base"]).name != base:
            raise InputError(
                f"The base model of {spec.source} has changed on the hub since this study fetched "
                f"it. Download its commit {base}, or delete {job.input('model')} to start afresh."
            )
    provenance = {"revision": revision, "base": base, "sha256": checksums}
    return spec.model_copy(update=local), provenance | {"module_sha256": job.checksums}
