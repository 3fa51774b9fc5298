"""The linear probe: logistic regression, with its penalty and calibration from cross-validation."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from metaprobe.learners.calibration import Calibration
from metaprobe.learners.logistic import Basis, label_logits, solve

STRENGTHS = np.logspace(-5, 3, 17)  # values of scikit-learn's C (larger means less penalty)
NOISE = 10  # a rise in the summed Brier score that may be chance: about five confident errors
PATIENCE, FITTED = 2, 0.995  # penalties without a gain, and the training accuracy, to stop at
STRONG = 0.005  # while the best C is below this, the score can stand still and then fall again
ROWS_AT_ONCE = 15  # of weights. A product with fewer is limited by memory, and is no quicker
SEARCH_TOLERANCE, FINAL_TOLERANCE = 1e-3, 1e-6

Split = tuple[np.ndarray, np.ndarray]  # the rows to learn from, and the rows held out


class LinearFit(NamedTuple):
    """A trained linear probe.

    Attributes
    ----------
    logits : (labels, width + 1): each label's weights on the vectors as given, and then its bias.
    held_out : (rows, labels): the logits of the held-out rows, from folds that did not see them.
    """

    logits: np.ndarray
    held_out: np.ndarray


def apply_logits(logits: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """(n, labels), whose softmax is the probe's probabilities."""
    return vectors @ logits[:, :-1].T + logits[:, -1]


def log_prior(codes: np.ndarray, n_classes: int) -> np.ndarray:
    """The labels' log shares. A label with no example counts as half of one."""
    counts = np.maximum(np.bincount(codes, minlength=n_classes), 0.5)
    return np.log(counts / counts.sum())


def fit_linear(
    basis: Basis, codes: np.ndarray, splits: Sequence[Split], n_classes: int
) -> LinearFit:
    """Fit to all the rows of `basis`, which may lack some labels, or even have only one.

    The penalty is the one whose calibrated probabilities have the least Brier score on the held-out
    rows. That score tracks accuracy, but is far less noisy. The search goes from the smallest `C`
    upwards, and stops once the score has risen by more than noise could explain. It also stops
    once the score no longer falls and the training rows are fitted, as little is then left.
    """
    prior = log_prior(codes, n_classes)
    gold = np.concatenate([codes[held] for _, held in splits])
    # An example whose label its fold never saw says nothing about the calibration.
    is_fair = np.concatenate([np.isin(codes[held], codes[train]) for train, held in splits])
    lowest, waited = np.inf, 0
    for strength, weights, evidence in _path(basis, codes, splits, n_classes):
        calibration = Calibration.fit(evidence[is_fair], gold[is_fair], prior)
        errors = softmax(calibration.apply(evidence), axis=1)
        errors[np.arange(len(gold)), gold] -= 1
        if (loss := np.square(errors).sum()) < lowest - 1e-6:
            lowest, waited, best = loss, 0, (strength, weights, evidence, calibration)
            continue
        waited += 1
        may_stop = waited >= PATIENCE and best[0] > STRONG
        is_settled = may_stop and _fits(basis, codes, weights[0], splits[0][0])
        if is_settled or loss > 1.02 * lowest + NOISE:
            break
    strength, weights, evidence, calibration = best
    everything, start = np.ones((1, len(codes)), bool), weights.mean(axis=0, keepdims=True)
    (final,) = solve(basis, codes, everything, np.array([strength]), start, FINAL_TOLERANCE)
    logits = basis.unrotated(label_logits(final))
    logits[:, -1] -= prior
    logits[np.bincount(codes, minlength=n_classes) == 0] = 0
    logits *= calibration.slope
    logits[:, -1] += calibration.biases
    return LinearFit(logits, calibration.apply(evidence))


def _fits(basis: Basis, codes: np.ndarray, weights: np.ndarray, rows: np.ndarray) -> bool:
    guesses = label_logits(weights @ basis.coordinates).argmax(axis=0)
    return bool(np.mean((guesses == codes)[rows]) >= FITTED)


def _path(
    basis: Basis, codes: np.ndarray, splits: Sequence[Split], n_classes: int
) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
    """Each strength, with the folds' weights, and their evidence on the held-out rows.

    Evidence is the logits less the fold's log prior. Otherwise, under a strong penalty, the small
    differences between the folds' shares of labels would swamp what the vectors say.
    """
    masks = np.zeros((len(splits), len(codes)), bool)
    for mask, (train, _) in zip(masks, splits, strict=True):
        mask[train] = True
    priors = np.array([log_prior(codes[train], n_classes) for train, _ in splits])
    biases = np.diff(priors) if n_classes == 2 else priors
    weights = np.zeros((*biases.shape, len(basis.squares)), np.float32)
    weights[..., -1] = biases
    held_out = [basis.coordinates[:, held] for _, held in splits]
    together = min(3, math.ceil(ROWS_AT_ONCE / biases.size))
    for first in range(0, len(STRENGTHS), together):
        strengths = STRENGTHS[first : first + together]
        solved = solve(
            basis,
            codes,
            np.tile(masks, (len(strengths), 1)),
            np.repeat(strengths, len(splits)),
            np.tile(weights, (len(strengths), 1, 1)),
            SEARCH_TOLERANCE,
        )
        for strength, weights in zip(strengths, np.split(solved, len(strengths)), strict=True):
            folds = zip(weights, held_out, priors, strict=True)
            evidence = [label_logits(own @ rows).T - prior for own, rows, prior in folds]
            yield strength, weights, np.concatenate(evidence)
