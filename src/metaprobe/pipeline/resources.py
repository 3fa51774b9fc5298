"""Threads, memory and time for a job, from the size of its work.

The times are for CPUs of about 10 GFLOP/s a thread, so they are generous for a GPU. Memory is the
host's. Both memory and time double with each retry.
"""

from pathlib import Path
from typing import NamedTuple

from metaprobe.data.catalogue import TASKS
from metaprobe.foundation.artefacts import stored_stamp
from metaprobe.foundation.places import READY
from metaprobe.pipeline.subjects import Subjects

MAX_THREADS = 8
PYTHON, NUMBA, TORCH = 550, 700, 900  # MB that a job holds before it touches any data
CUDA = 2500  # MB of host memory for CUDA's context and libraries: an allowance, not a measurement
_FLOPS_A_MINUTE = 60 * 10e9


class Work(NamedTuple):
    megabytes: float = PYTHON
    flops: float = 1e9
    serial_seconds: float = 0  # of further work, which more threads would not shorten

    @property
    def threads(self) -> int:
        return min(MAX_THREADS, 1 + int(self.flops / _FLOPS_A_MINUTE))

    def mem_mb(self, attempt: int) -> int:
        return int(1.3 * self.megabytes * 2 ** (attempt - 1))

    def runtime(self, attempt: int) -> int:
        minutes = 2 * self.flops / _FLOPS_A_MINUTE / self.threads + 3 * self.serial_seconds / 60
        return int((10 + minutes) * 2 ** (attempt - 1))


class Size(NamedTuple):
    """What the work on a task grows with. The fields are those of `Dataset.size`."""

    train: int
    test: int
    tokens: int  # in the distinct sentences
    targets: int = 2  # vectors side by side in an example
    width: int = 1024  # of one vector

    @property
    def examples(self) -> int:
        return self.train + self.test

    @property
    def numbers(self) -> int:
        """How many numbers all the examples' vectors hold."""
        return self.examples * self.width

    @property
    def vectors_mb(self) -> float:
        return 4e-6 * self.numbers

    @property
    def gram_mb(self) -> float:
        """The matrices of inner products that the geometry keeps."""
        return min(1200, 24e-6 * self.train**2)

    @property
    def hull_work(self) -> Work:
        """Solving for the distances between the hulls of the training examples."""
        return Work(NUMBA + 8 * self.vectors_mb + self.gram_mb, 8 * self.train**2 * self.width)


def stored_size(examples: str) -> Size | None:
    stamp = stored_stamp(examples)
    return Size(**stamp.info["size"]) if stamp else None


def size_of(study: Subjects, task: str, model: str = READY) -> Size:
    """Measured once the task has been read; until then, from the catalogue or the files' sizes."""
    size, spec = stored_size(study.examples(task)), study.task(task)
    if not size and task in TASKS and not spec.train:
        train, test = TASKS[task].sizes
        tokens = (25 if TASKS[task].corpus else 8) * (train + test)
        size = Size(train, test, tokens, 2 if TASKS[task].unit == "span_pair" else 1)
    if not size:
        n_bytes = sum(Path(path).stat().st_size for path in spec.files) or 2_000_000
        rows = n_bytes // (4096 if study.is_ready(task) else 500 if not spec.train else 50)
        size = Size(rows, rows // 4, n_bytes // 4)
    return size if model == READY else size._replace(width=study.shape(model).width * size.targets)
