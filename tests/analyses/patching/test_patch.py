"""`patch`: every exact cell against plain hooks, the alignment, and what is refused."""

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

from metaprobe import InputError, patch
from metaprobe.analyses.patching import measures
from tests.analyses.patching.plain import change, log_odds
from tests.encoders.test_edited_passes import built
from tests.encoders.test_runner import KINDS
from tests.tiny import save_tiny_decoder

SITES = ["residual", "attention", "mlp", "heads"]
# Each character is a token.
CLEAN, CORRUPT = ["a cat:", "a dog:", "my ox:"], ["a cot:", "a pig:", "me ax:"]


@pytest.fixture(autouse=True)
def any_answer(monkeypatch):
    """A random model says none of them."""
    monkeypatch.setattr(measures, "require_said", lambda *_: None)


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    folder = save_tiny_decoder(tmp_path_factory.mktemp("decoder"))
    return transformers.AutoTokenizer.from_pretrained(folder)


@pytest.fixture(scope="module")
def llama():
    return built(*KINDS["llama"][:2])


def assert_plain(table, model, tokenizer, kind, pairs, links_of, restores=True):
    """`pairs` are (clean, corrupt, right, wrong). `links_of` gives a position's, for a pair."""
    gaps = [
        log_odds(model, tokenizer, clean, *answers) - log_odds(model, tokenizer, corrupt, *answers)
        for clean, corrupt, *answers in pairs
    ]
    assert table.exact.any()
    for row in table[table.exact].itertuples():
        units, moved, total = [(row.layer, None if pd.isna(row.head) else row.head)], 0, 0
        if pd.isna(row.layer):
            units = [tuple(map(int, head.split("."))) for head in row.together.split(", ")]
        for number, (clean, corrupt, *answers) in enumerate(pairs):
            if links := links_of(row.position, number):
                texts = (clean, corrupt) if restores else (corrupt, clean)
                links = links if restores else [link[::-1] for link in links]
                moved += change(model, tokenizer, kind, row.site, units, links, *texts, *answers)
                total += gaps[number] if restores else -gaps[number]
        assert row.shift == pytest.approx(moved / row.pairs * (1 if restores else -1), abs=1e-4)
        if row.pairs == len(pairs) or not np.isnan(row.effect):
            assert row.effect == pytest.approx(moved / total, abs=1e-4, rel=1e-4), row


def by_index(position, _pair):
    return [(int(position),) * 2]


@pytest.mark.parametrize(
    ("kind", "right", "wrong", "mode"),
    [
        ("gpt2", [["x"], ["y"], ["z", "w"]], [["y"], ["x", "q"], ["x"]], "restore"),
        ("llama", [["xy"], ["x", "yzz"], ["w"]], [["xz"], ["qq"], ["v"]], "break"),
        ("gemma2", [["xy"]] * 3, [["z"]] * 3, "restore"),
        ("parallel", [["x"]] * 3, [["z"]] * 3, "break"),
    ],
)
def test_every_exact_cell_of_a_decoder_equals_plain_hooks(tokenizer, kind, right, wrong, mode):
    model = built(*KINDS[kind][:2])
    options = {"site": SITES, "layer": "1-2", "mode": mode, "tokenizer": tokenizer}
    table = patch(CLEAN, CORRUPT, model, right, wrong, **options).table
    assert len(table) == 2 * 6 * (3 + 2)
    pairs = list(zip(CLEAN, CORRUPT, right, wrong, strict=True))
    assert_plain(table, model, tokenizer, kind, pairs, by_index, mode == "restore")


