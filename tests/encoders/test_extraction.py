import json
from functools import cache

import numpy as np
import pytest
import torch

from metaprobe import InputError, embed
from metaprobe.data.dataset import Dataset
from metaprobe.data.example import Example, Sentence
from metaprobe.data.prompts import Prompt
from metaprobe.encoders.alignment import windows
from metaprobe.encoders.base import Batcher
from metaprobe.encoders.extraction import extract
from metaprobe.encoders.fetching import fetch_model
from metaprobe.encoders.loading import load_encoder
from metaprobe.encoders.pooling import pool_subwords, pool_words
from metaprobe.encoders.spec import MODELS, ModelSpec, select_layers
from tests.tiny import save_tiny_model


@cache
def encoder_for(source, seed=None):
    spec = ModelSpec(**MODELS.get(source, {"source": str(source)}))
    return load_encoder(spec.model_copy(update=fetch_model(spec)), "cpu", seed)


def vectors_of(encoder, examples, pooling="auto"):
    out = np.empty((len(examples), encoder.width * max(1, len(examples[0].targets))), np.float32)
    return out, extract(
        encoder, Dataset.from_examples("span", examples), {(pooling, encoder.depth): out}
    )


def example(words, *targets):
    return Example(Sentence.from_words(words), targets, "x", "here")


@pytest.fixture(
    params=[
        "tiny",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in ("distilbert", "roberta-base", "gpt2", "google-t5/t5-small")
        ),
    ]
)
def encoder(request, tiny_model):
    return encoder_for(tiny_model if request.param == "tiny" else request.param)


def test_words_get_their_own_pieces_in_context(encoder):
    sentence = Sentence.from_text("The well-known  cat sat 🙂 on the cat")
    pieces = encoder.tokenize(Prompt().fill(sentence, {}))
    ids = [token.id for token in pieces.tokens]
    assert ids == encoder.tokenizer(sentence.text, add_special_tokens=False)["input_ids"]
    for (start, end), positions in zip(sentence.words, pieces.of_word, strict=True):
        own = [ids[position] for position in positions]
        decoded = encoder.tokenizer.decode(own).replace(" ", "").lower()
        assert decoded == sentence.text[start:end].lower() or encoder.tokenizing.unknown in own
    if "Ġsat" in encoder.tokenizer.get_vocab():
        assert ids[pieces.of_word[3][0]] == encoder.tokenizer.convert_tokens_to_ids("Ġsat")


def test_text_that_looks_like_a_special_token_is_text(encoder):
    special = set(encoder.tokenizer.all_special_ids) - {encoder.tokenizer.unk_token_id}
    sentence = Sentence.from_words(["[SEP]", "<s>", "<|endoftext|>"])
    ids = [token.id for token in encoder.tokenize(Prompt().fill(sentence, {})).tokens]
    assert not special & set(ids) and len(ids) > 8


def test_a_batch_equals_single_runs(encoder):
    examples = [example(["hi"]), example(["a", "much", "longer", "one", "than", "that"] * 2)]
    for pooling in ("auto", "mean"):
        singles = np.vstack([vectors_of(encoder, [one], pooling)[0] for one in examples])
        np.testing.assert_allclose(vectors_of(encoder, examples, pooling)[0], singles, atol=1e-3)


def test_default_pooling_and_length_limit(encoder):
    expected = {"bert": ("first", 64), "gpt2": ("last", 1024), "t5": ("mean", 512)}
    found = encoder.default_pooling, encoder.limit
    assert found == expected.get(encoder.model.config.model_type, ("first", 512))


def test_a_target_beyond_the_limit_gets_a_window_and_a_note(encoder):
    words = ["a"] * (encoder.limit + 20) + ["b", "c"]
    target = (len(words) - 2, len(words) - 1)
    near, notes = vectors_of(encoder, [example(words, target)])
    changed, _ = vectors_of(encoder, [example([*words[:-2], "z", "c"], target)])
    assert [note.kind for note in notes] == ["windowed"] and not np.allclose(
        near, changed, atol=1e-2
    )


def test_units_against_the_models_own_output(tiny_model):
    from transformers import AutoModel

    encoder, words = encoder_for(tiny_model), ["ab", "c", "ab", "def"]
    inputs = encoder.tokenizer(" ".join(words), return_tensors="pt")
    states = AutoModel.from_pretrained(tiny_model)(**inputs).last_hidden_state[0].detach().numpy()
    by_word = np.array([states[a:b].mean(axis=0) for a, b in ((1, 3), (3, 4), (4, 6), (6, 9))])
    for targets, expected in (
        ((), states[0]),
        (((2, 3),), by_word[2]),  # the second "ab", not the first
        (((1, 4),), by_word[1:].mean(axis=0)),
        (((3, 4), (0, 2)), np.r_[by_word[3], by_word[:2].mean(axis=0)]),
    ):
        np.testing.assert_allclose(
            vectors_of(encoder, [example(words, *targets)])[0][0], expected, atol=1e-5
        )


