import numpy as np
import pytest
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.preprocessing import StandardScaler

from metaprobe import LinearProbe, embed
from metaprobe.data.spec import TaskSpec
from metaprobe.data.tasks import read_task
from metaprobe.learners.eigenbasis import Basis
from metaprobe.learners.ridge import PENALTIES, fit_ridge


def problem(random, n, width):
    X = 5 + random.normal(size=(n, width)) * np.geomspace(0.01, 100, width)
    return X, np.column_stack([X[:, 0] * 100 + random.normal(size=n), 1e6 + random.normal(size=n)])


def assert_like_scikit_learn(X, y, predicted):
    scaled = StandardScaler().fit_transform(X.astype(float))
    expected = RidgeCV(PENALTIES, alpha_per_target=True).fit(scaled, y).predict(scaled)
    assert (np.abs(predicted - expected).max(axis=0) < 1e-3 * y.std(axis=0)).all()


@pytest.mark.parametrize("shape", [(200, 20), (30, 80)])
def test_it_equals_ridge_cv(shape, random):
    X, y = problem(random, *shape)
    assert_like_scikit_learn(X, y, LinearProbe(target="continuous").fit(X, y).predict(X))


@pytest.mark.slow
def test_it_equals_ridge_cv_on_real_vectors(data):
    task = read_task("places", TaskSpec(max_train=1000, max_test=1), corpora=data, seed=0)
    X = embed(task.texts, "gpt2", layer=3, pooling="mean")
    fit = fit_ridge(Basis.of(X), task.values, np.arange(len(X)))
    assert_like_scikit_learn(X, task.values, X @ fit.weights[:, :-1].T + fit.weights[:, -1])


def test_a_left_out_group_is_predicted_as_by_a_fit_without_it(random):
    X, y = problem(random, 60, 6)
    groups = random.permutation(np.repeat(np.arange(8), [1, 1, 3, 3, 4, 8, 20, 20]))
    fit, scaled = fit_ridge(Basis.of(X), y, groups), StandardScaler().fit_transform(X)
    for own in (groups == group for group in range(8)):
        expected = Ridge(fit.penalties).fit(scaled[~own], y[~own]).predict(scaled[own])
        np.testing.assert_allclose(fit.left_out[own], expected, atol=1e-3, rtol=0)