@pytest.mark.parametrize(
    ("head", "ending", "right", "wrong"),
    [("BertForMaskedLM", " [MASK] .", "x", "y"), ("BertForSequenceClassification", "", "1", "0")],
)
def test_a_masked_model_and_a_classifier(tiny_model, head, ending, right, wrong):
    model, letters = (
        built(head, KINDS["bert"][1]),
        transformers.AutoTokenizer.from_pretrained(tiny_model),
    )
    clean, corrupt = ([text + ending for text in texts[:2]] for texts in (CLEAN, CORRUPT))
    table = patch(clean, corrupt, model, right, wrong, site=SITES, layer=1, tokenizer=letters).table
    pairs = [(*texts, [right], [wrong]) for texts in zip(clean, corrupt, strict=True)]
    assert_plain(table, model, letters, "bert", pairs, by_index)
    assert table[table.is_last].token.unique().tolist() == ["[MASK]" if ending else "[CLS]"]


def test_a_decoder_that_classifies(tokenizer):
    model = built("GPT2ForSequenceClassification", {})
    table = patch(CLEAN, CORRUPT, model, "1", "0", layer=1, tokenizer=tokenizer).table
    pairs = [(*texts, ["1"], ["0"]) for texts in zip(CLEAN, CORRUPT, strict=True)]
    assert_plain(table, model, tokenizer, "gpt2", pairs, by_index)


UNEVEN = [("a wxyz is:", "a pqr is:"), ("so k:", "so mn:"), ("it is:", "it, is:")]
ROLES = {
    "first changed": [[(2, 2)], [(3, 3)], [(2, 2)]],
    "middle changed": [[(4, 3)], [], []],
    "last changed": [[(5, 4)], [(3, 4)], [(2, 3)]],
    "next": [[(6, 5)], [], [(3, 4)]],
    "further": [[(7, 6), (8, 7)], [], [(4, 5)]],
    "last": [[(9, 8)], [(4, 5)], [(5, 6)]],
}


@pytest.mark.parametrize("mode", ["restore", "break"])
def test_pairs_of_unlike_lengths_are_aligned_by_role(tokenizer, llama, mode):
    options = {"site": ["residual", "heads"], "layer": 1, "mode": mode, "tokenizer": tokenizer}
    table = patch(*zip(*UNEVEN, strict=True), llama, "xy", "z", **options).table
    assert table.position[:6].tolist() == list(ROLES) and table.pairs[:6].tolist() == [
        3,
        1,
        3,
        2,
        2,
        3,
    ]
    assert table.token[:6].tolist() == ["w / p", "y / q", "z / r", " ", "is", ":"]
    assert np.isnan(table.effect[1])  # the one pair with a middle has a gap of 0.003
    pairs = [(*texts, ["xy"], ["z"]) for texts in UNEVEN]
    assert_plain(
        table, llama, tokenizer, "llama", pairs, lambda at, k: ROLES[at][k], mode == "restore"
    )


def test_the_last_token_all_tokens_and_spans(tokenizer, llama):
    def table(position, texts=(CLEAN, CORRUPT), **options):
        options |= {"position": position, "tokenizer": tokenizer}
        return patch(*texts, llama, "x", "z", **options).table

    assert table("all").effect.tolist() == pytest.approx([1] * 4, abs=1e-4)
    assert table("last").effect.tolist()[::3] == pytest.approx([0, 1], abs=1e-4)
    spans = {"noun": ["cat", "dog", (3, 5)], "colon": ":", "start": (0, 1)}
    links = {"noun": [[2, 3, 4], [2, 3, 4], [3, 4]], "colon": [[5]] * 3, "start": [[0]] * 3}
    pairs = [(f"so {a}!", f"so {b}!", ["x"], ["z"]) for a, b in zip(CLEAN, CORRUPT, strict=True)]
    found = table(spans, layer=1, template="so {text}!")
    assert_plain(
        found, llama, tokenizer, "llama", pairs, lambda at, k: [(3 + n,) * 2 for n in links[at][k]]
    )


