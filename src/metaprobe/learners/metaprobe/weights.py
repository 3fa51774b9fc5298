"""MetaProbe's weights: the distribution that they predict, their loss, and how they are fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import entr

from metaprobe.foundation.artefacts import PathLike, Stamp, load_record, save_record
from metaprobe.geometry.features import Features
from metaprobe.learners.metaprobe.optimisation import Optimisation, require_weights, weights_path
from metaprobe.learners.metaprobe.soft_weights import SoftWeights
from metaprobe.learners.metaprobe.variants import Design, Variant, design, variant_features

FLOOR = 1e-3  # the share of probability that the robust variant spreads over all labels


class VotedFeatures(NamedTuple):
    """Some points' geometric features, and the ensemble's votes on the same points."""

    features: Features
    votes: np.ndarray  # (points, labels): each label's share of the votes


@dataclass(frozen=True)
class Weights:
    variant: Variant
    k: int
    names: list[str]
    values: np.ndarray

    def predict_proba(self, features: Features, ties: np.ndarray | None = None) -> np.ndarray:
        """(m, labels): the predicted distribution. `ties` holds the points' `tie_counts`.

        The features cannot describe a training vector that has several labels, because its examples
        belong to no larger cluster. A point that equals such a vector is therefore given the shares
        that the labels have there.
        """
        built = design(features, self.variant, self.names)
        n_labels = features.label_distances.shape[1]
        log_slots, log_zero = _log_probabilities(built, self.values)
        unslotted = np.exp(log_zero, where=built.n_zero > 0, out=np.zeros(len(log_zero)))
        result = np.tile(unslotted[:, None], n_labels)
        points, slots = np.nonzero(built.labels >= 0)
        result[points, built.labels[points, slots]] = np.exp(log_slots[points, slots])
        if ties is not None:
            known = on_conflicting_vector(features, ties)
            result[known] = ties[known] / ties[known].sum(axis=1, keepdims=True)
        return result if self.variant == "paper" else (1 - FLOOR) * result + FLOOR / n_labels

    def record(self) -> dict:
        weights = dict(zip(self.names, self.values.tolist(), strict=True))
        return {"variant": self.variant, "k": self.k, "weights": weights}

    @classmethod
    def from_record(cls, record: dict) -> "Weights":
        weights = record["weights"]
        return cls(record["variant"], record["k"], list(weights), np.array(list(weights.values())))

    def save(self, path: PathLike, stamp: Stamp) -> None:
        save_record(path, self.record(), stamp)

    @classmethod
    def load(cls, path: PathLike) -> "Weights":
        """From a file that the workflow wrote, or a shipped one by its name."""
        return cls.from_record(load_record(weights_path(path), "weights")[0])


def read_weights(path: PathLike) -> Weights | SoftWeights:
    """As `Weights.load`, for weights of either kind."""
    require_weights("weights", path)
    record = load_record(weights_path(path), "weights")[0]
    return (SoftWeights if record["variant"] == "soft" else Weights).from_record(record)


def on_conflicting_vector(features: Features, ties: np.ndarray) -> np.ndarray:
    """Mask of the points that equal a training vector which has several labels."""
    return ties.any(axis=1) & (features.label_distances.min(axis=1) == 0)


class Problem(NamedTuple):
    """The training data for the weights, pooled from any number of settings.

    The ensemble's votes are arranged in the same slots as the rows of the `Design`.
    """

    design: Design
    votes: np.ndarray  # (m, k)
    zero_votes: np.ndarray  # (m,) the votes for all the labels that score 0
    entropy: np.ndarray  # (m,) the entropy of the votes

    @classmethod
    def build(cls, voted: Sequence[VotedFeatures], variant: Variant, names: list[str]) -> "Problem":
        parts = []
        for features, votes in voted:
            built = design(features, variant, names)
            slotted = np.take_along_axis(votes, built.labels, axis=1) * (built.labels >= 0)
            # No weight can affect a masked label, so its votes are left out of the cross-entropy.
            rest = (1 - slotted.sum(axis=1)) * (built.n_zero > 0)
            parts.append((*built, slotted, rest, entr(votes).sum(axis=1)))
        columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
        return cls(Design(*columns[:3]), *columns[3:])

    def subset(self, points: np.ndarray) -> "Problem":
        built = Design(*(column[points] for column in self.design))
        return Problem(built, self.votes[points], self.zero_votes[points], self.entropy[points])

    def loss(self, values: np.ndarray, penalty: float = 0.0) -> tuple[float, np.ndarray]:
        """The mean of KL(votes ‖ prediction), plus penalty · |values|² / 2; and its gradient."""
        log_slots, log_zero = _log_probabilities(self.design, values)
        fit = (self.votes * np.where(self.votes > 0, log_slots, 0)).sum(axis=1)
        divergence = -(fit + self.zero_votes * log_zero + self.entropy).mean()
        mass = self.votes.sum(axis=1) + self.zero_votes
        errors = mass[:, None] * np.exp(log_slots) - self.votes
        gradient = errors.ravel() @ self.design.rows.reshape(errors.size, -1) / len(errors)
        return divergence + penalty * (values @ values) / 2, gradient + penalty * values


def fit_weights(
    voted: Sequence[VotedFeatures],
    variant: Variant,
    options: Optimisation,
    *,
    seed: int = 0,
    names: list[str] | None = None,
) -> Weights:
    """Learn from all of `voted` together, on the named features or all of the variant's."""
    k = voted[0].features.values.shape[1]
    names = variant_features(variant, k) if names is None else names
    problem = Problem.build(voted, variant, names)
    if options.optimizer == "adam":
        return Weights(variant, k, names, _adam(problem, options, seed))
    start, settings = np.zeros(len(names)), {"maxiter": 2000, "ftol": 1e-12, "gtol": 1e-7}
    found = minimize(problem.loss, start, (options.penalty,), "L-BFGS-B", True, options=settings)
    return Weights(variant, k, names, found.x)


def _adam(problem: Problem, options: Optimisation, seed: int) -> np.ndarray:
    """Adam (Kingma and Ba 2015) with its usual constants.

    It is written out because importing torch would be a heavy price for fitting 60 weights.
    """
    values, mean, square = np.zeros((3, problem.design.rows.shape[2]))
    random, step = np.random.default_rng(seed), 0
    for _ in range(options.epochs):
        order = random.permutation(len(problem.votes))
        for start in range(0, len(order), options.batch_size):
            batch = problem.subset(order[start : start + options.batch_size])
            gradient, step = batch.loss(values, options.penalty)[1], step + 1
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            spread = np.sqrt(square / (1 - 0.999**step)) + 1e-8
            values -= options.learning_rate * mean / (1 - 0.9**step) / spread
    return values


def _log_probabilities(built: Design, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log-probability of each slot's label (m, k), and of any one label that scores 0 (m,).

    The log-sum-exp is written out because it is the inner loop of fitting, which scipy's
    `log_softmax` and `logsumexp` would slow down.
    """
    scores = (built.rows.reshape(-1, len(values)) @ values).reshape(built.labels.shape)
    scores[built.labels < 0] = -np.inf
    zero = np.where(built.n_zero > 0, 0, -np.inf)
    top = np.maximum(scores.max(axis=1), zero)
    total = np.exp(scores - top[:, None]).sum(axis=1) + built.n_zero * np.exp(zero - top)
    normaliser = top + np.log(total)
    return scores - normaliser[:, None], -normaliser
