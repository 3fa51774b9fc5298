"""A user's program, written against the first release. It uses every public name.

Run it in a folder that holds the stored study `results/sound` and its `model`.
"""

import numpy as np

import metaprobe
from metaprobe import (
    ClassifierEnsemble,
    DirectProbe,
    InputError,
    MetaProbe,
    embed,
    geometric_features,
    load_results,
)

assert isinstance(metaprobe.__version__, str)
X = np.array([[0.0, 0], [1, 0], [0, 1], [4, 0], [5, 0], [4, 1]])
y = np.array(["a", "a", "a", "b", "b", "b"])
X_new = np.array([[-1.0, 0], [6, 0]])

probe = DirectProbe(solver="wolfe", n_jobs=1, max_memory_gb=8, max_overlapping=1000).fit(X, y)
assert probe.classes_.tolist() == probe.cluster_classes_.tolist() == ["a", "b"]
assert probe.cluster_ids_.tolist() == [0, 0, 0, 1, 1, 1]
assert probe.conflicts_.tolist() == [] and probe.n_features_in_ == 2
assert np.allclose(probe.cluster_distances_, [[0, 3], [3, 0]])
assert np.allclose(probe.transform(X_new), [[1, 5], [5, 1]])
assert probe.fit_transform(X, y).shape == (6, 2) and len(probe.get_feature_names_out()) == 2
assert probe.verify() == {"hyperplanes": 1, "common_points": 0}

features = geometric_features(probe=probe, X=X_new, k=2)
assert features.values.shape == (2, 2, len(features.names)) == (2, 2, 20) and len(features[:1]) == 1
assert features.clusters.tolist() == features.labels.tolist() == [[0, 1], [1, 0]]
assert np.allclose(features.distances, [[1, 5], [1, 5]])
assert np.allclose(features.label_distances, [[1, 5], [5, 1]])
assert features.centroid_distances.shape == (2, 2) and features.positions.shape == (2, 2, 2)

ensemble = ClassifierEnsemble(
    grid="reduced",
    hidden=[(), (8,)],
    activations=["tanh"],
    seeds=1,
    epochs=60,
    batch_size=4,
    learning_rate=0.05,
    device="cpu",
    random_state=0,
).fit(X, y)
assert ensemble.architectures_ == ["linear", "8-tanh"]
assert ensemble.predict_proba(X_new).tolist() == [[1, 0], [0, 1]]

learned = MetaProbe(
    weights=None,
    variant="paper",
    k=2,
    n_points=50,
    ensemble=ensemble,
    optimizer="lbfgs",
    penalty=1e-3,
    probe=DirectProbe(n_jobs=1),
    random_state=0,
).fit(X, y)
assert list(learned.weights_) == features.names and isinstance(learned.probe_, DirectProbe)
shipped = MetaProbe(weights="universal").fit(X, y)
from_a_study = MetaProbe(weights="results/sound/transfer/robust.json").fit(X, y)
assert np.allclose(from_a_study.predict_proba(X_new).sum(axis=1), 1)
columns = {"predicted", "runner_up", "entropy", "confusable", "nearest_clusters", "p:a", "p:b"}
assert columns | {"contribution:margin_loss"} <= set(shipped.explain(X_new))

for estimator in (probe, ensemble, learned, shipped):
    estimator.save("saved.safetensors")
    again = type(estimator).load("saved.safetensors")
    assert again.predict(X_new).tolist() == ["a", "b"] and again.score(X, y) == 1

texts = ["a cat sat", "the dog ran"]
assert embed(texts, "model").shape == (2, 32)
options = {"pooling": "mean", "revision": None, "device": "cpu"}
assert embed(texts=texts, model="model", layer="all", **options).shape == (3, 2, 32)
assert embed(texts, "model", spans=[(2, 5), (4, 7)], layer=[0, 2]).shape == (2, 2, 32)

results = load_results(folder="results/sound")
assert len(results["geometry"]) == 3 and "explanations/own/small/2" in results

try:
    load_results("nowhere")
except InputError as error:
    assert isinstance(error, ValueError)
else:
    raise AssertionError("load_results accepted a folder with no study")
