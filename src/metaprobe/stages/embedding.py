"""One forward pass over a task or over the ambiguity domains."""

from collections.abc import Mapping
from contextlib import ExitStack

from metaprobe.artefacts import load_record, writing_matrix
from metaprobe.encoders.extraction import extract, load_encoder, vector_width
from metaprobe.encoders.spec import ModelSpec
from metaprobe.stages.job import Job


def embed(job: Job) -> None:
    pooling = ModelSpec(**job.params["model"]).sentence_pooling
    _embed(job, {(pooling, int(layer)): layer for layer in job.wildcards["layers"].split("_")})


def embed_domains(job: Job) -> None:
    keys = (
        (pooling, layer) for pooling in job.params["poolings"] for layer in job.params["layers"]
    )
    _embed(job, {key: "{}-{}".format(*key) for key in keys})


def _embed(job: Job, names: Mapping[tuple[str, int], str]) -> None:
    examples = job.dataset().examples
    record, _ = load_record(job.input("model"), "model")
    spec, seed = ModelSpec(**job.params["model"]), job.params["random_seed"]
    encoder = load_encoder(spec.model_copy(update=record["local"]), job.device, seed)
    shape = len(examples), vector_width(encoder, examples)
    provenance = {"revision": record["local"].get("revision"), "sha256": record["sha256"]}
    with ExitStack() as files:
        outputs = {}
        for (pooling, layer), name in names.items():
            part = f"{job.wildcards['model']} {name}"
            used = encoder.default_pooling if pooling == "auto" else pooling
            stamp = job.stamp("vectors", part, layer=layer, sentence_pooling=used, **provenance)
            path = job.output("layers") / f"{name}.npy"
            outputs[pooling, layer] = files.enter_context(writing_matrix(path, shape, stamp))
        job.notes += extract(encoder, examples, outputs)  # the stamps share this list
