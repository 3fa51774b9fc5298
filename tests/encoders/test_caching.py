"""`embed(cache=…)`: it resumes, and never serves vectors that were made in another way."""

import shutil
from datetime import date

import numpy as np
import pytest
import torch
import transformers

from metaprobe import InputError, LinearProbe, embed
from metaprobe.encoders import chats, huggingface, vector_store
from tests.tiny import CHAT, save_sentence_model, save_tiny_chat_model, save_tiny_model

TEXTS = [f"{word} number {n}" for word in ("cat", "a dog") for n in range(12)]


@pytest.fixture
def read(monkeypatch):
    """The texts that any model has been given. It is interrupted after `read.limit` of them."""
    encode = huggingface.HuggingFaceEncoder.encode

    class Read(list):
        limit = np.inf

    def counting(self, passages, layers):
        for states in encode(self, passages, layers):
            if len(texts) >= texts.limit:
                raise KeyboardInterrupt
            texts.append(states.passage.text)
            yield states

    texts = Read()
    monkeypatch.setattr(huggingface.HuggingFaceEncoder, "encode", counting)
    return texts


def is_mapped(array):
    return isinstance(array, np.memmap) or (array.base is not None and is_mapped(array.base))


@pytest.mark.parametrize("site", ["residual", "heads"])
def test_it_gives_a_memory_map_of_the_same_vectors_and_origin(tiny_chat_model, tmp_path, site):
    options = {"layer": "all", "site": site, "pooling": "mean"}
    texts = [*TEXTS, TEXTS[0]]
    plain = embed(texts, tiny_chat_model, **options)
    cached = embed(texts, tiny_chat_model, cache=tmp_path / "new folder", **options)
    np.testing.assert_allclose(cached, plain, atol=1e-5)
    assert is_mapped(cached) and not cached.flags.writeable and cached.origin == plain.origin
    assert len(list(tmp_path.rglob("*.npy"))) == 1


def test_only_what_the_folder_lacks_is_embedded(tiny_model, tmp_path, read):
    expected = embed(TEXTS, tiny_model, layer="all")
    read.clear()
    read.limit = 7
    with pytest.raises(KeyboardInterrupt):
        embed(TEXTS[:20], tiny_model, layer="all", cache=tmp_path)
    read.limit = np.inf
    first = embed(TEXTS[:20], tiny_model, layer="all", cache=tmp_path)
    second = embed(TEXTS[::-1], tiny_model, layer="all", cache=tmp_path)
    one_layer = embed(TEXTS[3:], tiny_model, layer=1, cache=tmp_path)
    assert sorted(read) == sorted(TEXTS)
    np.testing.assert_allclose(first, expected[:, :20], atol=1e-5)
    np.testing.assert_allclose(second, expected[:, ::-1], atol=1e-5)
    np.testing.assert_allclose(one_layer, expected[1, 3:], atol=1e-5)
    assert LinearProbe().fit(one_layer, np.arange(21) > 8).origin_["layer"] == 1


def test_vectors_are_stored_as_they_come_for_a_process_that_is_killed(tmp_path, monkeypatch):
    store, clock = vector_store.VectorStore(tmp_path), iter(range(0, 1000, 8))
    monkeypatch.setattr(vector_store.time, "monotonic", lambda: next(clock))
    with store.writing([2, 5]) as add:
        for key in "abcdef":
            add(key, [np.ones(3), np.ones(2)])
        (tmp_path / "half written.npy").write_bytes(b"\x93NUMPY")
        assert store.find("fedcba").lacking([2, 5]).tolist() == [True] * 2 + [False] * 4
        assert store.find("a").lacking([2, 3]).all()


