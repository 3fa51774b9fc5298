"""A tiny random model of every text architecture, against plain transformers."""

import re
import shutil
from collections import Counter

import numpy as np
import pytest
import torch
import transformers as tr
from transformers.models.auto import modeling_auto

from metaprobe import InputError, embed
from metaprobe.encoders.prefix_sharing import PrefixSharing
from tests.studies import ROOT
from tests.tiny import save_tiny_decoder

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

TEXTS = ["a cat sat", "the dog ran far away from its home", "no", "so"]
TEXTS += [f"the dog ran far away from {place}" for place in ("it", "us", "a cat", "here", "them")]
TASKS = (
    "CAUSAL_LM",
    "MASKED_LM",
    "SEQ_TO_SEQ_CAUSAL_LM",
    "SEQUENCE_CLASSIFICATION",
    "TEXT_ENCODING",
)
KINDS = sorted(
    {kind for task in TASKS for kind in getattr(modeling_auto, f"MODEL_FOR_{task}_MAPPING_NAMES")}
    & set(modeling_auto.MODEL_MAPPING_NAMES)
)
# We refuse these although transformers runs them. It cannot run the others that we refuse.
NO_VECTOR_FOR_EACH_TOKEN = {
    "blt",
    "gemma3n_text",
    "canine",
    "deepseek_v4",
    "fsmt",
    "funnel",
    "hy_v4",
    "mllama",
    "pegasus_x",
}
DEPTH, MOST_WEIGHTS = 4, 90e6
# The small value of each size in a config, by the pattern of its name.
SIZES = {
    r"(num|n)_(\w+_)?experts_per_tok(en)?|(moe_)?top_?k(_experts)?|moe_k": 2,
    r"(n|num|topk)_groups?": 1,
    r"(\w+_)?(num|n)_(routed_|local_)?experts": 4,
    r"(num|n)_(hidden_|encoder_|decoder_)?layers?|(en|de)coder_layers|depth": DEPTH,
    r"(\w+_)?(num|n)_(\w+_)?heads?|(en|de)coder_attention_heads": 4,
    r"(\w+_)?head_dim|d_head|d_kv|head_size|dim_head|kv_channels|rotary_dim": 8,
    r"\w*intermediate_size\w*|\w*ffn_(dim|hidden_size)|d_ff|dff|d_inner|n_inner|hidden_dim": 64,
    r"(\w+_)?hidden_size\w*|d_model|n_embd|dim|lru_width|true_hidden_size": 32,
    r"(\w+_)?emb(ed|edding)?_(proj_)?(dim|size)|intra_bottleneck_size": 32,
    r"\w+_lora_rank": 16,
    r"(mamba_)?(d_state|state_size|chunk_size)": 8,
}

# What some architectures need besides, so that their small sizes fit together.
LAYOUT = {"hidden_size": 48, "coordinate_size": 8, "shape_size": 8}
PARTICULAR = {
    "bailing_hybrid": {"num_expert_group": 1, "layer_group_size": 2},
    "blt": {"encoder_hash_byte_group_vocab": 50},
    "dots3_note_vision_encoder": {"adapter_in_dim": 32},
    "esm": {"pad_token_id": 0},
    "falcon_h1": {"mamba_d_ssm": 64},
    "gemma3n_text": {"num_kv_shared_layers": 0},
    "kolibri1_1": {"head_dim": 16, "index_head_dim": 16, "index_layers": [], "index_num_heads": 1},
    "layoutlmv3": LAYOUT,
    "lilt": {"hidden_size": 48},
    "mamba2": {"head_dim": 16},
    "mimo_v2_flash": {"num_key_value_heads": 2},
    "mistral4": {"head_dim": 16},
    "neomme": {"layer_types": ["full_attention"] * DEPTH, "head_dim": 16},
    "perceiver": {"d_latents": 32},
    "reformer": {"axial_pos_embds_dim": [16, 16]},
    "vibevoice_acoustic_tokenizer_encoder": {"num_filters": 1},
    "zamba": {
        "layers_block_type": ["mamba", "hybrid"] * 2,
        "attention_hidden_size": 64,
        "attention_head_dim": 16,
    },
}


