"""How often noise and a real signal get the verdict "yes", and how far seeds change verdicts."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.optimize import brentq

from benchmarks.common import PROBES, made, real_vectors
from metaprobe import probe_layers, separability
from metaprobe.data.dataset import Dataset
from metaprobe.statistics.metrics import Examples, log_odds

NOISE_TRIALS, SIGNAL_TRIALS, SEEDS = 200, 100, 10
WIDTH, AUROC, PER_LABEL = 32, 0.8, 30
QUICK: dict[str, Any] = {"description_length": False, "selectivity": False}


class Kind(NamedTuple):
    """Gaussian labels, each shifted along an axis of its own.

    `share` is that of the last label among the `n` independent training examples, if the labels are
    not equally common. Each is repeated `copies` times with this much `noise`, and `named` says
    whether the probe is told of those groups. With no `test_share`, a fifth of the noise is held
    out. A signal is always tested on 30 independent examples of each label.
    """

    n: int = 600
    labels: int = 2
    share: float | None = None
    test_share: float | None = None
    copies: int = 1
    noise: float = 0
    named: bool = False
    texts: bool = False
    probes: tuple[str, ...] = ("linear",)

    def draw(self, random: np.random.Generator, y: np.ndarray, gap: float, start: int) -> dict:
        sources = random.normal(size=(len(y), WIDTH)) + gap * np.eye(WIDTH)[y]
        rows = np.repeat(np.arange(len(y)), self.copies)
        X = (sources[rows] + self.noise * random.normal(size=(len(rows), WIDTH))).astype("f")
        found: dict[str, Any] = {"X": X, "y": y[rows]}
        if self.named:
            found["groups"] = start + rows
        if self.texts:
            words = (random.integers(200, size=random.integers(3, 7)) for _ in rows)
            found["texts"] = [" ".join(f"w{word}" for word in own) for own in words]
        return found


KINDS = {
    "balanced": Kind(),
    "10% positive": Kind(1000, share=0.1),
    "2% positive": Kind(3000, share=0.02),
    "balanced, and 60% positive in the test": Kind(test_share=0.6),
    "10% positive, and 90% in the test": Kind(1000, share=0.1, test_share=0.9),
    "2% positive, and 50% in the test": Kind(3000, share=0.02, test_share=0.5),
    "named groups of 5": Kind(300, copies=5, noise=0.5, named=True),
    "4 copies with 1% noise": Kind(300, copies=4, noise=0.01),
    "2 exact copies, with different texts": Kind(400, copies=2, texts=True),
    "5 labels": Kind(1000, labels=5),
    "20 labels": Kind(2000, labels=20),
    "20 labels, one of them 50%": Kind(2000, labels=20, share=0.5),
    "the better of both probes": Kind(probes=("linear", "mlp")),
}
# Too little to learn a weak signal from, but where a probe memorises most easily.
SMALL = {
    "30 named groups of 20": Kind(30, copies=20, noise=0.5, named=True),
    "40 examples, each copied 4 times": Kind(40, copies=4, noise=0.01),
    "200 examples, 2% positive": Kind(200, share=0.02),
    "100 examples, 20 labels": Kind(100, labels=20),
}


def rates(_: Namespace) -> Iterator[str]:
    run = Parallel(n_jobs=-1)

    def trials(kind: Kind, gap: float) -> Counter[str]:
        count = SIGNAL_TRIALS if gap or kind.texts or "mlp" in kind.probes else NOISE_TRIALS
        return Counter(run(delayed(_trial)(kind, gap, seed) for seed in range(count)))

    for name, kind in (KINDS | SMALL).items():
        noise = trials(kind, 0)
        line = f"{name}: noise gets yes in {noise['yes'] / noise.total():.1%}"
        line += f" and inverted in {noise['inverted'] / noise.total():.1%}"
        if name in KINDS:
            signal = trials(kind, _gap(kind.labels))
            line += f"; a signal gets yes in {signal['yes'] / signal.total():.1%}"
        yield line


def _trial(kind: Kind, gap: float, seed: int) -> str:
    random = np.random.default_rng(seed)
    train = kind.draw(random, _labels(kind.n, kind.labels, kind.share), gap, 0)
    tests = {}
    if gap or kind.test_share:
        y = (
            _labels(PER_LABEL * kind.labels, kind.labels)
            if gap
            else _labels(200, 2, kind.test_share)
        )
        tests["test"] = kind.draw(random, y, gap, kind.n)
    found = probe_layers(
        **train, tests=tests, probes=kind.probes, seeds=1, random_state=seed, **QUICK
    )
    return found.verdicts.verdict.item()


def _labels(n: int, count: int, share: float | None = None) -> np.ndarray:
    if share is None:
        return np.arange(n) % count
    return np.where(np.arange(n) < round(share * n), count - 1, np.arange(n) % (count - 1))


@cache
def _gap(labels: int) -> float:
    """The shift at which the best possible classifier has the wanted AUROC."""
    y = _labels(40_000, labels)
    noise, examples = np.random.default_rng(0).normal(size=(len(y), labels)), Examples(y, y)

    def excess(gap: float) -> float:
        scores = log_odds(gap * (noise + gap * np.eye(labels)[y]))
        return examples.balanced_mean(examples.placements(scores)) - AUROC

    return brentq(excess, 0.1, 3, xtol=1e-3)


def seeds(_: Namespace) -> Iterator[str]:
    """A comparison is of two models at a layer or at their best, or of a layer with the best."""
    totals: dict[str, list[bool]] = {}
    for task, models in (
        ("sst2-unseen", ["distilbert", "fine-tuned"]),
        ("conll04", ["distilbert"]),
    ):
        data = {m: [real_vectors(task, m, k, PROBES) for k in range(1, 7)] for m in models}
        X, test = ({m: [own[part] for own in data[m]] for m in models} for part in (0, 2))
        dataset = Dataset.load(made(f"tasks/{task}/examples.parquet", PROBES))[0]
        y, groups, train = dataset.codes, dataset.group_ids(), dataset.train
        tests = {"test": {"X": test, "y": y[dataset.test], "groups": groups[dataset.test]}}
        for name, analysis, options in (
            ("separability", separability, {}),
            ("the linear probe", probe_layers, {"tests": tests, "probes": "linear", **QUICK}),
        ):
            results = Parallel(n_jobs=-1)(
                delayed(_comparisons)(analysis, X, y[train], groups[train], seed, options)
                for seed in range(SEEDS)
            )
            same = (pd.DataFrame(results).nunique() == 1).tolist()
            totals.setdefault(name, []).extend(same)
            yield f"{task}, {name}: all seeds agree on {sum(same)} of {len(same)} comparisons"
    for name, same in totals.items():
        yield f"{name}: {np.mean(same):.0%}"


def _comparisons(analysis: Any, X: Any, y: Any, groups: Any, seed: int, options: dict) -> dict:
    found = analysis(X, y, groups, layers=range(1, 7), random_state=seed, **options)
    table = found.table.query("method == 'linear'") if "method" in found.table else found.table
    verdicts = {(row.model, row.layer): row.tied_with_best for row in table.itertuples()}
    for row in found.differences.query("kind != 'layers'").itertuples():
        verdicts[row.kind, row.layer if row.kind == "models" else None] = row.verdict
    return verdicts
