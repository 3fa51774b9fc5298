"""The reported statistics, against the same quantities computed in plain and different ways."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import softmax
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from metaprobe import DirectProbe, MetaProbe, geometric_features, load_results
from metaprobe.analyses.metaprobe.evaluation_jobs import hull_softmax
from metaprobe.analyses.metaprobe.low_data import comparison as low_data
from metaprobe.analyses.metaprobe.transfer.report import findings
from metaprobe.analyses.metaprobe.transfer.tables import ablation
from metaprobe.foundation.artefacts import load_arrays
from metaprobe.geometry.limits import Limits
from metaprobe.learners.metaprobe.weights import Weights
from metaprobe.learners.scoring import score_methods
from metaprobe.statistics.metrics import TestSet
from tests.tiny import blobs


@pytest.mark.parametrize(("method", "shipped"), [("given", "universal"), ("soft", "soft")])
def test_low_data_equals_a_loop_over_the_public_estimators(monkeypatch, random, method, shipped):
    X, y = blobs(0, n=70, width=30, spread=2.5)
    kept = random.permutation(
        np.r_[:80, 140:210]
    )  # the middle label is rare, and some draws lack it
    X, y = X[kept], y[kept]
    draws, draw = [], low_data._draw
    monkeypatch.setattr(low_data, "_draw", lambda *given: draws.append(draw(*given)) or draws[-1])
    options = {"percents": [12], "draws": 8, "seed": 0, "threads": 1, "limits": Limits()}
    codes, weights = np.unique(y, return_inverse=True)[1], {"given": Weights.load("universal")}
    table = low_data.low_data(X[:100], codes[:100], X[100:], codes[100:], weights, **options)
    row = table.set_index("method").loc[method]

    assert {len(set(y[rows])) for rows in draws} == {2, 3}
    assert all(len(set(rows)) == 12 and rows.max() < 100 for rows in draws)
    ours, linear = (
        np.array([model.fit(X[rows], y[rows]).score(X[100:], y[100:]) for rows in draws])
        for model in (
            MetaProbe(weights=shipped),
            make_pipeline(StandardScaler(), LogisticRegression()),
        )
    )
    gain, error = (ours - linear).mean(), (ours - linear).std(ddof=1) / np.sqrt(8)
    expected = {
        "accuracy": ours.mean(),
        "linear_accuracy": linear.mean(),
        "difference": gain,
        "difference_low": gain - 2.3646 * error,  # Student's t, with 7 degrees of freedom
        "difference_high": gain + 2.3646 * error,
        "p_value": 2 * stats.t.sf(abs(gain / error), 7),
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("temperature", [0.3, 4, np.inf])
def test_hull_softmax_finds_the_temperature_behind_the_votes(random, temperature):
    """At an infinite temperature the votes are uniform, and owe nothing to the distances."""
    probe = DirectProbe().fit(*blobs(0, spread=6))
    sampled, test = 3 * random.normal(size=(2, 80, 12))
    order = np.argsort(probe.cluster_classes_)
    votes = [softmax(-probe.transform(x)[:, order] / temperature, axis=1) for x in (sampled, test)]
    voted = geometric_features(probe, sampled), votes[0]
    found = hull_softmax(voted, geometric_features(probe, test))
    np.testing.assert_allclose(found, votes[1], atol=3e-3)


def test_method_scores_equal_scipys_and_scikit_learns(random):
    members = random.choice(3, size=(10, 300), p=[0.8, 0.15, 0.05])
    votes = np.stack([(members == label).mean(axis=0) for label in range(3)], axis=1)
    shares, guesses = random.dirichlet([4, 1, 1], 300), random.integers(3, size=300)
    gold = random.choice([0, 1, 2, -1], 300, p=[0.7, 0.1, 0.1, 0.1])  # -1 is only in the test set
    rival = random.dirichlet([2, 1, 1], 300)
    given = {"soft": shares, "tuned_logistic_regression": rival}
    test = TestSet(gold, np.arange(300), np.zeros(300, bool))
    rows = score_methods(given, {"hard": guesses}, test, votes, 0, 0, votes.shape[1])
    soft, linear, hard, majority, mean, commonest = rows
    assert linear["closer_by_low"] == linear["closer_by_high"] == commonest["over_majority"] == 0
    each = {
        "accuracy": shares.argmax(axis=1) == gold,
        "kl": stats.entropy(votes, shares, axis=1),
        "total_variation": np.maximum(votes - shares, 0).sum(axis=1),
        "closer_by": (np.abs(votes - rival) - np.abs(votes - shares)).sum(axis=1) / 2,
        "over_majority": 1.0 * (shares.argmax(axis=1) == gold) - (gold == 0),
        "agreement": [
            p.argmax() in np.flatnonzero(q == q.max()) for p, q in zip(shares, votes, strict=True)
        ],
    }
    for name, values in each.items():
        peer = stats.bootstrap([np.array(values, float)], np.mean, method="percentile", rng=0)
        assert soft[name] == pytest.approx(np.mean(values), rel=1e-3)
        ends = soft[f"{name}_low"], soft[f"{name}_high"]
        assert ends == pytest.approx(peer.confidence_interval, abs=0.3 * peer.standard_error)
    disputed = (members == stats.mode(members).mode).sum(axis=0) < 9
    assert soft["disagreement_auroc"] == pytest.approx(roc_auc_score(disputed, 1 - shares.max(1)))
    assert hard["accuracy"] == pytest.approx((guesses == gold).mean()) and "kl" not in hard
    assert majority["accuracy"] == pytest.approx((stats.mode(members).mode == gold).mean())
    assert mean["accuracy"] == pytest.approx((members == gold).mean())


def test_an_ablation_is_negative_when_leaving_the_features_out_hurts():
    accuracies = {"paper": 0.8, "without-distance": 0.5, "without-merging": 0.85}
    accuracies |= {"without-cluster-only": 0.8, "robust": 0.1}
    scores = pd.DataFrame({"method": [f"transferred_{name}" for name in accuracies]})
    scores["accuracy"] = accuracies.values()
    expected = {"without_distance": -30, "without_merging": 5, "without_cluster-only": 0}
    assert ablation(scores) == pytest.approx(expected)


def test_a_studys_tables_and_findings_equal_a_notebooks(finished):
    results, folder = load_results(finished.results), finished.results / "settings/own/small/2"
    examples = pd.read_parquet(finished.results / "tasks/own/examples.parquet")
    X, y, train = np.load(folder / "vectors.npy"), examples.label, examples.split == "train"

    def accuracy(model):
        return 100 * model.fit(X[train], y[train]).score(X[~train], y[~train])

    def transferred(name):
        return accuracy(MetaProbe(weights=finished.results / f"transfer/{name}.json"))

    linear = accuracy(make_pipeline(StandardScaler(), LogisticRegression()))
    members = load_arrays(folder / "votes.safetensors", "votes")[0]["test_by_member"]
    ensemble = 100 * (np.unique(y)[members] == y[~train].to_numpy()).mean()
    for group in ("distance", "merging", "cluster-only"):
        change = transferred(f"without-{group}") - transferred("paper")
        assert results["ablation"][f"without_{group}"].item() == pytest.approx(change)
    ((_, verdict, text, *_),) = findings(results)
    assert f"(paper form, transferred) gets {transferred('paper'):.1f}% of" in verdict
    for figure in (
        f"(robust form, transferred) at {transferred('robust'):.1f}%",
        f"ensemble (mean member) at {ensemble:.1f}%",
        f"logistic regression at {linear:.1f}%",
        f"nearest hull at {accuracy(DirectProbe()):.1f}%",
        f"The commonest label alone gets {accuracy(DummyClassifier()):.1f}%.",
    ):
        assert figure in text
