"""Whether two convex hulls overlap, and how far apart they are.

Every answer comes with a witness, which proves it: a common point, or a separating plane.
"""

import math
import warnings
from typing import Any, Literal, NamedTuple

import numpy as np

from metaprobe.geometry.kernels import OVERLAP
from metaprobe.geometry.wolfe import QUERY, nearest_points

Solver = Literal["wolfe", "cbc", "highs", "gurobi"]

VERDICT_GAP = 0.1  # a verdict may stop at a plane whose gap is this share of the widest
NO_POINTS = np.empty(0, np.int64)
NO_STATE = np.empty((0, 0))
_NO_QUERY = np.empty(0)


class SolverWarning(UserWarning):
    """The fast solver could not prove its answer, and a slower one took over."""


class Separation(NamedTuple):
    """The true distance between two hulls lies between `gap` and `distance`.

    `weights @ points[support]` joins a point of the second hull to a point of the first, and has
    length `distance`: if that is under the tolerance, it witnesses an overlap. The first hull lies
    `gap` beyond the second along `normal`: if that is positive, it witnesses a separation.
    """

    support: np.ndarray
    weights: np.ndarray  # positive on the first hull and negative on the second, summing to ±1
    normal: np.ndarray
    gap: float
    distance: float
    state: np.ndarray = NO_STATE  # the solver's, which takes up to 8 × dimensions² bytes
    near: np.ndarray = NO_POINTS  # the points nearest the margin, if the hulls are large

    @property
    def overlap(self) -> bool:
        return self.distance < OVERLAP

    @property
    def exact(self) -> bool:
        """Whether the distance is known, because the hulls overlap or the two bounds agree."""
        return self.overlap or is_tight(self.gap, self.distance)

    @property
    def decided(self) -> bool:
        """Whether it is known if the hulls overlap, even though the distance may not be."""
        return self.gap >= OVERLAP or self.exact


def is_tight(gap: Any, distance: Any) -> Any:
    """Whether the lower and upper bounds on a distance agree. They may also be arrays."""
    return distance - gap <= 1e-7 * distance + 1e-8


def separation(
    points: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    *,
    query: np.ndarray = _NO_QUERY,
    start: np.ndarray = NO_POINTS,
    state: np.ndarray = NO_STATE,
    near: np.ndarray = NO_POINTS,
    verdict_only: bool = False,
    solver: Solver = "wolfe",
) -> Separation:
    """Compare the hulls of `points[first]` and `points[second]`.

    The special index `QUERY` stands for the vector `query`. The result is `exact`, and its `normal`
    joins the two nearest points. With `verdict_only`, the caller needs to know only whether the
    hulls overlap, so the result may be merely `decided`. `solver` applies to that case alone, since
    distances always come from Wolfe's method. `nearest_points` explains the other options.
    """
    if verdict_only and solver != "wolfe":
        result = _by_programme(points, query, first, second, solver)
        if result.decided:
            return result
    goal = VERDICT_GAP if verdict_only else 1.0
    while True:
        found = nearest_points(points, query, first, second, start, state, near, goal)
        result = Separation(*found[:4], math.sqrt(found[2] @ found[2]), *found[4:])
        if result.decided if verdict_only else result.exact:
            return result
        if not len(state):
            break
        start, state = result.support, NO_STATE  # an old factor may have gathered rounding errors

    bounds = f"between {result.gap:.3g} and {result.distance:.3g} of the data's radius"
    message = f"Wolfe's method stalled with a distance {bounds}; falling back to slower solvers."
    warnings.warn(message, SolverWarning, stacklevel=2)
    # A linear programme decides an overlap, but cannot give a Euclidean distance.
    result = _by_programme(points, query, first, second, "cbc") if verdict_only else result
    if not (verdict_only and result.decided):
        result = _by_least_squares(points, query, first, second)
        if not (result.decided if verdict_only else result.exact):
            raise ArithmeticError(
                f"No solver could establish a distance between two hulls; it lies {bounds}. "
                "The vectors are too ill-conditioned: standardise their dimensions."
            )
    return result


def _by_programme(
    points: np.ndarray, query: np.ndarray, first: np.ndarray, second: np.ndarray, solver: str
) -> Separation:
    from metaprobe.geometry.lp import separate

    sides = _gather(points, query, first), _gather(points, query, second)
    normal, weights = separate(*sides, solver)
    return _measure(sides, np.concatenate([first, second]), weights, normal)


def _by_least_squares(
    points: np.ndarray, query: np.ndarray, first: np.ndarray, second: np.ndarray
) -> Separation:
    """Non-negative least squares by QR, which does not square the condition number.

    Minimising |w|² + (Σ₊λ − 1)² with Σ₊λ = Σ₋λ gives the optimal weights up to a common factor.
    That equality is a heavily weighted row, placed first for the QR's accuracy.
    """
    from scipy.optimize import nnls

    sides = _gather(points, query, first), _gather(points, query, second)
    signs = np.repeat([1.0, -1.0], [len(first), len(second)])
    centred = np.concatenate(sides) - sides[0].mean(axis=0)
    matrix = np.vstack([1e5 * signs, signs > 0, centred.T * signs])
    weights, _ = nnls(matrix, np.eye(1, len(matrix), 1)[0], maxiter=100 * len(signs))
    return _measure(sides, np.concatenate([first, second]), weights, None)


def _gather(points: np.ndarray, query: np.ndarray, indexes: np.ndarray) -> np.ndarray:
    return np.array([query if index == QUERY else points[index] for index in indexes])


def _measure(
    sides: tuple[np.ndarray, np.ndarray],
    indexes: np.ndarray,
    weights: np.ndarray,
    normal: np.ndarray | None,
) -> Separation:
    """Turn another solver's weights and normal into a `Separation`.

    Both bounds are recomputed from the points, so they hold whatever that solver's tolerances were.
    """
    parts = [part + (part.sum() == 0) for part in np.split(weights, [len(sides[0])])]
    signed = np.concatenate([parts[0] / parts[0].sum(), -parts[1] / parts[1].sum()])
    difference = signed @ np.concatenate(sides)
    normal = difference if normal is None else normal
    width = (sides[0] @ normal).min() - (sides[1] @ normal).max()
    gap = float(width / (np.linalg.norm(normal) or 1.0))
    used = signed != 0
    return Separation(indexes[used], signed[used], normal, gap, float(np.linalg.norm(difference)))
