"""A model gives its own vectors, or is refused."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from metaprobe import InputError, embed
from tests.tiny import rename_weights, save_sentence_model

TEXTS = ["a cat sat", "the dog ran far away", "No"]


@pytest.fixture
def copy(tiny_model, tmp_path):
    return shutil.copytree(tiny_model, tmp_path / "copy")


@pytest.mark.parametrize(
    "rename",
    [
        lambda name: f"_orig_mod.{name}",
        lambda name: f"module.backbone.{name}",
        lambda name: f"model._orig_mod.bert.{name}",
        lambda name: name.replace("encoder.", "encoder._orig_mod."),
        lambda name: None if name.startswith("pooler") else name,
    ],
    ids=["compiled", "wrapped", "both", "partly compiled", "no pooler"],
)
def test_renamed_weights_are_the_ones_that_load(tiny_model, copy, rename):
    found = embed(TEXTS, str(rename_weights(copy, rename)), layer="all")
    np.testing.assert_array_equal(found, embed(TEXTS, str(tiny_model), layer="all"))


@pytest.mark.parametrize(
    ("rename", "message"),
    [
        (lambda name: None if "layer.1.output.dense" in name else name, r"layer\.1\.output\.dense"),
        (lambda name: name.replace("query.", "query.base_layer."), r"self\.query\.bias"),
        (lambda name: name[::-1], "would be left random"),
    ],
    ids=["missing", "adapter's base", "unrelated"],
)
def test_weights_that_would_be_random_are_named(copy, rename, message):
    with pytest.raises(InputError, match=message):
        embed(TEXTS, str(rename_weights(copy, rename)))


def test_an_unmerged_adapter_is_refused(copy):
    weights = {name: w.clone() for name, w in load_file(copy / "model.safetensors").items()}
    weights["encoder.layer.0.attention.self.query.lora_A.default.weight"] = torch.ones(2, 32)
    save_file(weights, copy / "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match=r"lora_A.*merge_and_unload"):
        embed(TEXTS, str(copy))


def test_a_dpr_context_encoder_gives_its_own_vectors(copy):
    sizes = json.loads((copy / "config.json").read_text())
    keys = ["vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads"]
    config = transformers.DPRConfig(intermediate_size=32, **{key: sizes[key] for key in keys})
    model = transformers.DPRContextEncoder(config).eval()
    model.save_pretrained(copy)
    inputs = transformers.BertTokenizer.from_pretrained(copy)(
        TEXTS, padding=True, return_tensors="pt"
    )
    expected = model(**inputs).pooler_output.detach()
    np.testing.assert_allclose(embed(TEXTS, str(copy)), expected, atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"pooling": "max", "dense": None},
        {"pooling": "lasttoken"},
        {"pooling": "weightedmean", "dense": 40},
        {"prompts": {"q": "query: "}, "default_prompt_name": "q", "include_prompt": False},
    ],
    ids=str,
)
def test_a_sentence_model_gives_its_own_embedding(tmp_path, options):
    from sentence_transformers import SentenceTransformer

    folder = str(save_sentence_model(tmp_path, **options))
    expected = SentenceTransformer(folder, device="cpu").encode(TEXTS)
    np.testing.assert_allclose(embed(TEXTS, folder), expected, atol=1e-5)


def test_a_sentence_models_other_layers_get_its_pooling_alone(tmp_path):
    folder = str(save_sentence_model(tmp_path))
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(TEXTS[1], return_tensors="pt")
    model = transformers.AutoModel.from_pretrained(folder)
    states = model(**inputs, output_hidden_states=True).hidden_states[1][0].detach()
    np.testing.assert_allclose(embed(TEXTS, folder, layer=1)[1], states.mean(0), atol=1e-5)
    first = embed(TEXTS, folder, layer=1, pooling="first")
    np.testing.assert_allclose(first[1], states[0], atol=1e-5)
    with pytest.warns(UserWarning, match="last layer 8 wide and the others 32"):
        every = embed(TEXTS, folder, layer="all")
    np.testing.assert_allclose(every[2], np.pad(embed(TEXTS, folder), [(0, 0), (0, 24)]), atol=1e-6)


@pytest.mark.slow
def test_minilm_gives_its_own_embedding():
    from sentence_transformers import SentenceTransformer

    name = "sentence-transformers/all-MiniLM-L6-v2"
    found = embed(TEXTS, name)
    np.testing.assert_allclose(
        found, SentenceTransformer(name, device="cpu").encode(TEXTS), atol=1e-5
    )


def test_a_special_token_in_the_text_gets_one_warning(tiny_model):
    with pytest.warns(UserWarning, match=r"texts\[1\] and 1 more: .*'\[MASK\]'") as caught:
        embed(["plain", "a [MASK] sat", "the [MASK]"], str(tiny_model))
    assert len(caught) == 1
