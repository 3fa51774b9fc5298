"""The measurements of one layer, on each sample and pair of labels."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from metaprobe.analyses.separability.sampling import Samples
from metaprobe.foundation.arguments import finite_rows
from metaprobe.foundation.errors import Note
from metaprobe.geometry.capacity import Sample, chance_dimension
from metaprobe.geometry.interrupts import raise_if_stopped
from metaprobe.learners.eigenbasis import ROUNDING
from metaprobe.statistics.estimates import Interval
from metaprobe.statistics.neighbourhoods import Afar, Rows

MIN_DISTINCT = 0.8  # samples with fewer distinct vectors are too small to compare with others
MIN_UNEXPLAINED = 1e-4  # of a dimension's variance, so that none is scaled by over 100 times more


class Measures(NamedTuple):
    """The dimensions are (pairs, rounds, samples), and the margins those of the first round.

    All are NaN if the samples have too many repeated vectors. `from_afar` is the value and the
    interval of the check that the labels are told apart without each example's neighbours.
    """

    critical_dimension: np.ndarray
    chance: np.ndarray
    margin: np.ndarray
    shuffled_margin: np.ndarray
    from_afar: np.ndarray

    @property
    def scores(self) -> np.ndarray:
        return 1 - self.critical_dimension / self.chance

    def notes(self, per_label: int) -> Iterator[Note]:
        if np.isnan(self.chance).any():
            yield Note(
                "repeated vectors",
                "no score, because too many different examples have the same vector, or nearly. An "
                "encoder's first token is like this at layer 0, where mean pooling helps, and so "
                "are tokens without their context",
            )
            return
        if (lost := 1 - self.chance.mean() / chance_dimension(2 * per_label)) > 0.01:
            yield Note(
                "repeated vectors",
                "some different examples have the same vector, or nearly, which makes the samples "
                f"{lost:.0%} smaller. That lowers the score, so distrust small differences",
            )
        if not (self.margin.all() and self.shuffled_margin.all()):
            yield Note(
                "overlap",
                "no margin ratio, because the labels overlap in a sample, as they are or shuffled. "
                "The score still holds. A `per_label` under half of the vectors' rank gives one",
            )


def measure(
    vectors: np.ndarray,
    samples: Samples,
    seed: int,
    place: str = "X",
    copies: np.ndarray | None = None,
) -> Measures:
    """Every layer gets the same random vectors and shuffles, so that their noise partly cancels.

    `copies` has a number for each row, which those that are near copies in this layer share.
    """
    shape = len(samples.pairs), *samples.rows.shape[1:3]
    dimensions, margins = np.zeros((2, *shape)), np.zeros((2, shape[0], shape[2]))
    full = chance_dimension(2 * samples.per_label)
    for turn, drawn in enumerate(samples.rows.swapaxes(0, 1)):
        labels = (finite_rows(vectors, rows.ravel(), place) for rows in drawn)
        moments = [_moments_of_others(points, shape[2]) for points in labels]
        for (pair, (one, other)), number in product(enumerate(samples.pairs), range(shape[2])):
            raise_if_stopped()
            random = np.random.default_rng([seed, pair, turn, number])
            rows = drawn[[one, other], number].T.ravel()  # the two labels in turn
            points = vectors[rows].astype(np.float64)
            scaled = _scaled(points, moments[one][number], moments[other][number])
            sample = Sample(scaled)
            kept = _distinct(sample, None if copies is None else copies[rows])
            if len(kept) < len(rows):
                sample = Sample(scaled[kept])
            signs = np.resize([1.0, -1.0], n := len(kept))
            critical = sample.critical_dimension(signs, random.normal(size=(1, n)))
            dimensions[:, pair, turn, number] = critical, chance_dimension(n)
            if not turn:
                own = Sample(points[kept])  # margins are in the vectors' own units
                margins[:, pair, number] = own.margin(signs), own.margin(random.permutation(signs))
        if dimensions[1, :, : turn + 1].mean(axis=(1, 2)).min() < MIN_DISTINCT * full:
            return Measures._make([*dimensions * np.nan, *margins * np.nan, np.array(Interval())])
    return Measures._make([*dimensions, *margins, np.array(_from_afar(vectors, samples))])


def _from_afar(vectors: np.ndarray, samples: Samples) -> Interval:
    """The check on all the examples that were drawn, in their order."""
    rows, firsts = np.unique(samples.rows, return_index=True)
    labels = firsts // samples.rows[0].size == np.arange(len(samples.labels))[:, None]
    drawn = Rows(vectors[rows], labels.T.astype(np.float32), samples.groups.ravel()[firsts])
    return Afar(drawn).correlations()[0]


def _moments_of_others(points: np.ndarray, count: int) -> list[np.ndarray | None]:
    """For each of one label's `count` samples, the mean and the variance in all the other ones."""
    if count == 1:
        return [None]
    centre = points.mean(axis=0, dtype=np.float64)
    centred = (points - centre).reshape(count, -1, len(centre))
    sums, squares = centred.sum(axis=1), np.einsum("sij,sij->sj", centred, centred)
    others = len(points) - centred.shape[1]
    means = -sums / others
    variances = np.maximum((squares.sum(axis=0) - squares) / others - means**2, 0)
    return list(np.stack([means + centre, variances], axis=1))


def _scaled(points: np.ndarray, one: np.ndarray | None, other: np.ndarray | None) -> np.ndarray:
    """Each dimension in units of its spread within the labels, so that a faint one is not lost.

    How much of the spread is within the labels is taken from the other samples. This sample's own
    labels thus have no say, and the chance level holds. With no others, nothing is scaled.
    """
    if one is None or other is None:
        return points
    within, between = (one[1] + other[1]) / 2, (one[0] - other[0]) ** 2 / 4
    total = within + between
    unexplained = np.divide(within, total, out=np.ones_like(total), where=total > 0)
    mean, spread = points.mean(axis=0), points.std(axis=0)
    spread[spread <= ROUNDING * np.abs(mean)] = np.inf
    return (points - mean) / (spread * np.sqrt(np.maximum(unexplained, MIN_UNEXPLAINED)))


def _distinct(sample: Sample, copies: np.ndarray | None) -> np.ndarray:
    """The points to keep, with the labels still in turn: the first of any that coincide."""
    repeated = sample.repeated()
    if copies is not None:
        repeated |= np.tril(copies[:, None] == copies, -1).any(axis=1)
    first, second = (2 * np.flatnonzero(~repeated[side::2]) + side for side in (0, 1))
    kept = np.ravel(list(zip(first, second, strict=False)))
    return kept if len(kept) else np.arange(2)
