"""The linear probe's solver against scikit-learn's, and its calibration."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from metaprobe.learners import eigenbasis
from metaprobe.learners.eigenbasis import Basis, LargeBasis
from metaprobe.learners.linear import FINAL_TOLERANCE, apply_logits
from metaprobe.learners.logistic import label_logits, solve
from metaprobe.learners.probe_training import ProbeTraining
from metaprobe.learners.probes.linear import train_linear


def trained(X, codes, n_classes=2):
    return train_linear(ProbeTraining(np.arange(len(codes)), codes, n_classes, 1, 0, "cpu"), X)


@pytest.mark.parametrize("shares", [(0.9, 0.1), (0.7, 0.2, 0.1)])
@pytest.mark.parametrize("width", [20, 500], ids=["overlapping", "separable"])
@pytest.mark.parametrize(
    "basis_of",
    [Basis.of, LargeBasis.of, lambda X: LargeBasis.of(X, LargeBasis.of(np.r_[X, X[::3]]).axes)],
    ids=["rotated", "large", "on a larger set's axes"],
)
def test_folds_and_penalties_solved_together_have_scikit_learns_weights(
    random, shares, width, basis_of
):
    codes = random.choice(len(shares), 200, p=shares)
    X = random.normal(size=(200, 15)) @ random.normal(size=(15, width))
    X += random.normal(size=X.shape) + 0.3 * random.normal(size=(3, width))[codes]
    X = StandardScaler().fit_transform(X)
    basis, strengths = basis_of(X), np.array([1e-3, 1, 100, 1000])
    masks = np.arange(200) % 5 != np.arange(4)[:, None]
    start = np.zeros((4, 1 if len(shares) == 2 else 3, len(basis.squares)))
    solved = solve(basis, codes, masks, strengths, start, FINAL_TOLERANCE)
    for weights, mask, strength in zip(solved, masks, strengths, strict=True):
        peer = LogisticRegression(C=strength, solver="newton-cg", tol=1e-11)
        peer.fit(X[mask], codes[mask])
        ours = basis.unrotated(weights)[:, :-1]
        assert np.linalg.norm(ours - peer.coef_) < 0.02 * np.linalg.norm(peer.coef_)
        predicted = softmax(apply_logits(basis.unrotated(label_logits(weights)), X), axis=1)
        assert np.abs(predicted - peer.predict_proba(X)).mean() < 2e-3


@pytest.mark.parametrize(("share", "gap"), [(0.5, 0), (0.5, 2), (0.05, 3), (0.05, 0)])
def test_the_probabilities_are_calibrated(random, share, gap):
    codes = 1 * (random.random(21_000) < share)
    X = random.normal(size=(21_000, 150)) + gap * codes[:, None] / 150**0.5
    predicted = softmax(trained(X, codes[:1000]).tested[0], axis=1)[:, 1]
    order = np.argsort(predicted).reshape(10, -1)
    assert np.abs(predicted[order].mean(axis=1) - codes[1000:][order].mean(axis=1)).mean() < 0.03


def test_many_vectors_get_the_probe_that_few_would(random, monkeypatch):
    codes = random.integers(3, size=900)
    X = random.normal(size=(1000, 12)) + np.eye(12)[np.resize(codes, 1000)]
    X = np.column_stack([1e4 * X[:, 0], X[:, 1:] + 50, X[:, :3], np.ones(1000)]).astype("f")
    usual = trained(X, codes, 3)
    monkeypatch.setattr(eigenbasis, "LARGE", 1)
    np.testing.assert_allclose(trained(X, codes, 3).tested, usual.tested, atol=0.02)


def test_dead_and_repeated_dimensions_change_nothing(random):
    codes = np.arange(100) % 2
    X = random.normal(size=(150, 6)) + np.resize(codes, 150)[:, None]
    rounding = (1e3 + 1e-5 * random.normal(size=(150, 3))).astype(np.float32)
    padded = trained(np.c_[X, np.zeros(150), rounding], codes)
    np.testing.assert_allclose(padded.tested, trained(X, codes).tested, atol=1e-2)
    assert not padded.weights.logits[:, 6:-1].any()
    assert np.isfinite(trained(np.tile(X, 40), codes).weights.logits).all()


def test_labels_that_some_folds_or_all_lack_get_small_finite_shares(random):
    codes = np.r_[np.arange(60) % 2, 2]
    X = random.normal(size=(80, 5)) + 5 * np.resize(codes[:60], 80)[:, None]
    shares = softmax(trained(X, codes, n_classes=4).tested[0], axis=1)
    assert (shares > 0).all() and shares[:, 3].max() < 0.1
    assert (shares.argmax(axis=1) == np.arange(61, 80) % 2).all()
    assert (trained(X, 0 * codes).tested.argmax(axis=2) == 0).all()
