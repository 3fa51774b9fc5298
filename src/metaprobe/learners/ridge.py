"""The ridge probe: every penalty, and its error on left-out groups, in closed form.

In the eigenbasis of the standardised vectors, a penalty only rescales each coordinate. With H the
matrix that turns targets into fitted values, a group's errors when it is left out are
(I − H)⁻¹ times its residuals, where H is restricted to the group's own rows.
"""

from typing import NamedTuple

import numpy as np

from metaprobe.learners.eigenbasis import Basis

PENALTIES = np.logspace(-1, 7, 17)  # values of scikit-learn's alpha
BLOCK = 1024  # rows that are worked on at once


class RidgeFit(NamedTuple):
    """A trained ridge probe.

    Attributes
    ----------
    weights : (columns, width + 1): each column's weights on the vectors as given, and its bias.
    left_out : (n, columns): each row's prediction from the rows outside its group.
    penalties : the one for each column that makes those predictions' squared error least.
    """

    weights: np.ndarray
    left_out: np.ndarray
    penalties: np.ndarray


def fit_ridge(basis: Basis, values: np.ndarray, groups: np.ndarray) -> RidgeFit:
    """`values` is (n, columns). There must be two groups or more."""
    mean, coordinates = values.mean(axis=0), basis.coordinates
    scale = np.where(values.std(axis=0) > 0, values.std(axis=0), 1)
    centred = (values - mean) / scale
    shrinks = 1 / (basis.squares + PENALTIES[:, None])
    shrinks[:, -1] = 1 / len(values)  # the bias has no penalty
    weights = shrinks[:, None] * (coordinates @ centred.astype(np.float32)).T
    fitted = weights.reshape(-1, len(coordinates)).astype(np.float32) @ coordinates
    errors = centred - fitted.reshape(*weights.shape[:2], -1).mT  # (penalties, n, columns)
    for rows in _equal_groups(groups):
        errors[:, rows] = _left_out_errors(coordinates, rows, shrinks, errors[:, rows])
    best, columns = np.square(errors).sum(axis=1).argmin(axis=0), np.arange(values.shape[1])
    found = basis.unrotated(weights[best, columns]) * scale[:, None]
    found[:, -1] += mean
    return RidgeFit(found, values - scale * errors[best, :, columns].T, PENALTIES[best])


def _equal_groups(groups: np.ndarray) -> list[np.ndarray]:
    """Blocks of (groups, rows), in each of which the groups have one size."""
    sizes = np.bincount(groups)[groups]
    order, blocks = np.lexsort((groups, sizes)), []
    for size in np.unique(sizes):
        alike = order[sizes[order] == size].reshape(-1, size)
        blocks += np.array_split(alike, min(len(alike), 1 + alike.size // BLOCK))
    return blocks


def _left_out_errors(
    coordinates: np.ndarray, rows: np.ndarray, shrinks: np.ndarray, residuals: np.ndarray
) -> np.ndarray:
    """The result is (penalties, groups, rows, columns), as `residuals` is."""
    if rows.shape[1] == 1:
        leverages = shrinks @ np.square(coordinates[:, rows[:, 0]], dtype=np.float64)
        return residuals / np.maximum(1 - leverages, 1e-12)[..., None, None]
    own = coordinates.T[rows].astype(np.float64)  # (groups, rows, axes)
    if rows.shape[1] <= len(coordinates):
        systems = (np.eye(rows.shape[1]) - (own * shrink) @ own.mT for shrink in shrinks)
        return np.array([np.linalg.solve(*pair) for pair in zip(systems, residuals, strict=True)])
    products = own.mT @ own  # a large group has a smaller system by Woodbury's identity
    return np.array(
        [
            left + own @ np.linalg.solve(np.diag(1 / shrink) - products, own.mT @ left)
            for shrink, left in zip(shrinks, residuals, strict=True)
        ]
    )
