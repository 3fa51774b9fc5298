"""Whatever `from_pretrained` loads by name, online or offline, loads here too."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import constants
from safetensors.torch import load_file

from metaprobe import InputError, embed
from metaprobe.encoders.fetching import fetch_model
from metaprobe.encoders.spec import ModelSpec
from tests.tiny import save_sentence_model, save_tiny_chat_model, save_tiny_model

TEXTS = ["a cat", "two dogs"]


def in_shards(folder):
    model = transformers.AutoModel.from_pretrained(save_tiny_model(folder))
    (folder / "model.safetensors").unlink()
    model.save_pretrained(folder, max_shard_size="30KB")
    assert len(list(folder.glob("*.safetensors"))) > 1


def in_old_formats(folder):
    """Weights from torch.save, and a vocabulary with no tokenizer.json."""
    torch.save(
        load_file(save_tiny_model(folder) / "model.safetensors"), folder / "pytorch_model.bin"
    )
    vocabulary = json.loads((folder / "tokenizer.json").read_text())["model"]["vocab"]
    (folder / "vocab.txt").write_text("\n".join(sorted(vocabulary, key=vocabulary.get)))
    for name in ("model.safetensors", "tokenizer.json", "tokenizer_config.json"):
        (folder / name).unlink()


@pytest.mark.parametrize(
    "save", [save_tiny_model, in_shards, in_old_formats, save_sentence_model, save_tiny_chat_model]
)
def test_a_mirror_with_no_listing_gives_the_vectors_of_the_folder(save, hub, tmp_path, monkeypatch):
    save(folder := tmp_path / "model")
    hub.publish("lab/model", folder)
    chat = save is save_tiny_chat_model
    expected = embed(TEXTS, str(folder), chat=chat)
    np.testing.assert_array_equal(embed(TEXTS, "lab/model", chat=chat), expected)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    np.testing.assert_array_equal(embed(TEXTS, "lab/model", chat=chat), expected)


def test_one_copy_of_the_weights_is_downloaded_once(hub, tiny_model):
    others = ["pytorch_model.bin", "model.fp16.safetensors", "tf_model.h5", "LICENSE.txt"]
    hub.publish("lab/model", tiny_model, **{name: name for name in others})
    for _ in range(2):
        fetch_model(ModelSpec(source="lab/model"))
    assert sorted(hub.downloaded) == sorted(path.name for path in tiny_model.iterdir())


@pytest.mark.slow
def test_a_model_that_transformers_cached_loads_offline(hub, tiny_model, monkeypatch):
    hub.publish("lab/model", tiny_model, **{"LICENSE.txt": "MIT"})
    program = (
        "from transformers import AutoModel, AutoTokenizer\n"
        "AutoModel.from_pretrained('lab/model'), AutoTokenizer.from_pretrained('lab/model')"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    found = embed(TEXTS, "lab/model", pooling="first")
    np.testing.assert_array_equal(found, embed(TEXTS, str(tiny_model)))
    with pytest.raises(InputError, match="whether lab/model has a sentence-transformers pooling"):
        embed(TEXTS, "lab/model")


@pytest.mark.parametrize("name", ["config.json", "tokenizer_config.json", "model.safetensors"])
def test_a_request_that_fails_gives_its_cause_and_is_made_again(name, hub, tiny_model):
    hub.publish("lab/model", tiny_model)
    hub.failing[name] = 400
    with pytest.raises(InputError, match=rf"(?s)its {name} at revision 'main'.*Bad request"):
        fetch_model(ModelSpec(source="lab/model"))
    hub.failing.clear()
    assert embed(TEXTS, "lab/model").shape == (2, 32)


def test_a_cache_without_the_weights_is_no_model(hub, tiny_model, monkeypatch):
    hub.publish("lab/model", tiny_model)
    hub.failing["model.safetensors"] = 404
    with pytest.raises(InputError, match="has no file of weights"):
        fetch_model(ModelSpec(source="lab/model"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=r"(?s)its file of weights.*OfflineModeIsEnabled"):
        fetch_model(ModelSpec(source="lab/model"))


def test_a_repository_with_no_config_at_its_top_is_refused(hub):
    hub.publish("lab/pipeline", **{"text_encoder/config.json": "{}"})
    with pytest.raises(InputError, match=r"no config.json at the top.*subfolder"):
        embed(TEXTS, "lab/pipeline")


def test_a_gated_model_says_how_to_log_in(hub):
    hub.failing["config.json"], hub.error_code = 403, "GatedRepo"
    with pytest.raises(InputError, match=r"'lab/closed' is a gated model.*hf auth login"):
        embed(TEXTS, "lab/closed")


def test_a_models_own_code_is_fetched_with_its_imports_only_when_trusted(hub, tiny_model):
    config = json.loads((tiny_model / "config.json").read_text())
    config["auto_map"] = {"AutoModel": "own.Model"}
    code = {"own.py": "from .parts import Model\n", "parts.py": "Model = None\n", "train.py": "1"}
    hub.publish("lab/model", tiny_model, **code, **{"config.json": json.dumps(config)})
    for is_trusted, expected in ((False, []), (True, ["own.py", "parts.py"])):
        fetch_model(ModelSpec(source="lab/model", trust_remote_code=is_trusted))
        assert [name for name in hub.downloaded if name in code] == expected


def test_files_that_no_loader_reads_are_no_part_of_a_model(tmp_path):
    spec = ModelSpec(source=str(save_tiny_model(tmp_path)))
    before = spec.local_files
    for name in (".DS_Store", "._config.json", "Thumbs.db", "README.md", "optimizer.pt"):
        (tmp_path / name).write_text("anything")
    assert spec.local_files == before and len(before) == 4


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["EleutherAI/pythia-70m", "distilbert/distilbert-base-uncased-finetuned-sst-2-english"]
)
def test_real_models_load_by_name(name):
    model = transformers.AutoModel.from_pretrained(name, dtype=torch.float32)
    tokens = transformers.AutoTokenizer.from_pretrained(name)(TEXTS[0], return_tensors="pt")
    expected = model(**tokens, output_hidden_states=True).hidden_states[2][0, -1].detach()
    np.testing.assert_allclose(embed(TEXTS, name, layer=2, pooling="last")[0], expected, atol=1e-3)
