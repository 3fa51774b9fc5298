"""The training vectors as the solvers see them: distinct, centred and scaled."""

import mmap
import sys
import warnings
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import cast

import numpy as np

from metaprobe.geometry.kernels import OVERLAP

_STRIP = 8192  # rows converted at a time, so that no second copy of the data is made


@dataclass(frozen=True)
class Cloud:
    points: np.ndarray  # (p, d) float64, one for each distinct pair of vector and label
    point_of: np.ndarray  # (n,) each example's row in `points`
    codes: np.ndarray  # (p,) each point's label, from 0
    centre: np.ndarray
    radius: float  # root mean square distance from the centre, in the user's units

    @classmethod
    def from_vectors(cls, vectors: np.ndarray, codes: np.ndarray) -> "Cloud":
        seen: dict[tuple[int, bytes], int] = {}
        digests = (blake2b(row.tobytes(), digest_size=16).digest() for row in np.asarray(vectors))
        keys = zip(codes.tolist(), digests, strict=True)
        point_of = np.array([seen.setdefault(key, len(seen)) for key in keys])
        seen.clear()
        _, rows, counts = np.unique(point_of, return_index=True, return_counts=True)

        centre = vectors.mean(axis=0, dtype=np.float64)
        points = np.empty((len(rows), vectors.shape[1]))
        for start in range(0, len(rows), _STRIP):
            points[start : start + _STRIP] = vectors[rows[start : start + _STRIP]] - centre
            _release_pages(vectors)
        largest = max(points.max(), -points.min()) or 1.0
        points /= largest  # scale down first, so that the squares cannot overflow or underflow
        spread = np.sqrt(np.average(np.einsum("ij,ij->i", points, points), weights=counts)) or 1.0
        points /= spread
        return cls(points, point_of, codes[rows], centre, float(largest * spread))

    @property
    def counts(self) -> np.ndarray:
        """How many examples each point stands for."""
        return np.bincount(self.point_of)

    def scale(self, vectors: np.ndarray) -> np.ndarray:
        """Centre and scale new vectors in the same way as the training points."""
        return np.ascontiguousarray((vectors - self.centre) / self.radius)

    @property
    def conflicting_examples(self) -> np.ndarray:
        return np.flatnonzero(self.conflicts[self.point_of])

    @cached_property
    def is_constant(self) -> bool:
        """Whether every example has the same vector."""
        return not np.ptp(self.points, axis=0).any()

    def warn_of_conflicts(self) -> None:
        if not len(rows := self.conflicting_examples):
            return
        message = (
            "Every row of X is the same vector, so nothing tells the labels apart. An encoder's "
            "first token at layer 0 is like this: use a later layer, or another pooling."
            if self.is_constant
            else f"{len(rows)} examples have the same vector as an example of another label, so "
            f"each stays a cluster of its own. The first are rows {rows[:6].tolist()}; "
            "`conflicts_` lists them all."
        )
        warnings.warn(message, stacklevel=3)

    @cached_property
    def conflicts(self) -> np.ndarray:
        """Mask of the points that coincide, within the tolerance, with one of another label."""
        mask = np.zeros(len(self.points), bool)
        mask[self._conflicting_pairs] = True
        return mask

    def conflicting_groups(self) -> list[np.ndarray]:
        """The points of each vector that has several labels, from most examples to fewest."""
        from scipy.cluster.hierarchy import DisjointSet

        groups, counts = DisjointSet(np.flatnonzero(self.conflicts).tolist()), self.counts
        for one, other in self._conflicting_pairs.tolist():
            groups.merge(one, other)
        return [np.array(sorted(g, key=lambda p: (-counts[p], p))) for g in groups.subsets()]

    @cached_property
    def _conflicting_pairs(self) -> np.ndarray:
        """The pairs of points that have different labels and lie within `OVERLAP` of each other.

        An orthogonal projection never lengthens a distance. So a search in a few random dimensions
        finds every such pair, along with some false ones that the full distance then rules out.
        """
        from scipy.spatial import KDTree

        width = self.points.shape[1]
        basis, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(width, min(width, 6))))
        pairs = KDTree(self.points @ basis).query_pairs(OVERLAP, output_type="ndarray")
        pairs = pairs[self.codes[pairs[:, 0]] != self.codes[pairs[:, 1]]]
        gaps = [np.linalg.norm(self.points[one] - self.points[other]) for one, other in pairs]
        return pairs[np.array(gaps) < OVERLAP]


def _release_pages(vectors: np.ndarray) -> None:
    """If the vectors are a read-only memory map, take the pages read so far out of this process.

    They would otherwise count towards its memory beside `points`. They are read again if needed.
    """
    while isinstance(vectors.base, np.ndarray):
        vectors = vectors.base
    if sys.platform != "win32" and isinstance(vectors, np.memmap) and vectors.mode == "r":
        cast(mmap.mmap, vectors.base).madvise(mmap.MADV_DONTNEED)
