"""Ratios of means over pairs of texts, with errors that allow for dependent pairs."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.special import stdtrit

from metaprobe.statistics.intervals import MIN_GROUPS


class Ratios(NamedTuple):
    """Each has its standard error, which is NaN if it rests on under MIN_GROUPS `groups`."""

    values: np.ndarray
    errors: np.ndarray
    groups: int


def ratios_of_means(
    numerators: np.ndarray, denominators: np.ndarray, texts: np.ndarray, groups: np.ndarray
) -> Ratios:
    """Σ numerators / Σ denominators, for each row of `numerators`, which is (ratios, pairs).

    By the delta method, a pair's influence is (numerator − ratio × denominator) / Σ denominators.
    `texts` is (pairs, 2), with a number for each distinct text. Pairs that have a text in common
    vary together (Aronow, Samii and Assenova 2015), as do those of a group. With S the sum of the
    influences in a set, the variance is the largest of

        Σ S(group)²,   Σ S(equal pairs)²,   Σ S(pairs with one text)² − Σ S(equal pairs)²

    times G / (G − 1), where G is the least count of groups, of distinct pairs, or of texts less 1.
    """
    total = denominators.sum(dtype=np.float64) or np.nan
    values = numerators.sum(axis=1, dtype=np.float64) / total
    influences = (numerators - values[:, None] * denominators) / total
    distinct = np.unique(np.sort(texts, axis=1), axis=0, return_inverse=True)[1].ravel()
    count = min(len(set(groups)), len(set(distinct)), len(np.unique(texts)) - 1)
    if count < MIN_GROUPS:
        return Ratios(values, np.full_like(values, np.nan), count)
    by_group, by_pair, by_text = (_squared_sums(influences, s) for s in (groups, distinct, texts))
    variances = np.max([by_group, by_pair, by_text - by_pair], axis=0) * count / (count - 1)
    return Ratios(values, np.sqrt(variances), count)


def reach(errors: np.ndarray, groups: np.ndarray, comparisons: int = 1) -> np.ndarray:
    """Half the width of Student's 95% interval, with Bonferroni's correction."""
    return stdtrit(np.maximum(groups - 1, 1), 1 - 0.025 / comparisons) * errors


def _squared_sums(influences: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """`sets` has one set for each pair, or a row of several."""
    numbers = np.unique(sets, return_inverse=True)[1].reshape(len(sets), -1)
    pairs = np.repeat(np.arange(len(sets)), numbers.shape[1])
    members = coo_array((np.ones(numbers.size), (numbers.ravel(), pairs)))
    return np.square(members @ influences.T).sum(axis=0)
