"""The MLP probe: a network with one hidden layer, averaged over several seeds."""

import numpy as np

from metaprobe.learners.probe_training import ProbeTraining, Trained
from metaprobe.learners.probes import Probe

STOPPING_FOLDS = 10  # one of these folds is held out, for early stopping


def train_mlp(training: ProbeTraining, vectors: np.ndarray, validate: bool) -> Trained:
    from metaprobe.learners.mlp import train_mlps

    def logits_after_learning(rows: np.ndarray) -> np.ndarray:
        return train_mlps(
            vectors,
            training.codes,
            *next(training.folds_of(rows, STOPPING_FOLDS)),
            n_classes=training.n_classes,
            replicates=range(training.seeds),
            seed=training.seed,
            device=training.device,
        )

    return training.trained_by(logits_after_learning, validate)


PROBES = [
    Probe(
        method="mlp",
        targets=("classes",),
        train=train_mlp,
        title="MLP probe",
        meaning="A network with one hidden layer of 100 units.",
        look=("#AA4499", "s"),
        untrained_look=("#DDAA33", "^"),
    )
]
