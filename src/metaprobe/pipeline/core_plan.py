"""The plans of the stages that every study has: fetching, reading, embedding and reporting."""

from functools import cache, cached_property
from pathlib import Path

from metaprobe.data.mirror import departures
from metaprobe.data.prompts import Prompt
from metaprobe.encoders.spec import BATCH_TOKENS
from metaprobe.encoders.vector_store import PART_BYTES
from metaprobe.foundation.artefacts import stored_stamp
from metaprobe.foundation.places import READY, Place
from metaprobe.foundation.schema import changed
from metaprobe.pipeline.analysis import Analysis, Files, JobPlan, stage
from metaprobe.pipeline.resources import (
    DISK_RATE,
    FLOAT32_RATE,
    HALF_PRECISION_RATE,
    NUMBA,
    TORCH,
    Size,
    Work,
    size_of,
)

EMBEDDING_VERSION = 1
_MODEL_FILES = {"source", "base", "revision", "options", "weights"}
_MODEL_FILES |= {"trust_remote_code", "code_revision"}
_departures = cache(departures)  # it reads the corpus, and a job's plan is asked for several times


def _stored_bytes(record: str) -> int:
    """The size of a fetched model's files, which shows the weights that its shape does not."""
    stamp = stored_stamp(record)
    paths = map(Path, stamp.info.get("files", ()) if stamp else ())
    return sum(p.stat().st_size for p in paths if p.suffix == ".safetensors" and p.exists())


def plan_embedding(
    plan: Analysis, place: Place, size: Size, outputs: int, more_mb: float = 0
) -> JobPlan:
    """One forward pass that holds `outputs` matrices of vectors at once, and `more_mb`."""
    study, model = plan.study, place.model
    depth, width = study.shape(model)
    weights = 12 * depth * width**2
    batch = 48e-6 * BATCH_TOKENS["cpu"] * depth * width  # a GPU's batches stay on the GPU
    # Loading can hold a weight twice: as its file has it, and in the format that is used.
    precision = study.model(model).precision
    in_use = 4 if precision == "float32" else 2
    numbers = max(weights + 50_000 * width, _stored_bytes(study.record(model)) / 3)
    loaded, working = 1e-6 * in_use * numbers, batch + outputs * size.vectors_mb + more_mb
    held = loaded + max(loaded, working) + size.texts_mb
    seed = plan.seed if place.untrained else None
    rate = FLOAT32_RATE if precision == "float32" else HALF_PRECISION_RATE
    return JobPlan(
        {"model": changed(study.model(model)), "random_seed": seed},
        Work(plan.torch_mb + held, 3 * weights * size.tokens, gpu_rate=rate),
    )


class CorePlan(Analysis):
    jobs_package = "metaprobe.pipeline.stages"

    @cached_property
    def fetched_models(self) -> list[str]:
        used = [setting.model for setting in self.study.settings()]
        used += [model for plan in self.plans.values() for model in plan.models()]
        return sorted(set(used) - {READY})

    def targets(self) -> Files:
        study = self.study
        records = list(map(study.record, self.fetched_models))
        return {
            "downloads": study.corpus_folders(study.tasks) + records,
            "examples": list(map(study.examples, study.tasks)),
            "embeddings": study.paths(self.plans.embedded, "vectors.npy"),
            "tables": self.table_files(*self.plans.tables),
            "report": [f"{study.folder}/report.html"],
        }

    @stage(version=1, module="data")
    def fetch_corpus(self, corpus: str) -> JobPlan:
        return JobPlan({"departures": _departures(corpus)})

    @stage(version=1, module="data")
    def fetch_model(self, place: Place) -> JobPlan:
        return JobPlan({"model": changed(self.study.model(place.model), _MODEL_FILES)})

    @stage(version=1, module="data")
    def read_task(self, task: str) -> JobPlan:
        study, size = self.study, size_of(self.study, task)
        spec, domain = study.task(task), study.domain(study.domain_of(task))
        seed = self.seed if study.is_sampled(task) else None  # so that a new seed embeds nothing
        held = 2 * size.texts_mb + (4 * size.vectors_mb if study.is_ready(task) else 0)
        read = changed(spec, set(type(spec).model_fields) - {"answers", "description"})
        if names := spec.answer_columns:  # of the answers, only the columns that they name are read
            read["answers"] = {name: f"{{{name}}}" for name in sorted(names)}
        parameters = {"seed": seed, "task": read, "domain": changed(domain)}
        return JobPlan(parameters, Work(NUMBA + held, serial_seconds=4 * size.reading_seconds))

    @stage(version=1, module="data")
    def ready_vectors(self, task: str, **_: object) -> JobPlan:
        return self.read_task(task)

    # These three store the same vectors, so they have the same parameters and version.
    @stage(version=EMBEDDING_VERSION, module="embedding")
    def embed(self, task: str, place: Place, layers: str) -> JobPlan:
        return self.embed_shard(task, place, layers, "0", "1")

    @stage(version=EMBEDDING_VERSION, module="embedding")
    def embed_shard(self, task: str, place: Place, layers: str, shard: str, shards: str) -> JobPlan:
        whole = size_of(self.study, task, place.model)
        size, count = whole.share(1 / int(shards)), len(layers.split("_"))
        # Vectors wait to be stored, and every shard opens all the examples to find its own.
        waiting = 2 * min(1e-6 * PART_BYTES, count * size.vectors_mb)
        parameters, work = plan_embedding(self, place, size, 2, waiting)
        work = work._replace(
            megabytes=work.megabytes + whole.texts_mb - size.texts_mb,
            serial_seconds=count * size.vectors_mb / DISK_RATE + whole.reading_seconds,
        )
        prompt = changed(self.study.task(task), set(Prompt._fields))
        others = {"prompt": prompt, "site": place.site != "residual" and place.site}
        return JobPlan({**parameters, **{key: v for key, v in others.items() if v}}, work)

    @stage(version=EMBEDDING_VERSION, module="embedding")
    def join_shards(self, task: str, place: Place, layers: str) -> JobPlan:
        size = size_of(self.study, task, place.model)
        seconds = len(layers.split("_")) * size.vectors_mb / DISK_RATE + size.reading_seconds
        work = Work(TORCH + size.texts_mb + 2 * size.vectors_mb, serial_seconds=seconds)
        return JobPlan(self.embed(task, place, layers).parameters, work)

    @stage(version=1, module="data")
    def pick_layer(self, **_: object) -> JobPlan:
        return JobPlan()

    @stage(version=1, module="reporting")
    def list_results(self) -> JobPlan:
        return JobPlan({"results": self.plans.results})

    @stage(version=8, module="reporting")
    def write_report(self) -> JobPlan:
        shown = {key: value for key, value in changed(self.study.config).items() if value != {}}
        return JobPlan({"config": shown}, Work(2 * NUMBA + 20 * len(self.study.settings()), 1e11))
