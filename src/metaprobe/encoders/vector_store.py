"""A folder of finished vectors, which outlives a process that is killed.

It holds *parts*. Each is a `.npy` file of (layers, examples, width), and a `.json` file that names
those layers and examples. The second is written last, so a part is whole or it is not there.
Several processes may add parts at once. All the vectors in one folder must be made in one way.
"""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import numpy as np

from metaprobe.foundation.artefacts import atomic, reading, write_text

SAVING_SECONDS = 30  # vectors wait no longer than this to be stored
PART_BYTES = 2**28  # nor do more than these


class Part(NamedTuple):
    """`keys` has one for each example."""

    path: Path
    layers: list[int]
    keys: list[str]

    def vectors(self) -> np.ndarray:
        """A read-only memory map."""
        with reading(self.path):
            return np.load(self.path, mmap_mode="r")

    def publish(self) -> None:
        """Let others find it, once its vectors are written."""
        index = json.dumps({"layers": self.layers, "keys": self.keys})
        write_text(self.path.with_suffix(".json"), index)

    def delete(self) -> None:
        self.path.with_suffix(".json").unlink(missing_ok=True)
        self.path.unlink(missing_ok=True)


class Found(NamedTuple):
    """Where some wanted examples are: each part, with their rows in it and among those wanted."""

    wanted: int
    places: list[tuple[Part, np.ndarray, np.ndarray]]

    def lacking(self, layers: Sequence[int]) -> np.ndarray:
        """For each example, whether any of these layers is missing."""
        is_held = {layer: np.zeros(self.wanted, bool) for layer in layers}
        for part, _, rows in self.places:
            for layer in is_held.keys() & part.layers:
                is_held[layer][rows] = True
        return ~np.all(list(is_held.values()), axis=0)

    def copy(self, layer: int, out: np.ndarray) -> None:
        """`out` is (examples, …). It takes as many numbers of each vector as it has room for."""
        for part, stored, rows in self.places:
            if layer in part.layers:
                vectors = part.vectors()[part.layers.index(layer)]
                out[rows] = vectors[stored, : out[0].size].reshape(len(rows), *out.shape[1:])


class VectorStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def parts(self) -> Iterator[Part]:
        for index in sorted(self.folder.glob("[!.]*.json")):
            if (path := index.with_suffix(".npy")).exists():
                with reading(index):
                    part = Part(path, **json.loads(index.read_bytes()))
                yield part

    def find(self, keys: Sequence[str]) -> Found:
        rows_of, places = defaultdict(list), []
        for row, key in enumerate(keys):
            rows_of[key].append(row)
        for part in self.parts():
            pairs = [(k, row) for k, key in enumerate(part.keys) for row in rows_of.get(key, ())]
            if pairs:
                stored, rows = np.transpose(pairs)
                places.append((part, stored, rows))
        return Found(len(keys), places)

    @contextmanager
    def writing(self, layers: Sequence[int]) -> Iterator[Callable[[str, list[np.ndarray]], None]]:
        """Yield a function that takes an example's key, and its vector at each layer.

        What it has been given is stored even if the block fails or is interrupted.
        """
        waiting: dict[str, np.ndarray] = {}
        due = time.monotonic() + SAVING_SECONDS

        def add(key: str, vectors: list[np.ndarray]) -> None:
            nonlocal due
            padded = np.zeros((len(layers), max(map(len, vectors))), np.float32)
            for row, vector in zip(padded, vectors, strict=True):
                row[: len(vector)] = vector
            waiting[key] = padded
            if time.monotonic() >= due or len(waiting) * padded.nbytes >= PART_BYTES:
                self._save(layers, waiting)
                due = time.monotonic() + SAVING_SECONDS

        try:
            yield add
        finally:
            self._save(layers, waiting)

    def _save(self, layers: Sequence[int], waiting: dict[str, np.ndarray]) -> None:
        if waiting:
            part = Part(self.folder / f"{uuid4().hex}.npy", list(layers), list(waiting))
            with atomic(part.path) as scratch, scratch.open("wb") as stream:
                np.save(stream, np.stack(list(waiting.values()), axis=1))
            part.publish()
            waiting.clear()