def small_settings(config):
    """Those that make a default config tiny, and leave it the same in every other way."""
    settings, depth = {}, getattr(config, "num_hidden_layers", None)
    for name, value in config.to_dict().items():
        size = next((size for key, size in SIZES.items() if re.fullmatch(key, name)), None)
        if isinstance(part := vars(config).get(name), tr.PreTrainedConfig):
            settings[name] = {"model_type": part.model_type} | small_settings(part)
        elif type(value) is int and name.endswith(("token_id", "token_index")) and value > 108:
            settings[name] = 258
        elif "vocab_size" in name and not isinstance(value, list | tuple):
            settings[name] = 260
        elif type(value) is int and size:
            settings[name] = min(size, value)
        elif value is None and size and re.search("^head_dim|experts|key_value_heads", name):
            settings[name] = size
        elif isinstance(value, list | tuple) and len(value) == depth:
            settings[name] = value[:DEPTH]
    settings.pop("qk_head_dim", None)  # it is the sum of two others
    if "mamba_n_heads" in settings:
        settings["mamba_d_head"] = 16
    return settings | PARTICULAR.get(config.model_type, {})


def tiny_model_of(kind):
    """It is None if transformers cannot build one from the default config at this size."""
    try:
        default = tr.AutoConfig.for_model(kind)
        config = type(default)(**small_settings(default))
        with torch.device("meta"):
            if tr.AutoModel.from_config(config).num_parameters() > MOST_WEIGHTS:
                return None
        torch.manual_seed(0)
        return tr.AutoModel.from_config(config, dtype=torch.float32).eval()
    except Exception:
        return None


@torch.no_grad()
def plain_states(model, tokenizer, text):
    """Each layer's (tokens, width)."""
    encoder = model.get_encoder() if model.config.is_encoder_decoder else model
    ids = tokenizer(text, return_tensors="pt").input_ids
    inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    output = encoder(**inputs, output_hidden_states=True, return_dict=True)
    return [states[0] for states in output.hidden_states]


def outcome(kind, folder):
    if (model := tiny_model_of(kind)) is None:
        return "not built"
    model.config.use_cache = model.config.get_text_config().use_cache = False
    if kind.startswith("qwen"):  # transformers gives these its own class of tokenizer
        save_tiny_decoder(folder)
    model.save_pretrained(folder)
    tokenizer = tr.AutoTokenizer.from_pretrained(folder)
    # The last piece of each text is a word of its own, which padding would follow.
    texts = [f"{text} x" for text in TEXTS]
    spans = [(len(text) - 1, len(text)) for text in texts]
    try:
        together = embed(texts, folder, spans=spans, layer="all")
    except InputError as error:
        assert str(folder) in str(error), kind
        if kind not in NO_VECTOR_FOR_EACH_TOKEN:
            with pytest.raises(Exception):  # noqa: B017
                plain_states(model, tokenizer, texts[1])
        return "refused"
    alone = embed(texts[:1], folder, spans=spans[:1], layer="all")
    for row, text in enumerate(texts):
        for layer, states in enumerate(plain_states(model, tokenizer, text)):
            expected = states[tokenizer(text).char_to_token(len(text) - 1)].numpy()
            for found in (together, alone)[: 1 if row else 2]:
                error = np.linalg.norm(found[layer, row, : len(expected)] - expected)
                assert error <= 1e-4 * np.linalg.norm(expected), (kind, text, layer)
    return "equal"


@pytest.fixture
def shared(monkeypatch):
    """The sequences whose states came from a tree of shared beginnings."""
    found, run = [], PrefixSharing.run

    def recording(*arguments):
        for computed in run(*arguments):
            found.append(computed.number)
            yield computed

    monkeypatch.setattr(PrefixSharing, "run", recording)
    return found


def test_every_architecture_equals_plain_transformers_or_is_refused_by_name(
    tiny_model, tmp_path, shared
):
    counts = Counter()
    for kind in KINDS:
        folder = shutil.copytree(tiny_model, tmp_path / kind)
        counts[outcome(kind, folder)] += 1
        counts["shared"] += len(shared) == len(TEXTS)
        shared.clear()
        shutil.rmtree(folder)
    manual = " ".join((ROOT / "docs/models.md").read_text().split())
    assert f"{counts['equal']} equal plain transformers" in manual
    assert f"{counts['refused']} are refused" in manual
    assert f"{counts['shared']} share beginnings" in manual
