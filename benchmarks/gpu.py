"""Benchmarks that need a CUDA device: the paper's 1010 classifiers, and a large model."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from string import ascii_lowercase

import numpy as np
import torch
from tokenizers.pre_tokenizers import ByteLevel
from transformers import AutoModel, GPT2Tokenizer, LlamaConfig

from benchmarks.common import in_new_process, real_vectors, timed
from benchmarks.ensemble import CLASSES, WIDTH, N, plain_loop, rounding_against_seed
from benchmarks.sharing import compare
from benchmarks.time_probe import peak_bytes
from metaprobe import ClassifierEnsemble, embed
from metaprobe.learners.grid import Grid, Member
from metaprobe.statistics.intervals import total_variation

EPOCHS = 50
TEXTS, TOKENS = 1000, 200


def paper_grid(_: Namespace) -> Iterator[str]:
    """The baseline trains one member of each shape for two epochs, and its time is scaled up."""
    vectors = np.random.default_rng(0).standard_normal((N, WIDTH), np.float32)
    codes = np.arange(N) % CLASSES
    inputs, labels = torch.tensor(vectors).cuda(), torch.tensor(codes).cuda()
    plain_loop(Member((128,), "relu", 0), inputs, labels, 1)  # so that CUDA has started
    plain = sum(
        count * EPOCHS / 2 * timed(plain_loop, Member(hidden, "relu", 0), inputs, labels, 2)[0]
        for hidden, count in Counter(m.hidden for m in Grid(grid="paper").members()).items()
    )
    for call in ("the first call", "a second"):
        seconds = timed(ClassifierEnsemble(grid="paper", epochs=EPOCHS).fit, vectors, codes)[0]
        yield (
            f"{torch.cuda.get_device_name()}, 1010 for {EPOCHS} epochs, {call}: {seconds:.1f} s, "
            f"{plain / seconds:.0f}× a plain loop's {plain:.0f} s; "
            f"{torch.cuda.max_memory_allocated() / 1e9:.1f} GB of its memory"
        )


def reduced_grid(_: Namespace) -> Iterator[str]:
    """With another seed, the 1010 share no member with the 21."""
    data = real_vectors("conll04", "distilbert", 6)
    small = ClassifierEnsemble().fit(data.train, data.codes).predict_proba(data.test)
    full = ClassifierEnsemble(grid="paper", random_state=1).fit(data.train, data.codes)
    by_member = np.array(list(full._trained.predictions(data.test, None)))
    large, accuracies = full.predict_proba(data.test), (by_member == data.gold).mean(axis=1)
    single = 1 - np.take_along_axis(large.T, by_member, axis=0).mean()
    yield (
        f"conll04, the reduced 21 against {len(by_member)} others: total variation "
        f"{total_variation(small, large).mean():.4f}, the same majority on "
        f"{(small.argmax(1) == large.argmax(1)).mean():.1%} of the test set; one member is at "
        f"{single:.4f}"
    )
    yield f"their accuracy is {accuracies.mean():.2%} ± {accuracies.std():.2%}"


def rounding(_: Namespace) -> Iterator[str]:
    """How far the default TF32 products move the reduced grid's votes, beside another seed."""
    for setting in (("conll04", "distilbert", 6), ("trec-6", "roberta-base", 12)):
        yield rounding_against_seed(setting, "auto")


def large_model(_: Namespace) -> Iterator[str]:
    yield from in_new_process(_embed_with_large_model)


def _embed_with_large_model() -> list[str]:
    """It has the blocks of Llama 3's 8 billion parameters, with random weights, and reads bytes."""
    before = peak_bytes()
    tokens = ["<|endoftext|>", *sorted(ByteLevel.alphabet())]
    tokenizer = GPT2Tokenizer({token: i for i, token in enumerate(tokens)}, [], pad_token=tokens[0])
    shape: dict = {"intermediate_size": 14336, "num_key_value_heads": 8, "use_cache": False}
    with torch.device("cuda"):
        model = AutoModel.from_config(LlamaConfig(vocab_size=257, **shape), dtype=torch.bfloat16)
    random, letters = np.random.default_rng(0), list(ascii_lowercase)
    lengths = random.integers(TOKENS // 2, 3 * TOKENS // 2, TEXTS)
    texts = ["".join(random.choice(letters, length)) for length in lengths]
    embed(texts[:8], model.eval(), tokenizer=tokenizer)
    host = peak_bytes() - before
    seconds, line = compare(texts, model, tokenizer, {"layer": list(range(33))})
    rate = 2 * model.num_parameters() * lengths.sum() / seconds / 1e12
    return [
        f"{TEXTS} texts of about {TOKENS} tokens, 33 layers: {line}; {rate:.0f} TFLOP/s",
        f"CUDA and its libraries add {host / 1e9:.1f} GB to the host's memory",
    ]
