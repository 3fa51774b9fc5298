"""Real vectors for the benchmarks, and timers."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import yaml

from benchmarks.time_probe import peak_bytes
from metaprobe.data.dataset import Dataset
from metaprobe.foundation.artefacts import load_matrix

LAPTOP = Path("config/laptop.yaml")
PROBES = Path("benchmarks/probes.yaml")
RELEASE = "c3a70eb"


class Vectors(NamedTuple):
    train: np.ndarray
    codes: np.ndarray
    test: np.ndarray
    gold: np.ndarray
    groups: np.ndarray  # of the test examples, which an interval resamples together


def made(name: str, config: Path = LAPTOP) -> Path:
    """A file in a study's folder. The workflow makes it first if it is not there."""
    path = Path("results", yaml.safe_load(config.read_text())["study"], name)
    if not path.exists():
        command = ["-m", "snakemake", "--configfile", str(config), "--quiet", "--cores", "all"]
        subprocess.run([sys.executable, *command, str(path)], check=True)
    return path


def real_vectors(task: str, model: str, layer: int, config: Path = LAPTOP) -> Vectors:
    path = made(f"settings/{task}/{model}/{layer}/vectors.npy", config)
    dataset, _ = Dataset.load(made(f"tasks/{task}/examples.parquet", config))
    vectors, codes = np.array(load_matrix(path, "vectors")[0]), dataset.codes
    train, test = dataset.train, dataset.test
    groups = dataset.group_ids(vectors)[test]
    return Vectors(vectors[train], codes[train], vectors[test], codes[test], groups)


def cloud(random: np.random.Generator, *shape: int) -> np.ndarray:
    """Gaussian vectors along the last axis, whose i-th dimension has the variance 1/i."""
    vectors = random.standard_normal(shape, np.float32)
    vectors /= np.arange(1, shape[-1] + 1, dtype=np.float32) ** 0.5
    return vectors


def gaussians(n: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Two labels with eigenvalues 1/i, whose means differ by 1 along the first axis."""
    vectors = cloud(np.random.default_rng(0), n, width)
    vectors[:, 0] += (codes := np.arange(n) % 2)
    return vectors, codes


@contextmanager
def release() -> Iterator[Path]:
    """A temporary copy of the last release, from git."""
    with TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield Path(folder)


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    started = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - started, result


def product_rate(device: str) -> float:
    """The machine's float32 GFLOP/s on large square matrices, by the fastest route there is."""
    import torch

    from metaprobe.foundation.devices import linear

    matrix = torch.randn(2048, 2048, device=device)

    def rate(product: Callable) -> float:
        seconds = min(timed(lambda: product(matrix, matrix)[0, 0].item())[0] for _ in range(8))
        return 2 * 2048**3 / seconds / 1e9

    return max(rate(torch.mm), rate(linear))


def peak_memory() -> str:
    return f"peak {peak_bytes() / 1e9:.2f} GB"


def in_new_process(work: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()
