"""Tiny models of many kinds, each against plain transformers; and what large ones need."""

import io
import shutil

import numpy as np
import pytest
import sentencepiece
import torch
import transformers as tr

from metaprobe import InputError, embed
from metaprobe.encoders.loading import load_encoder
from metaprobe.encoders.sites import Site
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
    """Every layer at one token. A decoder is read before the end token that is appended."""
    tokenizer, pooling = (
        tr.AutoTokenizer.from_pretrained(folder),
        "last" if position else "first",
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
    assert_like_plain(folder, encoder, -2 if kind == "OPT-350m" else -1)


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
    encoder.runner.read({"input_ids": torch.tensor([[5, 6]])}, [Site("residual", 2)])
    assert ran == [0, 1]
