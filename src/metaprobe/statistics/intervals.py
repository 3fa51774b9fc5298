"""The statistics that all analyses share: intervals, and scores of predictions.

A bootstrapped statistic is an array: its value on the sample, then on each resample. Methods with
the same seed get the same resamples, so the difference of their arrays is a paired comparison.
"""

from functools import lru_cache

import numpy as np
from scipy.special import rel_entr, stdtrit
from scipy.stats import rankdata

RESAMPLES = 1000
MIN_GROUPS = 6  # fewer cannot differ at the 5% level even if they all agree (a sign test)
ROUNDING = 1e-9  # a difference of means that is this small is 0
SETTLED = 0.9  # an example is disputed if no label has this share of the votes
SMOOTHING = 1e-6  # added before a KL divergence, so that a method's exact zeros stay finite


def total_variation(votes: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return np.abs(votes - predicted).sum(axis=1) / 2


def kl_divergence(votes: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    smoothed = (1 - SMOOTHING) * predicted + SMOOTHING / predicted.shape[1]
    return rel_entr(votes, smoothed).sum(axis=1)


def agreement(votes: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """1 where the predicted label is one of the votes' leaders, and otherwise 0."""
    return 1.0 * (votes[np.arange(len(votes)), predicted.argmax(axis=1)] == votes.max(axis=1))


@lru_cache(maxsize=4)
def resamples(n: int, seed: int) -> np.ndarray:
    """(1 + RESAMPLES, n) counts of each example. Row 0 is the sample itself."""
    drawn = np.random.default_rng(seed).multinomial(n, np.full(n, 1 / n), RESAMPLES)
    return np.vstack([np.ones(n), drawn]).astype(np.float32)


def grouped_resamples(groups: np.ndarray, seed: int) -> np.ndarray:
    """As `resamples`, drawing whole groups, such as the tokens of a sentence.

    With too few groups for an interval, there is only the row of the sample itself.
    """
    distinct, groups = np.unique(groups, return_inverse=True)
    if len(distinct) < MIN_GROUPS:
        return np.ones((1, len(groups)), np.float32)
    return resamples(len(distinct), seed)[:, groups]


def weighted_mean(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.asarray(counts @ values.astype(np.float64) / counts.sum(axis=1, dtype=np.float64))


def auroc(positive: np.ndarray, scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For each row of counts, the chance that a positive outscores a negative; ties count half."""
    order = np.argsort(scores, kind="stable")
    starts = np.flatnonzero(np.diff(rankdata(scores[order], "dense"), prepend=0))
    hits = np.add.reduceat((counts * positive)[:, order], starts, axis=1).astype(np.float64)
    misses = np.add.reduceat((counts * ~positive)[:, order], starts, axis=1).astype(np.float64)
    wins = (hits * (misses.cumsum(axis=1) - misses / 2)).sum(axis=1)
    with np.errstate(invalid="ignore"):
        return wins / (hits.sum(axis=1) * misses.sum(axis=1))


def interval(name: str, values: np.ndarray) -> dict[str, float]:
    """A statistic over `resamples` → its value, and its 95% percentile interval."""
    defined = values[1:][~np.isnan(values[1:])]
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
    return {name: float(values[0]), f"{name}_low": float(low), f"{name}_high": float(high)}


def mean_interval(
    values: np.ndarray,
    groups: np.ndarray | None = None,
    *,
    comparisons: int = 1,
    binary: bool = False,
) -> tuple[float, float, float]:
    """The mean, and the two ends of Student's interval for it.

    All of `comparisons` such intervals hold at once in 95% of cases (Bonferroni's correction). That
    needs tails which a thousand resamples cannot give.

    The values of a group may depend on each other. `binary` values are differences between right
    and wrong answers. Their variance gets one more disagreement each way (Bonett and Price 2012),
    so that a handful of examples that all favour one side does not count as a difference.
    """
    groups = np.arange(len(values)) if groups is None else groups
    numbers = np.unique(groups, return_inverse=True)[1]
    mean = float(values.mean())
    sums = np.bincount(numbers, values - mean)
    if len(sums) < (MIN_GROUPS if binary else 2):
        return mean, np.nan, np.nan
    variance = (sums @ sums * len(sums) / (len(sums) - 1) + 2 * binary) / len(values) ** 2
    reach = float(stdtrit(len(sums) - 1, 1 - 0.025 / comparisons) * np.sqrt(variance))
    return mean, mean - reach, mean + reach


def side_of_zero(low: float, high: float) -> int:
    """1 if a difference's interval lies above 0, -1 if it lies below, and otherwise 0."""
    return int(low > ROUNDING) - int(high < -ROUNDING)


def score_distribution(
    predicted: np.ndarray, votes: np.ndarray, counts: np.ndarray
) -> dict[str, float]:
    """How well a predicted distribution matches the ensemble's votes."""
    measures = {"kl": kl_divergence, "total_variation": total_variation, "agreement": agreement}
    scores: dict[str, float] = {}
    for name, measure in measures.items():
        scores |= interval(name, weighted_mean(measure(votes, predicted), counts))
    # "The ensemble disagrees" must not mean "any one member does", which grows with its size.
    disputed, doubt = votes.max(axis=1) < SETTLED, -predicted.max(axis=1)
    return scores | interval("disagreement_auroc", auroc(disputed, doubt, counts))
