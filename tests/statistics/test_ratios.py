"""Ratios of means, against a bootstrap and on pairs that depend on each other."""

from itertools import permutations

import numpy as np
import pytest
from scipy.stats import bootstrap, sem

from metaprobe.statistics.ratios import ratios_of_means, reach


def apart(n):
    return np.arange(2 * n).reshape(n, 2), np.arange(n)


def test_independent_pairs_have_the_bootstraps_error_and_a_mean_has_students(random):
    gaps = random.gamma(4, size=300)
    moved = 0.3 * gaps + random.normal(size=300)
    found = ratios_of_means(moved[None], gaps, *apart(300))
    peer = bootstrap((moved, gaps), lambda a, b: a.sum() / b.sum(), paired=True, rng=random)
    assert found.values[0] == pytest.approx(moved.mean() / gaps.mean())
    assert found.errors[0] == pytest.approx(peer.standard_error, rel=0.05)
    assert ratios_of_means(gaps[None], np.ones(300), *apart(300)).errors[0] == pytest.approx(
        sem(gaps)
    )


def test_repeated_and_mirrored_pairs_add_no_certainty(random):
    moved, gaps, (texts, groups) = random.normal(size=(1, 8)), random.gamma(4, size=8), apart(8)
    once = ratios_of_means(moved, gaps, texts, groups)
    thrice = np.r_[texts, texts[:, ::-1], texts]
    again = ratios_of_means(np.tile(moved, 3), np.tile(gaps, 3), thrice, np.arange(24))
    assert again.groups == 8 and again.errors == pytest.approx(once.errors)
    assert np.isnan(ratios_of_means(moved, gaps, texts, groups // 2).errors).all()


@pytest.mark.parametrize("design", ["apart", "all pairs", "one corrupt text", "groups"])
def test_the_interval_holds_the_true_ratio(random, design):
    texts, groups = apart(12 if design == "apart" else 60)
    if design == "all pairs":
        texts, groups = np.array(list(permutations(range(15), 2))), np.arange(210)
    elif design == "one corrupt text":
        texts[:, 1] = -1
    groups = groups // 6 if design == "groups" else groups
    is_held = []
    for _ in range(400):
        of_text = np.append(random.normal(size=texts.max() + 1), 0)[texts].sum(axis=1)
        of_group = random.normal(size=len(groups))[groups]
        gaps = random.gamma(4, size=len(groups))
        found = ratios_of_means((0.3 * gaps + of_text + of_group)[None], gaps, texts, groups)
        is_held.append(abs(found.values[0] - 0.3) < reach(found.errors[0], found.groups))
    assert 0.89 <= np.mean(is_held) <= 0.99
