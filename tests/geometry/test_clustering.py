import numpy as np
import pandas as pd
import pytest
from scipy.stats import ortho_group
from tqdm import tqdm

from metaprobe import DirectProbe, InputError, geometric_features
from metaprobe.geometry import (
    centroids,
    clustering,
    features,
    layout,
    limits,
    merging,
    planes,
    separators,
)
from metaprobe.geometry.layout import Layout
from tests import oracles
from tests.tiny import blobs, same_partition


@pytest.mark.parametrize("seed", range(6))
def test_partition_equals_the_plain_algorithm(seed):
    X, y = blobs(seed, n=9, width=2 + seed % 2, spread=1)
    probe = DirectProbe().fit(X, y)
    assert len(probe.cluster_classes_) > 3
    assert same_partition(probe.cluster_ids_, oracles.greedy_clusters(X, y))


def overlapping(seed):
    """Labels that overlap: plain, with a few huge points or dimensions, flat, or far away."""
    X, y = blobs(seed, n=14, width=3 + seed % 3, labels=2, spread=0.4)
    random = np.random.default_rng(seed)
    return [
        X,
        X * np.exp(random.normal(size=(len(X), 1))),
        X * np.r_[100, np.ones(X.shape[1] - 1)],
        X @ random.normal(size=(X.shape[1], 40)),
        1e-2 * X + 30,
    ][seed % 5], y


@pytest.mark.parametrize("seed", range(10))
def test_remembered_planes_and_guesses_keep_the_plain_partition(monkeypatch, seed):
    for name, value in {"SLOW_SUPPORT": 0, "MIN_GUESSES": 1, "GUESSES": 3}.items():
        monkeypatch.setattr(planes, name, value)
    monkeypatch.setattr(planes, "STATE_MEMORY", 3000 if seed % 2 else 1e9)
    monkeypatch.setattr(centroids, "STEADY_SIZE", 2)
    monkeypatch.setattr(centroids, "SPARE", 1 + seed % 4)
    X, y = overlapping(seed)
    expected = oracles.greedy_clusters(X - X.mean(axis=0), y)
    assert len(set(expected)) > 2
    assert same_partition(DirectProbe().fit(X, y).cluster_ids_, expected)


@pytest.mark.parametrize("seed", range(3))
def test_no_shortcut_changes_the_partition_in_many_dimensions(monkeypatch, seed):
    X, y = blobs(seed, n=250, width=70, labels=2 + seed % 2, spread=0.05)
    guesses, upcoming = [], merging.Merger._upcoming
    monkeypatch.setattr(
        merging.Merger, "_upcoming", lambda *args: guesses.append(args) or upcoming(*args)
    )
    one, many = (DirectProbe(n_jobs=n).fit(X, y) for n in (1, 3))
    assert guesses and one.verify()["common_points"] > 0
    monkeypatch.setattr(planes.Solved, "is_slow", False)
    monkeypatch.setattr(centroids, "STEADY_SIZE", np.inf)
    monkeypatch.setattr(merging, "exposed", lambda points, *_: np.zeros(len(points), bool))
    plain = DirectProbe().fit(X, y).cluster_ids_
    assert (one.cluster_ids_ == plain).all() and (many.cluster_ids_ == plain).all()


@pytest.mark.parametrize("name", ["digits-8d", "spirals-2d", "pos-12d"])
def test_partition_equals_the_authors(data, name):
    table = pd.read_csv(data / "directprobe-reference" / f"{name}.tsv", sep="\t")
    probe = DirectProbe().fit(table.iloc[:, 2:], table.label)
    assert same_partition(probe.cluster_ids_, table.cluster)
    assert probe.verify()["common_points"] > 0


@pytest.mark.parametrize("seed", range(4))
def test_clusters_are_pure_disjoint_and_maximal(seed):
    X, y = blobs(seed, n=40, width=4, spread=2)
    probe = DirectProbe().fit(X, y)
    hulls = [X[probe.cluster_ids_ == c] for c in range(len(probe.cluster_classes_))]
    labels = probe.cluster_classes_
    assert len(hulls) > 3
    assert (labels[probe.cluster_ids_] == y).all()
    for i, j in zip(*np.triu_indices(len(hulls), 1), strict=True):
        if labels[i] != labels[j]:
            assert not oracles.overlap(hulls[i], hulls[j])
        else:
            union = np.vstack([hulls[i], hulls[j]])
            assert any(
                oracles.overlap(union, hulls[r]) for r in np.flatnonzero(labels != labels[i])
            )
    assert sum(probe.verify().values()) == len(hulls) * (len(hulls) - 1) // 2


