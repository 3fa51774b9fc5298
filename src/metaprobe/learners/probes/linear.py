"""The linear probe: logistic regression for labels, and ridge regression for numbers."""

import numpy as np

from metaprobe.learners.eigenbasis import Basis, basis_for_logistic
from metaprobe.learners.linear import apply_logits, fit_linear
from metaprobe.learners.linear_weights import LinearWeights
from metaprobe.learners.probe_training import ProbeTraining, Trained
from metaprobe.learners.probes import Probe
from metaprobe.learners.ridge import fit_ridge


def train_linear(training: ProbeTraining, vectors: np.ndarray, _validate: bool = True) -> Trained:
    """Choosing the penalty cross-validates it in any case."""
    n_train, values = len(training.codes), training.values
    held_rows = np.arange(n_train)
    if values is None:
        has_thresholds = training.thresholds and training.n_classes == 2
        left_out = training.threshold_splits if has_thresholds else []
        basis = basis_for_logistic(vectors[:n_train], training.known_axes)
        tasks = training.codes[None]
        (fit,) = fit_linear(basis, tasks, training.splits, training.n_classes, left_out)
        weights = LinearWeights.of_classes(fit, training.codes, training.groups)
        held_out, held_rows = fit.held_out, training.held_out
    elif training.target == "continuous":
        ridge = fit_ridge(Basis.of(vectors[:n_train]), values, training.groups)
        weights, held_out = LinearWeights(ridge.weights), ridge.left_out
    else:
        basis = basis_for_logistic(vectors[:n_train], training.known_axes)
        tasks = values.T.astype(int)
        fits = fit_linear(basis, tasks, training.all_splits, 2, training.threshold_splits)
        weights = LinearWeights.of_labels(fits, values, training.groups)
        held_out = weights.left_out
    tested = apply_logits(weights.logits, vectors[n_train:])
    return Trained(tested[None], held_out[None], held_rows, weights)


PROBES = [
    Probe(
        method="linear",
        targets=("classes", "multilabel"),
        train=train_linear,
        title="linear probe",
        meaning="Logistic regression whose penalty and calibration come from cross-validation.",
        look=("#332288", "o"),
        untrained_look=("#88CCEE", "v"),
        is_quick=True,
        is_linear=True,
    ),
    Probe(
        method="ridge",
        targets=("continuous",),
        train=train_linear,
        title="ridge probe",
        meaning="Ridge regression whose penalty predicts left-out examples best.",
        look=("#332288", "D"),
        untrained_look=("#88CCEE", "d"),
        is_quick=True,
        is_linear=True,
    ),
]
