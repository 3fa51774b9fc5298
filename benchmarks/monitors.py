"""The ridge probe's speed, and how often a threshold's interval holds its true rate."""

from argparse import Namespace
from collections.abc import Iterator

import numpy as np
from scipy.stats import norm
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import cloud, timed
from metaprobe import LinearProbe, probe_layers
from metaprobe.learners.ridge import PENALTIES

TRIALS = 300


def ridge(_: Namespace) -> Iterator[str]:
    """Both sides fit the same 8000 rows of each layer. Ours also scores the other 2000."""
    random = np.random.default_rng(0)
    X = cloud(random, 25, 10_000, 768)
    y = X[12, :, :20].sum(axis=1) + random.normal(size=10_000)
    probe_layers(X[:1, :200], y[:200], target="continuous")  # imports what it needs
    ours, probed = timed(lambda: probe_layers(X, y, target="continuous"))
    rows = probed.train_rows
    theirs, fits = timed(lambda: [_ridge_cv().fit(x[rows], y[rows]) for x in X])
    gap = probed.probe(12).predict(X[12, rows]) - fits[12].predict(X[12, rows])
    yield (
        f"25 layers of 10,000 × 768: {ours:.1f} s, against {theirs:.1f} s for RidgeCV: "
        f"{ours / theirs:.2f} of its time; predictions differ by at most {np.abs(gap).max():.0e}"
    )


def _ridge_cv() -> Pipeline:
    return make_pipeline(StandardScaler(), RidgeCV(PENALTIES))


def thresholds(_: Namespace) -> Iterator[str]:
    """The negatives are standard normal, so a threshold's true rate is known exactly."""
    for name, size, width, gap in (
        ("independent examples", 1, 20, 2),
        ("groups of 5", 5, 20, 2),
        ("more dimensions than examples", 1, 500, 4),
        ("no signal", 1, 20, 0),
    ):
        held, rates = 0, []
        for seed in range(1000, 1000 + TRIALS):
            random, groups = np.random.default_rng(seed), np.arange(400 * size) // size
            X = 0.8 * random.normal(size=(400, width))[groups]
            X += 0.6 * random.normal(size=X.shape)
            X[:, 0] += gap * (groups % 2)
            probe = LinearProbe().fit(X, groups % 2, groups)
            threshold = probe.threshold(fpr=0.05)
            rates.append(norm.sf(threshold, probe.intercept_[0], np.linalg.norm(probe.coef_)))
            held += threshold.fpr_low <= rates[-1] <= threshold.fpr_high
        yield (
            f"{name}: the interval holds the rate in {held / TRIALS:.1%} of {TRIALS} trials; "
            f"5% was asked for, and the mean is {np.mean(rates):.1%}"
        )
