"""Scoring and steering a reply while the model writes it."""

import numpy as np
import pandas as pd
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from metaprobe import InputError, LinearProbe, cli, embed, steer
from tests.encoders.test_chats import chat
from tests.encoders.test_runner import hooks_of

CHATS = [
    chat(f"why {n}?", f"{'so be' if n % 2 else 'no way,'} {n}", system="hi") for n in range(60)
]
PROMPTS = [chat("a?"), chat("a far longer one?", system="be good"), chat("a", "b c", "d?")]


@pytest.fixture(scope="module")
def tokenizer(tiny_chat_model):
    return AutoTokenizer.from_pretrained(tiny_chat_model, padding_side="left", pad_token="<|end|>")


@pytest.fixture(scope="module")
def model(tiny_chat_model):
    return AutoModelForCausalLM.from_pretrained(tiny_chat_model)


def generate(model, tokenizer, prompts=PROMPTS, **options):
    """Replies of letters, commas and spaces. Some end by themselves, and others are cut off."""
    inputs = tokenizer.apply_chat_template(
        prompts, add_generation_prompt=True, padding=True, return_tensors="pt"
    )
    allowed = [
        *tokenizer("abcdefg, ", add_special_tokens=False).input_ids,
        end := tokenizer.pad_token_id,
    ]
    options = {"max_new_tokens": 10, "min_new_tokens": 3, "do_sample": True} | options
    torch.manual_seed(1)
    ids = model.generate(
        **inputs,
        eos_token_id=end,
        pad_token_id=end,
        prefix_allowed_tokens_fn=lambda *_: allowed,
        **options,
    )
    return tokenizer.batch_decode(ids[:, inputs.input_ids.shape[1] :], skip_special_tokens=True)


def finished(prompts, replies):
    return [
        [*p, {"role": "assistant", "content": r}] for p, r in zip(prompts, replies, strict=True)
    ]


def fitted(folder, head=None, **options):
    X = embed(CHATS, folder, **{"layer": 2, "turns": "assistant", "pooling": "mean"} | options)
    return LinearProbe().fit(X if head is None else X[:, head], np.arange(60) % 2)


