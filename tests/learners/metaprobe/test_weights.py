from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import rel_entr, softmax
from sklearn.linear_model import LogisticRegression

from metaprobe import DirectProbe, MetaProbe, embed, geometric_features
from metaprobe.analyses.metaprobe.transfer.selection import Source, fit_robust
from metaprobe.data.spec import TaskSpec
from metaprobe.data.tasks import read_task
from metaprobe.foundation.artefacts import read_stamp
from metaprobe.learners.metaprobe.optimisation import Optimisation, weights_path
from metaprobe.learners.metaprobe.sampling import Blends
from metaprobe.learners.metaprobe.variants import variant_features
from metaprobe.learners.metaprobe.weights import FLOOR, Problem, VotedFeatures, Weights, fit_weights
from tests.tiny import blobs


@pytest.fixture(scope="module")
def features():
    """Labels have several clusters, and with k = 4 some have none nearby."""
    X, y = blobs(0, n=30, width=4, labels=5, spread=3)
    found = geometric_features(DirectProbe().fit(X, y), Blends.draw(len(X), 200, 0).points(X), k=4)
    assert any(len(set(labels)) < 4 for labels in found.labels)
    return found


def random_weights(variant, random):
    names = variant_features(variant, 4)
    return Weights(variant, 4, names, random.normal(size=len(names)))


def test_a_label_scores_the_sum_of_its_clusters(features, random):
    weights = random_weights("paper", random)
    weights = replace(weights, names=features.names)  # as weights that a release stored have them
    scores = np.zeros((len(features), 5))
    for point, rank in np.ndindex(features.labels.shape):
        scores[point, features.labels[point, rank]] += features.values[point, rank] @ weights.values
    np.testing.assert_allclose(weights.predict_proba(features), softmax(scores, axis=1))


def test_the_published_weights_prefer_a_near_label_to_the_many_that_are_far():
    """A label with no cluster among the ten nearest scores 0, so a near one must score above it."""
    X, y = blobs(0, n=16, width=80, labels=40, spread=5)
    test = np.arange(len(y)) % 4 == 0
    probe = MetaProbe(weights="published").fit(X[~test], y[~test])
    assert probe.score(X[test], y[test]) > probe.probe_.score(X[test], y[test]) - 0.03 > 0.5


def test_the_robust_variant_masks_far_labels_down_to_a_floor(features, random):
    predicted = random_weights("robust", random).predict_proba(features)
    near = (features.labels[:, :, None] == np.arange(5)).any(axis=1)
    np.testing.assert_allclose(predicted[~near], FLOOR / 5)
    np.testing.assert_allclose(predicted.sum(axis=1), 1)


def test_the_loss_is_the_kl_divergence(features, random):
    weights, votes = random_weights("paper", random), random.multinomial(7, [0.2] * 5, 200) / 7
    loss, _ = Problem.build([(features, votes)], "paper", weights.names).loss(weights.values)
    assert loss == pytest.approx(
        rel_entr(votes, weights.predict_proba(features)).sum(axis=1).mean()
    )


@pytest.mark.parametrize("variant", ["paper", "robust"])
def test_the_gradient_matches_finite_differences(features, random, variant):
    weights, votes = random_weights(variant, random), random.dirichlet([0.3] * 5, 200)
    problem = Problem.build([(features, votes)], variant, weights.names)
    numeric = approx_fprime(weights.values, lambda values: problem.loss(values, 0.1)[0], 1e-7)
    np.testing.assert_allclose(problem.loss(weights.values, 0.1)[1], numeric, atol=1e-5)


@pytest.mark.parametrize(("optimizer", "tolerance"), [("lbfgs", 1e-3), ("adam", 0.05)])
def test_planted_weights_are_recovered(features, random, optimizer, tolerance):
    votes = random_weights("paper", random).predict_proba(features)
    options = Optimisation(optimizer=optimizer, penalty=0, learning_rate=0.02)
    learned = fit_weights([VotedFeatures(features, votes)], "paper", options)
    np.testing.assert_allclose(learned.predict_proba(features), votes, atol=tolerance)


