"""Where and how a model's answers are scored, against plain transformers."""

import numpy as np
import pandas as pd
import pytest
import torch
import transformers as tr

from metaprobe import InputError, intervene
from tests.encoders.test_chats import chat

TEXTS = [f"{first}{second} x" for first in "abcdefgh" for second in "ijklm"]
LABELS = np.arange(40) % 2
QUICK = {"layer": 1, "controls": 5, "test_fraction": 0.3}


@pytest.fixture(scope="module")
def tokenizer(tiny_chat_model):
    return tr.AutoTokenizer.from_pretrained(tiny_chat_model)


@pytest.fixture(scope="module")
def model(tiny_chat_model):
    return tr.AutoModelForCausalLM.from_pretrained(tiny_chat_model)


@torch.no_grad()
def assert_log_odds(found, model, tokenizer, prompt_of, answers_of):
    def probability(prompt, answer):
        start = len(tokenizer(prompt, add_special_tokens="<|turn|>" not in prompt).input_ids)
        ids = tokenizer(prompt + answer, add_special_tokens="<|turn|>" not in prompt).input_ids
        shares = model(torch.tensor([ids])).logits[0].softmax(1)
        return shares[range(start - 1, len(ids) - 1), ids[start:]].prod().item()

    for row in found.shifts.query("control == 0 and edit == 'swap'").itertuples():
        sums = [
            sum(probability(prompt_of(row.row), a) for a in given) for given in answers_of(row.row)
        ]
        assert row.before == pytest.approx(np.log(sums[1 - row.label] / sums[row.label]), abs=1e-3)


@pytest.mark.parametrize("lists", [[[".", "!"], ["?"]], [[" a", " bc"], ["?", " d"]]])
def test_a_labels_answers_add_up(model, tokenizer, lists):
    found = intervene(TEXTS, LABELS, model, dict(enumerate(lists)), tokenizer=tokenizer, **QUICK)
    assert_log_odds(found, model, tokenizer, TEXTS.__getitem__, lambda _: lists)


def test_an_answer_may_come_from_a_column(model, tokenizer):
    table = pd.DataFrame({"text": TEXTS, "verb": [*"pqrs"] * 10})
    found = intervene(table, LABELS, model, {0: " {verb}", 1: " {"}, tokenizer=tokenizer, **QUICK)
    assert_log_odds(
        found, model, tokenizer, TEXTS.__getitem__, lambda n: [[f" {table.verb[n]}"], [" {"]]
    )
    found = intervene(TEXTS, LABELS, model, " " + table.verb, tokenizer=tokenizer, **QUICK)
    assert_log_odds(
        found, model, tokenizer, TEXTS.__getitem__, lambda _: [[" p", " r"], [" q", " s"]]
    )


def test_a_reply_that_has_begun_is_continued_and_its_turns_are_edited(model, tokenizer):
    chats, options = [chat("Why?", text) for text in TEXTS], {"tokenizer": tokenizer, **QUICK}
    found = intervene(chats, LABELS, model, {0: ".", 1: "!"}, turns="user", **options)
    opening = "<|turn|>user\nWhy?<|end|>\n<|turn|>assistant\n"
    assert_log_odds(found, model, tokenizer, lambda n: opening + TEXTS[n], lambda _: [".", "!"])
    assert (found.table["shift"].abs() < 1e-4).all()  # every user says the same
    found = intervene(chats, LABELS, model, {0: ".", 1: "!"}, turns="assistant", **options)
    assert found.shifts.eval("after - before").abs().max() > 1e-2


def test_a_number_may_be_completed(model, tokenizer):
    texts = [f"{text} 17" for text in TEXTS]
    found = intervene(texts, LABELS, model, {0: "35", 1: "95"}, tokenizer=tokenizer, **QUICK)
    assert_log_odds(found, model, tokenizer, texts.__getitem__, lambda _: [["35"], ["95"]])


def test_rare_labels_are_left_out_and_labels_may_outnumber_a_heads_width(model, tokenizer):
    texts, labels = (
        [f"{n} {'abcdefghijk'[n % 11]}," for n in range(111)],
        [*np.arange(110) % 11, 11],
    )
    answers = dict(enumerate("abcdefghijkl"))
    found = intervene(texts, labels, model, answers, tokenizer=tokenizer, site="heads", **QUICK)
    assert "their 1 example(s) were left out: '11'" in " ".join(found.notes)
    assert set(found.shifts.label) == set(range(11)) and found.table["shift"].notna().all()


@pytest.mark.parametrize("kind", ["Llama", "Longformer"])
def test_a_classifier_agrees_with_itself(tokenizer, kind):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "vocab_size": 259}
    options = {"num_attention_heads": 2, "pad_token_id": 0, "initializer_range": 0.5}
    config = getattr(tr, f"{kind}Config")(**sizes, **options, attention_window=32)
    model = getattr(tr, f"{kind}ForSequenceClassification")(config).eval()
    ending = tr.GPT2Tokenizer(
        tokenizer.get_vocab(), [], add_eos_token=True, pad_token="<|endoftext|>"
    )
    texts = [text[:2] for text in TEXTS]
    with torch.no_grad():
        odds = model(**ending(texts, return_tensors="pt")).logits.diff()[:, 0].numpy()
    found = intervene(texts, LABELS, model, {0: "0", 1: "1"}, tokenizer=ending, **QUICK)
    swaps = found.shifts.query("control == 0 and edit == 'swap'")
    np.testing.assert_allclose(swaps.before, odds[swaps.row] * (1 - 2 * swaps.label), atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "answers", "message"),
    [
        (" ", (" is", " are"), "Remove the space that ends each text, and give ' is', ' are'"),
        ("", (" Is", " Are"), "Give ' is', ' are', which hold"),
        ("", (" Zurich", " Oslo"), "so their odds say nothing. After 'Today the .*, it would say"),
    ],
)
def test_answers_that_the_model_would_not_give_are_refused(ending, answers, message):
    nouns = [
        "key",
        "book",
        "cup",
        "lamp",
        "coat",
        "map",
        "ring",
        "hat",
        "bag",
        "pen",
        "toy",
        "shoe",
    ]
    texts = [f"Today the {noun}{s} by the wall{ending}" for noun in nouns for s in ("", "s")]
    with pytest.raises(InputError, match=message):
        intervene(texts, [0, 1] * 12, "distilbert/distilgpt2", dict(enumerate(answers)), layer=5)
