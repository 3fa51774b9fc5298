"""One forward pass of a model over a dataset, as one job or in shards.

Vectors go to a store in the study's cache as they are made, so a job that is stopped goes on from
there, whatever the number of shards is then. At the end, they are copied into a matrix a layer.
"""

from collections.abc import Mapping
from contextlib import ExitStack
from itertools import chain, starmap
from pathlib import Path
from typing import Any

from metaprobe.data.dataset import Dataset
from metaprobe.encoders import extraction
from metaprobe.encoders.base import Encoder
from metaprobe.encoders.extraction import Notes
from metaprobe.encoders.fetching import fetch_model, how_to_fetch, is_complete
from metaprobe.encoders.files import is_model_file
from metaprobe.encoders.loading import load_encoder
from metaprobe.encoders.prefix_tree import in_shards
from metaprobe.encoders.resuming import StoredExamples, embed_lacking, keep_first_day
from metaprobe.encoders.spec import READING, ModelSpec
from metaprobe.encoders.trimming import check_trimming
from metaprobe.encoders.vector_store import VectorStore
from metaprobe.foundation.artefacts import Stamp, load_record, save_record, writing_matrix
from metaprobe.foundation.digests import file_digests
from metaprobe.foundation.errors import InputError, Note
from metaprobe.pipeline.job import Job
from metaprobe.pipeline.stages.sharing import Sharing, clear_up, maker_of, work_folder

Names = Mapping[tuple[str, int], str]  # of the matrices, by their sentence pooling and layer
Described = dict[str, Any]  # the part of a stamp's `info` that says how vectors were made


def embed(job: Job) -> None:
    """A whole pass, which takes its turn with those of related tasks, and serves them too."""
    dataset, layers = job.dataset(), _layers(job)
    encoder, described = _prepare_pass(job, dataset)
    sharing = Sharing(job, dataset, _stamp(job, described, "", layers[0]))
    with sharing.turn():
        examples = _stored_examples(job, dataset, described)
        sharing.copy_known(examples)
        notes = _embed(job, encoder, dataset, [examples, *sharing.for_others(encoder, examples)])
        job.notes += extraction.located(dataset, notes)
        _store_pass(job, examples, described, _widths(encoder, dataset, layers))


def embed_shard(job: Job) -> None:
    """Its record has all that `join_shards` would otherwise need the model for."""
    whole, layers = job.dataset(), _layers(job)
    encoder, described = _prepare_pass(job, whole)
    texts = [passage.text for passage in whole.passages]
    rows = in_shards(texts, int(job.wildcards["shards"]))[int(job.wildcards["shard"])]
    noted = {}
    if len(rows):
        dataset = whole.select(train=rows)
        examples = _stored_examples(job, dataset, described)
        Sharing(job, dataset, _stamp(job, described, "", layers[0])).copy_known(examples)
        notes = _embed(job, encoder, dataset, [examples])
        passages = zip(rows, dataset.passages, strict=True)
        noted = {str(row): notes[passage] for row, passage in passages if notes[passage]}
    record = {"described": described, "widths": _widths(encoder, whole, layers), "notes": noted}
    save_record(job.output("shard"), record, job.stamp("shard"))


def join_shards(job: Job) -> None:
    dataset, paths = job.dataset(), list(map(Path, job.inputs["shards"]))
    records, stamps = zip(*(load_record(path, "shard") for path in paths), strict=True)
    examples = _stored_examples(job, dataset, records[0]["described"])
    if any(map(len, examples.lacking())):
        for path in paths:
            path.unlink()
        raise InputError(
            f"Some of the shards' vectors are no longer in {examples.store.folder}. Run the study "
            "again, which embeds only those."
        )
    notes: Notes = {passage: [] for passage in dataset.passages}
    for row, listed in chain.from_iterable(record["notes"].items() for record in records):
        notes[dataset.passages[int(row)]] = list(starmap(Note, listed))
    job.notes += dict.fromkeys(Note(*note) for stamp in stamps for note in stamp.info["notes"])
    job.notes += extraction.located(dataset, notes)
    _store_pass(job, examples, records[0]["described"], records[0]["widths"])
    for path in set(paths[0].parent.glob("*.json")) - set(paths):  # of another number of shards
        path.unlink()


