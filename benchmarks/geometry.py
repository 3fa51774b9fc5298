"""Benchmarks of the features against libsvm, and of clustering against the authors' code."""

import configparser
import os
import subprocess
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import combinations, permutations
from pathlib import Path

import numpy as np
from sklearn.svm import SVC

from benchmarks.common import real_vectors, timed
from benchmarks.time_probe import compile_kernels
from metaprobe import DirectProbe, geometric_features
from metaprobe.geometry.kernels import thread_count
from metaprobe.learners.metaprobe.sampling import Blends


def features(_: Namespace) -> Iterator[str]:
    compile_kernels()
    for setting, n_baseline in (
        (("conll04", "distilbert", 6), 4),
        (("trec-6", "roberta-base", 12), 4),
        (("trec-50", "roberta-base", 12), 4),
        (("pos", "roberta-base", 12), 2),
    ):
        data = real_vectors(*setting)
        sampled = Blends.draw(len(data.train), 2000, 0).points(data.train)
        queries = np.vstack([sampled, data.test[:500]])
        probe = DirectProbe().fit(data.train, data.codes)
        ours = timed(geometric_features, probe, queries)[0] / len(queries)
        few = queries[np.linspace(0, len(queries) - 1, n_baseline).astype(int)]
        theirs = timed(_libsvm_features, probe, data.train.astype(float), few)[0] / len(few)
        yield (
            f"{setting[0]}: {1000 * ours:.2f} ms a point over {len(queries)} points; libsvm "
            f"{theirs:.2f} s a point over {len(few)}: {theirs / ours:.0f}×"
        )


def _libsvm_features(probe: DirectProbe, vectors: np.ndarray, queries: np.ndarray) -> None:
    """Solve one SVM for each distance that the features need, using every core.

    The SVMs between two clusters, which all queries share, are left out of the timing.
    """
    sizes = np.bincount(probe.cluster_ids_)
    hulls = [vectors[probe.cluster_ids_ == cluster] for cluster in np.flatnonzero(sizes > 1)]

    def distance(question: tuple[list[np.ndarray], list[np.ndarray]]) -> float:
        first, second = map(np.vstack, question)
        sides = np.repeat([0, 1], [len(first), len(second)])
        svm = SVC(kernel="linear", C=1e6, tol=1e-5)
        return float(2 / (np.linalg.norm(svm.fit(np.vstack([first, second]), sides).coef_) + 1e-30))

    with ThreadPoolExecutor(thread_count(-1)) as pool:  # libsvm releases the interpreter's lock
        for x in queries:
            order = np.argsort(list(pool.map(distance, [([hull], [x]) for hull in hulls])))
            near = [hulls[i] for i in order[:10]]
            questions = [([one, other], [x]) for one, other in combinations(near, 2)]
            questions += [([one, x], [other]) for one, other in permutations(near, 2)]
            list(pool.map(distance, questions))


def clusters(options: Namespace) -> Iterator[str]:
    compile_kernels()
    sets = {"trec-6, clusters and distances": real_vectors("trec-6", "roberta-base", 12)[:2]}
    reference = Path(os.environ.get("METAPROBE_DATA", ""), "directprobe-reference/pos-12d.tsv")
    if reference.exists():
        table = np.loadtxt(reference, skiprows=1)
        sets["pos-12d, clusters"] = table[:, 2:], table[:, 0].astype(int)
    for name, (vectors, codes) in sets.items():
        ours, probe = timed(DirectProbe().fit, vectors, codes)
        ours += timed(getattr, probe, "cluster_distances_")[0] * ("distances" in name)
        line = f"{name}: {ours:.3f} s, {len(probe.cluster_classes_)} clusters"
        if options.directprobe:
            clustering, distances, ids = _run_original(options, vectors, codes)
            theirs = clustering + distances * ("distances" in name)
            pairs = set(zip(ids, probe.cluster_ids_, strict=True))
            same = len(pairs) == len(set(ids)) == len(probe.cluster_classes_)
            line += (
                f"; the authors' code {theirs:.1f} s, same partition: {same}: {theirs / ours:.0f}×"
            )
        yield line


def _run_original(
    options: Namespace, vectors: np.ndarray, codes: np.ndarray
) -> tuple[float, float, np.ndarray]:
    """Run the authors' DirectProbe.

    Returns the seconds that its log shows for clustering and for distances, and its cluster ids.
    """
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for split, rows in (("train", slice(None)), ("test", slice(1))):
            np.savetxt(folder / f"{split}.vec", vectors[rows], "%.9g")
            np.savetxt(folder / f"{split}.txt", codes[rows], "x\t%d")
        np.savetxt(folder / "labels.txt", np.unique(codes), "%d")
        config = configparser.ConfigParser()
        config["run"] = {"output_path": "out"}
        config["data"] = {
            "label_set_path": "labels.txt",
            "entities_path": "train.txt",
            "embeddings_path": "train.vec",
            "test_entities_path": "test.txt",
            "test_embeddings_path": "test.vec",
        }
        settings = {
            "enable_cuda": "",
            "rate": "0.01",
            "mode": "probing",
            "probing_cluster_path": "out",
        }
        config["clustering"] = settings
        with (folder / "config.ini").open("w") as stream:
            config.write(stream)
        # Their code starts 30 processes, which would dominate the time on a small machine. Gurobi's
        # free licence allows one thread and 2000 points; with more, their code falls back to
        # libsvm.
        environment, backend = dict(os.environ), "sequential"
        if len(vectors) > 2000:
            environment["GRB_LICENSE_FILE"], backend = str(folder / "labels.txt"), "threading"
        environment["PYTHONPATH"] = str(options.directprobe.resolve())
        script = (
            f"import joblib, runpy\nwith joblib.parallel_config({backend!r}):\n"
            "    runpy.run_module('main', run_name='__main__')"
        )
        command = [options.python, "-c", script]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"The authors' code failed:\n{done.stderr[-2000:]}")
        log = (folder / "out/log.txt").read_text().splitlines()

        def between(*messages: str) -> float:
            lines = (next(line for line in log if message in line) for message in messages)
            start, end = (datetime.strptime(line[:23], "%Y-%m-%d %H:%M:%S,%f") for line in lines)
            return (end - start).total_seconds()

        return (
            between("Initialize the Distance Queue", "Dumping the clusters"),
            between("distances between clusters", "Writing pair-wise"),
            np.loadtxt(folder / "out/clusters.txt"),
        )
