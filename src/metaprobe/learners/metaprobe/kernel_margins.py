"""Curved margins between the labels: logistic regression in a network's tangent kernel.

A wide network learns much as a kernel machine does with its neural tangent kernel (Jacot, Gabriel
and Hongler, NeurIPS 2018). So these margins bend where an ensemble's networks do.

Each label's score is a weighted sum of the kernel between a point and some training examples, the
*landmarks* (Nyström's method). Every training example takes part in fitting those weights.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, lapack
from scipy.special import expit, softmax
from sklearn.utils import gen_batches

from metaprobe.foundation.progress import progress
from metaprobe.geometry.interrupts import raise_if_stopped
from metaprobe.learners.eigenbasis import Axes, LargeBasis
from metaprobe.learners.logistic import label_logits, solve
from metaprobe.learners.metaprobe.expansions import Expansion

MAX_CELLS = 200_000_000  # examples × landmarks, which are held in float32
CELLS_AT_ONCE = 2**19  # so that the kernel's several steps work within the processor's cache
JITTER = 1e-3  # of the mean diagonal, so that repeated landmarks leave a matrix with an inverse
TOLERANCE = 1e-4
SAMPLE = 256  # examples, from which the solver's preconditioner is estimated


class KernelMargins(NamedTuple):
    landmarks: np.ndarray  # (landmarks, width)
    coefficients: np.ndarray  # (landmarks, labels)
    intercepts: np.ndarray  # (labels,)

    @classmethod
    def fit(
        cls, points: np.ndarray, codes: np.ndarray, landmarks: np.ndarray, strength: float
    ) -> "KernelMargins":
        """Minimise the summed cross-entropy, plus the scores' squared kernel norms / (2 strength).

        In the coordinates `whitening(landmarks) @ kernel`, that is a plain logistic regression.
        """
        kernel, rotation = tangent_kernel(points, landmarks), whitening(landmarks)
        kernel -= (mean := kernel.mean(axis=0, dtype=np.float64)).astype(np.float32)
        variances = np.square(kernel[:: 1 + len(kernel) // SAMPLE] @ rotation.T).mean(axis=0)
        basis = LargeBasis(kernel, Axes(rotation, variances), mean, np.ones(len(mean)))
        # For two labels the solver has one row of weights, the difference of two opposite ones.
        rows, strength = (1, 2 * strength) if codes.max() == 1 else (codes.max() + 1, strength)
        every_example, start = np.ones((1, len(codes)), bool), np.zeros((1, rows, len(mean) + 1))
        with progress("kernel margins"):
            (weights,) = solve(basis, codes, every_example, np.array([strength]), start, TOLERANCE)
        solved = basis.unrotated(label_logits(weights).astype(np.float64))
        solved -= solved.mean(axis=0)
        return cls(landmarks, solved[:, :-1].T, solved[:, -1])

    def scores(self, points: np.ndarray) -> np.ndarray:
        """(n, labels): logits. The product has the precision of `points`."""
        return self._logits(tangent_kernel(points, self.landmarks))

    def expansion(self, points: np.ndarray, codes: np.ndarray, strength: float) -> Expansion:
        """At the solution, an example's weight is strength × (one-hot label − probabilities)."""
        kernel, rotation = tangent_kernel(points, self.landmarks), whitening(self.landmarks)
        residuals = -softmax(self._logits(kernel), axis=1)
        residuals[np.arange(len(codes)), codes] += 1
        coordinates = partial(tangent_kernel, others=self.landmarks)
        return Expansion(
            strength * residuals, kernel, coordinates, partial(_times_inverse, rotation)
        )

    def _logits(self, kernel: np.ndarray) -> np.ndarray:
        return kernel @ self.coefficients.astype(kernel.dtype) + self.intercepts


def tangent_kernel(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(points, others): the tangent kernel of a network with one hidden layer of ReLUs.

    With a 1 appended to each vector for the bias, and θ the angle between two of them, it is

        |x| |x′| (sin θ + 2 (π − θ) cos θ) / 2π
    """
    found = points @ others.T.astype(points.dtype)
    lengths, other_lengths = (
        np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=found.dtype) + 1)
        for vectors in (points, others)
    )
    for batch in gen_batches(len(points), 1 + CELLS_AT_ONCE // len(others)):
        raise_if_stopped()
        sizes = np.outer(lengths[batch], other_lengths)
        cosines = ((found[batch] + 1) / sizes).clip(-1, 1)
        sines, angles = np.sqrt(1 - cosines**2), np.arccos(cosines)
        found[batch] = sizes * (sines + 2 * (np.pi - angles) * cosines) / (2 * np.pi)
    return found


def whitening(landmarks: np.ndarray) -> np.ndarray:
    """The float32 matrix W for which WᵀW is the inverse of the kernel between the landmarks."""
    kernel = tangent_kernel(landmarks, landmarks).astype(np.float64)
    kernel[np.diag_indices_from(kernel)] += JITTER * kernel.diagonal().mean()
    factor = cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0].astype(np.float32)


def _times_inverse(rotation: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return rows @ rotation.T @ rotation


def choose_landmarks(positions: np.ndarray, most: int) -> np.ndarray:
    """The rows of up to `most` examples, drawn mainly from where the labels meet.

    `positions` has each example's place across the linear margin to its nearest rival label, which
    is 1 on its own label's edge. The chance of being drawn falls quickly beyond that edge.
    """
    waits = np.random.default_rng(0).exponential(size=len(positions))
    order = np.argsort(waits / (expit(3 - 4 * positions) + 1e-9))
    return order[: min(most, MAX_CELLS // len(positions))]
