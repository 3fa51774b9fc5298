"""Embedding against a plain loop over sentences, and an early layer against the last."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from transformers import AutoModel

from benchmarks.common import product_rate, real_vectors, timed
from metaprobe import embed
from metaprobe.data.dataset import Dataset
from metaprobe.data.mirror import locate, pins
from metaprobe.data.readers.public import read_truth
from metaprobe.encoders.extraction import extract
from metaprobe.encoders.fetching import fetch_model
from metaprobe.encoders.loading import load_encoder
from metaprobe.encoders.spec import MODELS, ModelSpec
from metaprobe.foundation.gpus import choose_device


def speed(_options: Namespace) -> Iterator[str]:
    real_vectors("trec-6", "roberta-base", 12)  # so that the task has been read
    task, _ = Dataset.load("results/laptop/tasks/trec-6/examples.parquet")
    examples = task.select(train=np.arange(400))
    spec, device = ModelSpec(**MODELS["roberta-base"]), choose_device(None)
    encoder: Any = load_encoder(spec.model_copy(update=fetch_model(spec)), str(device))
    model = AutoModel.from_pretrained(spec.source).to(device)
    outputs = {("auto", layer): np.empty((len(examples), 768), np.float32) for layer in range(13)}

    @torch.no_grad()
    def plain() -> None:
        for row, sentence in enumerate(examples.sentences):
            inputs = encoder.tokenizer(sentence.text, return_tensors="pt").to(device)
            for layer, states in enumerate(
                model(**inputs, output_hidden_states=True).hidden_states
            ):
                outputs["auto", layer][row] = states[0, 0].cpu()

    theirs, ours = (
        timed(plain)[0],
        min(timed(extract, encoder, examples, outputs)[0] for _ in range(2)),
    )
    tokens = sum(encoder.tokenize(passage).length for passage in set(examples.passages))
    rate, peak = 24 * 12 * 768**2 * tokens / ours / 1e9, product_rate(str(device))
    yield (
        f"roberta-base, {len(examples)} TREC questions, all layers: {ours:.1f} s, "
        f"{theirs / ours:.1f}× a plain loop; {rate:.0f} GFLOP/s, "
        f"{rate / peak:.0%} of the machine's {peak:.0f}"
    )


def early_exit(_options: Namespace) -> Iterator[str]:
    """Whole calls of `embed`, so each includes loading the model."""
    path = locate(next(pin for pin in pins("truth") if pin.file == "truth/cities.csv"))
    texts = [example.sentence.text for example in read_truth(path)]
    embed(texts[:1], "smollm2-instruct")  # downloads it, and imports the libraries
    seconds = {
        layer: min(
            timed(partial(embed, layer=layer), texts, "smollm2-instruct")[0] for _ in range(2)
        )
        for layer in (6, 30)
    }
    yield (
        f"SmolLM2-135M, {len(texts)} statements: layer 6 takes {seconds[6]:.1f} s, "
        f"{seconds[6] / seconds[30]:.0%} of the {seconds[30]:.1f} s of layer 30"
    )
