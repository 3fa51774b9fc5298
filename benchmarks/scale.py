"""How time and memory grow. Each measurement has a process, and so a peak, of its own."""

import warnings
from argparse import Namespace
from collections.abc import Iterator

import numpy as np

from benchmarks.common import compile_kernels, in_new_process, peak_memory, real_vectors, timed
from metaprobe import DirectProbe, geometric_features


def separable(_: Namespace) -> Iterator[str]:
    (small, line), (large, other) = (
        in_new_process(_cluster_synthetic, n) for n in (20_000, 200_000)
    )
    yield from (line, other, f"ten times the points take {large / small:.1f} times as long")


def overlapping(_: Namespace) -> Iterator[str]:
    for name in ("64 dimensions", "layer 0"):
        for n in (1686, 16860):
            yield f"pos, {name}, {in_new_process(_cluster_pos, name, n)}"


def _cluster_synthetic(n: int) -> tuple[float, str]:
    """One Gaussian cloud, cut into 20 labels by a linear classifier, with thin gaps between."""
    random = np.random.default_rng(0)
    vectors = random.standard_normal((n, 768), dtype=np.float32)
    codes = vectors[:, :20].argmax(axis=1)
    vectors[np.arange(n), codes] += 0.2
    compile_kernels()
    seconds, probe = timed(DirectProbe().fit, vectors, codes)
    margin = probe.cluster_distances_[np.triu_indices(len(probe.cluster_classes_), 1)].min()
    return seconds, (
        f"{n:,} × 768: {seconds:.1f} s, {len(probe.cluster_classes_)} clusters, smallest margin "
        f"{margin / 768**0.5:.2%} of the radius; {peak_memory(vectors)}"
    )


def _cluster_pos(name: str, n: int) -> str:
    data = (
        real_vectors("pos", "bert-cased", 0)
        if name == "layer 0"
        else real_vectors("pos", "roberta-base", 12)
    )
    vectors, test = data.train[:n], data.test[:200]
    if name != "layer 0":
        basis, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(768, 64)))
        vectors, test = (vectors @ basis).astype(np.float32), test @ basis
    compile_kernels()
    warnings.filterwarnings("ignore", ".*same vector")
    seconds, probe = timed(DirectProbe().fit, vectors, data.codes[:n])
    between, _ = timed(getattr, probe, "cluster_distances_")
    features, _ = timed(geometric_features, probe, test)
    return (
        f"{n:,} points: {len(probe.cluster_classes_)} clusters in {seconds:.1f} s, distances "
        f"{between:.1f} s, features {1000 * features / len(test):.0f} ms a point; "
        f"{peak_memory(vectors)}"
    )