def embed_into(job: Job, names: Names) -> None:
    """Store a matrix under each name, without regard to other tasks."""
    dataset = job.dataset()
    encoder, described = _prepare(job, dataset, {pooling for pooling, _ in names})
    with ExitStack() as files:
        outputs = {}
        for (pooling, layer), name in names.items():
            shape = len(dataset), extraction.vector_width(encoder, dataset, layer)
            used = {"sentence_pooling": encoder.default_pooling if pooling == "auto" else pooling}
            stamp = _stamp(job, described | used, name, layer)
            matrix = writing_matrix(job.output("layers") / f"{name}.npy", shape, stamp)
            outputs[pooling, layer] = files.enter_context(matrix)
        job.notes += extraction.extract(encoder, dataset, outputs)  # the stamps share this list


def _layers(job: Job) -> list[int]:
    return list(map(int, job.wildcards["layers"].split("_")))


def _pooling(job: Job) -> str:
    return ModelSpec(**job.params["model"]).sentence_pooling


def _widths(encoder: Encoder, dataset: Dataset, layers: list[int]) -> list[int]:
    return [extraction.vector_width(encoder, dataset, layer) for layer in layers]


def _prepare(job: Job, dataset: Dataset, poolings: set[str]) -> tuple[Encoder, Described]:
    """The model, and what each matrix's stamp says of how it was made."""
    spec, described = recorded_model(job, dataset.prompt.chat or dataset.messages is not None)
    poolings = poolings if dataset.unit == "sentence" else set()
    encoder = load_encoder(spec, job.devices, job.params["random_seed"], "auto" in poolings)
    encoder.use_site(job.params.get("site", "residual"))
    described |= {"heads": encoder.heads} if encoder.site == "heads" else {}
    described |= {"dtype": encoder.dtype, "device": str(encoder.device), "reading": READING}
    described |= {"pair": "apart"} if extraction.is_apart(encoder, dataset) else {}
    described |= encoder.describe_chats(dataset.passages)
    pools_last = "last" in map(encoder.pooled_end, poolings)
    trimmed = job.info("examples").get("trimmed_cells", ())
    job.notes += check_trimming(encoder, dataset, trimmed, pools_last)
    return encoder, described


def _prepare_pass(job: Job, dataset: Dataset) -> tuple[Encoder, Described]:
    """The same for a task's pass, whose jobs may run on different days."""
    encoder, described = _prepare(job, dataset, {pooling := _pooling(job)})
    keep_first_day(encoder, dataset.passages, work_folder(job))
    job.notes += encoder.model_notes
    used = {"sentence_pooling": encoder.default_pooling if pooling == "auto" else pooling}
    return encoder, described | used | encoder.describe_chats(dataset.passages)


def _stamp(job: Job, described: Described, name: str, layer: int) -> Stamp:
    return job.stamp("vectors", f"{job.place.folder} {name}", layer=layer, **described)


def _stored_examples(job: Job, dataset: Dataset, described: Described) -> StoredExamples:
    store = VectorStore(work_folder(job) / maker_of(_stamp(job, described, "", 0)))
    apart, heads = "pair" in described, described.get("heads", 1)
    return StoredExamples(store, dataset, _layers(job), apart, heads)


def _embed(job: Job, encoder: Encoder, dataset: Dataset, wanted: list[StoredExamples]) -> Notes:
    """The first of those `wanted` is the dataset. Returns the notes on all its passages."""
    notes = embed_lacking(encoder, wanted, _pooling(job))
    copied = {passage for side in wanted[0].sides for passage in side.passages} - notes.keys()
    print(f"Embedded {len(notes)} texts, and copied the vectors of {len(copied)}.")
    return extraction.notes_by_example(encoder, dataset, notes)


def _store_pass(
    job: Job, examples: StoredExamples, described: Described, widths: list[int]
) -> None:
    """One layer is held at a time."""
    for layer, width in zip(layers := _layers(job), widths, strict=True):
        path, shape = job.output("layers") / f"{layer}.npy", (len(examples.keys[0]), width)
        with writing_matrix(path, shape, _stamp(job, described, str(layer), layer)) as out:
            examples.copy(layer, out)
    clear_up(job, layers)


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
