"""Solving many logistic regressions on the same vectors at once.

The vectors are rotated into their eigenbasis, where the Hessian is close to diagonal. All the
problems then take steps of preconditioned conjugate gradients together. A fold is a mask over the
rows, so a step costs two matrix products however many folds and penalties there are.
"""

import numpy as np

from metaprobe.geometry.interrupts import raise_if_stopped
from metaprobe.learners.eigenbasis import AnyBasis

ABSENT = -40.0  # the logit of a label that a fold's rows lack
MAX_STEPS = 1000
MAX_HALVINGS = 40


def solve(
    basis: AnyBasis,
    codes: np.ndarray,
    masks: np.ndarray,
    strengths: np.ndarray,
    start: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    """Minimise each problem's summed cross-entropy plus |weights|² / (2 strength).

    That is scikit-learn's objective, with the strength as its `C`. As there, the bias has no
    penalty, and two labels have one row of weights: the second's logit less the first's.

    Parameters
    ----------
    codes : (n,); or (problems, n) for problems of two labels that each have their own.
    masks : (problems, n), true for the rows that each problem learns from.
    strengths : (problems,).
    start : (problems, rows of weights, axes + 1), which is also the shape of the result.
    tolerance : a problem is solved when its next step would gain under this share of its objective.
    """
    problems = _Problems(basis, codes, masks, strengths, start.shape[1])
    weights = start.astype(np.float32)
    logits = basis.logits(weights) + problems.offsets
    shares, objective = problems.evaluate(weights, logits)
    direction, earlier, earlier_gain = np.zeros_like(weights), np.zeros_like(weights), np.inf
    for _ in range(MAX_STEPS):
        raise_if_stopped()
        gradient = problems.gradient(weights, shares)
        scaled = gradient / problems.hessian_diagonal(shares)
        if not problems.is_binary:  # adding the same to every label would only raise the penalty
            scaled -= scaled.mean(axis=1, keepdims=True)
        gain = _dot(gradient, scaled)
        if (is_solved := gain <= tolerance * objective + 1e-12).all():
            break
        momentum = np.maximum(gain - _dot(earlier, scaled), 0) / earlier_gain  # Polak and Ribière
        momentum[momentum * _dot(gradient, direction) > gain / 2] = 0  # it would not go downhill
        direction = _each(momentum) * direction - scaled
        earlier, earlier_gain = gradient, gain + 1e-30
        change = basis.logits(direction)
        slope = _dot(gradient, direction)
        step = np.where(is_solved, 0, -slope / problems.curvature(direction, change, shares))
        # Where the labels are separable, the curvature is tiny and Newton's step can overshoot.
        for _halving in range(MAX_HALVINGS):
            tried = weights + _each(step) * direction, logits + _each(step) * change
            shares, reached = problems.evaluate(*tried)
            if not (is_worse := reached > objective * (1 + 1e-6) + 0.1 * step * slope).any():
                break
            step[is_worse] /= 2
        (weights, logits), objective = tried, reached
    return weights


def label_logits(logits: np.ndarray) -> np.ndarray:
    """A row for each label. With two labels, the first one's row is zero."""
    if logits.shape[-2] > 1:
        return logits
    return np.concatenate([np.zeros_like(logits), logits], axis=-2)


class _Problems:
    """The objectives and their derivatives. Logits and shares are (problems, labels, n)."""

    def __init__(
        self,
        basis: AnyBasis,
        codes: np.ndarray,
        masks: np.ndarray,
        strengths: np.ndarray,
        rows: int,
    ) -> None:
        self.basis, self.codes, self.is_binary = basis, codes, rows == 1
        self.masks = masks[:, None].astype(np.float32)
        own_codes = np.arange(rows)[:, None] + self.is_binary
        self.truth = (codes[..., None, :] == own_codes).astype(np.float32)
        counts = (self.truth @ self.masks.mT)[..., 0]
        self.offsets = np.where(counts > 0, 0, ABSENT).astype(np.float32)[:, :, None]
        if self.is_binary:
            self.offsets[counts == masks.sum(axis=1, keepdims=True)] = -ABSENT
        self.penalties = np.ones((len(masks), 1, len(basis.squares)), np.float32) / _each(strengths)
        self.penalties[..., -1] = 0
        self.mean_squares = (basis.squares / masks.shape[1]).astype(np.float32)

    def evaluate(self, weights: np.ndarray, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The labels' predicted shares, and each problem's objective."""
        # A tiny loss keeps its precision, and no number is so small as to slow the processor.
        if self.is_binary:
            odds = np.exp(-np.minimum(np.abs(logits), -ABSENT))
            shares = np.where(logits > 0, 1, odds) / (1 + odds)
            losses = np.log1p(odds) + np.maximum(logits * (1 - 2 * self.truth), 0)
        else:
            shifted = logits - logits.max(axis=1, keepdims=True)
            right = shifted[:, self.codes, np.arange(len(self.codes))][:, None]
            shares = np.exp(np.maximum(shifted, ABSENT, out=shifted), out=shifted)
            totals = shares.sum(axis=1, keepdims=True, dtype=np.float64)
            shares /= totals.astype(np.float32)
            losses = np.log(totals) - right
        return shares, _dot(losses, self.masks) + _dot(self.penalties * weights, weights) / 2

    def gradient(self, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
        errors = (shares - self.truth) * self.masks
        return self.basis.sums(errors) + self.penalties * weights

    def hessian_diagonal(self, shares: np.ndarray) -> np.ndarray:
        """As it would be if every example had its label's mean curvature."""
        curvatures = (shares * (1 - shares)) @ self.masks.mT + 1e-6
        return curvatures * self.mean_squares + self.penalties

    def curvature(
        self, direction: np.ndarray, change: np.ndarray, shares: np.ndarray
    ) -> np.ndarray:
        """The second derivative along `direction`, which moves the logits by `change`."""
        moved = shares * change
        means = moved.sum(axis=1, keepdims=True)
        variances = (moved * change).sum(axis=1, keepdims=True) - means**2
        penalty = _dot(self.penalties * direction, direction)
        return _dot(np.maximum(variances, 0), self.masks) + penalty + 1e-20


def _dot(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return (one * other).sum(axis=(1, 2), dtype=np.float64)


def _each(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32)[:, None, None]
