"""Re-solving a hard-margin SVM with one more point, for many such points.

Write the SVM as f(p) = Σ βᵢ pᵢ·p + b with Σ βᵢ = 0, and let σᵢ = f(pᵢ) − sᵢ for a point of side
sᵢ = ±1. At the optimum sᵢβᵢ ≥ 0, sᵢσᵢ ≥ 0, and one of βᵢ and σᵢ is 0: σ on the support S, and β on
the rest, N. Solving for the other one gives, with K = [G_SS 1; 1ᵀ 0] and B = [G_SN; 1ᵀ],

    β_S = β⁰ + H σ_S − C β_N        H = (K⁻¹)_SS,  C = (K⁻¹B)_S
    σ_N = σ⁰ + Cᵀσ_S + R β_N        R = G_NN − BᵀK⁻¹B.

That is the tableau. A new point adds one row to it, and its solution differs from the base one in
a few points that leave S or join it. So each question is a small system over those changes, grown
by block principal pivoting. Negating its rows for S makes the system symmetric quasi-definite.
"""

import numpy as np

from metaprobe.geometry import factor
from metaprobe.geometry.kernels import add_scaled, combine_rows, kernel, lowest

TABLEAU_LIMIT = 3072  # points nearest the margin; the others are checked afterwards
MAX_CHANGES = 1024
MAX_ROUNDS = 60
MAX_BLOCK = 48
VIOLATION = 1e-9  # of the half margin
DEPENDENT = 1e-10


