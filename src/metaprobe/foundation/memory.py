"""How much memory this process may use, and refusing work that cannot fit in it."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from metaprobe.foundation.errors import InputError

MORE_MEMORY = "use a machine, or give the rule a `mem_mb`, with more memory"
FEWER_LABELS = "Check that the labels are classes, and not ids or measurements; use fewer of them"


class TooLarge(InputError):
    """The data is too large for the memory. A job adds which files the data came from."""


def host_memory() -> int:
    """The bytes that this process may use: the least of its machine's, container's and job's."""
    limits = [psutil.virtual_memory().total]
    with suppress(OSError, ValueError):  # there is no such file, or it says "max"
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    with suppress(AttributeError):  # `ulimit -v`, which psutil reads only on Linux
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    limits.append(int(os.environ.get("SLURM_MEM_PER_NODE", 0)) * 2**20)
    return min(limit for limit in limits if limit > 0)


def require_memory(what: str, n_bytes: float, remedy: str = "Use fewer examples") -> None:
    if n_bytes > (limit := host_memory()):
        raise TooLarge(
            f"{what} would need about {n_bytes / 1e9:,.1f} GB, and the limit here is "
            f"{limit / 1e9:.1f} GB. {remedy}; or {MORE_MEMORY}."
        )


def require_scores_fit(what: str, examples: int, labels: int, arrays: int) -> None:
    """For work that holds this many float64 arrays of shape (examples, labels)."""
    described = f"{what} of {examples:,} examples with {labels:,} labels"
    require_memory(described, 8 * arrays * examples * labels, FEWER_LABELS)


def peak_megabytes() -> int:
    """The most memory that this process has held."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset >> 20
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak >> 20 if sys.platform == "darwin" else peak >> 10  # from bytes, or from kilobytes
