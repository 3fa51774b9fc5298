"""Benchmarks of the ensemble.

They time the stacked trainer against plain training loops, measure what bfloat16 does to the votes,
and measure the time that MetaProbe's shipped weights save.
"""

import warnings
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from sklearn.neural_network import MLPClassifier
from torch import nn

from benchmarks.common import LAPTOP, PROBES, product_rate, real_vectors, timed
from benchmarks.soft_tasks import OTHERS
from benchmarks.time_probe import compile_kernels
from metaprobe import ClassifierEnsemble, MetaProbe
from metaprobe.foundation.devices import product_precision
from metaprobe.foundation.gpus import choose_device
from metaprobe.learners.grid import Member, Training
from metaprobe.learners.trained_ensemble import TrainedEnsemble
from metaprobe.statistics.intervals import total_variation

N, WIDTH, CLASSES = 5452, 768, 6  # TREC-6 with a base model
ROUNDS = 3  # the methods take turns, and each keeps its best time


def speed(_: Namespace) -> Iterator[str]:
    device, random = str(choose_device(None)), np.random.default_rng(0)
    vectors, codes = random.standard_normal((N, WIDTH), np.float32), np.arange(N) % CLASSES
    default, lower = (product_precision(torch.device(device), p) for p in ("auto", "bfloat16"))
    yield f"on {device}, with products in {default} by default, and in {lower} on request"

    def stacked(members: list[Member], epochs: int, precision: Any = "auto") -> None:
        training = Training(epochs=epochs, precision=precision)
        TrainedEnsemble.train(members, vectors, codes, training, seed=0, device=device)

    def rounded(members: list[Member], epochs: int) -> None:
        stacked(members, epochs, "bfloat16")

    def plain(members: list[Member], epochs: int) -> None:
        plain_loop(
            members[0], torch.tensor(vectors).to(device), torch.tensor(codes).to(device), epochs
        )

    def scikit(members: list[Member], epochs: int) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            MLPClassifier(members[0].hidden, batch_size=128, max_iter=epochs, tol=0).fit(
                vectors, codes
            )

    for hidden in ((), (128,), (1024, 512), (1024, 1024)):
        count, epochs = (10 if sum(hidden) <= 256 else 2), 4
        members = [Member(hidden, "relu", replicate) for replicate in range(count)]
        times, peaks = [], []
        for _round in range(ROUNDS):
            times.append(
                [timed(way, members, epochs)[0] for way in (stacked, rounded, plain, scikit)]
            )
            peaks.append(product_rate(device))
        ours, quicker, *others = np.min(times, axis=0) / [count, count, 1, 1]
        sizes = members[0].layer_sizes(WIDTH, CLASSES)
        # Each layer takes three matrix products, except the first, whose inputs need no gradient.
        rate = (
            N * epochs * (6 * sum(a * b for a, b in sizes) - 2 * WIDTH * sizes[0][1]) / ours / 1e9
        )
        ratios = (
            f"{t / ours:.1f}× {n} ({t / quicker:.1f}× in {lower})"
            for t, n in zip(others, ("plain torch", "scikit-learn"), strict=True)
        )
        yield (
            f"{members[0].architecture}: {1000 * ours / epochs:.1f} ms a member and epoch, "
            f"{', '.join(ratios)}; {rate:.0f} GFLOP/s, "
            f"{rate / max(peaks):.0%} of the machine's {max(peaks):.0f}"
        )


def plain_loop(member: Member, inputs: torch.Tensor, codes: torch.Tensor, epochs: int) -> None:
    layers = [
        part
        for size in member.layer_sizes(WIDTH, CLASSES)
        for part in (nn.Linear(*size), nn.ReLU())
    ]
    network = nn.Sequential(*layers[:-1]).to(inputs.device)
    optimiser = torch.optim.AdamW(network.parameters(), 1e-3, fused=True)
    for _ in range(epochs):
        for rows in torch.randperm(N, device=inputs.device).split(128):
            optimiser.zero_grad()
            loss = nn.functional.cross_entropy(network(inputs[rows]), codes[rows])
            loss.backward()
            optimiser.step()
    loss.item()


def precision(_: Namespace) -> Iterator[str]:
    """How far bfloat16 products move the reduced grid's votes, beside another seed."""
    if product_precision(choose_device(None), "bfloat16") != "bfloat16":
        yield "This device has no instructions for bfloat16."
        return
    settings = [("trec-6", "roberta-base", 12, LAPTOP), ("ps-func", "roberta-large", 24, LAPTOP)]
    settings += [("conll04", "distilbert", 6, LAPTOP), ("conll04", "gpt2", 8, PROBES)]
    settings += [("truth", "smollm2-instruct", 12, OTHERS)]
    yield from (rounding_against_seed(setting, "bfloat16") for setting in settings)


def rounding_against_seed(setting: tuple, precision: str) -> str:
    """How far this precision moves the votes from float32's after 20 epochs, and another seed."""
    data = real_vectors(*setting)
    exact, rounded, reseeded = (
        ClassifierEnsemble(precision=own, random_state=seed, epochs=20)
        .fit(data.train, data.codes)
        .predict_proba(data.test)
        for own, seed in (("float32", 0), (precision, 0), ("float32", 1))
    )
    moved, by_seed = (total_variation(exact, other).mean() for other in (rounded, reseeded))
    return (
        f"{setting[0]} with {setting[1]}: a total variation of {moved:.4f}, and {by_seed:.4f} "
        f"from another seed: {moved / by_seed:.2f}"
    )


def universal_saving(_: Namespace) -> Iterator[str]:
    compile_kernels()
    data = real_vectors("conll04", "distilbert", 6)

    def predict(estimator: MetaProbe | ClassifierEnsemble) -> np.ndarray:
        return estimator.fit(data.train, data.codes).predict_proba(data.test)

    ours, predicted = timed(predict, MetaProbe(weights="universal"))
    theirs, votes = timed(predict, ClassifierEnsemble())
    yield (
        f"conll04: {ours:.1f} s with the universal weights, {theirs:.0f} s with 21 classifiers: "
        f"{theirs / ours:.0f}×, total variation {total_variation(votes, predicted).mean():.3f}"
    )
