"""A toy probe, which scores each label by the distance to its mean. A test installs it."""

import numpy as np
from scipy.spatial.distance import cdist

from metaprobe.learners.probe_training import ProbeTraining, Trained
from metaprobe.learners.probes import Probe


def train_centroids(training: ProbeTraining, vectors: np.ndarray, validate: bool) -> Trained:
    def logits_after_learning(rows: np.ndarray) -> np.ndarray:
        members = np.eye(training.n_classes)[training.codes[rows]]
        means = members.T @ vectors[rows] / np.maximum(members.sum(axis=0), 1)[:, None]
        return -cdist(vectors, means)[None]

    return training.trained_by(logits_after_learning, validate)


PROBES = [
    Probe(
        method="centroid",
        targets=("classes",),
        train=train_centroids,
        title="nearest-mean probe",
        meaning="The label whose training examples have the nearest mean.",
        look=("#117733", "P"),
        untrained_look=("#44AA99", "X"),
    )
]
