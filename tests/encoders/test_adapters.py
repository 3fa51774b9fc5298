"""PEFT adapters give the vectors of the tuned model."""

import json

import numpy as np
import peft
import pytest
import torch
import transformers as tr

from metaprobe import InputError, embed
from metaprobe.encoders.fetching import fetch_model
from metaprobe.encoders.spec import ModelSpec
from tests.tiny import save_tiny_chat_model

TEXTS = ["a cat sat", "the dog ran far away", "no"]


def lora(**options):
    return peft.LoraConfig(r=2, init_lora_weights=False, **options)


@pytest.mark.parametrize(
    ("kind", "config", "options"),
    [
        (tr.AutoModelForCausalLM, lora(task_type="CAUSAL_LM"), {}),
        (tr.AutoModelForCausalLM, lora(target_modules="all-linear", use_dora=True), {}),
        (tr.AutoModel, lora(task_type="FEATURE_EXTRACTION"), {}),
        (tr.AutoModelForSequenceClassification, lora(task_type="SEQ_CLS"), {"num_labels": 5}),
        (
            tr.AutoModelForCausalLM,
            peft.IA3Config(task_type="CAUSAL_LM", init_ia3_weights=False),
            {},
        ),
    ],
    ids=["causal", "no task", "bare", "classifier", "IA3"],
)
def test_an_adapter_gives_the_tuned_models_vectors(kind, config, options, tmp_path):
    base = save_tiny_chat_model(tmp_path / "base")
    tuned = peft.get_peft_model(kind.from_pretrained(base, **options), config).eval()
    tuned.save_pretrained(tmp_path / "adapter")
    inputs = tr.AutoTokenizer.from_pretrained(base)(TEXTS[1], return_tensors="pt")
    expected = tuned(**inputs, output_hidden_states=True).hidden_states[-1][:, -1].detach()
    found = embed(TEXTS[1:2], str(tmp_path / "adapter"))
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert not np.allclose(found, embed(TEXTS[1:2], str(base)), atol=0.01)


def test_an_adapter_with_added_tokens_brings_its_tokenizer_and_embeddings(tiny_model, tmp_path):
    tokenizer = tr.AutoTokenizer.from_pretrained(tiny_model)
    tokenizer.add_tokens(["<e1>"], special_tokens=True)
    model = tr.AutoModelForSequenceClassification.from_pretrained(tiny_model, num_labels=3)
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    tuned = peft.get_peft_model(model, lora(task_type="SEQ_CLS")).eval()
    tuned.save_pretrained(tmp_path, save_embedding_layers=True)
    tokenizer.save_pretrained(tmp_path)
    output = tuned(**tokenizer("a <e1> b", return_tensors="pt"), output_hidden_states=True)
    found = embed(["a <e1> b"], str(tmp_path), special_tokens=True)
    np.testing.assert_allclose(found, output.hidden_states[-1][:, 0].detach(), atol=1e-4)


def test_adapters_that_cannot_be_applied_are_refused(tiny_model, tmp_path):
    base, adapter = save_tiny_chat_model(tmp_path / "base"), tmp_path / "adapter"

    def save(config, **changes):
        peft.get_peft_model(tr.AutoModelForCausalLM.from_pretrained(base), config).save_pretrained(
            adapter
        )
        path = adapter / "adapter_config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))
        return str(adapter)

    with pytest.raises(InputError, match="PROMPT_TUNING"):
        embed(TEXTS, save(peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)))
    with pytest.raises(InputError, match=r"does not fit a LlamaModel"):
        embed(TEXTS, save(lora(task_type="CAUSAL_LM"), task_type="FEATURE_EXTRACTION"))
    with pytest.raises(InputError, match=r"'/gone/model'.*`base`"):
        embed(TEXTS, save(lora(task_type="CAUSAL_LM"), base_model_name_or_path="/gone/model"))
    assert fetch_model(ModelSpec(source=str(adapter), base=str(base)))["base"] == str(base)


@pytest.mark.filterwarnings("ignore:.*(tie|embedding)")
@pytest.mark.parametrize(
    ("options", "dtype"),
    [
        ({"target_modules": ["lm_head", "q_proj"]}, torch.float32),
        ({"trainable_token_indices": [65, 66]}, torch.float32),
        ({"lora_alpha": 0.01}, torch.bfloat16),
    ],
    ids=["tied head", "trainable tokens", "small update"],
)
def test_an_adapter_is_not_merged(options, dtype, tmp_path):
    base = save_tiny_chat_model(tmp_path / "base", dtype=dtype, tie_word_embeddings=True)
    model = tr.AutoModelForCausalLM.from_pretrained(base, dtype=dtype)
    tuned = peft.get_peft_model(model, lora(task_type="CAUSAL_LM", **options)).eval()
    tuned.save_pretrained(tmp_path / "adapter")
    tokenizer = tr.AutoTokenizer.from_pretrained(base)
    output = tuned(**tokenizer(TEXTS[1], return_tensors="pt"), output_hidden_states=True)
    expected = output.hidden_states[-1][:, -1].detach().float()
    stored = embed(TEXTS[1:2], tmp_path / "adapter", precision="auto", device="cpu")
    np.testing.assert_allclose(stored, expected, atol=1e-5)
    np.testing.assert_allclose(embed(TEXTS[1:2], tuned, tokenizer=tokenizer), expected, atol=1e-5)
