"""A study and a notebook give the same numbers."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from metaprobe import (
    DirectProbe,
    embed,
    load_results,
    load_setting,
    probe_layers,
    separability,
    suspect_labels,
)
from tests.studies import Folder
from tests.tiny import save_tiny_model

pytestmark = pytest.mark.slow

MODELS = ("base", "tuned")
CONFIG = {
    "study": "same",
    "seed": 3,
    "tasks": {"words": {"train": "words.csv"}},
    "models": {name: {"source": name, "sentence_pooling": "mean"} for name in MODELS},
    "settings": [
        {"tasks": "words", "models": list(MODELS), "layers": 1, "analyses": "separability"},
        {"tasks": "words", "models": "base", "layers": "0-1", "analyses": ["controls", "audit"]},
    ],
    "controls": {"seeds": 1, "random_model": False},
    "audit": {"threshold": 0.2},
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, random = Folder(tmp_path_factory.mktemp("same"), CONFIG), np.random.default_rng(0)
    labels = np.resize(list("abc"), 150)
    texts = [
        " ".join([random.choice(list("uvwxyz")), *random.choice(list(3 * label + "defg"), 7)])
        + f" {row}"
        for row, label in enumerate(labels)
    ]
    texts[9], labels[[0, 3]] = texts[6], "b"
    pd.DataFrame({"text": texts, "label": labels}).to_csv(folder.path / "words.csv", index=False)
    for seed, name in enumerate(MODELS):
        save_tiny_model(folder.path / name, seed)
    folder.run("--cores", "1")
    X = {
        name: embed(texts, str(folder.path / name), layer="0-1", pooling="mean") for name in MODELS
    }
    probed = probe_layers({"base": X["base"]}, labels, texts=texts, seeds=1, random_state=3)
    train = probed.train_rows
    X = {name: layers[:, train] for name, layers in X.items()}
    return load_results(folder.results), probed, X, labels[train], folder.results


def assert_same(stored, ours):
    assert len(ours)
    pd.testing.assert_frame_equal(stored.drop(columns="task"), ours, check_like=True, atol=1e-4)


def test_separability(study):
    results, _, X, y, _ = study
    found = separability({model: X[model][1] for model in X}, y, layers=[1], random_state=3)
    assert_same(results["separability"], found.table)
    assert_same(results["separability_pairs"], found.pairs)
    assert_same(results["separability_differences"], found.differences)
    assert_same(results["layout_similarity"], found.similarity)
    assert_same(results["moved_pairs"], found.moved)


def test_probes_and_directions(study):
    results, probed, *_, folder = study
    assert_same(results["controls"], probed.table)
    assert_same(results["controls_verdicts"], probed.verdicts)
    scores = results["probe_scores/words/base/1"].query("method == 'linear'")
    setting = load_setting(folder, model="base", layer=1)
    texts = pd.read_parquet(folder / "tasks/words/examples.parquet").text[scores.row]
    shares = setting.predict(texts, method="linear").filter(like="p:")
    np.testing.assert_allclose(shares, expit(scores.filter(like="score:")), atol=1e-3)
    assert_same(results["controls_differences"], probed.differences)
    stored = results["directions/words/base/1"]
    assert set(stored.kind) == {"logistic", "mean", "max_margin"}
    for row in stored.itertuples():
        ours = probed.direction(row.label, row.other_label, 1, row.kind)
        assert [*row.vector, row.offset] == pytest.approx([*ours.vector, ours.offset], abs=1e-4)
    row = results["direction_cosines"].iloc[0]
    ours = probed.cosines(row.label, row.other_label, row.kind)
    assert row.cosine == pytest.approx(ours.iloc[0, 1], abs=1e-4)


def test_suspects_and_support(study):
    results, _, X, y, _ = study
    found = suspect_labels(X["base"][1], y)
    pd.testing.assert_frame_equal(results["suspects/words/base/1"][list(found)], found, atol=1e-4)
    listed = results["suspects"].query("layer == 1")
    assert listed.row.tolist() == found.score[found.score > 0.2].nlargest(len(y)).index.tolist()
    assert listed.origin.iloc[0].endswith(("line 2", "line 5")) and listed.suggested.iloc[0] == "a"
    support = DirectProbe().fit(X["base"][1], y).support("b", "c").set_index("row").weight
    stored = results["support"].query("layer == 1 and pair == 'b and c'").set_index("row").weight
    assert stored.to_dict() == pytest.approx(support.to_dict(), abs=1e-3)
