"""Vectors that occur many times, under several labels."""

import numpy as np
import pytest

from metaprobe import DirectProbe, MetaProbe, load_results
from metaprobe.learners.baselines import nearest_neighbour
from tests.studies import Folder

pytestmark = pytest.mark.filterwarnings("ignore:.*same vector")


def noisy_repeats(rows, distinct, wrong):
    """Rows, their labels with some flipped, and their true labels."""
    random = np.random.default_rng(0)
    which = np.arange(rows) % distinct
    truth = which % 2
    y = truth.copy()
    y[random.choice(rows, wrong, replace=False)] ^= 1
    return random.normal(size=(distinct, 256))[which], y, truth


@pytest.mark.parametrize(("common", "rare"), [("yes", "no"), ("no", "yes")])
def test_a_vector_gets_its_commonest_label(common, rare):
    X = np.array([[0.0, 0]] * 100 + [[5, 0], [6, 1], [0, 9], [1, 9]])
    y = np.array([rare] + [common] * 99 + [rare, rare, common, common])
    probe = DirectProbe().fit(X, y)
    assert probe.predict([[0, 0], [-1, -1], [5, 0]]).tolist() == [common, common, rare]
    assert len(set(probe.cluster_ids_[:100])) == 100 and probe.conflicts_.tolist() == [*range(100)]
    assert probe.transform(X[:1]).shape[1] == len(probe.cluster_distances_) == 102
    meta = MetaProbe(weights="universal").fit(X, y)
    shares = dict(zip(meta.classes_, meta.predict_proba(X[:1])[0], strict=True))
    assert shares[common] == pytest.approx(0.99, abs=0.005)
    classes, codes = np.unique(y, return_inverse=True)
    assert classes[nearest_neighbour(X, codes, X[:1])].tolist() == [common]


def test_a_few_wrong_labels_cost_only_themselves():
    X, y, truth = noisy_repeats(3000, 60, 40)
    np.testing.assert_array_equal(DirectProbe().fit(X, y).predict(X), truth)


@pytest.mark.slow
def test_stored_clusters_follow_the_distinct_vectors(tmp_path):
    X, y, _ = noisy_repeats(10_000, 200, 1000)
    np.savez(tmp_path / "a.npz", X=X.astype(np.float32), y=y)
    config = {"study": "s", "settings": [{"tasks": "a", "analyses": "geometry"}]}
    study = Folder(tmp_path, config | {"tasks": {"a": {"train": "a.npz", "test": "a.npz"}}})
    study.run("geometry")
    assert (study.results / "settings/a/vectors/0/clusters.safetensors").stat().st_size < 3e6
    assert load_results(study.results)["geometry"].nearest_hull_accuracy.item() == 90