@pytest.mark.parametrize(
    "change",
    [
        {"pooling": "mean"},
        {"site": "mlp"},
        {"precision": "bfloat16"},
        {"template": "so {text}"},
        {"chat": True},
        {"spans": [(0, 1)] * len(TEXTS)},
        {"max_length": 8, "pooling": "last"},
    ],
)
@pytest.mark.filterwarnings("ignore:windowed")
def test_another_way_of_embedding_has_its_own_vectors(tiny_chat_model, tmp_path, change):
    usual = embed(TEXTS, tiny_chat_model, layer=2, cache=tmp_path, pooling="last")
    options = {"layer": 2, "pooling": "last"} | change
    found = embed(TEXTS, tiny_chat_model, cache=tmp_path, **options)
    np.testing.assert_allclose(found, embed(TEXTS, tiny_chat_model, **options), atol=1e-5)
    assert not np.allclose(found, usual, atol=1e-4)


def test_a_model_that_is_saved_again_trained_or_hooked_has_its_own_vectors(tmp_path, read):
    folder, cache = save_tiny_model(tmp_path / "model"), tmp_path / "cache"
    before = embed(TEXTS, folder, cache=cache)
    assert not np.allclose(before, embed(TEXTS, save_tiny_model(folder, seed=1), cache=cache))
    np.testing.assert_allclose(embed(TEXTS, folder, cache=cache, untrained=True), before, atol=1e-5)
    model = transformers.AutoModel.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    def embedded_anew():
        read.clear()
        found, count = embed(TEXTS, model, tokenizer=tokenizer, cache=cache), len(read)
        np.testing.assert_allclose(found, embed(TEXTS, model, tokenizer=tokenizer), atol=1e-5)
        return count

    assert [embedded_anew(), embedded_anew()] == [len(TEXTS), 0]
    with torch.no_grad():
        model.get_input_embeddings().weight[tokenizer.convert_tokens_to_ids("c"), 0] += 1
    assert embedded_anew() == len(TEXTS)
    with model.encoder.layer[0].output.register_forward_hook(lambda _, __, output: 2 * output):
        assert embedded_anew() == len(TEXTS)
    assert embedded_anew() == 0


def test_pairs_that_are_embedded_apart_and_layers_of_unlike_widths(tmp_path, read):
    folder, options = save_sentence_model(tmp_path / "model"), {"layer": "all"}
    with pytest.warns(UserWarning, match="padded"):
        found = embed(TEXTS, folder, TEXTS[::-1], cache=tmp_path / "cache", **options)
        assert len(read) == len(TEXTS)
        np.testing.assert_allclose(found, embed(TEXTS, folder, TEXTS[::-1], **options), atol=1e-5)


def test_a_sentence_model_with_another_pooling_has_its_own_vectors(tmp_path):
    from sentence_transformers import SentenceTransformer

    for pooling in ("mean", "cls"):
        folder = save_sentence_model(tmp_path / "model", pooling, dense=0)
        for model in (folder, SentenceTransformer(str(folder), device="cpu")):
            found = embed(TEXTS, model, cache=tmp_path / "cache")
            np.testing.assert_allclose(found, embed(TEXTS, model), atol=1e-5)


def test_a_template_with_the_date_keeps_its_first_day(tmp_path, monkeypatch, read):
    folder = save_tiny_chat_model(tmp_path / "model", "{{ strftime_now('%d %b') }}" + CHAT)
    expected = embed(TEXTS, folder, chat=True)
    embed(TEXTS[:9], folder, chat=True, cache=tmp_path / "cache")
    monkeypatch.setattr(chats, "date", type("Later", (), {"today": lambda: date(2000, 2, 29)}))
    found = embed(TEXTS, folder, chat=True, cache=tmp_path / "cache")
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert not np.allclose(embed(TEXTS, folder, chat=True), expected, atol=1e-4)


def test_refusals_name_the_remedy(tiny_model, tmp_path, monkeypatch, read):
    with pytest.raises(InputError, match="choose a `pooling`"):
        embed(TEXTS, tiny_model, pooling="none", cache=tmp_path)
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(InputError, match="Use fewer layers"):
        embed(TEXTS, tiny_model, cache=tmp_path)
    assert not read
