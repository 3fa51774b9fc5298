"""The soft weights: their margins, their kernel, their explanations, and awkward data."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq, minimize
from scipy.special import softmax
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge

from benchmarks.soft import CONSTANTS
from benchmarks.soft_tasks import DEVELOPMENT, FRESH
from metaprobe import MetaProbe
from metaprobe.foundation.artefacts import Stamp, read_stamp, save_record
from metaprobe.foundation.errors import InputError
from metaprobe.geometry import soft_margins
from metaprobe.geometry.soft_margins import SoftMargins
from metaprobe.learners.metaprobe import kernel_margins
from metaprobe.learners.metaprobe.kernel_margins import (
    JITTER,
    KernelMargins,
    choose_landmarks,
    tangent_kernel,
)
from metaprobe.learners.metaprobe.optimisation import weights_path
from metaprobe.learners.metaprobe.soft import SoftModel
from metaprobe.learners.metaprobe.soft_calibration import calibrate, chances
from metaprobe.learners.metaprobe.soft_weights import FLOOR, SoftWeights
from tests.tiny import blobs


def soft(X, y):
    return MetaProbe(weights="soft").fit(X, y)


def overlapping(seed, sizes=(30, 12, 3), width=5):
    codes = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(seed).normal(size=(len(codes), width)) + 1.5 * np.eye(width)[codes]
    return X / width**0.5, codes


@pytest.mark.parametrize("seed", range(3))
def test_residuals_equal_entmax_by_root_finding(seed):
    random = np.random.default_rng(seed)
    scores, codes = random.normal(size=(50, 6)) * random.uniform(0, 3, (50, 1)), np.arange(50) % 6
    scores[0], scores[1, :3] = 0, 7  # ties
    residuals = SoftMargins(np.eye(6), np.zeros(6)).intrusions(scores, codes)[1]
    for row, code, found in zip(scores, codes, residuals, strict=True):
        threshold = brentq(lambda t, s=row: (np.maximum(s - t, 0) ** 2).sum() - 1, -50, 50)
        expected = np.eye(6)[code] - np.maximum(row - threshold, 0) ** 2
        np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_the_margins_equal_those_of_the_dual_problem(seed, monkeypatch):
    """The dual gives each example a distribution over labels, and knows nothing of thresholds."""
    monkeypatch.setattr(soft_margins, "BATCH", 10)
    X, codes = overlapping(seed, sizes=(14, 8, 2))
    targets, cap = np.eye(3)[codes], 6

    def dual(flat):
        shares = np.maximum(flat.reshape(-1, 3), 0)
        normals = cap * X.T @ (targets - shares)
        value = np.square(normals).sum() / 2 / cap + 2 / 3 * (shares**1.5).sum()
        return value, (np.sqrt(shares) - X @ normals).ravel()

    sums = np.vstack([np.kron(np.eye(len(X)), np.ones(3)), np.tile(np.eye(3)[:2], len(X))])
    balanced = {"type": "eq", "fun": lambda p: sums @ (p - targets.ravel()), "jac": lambda _: sums}
    options = {"bounds": [(0, 1)] * targets.size, "constraints": balanced, "tol": 1e-12}
    shares = minimize(dual, targets.ravel(), jac=True, options={"maxiter": 500}, **options).x
    expected = targets - shares.reshape(-1, 3)

    margins = SoftMargins.fit(X, codes, cap)
    np.testing.assert_allclose(margins.normals, cap * X.T @ expected, atol=3e-3)
    np.testing.assert_allclose(margins.intrusions(X, codes)[1], expected, atol=3e-3)


def test_with_a_high_cap_the_margin_is_the_hard_one():
    X, codes = np.array([[-3.0], [-1], [2], [5]]), np.array([0, 0, 1, 1])
    scores = SoftMargins.fit(X, codes, 1e5).scores(np.array([[-1], [0.5], [2.0]]))
    assert scores[:, 0] - scores[:, 1] == pytest.approx([1, 0, -1], abs=0.02)


@pytest.mark.parametrize("landmarks", [1000, 12])
def test_the_neighbourhood_is_kernel_ridge_regression(landmarks):
    (X, codes), new = overlapping(0), overlapping(1)[0]
    constants = replace(CONSTANTS, landmarks=landmarks)
    model = SoftModel.fit(X, codes, replace(SoftWeights.shipped(), constants=constants))
    points, queries = (model.scaling.apply(own).astype(float) for own in (X, new))
    residuals = model.margins.intrusions(points, codes)[1]
    if landmarks > len(X):
        plain = KernelRidge(constants.ridge, kernel="rbf", gamma=constants.gamma)
    else:
        kernel = Nystroem(gamma=constants.gamma, n_components=landmarks)
        kernel.fit(model.neighbourhoods.landmarks.astype(float))
        points, queries = kernel.transform(points), kernel.transform(queries)
        plain = Ridge(constants.ridge, fit_intercept=False)
    expected = plain.fit(points, residuals).predict(queries)
    np.testing.assert_allclose(model.features(new)[..., 2], expected, atol=1e-4)


def test_the_tangent_kernel_is_that_of_a_wide_networks_gradients(random):
    """The network is Σ a relu(w · x) / √units, with a and w standard normal."""
    X, units = random.normal(size=(6, 3)), 400_000
    X[1], X[2], X[3] = X[0], -X[0], 0
    inputs = np.column_stack([X, np.ones(6)])
    hidden, a = inputs @ random.normal(size=(4, units)), random.normal(size=units)
    by_a, slopes = np.maximum(hidden, 0), a * (hidden > 0)
    expected = (by_a @ by_a.T + slopes @ slopes.T * (inputs @ inputs.T)) / units
    np.testing.assert_allclose(tangent_kernel(X, X), expected, rtol=0.02, atol=0.01)


@pytest.mark.parametrize("landmarks", [45, 10])
@pytest.mark.parametrize("sizes", [(30, 12, 3), (40, 5)])
def test_the_kernel_margins_are_scikit_learns_logistic_regression(sizes, landmarks, monkeypatch):
    monkeypatch.setattr(kernel_margins, "TOLERANCE", 1e-8)
    (X, codes), new = overlapping(0, sizes), overlapping(1)[0]
    X[7] = X[6]  # a repeated landmark
    between = tangent_kernel(X[:landmarks], X[:landmarks])
    values, axes = np.linalg.eigh(between + JITTER * between.diagonal().mean() * np.eye(landmarks))
    train, test = (tangent_kernel(own, X[:landmarks]) @ axes / values**0.5 for own in (X, new))
    plain = LogisticRegression(C=20 * (4 - len(sizes)), tol=1e-9, max_iter=5000).fit(train, codes)
    found = KernelMargins.fit(X.astype("f"), codes, X[:landmarks].astype("f"), 20).scores(new)
    np.testing.assert_allclose(softmax(found, axis=1), plain.predict_proba(test), atol=3e-3)


def test_landmarks_come_from_where_the_labels_meet_and_are_bounded(monkeypatch):
    positions = np.repeat([3.0, 0.2, 3.0], 1000)
    assert (positions[choose_landmarks(positions, 500)] < 1).mean() > 0.98
    assert sorted(choose_landmarks(positions, 5000)) == list(range(3000))
    monkeypatch.setattr(kernel_margins, "MAX_CELLS", 30_000)
    assert len(choose_landmarks(positions, 500)) == 10


def test_the_shipped_weights_never_saw_the_fresh_tasks():
    seen = read_stamp(weights_path("soft")).info["tasks"]
    assert seen == list(DEVELOPMENT)
    assert not {DEVELOPMENT[name].corpus for name in seen} & {t.corpus for t in FRESH.values()}
    assert SoftWeights.shipped().constants == CONSTANTS


def test_neither_clusters_nor_an_ensemble_are_made(monkeypatch):
    monkeypatch.setattr("metaprobe.DirectProbe.fit", None)
    monkeypatch.setattr("metaprobe.learners.trained_ensemble.TrainedEnsemble.train", None)
    X, y = blobs(0, n=12, width=80, labels=50, spread=7)
    test = np.arange(len(y)) % 4 == 0
    probe = soft(X[~test], y[~test])
    assert probe.probe_ is None and probe.score(X[test], y[test]) > 0.85


def test_scale_shift_order_and_one_loud_dimension_hardly_matter(random):
    (X, codes), new = overlapping(0, (60, 40, 20), 21), overlapping(1, width=21)[0]
    X[:, -1] *= 3  # already wider than the median dimension
    expected, order = soft(X, codes).predict_proba(new), random.permutation(len(X))
    for scale in (1e-6, 1e6, np.r_[np.ones(20), 1000]):
        moved = soft(scale * (X[order] + 50), codes[order]).predict_proba(scale * (new + 50))
        np.testing.assert_allclose(moved, expected, atol=0.01)


def test_random_labels_give_chance_and_no_signal_gives_the_commonest(random):
    X, y = random.normal(size=(4000, 10)), random.integers(2, size=4000)
    assert soft(X[:2000], y[:2000]).score(X[2000:], y[2000:]) == pytest.approx(0.5, abs=0.035)
    constant = soft(np.ones((40, 3)), ["rare"] * 10 + ["usual"] * 30)
    assert constant.explain([[1, 1, 1], [5, 0, 2]]).predicted.tolist() == ["usual", "usual"]
    even = soft(np.ones((40, 3)), ["a", "b"] * 20)
    np.testing.assert_allclose(even.predict_proba([[1, 1, 1]]), 0.5)


def test_repeated_vectors_go_to_their_commonest_label():
    X = np.repeat(np.eye(3), 700, axis=0)  # more copies than there are landmarks
    y = np.repeat(list("abbacb"), [450, 250, 450, 250, 690, 10])
    assert soft(X, y).predict(np.eye(3)).tolist() == ["a", "b", "c"]


def test_one_example_of_each_label_is_enough():
    assert soft(np.eye(3), ["a", "b", "c"]).predict(np.eye(3)).tolist() == ["a", "b", "c"]


def test_the_curved_features_find_what_no_linear_margin_can(random):
    X = random.uniform(-1, 1, (800, 2))
    y = np.where(X.prod(axis=1) > 0, "same", "opposite")
    probe = soft(X[:500], y[:500])
    assert probe.score(X[500:], y[500:]) > 0.9
    explained = probe.explain(X[500:])
    overruled = explained.reason.str.contains("the training examples around it favour")
    assert overruled.any() and (overruled == (explained.position.round(2) < 0)).all()


def test_the_explanation_adds_up_and_its_words_match_its_numbers():
    (X, codes), new = overlapping(0, (40, 30, 20)), overlapping(1)[0]
    probe = soft(X, codes)
    explained = probe.explain(new)
    shares = np.sort(probe.predict_proba(new) - FLOOR / 3)
    parts = explained.filter(like="contribution:")
    is_exact = shares[:, -2] > 1e-12  # a smaller share is lost beside the floor
    odds = np.log(shares[is_exact, -1] / shares[is_exact, -2])
    np.testing.assert_allclose(parts.sum(axis=1)[is_exact], odds, atol=1e-4)
    np.testing.assert_allclose(parts.iloc[:, 0], probe.weights_["margin"] * explained.position)
    assert (explained.predicted == probe.predict(new)).all()
    assert (
        explained.reason.str.contains("clear of") == (explained.position.round(2).abs() >= 1)
    ).all()
    for row in explained.itertuples():
        second, first = np.sort(probe.predict_proba(new[[row.Index]])[0])[-2:]
        assert f"{first:.0%} of classifiers should choose “{row.predicted}”" in row.reason
        assert (f", and {second:.0%} “" if second >= 0.01 else "no real rival") in row.reason
        assert second >= 0.01 or f"towards “{row.runner_up}”" not in row.reason
        assert set(codes[row.pull_to_predicted]) <= {row.predicted}
        assert set(codes[row.pull_to_runner_up]) <= {row.runner_up}
        if 0.01 < row.position < 0.99:
            assert f"{round(row.position, 2):.0%} of the way" in row.reason


@pytest.mark.parametrize("landmarks", [3000, 15])
def test_the_pulls_add_up_to_the_score_and_the_largest_are_named(landmarks, monkeypatch):
    monkeypatch.setattr(kernel_margins, "TOLERANCE", 1e-8)
    (X, codes), new = overlapping(2, (600, 400)), overlapping(3, (5, 5))[0]
    constants = replace(CONSTANTS, landmarks=landmarks, kernel_landmarks=landmarks, strength=5)
    probe = soft(X, codes)
    model = probe._soft = SoftModel.fit(X, codes, replace(probe._soft.weights, constants=constants))
    queries, features, total = model.scaling.apply(new), model.features(new), 0
    for name, expansion in model.expansions.items():
        terms = expansion.pulls(np.arange(len(X)), np.array([0, 1]), queries)  # towards label 0
        feature = -np.diff(features[..., model.weights.names.index(name)])[:, 0]
        # What is left is the same for every point.
        assert np.ptp(feature - terms.sum(axis=1)) < 0.05 * np.ptp(feature), name
        total += probe.weights_[name] * terms
    for row, pulls in zip(probe.explain(new).itertuples(), total, strict=True):
        towards = (1 - 2 * row.predicted) * pulls * (codes == row.predicted)
        assert row.pull_to_predicted == np.argsort(-towards)[:3].tolist()


def test_where_the_boundary_curves_the_pulls_come_from_nearby(random):
    X = random.uniform(-1, 1, (500, 2))
    y = (X.prod(axis=1) > 0) != (random.random(500) < 0.05)
    corners = 0.5 * np.array([[1, 1], [-1, -1], [1, -1], [-1, 1]])
    for corner, rows in zip(corners, soft(X, y).explain(corners).pull_to_predicted, strict=True):
        assert (X[rows] @ corner > 0).all()


def test_a_file_of_weights_without_the_kernel_predicts_as_it_did(released_text, tmp_path):
    """The stored estimator was fitted on the same blobs, with the weights that it holds."""
    stored = MetaProbe.load(released_text / "soft.safetensors")
    save_record(tmp_path / "soft.json", stored._soft.weights.record(), Stamp("weights"))
    refitted = MetaProbe(weights=tmp_path / "soft.json").fit(*blobs(0, width=4))
    answers = np.load(released_text / "answers.npz")
    np.testing.assert_allclose(
        refitted.predict_proba(answers["queries"]), answers["soft"], atol=1e-4
    )
    assert "kernel" not in refitted.weights_ and len(stored.explain(answers["queries"])) == 6


@pytest.mark.parametrize("signal", [0, 1.2])
@pytest.mark.parametrize("copies", [1, 4])
@pytest.mark.slow
def test_the_chance_of_being_right_is_how_often_it_is(random, signal, copies):
    """The votes are far surer than that, and copies would vouch for each other."""

    def drawn(count):
        codes = random.choice(3, count, p=[0.6, 0.3, 0.1])
        return random.normal(size=(count, 40)) + signal * np.eye(40)[codes], codes

    (X, codes), (new, gold) = drawn(400), drawn(3000)
    rows, weights = np.repeat(np.arange(400), copies), SoftWeights.shipped()
    model = SoftModel.fit(X[rows], codes[rows], weights)
    calibrated, votes = (
        chances(model, calibrate(X[rows], codes[rows], rows, weights), new),
        model.predict_proba(new),
    )
    accuracy = np.mean(votes.argmax(axis=1) == gold)
    assert calibrated[np.arange(3000), votes.argmax(axis=1)].mean() == pytest.approx(
        accuracy, abs=0.07
    )
    assert votes.max(axis=1).mean() > accuracy + 0.15


def test_too_few_groups_give_no_calibration():
    assert calibrate(np.eye(2), np.arange(2), np.arange(2), SoftWeights.shipped()) is None


def test_training_texts_are_quoted_by_position_and_checked():
    X, codes = overlapping(0)
    texts = pd.Series([f"text {row}" for row in range(len(X))], index=np.arange(len(X))[::-1])
    row = soft(X, codes).explain(X[:1], texts).iloc[0]
    assert f"from “text {row.pull_to_predicted[0]}”" in row.reason
    unbroken = soft(X, codes).explain(X[:1], ["語" * 500] * len(X)).reason[0]
    assert "語" * 150 in unbroken and "語" * 300 not in unbroken
    with pytest.raises(InputError, match="3 texts, but there were 45"):
        soft(X, codes).explain(X, texts[:3])
    with pytest.raises(InputError, match="whole table"):
        soft(X, codes).explain(X, texts.to_frame())
    with pytest.raises(InputError, match=r"training_texts\[44\] is None"):
        soft(X, codes).explain(X, [*texts[:44], None])
    with pytest.raises(InputError, match="`embed` makes"):
        soft(X, codes).explain(texts)
    with pytest.raises(InputError, match='Only weights="soft"'):
        MetaProbe(weights="universal").fit(X, codes).explain(X, texts)


def test_copies_of_an_example_are_named_once():
    X, codes = overlapping(0, (20, 20))
    explained = soft(np.tile(X, (3, 1)), np.tile(codes, 3)).explain(overlapping(1)[0])
    named = [*explained.pull_to_predicted, *explained.pull_to_runner_up]
    assert max(map(len, named)) == 3 and max(map(max, filter(None, named))) < len(X)


@pytest.mark.parametrize("name", ["sotf", "Soft", True])
def test_a_misspelt_name_is_answered_with_the_shipped_ones(name):
    with pytest.raises(InputError, match="choices: soft, universal, published"):
        MetaProbe(weights=name).fit(*overlapping(0))


def test_a_saved_estimator_explains_the_same_and_can_be_refitted(tmp_path):
    X, codes = overlapping(0)
    (probe := soft(X, codes)).save(tmp_path / "soft.safetensors")
    loaded = MetaProbe.load(tmp_path / "soft.safetensors")
    pd.testing.assert_frame_equal(loaded.explain(X), probe.explain(X))
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(probe)).explain(X), probe.explain(X))
    assert "nearest_clusters" in loaded.set_params(weights="universal").fit(X, codes).explain(X)