@pytest.mark.parametrize(
    ("ids", "complaint"),
    [
        ([0, 0, 1, 1, 0, 0], "No hyperplane"),
        ([0, 1, 2, 2, 3, 3], "could still merge"),
        ([0, 0, 0, 1, 2, 2], "more than one label"),
    ],
)
def test_verification_rejects_a_wrong_partition(ids, complaint):
    probe = DirectProbe().fit(np.arange(6.0)[:, None], [0, 0, 1, 1, 0, 0])
    probe._layout = Layout(probe._layout.cloud, np.array(ids))
    with pytest.raises(AssertionError, match=complaint):
        probe.verify()


@pytest.mark.parametrize("solver", ["cbc", "highs"])
def test_a_linear_programme_gives_the_same_clusters(solver):
    X, y = blobs(1, n=10, width=2, spread=1.5)
    expected, probe = DirectProbe().fit(X, y), DirectProbe(solver=solver).fit(X, y)
    assert (probe.cluster_ids_ == expected.cluster_ids_).all()
    np.testing.assert_allclose(probe.cluster_distances_, expected.cluster_distances_)


def test_evicting_cached_directions_changes_nothing(monkeypatch):
    X, y = blobs(0, n=150, width=5, spread=2)
    expected = DirectProbe().fit(X, y).cluster_ids_
    monkeypatch.setattr(separators, "MAX_DIRECTIONS", 32)
    assert (DirectProbe().fit(X, y).cluster_ids_ == expected).all()


@pytest.mark.parametrize(("scale", "shift"), [(1, 5), (1e-3, 1e3), (1e6, 0), (1e-150, 0)])
def test_distances_follow_rotation_translation_and_scaling(random, scale, shift):
    X, y = blobs(0, width=5, spread=3)
    queries, rotation = 3 * random.normal(size=(9, 5)), ortho_group.rvs(5, random_state=0)
    probe, moved = DirectProbe().fit(X, y), DirectProbe().fit(scale * X @ rotation + shift, y)
    assert (moved.cluster_ids_ == probe.cluster_ids_).all()
    np.testing.assert_allclose(
        moved.cluster_distances_ / scale, probe.cluster_distances_, atol=1e-7
    )
    distances = moved.transform(scale * queries @ rotation + shift)
    np.testing.assert_allclose(distances / scale, probe.transform(queries), atol=1e-7)


def test_thread_count_changes_no_bit(random):
    X, y = blobs(0, n=60, width=10, labels=4, spread=3)
    queries = random.normal(size=(50, 10))
    one, many = (DirectProbe(n_jobs=n).fit(X, y) for n in (1, 3))
    assert np.array_equal(one.cluster_distances_, many.cluster_distances_)
    assert np.array_equal(*(geometric_features(probe, queries).values for probe in (one, many)))


