"""Bootstrapped statistics, against scikit-learn and textbook formulae."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from metaprobe.statistics import intervals


def test_auroc_matches_scikit_learn_with_ties_and_weights(random):
    positive, scores = random.random(80) < 0.4, random.integers(6, size=80)
    counts = intervals.resamples(80, 0)[:5]
    expected = [roc_auc_score(positive, scores, sample_weight=row) for row in counts]
    np.testing.assert_allclose(intervals.auroc(positive, scores, counts), expected)


def test_the_interval_has_the_textbook_width():
    correct = np.arange(400) < 200
    found = intervals.interval("a", intervals.weighted_mean(correct, intervals.resamples(400, 0)))
    assert found["a"] == 0.5
    assert found["a_high"] - found["a_low"] == pytest.approx(2 * 1.96 * 0.025, rel=0.1)


def test_distribution_scores():
    votes = np.array([[1.0, 0], [0.5, 0.5], [0, 1]])
    scores = intervals.score_distribution(
        np.array([[1.0, 0], [0.7, 0.3], [0.9, 0.1]]), votes, intervals.resamples(3, 0)
    )
    assert scores["total_variation"] == pytest.approx((0 + 0.2 + 0.9) / 3)
    assert scores["kl"] == pytest.approx((np.log(0.25 / 0.21) / 2 + np.log(10)) / 3, rel=1e-4)
    assert (scores["agreement"], scores["disagreement_auroc"]) == pytest.approx((2 / 3, 1))
