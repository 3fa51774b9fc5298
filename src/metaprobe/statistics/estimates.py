"""Measures of scores, in a form that can be subtracted and averaged.

Each keeps every group's influence on it. So a difference between two methods, or a mean over
columns, gets an interval that allows for their being measured on the same examples.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit
from scipy.stats import rankdata

from metaprobe.statistics.intervals import MIN_GROUPS, side_of_zero

EXTREME = 1.5  # the weight of R²'s imagined group that makes its interval hold for a lognormal


class Interval(NamedTuple):
    """A measure and its 95% interval. The ends are NaN if there are too few groups."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan

    def named(self, name: str) -> dict[str, float]:
        return dict(zip((name, f"{name}_low", f"{name}_high"), map(float, self), strict=True))

    def side_of(self, level: float = 0) -> int:
        """1 if the interval lies above the level, -1 if it lies below, and otherwise 0."""
        return side_of_zero(self.low - level, self.high - level)


class Estimate(NamedTuple):
    """A measure less its value by chance. It is NaN where the examples do not define it.

        variance = Σ influences² + extra_weight × (extra_variance + value²)

    The second term is that of one more, imagined, group with a random outcome. It keeps a perfect
    score on eight groups from being reported as certain.

    Attributes
    ----------
    influences : how far each group moves the value.
    extra_weight, extra_variance : the imagined group's squared share, and its outcome's variance.
    freedom : the degrees of freedom of the variance.
    limit : no end of an interval lies further than this from 0.
    """

    value: float
    influences: np.ndarray
    extra_weight: float = 0
    extra_variance: float = 1
    freedom: float = 1
    limit: float = np.inf

    def less(self, other: "Estimate") -> "Estimate":
        """The paired difference from another estimate on the same examples."""
        value, influences = self.value - other.value, self.influences - other.influences
        return self._replace(value=value, influences=influences)

    def interval(self, comparisons: int = 1, inflation: float = 1) -> Interval:
        """Student's interval. All of `comparisons` such intervals hold at once in 95% of cases.

        `inflation` multiplies the variance.
        """
        if len(self.influences) < MIN_GROUPS or np.isnan(self.value):
            return Interval(self.value)
        extra = self.extra_weight * (self.extra_variance + self.value**2)
        variance = inflation * (self.influences @ self.influences + extra)
        reach = stdtrit(self.freedom, 1 - 0.025 / comparisons) * np.sqrt(variance)
        low, high = max(self.value - reach, -self.limit), min(self.value + reach, self.limit)
        return Interval(self.value, low, high)


class Measure(NamedTuple):
    """A way to judge scores, which is 1 at best.

    Attributes
    ----------
    name : that of its column in the tables.
    title, short_title : what a sentence and a table of verdicts call it.
    chance, least : its value for scores that know nothing, and the lowest that it can have.
    difference : the name of the column of a paired difference in it.
    """

    name: str
    title: str
    short_title: str
    chance: float
    least: float
    difference: str

    def interval(self, estimate: Estimate, comparisons: int = 1, inflation: float = 1) -> Interval:
        """The estimate on the measure's own scale."""
        ends = np.add(estimate.interval(comparisons, inflation), self.chance)
        return Interval(*np.clip(ends, self.least, 1).tolist())


AUROC = Measure("auroc", "AUROC", "AUROC", 0.5, 0, "auroc_difference")
BRIER = Measure("brier", "Brier score", "Brier", 0, 0, "brier_gain")
SPEARMAN = Measure("spearman", "Spearman correlation", "Spearman", 0, -1, "spearman_difference")
R2 = Measure("r2", "R²", "R²", 0, -np.inf, "r2_difference")


def mean_of(estimates: Sequence[Estimate]) -> Estimate:
    """The mean of the estimates that are defined, which are on the same examples."""
    defined = [estimate for estimate in estimates if not np.isnan(estimate.value)] or estimates
    influences = np.mean([estimate.influences for estimate in defined], axis=0)
    return defined[0]._replace(
        value=float(np.mean([estimate.value for estimate in defined])),
        influences=influences,
        extra_weight=sum(estimate.extra_weight for estimate in defined) / len(defined) ** 2,
        freedom=min(len(influences) - 1, sum(estimate.freedom for estimate in defined)),
    )


def r2(truth: np.ndarray, scores: np.ndarray, groups: np.ndarray) -> Estimate:
    """The share of these examples' variance that is explained. `groups` count from 0.

    A sample of a skewed target usually lacks its rarest values, and so understates its own error.
    The imagined group is therefore as extreme as the most extreme one that was seen.
    """
    if not _varies(truth):
        return _undefined(groups)
    errors, deviations = np.square(truth - scores), np.square(truth - truth.mean())
    left = errors.sum() / deviations.sum()
    found = _from_examples(1 - left, (left * deviations - errors) / deviations.mean(), groups)
    shares = (np.bincount(groups, part) / (part.sum() or 1) for part in (errors, deviations))
    extreme = EXTREME * (left * max(share.max() for share in shares)) ** 2
    return found._replace(extra_weight=max(found.extra_weight, extreme / (1 + found.value**2)))


def spearman(truth: np.ndarray, scores: np.ndarray, groups: np.ndarray) -> Estimate:
    """The correlation of the ranks, which is 0 for constant scores."""
    if not _varies(truth):
        return _undefined(groups)
    if not _varies(scores):
        return _from_examples(0, np.zeros(len(truth)), groups)
    ranks = [rankdata(column) / len(column) for column in (truth, scores)]
    one, other = ((column - column.mean()) / column.std() for column in ranks)
    value = float(np.mean(one * other))
    influences = one * other - value * (one**2 + other**2) / 2
    # An example also raises the rank of every example above it.
    for column, gains in zip(ranks, (other - value * one, one - value * other), strict=True):
        places = np.unique(column, return_inverse=True)[1]
        sums = np.bincount(places, gains / column.std()) / len(column)
        influences += (sums.sum() - sums.cumsum() + sums / 2)[places]
    return _from_examples(value, influences - influences.mean(), groups)


def _varies(values: np.ndarray) -> bool:
    return len(values) > 0 and np.ptp(values) > 0


def _undefined(groups: np.ndarray) -> Estimate:
    return Estimate(np.nan, np.bincount(groups, np.zeros(len(groups))))


def _from_examples(value: float, influences: np.ndarray, groups: np.ndarray) -> Estimate:
    shares = np.bincount(groups) / len(groups)
    count = 1 / float(shares @ shares)  # how many equal groups they are worth
    sums = np.bincount(groups, influences) / len(groups) * np.sqrt(count / max(count - 2, 1))
    return Estimate(value, sums, 2 / count**2, 1, max(count - 2, 1))
