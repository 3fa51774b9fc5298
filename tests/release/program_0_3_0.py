"""A user's program, which follows the manual of version 0.3.0 with a tiny model.

Run it in a folder that holds the stored study `results/sites`, its data and its `model`.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from transformers import AutoModelForCausalLM, AutoTokenizer

from metaprobe import (
    ClassifierEnsemble,
    DirectProbe,
    InputError,
    LinearProbe,
    MetaProbe,
    embed,
    geometric_features,
    intervene,
    load_results,
    load_setting,
    probe_layers,
    separability,
    steer,
    suspect_labels,
)
from metaprobe.cli import main

data = pd.read_csv("letters.csv")
texts, y = data.text, data.label

# Probes and verdicts.
X = embed(texts, "model", layer=[1, 2])
untrained = embed(texts, "model", layer=[1, 2], untrained=True)
probed = probe_layers(X, y, texts=texts, untrained=untrained, seeds=1, test_fraction=0.35)
assert probed.verdicts.verdict.tolist() == ["yes"] and set(probed.table.layer) == {1, 2}
assert {"linear", "mlp", "linear, random model", "lexical"} <= set(probed.table.method)
assert {"row", "score:1", "correct", "memorised"} <= set(probed.scores)
assert {"auroc", "unseen_auroc", "recall_at_fpr", "best_layer"} <= set(probed.table)
assert {"difference", "different", "verdict"} <= set(probed.differences)
assert probed.findings[0].startswith("Yes") and "represented?" in str(probed)
quick = {"probes": "linear", "description_length": False}
assert set(probe_layers(X.copy(), y, layers=[1, 2], **quick).table.layer) == {1, 2}
assert set(probe_layers(X, y, layers=range(2), **quick).table.layer) == {0, 1}
direction = probed.direction(0, 1, layer=1, kind="mean")
assert (X[0] @ direction.vector + direction.offset)[y == 1].mean() > 0
assert probed.cosines(0, 1).loc[("model", 1), ("model", 1)] > 0.99
assert probed.probe(layer=2).score(X[1], y) > 0.9

# Numbers and several labels.
noise = np.random.default_rng(0).normal(size=(2, 300, 8))
numbers = probe_layers(noise, noise[1, :, :2], target="continuous")
numbers.plot_predictions()
assert numbers.verdicts.label.tolist() == ["y0", "y1", "(mean)"]
assert (numbers.verdicts.r2 > 0.9).all() and (numbers.verdicts.spearman > 0.9).all()
tags = [["a"] * int(a > 0) + ["b"] * int(b > 0) for a, b in noise[1, :, :2]]
assert set(probe_layers(noise, tags, target="multilabel").verdicts.verdict) == {"yes"}

# Sites.
heads = embed(texts, "model", site="heads", layer="all")
by_head = probe_layers(heads, y, **quick)
assert set(by_head.table["head"]) == set(separability(heads, y).table["head"]) == {0, 1}
assert by_head.probe(layer=1, head=0).score(heads[1, :, 0], y) > 0.9

# Monitors.
LinearProbe().fit(embed(texts, "model", layer=1, pooling="mean"), y).save("monitor.safetensors")
probe = LinearProbe.load("monitor.safetensors")
threshold = probe.threshold(fpr=0.1)
assert (probe.decision_function(probe.embed(["x b"])) > threshold).tolist() == [True]
assert threshold.fpr_low < 0.1 < threshold.fpr_high and probe.coef_.shape == (1, 32)
assert (probe.origin_["layer"], probe.origin_["pooling"]) == (1, "mean")
tokens = embed(texts, "model", layer=1, pooling="none")
assert len(probe.highlight(tokens[:3]).table) == 9 and "<html" in probe.highlight(tokens).to_html()
assert LinearProbe().fit(tokens, y).pooling_ in ("mean", "max")
stored = LinearProbe.load("results/sites/settings/letters/small/1/linear_probe.safetensors")
assert stored.predict(stored.embed(["x b"], model="model")).tolist() == ["1"]
assert stored.predict(embed(["x a"], "model", layer=1)).tolist() == ["0"]

# Interventions and steering.
used = intervene(texts, y, "model", {0: ".", 1: "!"}, layer=[0, 1], test_fraction=0.35)
assert used.table.verdict.tolist() == ["yes"] * 5 and used.table.layer.isna().sum() == 1
assert {"site", "head", "edit", "shift", "share", "flipped"} <= set(used.table)
assert used.asked.method.tolist() == ["asked", "linear"] and used.plot().axes
model, tokenizer = (
    AutoModelForCausalLM.from_pretrained("model"),
    AutoTokenizer.from_pretrained("model"),
)
found = probe_layers(embed(texts, model, tokenizer=tokenizer, layer=1), y, probes="linear")
with steer(model, found.direction(0, 1, kind="mean"), layer=1, strength=2):
    logits = model(**tokenizer("x a", return_tensors="pt")).logits[0, -1]
stop, exclamation = logits[tokenizer.convert_tokens_to_ids([".", "!"])]
assert exclamation > stop

# The geometry and the estimators.
images, digits = load_digits(return_X_y=True)
geometry = DirectProbe().fit(images[:100], digits[:100])
assert len(geometric_features(geometry, images[100:103], k=10)) == 3
ensemble = ClassifierEnsemble(hidden=[()], epochs=5).fit(X[0], y)
assert ensemble.predict_proba(X[0][:3]).shape == (3, 2)
assert len(MetaProbe(weights="soft").fit(X[0], y).explain(X[0][:3], labels=(0, 1))) == 3
assert len(suspect_labels(X[0], y)) == len(data)

# Reading a study, and applying it.
results = load_results("results/sites")
assert {"interventions", "asked", "controls_verdicts", "probe_scores/letters/small/1"} <= set(
    results
)
assert set(results["interventions"].query("site == 'heads'")["head"]) == {0, 1}
assert {"before", "after", "edit"} <= set(results["shifts/letters/small+heads/1"])
assert "used?" in str(results)
setting = load_setting("results/sites", "letters", "small+mlp")
assert setting.predict(["x b"]).predicted.tolist() == ["1"]
assert setting.linear_probe.predict(setting.embed(["x a"])).tolist() == ["0"]
assert "predicted:amount" in load_setting("results/sites", "amounts").predict(["x b"])
Path("new.txt").write_text("x a\nx b\n")
choice = ["--task", "letters", "--model", "small", "--layer", "1"]
main(["predict", "results/sites", "new.txt", *choice, "--output", "page.html"])
assert "<html" in Path("page.html").read_text()

try:
    probe.predict(embed(texts, "model", layer=2, pooling="mean"))
except InputError as error:
    assert "layer" in str(error)
else:
    raise AssertionError("a probe scored another layer's vectors")