def awkward():
    X, y = blobs(0, n=20, width=30)
    line = np.arange(12.0)[:, None]
    stripes = np.arange(12) // 3 % 2
    return {
        "repeated points": (np.vstack([X, X, X[:7]]), np.r_[y, y, y[:7]], 3),
        "a label with one example": (np.vstack([X, np.full(30, 9)]), np.r_[y, 7], 4),
        "collinear points": (line * [1, 2, -3], stripes, 4),
        "one dimension": (line, stripes, 4),
        "more dimensions than points": (*blobs(0, n=3, width=500), 3),
        "a tiny cloud far away": ((1e-3 * X + 50).astype(np.float32), y, 3),
        "outlier dimensions": (X * np.r_[3000, 500, np.ones(28)], y, 3),
        "float16": (X.astype(np.float16), y, 3),
        "a lattice": (np.indices((4, 4)).reshape(2, -1).T, np.arange(16) // 8, 2),
    }


@pytest.mark.parametrize("name", awkward())
def test_awkward_data(name, random):
    X, y, n_clusters = awkward()[name]
    probe = DirectProbe().fit(X, y)
    assert len(probe.cluster_classes_) == n_clusters
    assert (probe.predict(X) == y).all()
    probe.verify()
    blends = random.dirichlet(np.full(len(X), 0.05), 40) @ X.astype(float)
    values = geometric_features(probe, np.vstack([X[:5], blends])).values
    assert ((values >= 0) & (values <= 1)).all()


@pytest.mark.parametrize("noise", [0, 1e-9])
def test_conflicts_are_reported_and_stay_off_the_slow_path(monkeypatch, noise):
    X, y = blobs(0, width=100)
    X, y = np.vstack([X, X[4] + noise, X[4]]), np.r_[y, 1, 0]
    monkeypatch.setattr(clustering, "Merger", None)
    with pytest.warns(UserWarning, match=r"rows \[4, 90, 91\]"):
        probe = DirectProbe().fit(X, y)
    assert probe.conflicts_.tolist() == [4, 90, 91]
    assert sorted(np.bincount(probe.cluster_ids_)) == [1, 1, 1, 29, 30, 30]
    probe.verify()


def test_a_conflict_inside_a_label_still_blocks_it():
    X, y = np.array([[0.0], [1], [2], [2], [3], [4]]), np.array([0, 0, 0, 1, 0, 0])
    with pytest.warns(UserWarning, match="same vector"):
        assert same_partition(DirectProbe().fit(X, y).cluster_ids_, oracles.greedy_clusters(X, y))


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[np.nan], [1]], [0, 1], "NaN"),
        ([[np.inf], [1]], [0, 1], "infinity"),
        (np.empty((0, 3)), [], "0 sample"),
        ([[0], [1]], ["a", "a"], "1 class"),
        ([[0], [1]], [0, 1, 1], "2 rows and y has 3"),
        ([[0], [1]], ["a", np.nan], r"y\[1\] is missing"),
    ],
)
def test_bad_input_is_named(X, y, message):
    with pytest.raises(ValueError, match=message):
        DirectProbe().fit(X, y)


def test_long_merging_is_announced_with_the_quick_ways(monkeypatch, caplog):
    X, y = blobs(0, width=2, spread=1)
    DirectProbe().fit(X, y)
    assert not caplog.text
    monkeypatch.setattr(limits, "merging_seconds", lambda *_: 420)
    DirectProbe().fit(X, y)
    assert all(words in caplog.text for words in ("about 7 min", "separability", "max_train"))


def test_progress_counts_the_points_even_with_two_labels(monkeypatch, random):
    bars = []

    def recording(description, steps=None, total=None):
        bars.append(bar := tqdm(steps, description, total, disable=True))
        bar.counts = []
        bar.update = bar.counts.append
        return bar

    probe = DirectProbe().fit(*blobs(0, width=20, labels=2))
    assert len(probe.cluster_distances_) == 2
    for module in (features, layout):
        monkeypatch.setattr(module, "progress", recording)
    queries = random.normal(size=(1000, 20))
    geometric_features(probe, queries)
    probe.transform(queries)
    assert len(bars) == 3
    assert all(sum(bar.counts) == bar.total and len(bar.counts) > 5 for bar in bars)


def test_limits_refuse_with_an_estimate():
    X, y = blobs(0, width=2, spread=1)
    with pytest.raises(InputError, match=r"about 1\.2 GB.*max_memory_gb"):
        DirectProbe(max_memory_gb=1).fit(X, y)
    with pytest.raises(InputError, match=r"90 points.*about 1 min.*max_train.*max_overlapping"):
        DirectProbe(max_overlapping=50).fit(X, y)


@pytest.mark.parametrize("mode", ["r", "c"])
def test_a_memory_map_is_clustered_like_an_array_and_keeps_its_values(tmp_path, mode):
    X, y = blobs(0, n=30, width=4, spread=0.5)
    np.save(tmp_path / "vectors.npy", X)
    mapped = np.load(tmp_path / "vectors.npy", mmap_mode=mode)
    if mode == "c":  # this change exists only in the process's own pages
        mapped[0] = X[0] = 9
    assert (DirectProbe().fit(mapped, y).cluster_ids_ == DirectProbe().fit(X, y).cluster_ids_).all()
    assert (mapped == X).all()
