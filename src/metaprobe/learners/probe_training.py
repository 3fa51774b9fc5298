"""Training a probe on a task, and measuring the labels' description length."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from metaprobe.data.preparation import Prepared
from metaprobe.data.splits import assign_folds, shuffled_by_group
from metaprobe.learners.eigenbasis import Axes
from metaprobe.learners.linear import Split, log_prior
from metaprobe.learners.linear_weights import LinearWeights

# Where the online code's blocks end, as shares of the training set (Voita and Titov 2020).
BLOCKS = (0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.0625, 0.125, 0.25, 0.5, 1.0)
MIN_EXAMPLES = 10
FOLDS = 5  # of the cross-validation that chooses the linear probe's penalty, and the best layer
THRESHOLD_FOLDS = 10  # each of which is left out in turn, for the scores that place a threshold
ENOUGH_HELD_OUT = 1000  # that cross-validation stops once it has held out this many examples
ENOUGH_OF_A_LABEL = 50  # and this many of the second commonest label


class Trained(NamedTuple):
    """A trained method's outputs, as (seeds, examples, labels or columns).

    They are logits for classes, each label's log odds for several labels, and else the numbers.

    Attributes
    ----------
    tested : the outputs for the examples after the training ones.
    held_out : the outputs for the training rows `held_rows`, by cross-validation.
    weights : the weights of the one kind of probe that is stored, with what thresholds need.
    """

    tested: np.ndarray
    held_out: np.ndarray | None = None
    held_rows: np.ndarray | None = None
    weights: LinearWeights | None = None


# It learns from the training rows that it is given, and returns (seeds, all rows, outputs).
Learner = Callable[[np.ndarray], np.ndarray]
Train = Callable[["ProbeTraining", np.ndarray, bool], Trained]  # as `Probe.train`


@dataclass(frozen=True)
class ProbeTraining:
    """What a probe learns on one task, and the splits that every probe and layer share.

    In a probe's `vectors`, the training examples come first and the test examples after them. The
    examples of a group always stay on the same side of a split.

    Attributes
    ----------
    groups, codes : each training example's group and label. For a target other than classes, the
        codes are strata by which the folds are drawn.
    thresholds : whether a linear probe of two labels prepares for thresholds.
    values : (examples, columns) for a continuous or multilabel `target`, and None for classes.
    known_axes : a list, if this is used for one matrix of vectors alone, in which the linear probe
        keeps their principal axes.
    """

    groups: np.ndarray
    codes: np.ndarray
    n_classes: int
    seeds: int
    seed: int
    device: str | None
    thresholds: bool = False
    target: str = "classes"
    values: np.ndarray | None = None
    known_axes: list[Axes] | None = None

    @classmethod
    def of(cls, examples: Prepared, seeds: int, seed: int, device: str | None) -> Self:
        dataset, train = examples.dataset, examples.dataset.train
        values = None if dataset.target == "classes" else dataset.tame_values[train]
        task = examples.groups, dataset.codes[train], len(dataset.classes)
        return cls(*task, seeds, seed, device, target=dataset.target, values=values)

    def prior(self, vectors: np.ndarray, _validate: bool) -> Trained:
        """The method that knows only how common each class is."""
        with np.errstate(divide="ignore"):
            logits = np.log(np.bincount(self.codes, minlength=self.n_classes))
        return Trained(np.tile(logits, (1, len(vectors) - len(self.codes), 1)))

    def trained_by(self, learner: Learner, validate: bool) -> Trained:
        """The learner on all the training rows and, to `validate` it, on each fold's."""
        tested = learner(self.order)[:, len(self.codes) :]
        return self.cross_validated(learner, tested) if validate else Trained(tested)

    def cross_validated(self, learner: Learner, tested: np.ndarray) -> Trained:
        """Add the held-out outputs to the `tested` ones.

        Each fold's logits of classes are moved to the whole training set's shares of labels, so
        that the folds can be ranked together.
        """
        folds = [learner(train)[:, held] for train, held in self.splits]
        if self.values is None:
            prior = log_prior(self.codes, self.n_classes)
            priors = (log_prior(self.codes[train], self.n_classes) for train, _ in self.splits)
            folds = [logits - shares + prior for logits, shares in zip(folds, priors, strict=True)]
        return Trained(tested, np.concatenate(folds, axis=1), self.held_out)

    def online_code(self, train: Train, vectors: np.ndarray) -> float:
        """The description length of the training labels, in bits.

        The labels are sent in blocks. The first block uses a uniform code, and each later one is
        coded by a probe that was trained on all the blocks before it.
        """
        vectors, codes, groups = (
            column[self.order] for column in (vectors, self.codes, self.groups)
        )
        bits = self.block_ends[0] * np.log2(self.n_classes)
        for known, end in pairwise(self.block_ends):
            block = replace(self, groups=groups[:known], codes=codes[:known], thresholds=False)
            shares = block._shares_of_rest(train, vectors[:end])
            bits -= np.log2(shares[:, np.arange(end - known), codes[known:end]]).sum(axis=1).mean()
        return float(bits)

    @cached_property
    def order(self) -> np.ndarray:
        """The training rows, with their groups in a random order."""
        rows = np.arange(len(self.groups))
        return shuffled_by_group(rows, self.groups, np.random.default_rng(self.seed))

    @cached_property
    def splits(self) -> list[Split]:
        """The folds that validate a probe: as many as it takes to hold out enough examples."""
        second_commonest = np.sort(np.bincount(self.codes, minlength=2))[-2]
        share = max(ENOUGH_HELD_OUT / len(self.codes), ENOUGH_OF_A_LABEL / max(second_commonest, 1))
        return self.all_splits[: math.ceil(share * FOLDS)]

    @cached_property
    def all_splits(self) -> list[Split]:
        return list(self.folds_of(self.order, FOLDS))

    @cached_property
    def threshold_splits(self) -> list[Split]:
        return list(self.folds_of(self.order, THRESHOLD_FOLDS))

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

    def _shares_of_rest(self, train: Train, vectors: np.ndarray) -> np.ndarray:
        """(seeds, rows, labels): probabilities for the rows after the training ones.

        They are smoothed as if each label had one more example, which is Laplace's rule. That gives
        a finite length to a label that the training rows lack.
        """
        n, shares = len(self.codes), softmax(train(self, vectors, False).tested, axis=2)
        return (n * shares + 1) / (n + self.n_classes)

    def folds_of(self, rows: np.ndarray, count: int) -> Iterator[Split]:
        """Each of `count` folds of these rows held out in turn, with groups kept whole."""
        folds = assign_folds(self.codes[rows], self.groups[rows], count)
        return ((rows[folds != fold], rows[folds == fold]) for fold in np.unique(folds))
