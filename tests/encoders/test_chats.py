"""Turns, replies, a template's options and pairs, against plain transformers."""

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from metaprobe import InputError, LinearProbe, embed
from tests.tiny import CHAT, save_sentence_model, save_tiny_chat_model


def chat(*contents, system=None):
    roles = ["user", "assistant"] * len(contents)
    messages = [{"role": r, "content": c} for r, c in zip(roles, contents, strict=False)]
    return [{"role": "system", "content": system}] * bool(system) + messages


@torch.no_grad()
def states_of_characters(folder, text):
    """A function from a character of the text to the last layer's state at its token."""
    encoded = AutoTokenizer.from_pretrained(folder)(
        text, add_special_tokens=False, return_tensors="pt"
    )
    states = AutoModel.from_pretrained(folder)(**encoded).last_hidden_state[0].numpy()
    return lambda character: states[encoded.char_to_token(text.index(character))]


@pytest.mark.parametrize(
    ("turns", "words"), [("all", "SQ12X34"), ("user", "QX"), ("assistant", "1234"), ("last", "34")]
)
def test_turns_choose_the_words_that_are_pooled(tiny_chat_model, turns, words):
    messages = chat("Q", "1 2", "X", "3 4", system="S")
    text = AutoTokenizer.from_pretrained(tiny_chat_model).apply_chat_template(
        messages, tokenize=False
    )
    states = np.array(list(map(states_of_characters(tiny_chat_model, text), words)))
    for pooling, expected in (
        ("mean", states.mean(0)),
        ("max", states.max(0)),
        ("auto", states[-1]),
    ):
        found = embed([messages], tiny_chat_model, turns=turns, pooling=pooling)
        np.testing.assert_allclose(found[0], expected, atol=1e-5)
    tokens = embed([messages], tiny_chat_model, turns=turns, pooling="none")
    np.testing.assert_allclose(tokens[0][-1], states[-1], atol=1e-5)
    assert turns == "all" or "".join(tokens.tokens[0]).replace(" ", "") == words


def test_a_replys_first_layer_does_not_read_the_system_prompt(tiny_chat_model):
    chats = [chat("Why?", "So.", system=system) for system in ("Lie.", "Be true.")]
    whole, reply = (
        embed(chats, tiny_chat_model, layer=0, pooling="mean", turns=t)
        for t in ("all", "assistant")
    )
    assert np.array_equal(*reply) and not np.allclose(*whole)


def test_a_probe_keeps_its_turns(tiny_chat_model):
    chats = [chat(f"q{n}", f"{n} {'ab'[n % 2]}") for n in range(20)]
    probe = LinearProbe().fit(X := embed(chats, tiny_chat_model, turns="user"), np.arange(20) % 2)
    np.testing.assert_array_equal(probe.embed(chats), X)
    with pytest.raises(InputError, match="`turns` 'all', not 'user'"):
        probe.predict(embed(chats, tiny_chat_model))
    del probe.origin_["turns"]  # as in a probe that 0.3.0 saved, which read the mark after a reply
    with pytest.raises(InputError, match="fit it again"):
        probe.predict(probe.embed(chats))


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        (["plain"], {"turns": "assistant"}, "not every example is a conversation"),
        ([chat("Why?")], {"turns": "assistant"}, "no words in its `turns`"),
        ([chat("Why?")], {"turns": "asistant"}, "nearest is 'assistant'"),
        ([chat("Why?")], {"chat_options": {"think": False}}, "no use for 'think'"),
        (["plain"], {"chat_options": {"think": False}}, "for conversations"),
        (["plain"], {"pair": "apart"}, "no second text"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(tiny_chat_model, texts, options, message):
    with pytest.raises(InputError, match=message):
        embed(texts, tiny_chat_model, **options)


def test_a_templates_options_reach_it(tmp_path):
    folder = save_tiny_chat_model(tmp_path, CHAT + "{% if enable_thinking is false %}@{% endif %}")
    for texts, given in (([chat("Why?")], {}), (["Why?"], {"chat": True})):
        for options, end in (({}, "\n"), ({"enable_thinking": False}, "@")):
            found = embed(texts, folder, pooling="none", chat_options=options, **given)
            assert found.tokens[0][-1] == end


def test_a_rendered_chat_is_recognised_where_the_start_token_opens_every_turn(tmp_path):
    template = "<|endoftext|>system\nBe good.<|end|>" + CHAT.replace("<|turn|>", "<|endoftext|>")
    folder, messages = save_tiny_chat_model(tmp_path, template), chat("Why?")
    options = {"tokenize": False, "add_generation_prompt": True}
    text = AutoTokenizer.from_pretrained(folder).apply_chat_template(messages, **options)
    np.testing.assert_array_equal(embed([text], folder), embed([messages], folder))


@pytest.mark.parametrize("site", ["residual", "heads"])
def test_a_sentence_model_embeds_each_side_of_a_pair_alone(tmp_path, site):
    folder, options = save_sentence_model(tmp_path), {"site": site, "layer": [0, 1]}
    firsts, seconds = ["a cat", "a dog", "a cat"], ["it sat", "a cat", "it ran off"]
    u, v = (np.asarray(embed(texts, folder, **options)) for texts in (firsts, seconds))
    expected = np.concatenate([u, v, abs(u - v), u * v], axis=-1)
    np.testing.assert_allclose(embed(firsts, folder, seconds, **options), expected, atol=1e-5)
    assert embed(firsts, folder, seconds, pair="together", **options).shape == u.shape
