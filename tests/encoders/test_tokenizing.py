"""Pairs, templates and chats give the vectors that plain transformers gives."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from metaprobe import InputError, embed
from tests.tiny import CHAT, save_tiny_chat_model

TEXTS = ["The ferry leaves at noon.", "Owls hunt", "We painted  the well-known shed green!"]
PAIRS = ["It never leaves.", "They rest by day, mostly.", "No"]
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def chat_model(tmp_path_factory):
    return str(save_tiny_chat_model(tmp_path_factory.mktemp("chat")))


@cache
def plain(source):
    model = AutoModel.from_pretrained(source, dtype=torch.float32)
    return AutoTokenizer.from_pretrained(source), model


def states(source, inputs):
    """(layers, tokens, width) for one input."""
    with torch.no_grad():
        output = plain(source)[1](**inputs, output_hidden_states=True)
    return torch.cat(output.hidden_states).numpy()


def of_text(source, *texts, **options):
    return states(source, plain(source)[0](*texts, return_tensors="pt", **options))


def of_chat(source, message):
    inputs = plain(source)[0].apply_chat_template(
        [{"role": "user", "content": message}], add_generation_prompt=True, return_tensors="pt"
    )
    return states(source, inputs)


def assert_close(found, expected):
    errors = np.linalg.norm(found - expected, axis=-1) / np.linalg.norm(expected, axis=-1)
    assert errors.max() < 1e-4


@pytest.mark.parametrize(
    "source",
    [
        None,
        pytest.param("google-bert/bert-base-cased", marks=slow),
        pytest.param("FacebookAI/roberta-base", marks=slow),
    ],
)
def test_a_pair_is_encoded_as_the_tokenizer_encodes_pairs(source, tiny_model):
    source = source or str(tiny_model)
    expected = [of_text(source, *pair)[:, 0] for pair in zip(TEXTS, PAIRS, strict=True)]
    assert_close(embed(TEXTS, source, PAIRS, layer="all"), np.stack(expected, 1))


def test_a_pairs_spans_are_in_its_first_text_and_its_mean_is_of_both(tiny_model):
    source = str(tiny_model)
    expected = of_text(source, "a bc", "d")[-1]  # [CLS] a b ##c [SEP] d [SEP]
    assert_close(embed(["a bc"], source, ["d"], spans=[(2, 4)])[0], expected[2:4].mean(0))
    words = np.array([expected[1], expected[2:4].mean(0), expected[5]])
    assert_close(embed(["a bc"], source, ["d"], pooling="mean")[0], words.mean(0))


def test_a_decoder_reads_a_pair_through_a_template(chat_model):
    found = embed(TEXTS[:1], chat_model, PAIRS[:1], template="A: {text} B: {text_pair} So:")
    assert_close(found[0], of_text(chat_model, f"A: {TEXTS[0]} B: {PAIRS[0]} So:")[-1, -1])
    with pytest.warns(UserWarning, match="line break.*`template`"):
        found = embed(TEXTS[:1], chat_model, PAIRS[:1])
    assert_close(found[0], of_text(chat_model, f"{TEXTS[0]}\n{PAIRS[0]}")[-1, -1])


@pytest.mark.parametrize("source", [None, pytest.param(SMOL, marks=slow)])
def test_a_chat_goes_through_the_models_own_template(source, chat_model):
    source, options = source or chat_model, {"template": "True or false? {text}", "chat": True}
    expected = np.stack([of_chat(source, f"True or false? {text}")[:, -1] for text in TEXTS], 1)
    assert_close(embed(TEXTS, source, layer="all", **options), expected)
    assert_close(embed(TEXTS, source, layer=2, **options), expected[2])


@pytest.mark.parametrize("chat", [CHAT, CHAT.replace("m.content", "m.content | trim")])
def test_spans_point_into_the_users_own_text(tmp_path, chat):
    source, text = str(save_tiny_chat_model(tmp_path, chat)), "  cat or cat "
    rendered = plain(source)[0].apply_chat_template([{"role": "user", "content": text}])
    second = bytes(plain(source)[0].decode(rendered["input_ids"][1:]), "ascii").rindex(b"cat") + 1
    found = embed([text], source, spans=[(9, 12)], chat=True)
    assert_close(found[0], of_chat(source, text)[-1, second : second + 3].mean(0))


def test_a_templates_markers_are_special_and_the_datas_are_text(chat_model):
    tokenizer, text = plain(chat_model)[0], "say <|end|> now"
    as_text = tokenizer(f"user\n{text}", split_special_tokens=True, add_special_tokens=False)
    rest = tokenizer("<|end|>\n<|turn|>assistant\n", add_special_tokens=False)
    ids = [tokenizer.convert_tokens_to_ids("<|turn|>"), *as_text["input_ids"], *rest["input_ids"]]
    with pytest.warns(UserWarning, match="`special_tokens`"):
        found = embed([text], chat_model, chat=True)
    assert_close(found[0], states(chat_model, {"input_ids": torch.tensor([ids])})[-1, -1])
    found = embed([text], chat_model, chat=True, special_tokens=True)
    assert_close(found[0], of_chat(chat_model, text)[-1, -1])


@pytest.mark.parametrize(
    ("source", "mask"),
    [(None, "[MASK]"), pytest.param("FacebookAI/roberta-base", "<mask>", marks=slow)],
)
def test_a_mask_is_a_token_in_a_template_or_on_request(source, mask, tiny_model):
    source = source or str(tiny_model)
    expected = of_text(source, f"a {mask} b")[-1]
    found = embed([f"a {mask} b"], source, spans=[(2, 8)], special_tokens=True)
    assert_close(found[0], expected[2])
    assert_close(embed(["b"], source, template=f"a {mask} {{text}}")[0], expected[0])


def test_a_start_token_that_the_template_has_is_not_added_twice(chat_model):
    found = embed(["hi"], chat_model, template="<|endoftext|>{text}!")
    assert_close(found[0], of_text(chat_model, "hi!")[-1, -1])


def test_a_template_takes_any_column_of_a_table(chat_model):
    table = pd.DataFrame({"city": ["Lyon", "Kobe"], "the rank": [3, 7]}, index=[9, 4])
    found = embed(table, chat_model, template="{{{city}}} is number {the rank}")
    assert_close(found, embed(["{Lyon} is number 3", "{Kobe} is number 7"], chat_model))


def test_every_window_of_a_long_text_keeps_the_template(tiny_model):
    source, long = str(tiny_model), "a b c " * 40
    with pytest.warns(UserWarning, match="windowed"):
        found = embed([long], source, template="x y {text} z", pooling="last")
    assert_close(found[0], of_text(source, f"x y {long[-2 * 59 :]}z")[-1, -1])
    with pytest.raises(InputError, match="The template takes 72 of the 64 tokens"):
        embed(["a"], source, template="x " * 70 + "{text}")


def test_an_erased_word_keeps_its_place_in_a_pair_and_a_template(tiny_model):
    for options in ({"text_pairs": ["b"]}, {"template": "x {text} y"}):
        with pytest.warns(UserWarning, match="replaced"):
            erased, unknown = (
                embed([f"a {word}"], str(tiny_model), spans=[(2, 3)], **options)
                for word in "\u200bж"
            )
        assert_close(erased, unknown)


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        (["a"], {"chat": True}, "has no chat template"),
        (["a"], {"template": "no text"}, "leaves out the text"),
        (["a"], {"template": "{text} {"}, "write a brace of the text itself twice"),
        (["a"], {"template": '{text} {"a": 1}'}, "braces that name no column"),
        (["a"], {"template": "{text} {city}"}, "names the column 'city'"),
        (["a"], {"template": "{text}", "text_pairs": ["b"]}, "leaves out the text_pair"),
        (["a"], {"text_pairs": ["b", "c"]}, "1 texts and 2 of text_pair"),
        ([("a", "b")], {}, "as `text_pairs`"),
        (pd.DataFrame({"sentence": ["a"]}), {}, "no column 'text'.*'sentence'"),
    ],
)
def test_mistakes_are_named(tiny_model, texts, options, message):
    with pytest.raises(InputError, match=message):
        embed(texts, str(tiny_model), **options)
