"""Suspect labels, and the examples behind a margin."""

import numpy as np
import pandas as pd
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score, mean_squared_error, roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from metaprobe import DirectProbe, InputError, suspect_labels
from metaprobe.analyses.audit.margins import audit_pairs
from metaprobe.geometry.cloud import Cloud
from metaprobe.learners import suspects
from tests import oracles
from tests.tiny import blobs

GROUPS = [None, np.arange(60) // 2, np.arange(60) % 3]


def left_out(model, X, targets, groups):
    groups = np.arange(len(X)) if groups is None else groups
    return cross_val_predict(model, X, targets, groups=groups, cv=LeaveOneGroupOut())


@pytest.mark.parametrize("groups", GROUPS)
def test_scores_are_those_of_refitting_without_each_example_or_group(groups):
    X, y = blobs(0, n=20, spread=2)
    scaled = (X - X.mean(axis=0)) / X.std(axis=0).clip(np.median(X.std(axis=0)))
    scaled /= np.sqrt(scaled.var(axis=0).sum())
    models = (KernelRidge(ridge, kernel="rbf", gamma=0.25) for ridge in (0.03, 0.1, 0.3, 1, 3))
    tried = (left_out(model, scaled, np.eye(3)[y], groups) for model in models)
    values = min(tried, key=lambda own: mean_squared_error(np.eye(3)[y], own))
    given, rival = values[range(60), y], np.ma.array(values, mask=np.eye(3)[y]).max(axis=1).data
    expected = (1 + 2 * rival - 4 * given) / 3
    found = suspect_labels(1e6 * X + 5, y, groups)
    np.testing.assert_allclose(found.score, expected, atol=1e-5)
    assert found.suggested.tolist() == values.argmax(axis=1).tolist()


@pytest.mark.parametrize("groups", GROUPS)
def test_the_low_rank_errors_are_those_of_refitting(groups):
    X, y = blobs(0, n=20)
    expected = np.eye(3)[y] - left_out(Ridge(0.3, fit_intercept=False), X, np.eye(3)[y], groups)
    np.testing.assert_allclose(suspects.low_rank_errors(X, np.eye(3)[y], groups, 0.3), expected)


@pytest.mark.parametrize("is_exact", [True, False])
def test_flipped_labels_come_first_despite_imbalance_repeats_and_a_huge_dimension(
    monkeypatch, random, is_exact
):
    if not is_exact:
        for name, value in {"EXACT_LIMIT": 10, "RANK": 100, "BATCH": 128}.items():
            monkeypatch.setattr(suspects, name, value)
    X, y = blobs(0, n=400, spread=6)
    rows = np.r_[:440, 800:900, :50]
    X, y, is_flipped = X[rows], y[rows], random.random(len(rows)) < 0.05
    X = np.column_stack([X, 1000 * random.normal(size=len(X)), np.ones(len(X))])
    found = suspect_labels(X, (y + is_flipped) % 3)
    assert average_precision_score(is_flipped, found.score) > 0.95
    assert (found.suggested[is_flipped] == y[is_flipped]).mean() > 0.95
    assert (suspect_labels(X, y).score < 0.5).all()


def test_vectors_that_say_nothing_find_nothing(random):
    y, is_flipped = np.arange(1000) % 2, random.random(1000) < 0.2
    found = suspect_labels(random.normal(size=(1000, 100)), y ^ is_flipped)
    assert roc_auc_score(is_flipped, found.score) == pytest.approx(0.5, abs=0.07)


def test_twins_with_opposite_labels_do_not_accuse_each_other(random):
    groups, y = np.arange(200) // 2, np.arange(200) % 2
    X = random.normal(size=(100, 100))[groups] + np.eye(100)[y] / 4
    assert (suspect_labels(X, y).suggested != y).mean() < 0.5
    assert (suspect_labels(X, y, groups).suggested != y).mean() < 0.5


def test_the_frame_keeps_the_index_and_one_layer_is_needed():
    X, y = blobs(0)
    labels = pd.Series(y, np.arange(90)[::-1]).astype(str)
    pd.testing.assert_series_equal(suspect_labels(X, labels).label, labels, check_names=False)
    with pytest.raises(InputError, match=r"X\[-1\]"):
        suspect_labels([X, X], y)


@pytest.mark.parametrize("width", [2, 100])
def test_the_support_alone_sets_the_margin(width):
    X, y = blobs(0, width=width, labels=2, spread=1.5)
    X, y = np.vstack([X, X[::2]]), np.r_[y, y[::2]]
    probe = DirectProbe().fit(X, y)
    support = probe.support(1, 0)
    margin = probe.cluster_distances_[np.ix_(*(probe.cluster_classes_ == c for c in (0, 1)))].min()
    assert support.label.tolist() == y[support.row].tolist() and support.label[0] == 1
    np.testing.assert_allclose(support.groupby("label").weight.sum(), 1)
    between = (support.weight * (2 * support.label - 1)) @ X[support.row]
    assert np.linalg.norm(between) == pytest.approx(margin)
    sides = (X[support.row[support.label == label]] for label in (0, 1))
    assert oracles.distance(*sides) == pytest.approx(margin, rel=1e-3)


def test_a_vector_with_two_labels_is_no_support(tmp_path):
    with pytest.warns(UserWarning, match="same vector"):
        probe = DirectProbe().fit([[0], [5], [9], [9], [9]], list("ababc"))
    probe.save(tmp_path / "probe")
    assert DirectProbe.load(tmp_path / "probe").support("a", "b").row.tolist() == [0, 1]
    with pytest.raises(InputError, match="conflicts_"):
        probe.support("a", "c")


def test_the_smallest_margin_opens_without_a_wrong_label():
    X, y = blobs(0, n=60, width=3, spread=9)
    y[0] = 2
    is_suspect = suspect_labels(X, y).score.to_numpy() > 0.5
    first, *others = audit_pairs(Cloud.from_vectors(X, y), is_suspect, 0)
    assert np.flatnonzero(is_suspect).tolist() == [0] and 0 in first.margin.points
    assert (first.codes, first.suspects) == ((0, 2), 1)
    assert first.margin.width == first.without_random == oracles.distance(X[y == 0], X[y == 2]) == 0
    assert first.without_suspects == pytest.approx(oracles.distance(X[1:60], X[120:]), rel=1e-3)
    assert len(others) == 2 and 0 < others[0].margin.width <= others[1].margin.width
