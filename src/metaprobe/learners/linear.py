"""The linear probe: logistic regression, with its penalty and calibration from cross-validation."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from metaprobe.learners.calibration import Calibration
from metaprobe.learners.eigenbasis import BATCH, AnyBasis
from metaprobe.learners.logistic import label_logits, solve

C_GRID = np.logspace(-5, 3, 17)  # values of scikit-learn's C (larger means less penalty)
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
    left_out : (n,): with two labels and `left_out` folds, each row's log odds of the second, by a
        probe that is like the final one but did not see that row. Otherwise it is empty.
    """

    logits: np.ndarray
    held_out: np.ndarray
    left_out: np.ndarray


def apply_logits(logits: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """(n, labels), whose softmax is the probe's probabilities."""
    batches = np.split(
        np.asarray(vectors), range(BATCH, len(vectors), BATCH)
    )  # each becomes float64
    return np.concatenate([batch @ logits[:, :-1].T for batch in batches]) + logits[:, -1]


def log_prior(codes: np.ndarray, n_classes: int) -> np.ndarray:
    """The labels' log shares. A label with no example counts as half of one."""
    counts = np.maximum(np.bincount(codes, minlength=n_classes), 0.5)
    return np.log(counts / counts.sum())


def fit_linear(
    basis: AnyBasis,
    tasks: np.ndarray,
    splits: Sequence[Split],
    n_classes: int,
    left_out: Sequence[Split] = (),
) -> list[LinearFit]:
    """A probe for each row of codes in `tasks`. Several are solved together, and have two labels.

    Each is fitted to all the rows of `basis`, which may lack some labels, or even have only one.
    """
    searches = [_Search(basis, codes, splits, n_classes) for codes in tasks]
    masks, first = _masks(splits, tasks.shape[1]), 0
    while first < len(C_GRID) and (active := [s for s in searches if not s.has_stopped]):
        rows = sum(search.weights[..., 0].size for search in active)
        strengths = C_GRID[first : first + min(3, math.ceil(ROWS_AT_ONCE / rows))]
        problems = list(product(strengths, active))
        solved = solve(
            basis,
            _codes_of([search for _, search in problems], len(splits)),
            np.tile(masks, (len(problems), 1)),
            np.repeat([strength for strength, _ in problems], len(splits)),
            np.concatenate([search.weights for _, search in problems]),
            SEARCH_TOLERANCE,
        )
        for (strength, search), own in zip(problems, np.split(solved, len(problems)), strict=True):
            search.consider(strength, own)
        first += len(strengths)
    finals = solve(
        basis,
        _codes_of(searches, 1),
        np.ones(tasks.shape, bool),
        np.array([search.best.strength for search in searches]),
        np.array([search.best.weights.mean(axis=0) for search in searches]),
        FINAL_TOLERANCE,
    )
    return [search.finish(final, left_out) for search, final in zip(searches, finals, strict=True)]


class _Candidate(NamedTuple):
    strength: float
    weights: np.ndarray  # of each fold
    evidence: np.ndarray  # on the held-out rows
    calibration: Calibration


class _Search:
    """One probe's search for the penalty whose calibrated probabilities have the least Brier score.

    That score tracks accuracy, but is far less noisy. The search goes from the smallest `C`
    upwards, and stops once the score has risen by more than noise could explain. It also stops
    once the score no longer falls and the training rows are fitted, as little is then left.
    """

    best: _Candidate

    def __init__(
        self, basis: AnyBasis, codes: np.ndarray, splits: Sequence[Split], n_classes: int
    ) -> None:
        self.basis, self.codes, self.splits, self.n_classes = basis, codes, splits, n_classes
        self.prior = log_prior(codes, n_classes)
        self.gold = np.concatenate([codes[held] for _, held in splits])
        # An example whose label its fold never saw says nothing about the calibration.
        self.is_fair = np.concatenate([np.isin(codes[held], codes[own]) for own, held in splits])
        priors = np.array([log_prior(codes[train], n_classes) for train, _ in splits])
        biases = np.diff(priors) if n_classes == 2 else priors
        self.weights = np.zeros((*biases.shape, len(basis.squares)), np.float32)
        self.weights[..., -1] = biases
        self.lowest, self.waited, self.has_stopped = np.inf, 0, False

    def consider(self, strength: float, weights: np.ndarray) -> None:
        if self.has_stopped:
            return
        self.weights, evidence = weights, self._evidence(weights, self.splits)
        calibration = Calibration.fit(evidence[self.is_fair], self.gold[self.is_fair], self.prior)
        errors = softmax(calibration.apply(evidence), axis=1)
        errors[np.arange(len(self.gold)), self.gold] -= 1
        if (loss := np.square(errors).sum()) < self.lowest - 1e-6:
            self.lowest, self.waited = loss, 0
            self.best = _Candidate(strength, weights, evidence, calibration)
            return
        self.waited += 1
        may_stop = self.waited >= PATIENCE and self.best.strength > STRONG
        self.has_stopped = (may_stop and self._fits()) or loss > 1.02 * self.lowest + NOISE

    def finish(self, final: np.ndarray, left_out: Sequence[Split]) -> LinearFit:
        calibration = self.best.calibration
        logits = self.basis.unrotated(label_logits(final))
        logits[:, -1] -= self.prior
        logits[np.bincount(self.codes, minlength=self.n_classes) == 0] = 0
        logits *= calibration.slope
        logits[:, -1] += calibration.biases
        scores = self._left_out(final, left_out) if left_out else np.empty(0)
        return LinearFit(logits, calibration.apply(self.best.evidence), scores)

    def _left_out(self, final: np.ndarray, splits: Sequence[Split]) -> np.ndarray:
        """A fold has fewer rows, so its `C` is raised to keep its weights as large as `final`.

        Each fold's scores are centred as the final probe's are. Under a strong penalty, the
        calibration's slope would otherwise magnify a fold's own bias beyond all the evidence.
        """
        masks = _masks(splits, len(self.codes))
        strengths = self.best.strength / masks.mean(axis=1)
        start = np.tile(final, (len(splits), 1, 1))
        solved = solve(self.basis, self.codes, masks, strengths, start, FINAL_TOLERANCE)
        priors = np.array([np.diff(log_prior(self.codes[train], 2)) for train, _ in splits])
        solved[..., -1] = final[:, -1] - np.diff(self.prior) + priors
        logits = self.best.calibration.apply(self._evidence(solved, splits))
        return np.diff(logits)[np.argsort(np.concatenate([held for _, held in splits])), 0]

    def _evidence(self, weights: np.ndarray, splits: Sequence[Split]) -> np.ndarray:
        """The held-out rows' logits, less their fold's log prior.

        Otherwise, under a strong penalty, the small differences between the folds' shares of labels
        would swamp what the vectors say.
        """
        folds = zip(label_logits(self.basis.logits(weights)), splits, strict=True)
        return np.concatenate(
            [
                logits[:, held].T - log_prior(self.codes[train], self.n_classes)
                for logits, (train, held) in folds
            ]
        )

    def _fits(self) -> bool:
        guesses = label_logits(self.basis.logits(self.weights[0])).argmax(axis=0)
        return bool(np.mean((guesses == self.codes)[self.splits[0][0]]) >= FITTED)


def _masks(splits: Sequence[Split], n: int) -> np.ndarray:
    masks = np.zeros((len(splits), n), bool)
    for mask, (train, _) in zip(masks, splits, strict=True):
        mask[train] = True
    return masks


def _codes_of(searches: Sequence[_Search], repeats: int) -> np.ndarray:
    if len(set(searches)) == 1:
        return searches[0].codes
    return np.repeat([search.codes for search in searches], repeats, axis=0)
