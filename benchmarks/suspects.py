"""How well `suspect_labels` finds flipped labels, and what it needs for a large task."""

import warnings
from argparse import Namespace
from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import StandardScaler

from benchmarks.common import cloud, in_new_process, peak_memory, real_vectors, timed
from metaprobe import suspect_labels

SETTINGS = [
    ("conll04", "distilbert", 6),
    ("trec-6", "roberta-base", 12),
    ("scierc-ner", "distilbert", 6),
    ("ps-role", "roberta-base", 12),
]
EXAMPLES, FLIPPED, SEEDS = 3000, 0.05, 3
C_GRID = np.logspace(-4, 0, 9)


def flip(codes: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Give 5% of the examples another label, drawn at the labels' own rates."""
    is_flipped = random.permutation(len(codes)) < FLIPPED * len(codes)
    noisy = codes.copy()
    while (unchanged := is_flipped & (noisy == codes)).any():
        noisy[unchanged] = random.choice(codes, unchanged.sum())
    return noisy, is_flipped


def self_confidence(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """cleanlab's score: the given label's probability, from a classifier that did not see it.

    The classifier is five-fold logistic regression, with the C that has the least log loss.
    """
    X, codes = StandardScaler().fit_transform(X), np.unique(y, return_inverse=True)[1]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    with warnings.catch_warnings():  # some labels are rarer than the folds
        warnings.simplefilter("ignore")
        models = (LogisticRegression(C=strength, max_iter=1000) for strength in C_GRID)
        tried = [cross_val_predict(m, X, codes, cv=folds, method="predict_proba") for m in models]
        best = min(tried, key=lambda shares: log_loss(codes, shares))
    return best[np.arange(len(y)), codes]


def precision(_: Namespace) -> Iterator[str]:
    means = []
    for task, model, layer in SETTINGS:
        vectors, codes, *_rest = real_vectors(task, model, layer)
        runs = []
        for seed in range(SEEDS):
            rows = (random := np.random.default_rng(seed)).permutation(len(codes))[:EXAMPLES]
            noisy, is_flipped = flip(codes[rows], random)
            our_time, found = timed(suspect_labels, vectors[rows], noisy)
            their_time, confidence = timed(self_confidence, vectors[rows], noisy)
            ours, theirs = (
                average_precision_score(is_flipped, s) for s in (found.score, -confidence)
            )
            is_suspect = found.score > 0.5
            hits = (is_suspect & is_flipped).sum()
            shares = hits / is_suspect.sum(), hits / is_flipped.sum()
            runs.append([ours, theirs, our_time, their_time, *shares])
        means.append(np.mean(runs, axis=0))
        yield _line(task, *means[-1])
    yield _line("mean", *np.mean(means, axis=0))


def _line(name: str, *figures: float) -> str:
    text = "{}: average precision {:.3f} against {:.3f}, in {:.1f} s against {:.1f} s"
    return (text + "; above 0.5, precision {:.2f} and recall {:.2f}").format(name, *figures)


def scale(_: Namespace) -> Iterator[str]:
    yield in_new_process(_large_task)


def _large_task() -> str:
    random, codes = np.random.default_rng(0), np.arange(100_000) % 10
    X = cloud(random, 100_000, 768)
    X[np.arange(len(X)), 10 + codes] += 1
    noisy, is_flipped = flip(codes, random)
    seconds, found = timed(suspect_labels, X, noisy)
    return (
        f"100,000 × 768: {seconds:.0f} s; {peak_memory()}; "
        f"average precision {average_precision_score(is_flipped, found.score):.3f}"
    )
