"""One forward pass of a model over a dataset."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from metaprobe.artefacts import load_record, writing_matrix
from metaprobe.data.dataset import Dataset
from metaprobe.digests import file_digests
from metaprobe.encoders.base import Encoder
from metaprobe.encoders.extraction import extract, load_encoder, vector_width
from metaprobe.encoders.files import fetch_model, how_to_fetch, is_complete, module_files
from metaprobe.encoders.spec import ModelSpec
from metaprobe.errors import InputError, Note, places
from metaprobe.pipeline.job import Job


def embed(job: Job) -> None:
    pooling = ModelSpec(**job.params["model"]).sentence_pooling
    embed_into(job, {(pooling, int(layer)): layer for layer in job.wildcards["layers"].split("_")})


def embed_into(job: Job, names: Mapping[tuple[str, int], str]) -> None:
    """Store a matrix under each name, for its sentence pooling and layer."""
    dataset, (spec, provenance) = job.dataset(), _recorded_model(job)
    poolings = {pooling for pooling, _ in names} if dataset.unit == "sentence" else set()
    encoder = load_encoder(spec, job.device, job.params["random_seed"], "auto" in poolings)
    provenance |= {"dtype": encoder.dtype, "device": job.device}
    if any(map(encoder.pools_last_token, poolings)):
        job.notes += _trimming_notes(encoder, dataset, job.info("examples").get("trimmed", {}))
    with ExitStack() as files:
        outputs = {}
        for (pooling, layer), name in names.items():
            part = f"{job.wildcards['model']} {name}"
            used = encoder.default_pooling if pooling == "auto" else pooling
            stamp = job.stamp("vectors", part, layer=layer, sentence_pooling=used, **provenance)
            shape = len(dataset), vector_width(encoder, dataset, layer)
            path = job.output("layers") / f"{name}.npy"
            outputs[pooling, layer] = files.enter_context(writing_matrix(path, shape, stamp))
        job.notes += extract(encoder, dataset, outputs)  # the stamps share this list


def _recorded_model(job: Job) -> tuple[ModelSpec, dict[str, Any]]:
    """The very model that `fetch_model` recorded, on this machine; and what identifies it."""
    record, stamp = load_record(job.input("model"), "model")
    spec, local = ModelSpec(**job.params["model"]), record["local"]
    if file_digests(spec.local_files, job.study_folder) != record["sha256"]:
        raise InputError(
            f"The files of {spec.source or spec.weights} have changed since this run began. "
            "Run the study again."
        )
    revision = local.get("revision")
    if not is_complete(local, stamp.info.get("files", [])):
        try:
            local = fetch_model(spec.model_copy(update={"revision": revision}))
        except InputError as error:
            raise InputError(
                f"Files of {spec.source or spec.weights} are missing from the cache, and this job "
                f"could not fetch them again. {how_to_fetch(spec, revision)}\n{error}"
            ) from error
    modules = module_files(Path(spec.source)) if spec.source else []
    provenance = {"revision": revision, "sha256": record["sha256"]}
    provenance["module_sha256"] = file_digests(modules, job.study_folder)
    return spec.model_copy(update=local), provenance


def _trimming_notes(
    encoder: Encoder, dataset: Dataset, trimmed: Mapping[str, tuple[int, int]]
) -> list[Note]:
    """A note for each ending that was trimmed from texts, if the model would have seen it."""
    notes = []
    for ending, (row, count) in trimmed.items():
        text = dataset.columns["texts"][row]
        if encoder.tells_apart(text, text + ending):
            detail = (
                f"{places(dataset.origins[row], count)}: {ending!r} was trimmed from the text's "
                "end, which changes the last token, the one that is pooled. To keep it, set the "
                "task's `strip: false`"
            )
            notes.append(Note("trimmed", detail))
    return notes
