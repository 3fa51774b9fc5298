"""Tiny models of many kinds, each against plain transformers; and what large ones need."""

import io
import json
import shutil

import numpy as np
import peft
import pytest
import sentencepiece
import torch
import transformers as tr

from metaprobe import InputError, embed
from metaprobe.encoders import placement
from metaprobe.encoders.extraction import load_encoder
from metaprobe.encoders.fetching import fetch_model
from metaprobe.encoders.spec import ModelSpec
from tests.tiny import save_tiny_chat_model

TEXTS = ["a cat sat", "the dog ran far away", "no"]
SIZES = {
    "hidden_size": 16,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "intermediate_size": 8,
}
BERT = {"vocab_size": 109, **SIZES}


def assert_like_plain(folder, encoder, position):
    """Every layer, alone and with the others, at the token that `auto` pools."""
    tokenizer, pooling = (
        tr.AutoTokenizer.from_pretrained(folder),
        {0: "first", -1: "last"}[position],
    )
    with torch.no_grad():
        ids = [tokenizer(text, return_tensors="pt")["input_ids"] for text in TEXTS]
        hidden = [
            encoder.eval()(input_ids=own, output_hidden_states=True).hidden_states for own in ids
        ]
    for layer in range(len(hidden[0])):
        expected = [own[layer][0, position].float() for own in hidden]
        found = embed(TEXTS, str(folder), layer=layer, pooling=pooling)
        np.testing.assert_allclose(found, expected, atol=1e-5)


def encoder_decoder():
    config = tr.EncoderDecoderConfig.from_encoder_decoder_configs(
        tr.BertConfig(**BERT), tr.BertConfig(**BERT | {"num_hidden_layers": 1})
    )
    model = tr.EncoderDecoderModel(config)
    return model, model.encoder


def clip():
    vision = SIZES | {"image_size": 4, "patch_size": 2, "hidden_size": 8, "num_hidden_layers": 1}
    model = tr.CLIPModel(tr.CLIPConfig(text_config=BERT, vision_config=vision))
    return model, model.text_model


def alone(model):
    return model, model