@pytest.mark.parametrize("erased", ["\u200b", "\u00ad"])
def test_a_word_with_no_pieces_becomes_the_unknown_token(tiny_model, erased):
    encoder = encoder_for(tiny_model)
    for position in range(3):
        words, unknown = ["a", "b"], ["a", "b"]
        words.insert(position, erased)
        unknown.insert(position, "ж")
        spans = [(i, i + 1) for i in range(3)]
        vectors, notes = vectors_of(encoder, [example(words, span) for span in spans])
        assert np.array_equal(vectors, vectors_of(encoder, [example(unknown, s) for s in spans])[0])
        assert [note.kind for note in notes] == ["replaced"]


@pytest.mark.parametrize("length", [1, 16, 17, 31, 200])
def test_windows_keep_each_piece_once_with_context(length):
    kept = []
    for window in windows(length, 16):
        seen = range(length)[window.seen]
        assert len(seen) == min(length, 16)
        assert all(
            seen[0] <= max(0, p - 4) and seen[-1] >= min(length - 1, p + 4)
            for p in seen[window.kept]
        )
        kept += seen[window.kept]
    assert kept == list(range(length))


def test_running_out_of_memory_halves_the_batch():
    sizes = []

    def forward(batch):
        sizes.append(len(batch))
        if len(batch) > 3:
            raise torch.OutOfMemoryError
        return [item[0] for item in batch]

    assert list(Batcher(torch.device("cpu")).run(forward, [[i] * 10 for i in range(12)])) == list(
        range(12)
    )
    assert sizes == [12, 6, 3, 3, 3, 3]


def test_poolings(random):
    pieces = torch.tensor([[[1.0], [5], [3], [2]]])
    pooled = {
        how: pool_subwords(pieces, [[0, 1, 2], [3]], how)[0, 0].item()
        for how in ("mean", "first", "last", "max")
    }
    assert pooled == {"mean": 3, "first": 1, "last": 3, "max": 5}
    for scale in (0.01, 100):
        words = scale * random.normal(size=(1, 100, 50))
        exact = words.prod(axis=1)
        pooled = pool_words(torch.tensor(words, dtype=torch.float32), "product").numpy()
        np.testing.assert_allclose(pooled, np.sign(exact) * np.abs(exact) ** 0.01, rtol=1e-4)


def test_the_random_model_is_seeded_and_differs(tiny_model):
    spec, examples = ModelSpec(source=str(tiny_model)), [example(["a", "b"])]
    trained, one, again, other = (
        vectors_of(load_encoder(spec, "cpu", s), examples)[0] for s in (None, 1, 1, 2)
    )
    assert np.array_equal(one, again)
    assert not np.allclose(one, trained, atol=0.1) and not np.allclose(one, other, atol=0.1)


def test_embed(tmp_path):
    model = save_tiny_model(tmp_path, dtype=torch.bfloat16)
    layers = embed(["a b", "cd e", "a b"], model, layer="all")
    assert layers.shape == (3, 3, 32) and layers.dtype == np.float32
    assert np.array_equal(layers[:, 0], layers[:, 2])
    np.testing.assert_allclose(embed(["cd e"], model)[0], layers[2, 1], atol=1e-5)
    assert embed(["cd e"], model, spans=[[(0, 2), (3, 4)]]).shape == (1, 64)
    with pytest.warns(UserWarning, match="windowed"):
        embed(["a " * 100], model)
    with pytest.raises(InputError, match=r"texts\[1\]: the text is empty"):
        embed(["a", " "], model)


def test_overflow_is_an_error(tiny_model):
    encoder = load_encoder(ModelSpec(source=str(tiny_model)), "cpu")
    encoder.model.embeddings.LayerNorm.weight.data.fill_(torch.inf)
    with pytest.raises(InputError, match=r"here: .* not finite.*precision"):
        vectors_of(encoder, [example(["a"])])


def test_a_models_own_code_runs_only_when_trusted(tmp_path, monkeypatch):
    folder = save_tiny_model(tmp_path / "model")
    monkeypatch.setattr(
        "transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules")
    )
    (folder / "own.py").write_text(
        "from transformers import BertConfig, BertModel\n"
        "class Config(BertConfig):\n    model_type = 'own'\n"
        "class Model(BertModel):\n    config_class = Config\n"
    )
    config = json.loads((folder / "config.json").read_text())
    config |= {
        "model_type": "own",
        "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"},
    }
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="`trust_remote_code` to true"):
        load_encoder(ModelSpec(source=str(folder)), "cpu")
    trusted = load_encoder(ModelSpec(source=str(folder), trust_remote_code=True), "cpu")
    assert type(trusted.model).__name__ == "Model"
    assert embed(["a cat"], folder, trust_remote_code=True).shape == (1, 32)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
def test_cuda_agrees_with_the_cpu(tiny_model, precision):
    examples = [example(["ab", "c"])]
    on_gpu = load_encoder(ModelSpec(source=str(tiny_model), precision=precision), "cuda")
    expected, _ = vectors_of(encoder_for(tiny_model), examples)
    np.testing.assert_allclose(vectors_of(on_gpu, examples)[0], expected, atol=0.15)


def test_layer_selection():
    assert select_layers(["0-2", "last", 2], 6) == [0, 1, 2, 6]
    assert select_layers("all", 2) == [0, 1, 2]
