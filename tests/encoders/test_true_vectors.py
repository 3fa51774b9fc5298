"""A vector is that of plain transformers on the text alone, or of `encode`."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers as tr
from safetensors.torch import load_file, save_file

from metaprobe import InputError, embed
from metaprobe.encoders import huggingface, placement
from metaprobe.encoders.checkpoint import check_size
from metaprobe.encoders.spec import ModelSpec
from tests.tiny import save_sentence_model, save_tiny_chat_model

TEXTS = ["a cat sat", "the dog ran far away from home, and never came back to it", "no"]
CHAT = [{"role": "user", "content": "Is ice hot?"}, {"role": "assistant", "content": "No."}]
SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
BERT = {"vocab_size": 109, "intermediate_size": 8, "initializer_range": 0.2, **SIZES}


@pytest.fixture
def decoder(tmp_path):
    return save_tiny_chat_model(tmp_path / "decoder")


@pytest.fixture
def encoder(tmp_path, tiny_model):
    return shutil.copytree(tiny_model, tmp_path / "encoder")


def plain(folder, texts, position=-1, **options):
    """The last layer at one token of each text, each time from a model that has read no other."""
    tokenizer, found = tr.AutoTokenizer.from_pretrained(folder), []
    for text in texts:
        ids = tokenizer(text, return_tensors="pt", **options).input_ids
        output = tr.AutoModel.from_pretrained(folder)(
            ids, output_hidden_states=True, return_dict=True
        )
        found.append(output.hidden_states[-1][0, position].detach())
    return np.stack(found)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, atol=2e-5)


def edit_json(path, **changes):
    content = json.loads(path.read_text()) | changes
    path.write_text(json.dumps({key: value for key, value in content.items() if value != ...}))


def test_conversations_pass_through_the_models_own_template(decoder):
    tokenizer = tr.AutoTokenizer.from_pretrained(decoder)
    rendered = [
        tokenizer.apply_chat_template(CHAT, tokenize=False, continue_final_message=True),
        tokenizer.apply_chat_template(CHAT[:1], tokenize=False, add_generation_prompt=True),
    ]
    expected = plain(decoder, rendered, add_special_tokens=False)
    assert_close(embed([CHAT, CHAT[:1]], decoder, chat=True), expected)
    (decoder / "chat_template.jinja").unlink()
    (decoder / "chat_template.json").write_text(
        json.dumps({"chat_template": tokenizer.chat_template})
    )
    assert_close(embed([CHAT, CHAT[:1]], decoder), expected)


def test_a_chat_that_is_rendered_already_has_one_start_token(decoder):
    text = "<|endoftext|><|turn|>user\nHello<|end|>\n<|turn|>assistant\n"
    expected = plain(decoder, [text], add_special_tokens=False)
    assert_close(embed([text], decoder, special_tokens=True), expected)
    assert_close(embed([text], decoder), expected)
    with pytest.raises(InputError, match="Remove `chat`"):
        embed([text], decoder, chat=True)


def test_a_template_that_raises_gives_its_own_reason(tmp_path):
    folder = save_tiny_chat_model(tmp_path, chat="{{ raise_exception('Needs a system turn') }}")
    with pytest.raises(InputError, match="Needs a system turn"):
        embed(TEXTS, folder, chat=True)


def test_a_decoder_is_read_before_an_end_token_that_its_tokenizer_appends(decoder):
    expected = plain(decoder, TEXTS)
    tr.AutoTokenizer.from_pretrained(
        decoder, add_bos_token=True, add_eos_token=True
    ).save_pretrained(decoder)
    assert not np.allclose(plain(decoder, TEXTS), expected)
    assert_close(embed(TEXTS, decoder), expected)


LONG_ROPE = {"short_factor": [1.0] * 4, "long_factor": [9.0] * 4, "rope_type": "longrope"}
MOVED_BY_BATCHES = {
    "FNet": lambda: tr.FNetConfig(**BERT),
    "ConvBERT": lambda: tr.ConvBertConfig(embedding_size=16, **BERT),
    "Nyströmformer": lambda: tr.NystromformerConfig(**BERT),
    "BigBird": lambda: tr.BigBirdConfig(block_size=2, num_random_blocks=1, **BERT),
    "LongRoPE": lambda: tr.Phi3Config(
        original_max_position_embeddings=16, rope_parameters=LONG_ROPE, pad_token_id=0, **BERT
    ),
}


@pytest.mark.parametrize("kind", MOVED_BY_BATCHES)
def test_a_vector_does_not_depend_on_its_neighbours(kind, encoder):
    torch.manual_seed(0)
    tr.AutoModel.from_config(MOVED_BY_BATCHES[kind]()).save_pretrained(encoder)
    pooling, position = ("last", -2) if kind == "LongRoPE" else ("first", 0)
    assert_close(embed(TEXTS, encoder, pooling=pooling), plain(encoder, TEXTS, position))


@pytest.mark.parametrize("name", ["query.weight_scale", "distance_embedding.weight"])
def test_a_weight_that_a_block_does_not_use_is_refused(name, encoder):
    weights = load_file(path := encoder / "model.safetensors")
    save_file(weights | {f"encoder.layer.0.attention.self.{name}": torch.ones(1)}, path)
    with pytest.raises(InputError, match=f"in its blocks.*{name}"):
        embed(TEXTS, encoder)


def test_a_config_without_sizes_or_with_tuples_as_outputs_loads(encoder):
    tr.BertModel(tr.BertConfig(**BERT | {"num_hidden_layers": 12})).save_pretrained(encoder)
    edit_json(encoder / "config.json", num_hidden_layers=..., return_dict=False)
    assert_close(embed(TEXTS, encoder), plain(encoder, TEXTS, 0))


def test_a_long_text_is_never_pooled_from_one_window_by_default(encoder, decoder):
    texts = ["a " * 90 + ending for ending in "bc"]
    with pytest.warns(UserWarning, match="windows"):
        first, whole = (embed(texts, encoder, pooling=how) for how in ("first", "auto"))
    assert np.allclose(*first, atol=1e-6) and not np.allclose(*whole, atol=1e-3)
    with pytest.raises(InputError, match=r"only the last window.*`pooling`"):
        embed(texts, decoder, max_length=32)


def test_a_model_with_no_embedding_layer_says_so(encoder):
    tr.MambaModel(
        tr.MambaConfig(vocab_size=109, hidden_size=8, num_hidden_layers=2)
    ).save_pretrained(encoder)
    with pytest.warns(UserWarning, match="layer 0 is the first block's output"):
        embed(TEXTS, encoder, layer=0)


def test_a_prompt_is_left_out_of_the_pooling_if_the_model_says_so(tmp_path):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(str(save_sentence_model(tmp_path, include_prompt=False)))
    expected = model.encode(TEXTS, prompt="topic: ")
    for given in (tmp_path, model):
        assert_close(embed(TEXTS, given, template="topic: {text}"), expected)


def test_a_loaded_model_runs_with_its_hooks_and_is_left_as_it_was(decoder):
    model = tr.AutoModelForCausalLM.from_pretrained(decoder).train()
    own = {"model": model, "tokenizer": tr.AutoTokenizer.from_pretrained(decoder), "layer": 1}
    before = embed(TEXTS, **own)
    assert_close(before, embed(TEXTS, decoder, layer=1))
    model.model.layers[0].register_forward_hook(lambda _module, _inputs, output: output + 1)
    assert_close(embed(TEXTS, **own), before + 1)
    assert all(module.training for module in model.modules())
    with pytest.raises(InputError, match="`tokenizer`"):
        embed(TEXTS, model)


def test_an_untrained_copy_is_seeded_and_leaves_the_weights_alone(encoder):
    model = tr.AutoModel.from_pretrained(encoder)
    model.embeddings.word_embeddings.weight.data.neg_()
    own = {"model": model, "tokenizer": tr.AutoTokenizer.from_pretrained(encoder)}
    trained, untrained = embed(TEXTS, **own), embed(TEXTS, untrained=True, **own)
    assert_close(untrained, embed(TEXTS, encoder, untrained=True))
    assert_close(embed(TEXTS, **own), trained)
    assert not np.allclose(trained, untrained, atol=0.1)


def test_only_the_encoder_of_t5_must_fit(tmp_path, monkeypatch):
    sizes = {"d_model": 4096, "d_ff": 10240, "num_layers": 24, "num_heads": 64}
    tr.T5Config(feed_forward_proj="gated-gelu", **sizes).save_pretrained(tmp_path)
    monkeypatch.setattr(placement, "host_memory", lambda: 10**9)
    with pytest.raises(InputError, match=r"19\.\d GB"):
        check_size(ModelSpec(source=str(tmp_path)), [torch.device("cpu")])


def test_a_failure_of_the_device_is_not_blamed_on_the_model(encoder, monkeypatch):
    def fail(*_):
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    monkeypatch.setattr(huggingface, "Runner", fail)
    with pytest.raises(RuntimeError, match=r"^CUDA error"):
        embed(TEXTS, encoder)