KINDS = {
    "T5EncoderModel": lambda: alone(
        tr.T5EncoderModel(tr.T5Config(vocab_size=109, d_model=16, d_ff=8, d_kv=4, num_layers=3))
    ),
    "OPT-350m": lambda: alone(
        tr.OPTForCausalLM(
            tr.OPTConfig(word_embed_proj_dim=8, do_layer_norm_before=False, ffn_dim=8, **BERT)
        )
    ),
    "CLIP": clip,
    "CLIPTextModel": lambda: alone(tr.CLIPTextModel(tr.CLIPTextConfig(**BERT))),
    "CLIPTextModelWithProjection": lambda: alone(
        tr.CLIPTextModelWithProjection(tr.CLIPTextConfig(**BERT))
    ),
    "EncoderDecoderModel": encoder_decoder,
    "ALBERT": lambda: alone(tr.AlbertModel(tr.AlbertConfig(embedding_size=8, **BERT))),
    "XLNet": lambda: alone(
        tr.XLNetModel(tr.XLNetConfig(vocab_size=109, d_model=16, n_layer=3, n_head=2, d_inner=8))
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_gives_its_own_hidden_states(kind, tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    model, encoder = KINDS[kind]()
    model.save_pretrained(folder)
    assert_like_plain(folder, encoder, -1)


def test_a_narrower_last_layer_keeps_its_width_for_span_pairs(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    KINDS["OPT-350m"]()[0].save_pretrained(folder)
    options = {"model": str(folder), "spans": [[(0, 1), (2, 5)]]}
    with pytest.warns(UserWarning, match="last layer 16 wide and the others 32"):
        every = embed(TEXTS[:1], layer="all", **options)
    np.testing.assert_allclose(every[-1, :, :16], embed(TEXTS[:1], **options), atol=1e-6)


def test_a_tokenizer_that_is_only_a_sentencepiece_model(tmp_path):
    special = {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3, "user_defined_symbols": "[MASK]"}
    names = {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXTS * 9),
        model_writer=(stream := io.BytesIO()),
        vocab_size=22,
        minloglevel=2,
        **special,
        **names,
    )
    (tmp_path / "spm.model").write_bytes(stream.getvalue())
    (tmp_path / "tokenizer_config.json").write_text('{"vocab_type": "spm"}')
    model = tr.DebertaV2Model(tr.DebertaV2Config(relative_attention=True, **BERT))
    model.save_pretrained(tmp_path)
    assert_like_plain(tmp_path, model, 0)
    pieces = sentencepiece.SentencePieceProcessor(model_proto=stream.getvalue()).encode(TEXTS[1])
    expected = model(torch.tensor([[1, *pieces, 2]])).last_hidden_state[:, 0].detach()
    np.testing.assert_allclose(embed(TEXTS[1:2], str(tmp_path)), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            lambda: tr.ViTModel(tr.ViTConfig(image_size=4, patch_size=2, **SIZES)),
            "ViTModel.*text alone",
        ),
        (
            lambda: tr.CanineModel(tr.CanineConfig(num_hash_buckets=600, **SIZES)),
            "CanineModel.*ready vectors",
        ),
    ],
)
def test_what_cannot_work_is_refused_by_name(model, message, tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    model().save_pretrained(folder)
    with pytest.raises(InputError, match=message):
        embed(TEXTS, str(folder))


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
def test_an_adapter_is_merged_into_its_base(kind, config, options, tmp_path):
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


def test_adapters_that_cannot_be_merged_are_refused(tiny_model, tmp_path):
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


def test_the_checkpoints_own_precision_is_used_on_a_cpu(tmp_path):
    folder = save_tiny_chat_model(tmp_path, dtype=torch.bfloat16)
    inputs = tr.AutoTokenizer.from_pretrained(folder)(TEXTS[1], return_tensors="pt")
    model = tr.AutoModel.from_pretrained(folder, dtype=torch.bfloat16)
    expected = model(**inputs).last_hidden_state[:, -1].detach().float()
    found = embed(TEXTS[1:2], str(folder), precision="auto", device="cpu")
    np.testing.assert_array_equal(found, expected)
    assert not np.array_equal(found, embed(TEXTS[1:2], str(folder), device="cpu"))


def test_no_block_runs_after_the_deepest_layer_wanted(tmp_path):
    encoder, ran = load_encoder(ModelSpec(source=str(save_tiny_chat_model(tmp_path))), "cpu"), []
    for number, block in enumerate(encoder.model.layers):
        block.register_forward_hook(lambda *_, number=number: ran.append(number))
    encoder.reader.read({"input_ids": torch.tensor([[5, 6]])}, [0, 2])
    assert ran == [0, 1]


def test_a_model_that_cannot_fit_is_refused_from_its_config_alone(tmp_path):
    sizes = {"hidden_size": 16384, "intermediate_size": 53248, "num_attention_heads": 128}
    tr.LlamaConfig(num_hidden_layers=126, **sizes).save_pretrained(tmp_path)
    weights = 126 * (4 * 16384**2 + 3 * 16384 * 53248) + 32000 * 16384
    with pytest.raises(InputError, match=rf"take {4 * weights / 1e9:.1f} GB in float32.*bfloat16"):
        embed(TEXTS, str(tmp_path))


def test_blocks_are_shared_out_among_gpus_that_are_each_too_small(tmp_path, monkeypatch):
    model = tr.AutoModel.from_pretrained(save_tiny_chat_model(tmp_path))
    size, gpus = placement.weight_bytes(model), [torch.device("cuda", i) for i in (2, 3)]
    monkeypatch.setattr(placement, "_gpu_room", lambda own: {d.index: int(0.8 * size) for d in own})
    placement.require_room("it", model, gpus)
    found = placement.device_map(model, gpus)
    assert set(found.values()) == {2, 3} and not [part for part in found if part.count(".") > 1]
    with pytest.raises(InputError, match=r"1 GPU\(s\). Give it more GPUs"):
        placement.require_room("it", model, gpus[:1])


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="there are not two CUDA devices")
def test_a_model_on_two_gpus_agrees_with_the_cpu(tmp_path, monkeypatch):
    folder = str(save_tiny_chat_model(tmp_path))
    size = placement.weight_bytes(tr.AutoModel.from_pretrained(folder))
    expected = embed(TEXTS, folder, layer="all", device="cpu")
    monkeypatch.setattr(placement, "_gpu_room", lambda own: {d.index: int(0.8 * size) for d in own})
    np.testing.assert_allclose(embed(TEXTS, folder, layer="all"), expected, atol=1e-3)
