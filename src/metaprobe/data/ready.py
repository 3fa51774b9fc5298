"""Ready vectors that stay in their files until one layer of them is copied."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from metaprobe.foundation.arrays import from_torch
from metaprobe.foundation.errors import InputError

BLOCK = 2**24  # numbers that are read at a time


class VectorFile(NamedTuple):
    """`matrix` gives a layer as (examples, width): an array, a memory map or a tensor."""

    name: str
    matrix: Callable[[int], Any]
    examples: int
    depth: int  # the last layer's number, which is 0 without a layer axis
    width: int
    layer_axis: int | None = None


@dataclass(frozen=True)
class ReadyVectors:
    """Some `rows` of the `files`, counted as if those were one.

    As a NumPy array, it is the last layer.
    """

    files: tuple[VectorFile, ...]
    rows: np.ndarray

    @classmethod
    def of(cls, file: VectorFile) -> "ReadyVectors":
        return cls((file,), np.arange(file.examples))

    @classmethod
    def join(cls, parts: Sequence["ReadyVectors"]) -> "ReadyVectors":
        first, *others = files = tuple(file for part in parts for file in part.files)
        for other in others:
            if (other.width, other.depth) != (first.width, first.depth):
                raise InputError(
                    f"{first.name} has {first.width} dimensions at {first.depth + 1} layer(s), and "
                    f"{other.name} has {other.width} at {other.depth + 1}. Both must come from the "
                    "same model."
                )
        starts = np.cumsum([0, *(sum(file.examples for file in part.files) for part in parts)])
        return cls(files, np.concatenate([p.rows + s for p, s in zip(parts, starts, strict=False)]))

    @property
    def depth(self) -> int:
        return self.files[0].depth

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.files[0].width

    def __getitem__(self, rows: np.ndarray) -> "ReadyVectors":
        return replace(self, rows=self.rows[rows])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self.copy(self.depth, np.empty(self.shape, dtype or np.float32))

    def copy(self, layer: int, out: np.ndarray) -> np.ndarray:
        for positions, block in self._blocks(layer):
            out[positions] = block
        return out

    def fingerprints(self) -> np.ndarray:
        """A key for each row, which the rows with equal vectors at the last layer share."""
        keys = np.empty(len(self.rows), object)
        for positions, block in self._blocks(self.depth):
            keys[positions] = list(map(fingerprint, block))
        return keys

    def _blocks(self, layer: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Positions among `rows`, and their vectors in float32."""
        start, step = 0, max(1, BLOCK // self.shape[1])
        for file in self.files:
            own = np.flatnonzero((self.rows >= start) & (self.rows < start + file.examples))
            matrix = file.matrix(layer)
            for positions in np.split(own, range(step, len(own), step)):
                rows = self.rows[positions] - start
                place = file.name + (f", layer {layer}" if file.depth else "")
                yield positions, finite(matrix[rows], rows, place)
            start += file.examples


def fingerprint(vector: np.ndarray) -> str:
    return hashlib.blake2b(vector.tobytes(), digest_size=12).hexdigest()


def finite(block: Any, rows: np.ndarray, place: str, dtype: type = np.float32) -> np.ndarray:
    """`block` has these `rows` of a file, and may be a tensor: NumPy has no bfloat16."""
    with np.errstate(over="ignore"):
        matrix: np.ndarray = np.asarray(from_torch(block), dtype)
    if len(bad := np.flatnonzero(~np.isfinite(matrix).all(axis=1))):
        raise InputError(
            f"{place}, row {rows[bad[0]] + 1}: a value is NaN, infinite or too large for float32. "
            "Mend or remove the row."
        )
    return matrix