class Tableau:
    """`points` has the base support first, then the rest from the margin outwards.

    `coefficients` is β on the support, and `values` is f on all the points. `gram` is overwritten.
    """

    def __init__(
        self,
        points: np.ndarray,
        gram: np.ndarray,
        sides: np.ndarray,
        coefficients: np.ndarray,
        values: np.ndarray,
    ) -> None:
        n_support = len(coefficients)
        support, rest = slice(n_support), slice(n_support, None)
        self.points, self.sides, self.n_support = points, sides, n_support
        self.base = np.concatenate([coefficients, (values - sides)[rest]])
        system = np.ones((n_support + 1, n_support + 1))
        system[:-1, :-1], system[-1, -1] = gram[support, support], 0
        self.inverse = np.linalg.inv(system)
        border = np.vstack([gram[support, rest], np.ones(len(gram) - n_support)])
        self.solved = self.inverse @ border

        # Row j says how every point's free quantity moves with the one that j had held at 0.
        self.effects = gram
        for start in range(0, len(gram) - n_support, 512):  # in strips, to need no second matrix
            strip = slice(start, start + 512)
            gram[rest, rest][strip] -= border[:, strip].T @ self.solved
        gram[support, support] = self.inverse[:-1, :-1]
        gram[support, rest] = self.solved[:-1]
        gram[rest, support] = -self.solved[:-1].T

        # Dividing a violation by the root of its diagonal entry ranks it by the objective's change.
        diagonal = gram.diagonal()
        self.priorities = sides / np.sqrt(np.maximum(diagonal, 1e-12))
        unit = np.concatenate([diagonal[support], np.ones(len(gram) - n_support)])
        self.allowance = VIOLATION * unit * np.abs(self.priorities)

    def resolve(
        self, queries: np.ndarray, cross: np.ndarray, values: np.ndarray, side: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The normals with each query added to `side`, and whether each is proved right.

        `cross` is queries @ points.T, and `values` is the base f on the queries.
        """
        n_support = self.n_support
        border = np.hstack([cross[:, :n_support], np.ones((len(cross), 1))])
        solved = border @ self.inverse
        effects = np.hstack([-solved[:, :-1], cross[:, n_support:] - border @ self.solved])
        pivots = np.einsum("ij,ij->i", queries, queries) - np.einsum("ij,ij->i", border, solved)

        coefficients = np.zeros((len(queries), n_support))
        normals = np.zeros_like(queries)
        masses = np.zeros(len(queries))
        _resolve_all(
            self.effects,
            self.base,
            self.priorities,
            self.allowance,
            self.points,
            queries,
            effects,
            pivots,
            side - values,
            side,
            coefficients,
            normals,
            masses,
        )
        normals += coefficients @ self.points[:n_support]
        # Strong duality, |w|² = Σ |β|, checked in coordinates: it fails if rounding built up.
        squared = np.einsum("ij,ij->i", normals, normals)
        return normals, np.abs(squared - masses) < 1e-6 * masses


@kernel
def _resolve_all(
    effects: np.ndarray,
    base: np.ndarray,
    priorities: np.ndarray,
    allowance: np.ndarray,
    points: np.ndarray,
    queries: np.ndarray,
    query_effects: np.ndarray,
    query_pivots: np.ndarray,
    shortfalls: np.ndarray,
    side: float,
    coefficients: np.ndarray,
    normals: np.ndarray,
    masses: np.ndarray,
) -> None:
    """Give each query its β on the base support, the rest of its normal, and Σ |β| (0 if unsolved)."""
    n_support = coefficients.shape[1]
    capacity = min(len(base) + 1, MAX_CHANGES)
    upper, work = np.empty((capacity, capacity)), np.empty((3, capacity))
    changed, state = np.empty(capacity, np.int64), np.empty((2, len(base)))
    free, amounts = state[0], work[0]
    for row in range(len(queries)):
        if query_pivots[row] <= DEPENDENT:
            continue
        work[1, 0] = query_pivots[row]
        size = _pivot(
            effects, base, priorities, allowance, n_support, query_effects[row], shortfalls[row],
            upper, work, changed, state,
        )  # fmt: skip
        if size == 0 or side * amounts[0] <= 0:
            continue
        mass = abs(amounts[0])
        add_scaled(normals[row], amounts[0], queries[row])
        for i in range(1, size):
            if changed[i] < n_support:
                free[changed[i]] = 0
            else:
                mass += abs(amounts[i])
                add_scaled(normals[row], amounts[i], points[changed[i]])
        for j in range(n_support):
            coefficients[row, j] = free[j]
            mass += abs(free[j])
        masses[row] = mass


@kernel
def _pivot(
    effects: np.ndarray,
    base: np.ndarray,
    priorities: np.ndarray,
    allowance: np.ndarray,
    n_support: int,
    query_effect: np.ndarray,
    shortfall: float,
    upper: np.ndarray,
    work: np.ndarray,
    changed: np.ndarray,
    state: np.ndarray,
) -> int:
    """Find the points that change roles, and count them; 0 means failure. Slot 0 is the query.

    On return `work[0]` has each one's released quantity, and `state[0]` every free quantity.
    """
    amounts, pivots, scratch = work[0], work[1], work[2]
    free, ranks = state[0], state[1]
    chosen = np.empty(MAX_BLOCK, np.int64)
    size, horizon = 1, min(len(base), 2 * n_support + 128)
    for attempt in range(MAX_ROUNDS):
        size = _undo_wrong_changes(
            base, priorities, n_support, shortfall, upper, pivots, changed, size, amounts, scratch
        )
        # Far points rarely matter, so they are looked at only once the near ones are satisfied.
        # Blocks shrink in late rounds, because it is large blocks that can cycle.
        block = chosen[: max(1, min(MAX_BLOCK, 8 + size // 2) >> max(0, attempt // 4 - 3))]
        while True:
            for j in range(horizon):
                free[j] = base[j] + amounts[0] * query_effect[j]
            combine_rows(free[:horizon], effects, changed[1:size], amounts[1:size])
            for j in range(horizon):
                ranks[j] = priorities[j] * free[j] + allowance[j]
            for i in range(1, size):
                ranks[changed[i]] = 0
            count = lowest(ranks[:horizon], 0.0, block)
            if count or horizon == len(base):
                break
            horizon = len(base)
        if count == 0:
            return size

        before = size
        for point in block[: min(count, len(changed) - size)]:
            sign = -1.0 if point < n_support else 1.0
            scratch[0] = sign * query_effect[point]
            for i in range(1, size):
                scratch[i] = sign * effects[changed[i], point]
            diagonal = effects[point, point]
            pivot = sign * factor.append(upper, pivots, size, scratch, sign * diagonal)
            if pivot > DEPENDENT * max(diagonal, 1e-3):
                changed[size] = point
                size += 1
        if size == before:
            return 0
    return 0


@kernel
def _undo_wrong_changes(
    base: np.ndarray,
    priorities: np.ndarray,
    n_support: int,
    shortfall: float,
    upper: np.ndarray,
    pivots: np.ndarray,
    changed: np.ndarray,
    size: int,
    amounts: np.ndarray,
    scratch: np.ndarray,
) -> int:
    """Solve for the released quantities, undoing changes until all have the right sign."""
    while True:
        amounts[0] = shortfall
        for i in range(1, size):
            amounts[i] = base[changed[i]] if changed[i] < n_support else -base[changed[i]]
        factor.forward(upper, size, amounts)
        factor.backward(upper, pivots, size, amounts)
        before = size
        for i in range(size - 1, 0, -1):
            if not priorities[changed[i]] * amounts[i] >= 0:
                factor.remove(upper, pivots, size, i, scratch)
                size -= 1
                for later in range(i, size):
                    changed[later] = changed[later + 1]
        if size == before:
            return size
