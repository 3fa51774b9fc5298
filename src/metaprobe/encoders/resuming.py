"""Embedding only the examples that a store lacks, so that a pass goes on where it was stopped."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from filelock import FileLock

from metaprobe.data.dataset import Dataset
from metaprobe.data.prompts import Passage
from metaprobe.encoders.base import Encoder
from metaprobe.encoders.extraction import (
    Notes,
    Request,
    by_side,
    compare_sides,
    pooled_vectors,
    sides_of,
)
from metaprobe.encoders.vector_store import Found, VectorStore
from metaprobe.foundation.artefacts import write_text
from metaprobe.foundation.digests import short_digest

FIRST_DAY = "first_day.txt"


class StoredExamples:
    """A dataset's vectors at some layers, as far as a store has them.

    If its pairs are embedded `apart`, the store holds each side's vector.
    """

    def __init__(
        self, store: VectorStore, dataset: Dataset, layers: Sequence[int], apart: bool, heads: int
    ) -> None:
        self.store, self.layers, self.apart, self.heads = store, layers, apart, heads
        self.sides = sides_of(dataset, apart)
        self.keys = list(map(example_keys, self.sides))

    def lacking(self) -> list[np.ndarray]:
        """For each side, the rows that the store lacks just now."""
        return [np.flatnonzero(self.store.find(keys).lacking(self.layers)) for keys in self.keys]

    def add(self, layer: int, rows: Iterable[int], vectors: Iterable[np.ndarray]) -> None:
        """Store whole examples' vectors, which were made elsewhere in the same way."""
        with self.store.writing([layer]) as add:
            for row, vector in zip(rows, vectors, strict=True):
                parts = by_side(vector[None], self.heads, self.apart)[0]
                for side, keys in enumerate(self.keys):
                    add(keys[row], [parts[:, side].ravel()])

    def copy(self, layer: int, out: np.ndarray) -> None:
        """Fill (examples, width), once nothing is lacking."""
        parts = by_side(out, self.heads, self.apart)
        for side, found in enumerate(self._found):
            found.copy(layer, parts[:, :, side])
        if self.apart:
            compare_sides(parts)

    @cached_property
    def _found(self) -> list[Found]:
        return list(map(self.store.find, self.keys))


def embed_lacking(encoder: Encoder, wanted: Sequence[StoredExamples], pooling: str) -> Notes:
    """Complete the stores in one pass. Return the notes on each passage that was read."""
    notes, requests, destinations = Notes(), [], []
    with ExitStack() as writers:
        for examples in wanted:
            add = writers.enter_context(examples.store.writing(examples.layers))
            for side, keys, rows in zip(
                examples.sides, examples.keys, examples.lacking(), strict=True
            ):
                requests.append(Request(side, [(pooling, k) for k in examples.layers], rows))
                destinations.append((add, keys))
        for number, row, vectors in pooled_vectors(encoder, requests, notes):
            add, keys = destinations[number]
            add(keys[row], vectors)
    return notes


def example_keys(dataset: Dataset) -> list[str]:
    """Equal for examples that have the same passage and the same targets."""
    passages = map(cache(short_digest), dataset.passages)
    return list(map(short_digest, zip(passages, dataset.word_spans, strict=True)))


def keep_first_day(encoder: Encoder, passages: Iterable[Passage], folder: Path) -> None:
    """If the chat template holds the date, give it that of the first work in this folder."""
    if today := encoder.describe_chats(passages).get("chat_date"):
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / f".{FIRST_DAY}.lock"):
            if not (path := folder / FIRST_DAY).exists():
                write_text(path, today)
        encoder.repeat_chats({"chat_date": path.read_text("utf-8")})
