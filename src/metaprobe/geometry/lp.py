"""Separability as a linear programme, through PuLP."""

import warnings

import numpy as np
import pulp

from metaprobe.foundation.errors import InputError

_SOLVERS = {
    "cbc": ["PULP_CBC_CMD"],
    "highs": ["HiGHS", "HiGHS_CMD"],
    "gurobi": ["GUROBI", "GUROBI_CMD"],
}


def separate(
    first: np.ndarray, second: np.ndarray, solver: str = "cbc"
) -> tuple[np.ndarray, np.ndarray]:
    """Maximise a − b, where w·p ≥ a on `first`, w·q ≤ b on `second`, and each |wᵢ| ≤ 1.

    The optimum is the L1 distance between the hulls. Returns w and the dual weights of the points.
    If the hulls are disjoint, w separates them. If they overlap, the weights give a common point.
    """
    with warnings.catch_warnings():
        # PuLP 3.3 deprecates this interface in favour of one that PuLP 2.9 lacks.
        warnings.simplefilter("ignore", DeprecationWarning)
        problem = pulp.LpProblem("separability", pulp.LpMaximize)
        normal = [pulp.LpVariable(f"w{i}", -1, 1) for i in range(first.shape[1])]
        floor, ceiling = pulp.LpVariable("a"), pulp.LpVariable("b")
        problem += floor - ceiling
        constraints = [
            pulp.LpAffineExpression(
                [*zip(normal, (side * point).tolist(), strict=True), (level, -side)]
            )
            >= 0
            for points, side, level in ((first, 1, floor), (second, -1, ceiling))
            for point in points
        ]
        for constraint in constraints:
            problem += constraint
        problem.solve(_solver(solver))
    weights = np.array([abs(constraint.pi or 0.0) for constraint in constraints])
    return np.array([variable.value() or 0.0 for variable in normal]), weights


def _solver(name: str) -> pulp.LpSolver:
    for candidate in _SOLVERS[name]:
        solver = pulp.getSolver(candidate, msg=False, mip=False)
        if solver.available():
            return solver
    package = {"highs": "highspy", "gurobi": "gurobipy"}.get(name, "pulp")
    raise InputError(f"The solver {name!r} is not installed. Run `pip install {package}`.")
