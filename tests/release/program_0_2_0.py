"""A user's program, which follows the manual of version 0.2.0 with a tiny model.

Run it in a folder that holds the stored study `results/text`, its data and its `model`.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from metaprobe import (
    ClassifierEnsemble,
    DirectProbe,
    InputError,
    MetaProbe,
    embed,
    geometric_features,
    load_results,
    load_setting,
    probe_layers,
    separability,
    suspect_labels,
)
from metaprobe.cli import main

# The Python guide.
X, y = load_digits(return_X_y=True)
X, y, X_new = X[:200], y[:200], X[200:210]
probe = DirectProbe().fit(X, y)
assert probe.transform(X_new).shape == (10, 10) and not len(probe.conflicts_)
assert {"row", "label", "weight"} <= set(probe.support(3, 8))
plane = probe.direction(3, 8)
assert ((X @ plane.vector + plane.offset)[y == 8] > 0).all()
probe.plot(3, 8).savefig("margin.svg")
probe.plot().savefig("margins.svg")
assert geometric_features(probe, X_new, k=10).values.shape == (10, 10, 60)
ensemble = ClassifierEnsemble(hidden=[(), (16,)], activations=["relu"], epochs=5)
assert ensemble.fit(X, y).predict_proba(X_new).shape == (10, 10)
shipped = MetaProbe(weights="soft").fit(X, y)
assert isinstance(shipped.explain(X_new).reason[0], str)
shipped.save("digits.safetensors")
assert (MetaProbe.load("digits.safetensors").predict(X_new) == shipped.predict(X_new)).all()

# Probing out of domain, and directions.
data, loud = pd.read_csv("pets.csv"), pd.read_csv("loud.csv")
layers, options = [1, 2], {"template": "it is {text}", "pooling": "mean", "precision": "float32"}
X = embed(data.text, "model", layer=layers, **options)
test = {"X": embed(loud.text, "model", layer=layers, **options), "y": loud.label}
probed = probe_layers(
    X,
    data.label,
    groups=data.owner,
    texts=data.text,
    tests={"loud": test | {"groups": loud.owner.astype(str), "texts": loud.text}},
    layers=layers,
    probes="linear",
    description_length=False,
)
linear = probed.table.query("method == 'linear'")
assert linear.pivot(index="test", columns="layer", values="accuracy").shape == (2, 2)
columns = ["test", "layer", "accuracy", "accuracy_low", "accuracy_high", "lead", "lead_low"]
assert len(linear.query("best_layer")[columns]) == 2 and str(probed)
probed.plot().savefig("probes.pdf")
direction = probed.direction("cat", "dog", layer=2, kind="mean")
distances = X[1] @ direction.vector + direction.offset
assert distances[data.label == "dog"].mean() > 0 and direction.gap > 0
assert np.shape(probed.cosines("cat", "dog", against=probed)) == (2, 2)
assert embed(data.text[:2], "model", text_pairs=loud.text[:2]).shape == (2, 32)

# Comparing two models, and finding wrong labels.
found = separability({"mean": X, "first": embed(data.text, "model", layer="1-2")}, data.label)
assert found.table.pivot(index="model", columns="layer", values="score").shape == (2, 2)
changes = found.differences.query("kind == 'models'")
assert len(changes[["layer", "difference", "low", "high", "different"]]) == 2
found.plot().savefig("layers.pdf")
suspects = suspect_labels(X[1], data.label).join(data.text)
assert len(suspects.sort_values("score", ascending=False)) == len(data)

# Reading a study, and applying it to new text.
results = load_results("results/text")
assert {"controls", "separability", "test_matrix", "suspects/pets/small/1"} <= set(results)
setting = load_setting("results/text", "pets")
assert (setting.task, setting.model, setting.layer) == ("pets", "small", 2)
labelled = setting.predict(["the cat of ann"], neighbours=1)
assert {"predicted", "p:cat", "unfamiliar", "nearest_1", "nearest_1_label"} <= set(labelled)
vectors = setting.embed(["the dog of bo"])
assert len(setting.direct_probe.transform(vectors)) == len(setting.metaprobe.explain(vectors)) == 1
tags = load_setting("results/text", "tags").predict(["an saw 3"], spans=[(3, 6)])
assert tags.predicted.tolist() == ["V"]
Path("new.txt").write_text("the cat of ann\nthe dog of bo\n")
main(["predict", "results/text", "new.txt", "--task", "pets", "--layer", "1", "-o", "new.csv"])
assert pd.read_csv("new.csv").method.tolist() == ["linear", "linear"]

try:
    load_setting("results/text")
except InputError as error:
    assert "several settings" in str(error)
else:
    raise AssertionError("load_setting chose between two tasks")
