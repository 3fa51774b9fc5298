"""Threads, memory and time for each job, from the size of its work.

The times are for CPUs of about 10 GFLOP/s a thread, so they are generous for a GPU. Memory is the
host's. Both memory and time grow with each retry.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from metaprobe.artefacts import stored_stamp
from metaprobe.data.catalogue import DOMAINS, TASKS
from metaprobe.encoders.spec import BATCH_TOKENS
from metaprobe.pipeline.plan import READY, Study

MAX_THREADS = 8
_FLOPS_A_MINUTE = 60 * 10e9
_PYTHON, _NUMBA, _TORCH = 400, 700, 900  # MB that a job holds before it touches any data
_CUDA = 2500  # MB of host memory for CUDA's context and libraries: an allowance, not a measurement


class Work(NamedTuple):
    megabytes: float
    flops: float

    @property
    def threads(self) -> int:
        return min(MAX_THREADS, 1 + int(self.flops / _FLOPS_A_MINUTE))

    def mem_mb(self, attempt: int) -> int:
        return int(1.3 * self.megabytes * 2 ** (attempt - 1))

    def runtime(self, attempt: int) -> int:
        return int((10 + 2 * self.flops / _FLOPS_A_MINUTE / self.threads) * 2 ** (attempt - 1))


class Size(NamedTuple):
    train: int
    test: int
    tokens: int  # in the distinct sentences
    targets: int = 2  # vectors side by side in an example
    width: int = 1024  # of ready vectors


def estimate(study: Study, stage: str, wildcards: Mapping[str, str], gpus: bool = True) -> Work:
    """`gpus` says whether the jobs that declare a GPU may get one."""
    torch = _TORCH + _CUDA * gpus
    config, model = study.config, wildcards.get("model", READY)
    size = _task_size(study, wildcards["task"]) if "task" in wildcards else _domains_size(study)
    depth, hidden = (0, size.width) if model == READY else study.shape(model)
    width = hidden * (1 if model == READY else size.targets)
    n, queries = size.train + size.test, study.n_points + size.test
    vectors = 4e-6 * n * width
    k = config.metaprobe.k
    lesson = 8e-6 * k * (14 + 6 * k)  # MB of features a point
    gram = min(1200, 24e-6 * size.train**2)

    match stage:
        case "embed" | "embed_domains":
            weights = 12 * depth * hidden**2
            outputs = len(wildcards["layers"].split("_")) if stage == "embed" else 3 * (depth + 1)
            # A batch's states come back to the host, and a GPU's batches are the larger.
            batch = 24e-6 * BATCH_TOKENS["cuda" if gpus else "cpu"] * depth * hidden
            loaded = 8e-6 * (weights + 50_000 * hidden) + batch
            return Work(torch + loaded + outputs * vectors + n / 200, 3 * weights * size.tokens)
        case "cluster":
            fences = min(512, size.train / 60)
            return Work(_NUMBA + 8 * vectors + gram + fences, 8 * size.train**2 * width)
        case "train_ensemble" | "vote":
            shards = study.ensemble_shards
            costs = [sum(member.n_weights(width, 50) for member in shard) for shard in shards]
            if stage == "vote":
                held = 8e-6 * max(costs) + 16e-6 * queries * (width + sum(map(len, shards)))
                return Work(torch + vectors + held, 2 * sum(costs) * queries)
            own = costs[int(wildcards["shard"])]
            flops = 6 * own * size.train * config.ensemble.epochs
            return Work(torch + 2 * vectors + 16e-6 * own, flops)
        case "extract_features":
            share = queries / study.feature_shards
            held = min(550, 8e-6 * share * size.train) + share * (3 * lesson + 32e-6 * width)
            return Work(_NUMBA + 4 * vectors + gram + held, share * size.train * 3e4)
        case "fit_baselines":
            return Work(_NUMBA + 7 * vectors, 2e4 * size.train * width)
        case "test_low_data":
            draws = config.low_data.draws * len(config.low_data.percents)
            return Work(_NUMBA + 4 * vectors + gram / 10, draws * size.test * size.train * 3e3)
        case "probe_controls":
            probes = config.controls.seeds + 3  # the linear probe's search costs about three MLPs
            return Work(torch + 10 * vectors + n / 100, 3e5 * probes * n * width)
        case "probe_domains":
            runs = config.ambiguity.folds * config.ambiguity.repeats
            return Work(torch + 5 * (depth + 1) * vectors, 2e4 * runs * (depth + 1) * n * width)
        case "evaluate":
            return Work(_NUMBA + 4 * vectors + 5 * queries * lesson, 1e6 * queries)
        case "train_metaprobe":
            return Work(_NUMBA + 5 * queries * lesson, 1e6 * queries)
        case "transfer_paper" | "transfer_robust":
            points = len(study.sources) * (study.n_points + 5000)
            return Work(_NUMBA + 4 * points * lesson, 1e7 * points)
        case "read_task" | "ready_vectors" | "sample_points":
            return Work(_PYTHON + n / 200 + 4 * vectors * study.is_ready(wildcards["task"]), 1e9)
        case "tabulate" | "write_report":
            return Work(2 * _NUMBA + 20 * len(study.settings()) + n / 5, 1e11)
    return Work(_PYTHON, 1e9)


def _task_size(study: Study, task: str) -> Size:
    """Measured once the task has been read; until then, from the catalogue or the files' sizes."""
    if known := _stored_size(Path(study.folder, "tasks", task, "examples.parquet")):
        return known
    spec = study.task(task)
    if task in TASKS and not spec.train:
        train, test = TASKS[task].sizes
        return Size(train, test, 25 * (train + test), 2 if TASKS[task].unit == "span_pair" else 1)
    n_bytes = sum(Path(path).stat().st_size for path in spec.files) or 2_000_000
    rows = n_bytes // (4096 if study.is_ready(task) else 500 if not spec.train else 50)
    return Size(rows, rows // 4, n_bytes // 4)


def _domains_size(study: Study) -> Size:
    rows = sum(DOMAINS[d].size if d in DOMAINS else 3000 for d in study.config.ambiguity.domains)
    return _stored_size(Path(study.folder, "ambiguity/sentences.parquet")) or Size(
        rows, 0, 20 * rows, 1
    )


def _stored_size(path: Path) -> Size | None:
    stamp = stored_stamp(path)
    return Size(**stamp.info["size"]) if stamp else None
