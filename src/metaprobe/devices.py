"""Choosing and reserving a torch device, and the fastest float32 matrix product on it."""

import getpass
import logging
import os
import tempfile
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

logger = logging.getLogger(__name__)

# torch computes float32 products with MKL, which does not use AVX-512 on AMD processors. oneDNN,
# which torch also ships, uses it on any processor, and is twice as fast on AMD's for wide layers.
ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512" and hasattr(
    torch.ops.mkldnn, "_linear_pointwise"
)

# glibc returns freed memory to the system, so every batch would fault it in again. Freeing one
# larger block (of at most 32 MB) stops that. This block is never written to, so it costs nothing.
torch.empty(31 * 2**20, dtype=torch.uint8)


def linear(
    inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None
) -> torch.Tensor:
    """`inputs @ weight.T + bias`, without autograd."""
    if ONEDNN and inputs.is_cpu and inputs.dtype == weight.dtype == torch.float32:
        return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return torch.nn.functional.linear(inputs, weight, bias)


def choose_device(device: str | None) -> torch.device:
    return torch.device(device or ("cuda" if usable_gpus() else "cpu"))


def choose_devices(given: str | Sequence[str] | None) -> list[torch.device]:
    """The devices that a model may spread over. By default, those are all the GPUs."""
    if not given:
        given = [f"cuda:{index}" for index in range(usable_gpus())] or "cpu"
    names: Any = given if isinstance(given, list | tuple) else [given]
    return list(map(torch.device, names))


def usable_gpus(granted: bool = False) -> int:
    """How many GPUs torch can use.

    If there are none, this warns in two cases: the machine has a GPU that torch cannot use, or
    `granted` says that a GPU was reserved for this job.
    """
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if torch.cuda.is_available():
            return torch.cuda.device_count()
    complaints = " ".join(str(warning.message) for warning in caught)
    # torch warns only the first time. After that, its count through NVML still reveals the GPU.
    if complaints or (torch.version.cuda and torch.cuda.device_count()):
        _warn_once(
            f"torch {torch.__version__} cannot use this machine's GPU, so the work runs on the "
            f"CPU. It was built for CUDA {torch.version.cuda}, and the usual cause is an older "
            "NVIDIA driver: `nvidia-smi` shows the newest CUDA that the driver allows. Install a "
            f"build of torch for that version, or update the driver. {complaints}".strip()
        )
    elif granted:
        remedy = (
            "Check that `nvidia-smi` lists one in the job, and CUDA_VISIBLE_DEVICES"
            if torch.version.cuda
            else "Install a CUDA build of torch"
        )
        logger.warning(
            "This job was granted a GPU, but torch %s finds none, so it runs on the CPU. "
            "%s, or pass --resources gpu=0.",
            torch.__version__,
            remedy,
        )
    return 0


@cache
def _warn_once(message: str) -> None:
    logger.warning(message)


@contextmanager
def claim_devices(gpus: int, granted: bool) -> Iterator[list[str]]:
    """Yield the devices for a job that may use `gpus` GPUs, and keep other jobs off them.

    `granted` says that a scheduler or the user reserved a GPU: warn if it is missing.
    """
    count = usable_gpus(granted) if gpus else 0
    if not count:
        yield ["cpu"]
        return
    # SLURM numbers each job's devices from 0, and has already kept the jobs apart.
    scope = os.environ.get("SLURM_JOB_ID", "local")
    folder = Path(tempfile.gettempdir(), f"metaprobe-{getpass.getuser()}", scope)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",")[:count] if visible else [str(index) for index in range(count)]
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        with FileLock(folder / "queue"):  # or two jobs could each hold half of what both need
            slots = [held.enter_context(claim_slot(folder, names)) for _ in names[:gpus]]
        yield [f"cuda:{index}" for index in slots]


@contextmanager
def claim_slot(folder: Path, names: list[str]) -> Iterator[int]:
    """Wait until one of the named locks is free, hold it, and yield its index.

    The operating system releases the lock of a job that is killed.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        while True:
            for index, name in enumerate(names):
                try:
                    held.enter_context(FileLock(folder / f"{name}.lock", timeout=0))
                except Timeout:
                    continue
                yield index
                return
            time.sleep(0.5)
