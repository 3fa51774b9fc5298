"""Measures of one column of scores, in a form that can be subtracted and averaged.

Each keeps every group's influence on it. So a difference between two methods, or a mean over
columns, gets an interval that allows for their being measured on the same examples.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit
from scipy.stats import rankdata

from metaprobe.statistics.intervals import MIN_GROUPS
from metaprobe.statistics.metrics import CHANCE, Examples, Interval


class Estimate(NamedTuple):
    """A measure less its value by chance. It is NaN where the examples do not define it.

    Attributes
    ----------
    influences : how far each group moves it. Their squares sum to its variance.
    doubt, spread : one more group than was seen adds the variance doubt × (spread + value²).
    freedom : the degrees of freedom of that variance.
    """

    value: float
    influences: np.ndarray
    doubt: float = 0
    spread: float = 1
    freedom: float = 1

    def less(self, other: "Estimate") -> "Estimate":
        value, influences = self.value - other.value, self.influences - other.influences
        return self._replace(value=value, influences=influences)

    def interval(self, comparisons: int = 1, inflation: float = 1) -> Interval:
        if len(self.influences) < MIN_GROUPS or np.isnan(self.value):
            return Interval(self.value)
        variance = self.influences @ self.influences + self.doubt * (self.spread + self.value**2)
        reach = stdtrit(self.freedom, 1 - 0.025 / comparisons) * np.sqrt(inflation * variance)
        return Interval(self.value, self.value - reach, self.value + reach)


def mean_of(estimates: Sequence[Estimate]) -> Estimate:
    """That of those which are defined."""
    own = [one for one in estimates if not np.isnan(one.value)] or list(estimates)
    values, influences, doubts, _, freedoms = map(np.array, zip(*own, strict=True))
    freedom = min(influences.shape[1] - 1, freedoms.sum())
    mean = values.mean(), influences.mean(axis=0)
    return Estimate(*mean, doubts.mean() / len(own), own[0].spread, freedom)


def r2(truth: np.ndarray, scores: np.ndarray, groups: np.ndarray) -> Estimate:
    """The share of these examples' variance that is explained. `groups` count from 0."""
    if not _varies(truth):
        return _undefined(groups)
    errors, deviations = np.square(truth - scores), np.square(truth - truth.mean())
    left = errors.sum() / deviations.sum()
    return _from_examples(1 - left, (left * deviations - errors) / deviations.mean(), groups)


def spearman(truth: np.ndarray, scores: np.ndarray, groups: np.ndarray) -> Estimate:
    """The correlation of the ranks, which is 0 for constant scores."""
    if not _varies(truth):
        return _undefined(groups)
    if not _varies(scores):
        return _from_examples(0, np.zeros(len(truth)), groups)
    ranks = [rankdata(column) / len(column) for column in (truth, scores)]
    one, other = ((own - own.mean()) / own.std() for own in ranks)
    value = float(np.mean(one * other))
    influences = one * other - value * (one**2 + other**2) / 2
    # An example also raises the rank of every example above it.
    for own, gains in zip(ranks, (other - value * one, one - value * other), strict=True):
        places = np.unique(own, return_inverse=True)[1]
        sums = np.bincount(places, gains / own.std()) / len(own)
        influences += (sums.sum() - sums.cumsum() + sums / 2)[places]
    return _from_examples(value, influences - influences.mean(), groups)


def auroc(truth: np.ndarray, scores: np.ndarray, groups: np.ndarray) -> Estimate:
    """As `Examples.auroc_difference` has it. `truth` is 1 where an example has the label."""
    if not _varies(truth):
        return _undefined(groups)
    examples = Examples(truth.astype(int), groups)
    placements = examples.placements(np.column_stack([-scores, scores])) - CHANCE
    influences, doubt, freedom = examples.variance_parts(placements)
    return Estimate(examples.balanced_mean(placements), influences, doubt, 1 / 12, freedom)


def _varies(values: np.ndarray) -> bool:
    return len(values) > 0 and np.ptp(values) > 0


def _undefined(groups: np.ndarray) -> Estimate:
    return Estimate(np.nan, np.bincount(groups, np.zeros(len(groups))))


def _from_examples(value: float, influences: np.ndarray, groups: np.ndarray) -> Estimate:
    shares = np.bincount(groups) / len(groups)
    count = 1 / float(shares @ shares)  # how many equal groups they are worth
    sums = np.bincount(groups, influences) / len(groups) * np.sqrt(count / max(count - 2, 1))
    return Estimate(value, sums, 2 / count**2, 1, max(count - 2, 1))
