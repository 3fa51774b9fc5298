"""The weights of the soft geometry's features, and the constants that they were fitted with."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax

from metaprobe.foundation.artefacts import load_record
from metaprobe.learners.metaprobe.optimisation import weights_path

FLOOR = 1e-3  # the share of probability that is spread over all labels
USUAL_EXAMPLES = 2000  # the size of training set that `cap` and `strength` are stated for


@dataclass(frozen=True)
class Constants:
    """What the features depend on. Lengths are in units of the training set's RMS radius.

    Attributes
    ----------
    cap : on an example's weight in the linear margins; a support vector machine's C.
    gamma, ridge, landmarks : the feature `neighbourhood` has the kernel exp(−gamma × distance²) and
        this penalty, and is centred on at most this many training examples.
    strength, kernel_landmarks : the feature `kernel` is a logistic regression with this C, and is
        centred on at most this many. Both are 0 for weights that lack that feature.
    falloff : with n examples, `cap` and `strength` are multiplied by (2000 / n) to this power. A
        network trains until its mean loss is low, so with few examples it fits each more closely.
    """

    cap: float
    gamma: float
    ridge: float
    landmarks: int
    strength: float = 0
    kernel_landmarks: int = 0
    falloff: float = 0

    def factor(self, examples: int) -> float:
        """By which `cap` and `strength` are multiplied, for this many training examples."""
        return (USUAL_EXAMPLES / examples) ** self.falloff


@dataclass(frozen=True)
class SoftWeights:
    """A weight for each of the features in `names`."""

    variant: ClassVar[str] = "soft"
    names: tuple[str, ...]
    values: np.ndarray
    constants: Constants

    def distribution(self, features: np.ndarray) -> np.ndarray:
        """(m, labels, features) → (m, labels)."""
        return with_floor(softmax(features @ self.values, axis=1))

    def record(self) -> dict[str, Any]:
        constants = {name: value for name, value in asdict(self.constants).items() if value}
        weights = dict(zip(self.names, self.values.tolist(), strict=True))
        return {"variant": self.variant, "constants": constants, "weights": weights}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "SoftWeights":
        names, values = zip(*record["weights"].items(), strict=True)
        return cls(names, np.array(values), Constants(**record["constants"]))

    @classmethod
    def shipped(cls) -> "SoftWeights":
        return cls.from_record(load_record(weights_path("soft"), "weights")[0])


def with_floor(shares: np.ndarray) -> np.ndarray:
    return (1 - FLOOR) * shares + FLOOR / shares.shape[1]
