"""ELMo against its reference outputs."""

import json
from functools import cache

import h5py
import numpy as np
import pytest

from metaprobe.data.dataset import Dataset
from metaprobe.data.example import Example, Sentence
from metaprobe.data.in_memory import read_texts
from metaprobe.data.prompts import Prompt
from metaprobe.encoders.extraction import extract
from metaprobe.encoders.fetching import fetch_model
from metaprobe.encoders.loading import load_encoder
from metaprobe.encoders.spec import MODELS, ModelSpec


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


@pytest.fixture
def elmo(data):
    folder = data / "elmo-reference"
    spec = ModelSpec(options=str(folder / "options.json"), weights=str(folder / "lm_weights.hdf5"))
    return load_encoder(spec, "cpu"), folder


def test_elmo_matches_the_reference(elmo):
    encoder, folder = elmo
    tokens = (folder / "vocab_test.txt").read_text(encoding="utf-8").split("\n")
    with h5py.File(folder / "elmo_token_embeddings.hdf5") as expected:
        np.testing.assert_allclose(
            encoder.embed_tokens(tokens), expected["embedding"], atol=1e-5, rtol=0
        )
    for row, sentences in enumerate(json.loads((folder / "sentences.json").read_bytes())):
        memory = {}
        with h5py.File(folder / f"lm_embeddings_{row}.hdf5") as expected:
            for number, sentence in enumerate(sentences):
                ((top,),) = encoder.forward([sentence.split()], [2], memory)
                np.testing.assert_allclose(
                    top, np.hstack(expected[str(number)][()]), atol=1e-5, rtol=0
                )


def test_elmo_batches_equal_single_runs_and_long_words_are_noted(elmo):
    encoder, _ = elmo
    examples = [
        example(["Hi", "é" * 30]),
        example(["one", "that", "is", "a", "good", "deal", "longer"]),
    ]
    together, notes = vectors_of(encoder, examples)
    np.testing.assert_allclose(
        together, [vectors_of(encoder, [e])[0][0] for e in examples], atol=1e-5
    )
    assert [note.kind for note in notes] == ["shortened"]


def test_elmo_reads_a_template_and_pools_the_datas_words(elmo):
    encoder, _ = elmo
    dataset = read_texts(["big cat"], prompt=Prompt("Is it? {text} then"))
    extract(encoder, dataset, {("mean", 2): (found := np.empty((1, encoder.width), np.float32))})
    expected, _ = vectors_of(encoder, [example(["Is", "it", "?", "big", "cat", "then"], (3, 5))])
    np.testing.assert_allclose(found, expected, atol=1e-6)
