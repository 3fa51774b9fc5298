"""Fitting the soft weights on the development tasks, and scoring them on the fresh ones."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from benchmarks.common import Vectors, in_new_process, peak_memory, real_vectors, timed
from benchmarks.soft_tasks import DEVELOPMENT, FRESH, OTHERS, load
from metaprobe import MetaProbe
from metaprobe.foundation.artefacts import Stamp, save_record
from metaprobe.learners.baselines import logistic_regression
from metaprobe.learners.metaprobe.soft import FEATURES, Constants, SoftModel, SoftWeights
from metaprobe.learners.scaling import Scaling
from metaprobe.statistics.intervals import (
    grouped_resamples,
    interval,
    kl_divergence,
    total_variation,
    weighted_mean,
)

KL_SHARE = 0.3  # the weights minimise total variation plus this much of the KL divergence
MEASURES = {"total variation": "{:.3f}", "KL": "{:.3f}", "accuracy": "{:.1f}"}
TUNED_C = (10, 20, 40, 80)  # tried for the tuned logistic regression, on scaled vectors
TUNED = 40, 2.2  # the best of those, and the factor on its logits, as `fit` prints them

Voted = tuple[np.ndarray, np.ndarray]  # a task's features or logits, and its votes


def fit(_: Namespace) -> Iterator[str]:
    """Write results/soft/soft.json, which is what ships."""
    tasks, untrained = {name: load(name) for name in DEVELOPMENT}, _weights(np.ones(len(FEATURES)))
    voted = {
        name: (SoftModel.fit(data.train, data.codes, untrained).features(data.test), votes)
        for name, (data, votes) in tasks.items()
    }
    scores = []
    for name, (data, votes) in tasks.items():
        others = [v for n, v in voted.items() if DEVELOPMENT[n].corpus != DEVELOPMENT[name].corpus]
        predicted = _fitted(others).distribution(voted[name][0])
        scores.append(_scores([predicted, _baseline(data)], data, votes, 0))
        yield _line(f"{name}, its corpus left out", scores[-1])
    yield _line("mean", np.mean(scores, axis=0))
    weights = _fitted(list(voted.values()))
    info = {"tasks": list(DEVELOPMENT), "command": "python -m benchmarks soft_fit"}
    path = Path("results/soft/soft.json")
    save_record(path, weights.record(), Stamp("weights", info=info, part="soft"))
    yield f"{path}: {weights.record()['weights']}"
    for strength in TUNED_C:
        logits = [(_logits(data, strength), votes) for data, votes in tasks.values()]
        best = minimize_scalar(_sharpened_loss, args=(logits,), bounds=(0.5, 5))
        yield f"logistic regression with C = {strength}, logits × {best.x:.1f}: loss {best.fun:.4f}"


def _weights(values: np.ndarray) -> SoftWeights:
    return SoftWeights(values, Constants())


def _loss(votes: np.ndarray, predicted: np.ndarray) -> float:
    return (total_variation(votes, predicted) + KL_SHARE * kl_divergence(votes, predicted)).mean()


def _fitted(voted: list[Voted]) -> SoftWeights:
    def loss(values: np.ndarray) -> float:
        return fmean([_loss(votes, _weights(values).distribution(f)) for f, votes in voted])

    return _weights(minimize(loss, np.full(len(FEATURES), 5.0), method="L-BFGS-B").x.round(2))


def _sharpened_loss(factor: float, voted: list[Voted]) -> float:
    return fmean([_loss(votes, _sharpened(logits, factor)) for logits, votes in voted])


def _sharpened(logits: np.ndarray, factor: float) -> np.ndarray:
    return 0.999 * softmax(factor * logits, axis=1) + 0.001 / logits.shape[1]


def _logits(data: Vectors, strength: float) -> np.ndarray:
    train, test = map(Scaling.fit(data.train).apply, (data.train, data.test))
    model = LogisticRegression(C=strength, max_iter=2000).fit(train, data.codes)
    return np.log(model.predict_proba(test) + 1e-30)


def _baseline(data: Vectors) -> np.ndarray:
    return logistic_regression(data.train, data.codes, data.test)


def _soft(data: Vectors) -> np.ndarray:
    return MetaProbe(weights="soft").fit(data.train, data.codes).predict_proba(data.test)


def fresh(_: Namespace) -> Iterator[str]:
    """Against the workflow's logistic regression, and one tuned on the development tasks."""
    scores = {}
    for seed, name in enumerate(FRESH):
        data, votes = load(name)
        tuned = _sharpened(_logits(data, TUNED[0]), TUNED[1])
        scores[name] = _scores([_soft(data), _baseline(data), tuned], data, votes, seed)
    scores["mean"] = np.mean(list(scores.values()), axis=0)
    for rival, title in ((1, "logistic regression"), (2, "tuned logistic regression")):
        yield f"against {title}"
        yield from (_line(name, own[[0, rival]]) for name, own in scores.items())
        ratio = interval("ratio", scores["mean"][0, 0] / scores["mean"][rival, 0]).values()
        yield "the ratio of mean total variations is {:.2f} ({:.2f} to {:.2f})".format(*ratio)


def _scores(methods: list[np.ndarray], data: Vectors, votes: np.ndarray, seed: int) -> np.ndarray:
    """(methods, measures, 1 + resamples). The methods share their resamples."""
    counts = grouped_resamples(data.groups, seed)
    measured = (
        (total_variation(votes, p), kl_divergence(votes, p), 100 * (p.argmax(axis=1) == data.gold))
        for p in methods
    )
    return np.array([[weighted_mean(values, counts) for values in own] for own in measured])


def _line(name: str, scores: np.ndarray) -> str:
    parts = []
    for (measure, style), ours, theirs in zip(MEASURES.items(), *scores, strict=True):
        figures = ours[0], theirs[0], *interval("difference", ours - theirs).values()
        text = "{} {} against {}, difference {} ({} to {})"
        parts.append(text.format(measure, *map(style.format, figures)))
    return f"{name}: {'; '.join(parts)}"


def speed(_: Namespace) -> Iterator[str]:
    data = real_vectors("sst2", "distilbert", 6, OTHERS)
    times = np.median([[timed(work, data)[0] for work in (_soft, _baseline)] for _ in range(5)], 0)
    yield "sst2: {:.2f} s, and logistic regression {:.2f} s: ".format(*times) + (
        f"{times[0] / times[1]:.2f}×"
    )
    yield in_new_process(_large_task)


def _large_task() -> str:
    """Ten overlapping Gaussians, with eigenvalues 1/i."""
    X = np.random.default_rng(0).standard_normal((102_000, 768), np.float32)
    X /= np.arange(1, 769, dtype=np.float32) ** 0.5
    codes = np.arange(len(X)) % 10
    X[np.arange(len(X)), 10 + codes] += 0.6
    seconds, probe = timed(MetaProbe(weights="soft").fit, X[2000:], codes[2000:])
    accuracy = probe.score(X[:2000], codes[:2000])
    return f"100,000 × 768: {seconds:.0f} s; {peak_memory()}; accuracy {accuracy:.1%}"
