"""From subwords to words, and from words to the vector of an example."""

from collections.abc import Iterable

import torch

from metaprobe.data.example import Span
from metaprobe.encoders.base import States
from metaprobe.encoders.spec import OWN_POOLING


def pool_subwords(pieces: torch.Tensor, of_word: list[list[int]], how: str) -> torch.Tensor:
    """(layers, pieces, width) → (layers, words, width)."""
    if how in ("first", "last"):
        return pieces[:, [positions[0 if how == "first" else -1] for positions in of_word]]
    words = pieces[:, [positions[0] for positions in of_word]]
    for word, positions in enumerate(of_word):
        if len(positions) > 1:
            words[:, word] = pool_words(pieces[:, positions], how)
    return words


def pool_example(
    states: States, targets: tuple[Span, ...], sentence_pooling: str
) -> Iterable[torch.Tensor]:
    """For each layer, (targets, width): a span pair's head and tail, or else one row."""
    if targets:
        words = states.words()[:, states.passage.first_word :]
        return torch.stack([words[:, start:end].mean(1) for start, end in targets], dim=1)
    if sentence_pooling == OWN_POOLING:
        return [vector[None] for vector in states.own]
    if sentence_pooling in ("first", "last"):
        return getattr(states, sentence_pooling)[:, None]
    return pool_words(states.words(), sentence_pooling)[:, None]


def pool_words(words: torch.Tensor, how: str) -> torch.Tensor:
    """(layers, words, width) → (layers, width)."""
    if how == "product":
        # The product of n words leaves float32's range near n = 50, so keep its sign and the
        # n-th root of its magnitude, by way of logarithms.
        return words.sign().prod(1) * words.abs().log().mean(1).exp()
    if how == "max":
        return words.amax(1)
    return words.sum(1) if how == "sum" else words.mean(1)