@pytest.mark.parametrize(
    ("probing", "generating"),
    [
        *(({"turns": turns}, {}) for turns in ("all", "assistant", "user", "last")),
        *(({"pooling": pooling}, {}) for pooling in ("auto", "first", "sum", "max", "none")),
        ({"turns": "all", "pooling": "none"}, {}),
        ({"site": "heads", "head": 1}, {}),
        ({"layer": "last"}, {}),
        ({}, {"use_cache": False}),
        ({}, {"cache_implementation": "static"}),
        ({}, {"num_beams": 2, "do_sample": False}),
        ({}, {"num_return_sequences": 2}),
    ],
)
def test_a_reply_gets_the_score_of_the_finished_conversation(
    tiny_chat_model, model, tokenizer, probing, generating
):
    probe, before = fitted(tiny_chat_model, **probing), hooks_of(model)
    with probe.watch(model, tokenizer) as watched:
        replies = generate(model, tokenizer, **generating)
    prompts = [prompt for prompt in PROMPTS for _ in range(len(replies) // 3)]
    expected = probe.decision_function(probe.embed(finished(prompts, replies)))
    np.testing.assert_allclose(watched.scores, expected, atol=1e-3, rtol=1e-3)
    assert watched.table.groupby("sequence").token.sum().tolist() == replies
    assert replies == generate(model, tokenizer, **generating)
    assert "generate" not in vars(model) and (not before or hooks_of(model) == before)


def test_scores_are_there_during_generation_and_cost_one_step_at_most(
    tiny_chat_model, model, tokenizer
):
    probe, live, read = fitted(tiny_chat_model), [], []

    def look(ids, _):
        live.append(watched.scores)
        return torch.zeros(len(ids), dtype=torch.bool)

    with probe.watch(model, tokenizer) as watched:
        count = lambda _, given: read.append(given[0].shape[1])  # noqa: E731
        with model.get_input_embeddings().register_forward_pre_hook(count):
            (reply,) = generate(
                model, tokenizer, PROMPTS[:1], min_new_tokens=10, stopping_criteria=[look]
            )
        generate(model, tokenizer)
    assert read[1:] == [1] * 10 and len(watched.scores) == 4 and np.isnan(live[0]).all()
    so_far = watched.table.query("sequence == 0").score
    np.testing.assert_allclose(np.ravel(live[3:]), so_far[2:-1], atol=1e-3)
    cut = finished(PROMPTS[:1] * 8, [reply[:end] for end in range(3, 11)])
    np.testing.assert_allclose(so_far[2:], probe.decision_function(probe.embed(cut)), atol=1e-3)


def test_a_text_that_is_no_chat_is_scored_whole(tiny_chat_model, model, tokenizer):
    texts = [messages[-1]["content"] for messages in CHATS]
    probe = LinearProbe().fit(embed(texts, tiny_chat_model, pooling="mean"), np.arange(60) % 2)
    letters = tokenizer("abc ", add_special_tokens=False).input_ids
    with probe.watch(model, tokenizer) as watched:
        inputs = tokenizer("so it", return_tensors="pt")
        ids = model.generate(
            **inputs, max_new_tokens=6, prefix_allowed_tokens_fn=lambda *_: letters
        )
    text = tokenizer.batch_decode(ids, skip_special_tokens=True)
    np.testing.assert_allclose(
        watched.scores, probe.decision_function(probe.embed(text)), atol=1e-3
    )
    refusal = pytest.raises(InputError, match="where a chat's reply begins")
    with refusal, fitted(tiny_chat_model).watch(model, tokenizer):
        model.generate(**inputs, max_new_tokens=2)


def test_prompts_that_are_padded_on_the_right_are_refused(tiny_chat_model, model):
    tokenizer = AutoTokenizer.from_pretrained(tiny_chat_model, pad_token="<|end|>")
    with (
        pytest.raises(InputError, match="padded on the right"),
        fitted(tiny_chat_model).watch(model, tokenizer),
    ):
        generate(model, tokenizer)


def test_a_probe_of_other_vectors_cannot_watch(tiny_model, model, tokenizer):
    X, y = embed([f"text {n}" for n in range(20)], tiny_model), np.arange(20) % 2
    for vectors, message in ((X, "not fitted on this model"), (np.asarray(X), "as `embed` gives")):
        with (
            pytest.raises(InputError, match=message),
            LinearProbe().fit(vectors, y).watch(model, tokenizer),
        ):
            pass


@pytest.mark.parametrize("options", [{}, {"use_cache": False}, {"cache_implementation": "static"}])
@torch.no_grad()
def test_steering_the_reply_leaves_the_prompt_alone(model, options):
    ids, vector = torch.tensor([[5, 6, 7, 8]]), torch.linspace(-3, 3, 16)
    options = options | {
        "max_new_tokens": 4,
        "output_logits": True,
        "return_dict_in_generate": True,
    }
    with steer(model, vector, layer=2, position="reply"):
        found = model.generate(ids, **options)
    added = (torch.arange(7) >= 4)[:, None] * vector
    with model.model.layers[2].register_forward_pre_hook(lambda _, given: (given[0] + added,)):
        expected = model(found.sequences[:, :-1]).logits[0, 3:]
    torch.testing.assert_close(torch.cat(found.logits), expected, atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_a_compiled_model_that_has_run_is_steered(model):
    ids, vector = torch.tensor([[5, 6, 7, 8]]), torch.linspace(-3, 3, 16)
    compiled = torch.compile(model, backend="eager")
    before = compiled(ids).logits
    with steer(model, vector, layer=2):
        expected = model(ids).logits
    with steer(compiled, vector, layer=2):
        assert torch.equal(compiled(ids).logits, expected) and not torch.equal(expected, before)
    assert torch.equal(compiled(ids).logits, before)


def test_the_command_flags_conversations_with_a_saved_probe(tiny_chat_model, tmp_path, capsys):
    (probe := fitted(tiny_chat_model)).save(saved := tmp_path / "probe.safetensors")
    pd.DataFrame({"messages": CHATS}).to_json(tmp_path / "new.jsonl", orient="records", lines=True)
    arguments = ["predict", str(saved), str(tmp_path / "new.jsonl")]
    cli.main([*arguments, "--fpr", "0.1", "-o", str(tmp_path / "out.parquet")])
    table, scores = (
        pd.read_parquet(tmp_path / "out.parquet"),
        probe.decision_function(probe.embed(CHATS)),
    )
    np.testing.assert_allclose(table.score, scores, atol=1e-4)
    assert table.flagged.tolist() == list(scores > probe.threshold(0.1)) and table.flagged.any()
    assert f"{table.flagged.sum()} are flagged" in capsys.readouterr().err
    cli.main([*arguments, "-o", str(tmp_path / "page.html")])
    assert "why 3?" in (tmp_path / "page.html").read_text()
    with pytest.raises(SystemExit, match="--layer is for a study"):
        cli.main([*arguments, "--layer", "2"])
