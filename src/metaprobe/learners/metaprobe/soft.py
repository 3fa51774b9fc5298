"""MetaProbe on soft geometry, which needs no clusters. docs/method.md defines its features."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import gen_batches

from metaprobe.foundation.artefacts import Arrays
from metaprobe.foundation.memory import require_scores_fit
from metaprobe.geometry.interrupts import interruptible
from metaprobe.geometry.soft_margins import SoftMargins
from metaprobe.learners.metaprobe.expansions import Expansion
from metaprobe.learners.metaprobe.kernel_margins import KernelMargins, choose_landmarks
from metaprobe.learners.metaprobe.neighbourhoods import Neighbourhoods
from metaprobe.learners.metaprobe.soft_weights import SoftWeights
from metaprobe.learners.scaling import BATCH, Scaling

KERNEL = "kernel_"  # before the names of the kernel margins' stored arrays


class Support(NamedTuple):
    """The training examples that explanations can name. A stored model may have only some."""

    rows: np.ndarray
    points: np.ndarray
    codes: np.ndarray


@dataclass(frozen=True)
class SoftModel:
    """The soft geometry of one training set, with the weights that turn it into votes."""

    weights: SoftWeights
    scaling: Scaling
    margins: SoftMargins
    neighbourhoods: Neighbourhoods
    kernel: KernelMargins | None  # None if the weights lack that feature
    support: Support
    counts: np.ndarray  # each label's training examples

    @classmethod
    @interruptible
    def fit(cls, vectors: np.ndarray, codes: np.ndarray, weights: SoftWeights) -> "SoftModel":
        require_scores_fit("The soft margins", len(codes), codes.max() + 1, arrays=7)
        constants, scaling = weights.constants, Scaling.fit(vectors)
        points, factor = scaling.apply(vectors), constants.factor(len(codes))
        margins = SoftMargins.fit(points, codes, factor * constants.cap)
        neighbourhoods = Neighbourhoods.fit(points, margins.intrusions(points, codes)[1], constants)
        kernel = None
        if "kernel" in weights.names:
            rows = choose_landmarks(margins.positions(points, codes), constants.kernel_landmarks)
            kernel = KernelMargins.fit(points, codes, points[rows], factor * constants.strength)
        support = Support(np.arange(len(codes)), points, codes)
        return cls(weights, scaling, margins, neighbourhoods, kernel, support, np.bincount(codes))

    def features(self, vectors: np.ndarray) -> np.ndarray:
        """(m, labels, features), in the order of the weights' names."""
        names = self.weights.names
        require_scores_fit("The soft features", len(vectors), len(self.counts), len(names))
        found = np.empty((len(vectors), len(self.counts), len(names)))
        for batch in gen_batches(len(vectors), BATCH):
            points = self.scaling.apply(vectors[batch]).astype(np.float64)
            features = {
                "margin": self.margins.scores(points),
                "neighbourhood": self.neighbourhoods.scores(points, self.weights.constants),
                "rarity": self.counts**-0.5,
            }
            if self.kernel:
                features["kernel"] = self.kernel.scores(points)
            for column, name in enumerate(names):
                found[batch, :, column] = features[name]
        return found

    def predict_proba(self, vectors: np.ndarray) -> np.ndarray:
        return self.weights.distribution(self.features(vectors))

    @cached_property
    def expansions(self) -> dict[str, Expansion]:
        """Each feature that depends on the point, as a sum over the examples of `support`.

        They take about as long as the fit, so later explanations use them again.
        """
        (_, points, codes), constants = self.support, self.weights.constants
        factor = constants.factor(examples := int(self.counts.sum()))
        residuals = self.margins.intrusions(points, codes)[1]
        found = {
            "margin": Expansion(factor * constants.cap * residuals, points, np.asarray, np.asarray)
        }
        if len(points) == examples:  # the regression cannot be solved again from fewer
            found["neighbourhood"] = self.neighbourhoods.expansion(points, residuals, constants)
        if self.kernel:
            found["kernel"] = self.kernel.expansion(points, codes, factor * constants.strength)
        return found

    def state(self) -> tuple[Arrays, dict[str, Any]]:
        arrays = {"counts": self.counts}
        for part in (self.scaling, self.margins, self.neighbourhoods, self.support):
            arrays |= part._asdict()
        if self.kernel:
            arrays |= {KERNEL + name: array for name, array in self.kernel._asdict().items()}
        return arrays, {"model": self.weights.record()}

    @classmethod
    def from_state(cls, arrays: Arrays, facts: dict[str, Any]) -> "SoftModel":
        def restored(part: Any, prefix: str = "") -> Any:
            return part(*(arrays[prefix + name] for name in part._fields))

        weights = SoftWeights.from_record(facts["model"])
        return cls(
            weights,
            restored(Scaling),
            restored(SoftMargins),
            restored(Neighbourhoods),
            restored(KernelMargins, KERNEL) if "kernel" in weights.names else None,
            restored(Support),
            arrays["counts"],
        )
