"""The answers after an edit, with every shortcut, against one plain pass with a plain hook."""

import numpy as np
import pytest
import torch
import transformers

from metaprobe import InputError
from metaprobe.data.dataset import Dataset
from metaprobe.data.in_memory import read_texts
from metaprobe.data.prompts import Prompt
from metaprobe.encoders.answers import Answers
from metaprobe.encoders.arguments import spec_of
from metaprobe.encoders.edited_passes import EditedPasses
from metaprobe.encoders.loading import held_encoder
from metaprobe.encoders.sites import Site
from tests.encoders.test_runner import KINDS, build, first
from tests.tiny import save_tiny_decoder

TEXTS = ["the cat", "the dog", "a long text", "of"]


@pytest.fixture(scope="module")
def bytes_tokenizer(tmp_path_factory):
    folder = save_tiny_decoder(tmp_path_factory.mktemp("decoder"))
    return transformers.AutoTokenizer.from_pretrained(folder)


@pytest.fixture(scope="module")
def letters(tiny_model):
    return transformers.AutoTokenizer.from_pretrained(tiny_model)


def built(name, options):
    return build(name, **options, vocab_size=257, initializer_range=0.3)


def edited_scores(model, tokenizer, texts, answers, position, site):
    """Each text's scores after the states at the site are rolled, and the shortcuts taken."""
    unlabelled = read_texts(texts, None, None, Prompt(None, False))
    labels = np.resize(np.array(["a", "b"], object), len(texts))
    dataset = Dataset(**vars(unlabelled) | {"labels": labels}).select(train=np.arange(len(texts)))
    with held_encoder(model, tokenizer, spec_of(model, tokenizer, None, {}), None, False) as own:
        given = dict(zip("ab", answers, strict=True))
        passes = EditedPasses(Answers(own, dataset, ["a", "b"], given, position))
        found = torch.empty(len(texts), 2)
        for places, batch in passes.batches(np.arange(len(texts))):
            changes = {site: lambda states: states.flatten(2).roll(1, -1).view_as(states)}
            found[places] = batch.scores(torch.arange(len(places)), changes)
    return found[:, 1] - found[:, 0], passes.shortcuts


def plainly_hooked(model, kind, site, tokens):
    _, _, block, *parts = KINDS[kind]
    path = dict(zip(("heads", "attention", "mlp"), parts, strict=True)).get(site)
    module = model.get_submodule(f"{block}.{path}" if path else block)

    def edit(values):
        states = first(values).clone()
        states[:, tokens] += states[:, tokens].roll(1, -1)
        return (states, *values[1:]) if isinstance(values, tuple) else states

    if site in ("residual", "heads"):
        return module.register_forward_pre_hook(lambda _, arguments: edit(arguments))
    return module.register_forward_hook(lambda _, __, output: edit(output))


@pytest.mark.parametrize("site", ["residual", "attention", "mlp", "heads"])
@pytest.mark.parametrize(
    ("kind", "answers", "position"),
    [
        ("gpt2", (".", "!"), "last"),
        ("llama", (" is", " are"), "last"),
        ("gemma2", (".", "!"), "all"),
        ("parallel", (".", " no"), "all"),
    ],
)
@torch.no_grad()
def test_a_decoders_next_tokens(bytes_tokenizer, kind, answers, position, site):
    model, expected = built(*KINDS[kind][:2]), []
    for text in TEXTS:
        logs, n = [], len(text)
        for answer in answers:
            ids = bytes_tokenizer(text + answer, return_tensors="pt").input_ids
            with plainly_hooked(model, kind, site, slice(n - 1 if position == "last" else 1, n)):
                own = model(ids).logits[0, n - 1 : -1].log_softmax(1)
            logs.append(own.gather(1, ids[0, n:, None]).sum())
        expected.append(logs[1] - logs[0])
    found, shortcuts = edited_scores(
        model, bytes_tokenizer, TEXTS, answers, position, Site(site, 1)
    )
    torch.testing.assert_close(found, torch.stack(expected), atol=1e-4, rtol=1e-4)
    assert shortcuts == {"logits", "blocks", "cache"}


@pytest.mark.parametrize("site", ["residual", "attention", "mlp", "heads"])
@pytest.mark.parametrize("head", ["BertForMaskedLM", "BertForSequenceClassification"])
@torch.no_grad()
def test_a_mask_and_a_classifier(letters, head, site):
    model, expected = built(head, KINDS["bert"][1]), []
    is_masked = head == "BertForMaskedLM"
    texts = [f"{text} [MASK] ." for text in TEXTS] if is_masked else TEXTS
    for text in texts:
        inputs = letters(text, return_tensors="pt")
        with plainly_hooked(model, "bert", site, -3 if is_masked else 0):
            logits = model(**inputs).logits[0]
        own = logits[-3, letters.convert_tokens_to_ids(["x", "y"])] if is_masked else logits
        expected.append(own[1] - own[0])
    answers = ("x", "y") if is_masked else ("LABEL_0", "1")
    found, _ = edited_scores(model, letters, texts, answers, "last", Site(site, 1))
    torch.testing.assert_close(found, torch.stack(expected), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("head", "answers", "message"),
    [
        ("GPT2LMHeadModel", ("is", " are"), "would join the text's last word"),
        ("GPT2LMHeadModel", (" is", " is"), "are the same to the model"),
        ("GPT2Model", (" is", " are"), "GPT2Model, which gives no answer"),
        ("GPT2ForSequenceClassification", ("0", "good"), "no output 'good'"),
    ],
)
def test_an_answer_that_cannot_be_read_is_refused(bytes_tokenizer, head, answers, message):
    with pytest.raises(InputError, match=message):
        edited_scores(built(head, {}), bytes_tokenizer, TEXTS, answers, "last", Site("mlp", 1))


def test_a_masked_model_needs_one_mask(letters):
    model = built(*KINDS["bert"][:2])
    with pytest.raises(InputError, match=r"has 0 masks.*Write \[MASK\]"):
        edited_scores(model, letters, TEXTS, ("x", "y"), "last", Site("mlp", 1))
