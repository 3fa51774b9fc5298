"""`intervene` and `steer` on a model whose workings are known, and on GPT-2."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from transformers import AutoTokenizer

from benchmarks import indirect_object
from benchmarks.confounds import ADJECTIVES, DECODER, NOUNS
from metaprobe import InputError, embed, intervene, probe_layers, steer
from metaprobe.analyses.interventions.summary import _effect
from tests.analyses.interventions.known_model import ANSWERS, LETTERS, TEXTS, UNUSED, USED, build
from tests.encoders.test_runner import hooks_of
from tests.tiny import save_tiny_decoder


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    return AutoTokenizer.from_pretrained(save_tiny_decoder(tmp_path_factory.mktemp("decoder")))


@pytest.fixture(scope="module")
def model(tokenizer):
    return build(tokenizer)


def edited(model, tokenizer, labels, **options):
    options = {"tokenizer": tokenizer, "test_fraction": 0.35} | options
    return intervene(TEXTS, labels, model, ANSWERS, **options)


def test_a_used_feature_is_yes_and_an_unused_one_is_not_here(model, tokenizer):
    used, unused = (edited(model, tokenizer, labels) for labels in (USED, UNUSED))
    assert set(used.table.verdict) == {"yes"} and set(unused.table.verdict) == {"not here"}
    swaps = used.table[used.table.edit == "swap"]
    assert np.allclose(swaps.share, 1, atol=0.1) and (swaps.flipped == 100).all()
    assert np.allclose(used.table[used.table.edit == "erase"].share, 0.5, atol=0.1)
    assert (unused.table.auroc.dropna() == 1).all() and used.table.layer.isna().sum() == 1
    assert used.findings[0].startswith("Yes, at layer")
    assert unused.findings[0].startswith("It can be read, but the answers do not follow it.")
    assert "does not show that the label is unused" in unused.findings[0]
    assert len(used.plot().axes) == 3
    for table in (used.table, unused.table):
        is_clear = (table.specific_shift > table.threshold) & (table.specific_shift_low > 0)
        assert (is_clear == (table.verdict == "yes")).all()


def test_a_feature_that_only_goes_along_with_the_used_one_is_not_used(model, tokenizer):
    letters = np.flatnonzero(USED == UNUSED).tolist() * 5 + np.flatnonzero(USED != UNUSED).tolist()
    texts = [f"{number} {LETTERS[letter]}" for number, letter in enumerate(letters)]
    found = intervene(texts, UNUSED[letters], model, ANSWERS, tokenizer=tokenizer, layer=1)
    swap = found.table.query("edit == 'swap'").iloc[0]
    assert swap.share > 0.5 and abs(swap.specific_shift) < swap["shift"] / 4
    assert "yes" not in set(found.table.verdict) and "two shifts differ" in found.findings[0]
    specific, plain = found.direction(), found.direction(kind="mean")
    assert abs(specific.vector[0]) < 0.15 and abs(plain.vector[0]) > 0.4


def test_a_clear_effect_that_flips_no_answer_is_slight(tokenizer):
    model = build(tokenizer)
    model.lm_head.weight.data[tokenizer.convert_tokens_to_ids("!"), 1] = 0.6
    found = edited(model, tokenizer, UNUSED, layer=2)
    swap = found.table.query("edit == 'swap'").iloc[0]
    assert swap.verdict == "slight" and swap.specific_shift > swap.threshold and swap.flipped == 0
    assert found.findings[0].startswith("It can be read, but the answers follow it only slightly.")


def test_a_clear_effect_under_a_tenth_of_the_answers_spread_is_slight(model, tokenizer):
    shifts = edited(model, tokenizer, USED, layer=2).shifts.query("edit == 'swap'")
    size = _effect(shifts, 1, spread=1)["specific_shift"]
    assert [_effect(shifts, 1, size * times)["verdict"] for times in (9, 11)] == ["yes", "slight"]


@pytest.mark.slow
def test_shuffled_labels_seldom_get_yes_at_any_site(model, tokenizer):
    found = [
        edited(
            model, tokenizer, np.random.default_rng(seed).permutation(USED), random_state=seed
        ).table.verdict
        for seed in range(40)
    ]
    assert sum("yes" in set(verdicts) for verdicts in found) <= 2


def test_the_size_of_a_pass_changes_nothing(model, tokenizer, monkeypatch):
    whole = edited(model, tokenizer, USED, site=["residual", "heads"], controls=5).table
    monkeypatch.setattr("metaprobe.encoders.replay.MAX_ROWS", 17)
    parts = edited(model, tokenizer, USED, site=["residual", "heads"], controls=5).table
    columns = ["shift", "control_low", "control_high"]
    pd.testing.assert_frame_equal(whole[columns], parts[columns], atol=1e-4)
    assert whole.query("site == 'heads'")[["layer", "head"]].drop_duplicates().shape == (4, 2)


def test_too_few_test_groups_give_no_verdict(model, tokenizer):
    found = edited(model, tokenizer, USED, groups=np.arange(len(USED)) // 8, test_fraction=0.2)
    assert set(found.table.verdict) == {"unclear"} and "independent test" in found.findings[0]


def test_steering_by_one_gap_gives_the_other_answer_and_leaves_nothing(model, tokenizer):
    vectors = embed(TEXTS, model, layer="all", pooling="last", tokenizer=tokenizer)
    direction = probe_layers(vectors, USED).direction(0, 1, layer=1, kind="mean")
    inputs, before = tokenizer("x a", return_tensors="pt"), hooks_of(model)

    def answer():
        return tokenizer.decode(model.generate(**inputs, max_new_tokens=1, do_sample=False)[0, -1])

    with steer(model, direction, layer=1):
        assert answer() == "!"
    with pytest.raises(ZeroDivisionError), steer(model, direction, layer=1):
        raise ZeroDivisionError
    assert answer() == "." and hooks_of(model) == before and not model.training
    with pytest.raises(InputError, match="has 32 dimensions"), steer(model, [1, 2], layer=1):
        pass


@pytest.mark.slow
def test_gpt2s_strongest_heads_are_those_of_the_published_circuit():
    texts, labels = indirect_object.examples()
    found = intervene(texts, labels, "gpt2", indirect_object.ANSWERS, site="heads", controls=5)
    shifts = found.table[found.table.edit == "swap"].set_index(["layer", "head"])["shift"]
    assert len(set(shifts.abs().nlargest(10).index) & indirect_object.CIRCUIT) >= 8
    assert set(shifts.nsmallest(2).index) == {(10, 7), (11, 10)}


@pytest.mark.slow
def test_a_direction_from_a_decoders_mean_pooled_vectors_leaves_out_its_huge_first_token():
    things = [
        "film",
        "plot",
        "cast",
        "script",
        "music",
        "ending",
        "story",
        "acting",
        "book",
        "meal",
        "room",
        "show",
    ]
    texts = [f"the {thing} was {word}" for thing in things for word in ("really very good", "bad")]
    X = embed(texts, "distilbert/distilgpt2", layer=3, pooling="mean")
    plain = np.asarray(X[1::2].mean(axis=0) - X[::2].mean(axis=0))
    found = probe_layers(X, [0, 1] * 12, probes="linear").direction(0, 1, kind="mean")
    assert (plain**2).max() > 0.8 * (plain**2).sum() and (found.vector**2).max() < 0.2


@pytest.mark.slow
def test_a_first_word_that_is_hard_to_read_and_goes_along_with_the_number_is_not_used():
    random, rows = np.random.default_rng(0), []
    for noun, plural in product(NOUNS[:18], (False, True)):
        for size, agrees in zip(ADJECTIVES, random.permutation([1, 1, 1, 1, 0]), strict=False):
            first = "Today" if plural == agrees else "Now"
            rows.append((f"{first} the {size} {noun}{'s' * plural}", first, noun))
    texts, labels, nouns = zip(*rows, strict=True)
    answers, options = {"Now": " is", "Today": " are"}, {"layer": 5, "test_fraction": 0.4}
    swap = intervene(texts, labels, DECODER, answers, nouns, **options).table.iloc[0]
    assert swap.share > 0.9 and swap.verdict == "not here"
