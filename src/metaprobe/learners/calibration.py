"""Making a probe's probabilities match how often it is right on held-out examples."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

MIN_SLOPE = 0.01  # for evidence of unit spread. It is above 0, so that examples keep their order
BIAS_PENALTY = 0.5  # keeps a label with few examples near its share of the training set
MAX_STEPS = 30


class Calibration(NamedTuple):
    """The calibrated logits are `slope * evidence + biases`.

    Evidence is a probe's logits, less the logarithms of its training labels' shares.
    """

    slope: float
    biases: np.ndarray

    @classmethod
    def fit(cls, evidence: np.ndarray, codes: np.ndarray, log_prior: np.ndarray) -> "Calibration":
        """Platt's (1999) method for any number of labels, by Newton's method.

        The targets leave room for one more example, whose label is drawn from the prior. So a
        probe that is right on a few examples does not become certain.
        """
        evidence = evidence - evidence.mean(axis=1, keepdims=True) if len(codes) else evidence
        if not len(codes) or (spread := float(evidence.std())) < 1e-6:
            return cls(1.0, log_prior)
        evidence, (n, n_classes) = evidence / spread, evidence.shape
        targets = np.tile(np.exp(log_prior) / (n + 1), (n, 1))
        targets[np.arange(n), codes] += n / (n + 1)
        penalties = np.append(1e-6, np.full(n_classes, BIAS_PENALTY))

        def evaluate(values: np.ndarray) -> tuple[np.ndarray, float]:
            logs = log_softmax(values[0] * evidence + values[1:] + log_prior, axis=1)
            return np.exp(logs), penalties @ values**2 / 2 - (targets * logs).sum()

        values = np.append(1.0, np.zeros(n_classes))  # the slope, and then each label's shift
        shares, loss = evaluate(values)
        for _ in range(MAX_STEPS):
            gradient, hessian = _derivatives(evidence, shares, targets)
            gradient += penalties * values
            hessian += np.diag(penalties)
            step = np.linalg.solve(hessian, -gradient)
            if values[0] + step[0] < MIN_SLOPE:
                step[0] = MIN_SLOPE - values[0]
                rest = -gradient[1:] - hessian[0, 1:] * step[0]
                step[1:] = np.linalg.solve(hessian[1:, 1:], rest)
            if -gradient @ step < 1e-4:
                break
            while (tried := evaluate(values + step))[1] > loss + 1e-9:
                step /= 2
            values, (shares, loss) = values + step, tried
        return cls(values[0] / spread, values[1:] + log_prior)

    def apply(self, evidence: np.ndarray) -> np.ndarray:
        return self.slope * evidence + self.biases


def _derivatives(
    evidence: np.ndarray, shares: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The cross-entropy's gradient and Hessian, in the slope and then the biases."""
    errors = shares - targets
    centred = evidence - (shares * evidence).sum(axis=1, keepdims=True)
    mixed = (shares * centred).sum(axis=0)
    of_biases = np.diag(shares.sum(axis=0)) - shares.T @ shares
    hessian = np.block([[(shares * centred**2).sum(), mixed], [mixed[:, None], of_biases]])
    return np.append((errors * evidence).sum(), errors.sum(axis=0)), hessian
