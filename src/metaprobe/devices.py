"""Choosing a torch device, and the fastest float32 product on it."""

import getpass
import logging
import os
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import torch
from filelock import FileLock, Timeout

logger = logging.getLogger(__name__)

# torch's float32 products go to MKL, which leaves AVX-512 unused on AMD processors. oneDNN, which
# torch also ships, uses it on any make, and is twice as fast there for wide layers.
ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512" and hasattr(
    torch.ops.mkldnn, "_linear_pointwise"
)

# glibc gives freed memory back to the system, to be faulted in again by the next batch, until it
# has once freed a larger block (of at most 32 MB). This one is never touched, so it is free.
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


def usable_gpus(granted: bool = False) -> int:
    """How many GPUs torch can use. Warn if there is one that it cannot, or one was `granted`."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if torch.cuda.is_available():
            return torch.cuda.device_count()
    complaints = " ".join(str(warning.message) for warning in caught)
    # torch complains only the first time. It can still count the GPUs through NVML after that.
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
def claim_device(gpus: int, granted: bool) -> Iterator[str]:
    """Yield the device for a job that may use `gpus` GPUs, and keep other jobs off it.

    `granted` says that a scheduler or the user reserved a GPU: warn if it is missing.
    """
    count = usable_gpus(granted) if gpus else 0
    if not count:
        yield "cpu"
        return
    # SLURM numbers each job's devices from 0, and has already kept the jobs apart.
    scope = os.environ.get("SLURM_JOB_ID", "local")
    folder = Path(tempfile.gettempdir(), f"metaprobe-{getpass.getuser()}", scope)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",")[:count] if visible else [str(index) for index in range(count)]
    with claim_slot(folder, names) as index:
        yield f"cuda:{index}"


@contextmanager
def claim_slot(folder: Path, names: list[str]) -> Iterator[int]:
    """Wait for one of the named locks, and yield its index. A killed job's lock frees itself."""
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
