"""Training a probe on a task, and measuring its accuracy and the labels' description length."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import StandardScaler

from metaprobe.models.linear import (
    LinearProbe,
    Loss,
    Split,
    calibrated_brier_score,
    choose_strength,
    cross_entropy,
)
from metaprobe.models.mlp import train_mlps

# Where the online code's blocks end, as shares of the training set (Voita and Titov 2020).
BLOCKS = (0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.0625, 0.125, 0.25, 0.5, 1.0)
MIN_EXAMPLES = 10
STOPPING_FOLDS = 10  # one of these folds is held out, for the MLP's early stopping
FOLDS = 5  # of the cross-validation that chooses the linear probe's penalty, and the best layer
ENOUGH_HELD_OUT = 1000  # that cross-validation stops once it has held out this many examples


class Scored(NamedTuple):
    """A trained probe's results.

    Attributes
    ----------
    correct : for each test example, the share of the seeds that predicted it correctly.
    validation : its accuracy, cross-validated because one fold of a small task is mostly noise.
    logits : for a linear probe, as `LinearProbe.logits` gives them.
    """

    correct: np.ndarray
    validation: float
    logits: np.ndarray | None


@dataclass(frozen=True)
class ProbeTraining:
    """Trains probes on one task, with the same splits for every probe and layer.

    A `probe` is "linear" or "mlp". The online code also takes "majority", which knows only how
    common each label is. In `vectors` and `codes`, the training examples come first and the test
    examples after them. The examples of a group always stay on the same side of a split.
    """

    groups: np.ndarray  # the group of each training example
    n_classes: int
    seeds: int
    seed: int
    device: str | None

    def score(
        self, probe: str, vectors: np.ndarray, codes: np.ndarray, validate: bool = True
    ) -> Scored:
        """Train a probe, and score it on every example after the training ones."""
        rows = self.order
        if probe == "linear":
            scaled, scaler = _standardise(vectors, rows)
            strength = self._tune(scaled, codes, rows, calibrated_brier_score)
        linear: list[LinearProbe] = []

        def is_right(known: np.ndarray, scored: np.ndarray | slice) -> np.ndarray:
            if probe == "mlp":
                predicted = self._mlps(vectors, codes, known)[:, scored]
            else:
                linear.append(LinearProbe(scaled, codes, known, self.n_classes).fit(strength))
                predicted = linear[-1].log_probabilities(scored)[None]
            return (predicted.argmax(axis=2) == codes[scored]).mean(axis=0)

        correct = is_right(rows, slice(len(self.groups), None))
        held_out = (is_right(*split) for split in self._cross_validation(rows, codes))
        validation = np.concatenate(list(held_out)).mean() if validate else np.nan
        return Scored(correct, float(validation), linear[0].logits(scaler) if linear else None)

    def online_code(self, probe: str, vectors: np.ndarray, codes: np.ndarray) -> float:
        """The description length of the training labels, in bits.

        The labels are sent in blocks. The first block uses a uniform code, and each later one is
        coded by a probe that was trained on all the blocks before it.
        """
        vectors, codes = vectors[self.order], codes[self.order]
        in_order = replace(self, groups=self.groups[self.order])
        bits = self.block_ends[0] * np.log2(self.n_classes)
        for known, end in pairwise(self.block_ends):
            log_probabilities = in_order._predict_rest(probe, vectors[:end], codes[:end], known)
            chosen = log_probabilities[:, np.arange(end - known), codes[known:end]]
            bits -= chosen.sum(axis=1).mean() / np.log(2)
        return float(bits)

    @cached_property
    def order(self) -> np.ndarray:
        """The training rows, with their groups in a random order."""
        places = np.random.default_rng(self.seed).permutation(self.groups.max() + 1)
        return np.argsort(places[self.groups], kind="stable")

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

    def _predict_rest(
        self, probe: str, vectors: np.ndarray, codes: np.ndarray, known: int
    ) -> np.ndarray:
        """(seeds, rows, classes): log-probabilities for the rows after the first `known`."""
        rows, rest = np.arange(known), slice(known, None)
        if probe == "mlp":
            return self._mlps(vectors, codes, rows)[:, rest]
        if probe == "majority":
            counts = np.bincount(codes[rows], minlength=self.n_classes) + 1
            return np.tile(np.log(counts / counts.sum()), (1, len(codes) - known, 1))
        scaled, _ = _standardise(vectors, rows)
        strength = self._tune(scaled, codes, rows, cross_entropy)
        fitted = LinearProbe(scaled, codes, rows, self.n_classes).fit(strength)
        return fitted.log_probabilities(rest)[None]

    def _tune(self, scaled: np.ndarray, codes: np.ndarray, rows: np.ndarray, loss: Loss) -> float:
        splits = self._cross_validation(rows, codes)
        return choose_strength(scaled, codes, splits, self.n_classes, loss)

    def _mlps(self, vectors: np.ndarray, codes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return train_mlps(
            vectors,
            codes,
            *next(self._splits(rows, codes, STOPPING_FOLDS)),
            n_classes=self.n_classes,
            replicates=range(self.seeds),
            seed=self.seed,
            device=self.device,
        )

    def _cross_validation(self, rows: np.ndarray, codes: np.ndarray) -> list[Split]:
        needed = -(-ENOUGH_HELD_OUT * FOLDS // len(rows))
        return list(islice(self._splits(rows, codes, FOLDS), needed))

    def _splits(self, rows: np.ndarray, codes: np.ndarray, count: int) -> Iterator[Split]:
        folds = assign_folds(codes[rows], self.groups[rows], count)
        return ((rows[folds != fold], rows[folds == fold]) for fold in np.unique(folds))


def _standardise(vectors: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, StandardScaler]:
    scaled = vectors.astype(np.float64)  # in float32, the solver's line search can fail
    scaler = StandardScaler(copy=False).fit(scaled[rows])
    return scaler.transform(scaled), scaler


def assign_folds(codes: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """Each example's fold. Groups stay whole, and every label is spread over the folds.

    The groups are dealt out in turn, sorted by their rarest label and then by their first example.
    (scikit-learn's StratifiedGroupKFold refuses the tiny sets that the online code begins with.)
    """
    _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
    ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))  # 0 for the commonest label
    rarest = np.zeros(len(firsts), int)
    np.maximum.at(rarest, groups, ranks[codes])
    return np.argsort(np.lexsort((firsts, rarest)))[groups] % count
