"""Clusters and features against the last release's, above all where the labels overlap."""

import os
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import RELEASE, Vectors, gaussians, real_vectors, release
from benchmarks.soft_tasks import OTHERS
from metaprobe.geometry.limits import merging_seconds
from metaprobe.learners.metaprobe.sampling import Blends

Problem = tuple[np.ndarray, np.ndarray, np.ndarray]  # training vectors, their codes, and queries


def against_release(_: Namespace) -> Iterator[str]:
    with release() as old:
        for name, problem, overlaps in _problems():
            theirs, ours = (_time(project, problem) for project in (old, Path.cwd()))
            if not np.array_equal(ours["ids"], theirs["ids"]):
                raise SystemExit(f"{name}: the partition differs from {RELEASE}'s.")
            (fit, features), (old_fit, old_features) = ours["seconds"], theirs["seconds"]
            yield f"{name}: {ours['peak'] / theirs['peak']:.2f} times the peak memory"
            if overlaps:
                forecast = merging_seconds(len(np.unique(problem[0], axis=0)), problem[0].shape[1])
                yield (
                    f"{name}: {ours['ids'].max() + 1} clusters in {fit:.1f} s (forecast "
                    f"{forecast:.1f} s), against {old_fit:.1f} s: {old_fit / fit:.1f}×"
                )
            if count := len(problem[2]):
                gaps = np.abs(ours["values"] - theirs["values"]).max(axis=(1, 2))
                yield (
                    f"{name}: features of {count} points take {1000 * features / count:.1f} ms a "
                    f"point, against {1000 * old_features / count:.1f} ms: "
                    f"{old_features / features:.1f}×; {(gaps > 1e-3).sum()} points differ by over "
                    f"0.001, and the rest by at most {gaps[gaps <= 1e-3].max(initial=0):.0e}"
                )


def _problems() -> Iterator[tuple[str, Problem, bool]]:
    """Each problem's name, its data, and whether its labels overlap."""
    pos = real_vectors("pos", "roberta-base", 12)
    basis, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(768, 64)))
    narrow = pos._replace(train=(pos.train @ basis).astype(np.float32))
    yield "sst2", _with_queries(real_vectors("sst2", "distilbert", 6, OTHERS), 1000), True
    yield "3000 × 768", (*gaussians(3000, 768), np.empty(0)), True
    yield "pos, 64 dimensions", (narrow.train, pos.codes, np.empty(0)), True
    static = real_vectors("pos", "bert-cased", 0)
    yield "pos, layer 0", (static.train, static.codes, np.empty(0)), True
    yield "trec-6", _with_queries(real_vectors("trec-6", "roberta-base", 12), 2500), False
    yield "trec-50", _with_queries(real_vectors("trec-50", "roberta-base", 12), 2500), False
    yield "pos", _with_queries(pos, 2500), False
    points, codes = np.random.default_rng(0).normal(size=(1500, 4096)), np.arange(1500) % 2
    points[:, 4:] += 0.1 * codes[:, None]
    for name, factor in (("1000 × 4096", 1), ("the same with four dimensions × 1000", 1000)):
        scaled = (points * np.where(np.arange(4096) < 4, factor, 1)).astype(np.float32)
        data = Vectors(scaled[:1000], codes[:1000], scaled[1000:], codes[1000:], np.arange(500))
        yield name, _with_queries(data, 500), False


def _with_queries(data: Vectors, count: int) -> Problem:
    """Four fifths of the queries are blends, and the rest are test vectors."""
    blends = Blends.draw(len(data.train), count * 4 // 5, 0).points(data.train)
    return data.train, data.codes, np.vstack([blends, data.test[: count // 5]])


def _time(project: Path, problem: Problem) -> dict[str, np.ndarray]:
    with TemporaryDirectory() as folder:
        given, found = Path(folder, "input.npz"), Path(folder, "output.npz")
        np.savez(given, train=problem[0], codes=problem[1], queries=problem[2])
        command = [sys.executable, "benchmarks/time_probe.py", str(given), str(found)]
        subprocess.run(command, env=os.environ | {"PYTHONPATH": str(project / "src")}, check=True)
        return dict(np.load(found))
