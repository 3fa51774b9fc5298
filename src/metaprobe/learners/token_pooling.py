"""Training a linear probe whose score for a text is the maximum of its tokens' scores.

A maximum gives a gradient to one token alone, so training uses log(mean(exp(scores))). That is the
mean while the weights are small, and nears the maximum as they grow. The folds and penalties are
columns of one matrix, so that a step reads the tokens only twice.
"""

from itertools import product

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn.preprocessing import StandardScaler
from sklearn.utils import gen_batches

from metaprobe.learners.calibration import Calibration
from metaprobe.learners.linear import LinearFit, log_prior
from metaprobe.learners.probe_training import ProbeTraining

PENALTIES = (0.1, 0.01, 0.001)  # on the standardised weights, against the mean loss
STEPS = 60


def pooled(scores: np.ndarray, bounds: np.ndarray, how: str) -> np.ndarray:
    """(all tokens, columns) → (texts, columns), by "mean" or "max"."""
    if how == "max":
        return np.maximum.reduceat(scores, bounds[:-1])
    return np.add.reduceat(scores, bounds[:-1]) / np.diff(bounds)[:, None].astype(scores.dtype)


def brier_score(logits: np.ndarray, codes: np.ndarray) -> float:
    errors = softmax(logits, axis=1)
    errors[np.arange(len(codes)), codes] -= 1
    return float(np.square(errors).sum(axis=1).mean())


def fit_maximum(training: ProbeTraining, tokens: np.ndarray, bounds: np.ndarray) -> LinearFit:
    """Each label has weights that look for it in any token. Of two labels, only one needs to.

    The result's `held_out` has the rows `training.held_out`, as a pooled vector's probe does.
    """
    scaler = StandardScaler()
    for batch in gen_batches(len(tokens), 4096):
        scaler.partial_fit(tokens[batch])
    codes, splits, count = training.codes, training.all_splits, training.n_classes
    rows = [*(train for train, _ in splits), np.arange(len(codes))]
    problems = list(product(PENALTIES, rows, range(count)))
    weights = _solve(tokens, bounds, scaler, codes, problems)
    scores = pooled(tokens @ weights[:, :-1].T.astype(tokens.dtype), bounds, "max") + weights[:, -1]
    scores = scores.reshape(len(codes), len(PENALTIES), len(rows), count)
    weights = weights.reshape(len(PENALTIES), len(rows), count, -1)
    left_out = np.empty((len(codes), len(PENALTIES), count))
    for fold, (_, held) in enumerate(splits):
        left_out[held] = scores[held, :, fold]

    candidates, choices = [], np.eye(2) if count == 2 else np.ones((1, count))
    for penalty, is_used in product(range(len(PENALTIES)), choices):
        evidence = left_out[:, penalty] * is_used
        centre = evidence.mean(axis=0)
        calibration = Calibration.fit(evidence - centre, codes, log_prior(codes, count))
        logits = calibration.slope * weights[penalty, -1] * is_used[:, None]
        logits[:, -1] += calibration.apply(-centre)
        calibrated = calibration.apply(evidence - centre)
        for_thresholds = np.diff(calibrated)[:, 0] if count == 2 else np.empty(0)
        candidates.append(LinearFit(logits, calibrated[training.held_out], for_thresholds))
    return min(candidates, key=lambda fit: brier_score(fit.held_out, codes[training.held_out]))


def _solve(
    tokens: np.ndarray,
    bounds: np.ndarray,
    scaler: StandardScaler,
    codes: np.ndarray,
    problems: list,
) -> np.ndarray:
    """(problems, width + 1), on the tokens as given. Each is a penalty, some rows and a label."""
    penalties = np.array([penalty for penalty, _, _ in problems])
    truth = np.column_stack([codes == code for _, _, code in problems])
    shares = np.column_stack([np.isin(range(len(codes)), own) / len(own) for _, own, _ in problems])
    lengths, mean, scale = np.diff(bounds), scaler.mean_, scaler.scale_[:, None]

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights, biases = np.split(flat.reshape(-1, len(problems)), [-1])
        raw = weights / scale
        scores = tokens @ raw.astype(tokens.dtype)
        top = pooled(scores, bounds, "max")
        powers = np.exp(np.maximum(scores - np.repeat(top, lengths, axis=0), -40))
        totals = pooled(powers, bounds, "mean")
        logits = top + np.log(totals) - mean @ raw + biases
        loss = (shares * (np.logaddexp(0, logits) - truth * logits)).sum()
        errors = shares * (expit(logits) - truth)
        powers *= np.repeat((errors / totals / lengths[:, None]).astype(powers.dtype), lengths, 0)
        slopes = ((powers.T @ tokens).T - np.outer(mean, errors.sum(axis=0))) / scale
        gradient = np.vstack([slopes + penalties * weights, errors.sum(axis=0)])
        return loss + (penalties * weights**2).sum() / 2, gradient.ravel()

    start = np.zeros((len(mean) + 1) * len(problems))
    found = minimize(objective, start, method="L-BFGS-B", jac=True, options={"maxiter": STEPS})
    weights, biases = np.split(found.x.reshape(-1, len(problems)), [-1])
    return np.vstack([weights / scale, biases - mean @ (weights / scale)]).T
