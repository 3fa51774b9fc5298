import warnings

import numpy as np
import pytest

from metaprobe import InputError
from metaprobe.geometry import factor, hulls
from metaprobe.geometry.hulls import SolverWarning, separation
from metaprobe.geometry.lp import separate
from metaprobe.geometry.projection import project
from tests import oracles


def two_clouds(seed):
    random = np.random.default_rng(seed)
    width, sizes = random.choice([1, 2, 5, 20, 80]), random.integers(1, 40, 2)
    points = random.normal(size=(sizes.sum(), width)) / np.sqrt(width)
    points[: sizes[0], 0] += random.choice([0, 1, 3])
    return points, np.arange(sizes[0]), np.arange(sizes[0], sizes.sum())


def test_factor_follows_a_quasi_definite_matrix_through_updates(random):
    root = random.normal(size=(12, 12))
    signs = random.choice([-1, 1], 12)
    matrix = root @ root.T * np.where(np.add.outer(signs, signs) < 0, -1, 1)
    upper, pivots, kept = np.empty((12, 12)), np.empty(12), []
    wanted, carried = random.normal(size=(2, 12)), np.empty((2, 12))
    for row in range(12):
        column, carried[:, len(kept)] = matrix[[*kept, row], row][None], wanted[:, row]
        factor.forward(upper, len(kept), column, 1)
        factor.append(upper, pivots, carried, len(kept), column[0])
        kept.append(row)
        if row % 4 == 2:
            position = random.integers(len(kept))
            factor.remove(upper, pivots, carried, len(kept), position, np.empty((2, 12)))
            kept.pop(position)
    for solved, right in zip(carried[:, : len(kept)].copy(), wanted, strict=True):
        factor.backward(upper, len(kept), solved)
        np.testing.assert_allclose(matrix[np.ix_(kept, kept)] @ solved, right[kept], atol=1e-9)


@pytest.mark.parametrize("seed", range(40))
def test_distance_matches_libsvm_and_has_a_witness(seed):
    points, first, second = two_clouds(seed)
    result = separation(points, first, second)
    assert result.distance == pytest.approx(
        oracles.distance(points[first], points[second]), abs=1e-5
    )
    assert result.weights[np.isin(result.support, first)].sum() == pytest.approx(1)
    assert result.weights[np.isin(result.support, second)].sum() == pytest.approx(-1)
    assert np.linalg.norm(result.weights @ points[result.support]) == pytest.approx(
        result.distance, abs=1e-12
    )
    if not result.overlap:
        scores = points @ result.normal / np.linalg.norm(result.normal)
        assert scores[first].min() - scores[second].max() == pytest.approx(result.distance)


