"""The check from afar, against its formula and on examples that depend on each other."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import rankdata
from sklearn.preprocessing import StandardScaler, normalize

from benchmarks.dependence import drift, sets
from metaprobe.statistics.neighbourhoods import Afar, Rows


def rows_of(X, y, groups=None):
    return Rows(X, rankdata(y)[:, None], np.arange(len(y)) if groups is None else groups)


def side(X, y, **options):
    return Afar(rows_of(X, y)).correlations(**options)[0].side_of()


@pytest.mark.parametrize("width", [6, 150])
def test_the_correlation_is_that_of_a_plain_loop_over_the_far_examples(random, width):
    X, groups = random.normal(size=(120, width)), np.arange(120) // 2
    rows = rows_of(X, X[:, 0] + random.normal(size=120), groups)
    points, y = normalize(StandardScaler().fit_transform(X)), rows.targets[:, 0]
    covariance = points.T @ points
    expected = []
    for penalty in (1e9, 1, 1 / 30):
        ridge = penalty * np.eye(width) * covariance.trace() / min(120, width)
        kernel, scores = points @ np.linalg.inv(covariance + ridge), []
        for row, point in enumerate(points):
            others = np.flatnonzero(groups != groups[row])
            far = others[np.argsort(-points[others] @ point)[120 // 12 :]]
            scores.append(np.cov(points[far] @ kernel[row], y[far])[0, 1])
        expected.append(np.corrcoef(scores, y)[0, 1])
    (found,) = Afar(rows).correlations()
    assert found.value == pytest.approx(max(expected), abs=1e-4)


@pytest.mark.parametrize(("size", "spread"), [(1, 0), (3, 0.6), (5, 1.2), (20, 0.3)])
def test_targets_that_only_neighbours_share_seldom_pass(size, spread):
    draws = (sets(size, spread, False, np.random.default_rng(seed)) for seed in range(20))
    assert sum(side(X, y[:, 0] > 0) > 0 for X, y in draws) <= 2


@pytest.mark.parametrize("memory", [0.9, 1])
def test_a_drift_seldom_passes_but_a_signal_on_top_of_it_does(memory):
    draws = [drift(memory, 0, np.random.default_rng(seed)) for seed in range(20)]
    assert sum(side(X, y[:, 0]) > 0 for X, y in draws) <= 2
    assert all(side(X + y[:, :1] * (np.arange(128) < 8), y[:, 0]) > 0 for X, y in draws[:5])


def test_steps_that_share_an_example_do_not_give_each_other_away():
    draws = (drift(1, 1, np.random.default_rng(seed)) for seed in range(40))
    assert sum(side(X, y[:, 0] > np.median(y[:, 0])) > 0 for X, y in draws) <= 3


@pytest.mark.parametrize(("n", "share", "gap"), [(600, 0.5, 1.2), (300, 0.05, 8), (24, 0.5, 8)])
def test_a_signal_passes_in_a_file_that_is_sorted_by_its_label(random, n, share, gap):
    y = np.arange(n) < share * n
    assert side(random.normal(size=(n, 16)) + gap * np.outer(y, np.eye(16)[0]), y) > 0


def test_a_signal_passes_with_far_fewer_examples_than_dimensions(random):
    y = np.arange(48) % 2
    X = (random.normal(size=(48, 12)) + 5 * np.outer(y, np.eye(12)[0])) @ random.normal(
        size=(12, 700)
    )
    assert side(X + 0.3 * random.normal(size=X.shape), y) > 0


@pytest.mark.parametrize("width", [40, 700])
def test_a_signal_passes_that_is_small_beside_a_templates_other_differences(random, width):
    words = np.array(list(product([-1, 1], repeat=3)) * 8)
    agrees = words[:, 0] * words[:, 1]
    X = np.column_stack([words, 0.1 * agrees]) @ random.normal(size=(4, width))
    assert side(X + 0.05 * random.normal(size=X.shape), agrees) > 0


def test_a_label_of_templates_passes_though_each_is_a_tight_cluster(random):
    y = np.arange(480) < 240
    templates = random.normal(size=(12, 700))[np.arange(480) % 12] * y[:, None]
    X = templates + np.outer(y, random.normal(size=700))
    assert side(X + random.normal(size=X.shape) * np.where(y, 0.1, 1)[:, None], y) > 0


def test_a_product_of_two_features_passes_only_for_a_probe_that_can_follow_it(random):
    X = random.normal(size=(500, 6))
    y = X[:, 0] * X[:, 1] > 0
    assert side(X, y, is_curved=True) > 0 >= side(X, y)
