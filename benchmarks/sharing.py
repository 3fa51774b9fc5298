"""Embedding texts that share their beginnings, and texts that do not."""

from argparse import Namespace
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from benchmarks.common import made, timed
from benchmarks.confounds import NOUNS
from metaprobe import embed
from metaprobe.data.dataset import Dataset
from metaprobe.encoders.spec import BATCH_TOKENS, MODELS

TRUTH = Path("config/truth.yaml")
LAYERS = [4, 8, 12, 16, 20, 24, 30]  # those of that study
DECODER, ENCODER = MODELS["smollm2-instruct"]["source"], MODELS["bert"]["source"]
PLACES = ["door", "table", "window", "chair"]
PREPOSITIONS = ["by", "near", "behind", "beside", "under", "above", "opposite", "beyond"]


def embedding(_: Namespace) -> Iterator[str]:
    for title, (source, texts, options) in _works().items():
        model = AutoModel.from_pretrained(source, dtype=torch.float32, use_cache=False).eval()
        tokenizer = AutoTokenizer.from_pretrained(source)
        yield f"{title}, {len(texts)} texts: {compare(texts, model, tokenizer, options)[1]}"


def compare(texts: list[str], model: Any, tokenizer: Any, options: dict) -> tuple[float, str]:
    """The seconds of `embed` with a loaded model, and a line that compares it with transformers."""
    ways = _with_metaprobe, _with_transformers
    for way in ways:  # so that nothing is imported while it is timed
        way(texts[:1], model, tokenizer, options)
    (ours, found), (plain, expected) = (
        timed(way, texts, model, tokenizer, options) for way in ways
    )
    errors = np.linalg.norm(found - expected, axis=2) / np.linalg.norm(expected, axis=2)
    return ours, f"{ours:.1f} s, {plain / ours:.2f}× transformers; error at most {errors.max():.0e}"


def _with_metaprobe(texts: list[str], model: Any, tokenizer: Any, options: dict) -> np.ndarray:
    return np.asarray(embed(texts, model, tokenizer=tokenizer, **options))


@torch.no_grad()
def _with_transformers(texts: list[str], model: Any, tokenizer: Any, options: dict) -> np.ndarray:
    """A decoder's last token or an encoder's first, in padded batches that are sorted by length."""
    texts = [options.get("template", "{text}").format(text=text) for text in texts]
    if options.get("chat"):
        chats = [[{"role": "user", "content": text}] for text in texts]
        texts = tokenizer.apply_chat_template(chats, tokenize=False, add_generation_prompt=True)
    ids = tokenizer(texts, add_special_tokens=not options.get("chat"))["input_ids"]
    waiting = sorted(range(len(ids)), key=lambda row: -len(ids[row]))
    vectors = np.empty((len(options["layer"]), len(ids), model.config.hidden_size), np.float32)
    while waiting:
        size = max(1, BATCH_TOKENS[model.device.type] // len(ids[waiting[0]]))
        rows, waiting = waiting[:size], waiting[size:]
        inputs = tokenizer.pad({"input_ids": [ids[row] for row in rows]}, padding_side="right")
        inputs = inputs.convert_to_tensors("pt").to(model.device)
        states = model(**inputs, output_hidden_states=True).hidden_states
        pooled = (inputs["attention_mask"].sum(1) - 1) * (tokenizer.cls_token is None)
        for out, layer in zip(vectors, options["layer"], strict=True):
            out[rows] = states[layer][range(len(rows)), pooled].float().cpu()
    return vectors


def _works() -> dict[str, tuple[str, list[str], dict]]:
    """The model, texts and options of each. A part of the statements shares less than all."""
    statements = sorted(set(_texts("truth", TRUTH)))
    questions = list(dict.fromkeys(_texts("trec-6", Path("config/laptop.yaml"))))
    reviews = list(dict.fromkeys(_texts("sst2-unseen", Path("benchmarks/probes.yaml"))))
    truth = Dataset.load(made("tasks/truth/examples.parquet", TRUTH))[0]
    shown = zip(truth.columns["texts"][:800:100], truth.columns["labels"][:800:100], strict=True)
    worked = "".join(f"{text} That is {label}.\n" for text, label in shown) + "{text}"
    pairs = product(NOUNS[:18], ("", "s"), PREPOSITIONS, PLACES, ("", "s"))
    long_texts = [" ".join(reviews[start : start + 40]) for start in range(0, 240, 40)]
    layers = {"layer": LAYERS}
    return {
        "the truth study": (DECODER, statements, layers),
        "an eighth of it in a chat": (DECODER, _part(statements, 8), layers | {"chat": True}),
        "minimal pairs": (
            DECODER,
            ["Today the {}{} {} the {}{}".format(*p) for p in pairs],
            layers,
        ),
        "a twelfth of it after eight worked examples": (
            DECODER,
            _part(statements, 12),
            layers | {"template": worked},
        ),
        "unrelated texts": (DECODER, reviews[:200], layers),
        "long texts": (DECODER, long_texts, layers),
        "an encoder": (ENCODER, questions[:500], {"layer": list(range(13))}),
    }


def _texts(task: str, config: Path) -> np.ndarray:
    return Dataset.load(made(f"tasks/{task}/examples.parquet", config))[0].columns["texts"]


def _part(ordered: list[str], parts: int) -> list[str]:
    """One run of 20 neighbours in every `parts` runs."""
    return [text for row, text in enumerate(ordered) if row // 20 % parts == 0]