@pytest.mark.parametrize("seed", range(20))
def test_a_solve_goes_on_from_hulls_that_have_since_gained_and_lost_points(seed):
    points, *sides = two_clouds(seed)
    random = np.random.default_rng(seed)
    before, after = (
        [random.permutation(side)[: 1 + 2 * len(side) // 3] for side in sides] for _ in range(2)
    )
    earlier = separation(points, *before)
    result = separation(points, *after, start=earlier.support, state=earlier.state)
    assert set(result.support) <= set(np.concatenate(after))
    expected = oracles.distance(points[after[0]], points[after[1]])
    assert result.distance == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("solver", ["cbc", "highs"])
def test_verdicts_match_the_linear_programme(solver):
    verdicts = []
    for seed in range(20):
        points, first, second = two_clouds(seed)
        normal, _ = separate(points[first], points[second], solver)
        separable = (points[first] @ normal).min() - (points[second] @ normal).max() > 1e-6
        assert separation(points, first, second, verdict_only=True).overlap != separable
        proof = hulls._by_programme(points, points[0], first, second, solver)
        assert proof.decided and proof.overlap != separable
        verdicts.append(separable)
    assert 3 < sum(verdicts) < 17


def test_a_missing_solver_names_its_package(monkeypatch):
    monkeypatch.setattr("pulp.GUROBI.available", lambda self: False)
    monkeypatch.setattr("pulp.GUROBI_CMD.available", lambda self: False)
    with pytest.raises(InputError, match="gurobipy"):
        separate(np.eye(2), -np.eye(2), "gurobi")


@pytest.fixture
def stalled(monkeypatch):
    def stall(points, query, first, second, start, state, near, goal):
        support = np.array([first[0], second[0]])
        difference = points[first[0]] - points[second[0]]
        return support, np.array([1.0, -1.0]), difference, -1.0, state, near

    monkeypatch.setattr(hulls, "nearest_points", stall)


@pytest.mark.parametrize("verdict_only", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_a_stalled_solver_says_so_and_falls_back(stalled, seed, verdict_only):
    points, first, second = two_clouds(seed)
    expected = oracles.distance(points[first], points[second])
    with pytest.warns(SolverWarning, match="stalled"):
        result = separation(points, first, second, verdict_only=verdict_only)
    assert result.overlap == (expected == 0)
    assert verdict_only or result.distance == pytest.approx(expected, abs=1e-5)


def test_nothing_is_guessed_when_the_fallback_fails_too(stalled, monkeypatch):
    monkeypatch.setattr("scipy.optimize.nnls", lambda matrix, *_, **__: (np.ones(4), 0))
    points = np.array([[0.0], [1], [2], [5]])
    with pytest.warns(SolverWarning), pytest.raises(ArithmeticError, match="No solver"):
        separation(points, np.array([0, 1]), np.array([2, 3]))


@pytest.mark.parametrize("gap", [1e-2, 1e-4, 3e-6, 3e-7])
def test_narrow_gaps_are_measured_down_to_the_tolerance(random, gap):
    face = random.normal(size=(40, 6)) * [0, 1, 1, 1, 1, 1]
    depth = np.abs(random.normal(size=(40, 1))) * np.eye(6)[0]
    points = np.vstack([face, face + depth, face[::-1] * 0.9 - gap * np.eye(6)[0], -depth - 1])
    result = separation(points, np.arange(80), np.arange(80, 160))
    assert result.overlap if gap < 1e-6 else result.distance == pytest.approx(gap, rel=1e-3)


@pytest.mark.parametrize("width", [2, 30])
def test_projections_from_inner_products_equal_those_from_coordinates(random, width):
    points, queries = random.normal(size=(150, width)), 2 * random.normal(size=(20, width))
    queries[0], queries[1] = points[3], points[:5].mean(axis=0)
    batch = project(points, np.arange(150), queries).distances
    single = [project(points, np.arange(150), query[None]).distances[0] for query in queries]
    np.testing.assert_allclose(batch, single, atol=1e-9)
    assert batch[0] == batch[1] == 0 < batch.max()


@pytest.mark.parametrize("seed", range(12))
def test_a_point_inside_a_very_narrow_margin_needs_no_fallback(seed):
    random, width, gap = np.random.default_rng(seed), 60, 2e-6
    across = np.eye(width)[0]
    faces = random.normal(size=(2, 40, width)) * (1 - across) / np.sqrt(width)
    faces[1] += faces[0].mean(axis=0) - faces[1].mean(axis=0) - gap * across
    rotation = np.linalg.qr(random.normal(size=(width, width))).Q
    points, first, second = np.vstack(faces) @ rotation, np.arange(40), np.arange(40, 80)
    base = separation(points, first, second)
    assert base.distance == pytest.approx(gap, rel=1e-3)

    ends = base.support[[base.weights.argmax(), base.weights.argmin()]]
    for share in (0.1, 0.5, 0.9):
        query, joined = [share, 1 - share] @ points[ends], np.append(first, hulls.QUERY)
        with warnings.catch_warnings(action="error", category=SolverWarning):
            found = separation(
                points, joined, second, query=query, start=base.support, state=base.state
            )
        expected = hulls._by_least_squares(points, query, joined, second)
        assert max(found.distance, 1e-6) == pytest.approx(max(expected.distance, 1e-6), abs=2e-8)


@pytest.mark.parametrize("depth", [3e-8, 1e-7])
def test_a_point_barely_inside_a_wide_margin_needs_no_fallback(depth):
    points = np.array([[-1, 0.02], [1, 0.02], [0.3, 0.02 - depth], [0, 0]])
    with warnings.catch_warnings(action="error", category=SolverWarning):
        found = separation(points, np.arange(3), np.array([3]), start=np.array([0, 1, 3]))
    assert 0.02 - found.distance == pytest.approx(depth / 1.3, rel=1e-4)
