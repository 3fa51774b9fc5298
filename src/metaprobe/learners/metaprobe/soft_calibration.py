"""Turning the soft weights' predicted votes into the chance that a label is right.

Classifiers often agree and are wrong together, so a share of their votes overstates that chance.
"""

import numpy as np
from scipy.special import softmax

from metaprobe.data.splits import assign_folds
from metaprobe.learners.calibration import Calibration
from metaprobe.learners.linear import log_prior
from metaprobe.learners.metaprobe.soft import SoftModel
from metaprobe.learners.metaprobe.soft_weights import SoftWeights

FOLDS = 5
ENOUGH = 1000  # held-out examples, after which no further fold is fitted


def calibrate(
    vectors: np.ndarray, codes: np.ndarray, groups: np.ndarray, weights: SoftWeights
) -> Calibration | None:
    """Platt's scaling, from training examples that are scored without their groups.

    It is None if the groups are too few for that.
    """
    folds, n_labels = assign_folds(codes, groups, FOLDS), codes.max() + 1
    evidence, held_codes = [], list[int]()
    for is_held in np.unique(folds)[:, None] == folds:
        present, known = np.unique(codes[~is_held], return_inverse=True)
        if len(present) > 1 and len(held_codes) < ENOUGH:
            of_present = _evidence(
                SoftModel.fit(vectors[~is_held], known, weights), vectors[is_held]
            )
            # A label that the fold lacks is as unlikely as its least likely one.
            evidence.append(np.tile(of_present.min(axis=1, keepdims=True), n_labels))
            evidence[-1][:, present] = of_present
            held_codes += codes[is_held].tolist()
    if not evidence:
        return None
    return Calibration.fit(np.vstack(evidence), np.array(held_codes), log_prior(codes, n_labels))


def chances(model: SoftModel, calibration: Calibration, vectors: np.ndarray) -> np.ndarray:
    """(m, labels): the probability that each label is the right one."""
    return softmax(calibration.apply(_evidence(model, vectors)), axis=1)


def _evidence(model: SoftModel, vectors: np.ndarray) -> np.ndarray:
    """The logits of the predicted votes, less those of the labels' shares."""
    return model.features(vectors) @ model.weights.values - np.log(model.counts)