def test_selection_finds_the_planted_feature(features):
    votes = Weights("robust", 4, ["centroid_share"], np.array([-9.0])).predict_proba(features)
    parts = [VotedFeatures(features[rows], votes[rows]) for rows in np.split(np.arange(200), 2)]
    weights, _, steps = fit_robust([Source("a", parts[0]), Source("b", parts[1])])
    assert steps[0]["step"] == "add centroid_share"
    assert weights.values[0] == pytest.approx(-9, abs=1)


def test_more_points_begin_with_the_same_ones(random):
    X = random.normal(size=(9, 3))
    assert np.array_equal(Blends.draw(9, 50, 1).points(X)[:20], Blends.draw(9, 20, 1).points(X))


@pytest.mark.parametrize("variant", ["paper", "robust"])
def test_it_imitates_its_ensemble_and_explains_itself(variant):
    X, y = blobs(0, n=60, width=40, spread=3)
    ensemble = LogisticRegression()
    probe = MetaProbe(variant=variant, ensemble=ensemble, n_points=400).fit(X[::2], y[::2])
    assert (probe.predict(X[1::2]) == ensemble.fit(X[::2], y[::2]).predict(X[1::2])).mean() > 0.9
    explained = probe.explain(X[1::2])
    shares = np.sort(explained.filter(regex="^p:").to_numpy() - (variant == "robust") * FLOOR / 3)
    log_odds = np.log(shares[:, -1] / shares[:, -2])
    np.testing.assert_allclose(
        explained.filter(like="contribution:").sum(axis=1), log_odds, atol=1e-4
    )
    assert (explained.predicted == probe.predict(X[1::2])).all()
    assert explained.entropy.between(0, np.log2(3)).all()


def test_the_shipped_weights_never_saw_the_test_group():
    info = read_stamp(weights_path("universal")).info
    assert {name.split("/")[0] for name in info["sources"]} == {
        "ps-role",
        "ps-func",
        "pos",
        "trec-6",
        "trec-50",
    }
    assert all(name.split("/")[1].startswith("roberta") for name in info["sources"])
    assert info["command"].startswith("snakemake results/laptop/transfer/robust.json ")


def checkerboard():
    X = np.random.default_rng(0).uniform(0, 4, size=(1200, 2))
    return X, X.astype(int).sum(axis=1) % 2


@pytest.mark.parametrize(
    ("X", "y"),
    [
        blobs(0, n=80, width=60, labels=2),
        blobs(0, n=12, width=80, labels=50, spread=7),
        checkerboard(),
    ],
    ids=["2 labels", "50 labels", "many clusters a label"],
)
def test_the_shipped_weights_are_sound_and_ignore_scale(X, y, monkeypatch):
    monkeypatch.setattr("metaprobe.learners.trained_ensemble.TrainedEnsemble.train", None)
    test = np.arange(len(y)) % 4 == 0
    probe = MetaProbe(weights="universal").fit(X[~test], y[~test])
    assert probe.score(X[test], y[test]) > max(0.85, probe.probe_.score(X[test], y[test]) - 0.03)
    some = X[test][:20]
    for scale in (0.01, 100):
        scaled = MetaProbe(weights="universal").fit(scale * X[~test], y[~test])
        np.testing.assert_allclose(
            scaled.predict_proba(scale * some), probe.predict_proba(some), atol=1e-6
        )


@pytest.mark.slow
def test_the_papers_own_weights_work_on_our_features(data):
    """They were fitted to the authors' features, so this checks ours from outside."""
    task = read_task("conll04", TaskSpec(), corpora=data, seed=0)
    X = embed(task.texts, "distilbert", spans=task.target_spans)
    probe = MetaProbe(weights="published").fit(X[task.train], task.labels[task.train])
    assert (len(probe.weights_), probe.weights_["x_mhd_0"]) == (10, -12.19)
    test = X[task.test], task.labels[task.test]
    assert probe.score(*test) == pytest.approx(0.943, abs=0.015)  # the paper's Table 3
    assert probe.probe_.score(*test) < 0.89  # so the nearest hull alone does not explain it
