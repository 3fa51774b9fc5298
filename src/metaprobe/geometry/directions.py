"""Directions from one label to another, in the vectors' own coordinates."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
from sklearn.utils.extmath import randomized_svd

from metaprobe.foundation.arguments import pair_codes
from metaprobe.foundation.arrays import from_torch
from metaprobe.foundation.errors import InputError, require
from metaprobe.foundation.origins import Origin, require_same_origin
from metaprobe.foundation.vectors import origin_of
from metaprobe.geometry.cloud import Cloud
from metaprobe.geometry.margins import find_margin

Kind = Literal["logistic", "mean", "max_margin"]
KINDS: tuple[Kind, ...] = get_args(Kind)
ALONG = 0.9  # the cosine above which an axis points along the vectors' mean
FAINT = 0.1  # of the median dimension's spread, and of the probe's squared standardised weights


class NoDirection(InputError):
    """The data have no direction of this kind between these labels."""


@dataclass(frozen=True, eq=False, repr=False)
class Direction:
    """A unit vector that points from `label` to `other_label`. NumPy treats it as that vector.

    Attributes
    ----------
    vector : ndarray of shape (width,)
        The direction, of length 1, in the coordinates of the vectors as they were given.
    offset : float
        `X @ vector + offset` is the signed distance from the boundary between the labels. It is
        positive on the side of `other_label`.
    gap : float
        How far apart the two labels' means lie along `vector`. To steer from the first label to the
        second, add `gap * vector`.
    origin : dict
        The model, site, layer and head that the direction was found at, and how the vectors were
        pooled. It is empty unless they came from `embed`.
    """

    vector: np.ndarray
    offset: float
    gap: float
    label: Hashable
    other_label: Hashable
    kind: str
    origin: Origin = field(default_factory=Origin)

    def project(self, X: Any) -> np.ndarray:
        """Each row's signed distance from the boundary."""
        vectors = self._same_width(X)
        require_same_origin(self.origin, origin_of(X), subject="this direction")
        return vectors @ self.vector + self.offset

    def cosine(self, other: Any) -> float:
        """The cosine with another direction or vector, such as that of another dataset."""
        vector = self._same_width(other)
        return float(self.vector @ vector / np.linalg.norm(vector))

    def _same_width(self, given: Any) -> np.ndarray:
        if (array := np.asarray(from_torch(given), np.float64)).shape[-1:] != self.vector.shape:
            raise InputError(
                f"This direction has {len(self.vector)} dimensions, and was given the shape "
                f"{array.shape}. Give it vectors from the same model."
            )
        return array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.vector, dtype, copy=copy)

    def __repr__(self) -> str:
        return (
            f"Direction({self.kind}, from {self.label!r} to {self.other_label!r}, in "
            f"{len(self.vector)} dimensions, offset={self.offset:.4g}, gap={self.gap:.4g})"
        )


@dataclass(frozen=True)
class Directions:
    """Finds the directions between the labels of one set of training vectors.

    `logits` is (labels, width + 1): a linear probe's weights for each label, and then its bias.
    """

    cloud: Cloud
    classes: Sequence[Hashable]
    logits: np.ndarray | None = None
    origin: Origin = field(default_factory=Origin)

    def between(self, label: Hashable, other: Hashable, kind: Kind) -> Direction:
        require("direction", "kind", str(kind)[:30], KINDS)
        if kind == "logistic" and self.logits is None:
            raise InputError("A logistic direction needs the linear probe of `probe_layers`.")
        first, second = pair_codes(self.classes, label, other)
        start, end = self._means[[first, second]]
        if kind == "max_margin":
            members = (np.flatnonzero(self.cloud.codes == code) for code in (first, second))
            if not (margin := find_margin(self.cloud, *members)).width:
                raise NoDirection(
                    f"The hulls of {label!r} and {other!r} overlap, so no plane separates them and "
                    'there is no maximum margin. Use kind="mean", or `probe_layers` and "logistic".'
                )
            start, end = margin.start, margin.end
        vector = self._without_huge_token(end - start) if kind == "mean" else end - start
        offset = -vector @ (start + end) / 2
        if kind == "logistic" and self.logits is not None:
            vector, offset = self._without_faint(self.logits[second] - self.logits[first])
        if self.cloud.is_constant or not (length := np.linalg.norm(vector)):
            raise NoDirection(f"{label!r} and {other!r} have the same mean. Use another layer.")
        vector = vector / length
        gap = (self._means[second] - self._means[first]) @ vector
        return Direction(
            vector, float(offset / length), float(gap), label, other, kind, self.origin
        )

    def _without_huge_token(self, difference: np.ndarray) -> np.ndarray:
        """A difference of means, less its part along the states of a decoder's first token.

        Those are huge and the same in every text, so a mean over tokens has them in proportion to
        1 / length. They are recognised as one axis that holds most of the vectors' variance and
        points along their mean. Adding it to other tokens would only break the model.
        """
        pooling = self.origin.get("pooled_by", self.origin.get("pooling"))
        if not (pooling in ("mean", "sum", "max") or self.origin.get("spans")):
            return difference
        if (axis := self._dominant_axis) is None:
            return difference
        return difference - (difference @ axis) * axis

    @cached_property
    def _dominant_axis(self) -> np.ndarray | None:
        points, centre = self.cloud.points, self.cloud.centre
        _, (size,), (axis,) = randomized_svd(points, 1, random_state=0)
        holds_most = size**2 > np.square(points).sum() / 2
        return axis if holds_most and abs(axis @ centre) > ALONG * np.linalg.norm(centre) else None

    def _without_faint(self, logit: np.ndarray) -> tuple[np.ndarray, float]:
        """The weights and the bias, with the dimensions that barely vary held at their means.

        The probe standardises its input, so such a dimension gets a huge weight, which would be the
        whole direction. MiniLM's last layer has three. They stay if the probe relies on them.
        """
        weights, spread = logit[:-1], self._spread
        is_faint = spread < FAINT * np.median(spread[spread > 0] if spread.any() else spread)
        reliance = (weights * spread) ** 2
        is_faint &= reliance[is_faint].sum() <= FAINT * reliance.sum()
        return weights * ~is_faint, logit[-1] + weights[is_faint] @ self.cloud.centre[is_faint]

    @cached_property
    def _spread(self) -> np.ndarray:
        return self.cloud.points.std(axis=0)

    @cached_property
    def _means(self) -> np.ndarray:
        cloud, counts = self.cloud, self.cloud.counts
        masks = (cloud.codes == code for code in range(len(self.classes)))
        means = [np.average(cloud.points[own], axis=0, weights=counts[own]) for own in masks]
        return cloud.centre + cloud.radius * np.array(means)


def along_column(
    vectors: np.ndarray, values: np.ndarray, weights: np.ndarray, name: Hashable, target: str
) -> Direction:
    """The direction in which a probe's score of one column rises. `weights` end with the bias.

    A label's goes from the examples without it to those with it. A number's goes from the examples
    below its mean to those above, and its boundary is where the mean is predicted.
    """
    is_number, is_high = target == "continuous", values > values.mean()
    logit = weights - np.r_[np.zeros(len(weights) - 1), values.mean() if is_number else 0]
    if is_high.all() or not is_high.any():
        raise NoDirection(f"Every training example has the same value of {name!r}.")
    ends = (f"low {name}", f"high {name}") if is_number else (f"not {name}", name)
    directions = Directions(
        Cloud.from_vectors(vectors, is_high.astype(int)), ends, np.array([0 * logit, logit])
    )
    return replace(directions.between(*ends, "logistic"), kind="ridge" if is_number else "logistic")
