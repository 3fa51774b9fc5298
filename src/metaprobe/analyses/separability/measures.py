"""The measurements of one layer, on each sample and pair of labels."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from metaprobe.analyses.separability.sampling import Samples
from metaprobe.arguments import finite_rows
from metaprobe.errors import Note
from metaprobe.geometry.capacity import Sample, chance_dimension
from metaprobe.geometry.interrupts import raise_if_stopped

# A layer's random vectors have about this many numbers in all, which keeps their noise well below
# the spread between samples. Small samples are cheap, and get more of them.
NUMBERS, MAX_NORMALS = 9600, 32
MIN_DISTINCT = 0.8  # a sample with fewer distinct vectors is too small to compare with the others


class Measures(NamedTuple):
    """Each is (pairs, samples). All are NaN where a sample has too many repeated vectors."""

    critical_dimension: np.ndarray
    chance: np.ndarray
    margin: np.ndarray
    shuffled_margin: np.ndarray

    @property
    def scores(self) -> np.ndarray:
        return 1 - self.critical_dimension / self.chance

    def notes(self, per_label: int) -> Iterator[Note]:
        if np.isnan(self.chance).any():
            yield Note(
                "repeated vectors",
                "no score, because too many different examples have the same vector. An encoder's "
                "first token is like this at layer 0, where mean pooling helps, and so are tokens "
                "without their context",
            )
            return
        if (lost := 1 - self.chance.mean() / chance_dimension(2 * per_label)) > 0.01:
            yield Note(
                "repeated vectors",
                "some different examples have the same vector, which makes the samples "
                f"{lost:.0%} smaller. That lowers the score, so distrust small differences",
            )
        if not (self.margin.all() and self.shuffled_margin.all()):
            yield Note(
                "overlap",
                "no margin ratio, because the labels overlap in a sample, as they are or shuffled. "
                "The score still holds. A `per_label` under half of the vectors' rank gives one",
            )


def measure(vectors: np.ndarray, samples: Samples, seed: int, place: str = "X") -> Measures:
    """Every layer gets the same random vectors and shuffles, so that their noise partly cancels."""
    _, count, size = samples.rows.shape
    n_normals = min(MAX_NORMALS, -(-NUMBERS // (len(samples.pairs) * count * 2 * size)))
    found = np.full((len(samples.pairs), count, len(Measures._fields)), np.nan)
    for pair, number in np.ndindex(found.shape[:2]):
        raise_if_stopped()
        random = np.random.default_rng([seed, pair, number])
        rows = samples.rows[samples.pairs[pair], number].T.ravel()  # the two labels in turn
        if sample := _distinct_sample(finite_rows(vectors, rows, place)):
            signs = np.resize([1.0, -1.0], n := len(sample.columns))
            found[pair, number] = (
                sample.critical_dimension(signs, random.normal(size=(n_normals, n))),
                chance_dimension(n),
                sample.margin(signs),
                sample.margin(random.permutation(signs)),
            )
    return Measures(*np.moveaxis(found, 2, 0))


def _distinct_sample(points: np.ndarray) -> Sample | None:
    """Different examples may have one vector in this layer alone. Keep the first of them."""
    sample = Sample(points)
    if not (repeated := sample.repeated()).any():
        return sample
    first, second = (2 * np.flatnonzero(~repeated[side::2]) + side for side in (0, 1))
    kept = np.ravel(list(zip(first, second, strict=False)))
    return Sample(points[kept]) if len(kept) >= MIN_DISTINCT * len(points) else None
