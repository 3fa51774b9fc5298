"""Computing each shared beginning once, against plain transformers on each text alone."""

import numpy as np
import pytest
import torch
import transformers

from metaprobe import embed
from metaprobe.encoders import prefix_sharing
from metaprobe.encoders.prefix_tree import in_lanes, in_shards, walk
from metaprobe.encoders.sites import Site
from tests.encoders.test_edited_passes import built, edited_scores
from tests.encoders.test_runner import GROUPED, KINDS
from tests.tiny import save_tiny_decoder

STEM = "Some worked examples come first, and are rather long. "
TEXTS = [
    f"{STEM}The {noun} {verb}{end}"
    for noun in ("cat", "cats", "dog by the door", "owl")
    for verb in ("is here", "is", "are there now")
    for end in ("", ".", " too.")
] + ["x", "Nothing like the others.", STEM]


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    folder = save_tiny_decoder(tmp_path_factory.mktemp("decoder"))
    return transformers.AutoTokenizer.from_pretrained(folder)


@pytest.fixture
def short_rows(monkeypatch):
    """So that these few texts fill many rows, in several lanes."""
    for name, value in {"ROW": 16, "FULL_BATCH": 16, "LANE_START": 1}.items():
        monkeypatch.setattr(prefix_sharing, name, value)


def count_tokens(model):
    counts = []
    model.get_input_embeddings().register_forward_pre_hook(lambda _, a: counts.append(a[0].numel()))
    return counts


@torch.no_grad()
def plain_last(model, tokenizer, texts):
    outputs = (
        model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True) for text in texts
    )
    return np.stack([torch.stack(out.hidden_states)[:, 0, -1].float() for out in outputs], 1)


@pytest.mark.parametrize("seed", range(5))
def test_each_token_of_the_tree_sees_its_own_sequence_and_nothing_else(seed):
    random = np.random.default_rng(seed)
    sequences = [tuple(random.integers(2, size=random.integers(1, 12)).tolist()) for _ in range(60)]
    branches, found = walk(enumerate(sequences)), {}
    prefixes = {ids[:end] for ids in sequences for end in range(1, len(ids) + 1)}
    assert sum(branch.own_tokens for branch in branches) == len(prefixes)
    for lane in in_lanes(branches, 1 + seed):
        path = []
        while lane.waiting:
            padded = path + [None] * int(random.integers(3))
            row = lane.next_row(len(padded), int(random.integers(1, 9)))
            keys = np.array(padded + row.ids, object)
            for position, visible in zip(row.positions, row.visible, strict=True):
                assert tuple(keys[visible]) in prefixes and visible.sum() == position + 1
            found |= {branch.number: tuple(keys[places]) for branch, places in row.ended}
            path = keys[row.path].tolist()
    assert found == dict(enumerate(sequences))


@pytest.mark.parametrize(
    ("kind", "attention"),
    [
        ("gpt2", "eager"),
        ("gpt2", "sdpa"),
        ("llama", "sdpa"),
        ("gemma2", "eager"),
        ("parallel", "sdpa"),
    ],
)
def test_vectors_equal_those_of_each_text_alone(tokenizer, short_rows, kind, attention):
    model = built(KINDS[kind][0], KINDS[kind][1] | {"attn_implementation": attention})
    expected, counts = plain_last(model, tokenizer, TEXTS), count_tokens(model)
    found = embed(TEXTS, model, tokenizer=tokenizer, layer="all")
    np.testing.assert_allclose(found, expected, atol=1e-4, rtol=1e-4)
    assert sum(counts) < 0.6 * sum(map(len, TEXTS))


