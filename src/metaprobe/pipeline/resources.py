"""Threads, memory and time for a job, from the size of its work.

The rates are cautious, and a request is for twice the time that they give. Memory is the host's.
Both memory and time double with each retry.
"""

import logging
import math
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from metaprobe.data.catalogue import TASKS
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.artefacts import stored_stamp
from metaprobe.foundation.digests import file_identity, remembered
from metaprobe.foundation.errors import InputError
from metaprobe.foundation.places import READY
from metaprobe.foundation.schema import changed
from metaprobe.pipeline.subjects import Subjects

MAX_THREADS = 8
PYTHON, NUMBA, TORCH = 550, 700, 900  # MB that a job holds before it touches any data
CUDA = 2500  # MB of host memory for CUDA's context and libraries: an allowance, not a measurement
_FLOPS_A_MINUTE = 60 * 10e9  # on one thread of a CPU
# FLOP/s on a GPU: a fifth to a tenth of what an A100 is rated at; and less for small networks.
HALF_PRECISION_RATE, FLOAT32_RATE, TRAINING_RATE = 30e12, 4e12, 1e12
DISK_RATE = 50  # MB of vectors that are read, written and checked in a second
READ_TO_PLAN = 5e6  # bytes. The size of a task's files is too poor a guide beyond these

logger = logging.getLogger(__name__)


class Work(NamedTuple):
    megabytes: float = PYTHON
    flops: float = 1e9
    serial_seconds: float = 0  # of further work, which more threads would not shorten
    gpu_rate: float = 0  # the FLOP/s of its `flops` on a GPU, if one would do them

    @property
    def threads(self) -> int:
        return min(MAX_THREADS, 1 + int(self.flops / _FLOPS_A_MINUTE))

    def mem_mb(self, attempt: int) -> int:
        return int(1.3 * self.megabytes * 2 ** (attempt - 1))

    def minutes(self, has_gpu: bool) -> float:
        """The time that its `flops` take."""
        if has_gpu and self.gpu_rate:
            return self.flops / self.gpu_rate / 60
        return self.flops / _FLOPS_A_MINUTE / self.threads

    def runtime(self, attempt: int, has_gpu: bool = False) -> int:
        minutes = 2 * self.minutes(has_gpu) + 3 * self.serial_seconds / 60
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
    def texts_mb(self) -> float:
        """The examples as Python holds them, with the place of every word."""
        return self.examples / 200 + 2e-4 * self.tokens

    @property
    def reading_seconds(self) -> float:
        return 3e-6 * self.tokens

    def share(self, fraction: float) -> "Size":
        """The size of this fraction of the examples."""
        train, test, tokens = (math.ceil(count * fraction) for count in self[:3])
        return self._replace(train=train, test=test, tokens=tokens)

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


def size_of(study: Subjects, task: str, model: str = READY, must_read: bool = False) -> Size:
    """Measured once the task has been read; until then, from the catalogue or the files' sizes.

    The user's texts are read for the purpose if their files are large, or if it `must_read` them.
    """
    size, spec = stored_size(study.examples(task)), study.task(task)
    n_bytes = sum(Path(path).stat().st_size for path in spec.files)
    if spec.train and not study.is_ready(task) and (must_read or n_bytes > READ_TO_PLAN):
        key = [changed(spec), *map(file_identity, spec.files)]
        counts = remembered(study.folder, key, _read_size, task, spec)
        size = Size(*counts) if counts else size
    if not size and task in TASKS and not spec.train:
        train, test = TASKS[task].sizes
        tokens = (25 if TASKS[task].corpus else 8) * (train + test)
        size = Size(train, test, tokens, 2 if TASKS[task].unit == "span_pair" else 1)
    if not size:
        n_bytes = n_bytes or 2_000_000
        rows = n_bytes // (4096 if study.is_ready(task) else 500 if not spec.train else 50)
        size = Size(rows, rows // 4, n_bytes // 4)
    return size if model == READY else size._replace(width=study.shape(model).width * size.targets)


def _read_size(task: str, spec: TaskSpec) -> Size | None:
    from loky import ProcessPoolExecutor

    logger.warning("Reading %s, once, to plan the work on it.", spec.train)
    with ProcessPoolExecutor(1) as elsewhere:  # Snakemake should not hold the examples
        return elsewhere.submit(_size_when_read, task, spec).result()


def _size_when_read(task: str, spec: TaskSpec) -> Size | None:
    """None if the files cannot be read, which the job that reads them will report."""
    from metaprobe.data.tasks import read_examples

    with suppress(InputError):
        whole = Size(**read_examples(task, spec, Path(), 0, None).size)
        test = whole.test or round(whole.train * spec.test_fraction)
        train = min(whole.examples - test, spec.max_train or whole.examples)
        test = min(test, (spec.max_test or test) * (1 + len(spec.tests)))
        return whole.share((train + test) / whole.examples)._replace(train=train, test=test)
    return None
