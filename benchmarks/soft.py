"""Fitting the soft weights on the development tasks, and scoring them on the fresh ones."""

from argparse import Namespace
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from benchmarks.common import Vectors, cloud, in_new_process, peak_memory, real_vectors, timed
from benchmarks.soft_tasks import DEVELOPMENT, FRESH, OTHERS, load
from metaprobe import ClassifierEnsemble, MetaProbe
from metaprobe.foundation.artefacts import Stamp, save_record
from metaprobe.learners.baselines import scaled_logits, sharpened, tuned_logistic_regression
from metaprobe.learners.metaprobe.soft import SoftModel
from metaprobe.learners.metaprobe.soft_weights import USUAL_EXAMPLES, Constants, SoftWeights
from metaprobe.statistics.intervals import (
    grouped_resamples,
    interval,
    kl_divergence,
    total_variation,
    weighted_mean,
)

FEATURES = ("margin", "kernel", "neighbourhood", "rarity")
CONSTANTS = Constants(
    cap=25, gamma=0.6, ridge=0.1, landmarks=1000, strength=100, kernel_landmarks=3000, falloff=1
)
KL_SHARE = 0.3  # the weights minimise total variation plus this much of the KL divergence
MEASURES = {"total variation": "{:.3f}", "KL": "{:.3f}", "accuracy": "{:.1f}"}
# Tried for the tuned logistic regression: C for 2000 examples, and the power of 2000 / n on it.
TUNED_C, FALLOFFS = (30, 60, 120), (0, 1)
FIXED = 60, 2.3  # the best C that is the same for every task, and its factor, as `fit` prints them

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
        scores.append(_scores([predicted, _tuned(data)], data, votes, 0))
        yield _line(f"{name}, its corpus left out", scores[-1])
    yield _line("mean", np.mean(scores, axis=0))
    weights = _fitted(list(voted.values()))
    info = {"tasks": list(DEVELOPMENT), "command": "python -m benchmarks soft_fit"}
    path = Path("results/soft/soft.json")
    save_record(path, weights.record(), Stamp("weights", info=info, part="soft"))
    yield f"{path}: {weights.record()['weights']}"
    for falloff, strength in product(FALLOFFS, TUNED_C):
        logits = [(_logits(data, strength, falloff), votes) for data, votes in tasks.values()]
        best = minimize_scalar(_sharpened_loss, args=(logits,), bounds=(0.5, 5))
        yield (
            f"logistic regression with C = {strength} × (2000 / n)^{falloff}, and its logits × "
            f"{best.x:.1f}: loss {best.fun:.4f}"
        )


def _weights(values: np.ndarray) -> SoftWeights:
    return SoftWeights(FEATURES, values, CONSTANTS)


def _loss(votes: np.ndarray, predicted: np.ndarray) -> float:
    return (total_variation(votes, predicted) + KL_SHARE * kl_divergence(votes, predicted)).mean()


def _fitted(voted: list[Voted]) -> SoftWeights:
    def loss(values: np.ndarray) -> float:
        return fmean([_loss(votes, _weights(values).distribution(f)) for f, votes in voted])

    return _weights(minimize(loss, np.full(len(FEATURES), 3.0), method="L-BFGS-B").x.round(2))


def _sharpened_loss(factor: float, voted: list[Voted]) -> float:
    return fmean([_loss(votes, sharpened(logits, factor)) for logits, votes in voted])


def _logits(data: Vectors, strength: float, falloff: float) -> np.ndarray:
    factor = (USUAL_EXAMPLES / len(data.codes)) ** falloff
    return scaled_logits(data.train, data.codes, data.test, factor * strength)


def _tuned(data: Vectors) -> np.ndarray:
    return tuned_logistic_regression(data.train, data.codes, data.test)


def _soft(data: Vectors) -> np.ndarray:
    return MetaProbe(weights="soft").fit(data.train, data.codes).predict_proba(data.test)


def fresh(_: Namespace) -> Iterator[str]:
    """Against the tuned logistic regression of a study, and the best one whose C is fixed."""
    scores = {}
    for seed, name in enumerate(FRESH):
        data, votes = load(name)
        fixed = sharpened(_logits(data, FIXED[0], 0), FIXED[1])
        scores[name] = _scores([_soft(data), _tuned(data), fixed], data, votes, seed)
    scores["mean"] = np.mean(list(scores.values()), axis=0)
    for rival, title in ((1, "the tuned logistic regression"), (2, "one with a fixed C")):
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
    """Fitting and predicting, against the default ensemble; and a large task."""
    data = real_vectors("sst2", "distilbert", 6, OTHERS)
    ours = np.median([timed(_soft, data)[0] for _ in range(3)])
    ensemble = timed(lambda: ClassifierEnsemble().fit(data.train, data.codes).predict(data.test))[0]
    yield f"sst2: {ours:.1f} s, and the default ensemble {ensemble:.0f} s: {ensemble / ours:.0f}×"
    yield in_new_process(_large_task)


def _large_task() -> str:
    """The labels are ten overlapping Gaussians, with eigenvalues 1/i."""
    X = cloud(np.random.default_rng(0), 102_000, 768)
    codes = np.arange(len(X)) % 10
    X[np.arange(len(X)), 10 + codes] += 0.6
    seconds, probe = timed(MetaProbe(weights="soft").fit, X[2000:], codes[2000:])
    accuracy = probe.score(X[:2000], codes[:2000])
    return f"100,000 × 768: {seconds:.0f} s; {peak_memory()}; accuracy {accuracy:.1%}"