def test_heads_together_beside_random_sets(tokenizer, llama):
    options = {"site": "heads", "position": "last", "tokenizer": tokenizer}
    table = patch(CLEAN, CORRUPT, llama, "x", "z", together=[(2, 1), (0, 0)], **options).table
    pairs = [(*texts, ["x"], ["z"]) for texts in zip(CLEAN, CORRUPT, strict=True)]
    assert_plain(table, llama, tokenizer, "llama", pairs, lambda *_: [(5, 5)])
    assert (
        table.together.item() == "0.0, 2.1" and table.control_low.item() < table.control_high.item()
    )
    every = [(layer, head) for layer in range(3) for head in range(2)]
    whole = patch(CLEAN, CORRUPT, llama, "x", "z", together=every, **options).table
    assert whole.effect.item() == pytest.approx(1, abs=1e-4) and whole.control_low.isna().all()


@pytest.mark.parametrize("right", ["x", "xy"])
def test_an_estimate_is_the_slope_of_the_exact_effect_and_gets_no_verdict(
    tokenizer, monkeypatch, right
):
    """With two tokens almost alike, every patch is small, and so all but linear."""
    model = built(*KINDS["llama"][:2])
    table, (a, o) = model.get_input_embeddings().weight.data, tokenizer("ao").input_ids
    table[o] = table[a] + 0.002 * torch.randn_like(table[a])
    options = {"site": "heads", "tokenizer": tokenizer}
    with torch.no_grad():
        mixed = patch("the cat sat down:", "the cot sat down:", model, right, "z", **options)
    monkeypatch.setattr(measures, "FEWEST", 1000)
    monkeypatch.setattr(measures, "MOST", 1000)
    exact = patch("the cat sat down:", "the cot sat down:", model, right, "z", **options).table
    assert exact.exact.all() and exact.effect.abs().max() > 0.1
    np.testing.assert_allclose(mixed.table.estimate, exact.effect, atol=0.03)
    assert all(weight.grad is None for weight in model.parameters())


def test_only_the_largest_cells_and_a_sample_are_patched(tokenizer, llama, monkeypatch):
    monkeypatch.setattr(measures, "MOST", 4)
    patched = patch(
        "a cat sat down:", "a cot sat down:", llama, "x", "z", site="heads", tokenizer=tokenizer
    )
    rows = patched.table.query("layer == 0 and estimate != 0")
    chosen, rest = rows[rows.exact & ~rows.is_sampled], rows[~rows.exact]
    assert (len(chosen), rows.is_sampled.sum()) == (4, 5)
    assert chosen.estimate.abs().min() >= rest.estimate.abs().max()
    assert set(rest.verdict) == {"estimated"} and rest.effect_low.isna().all()
    assert "were only estimated" in patched.findings[0]


def test_conversations_equal_their_rendered_text(tiny_chat_model):
    chats = [[[{"role": "user", "content": text}] for text in texts] for texts in (CLEAN, CORRUPT)]
    found = patch(*chats, tiny_chat_model, "x", "z", position={"noun": ["cat", "dog", "ox"]}).table
    same = patch(CLEAN, CORRUPT, tiny_chat_model, "x", "z", chat=True).table
    assert found.effect[0] != 0 and found.token[0] == "cat / cot"
    np.testing.assert_allclose(patch(*chats, tiny_chat_model, "x", "z").table.effect, same.effect)


def test_an_answer_gets_the_space_that_it_lacks(tokenizer, llama):
    spaced, bare = (
        patch("a cat is", "a dog is", llama, *answers, tokenizer=tokenizer, layer=1).table
        for answers in ((" x", " y"), ("x", ["y "]))
    )
    pd.testing.assert_frame_equal(spaced, bare)


