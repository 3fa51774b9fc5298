import numpy as np
import pytest

from metaprobe import DirectProbe, InputError, geometric_features
from metaprobe.geometry import layout, pairs, projection
from metaprobe.learners.metaprobe.sampling import Blends
from tests import oracles
from tests.tiny import blobs


def queries_for(X, count, seed=0):
    """Blends, as MetaProbe samples them, and points off the data."""
    blends = Blends.draw(len(X), count, seed).points(X)
    blends[::2] += 0.7 * X.std(axis=0) * np.random.default_rng(seed).normal(size=blends[::2].shape)
    return blends


def assert_matches_oracle(X, y, queries, k, checked):
    probe = DirectProbe().fit(X, y)
    found = geometric_features(probe, queries, k)
    for row in checked:
        expected = oracles.features(X, probe.cluster_ids_, probe.cluster_classes_, queries[row], k)
        assert set(found.clusters[row]) - {-1} == {cluster for cluster, _ in expected}
        table = [[expected.get((c, name), 0) for name in found.names] for c in found.clusters[row]]
        np.testing.assert_allclose(found.values[row], table, atol=1e-4)
    for i, j in zip(*np.triu_indices(len(probe.cluster_classes_), 1), strict=True):
        expected = oracles.distance(X[probe.cluster_ids_ == i], X[probe.cluster_ids_ == j])
        assert probe.cluster_distances_[i, j] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("width", "spread", "k"), [(60, 2, 10), (10, 5, 3), (3, 3.5, 4)])
def test_features_match_libsvm(width, spread, k):
    X, y = blobs(1, n=20, width=width, labels=4, spread=spread)
    assert_matches_oracle(X, y, queries_for(X, 60), k, range(6))


@pytest.mark.slow
def test_features_match_libsvm_on_real_vectors(data):
    from metaprobe import embed
    from metaprobe.data.catalogue import TASKS

    examples = list(TASKS["conll04"].read(data, "train"))[:130]
    spans = [[e.sentence.characters(target) for target in e.targets] for e in examples]
    X = np.asarray(embed([e.sentence.text for e in examples], "distilbert", spans=spans), float)
    y = [example.label for example in examples[:120]]
    queries = np.vstack([X[120:], Blends.draw(120, 30, 0).points(X)])
    assert_matches_oracle(X[:120], y, queries, 10, [0, 1, 10, 11])


@pytest.fixture(scope="module")
def fitted():
    X, y = blobs(2, n=80, width=50, spread=4)
    probe, queries = DirectProbe().fit(X, y), queries_for(X, 300)
    return probe, queries, geometric_features(probe, queries)


def test_names_and_padding(fitted):
    *_, found = fitted
    assert found.values.shape == (300, 10, 60) and len(set(found.names)) == 60
    assert found.names[13:17] == ["inside", "x_dis", "x_cdis", "x_span_0"]
    assert (found.clusters[:, 3:] == -1).all() and not found.values[:, 3:].any()
    assert (np.diff(found.distances[:, :3]) >= 0).all()


def test_the_tableau_answers_nearly_everything_and_equals_single_solves(fitted, monkeypatch):
    probe, queries, expected = fitted
    calls, solve = [], pairs.ClusterPair._solve_one
    monkeypatch.setattr(pairs.ClusterPair, "_solve_one", lambda *a: calls.append(1) or solve(*a))
    geometric_features(probe, queries)
    with_tableau = len(calls)
    monkeypatch.setattr(pairs.ClusterPair, "_tableau", lambda *_: None)
    np.testing.assert_allclose(
        geometric_features(probe, queries).values, expected.values, atol=1e-6
    )
    assert with_tableau < 0.1 * (len(calls) - with_tableau)


def test_batched_equals_single_and_chunked(fitted, monkeypatch):
    probe, queries, expected = fitted
    for row in range(5):
        single = geometric_features(probe, queries[[row]]).values[0]
        np.testing.assert_allclose(single, expected.values[row], atol=1e-6)
    monkeypatch.setattr(layout, "CHUNK", 70)
    np.testing.assert_allclose(
        geometric_features(probe, queries).values, expected.values, atol=1e-6
    )


def test_clusters_too_large_for_a_gram_matrix(fitted, monkeypatch):
    probe, queries, expected = fitted
    for module in (pairs, projection):
        monkeypatch.setattr(module, "GRAM_LIMIT", 70)
    np.testing.assert_allclose(
        geometric_features(probe, queries).values, expected.values, atol=1e-6
    )


def test_a_case_worked_by_hand():
    probe = DirectProbe().fit([[0], [1], [3], [4], [9]], ["a", "a", "b", "b", "c"])
    found = geometric_features(probe, [[1.5], [5]], k=2)
    near, beyond = (
        dict(zip(found.names, row, strict=True)) for row in found.values[[0, 1], [0, 1]]
    )
    assert found.clusters.tolist() == [[0, 1], [1, 0]]  # the single example is ignored
    assert near["x_mdis_1"] == pytest.approx(1 - 1.5 / 2)
    assert near["x_mhd_1"] == pytest.approx((4 / 3 - 1) / (4 / 3 + 1))
    assert (near["x_mcos_1"], near["x_span_1"], near["c_num"]) == pytest.approx((0, 0, 0.4))
    assert beyond["x_not_mergeable"] == beyond["x_mdis_0"] == beyond["x_mhd_max"] == 1


def test_features_need_a_cluster_of_two():
    with pytest.raises(InputError, match="two or more"):
        geometric_features(DirectProbe().fit([[0], [1]], [0, 1]), [[2]])
