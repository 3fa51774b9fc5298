"""What compiling the solvers costs in a new environment."""

import os
import resource
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterator
from tempfile import TemporaryDirectory

PROGRAM = "from benchmarks.time_probe import compile_kernels; compile_kernels()"


def compilation(_: Namespace) -> Iterator[str]:
    """Each call is a new process, which clusters overlapping labels and computes features."""
    with TemporaryDirectory() as cache:
        first, later = _cpu_seconds(cache), min(_cpu_seconds(cache) for _ in range(3))
    yield f"first call {first:.1f} CPU s, a later one {later:.1f} s: {first / later:.1f}×"


def _cpu_seconds(cache: str) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    subprocess.run([sys.executable, "-c", PROGRAM], env=environment, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