def test_memory_holds_one_batch_however_many_pairs_there_are(tokenizer, llama, monkeypatch):
    clean, corrupt = ([f"{word} {n:02}:" for n in range(40)] for word in ("cat", "dog"))
    options = {"layer": 1, "site": ["residual", "heads"], "tokenizer": tokenizer}
    whole, sizes, make = patch(clean, corrupt, llama, "x", "z", **options), [], measures.PairBatch
    monkeypatch.setattr(measures, "BATCH_TOKENS", 50)
    monkeypatch.setattr(measures, "PairBatch", lambda *a: sizes.append(len(a[1])) or make(*a))
    parts = patch(clean, corrupt, llama, "x", "z", **options)
    np.testing.assert_allclose(parts.table["shift"], whole.table["shift"], atol=1e-5)
    assert max(sizes) == 7
    sampled = patch(clean, corrupt, llama, "x", "z", max_pairs=9, **options)
    assert "9 of the 40 pairs" in sampled.notes[0]
    np.testing.assert_allclose(sampled.pairs.clean, whole.pairs.clean[sampled.pairs.row], atol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"corrupt": ["a cot:", "a dog:", "x"]}, "pair 1: the two texts are the same"),
        ({"corrupt": CORRUPT[:2]}, "3 clean texts and 2 corrupt"),
        ({"answers": ["x", "y"]}, "3 pair.s., and `answers` has 2"),
        ({"answers": ["x", None, "y"]}, "pair 1: the answer is None"),
        ({"wrong": ["z", "z", ["q", " x"]]}, "pair 2: 'x' is both right and wrong"),
        (
            {"corrupt": ["the cat!!", *CORRUPT[1:]]},
            "pair 0: the two texts differ in several places",
        ),
        ({"position": {"noun": "cat"}}, "pair 1: the clean text has the span 'cat' 0 times"),
        ({"position": {"noun": (2, 30)}}, "pair 0: the characters 2 to 30"),
        ({"position": {"n": (2, 5)}, "corrupt": ["a ox:"] * 3}, "pair 0: 'cat' has no tokens that"),
        ({"position": "first"}, "position"),
        ({"together": [(0, 1)]}, 'needs site="heads"'),
        ({"together": [(0, 2)], "site": "heads"}, "the heads 0 to 1"),
        ({"together": [9.6], "site": "heads"}, "its layer and its number"),
        ({"groups": [1, None, 2]}, "nothing for pair 1"),
    ],
)
def test_what_cannot_be_patched_is_refused_with_its_row(tokenizer, llama, change, message):
    given = {"clean": CLEAN, "corrupt": CORRUPT, "answers": "x", "wrong": "z"} | change
    with pytest.raises(InputError, match=message):
        patch(**given, model=llama, tokenizer=tokenizer)


@pytest.mark.slow
def test_answers_that_are_assigned_at_random_seldom_get_a_yes(tokenizer, llama):
    clean, corrupt = ([f"{word} {n:02}:" for n in range(16)] for word in ("cat", "dog"))
    count, letters = 0, np.array(list("bcdfghjk"))
    for seed in range(40):
        answers = np.random.default_rng(seed).permuted(np.tile(letters, (16, 1)), axis=1)
        patched = patch(clean, corrupt, llama, *answers.T[:2], layer="0-1", tokenizer=tokenizer)
        count += (patched.table.verdict == "yes").any()
    assert count <= 2
    assert patched.findings[0].startswith("There is nothing to trace.")
    assert patched.table.effect.isna().all() and patched.plot().axes


def test_a_set_that_does_no_more_than_random_ones_and_unmatched_tokens_are_said(tokenizer, llama):
    clean, corrupt = ([f"{word} {n:02}:" for n in range(12)] for word in ("cat", "horse"))
    options = {"tokenizer": tokenizer, "site": "heads", "position": "last"}
    first = patch(clean, corrupt, llama, "x", "z", **options)
    answers = ("x", "z") if first.gap.gap.item() > 0 else ("z", "x")
    middling = first.table.sort_values("effect").iloc[2]
    found = patch(
        clean, corrupt, llama, *answers, together=[middling[["layer", "head"]].tolist()], **options
    )
    assert found.gap.verdict.item() == "yes" and found.table.verdict.item() == "not here"
    assert found.findings[0].startswith("Not here: these heads do no more") and not found.notes
    by_role = patch(clean, corrupt, llama, *answers, tokenizer=tokenizer, layer=0)
    assert "pair 0 and 11 more: the texts differ in length" in by_role.notes[0]
    assert "changed token (as in “" in by_role.findings[0]
