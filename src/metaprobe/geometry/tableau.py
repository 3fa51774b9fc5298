"""Re-solving a hard-margin SVM with one more point, for many such points.

Write the SVM as f(p) = Σ βᵢ pᵢ·p + b with Σ βᵢ = 0, and let σᵢ = f(pᵢ) − sᵢ for a point of side
sᵢ = ±1. At the optimum sᵢβᵢ ≥ 0, sᵢσᵢ ≥ 0, and one of βᵢ and σᵢ is 0: σ on the support S, and β on
the rest, N. Solving for the other one gives, with K = [G_SS 1; 1ᵀ 0] and B = [G_SN; 1ᵀ],

    β_S = β⁰ + H σ_S − C β_N        H = (K⁻¹)_SS,  C = (K⁻¹B)_S
    σ_N = σ⁰ + Cᵀσ_S + R β_N        R = G_NN − BᵀK⁻¹B.

Here G is the Gram matrix, and β⁰ and σ⁰ are the *base* solution, which has no new point. These
equations are the tableau, as in the simplex method. A new point (a query) adds one row to it, and
the new solution differs from the base in only a few points that leave S or join it. So each query
needs just a small linear system over those points, which are found by block principal pivoting.
Negating that system's rows for S makes it symmetric quasi-definite, so `factor` can update it.
"""

from typing import NamedTuple

import numpy as np

from metaprobe.geometry import factor
from metaprobe.geometry.interrupts import raise_if_stopped, stop_flag
from metaprobe.geometry.kernels import (
    ONE,
    ZERO,
    add_scaled,
    combine_rows,
    delete,
    inner_kernel,
    kernel,
    lowest,
    part_of_kernel,
)

MAX_CHANGES = 1024
MAX_ROUNDS = 60
MAX_BLOCK = 48
VIOLATION = 1e-9  # a constraint may be violated by this share of half the margin
DEPENDENT = 1e-10  # a smaller relative pivot means that the point depends on the others


class Table(NamedTuple):
    """The tableau's arrays, in a form that the compiled functions can take.

    Each point has a *free* quantity (β on S, σ on N) and a *held* one (σ on S, β on N), which is 0
    in the base solution. A point changes its role when its held quantity is released from 0 and its
    free one is set to 0. The last entry of every array is a slot for the query.
    """

    effects: np.ndarray  # row j: how every free quantity moves with j's held one
    base: np.ndarray  # the free quantities of the base solution
    priorities: np.ndarray  # sᵢ/√effectsᵢᵢ, which ranks violations by the objective's change
    allowance: np.ndarray  # how far below 0 priority × free quantity may be, as a tolerance
    n_support: int


class Changes(NamedTuple):
    """The points whose roles differ from the base, and the factorised system over them."""

    points: np.ndarray
    amounts: np.ndarray  # the values of their held quantities, once released
    upper: np.ndarray
    pivots: np.ndarray
    carried: np.ndarray
    scratch: np.ndarray


