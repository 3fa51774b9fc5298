"""Training a probe on a task, and measuring the labels' description length."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from metaprobe.data.splits import assign_folds
from metaprobe.learners.linear import Split, apply_logits, fit_linear, log_prior
from metaprobe.learners.linear_weights import LinearWeights
from metaprobe.learners.logistic import Basis
from metaprobe.learners.ridge import fit_ridge

# Where the online code's blocks end, as shares of the training set (Voita and Titov 2020).
BLOCKS = (0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.0625, 0.125, 0.25, 0.5, 1.0)
MIN_EXAMPLES = 10
STOPPING_FOLDS = 10  # one of these folds is held out, for the MLP's early stopping
FOLDS = 5  # of the cross-validation that chooses the linear probe's penalty, and the best layer
THRESHOLD_FOLDS = 10  # each of which is left out in turn, for the scores that place a threshold
ENOUGH_HELD_OUT = 1000  # that cross-validation stops once it has held out this many examples
ENOUGH_OF_A_LABEL = 50  # and this many of the second commonest label


class Trained(NamedTuple):
    """A trained method's logits, as (seeds, examples, labels).

    Attributes
    ----------
    tested : those of the examples after the training ones.
    held_out : those of the training rows `ProbeTraining.held_out`, by cross-validation.
    weights : those of a probe that is linear, with what its thresholds need.
    """

    tested: np.ndarray
    held_out: np.ndarray | None
    weights: LinearWeights | None = None


@dataclass(frozen=True)
class ProbeTraining:
    """Trains probes on one task, with the same splits for every probe and layer.

    In `vectors`, the training examples come first and the test examples after them. The examples of
    a group always stay on the same side of a split.
    """

    groups: np.ndarray  # the group of each training example
    codes: np.ndarray  # and its label
    n_classes: int
    seeds: int
    seed: int
    device: str | None
    thresholds: bool = False  # whether a linear probe of two labels prepares for them

    def linear(self, vectors: np.ndarray, _validate: bool) -> Trained:
        """Choosing the penalty cross-validates it in any case."""
        n = len(self.codes)
        left_out = self.threshold_splits if self.thresholds and self.n_classes == 2 else []
        basis = Basis.of(vectors[:n])
        (fit,) = fit_linear(basis, self.codes[None], self.splits, self.n_classes, left_out)
        weights = LinearWeights.of_classes(fit, self.codes, self.groups)
        return Trained(apply_logits(fit.logits, vectors[n:])[None], fit.held_out[None], weights)

    def mlp(self, vectors: np.ndarray, validate: bool) -> Trained:
        held_out = self.cross_validate(lambda rows: self._mlps(vectors, rows)) if validate else None
        return Trained(self._mlps(vectors, self.order)[:, len(self.codes) :], held_out)

    def prior(self, vectors: np.ndarray, _validate: bool) -> Trained:
        """It knows only how common each label is."""
        with np.errstate(divide="ignore"):
            logits = np.log(np.bincount(self.codes, minlength=self.n_classes))
        return Trained(np.tile(logits, (1, len(vectors) - len(self.codes), 1)), None)

    def cross_validate(self, fit: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """`fit` learns from the rows that it is given, and returns (seeds, all rows, labels).

        Each fold's logits are moved to the whole training set's shares of labels, so that the
        folds can be ranked together.
        """
        prior = log_prior(self.codes, self.n_classes)
        folds = [
            fit(train)[:, held] - log_prior(self.codes[train], self.n_classes) + prior
            for train, held in self.splits
        ]
        return np.concatenate(folds, axis=1)

    def online_code(self, probe: "Probe", vectors: np.ndarray) -> float:
        """The description length of the training labels, in bits.

        The labels are sent in blocks. The first block uses a uniform code, and each later one is
        coded by a probe that was trained on all the blocks before it.
        """
        vectors, codes, groups = (own[self.order] for own in (vectors, self.codes, self.groups))
        bits = self.block_ends[0] * np.log2(self.n_classes)
        for known, end in pairwise(self.block_ends):
            block = replace(self, groups=groups[:known], codes=codes[:known], thresholds=False)
            shares = block._shares_of_rest(probe, vectors[:end])
            bits -= np.log2(shares[:, np.arange(end - known), codes[known:end]]).sum(axis=1).mean()
        return float(bits)

    @cached_property
    def order(self) -> np.ndarray:
        """The training rows, with their groups in a random order."""
        places = np.random.default_rng(self.seed).permutation(self.groups.max() + 1)
        return np.argsort(places[self.groups], kind="stable")

    @cached_property
    def splits(self) -> list[Split]:
        """Those of the cross-validation."""
        second_commonest = np.sort(np.bincount(self.codes, minlength=2))[-2]
        share = max(ENOUGH_HELD_OUT / len(self.codes), ENOUGH_OF_A_LABEL / max(second_commonest, 1))
        return self.all_splits[: math.ceil(share * FOLDS)]

    @cached_property
    def all_splits(self) -> list[Split]:
        return list(self._splits(self.order, FOLDS))

    @cached_property
    def threshold_splits(self) -> list[Split]:
        return list(self._splits(self.order, THRESHOLD_FOLDS))

    @cached_property
    def held_out(self) -> np.ndarray:
        return np.concatenate([held for _, held in self.splits])

    @cached_property
    def block_ends(self) -> np.ndarray:
        """Where each block of the online code ends, as a position in `order`.

        No block ends in the middle of a group. The first holds at least two groups, so that one of
        them can be held out.
        """
        changes = np.flatnonzero(np.diff(self.groups[self.order])) + 1
        boundaries = np.append(changes, len(self.groups))[1:]
        wanted = [max(MIN_EXAMPLES, round(share * len(self.groups))) for share in BLOCKS]
        return np.unique(boundaries[np.searchsorted(boundaries, wanted)])

    def _shares_of_rest(self, probe: "Probe", vectors: np.ndarray) -> np.ndarray:
        """(seeds, rows, labels): probabilities for the rows after the training ones.

        They are smoothed as if each label had one more example, which is Laplace's rule. That gives
        a finite length to a label that the training rows lack.
        """
        n, shares = len(self.codes), softmax(probe(self, vectors, False).tested, axis=2)
        return (n * shares + 1) / (n + self.n_classes)

    def _mlps(self, vectors: np.ndarray, rows: np.ndarray) -> np.ndarray:
        from metaprobe.learners.mlp import train_mlps

        return train_mlps(
            vectors,
            self.codes,
            *next(self._splits(rows, STOPPING_FOLDS)),
            n_classes=self.n_classes,
            replicates=range(self.seeds),
            seed=self.seed,
            device=self.device,
        )

    def _splits(self, rows: np.ndarray, count: int) -> Iterator[Split]:
        folds = assign_folds(self.codes[rows], self.groups[rows], count)
        return ((rows[folds != fold], rows[folds == fold]) for fold in np.unique(folds))


# A probe learns from the vectors, and cross-validates too if it is asked to.
Probe = Callable[[ProbeTraining, np.ndarray, bool], Trained]
PROBES: dict[str, Probe] = {"linear": ProbeTraining.linear, "mlp": ProbeTraining.mlp}


def fit_values(
    training: ProbeTraining, vectors: np.ndarray, values: np.ndarray, target: str
) -> tuple[LinearWeights, np.ndarray]:
    """The probe of a continuous or multilabel target, and each row's scores when it is left out.

    The codes of `training` are the strata by which its folds are drawn.
    """
    basis = Basis.of(vectors)
    if target == "continuous":
        ridge = fit_ridge(basis, values, training.groups)
        return LinearWeights(ridge.weights), ridge.left_out
    tasks = values.T.astype(int)
    fits = fit_linear(basis, tasks, training.all_splits, 2, training.threshold_splits)
    weights = LinearWeights.of_labels(fits, values, training.groups)
    return weights, weights.left_out
