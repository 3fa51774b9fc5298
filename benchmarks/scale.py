"""How time and memory grow. Each measurement has a process, and so a peak, of its own."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import gaussians, in_new_process, peak_memory, timed
from benchmarks.time_probe import compile_kernels
from metaprobe import DirectProbe
from metaprobe.geometry.limits import merging_seconds


def separable(_: Namespace) -> Iterator[str]:
    for sizes, width in (((20_000, 200_000), 768), ((100_000, 1_000_000), 256)):
        with TemporaryDirectory() as folder:
            paths = [_write_separable(Path(folder), n, width) for n in sizes]
            yield from _tenfold(*(in_new_process(_cluster_mapped, *files) for files in paths))


def overlapping(_: Namespace) -> Iterator[str]:
    yield from _tenfold(*(in_new_process(_cluster_gaussians, n, 128) for n in (5000, 50_000)))
    yield in_new_process(_cluster_gaussians, 50_000, 768)[1]


def _tenfold(small: tuple[float, str], large: tuple[float, str]) -> Iterator[str]:
    yield from (small[1], large[1])
    yield f"ten times the points take {large[0] / small[0]:.1f} times as long"


def _write_separable(folder: Path, n: int, width: int) -> tuple[Path, np.ndarray]:
    """One Gaussian cloud, cut into 20 labels by a linear classifier, with thin gaps between."""
    vectors = np.random.default_rng(0).standard_normal((n, width), dtype=np.float32)
    codes = vectors[:, :20].argmax(axis=1)
    vectors[np.arange(n), codes] += 0.2
    np.save(path := folder / f"{n}.npy", vectors)
    return path, codes


def _cluster_mapped(path: Path, codes: np.ndarray) -> tuple[float, str]:
    seconds, line = _cluster(np.load(path, mmap_mode="r"), codes)
    return seconds, f"{line}, with the mapped file's {path.stat().st_size / 1e9:.2f} GB"


def _cluster_gaussians(n: int, width: int) -> tuple[float, str]:
    seconds, line = _cluster(*gaussians(n, width))
    return seconds, f"{line}; the forecast is {merging_seconds(n, width):.0f} s"


def _cluster(vectors: np.ndarray, codes: np.ndarray) -> tuple[float, str]:
    compile_kernels()
    seconds, probe = timed(DirectProbe().fit, vectors, codes)
    size, count = "{:,} × {}".format(*vectors.shape), len(probe.cluster_classes_)
    return seconds, f"{size}: {count} clusters in {seconds:.1f} s; {peak_memory()}"
