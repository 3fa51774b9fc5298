"""The direction that is specific to a label, without what only goes along with it.

The difference Δ of two labels' means holds every property that differs between them. A property
that only goes along with the label still varies within each label, so whitening suppresses it:

    direction(λ) = (Σ + λ I)⁻¹ Δ, where Σ is the covariance within the labels

That runs from Δ itself, at λ = ∞, to Fisher's discriminant, which reads the label best but moves
almost nothing. The specific direction is Δ if that reads nearly as well as any. Otherwise it is
the least whitened one that gains nearly all that whitening can.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from metaprobe.data.splits import assign_folds

RIDGES = np.logspace(4, -3, 15)  # λ, in units of Σ's mean eigenvalue. The first stands for ∞
NEARLY_AS_WELL = 0.8  # of the best d′ on held-out examples, or of its gain over Δ's
FOLDS, MAX_ROWS = 5, 2000


class Covariance(NamedTuple):
    """Σ, as its eigenvalues in units of their mean and its (axes, width) eigenvectors."""

    values: np.ndarray
    axes: np.ndarray

    @classmethod
    def within(cls, vectors: np.ndarray, codes: np.ndarray) -> "Covariance":
        residuals = vectors - label_means(vectors, codes, codes.max() + 1)[codes]
        is_wide = len(residuals) < residuals.shape[1]
        values, turn = eigh(residuals @ residuals.T if is_wide else residuals.T @ residuals)
        is_real = values > 1e-10 * values.max()
        values, axes = values[is_real], turn[:, is_real].T
        axes = (axes / np.sqrt(values)[:, None]) @ residuals if is_wide else axes
        return cls(values * residuals.shape[1] / (values.sum() or 1), axes)

    def whiten(self, directions: np.ndarray, ridge: float) -> np.ndarray:
        """λ (Σ + λ I)⁻¹ times each direction."""
        if ridge == RIDGES[0]:
            return directions
        return (
            directions
            - (directions @ self.axes.T * self.values / (self.values + ridge)) @ self.axes
        )


def specific_directions(
    directions: np.ndarray, vectors: np.ndarray, codes: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """The `directions`, (…, width), whitened as much as these labelled vectors call for."""
    rows = np.sort(np.random.default_rng(0).permutation(len(codes))[:MAX_ROWS])
    vectors, codes = vectors[rows].astype(np.float64), codes[rows]
    separations = held_out_separations(vectors, codes, groups[rows])
    plain, best = separations[0], separations.max()
    if plain >= NEARLY_AS_WELL * best or best <= 0:
        return directions
    # Δ reads the label partly through what goes along with it, so only the gain beyond Δ counts.
    ridge = RIDGES[(separations - plain >= NEARLY_AS_WELL * (best - plain)).argmax()]
    return Covariance.within(vectors, codes).whiten(directions, ridge)


def held_out_separations(vectors: np.ndarray, codes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each of `RIDGES`, d′ between a label and the rest, as the mean over the labels.

    d′ is the difference of the two sides' mean projections, over their pooled standard deviation.
    """
    count, folds = codes.max() + 1, assign_folds(codes, groups, FOLDS)
    projections = np.zeros((len(RIDGES), len(codes), count))
    for fold in np.unique(folds):
        known, held = folds != fold, folds == fold
        centre = vectors[known].mean(axis=0)
        covariance = Covariance.within(vectors[known], codes[known])
        means = label_means(vectors[known] - centre, codes[known], count)
        for projected, ridge in zip(projections, RIDGES, strict=True):
            directions = covariance.whiten(means, ridge)
            lengths = np.linalg.norm(directions, axis=1)
            projected[held] = (
                (vectors[held] - centre) @ directions.T / np.where(lengths, lengths, 1)
            )
    separations = []
    for code in np.unique(codes):
        ours, rest = projections[:, codes == code, code], projections[:, codes != code, code]
        deviation = np.sqrt((ours.var(axis=1) + rest.var(axis=1)) / 2)
        separations.append((ours.mean(axis=1) - rest.mean(axis=1)) / np.maximum(deviation, 1e-12))
    return np.mean(separations, axis=0)


def label_means(vectors: np.ndarray, codes: np.ndarray, count: int) -> np.ndarray:
    """(count, width). A label with no example has zeros."""
    members = np.eye(count)[codes]
    return members.T @ vectors / np.maximum(members.sum(axis=0), 1)[:, None]