@pytest.mark.parametrize(
    "options",
    [
        {"site": "heads", "pooling": "mean"},
        {"site": "attention", "pooling": "max", "template": "{text} Is that so?"},
        {"site": "mlp", "spans": [(0, 1)] * len(TEXTS)},
        {"pooling": "none"},
        {"pooling": "mean", "max_length": 64},
        {"pooling": "mean", "layer": 0},
    ],
)
def test_every_site_and_pooling(tokenizer, short_rows, monkeypatch, options):
    model, options = built(*KINDS["llama"][:2]), {"layer": "all", "tokenizer": tokenizer} | options
    counts, found = count_tokens(model), []
    for worthwhile in (1, 0):
        monkeypatch.setattr(prefix_sharing, "WORTHWHILE", worthwhile)
        counts.clear()
        vectors = embed(TEXTS, model, **options)
        found.append((getattr(vectors, "vectors", vectors), sum(counts)))
    (shared, few), (plain, many) = found
    np.testing.assert_allclose(shared, plain, atol=1e-4, rtol=1e-4)
    assert few < 0.8 * many


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("MistralForCausalLM", GROUPED | {"sliding_window": 68}),
        ("GPTNeoForCausalLM", {"window_size": 66, "attention_types": [[["local"], 3]]}),
        ("BloomForCausalLM", {}),
        ("FalconForCausalLM", {"alibi": True}),
        ("MambaForCausalLM", {}),
    ],
)
@pytest.mark.parametrize("trusts_config", [True, False])
def test_a_model_that_misreads_the_mask_is_found_out(
    tokenizer, short_rows, monkeypatch, name, options, trusts_config
):
    if not trusts_config:
        monkeypatch.setattr(prefix_sharing, "_WINDOWS", ())
    model = built(name, options)
    found = embed(TEXTS, model, tokenizer=tokenizer, layer="all")
    np.testing.assert_allclose(found, plain_last(model, tokenizer, TEXTS), atol=2e-4, rtol=2e-4)


@pytest.mark.parametrize("places", [-1, 0, 5, slice(1, None)])
def test_a_hook_on_some_positions_is_respected(tokenizer, places):
    model = built(*KINDS["llama"][:2])

    def push(_module, _arguments, output):
        if output.shape[1] > 5:
            output[:, places] += 1

    model.model.layers[0].register_forward_hook(push)
    texts = [f"{STEM[:20]}{n:03}" for n in range(10, 300)]
    expected = plain_last(model, tokenizer, texts)[-1]
    np.testing.assert_allclose(embed(texts, model, tokenizer=tokenizer), expected, atol=1e-4)


def test_bfloat16_shares_too(tokenizer):
    model = built(*KINDS["llama"][:2]).bfloat16()
    expected, counts = plain_last(model, tokenizer, TEXTS)[-1], count_tokens(model)
    errors = np.linalg.norm(embed(TEXTS, model, tokenizer=tokenizer) - expected, axis=1)
    assert (errors < 0.05 * np.linalg.norm(expected, axis=1)).all()
    assert sum(counts) < 0.3 * sum(map(len, TEXTS))


def test_memory_that_runs_out_makes_the_batches_smaller(tokenizer, short_rows):
    model, refused = built(*KINDS["llama"][:2]), []
    expected = plain_last(model, tokenizer, TEXTS)[-1]

    def refuse_many_lanes(_module, arguments):
        if len(arguments[0]) > 1 and arguments[0].shape[1] > 3:
            refused.append(arguments[0].shape)
            raise RuntimeError("CUDA out of memory")

    model.get_input_embeddings().register_forward_pre_hook(refuse_many_lanes)
    np.testing.assert_allclose(embed(TEXTS, model, tokenizer=tokenizer), expected, atol=1e-4)
    assert refused


@pytest.mark.parametrize("answers", [(".", "!"), (" is", " are")])
def test_edits_start_from_shared_keys_and_values(tokenizer, short_rows, monkeypatch, answers):
    model, found = built(*KINDS["gemma2"][:2]), []
    counts = count_tokens(model)
    for worthwhile in (1, 0):
        monkeypatch.setattr(prefix_sharing, "WORTHWHILE", worthwhile)
        counts.clear()
        scores, _ = edited_scores(model, tokenizer, TEXTS, answers, "last", Site("heads", 1))
        found.append((scores, sum(counts)))
    torch.testing.assert_close(found[0][0], found[1][0], atol=1e-4, rtol=1e-4)
    assert found[0][1] < found[1][1] - 0.4 * sum(map(len, TEXTS))


@pytest.mark.parametrize("count", [1, 3, 8, 500])
def test_shards_are_even_and_keep_a_beginning_together(random, count):
    texts = [f"System. Document {d:03} is long. Question {q}" for d in range(70) for q in range(5)]
    texts = random.permutation(texts).tolist()
    shards = in_shards(texts, count)
    assert len(shards) == count and sorted(np.concatenate(shards)) == list(range(len(texts)))
    if count < 70:
        documents = [{texts[row][:20] for row in rows} for rows in shards]
        assert sum(map(len, documents)) == 70
        assert max(map(len, shards)) <= 1.5 * len(texts) / count