class Tableau:
    """The base SVM, prepared so that it can be solved again quickly with any one point added.

    `points` has the base support first, and then the rest from the margin outwards. `coefficients`
    is β on the support, and `values` is f on all the points. `gram` must have a spare last row and
    column, and is overwritten.
    """

    def __init__(
        self,
        points: np.ndarray,
        gram: np.ndarray,
        sides: np.ndarray,
        coefficients: np.ndarray,
        values: np.ndarray,
    ) -> None:
        n_support, n_rest = len(coefficients), len(points) - len(coefficients)
        support, rest = slice(n_support), slice(n_support, -1)
        system = np.ones((n_support + 1, n_support + 1))
        system[:-1, :-1], system[-1, -1] = gram[support, support], 0
        border = np.vstack([gram[support, rest], np.ones(n_rest)])
        self.points, self.inverse = points, np.linalg.inv(system)
        self.solved = self.inverse @ border

        for start in range(0, n_rest, 256):  # in strips, to avoid a second large matrix
            strip = slice(start, start + 256)
            gram[rest, rest][strip] -= border[:, strip].T @ self.solved
        gram[support, support] = self.inverse[:-1, :-1]
        gram[support, rest] = self.solved[:-1]
        gram[rest, support] = -self.solved[:-1].T

        diagonal = gram.diagonal()
        priorities = np.append(sides, 1) / np.sqrt(np.maximum(diagonal, 1e-12))
        unit = np.concatenate([diagonal[support], np.ones(n_rest + 1)])
        base = np.concatenate([coefficients, (values - sides)[n_support:], [0]])
        self.table = Table(gram, base, priorities, VIOLATION * unit * np.abs(priorities), n_support)

    def resolve(
        self, queries: np.ndarray, cross: np.ndarray, values: np.ndarray, side: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The normals with each query added to `side`, and whether each is proved right.

        `cross` is queries @ points.T, and is overwritten. `values` is the base f on the queries.
        """
        n_support = self.table.n_support
        border = np.hstack([cross[:, :n_support], np.ones((len(cross), 1))])
        solved = border @ self.inverse
        cross[:, :n_support] = -solved[:, :-1]
        cross[:, n_support:] -= border @ self.solved
        diagonals = np.vecdot(queries, queries) - np.vecdot(border, solved)

        coefficients, normals, dual_sums = _resolve_all(
            self.table, self.points, queries, cross, diagonals, values - side, side, stop_flag()
        )
        raise_if_stopped()
        with np.errstate(invalid="ignore"):  # an unsolved query's row is rejected below
            normals += coefficients @ self.points[:n_support]
        # At the optimum |w|² = Σ |β| (strong duality). This fails if rounding errors built up.
        return normals, np.abs(np.vecdot(normals, normals) - dual_sums) < 1e-6 * dual_sums


@kernel
def _resolve_all(
    table: Table,
    points: np.ndarray,
    queries: np.ndarray,
    effects: np.ndarray,
    diagonals: np.ndarray,
    excesses: np.ndarray,
    side: float,
    stop: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Solve for each query in turn.

    Returns, for each query, β on the base support, the part of the normal that comes from all other
    points, and Σ |β|. That sum is 0 if the query could not be solved.
    """
    slot, n_support = len(points), table.n_support
    capacity = min(slot + 1, MAX_CHANGES)
    changes = Changes(
        np.empty(capacity, np.int64),
        np.empty(capacity),
        np.empty((capacity, capacity)),
        np.empty(capacity),
        np.empty((1, capacity)),
        np.empty((2, capacity)),
    )
    free, ranks = np.empty(slot), np.empty(slot)
    coefficients, normals = np.zeros((len(queries), n_support)), np.zeros(queries.shape)
    dual_sums = np.zeros(len(queries))
    for row in range(len(queries)):
        if stop[0]:
            break
        for j in range(slot):
            table.effects[slot, j] = effects[row, j]
        table.effects[slot, slot] = diagonals[row]
        table.base[slot], table.priorities[slot] = excesses[row], side
        size = _pivot(table, changes, free, ranks)
        for i in range(size):
            point, amount = changes.points[i], changes.amounts[i]
            if point < n_support:
                free[point] = 0
            else:
                dual_sums[row] += abs(amount)
                add_scaled(normals[row], amount, queries[row] if point == slot else points[point])
        for j in range(n_support if size else 0):
            coefficients[row, j] = free[j]
            dual_sums[row] += abs(free[j])
    return coefficients, normals, dual_sums


@part_of_kernel
def _pivot(table: Table, changes: Changes, free: np.ndarray, ranks: np.ndarray) -> int:
    """Fill `changes` with the points that change roles. Return their number, or 0 on failure."""
    slot = len(free)
    size = _change(table, changes, ZERO, slot)
    if size == 0:  # the query depends affinely on the support, so one member must leave first
        for j in range(table.n_support):
            ranks[j] = table.priorities[slot] * table.effects[slot, j] / table.base[j]
        size = _change(table, changes, ZERO, np.argmin(ranks[: table.n_support]))
        size = _change(table, changes, size, slot)
    chosen = np.empty(MAX_BLOCK, np.int64)
    n_checked = min(slot, 2 * table.n_support + 64)
    for attempt in range(MAX_ROUNDS):
        size = _undo_wrong_changes(table, changes, size)
        if not (changes.points[:size] == slot).any():
            return 0
        # Pivoting on large blocks can cycle, so the blocks shrink in later rounds.
        block = chosen[: max(1, min(MAX_BLOCK, 8 + size) >> max(0, attempt // 4 - 3))]
        count = _violations(table, changes, size, free[:n_checked], ranks, block)
        if count == 0 and n_checked < slot:  # far points rarely matter, so check them last
            n_checked = slot
            count = _violations(table, changes, size, free, ranks, block)
        if count == 0:
            return size
        before = size
        for point in block[:count]:
            size = _change(table, changes, size, point)
        if size == before:
            return 0
    return 0


@inner_kernel
def _violations(
    table: Table,
    changes: Changes,
    size: int,
    free: np.ndarray,
    ranks: np.ndarray,
    block: np.ndarray,
) -> int:
    """Compute the free quantities of the first `len(free)` points, and find those of wrong sign.

    The worst of these violations go in `block`, and their number is returned.
    """
    base, priorities, allowance = table.base, table.priorities, table.allowance
    for j in range(len(free)):
        free[j] = base[j]
    combine_rows(free, table.effects, changes.points[:size], changes.amounts[:size])
    for j in range(len(free)):
        ranks[j] = priorities[j] * free[j] + allowance[j]
    for point in changes.points[:size]:
        if point < len(free):
            ranks[point] = 0
    return lowest(ranks[: len(free)], 0.0, block)


@inner_kernel
def _change(table: Table, changes: Changes, size: int, point: int) -> int:
    """Release a point's held quantity, unless that is singular, and return the new size."""
    if size == len(changes.points):
        return size
    effects, column, points = table.effects, changes.scratch[0], changes.points
    slot, sign = len(effects) - 1, -1.0 if point < table.n_support else 1.0
    for i in range(size):
        if point == slot:  # the slot has a row but no column
            column[i] = effects[slot, points[i]] * (-1.0 if points[i] < table.n_support else 1.0)
        else:
            column[i] = sign * effects[points[i], point]
    diagonal = effects[point, point]
    factor.forward(changes.upper, size, changes.scratch, ONE)
    column[size], changes.carried[0, size] = sign * diagonal, -sign * table.base[point]
    pivot = sign * factor.append(changes.upper, changes.pivots, changes.carried, size, column)
    if not pivot > DEPENDENT * max(diagonal, 1.0):
        return size
    points[size] = point
    return size + 1


@part_of_kernel
def _undo_wrong_changes(table: Table, changes: Changes, size: int) -> int:
    """Solve for the released quantities, undoing changes until all have the right sign."""
    points, amounts, upper, pivots, carried, scratch = changes
    while True:
        for i in range(size):
            amounts[i] = carried[0, i]
        factor.backward(upper, size, amounts)
        before = size
        for i in range(size - 1, -1, -1):
            if not table.priorities[points[i]] * amounts[i] >= 0:
                factor.remove(upper, pivots, carried, size, i, scratch)
                delete(points, size, i)
                size -= 1
        if size == before:
            return size
