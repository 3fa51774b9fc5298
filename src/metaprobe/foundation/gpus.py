"""Choosing among a machine's GPUs, and keeping a study's jobs off one another's."""

import getpass
import logging
import os
import tempfile
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from filelock import FileLock, Timeout

from metaprobe.foundation.errors import InputError
from metaprobe.foundation.progress import forecasts

LEAST_FREE = 2**30  # bytes: with less, CUDA can hardly start

logger = logging.getLogger(__name__)


class Gpu(NamedTuple):
    number: int
    free: int  # bytes
    total: int

    @property
    def device(self) -> torch.device:
        return torch.device("cuda", self.number)


def choose_device(device: str | None) -> torch.device:
    return choose_devices(device)[0]


def choose_devices(given: str | Sequence[str] | None) -> list[torch.device]:
    """The devices that a model may spread over. By default, every GPU with room, emptiest first.

    Apple's MPS follows the CPU, so that it is only an offer: to a model that passes a check there.
    """
    if given:
        names: Any = given if isinstance(given, list | tuple) else [given]
        devices = list(map(torch.device, names))
    elif count := usable_gpus():
        devices = [gpu.device for gpu in _with_room(range(count))]
        if not devices:
            raise InputError(
                "Every GPU is full: `nvidia-smi` shows what is using them. Free one, or pass "
                "device='cpu'."
            )
    else:
        devices = list(map(torch.device, _without_cuda()))
    if devices[0].type == "cuda":
        _try_kernel(devices[0])
    return devices


def _without_cuda() -> list[str]:
    return ["cpu", "mps"] if torch.backends.mps.is_available() else ["cpu"]


def measure(number: int) -> Gpu:
    """How much of a GPU's memory this process could still use."""
    try:  # NVML, unlike CUDA, takes no memory on the GPU that it is asked about
        total = torch.cuda.get_device_properties(number).total_memory
        free = total - torch.cuda.device_memory_used(number)
    except Exception:  # it does not work everywhere: not for a MIG partition, for example
        try:
            free, total = torch.cuda.mem_get_info(number)
        except RuntimeError:  # CUDA cannot start on a full GPU
            return Gpu(number, 0, 1)
    cached = torch.cuda.memory_reserved(number) - torch.cuda.memory_allocated(number)
    return Gpu(number, free + cached, total)


def _with_room(numbers: Iterable[int]) -> list[Gpu]:
    """Emptiest first, to the nearest quarter, so that a program keeps to the GPU it began on."""
    gpus = [gpu for gpu in map(measure, numbers) if gpu.free >= LEAST_FREE]
    return sorted(gpus, key=lambda gpu: -round(4 * gpu.free / gpu.total))


def _try_kernel(device: torch.device) -> None:
    """torch lists a GPU even if its build has no code for it."""
    try:
        torch.ones(1, device=device).add_(1).item()
    except RuntimeError as error:
        if "no kernel image" not in str(error):
            raise
        major, minor = torch.cuda.get_device_capability(device)
        # CUDA 13, and torch's builds for CUDA 12.8, dropped the GPUs before Turing.
        build = "CUDA 12.6 (cu126)" if (major, minor) < (7, 5) else "the newest CUDA"
        raise InputError(
            f"torch {torch.__version__}, built for CUDA {torch.version.cuda}, has no code for this "
            f"{torch.cuda.get_device_name(device)} (compute capability {major}.{minor}). Install "
            f"torch's build for {build}, as pytorch.org describes. To use the CPU instead, pass "
            "--resources gpu=0, or device='cpu' in Python."
        ) from error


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
    elif granted and not torch.backends.mps.is_available():
        remedy = "Install a CUDA build of torch"
        if torch.version.cuda:
            remedy = "Check that `nvidia-smi` lists one in the job, and CUDA_VISIBLE_DEVICES"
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

    `granted` says that a scheduler or the user reserved a GPU: warn if it is missing. The operating
    system releases the locks of a job that is killed.
    """
    count = usable_gpus(granted) if gpus else 0
    if not count:
        yield _without_cuda() if gpus else ["cpu"]
        return
    # SLURM numbers each job's devices from 0, and has already kept the jobs apart.
    scope = os.environ.get("SLURM_JOB_ID", "local")
    folder = Path(tempfile.gettempdir(), f"metaprobe-{getpass.getuser()}", scope)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",")[:count] if visible else [str(index) for index in range(count)]
    folder.mkdir(parents=True, exist_ok=True)
    locks = [FileLock(folder / f"{name.replace('/', '-')}.lock", timeout=0) for name in names]
    with ExitStack() as held:
        with FileLock(folder / "queue"):
            chosen = _wait_for_gpus(locks, min(gpus, count))
            for gpu in chosen:
                held.enter_context(locks[gpu.number])
        _try_kernel(chosen[0].device)
        held.enter_context(torch.cuda.device(chosen[0].device))  # what libraries take for "cuda"
        held.callback(torch.cuda.empty_cache)  # so that the next job finds it free
        yield [str(gpu.device) for gpu in chosen]


def _wait_for_gpus(locks: list[FileLock], wanted: int) -> list[Gpu]:
    """A GPU that someone else mostly fills is taken only if no job of ours will free a better."""
    has_said = False
    while True:
        unlocked = []
        for number, lock in enumerate(locks):
            with suppress(Timeout), lock:
                unlocked.append(number)
        gpus = _with_room(unlocked)
        if len(unlocked) < len(locks):
            if len(empty := [gpu for gpu in gpus if 2 * gpu.free >= gpu.total]) >= wanted:
                return empty[:wanted]
        elif gpus:
            return gpus[:wanted]
        elif not has_said:
            has_said = True
            forecasts.warning(
                "Other programs fill every GPU, so this job waits for one. To use the CPU, run "
                "again with --resources gpu=0."
            )
        time.sleep(0.5)
