"""Whatever takes two things with origins refuses a mismatch, and names it."""

import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.model_selection import cross_val_score
from transformers import AutoModelForCausalLM, AutoTokenizer

from metaprobe import DirectProbe, InputError, LinearProbe, MetaProbe, embed, probe_layers, steer
from metaprobe.foundation.origins import UnknownOrigin
from tests.tiny import blobs, save_tiny_chat_model

pytestmark = pytest.mark.filterwarnings("error::metaprobe.foundation.origins.UnknownOrigin")

TEXTS = [f"{word} {number}" for number in range(20) for word in ("a cat", "no dog")]
Y, SPANS = np.arange(40) % 2, [(0, 1)] * 40
QUICK = {"probes": "linear", "description_length": False}
USUAL = {"layer": 2, "pooling": "mean"}
UNLIKE = {
    "`pooling` 'last', not 'mean'": {"pooling": "last"},
    "`layer` 1, not 2": {"layer": 1},
    "`site` 'mlp', not 'residual'": {"site": "mlp"},
    "`template` 'so {text}', not None": {"template": "so {text}"},
    "`chat` True, not False": {"chat": True},
    "`spans` 1, not 0": {"spans": SPANS},
    "`pairs` True, not False": {"text_pairs": TEXTS},
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return str(save_tiny_chat_model(tmp_path_factory.mktemp("chat")))


@pytest.fixture(scope="module")
def other_model(tmp_path_factory):
    return str(save_tiny_chat_model(tmp_path_factory.mktemp("other"), intermediate_size=24))


@pytest.fixture(scope="module")
def X(model):
    return embed(TEXTS, model, **USUAL)


@pytest.mark.parametrize("words", [*UNLIKE, "`model`"])
def test_vectors_that_were_made_in_another_way_are_refused(X, model, other_model, words, tmp_path):
    unlike = embed(
        TEXTS, model if words in UNLIKE else other_model, **USUAL | UNLIKE.get(words, {})
    )
    LinearProbe().fit(X, Y).save(tmp_path / "probe")
    DirectProbe().fit(X, Y).save(tmp_path / "geometry")
    for call in (
        LinearProbe.load(tmp_path / "probe").predict,
        DirectProbe.load(tmp_path / "geometry").transform,
        MetaProbe(weights="soft").fit(X, Y).explain,
        probe_layers(X, Y, **QUICK).direction(0, 1).project,
        lambda found: probe_layers(X, Y, tests={"other": (found, Y)}, **QUICK),
        lambda found: probe_layers(X, Y, untrained=found, **QUICK),
    ):
        with pytest.raises(InputError) as error:
            call(unlike)
        assert words in str(error.value)


def test_the_same_vectors_under_another_name_are_accepted(model, tmp_path):
    probe = LinearProbe().fit(X := embed(TEXTS, model, layer=2), Y)
    loaded = {"model": AutoModelForCausalLM.from_pretrained(model)}
    loaded["tokenizer"] = AutoTokenizer.from_pretrained(model)
    moved = shutil.copytree(model, tmp_path / "moved")
    for same in (
        embed(TEXTS, model, layer=2, pooling="last"),
        embed(TEXTS, moved, layer=2),
        embed(TEXTS, layer=2, **loaded),
        probe.embed(TEXTS, **loaded),
    ):
        np.testing.assert_allclose(probe.predict_proba(same), probe.predict_proba(X), atol=1e-3)
    assert cross_val_score(LinearProbe(), X, Y, cv=2).shape == (2,)


def test_the_trained_model_is_no_untrained_control(X, model):
    with pytest.raises(InputError, match="`untrained` False, not True"):
        probe_layers(X, Y, untrained=X)
    probed = probe_layers(X, Y, untrained=embed(TEXTS, model, untrained=True, **USUAL), **QUICK)
    assert "linear, random model" in set(probed.table.method)


def test_changed_vectors_and_those_of_embed_do_not_mix(X):
    changed = X.copy()
    changed /= np.linalg.norm(changed, axis=1, keepdims=True)
    probe = LinearProbe().fit(changed, Y)
    assert probe.score(changed[:10], Y[:10]) > 0.5
    with pytest.raises(InputError, match="not trained on what `embed` gives"):
        probe.embed(TEXTS)
    with pytest.raises(InputError, match="were not what `embed` gives"):
        probe.predict(X)
    with pytest.raises(InputError, match="has been changed since"):
        LinearProbe().fit(X, Y).predict(changed)
    with pytest.warns(UnknownOrigin):
        LinearProbe().fit(X, Y).predict(np.asarray(changed))


def test_a_span_probe_embeds_only_spans(model):
    probe = LinearProbe().fit(X := embed(TEXTS, model, layer=2, spans=SPANS), Y)
    with pytest.raises(InputError, match="trained on spans"):
        probe.embed(TEXTS)
    np.testing.assert_array_equal(probe.predict(probe.embed(TEXTS, spans=SPANS)), probe.predict(X))


@torch.no_grad()
def test_a_direction_steers_its_own_site_layer_and_head(model, other_model):
    loaded, ids = AutoModelForCausalLM.from_pretrained(model), torch.tensor([[5, 6, 7]])

    def logits(*arguments, **options):
        with steer(loaded, *arguments, **options):
            return loaded(ids).logits

    for site, head in (("mlp", None), ("heads", 1)):
        probed = probe_layers(embed(TEXTS, model, layer=[1, 2], site=site), Y, **QUICK)
        direction = probed.direction(0, 1, layer=2, kind="mean", head=head)
        vector = direction.gap * direction.vector
        expected = logits(vector, layer=2, site=site, head=head)
        assert torch.equal(logits(direction), expected)
        assert torch.equal(logits(direction, layer=2), expected)
        assert not torch.equal(logits(direction, layer=1), expected)
    with pytest.raises(InputError, match="Give `layer`"):
        logits(vector)
    loaded = AutoModelForCausalLM.from_pretrained(other_model)
    with pytest.raises(InputError, match="not found in this model"):
        logits(direction)


def test_a_probe_has_its_labels_in_the_order_of_y(random):
    X = random.normal(size=(300, 12))
    for y in (1 * (X > 0), pd.DataFrame(1 * (X > 0), columns=list("lkjihgfedcba"))):
        probe = probe_layers(X, y, target="multilabel").probe()
        assert probe.classes_.tolist() == list(getattr(y, "columns", range(12)))
        assert (probe.predict(X) == np.asarray(y)).mean() > 0.95
        assert probe.score(X, np.asarray(y)) == probe.score(X, y) > 0.6


def test_a_frame_of_targets_is_matched_by_name(random):
    X = random.normal(size=(200, 4))
    y = pd.DataFrame({"north": X[:, 0], "east": 5 * X[:, 1]})
    probe, turned = LinearProbe(target="continuous").fit(X, y), y[["east", "north"]]
    assert probe.score(X, turned) == probe.score(X, y) > 0.99
    with pytest.raises(InputError, match="has the columns"):
        probe.score(X, y.set_axis(["a", "b"], axis=1))
    new = random.normal(size=(50, 4))
    tests = {"turned": (new, pd.DataFrame({"east": 5 * new[:, 1], "north": new[:, 0]}))}
    assert (probe_layers(X, y, target="continuous", tests=tests).verdicts.r2 > 0.99).all()


def test_a_refit_that_is_refused_leaves_the_earlier_fit():
    X, y = blobs(0)
    probe = LinearProbe().fit(X, y)
    expected = probe.predict(X)
    with pytest.raises(InputError, match="one group"):
        probe.fit(X[:, :5], np.array(list("xyz"))[y], groups=np.zeros(len(y)))
    np.testing.assert_array_equal(probe.predict(X), expected)
