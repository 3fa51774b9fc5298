"""MetaProbe on soft geometry, which needs no clusters. docs/method.md defines its features."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils import gen_batches

from metaprobe.foundation.artefacts import Arrays, load_record
from metaprobe.foundation.memory import require_scores_fit
from metaprobe.foundation.progress import progress
from metaprobe.geometry.interrupts import interruptible, raise_if_stopped
from metaprobe.geometry.soft_margins import SoftMargins
from metaprobe.learners.metaprobe.optimisation import weights_path
from metaprobe.learners.scaling import BATCH, Scaling

FEATURES = ("margin", "neighbourhood", "rarity")
FLOOR = 1e-3  # the share of probability that is spread over all labels
JITTER = 1e-10  # of the mean diagonal, so that repeated landmarks leave a system that can be solved


@dataclass(frozen=True)
class Constants:
    """What the features depend on. Lengths are in units of the training set's RMS radius."""

    cap: float = 6  # on an example's weight in the margins; a support vector machine's C
    gamma: float = 0.6  # the kernel is exp(-gamma × distance²)
    ridge: float = 0.1
    landmarks: int = 1000  # the most training examples that the kernel is centred on


@dataclass(frozen=True)
class SoftWeights:
    """A weight for each of the `FEATURES`, and the constants that they were fitted with."""

    variant: ClassVar[str] = "soft"
    values: np.ndarray
    constants: Constants

    def distribution(self, features: np.ndarray) -> np.ndarray:
        """(m, labels, features) → (m, labels)."""
        return (1 - FLOOR) * softmax(features @ self.values, axis=1) + FLOOR / features.shape[1]

    def record(self) -> dict[str, Any]:
        weights = dict(zip(FEATURES, self.values.tolist(), strict=True))
        return {"variant": self.variant, "constants": asdict(self.constants), "weights": weights}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "SoftWeights":
        values = np.array([record["weights"][name] for name in FEATURES])
        return cls(values, Constants(**record["constants"]))

    @classmethod
    def shipped(cls) -> "SoftWeights":
        return cls.from_record(load_record(weights_path("soft"), "weights")[0])


class Support(NamedTuple):
    """The training examples that have weight in some margin."""

    rows: np.ndarray
    points: np.ndarray
    codes: np.ndarray


@dataclass(frozen=True)
class SoftModel:
    """The soft geometry of one training set, with the weights that turn it into votes."""

    weights: SoftWeights
    scaling: Scaling
    margins: SoftMargins
    support: Support
    landmarks: np.ndarray  # (landmarks, width)
    coefficients: np.ndarray  # (landmarks, labels)
    counts: np.ndarray  # each label's training examples

    @classmethod
    @interruptible
    def fit(cls, vectors: np.ndarray, codes: np.ndarray, weights: SoftWeights) -> "SoftModel":
        require_scores_fit("The soft margins", min(len(codes), BATCH), codes.max() + 1, arrays=7)
        constants, scaling = weights.constants, Scaling.fit(vectors)
        points = scaling.apply(vectors)
        margins = SoftMargins.fit(points, codes, constants.cap)
        chosen = np.random.default_rng(0).permutation(len(points))[: constants.landmarks]
        landmarks = points[chosen]

        # Kernel ridge regression of the margins' residuals, within the span of the landmarks.
        products = constants.ridge * _kernel(landmarks, landmarks, constants)
        targets, has_weight = np.zeros((len(chosen), codes.max() + 1)), np.zeros(len(codes), bool)
        for batch in progress("neighbourhoods", list(gen_batches(len(points), BATCH))):
            raise_if_stopped()
            residuals = margins.intrusions(points[batch], codes[batch])[1]
            kernel = _kernel(points[batch], landmarks, constants)
            products += kernel.T @ kernel
            targets += kernel.T @ residuals
            has_weight[batch] = residuals.any(axis=1)
        products[np.diag_indices_from(products)] += JITTER * products.diagonal().mean()
        coefficients = cho_solve(cho_factor(products), targets)
        support = Support(np.flatnonzero(has_weight), points[has_weight], codes[has_weight])
        return cls(weights, scaling, margins, support, landmarks, coefficients, np.bincount(codes))

    def features(self, vectors: np.ndarray) -> np.ndarray:
        """(m, labels, features), in the order of `FEATURES`."""
        require_scores_fit("The soft features", len(vectors), len(self.counts), len(FEATURES))
        found = np.empty((len(vectors), len(self.counts), len(FEATURES)))
        for batch in gen_batches(len(vectors), BATCH):
            points = self.scaling.apply(vectors[batch]).astype(np.float64)
            kernel = _kernel(points, self.landmarks, self.weights.constants)
            found[batch, :, 0] = self.margins.scores(points)
            found[batch, :, 1] = kernel @ self.coefficients
        found[:, :, 2] = self.counts**-0.5
        return found

    def predict_proba(self, vectors: np.ndarray) -> np.ndarray:
        return self.weights.distribution(self.features(vectors))

    def state(self) -> tuple[Arrays, dict[str, Any]]:
        arrays = self.scaling._asdict() | self.margins._asdict() | self.support._asdict()
        arrays |= {name: getattr(self, name) for name in ("landmarks", "coefficients", "counts")}
        return arrays, {"model": self.weights.record()}

    @classmethod
    def from_state(cls, arrays: Arrays, facts: dict[str, Any]) -> "SoftModel":
        return cls(
            SoftWeights.from_record(facts["model"]),
            Scaling(*(arrays[name] for name in Scaling._fields)),
            SoftMargins(*(arrays[name] for name in SoftMargins._fields)),
            Support(*(arrays[name] for name in Support._fields)),
            arrays["landmarks"],
            arrays["coefficients"],
            arrays["counts"],
        )


def _kernel(points: np.ndarray, landmarks: np.ndarray, constants: Constants) -> np.ndarray:
    return rbf_kernel(np.asarray(points, float), np.asarray(landmarks, float), constants.gamma)
