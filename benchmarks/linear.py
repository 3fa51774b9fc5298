"""The tuned linear probe, against that of version 0.2.0 and `LogisticRegressionCV`."""

import json
import os
import subprocess
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.stats import gmean
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import PROBES, VERSION_0_3_0, Vectors, real_vectors, release, timed

EARLIER = "41a039c"
SETTINGS = [
    ("sst2-unseen", "distilbert", 6),
    ("conll04", "distilbert", 6),
    ("trec-6", "roberta-base", 12),
    ("scierc-rel", "distilbert", 6),
    ("atis", "distilbert", 6),
    ("ps-role", "distilbert", 6),
]


def speed(_: Namespace) -> Iterator[str]:
    results = []
    with release(EARLIER) as old:
        for setting in SETTINGS:
            data, path = real_vectors(*setting, PROBES), old / "problem.npz"
            vectors, codes = np.r_[data.train, data.test], np.r_[data.codes, data.gold]
            np.savez(path, vectors=vectors, codes=codes, n_train=len(data.train))
            results.append([_time(Path.cwd(), path), _time(old, path), timed(_scikit_learn, data)])
            ours, earlier, peer = (f"{t:.2f} s, {right:.1f}%" for t, right in results[-1])
            yield (
                f"{setting[0]}, {data.train.shape}, {data.codes.max() + 1} labels: ours {ours}; "
                f"{EARLIER} {earlier}; LogisticRegressionCV {peer}"
            )
    seconds, accuracies = np.moveaxis(np.array(results), 2, 0)
    ratios, means = gmean(seconds / seconds[:, :1]), accuracies.mean(axis=0)
    yield (
        f"{ratios[1]:.1f}× {EARLIER} and {ratios[2]:.1f}× LogisticRegressionCV, as geometric "
        f"means; mean accuracy {means[0]:.2f}, against {means[1]:.2f} and {means[2]:.2f}"
    )


def _time(project: Path, problem: Path) -> list[float]:
    command = [sys.executable, "-P", str(Path(__file__).with_name("time_linear.py")), str(problem)]
    environment = os.environ | {"PYTHONPATH": str(project / "src")}
    return list(map(float, subprocess.check_output(command, env=environment).split()))


def _scikit_learn(data: Vectors) -> float:
    """Its defaults. It cannot fit a label that has fewer examples than there are folds."""
    kept = np.bincount(data.codes)[data.codes] >= 5
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = make_pipeline(StandardScaler(), LogisticRegressionCV())
        return 100 * model.fit(data.train[kept], data.codes[kept]).score(data.test, data.gold)


def large_layer(_: Namespace) -> Iterator[str]:
    """`probe_layers` with its defaults on 100,000 × 4096 vectors. The peak includes those."""
    with release(VERSION_0_3_0) as old:
        script = str(Path(__file__).with_name("time_probing.py"))
        found = [
            json.loads(
                subprocess.check_output(
                    [sys.executable, script, "100000", "4096"],
                    env=os.environ | {"PYTHONPATH": str(root / "src")},
                    stderr=subprocess.DEVNULL,
                )
            )
            for root in (Path.cwd(), old)
        ]
    for name, (seconds, peak, measures) in zip(("today", "the release"), found, strict=True):
        yield f"{name}: {seconds:.0f} s, and a peak of {peak:.1f} times the vectors; {measures}"
    yield f"{found[1][0] / found[0][0]:.2f}× the release"
