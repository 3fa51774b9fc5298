"""What two clusters say about a batch of queries: the joint hull, and the margin between them."""

from typing import NamedTuple

import numpy as np

from metaprobe.geometry.hulls import Separation, separation
from metaprobe.geometry.kernels import OVERLAP
from metaprobe.geometry.projection import gram_pays, project
from metaprobe.geometry.tableau import TABLEAU_LIMIT, VIOLATION, Tableau
from metaprobe.geometry.wolfe import QUERY


class Side(NamedTuple):
    """One cluster, and what projecting the queries on it left behind."""

    members: np.ndarray
    distances: np.ndarray
    supports: np.ndarray
    cross: np.ndarray  # queries @ points[members].T


class PairAnswers(NamedTuple):
    """The leading axis of two is the cluster that the query joins, or is measured towards."""

    span: np.ndarray  # (m,) distance to the joint hull
    position: np.ndarray  # (2, m): 1 on that cluster's edge of the margin, -1 on the other's
    overlap: np.ndarray  # (2, m) whether joining makes the hulls overlap
    changes: np.ndarray  # (2, m, 3): mdis, mcos and mhd


class ClusterPair:
    """Two clusters' points in one order: the base support, then from the margin outwards."""

    def __init__(
        self, points: np.ndarray, queries: np.ndarray, sides: tuple[Side, Side], base: Separation
    ) -> None:
        self.points, self.queries, self.sides, self.base = points, queries, sides, base
        first, second = sides
        members = np.concatenate([first.members, second.members])
        signs = np.repeat([1.0, -1.0], [len(first.members), len(second.members)])
        order = np.arange(len(members))
        if not base.overlap:
            self.normal = 2 * base.normal / base.distance**2  # so that the margin's edges are ±1
            scores = _scores(points, members, self.normal)
            self.bias = 1 - scores[signs > 0].min()
            sorter = np.argsort(members)
            self.start = sorter[np.searchsorted(members, base.support, sorter=sorter)]
            slack = signs * (scores + self.bias)
            slack[self.start] = np.arange(-len(self.start), 0)
            order = np.argsort(slack, kind="stable")
            self.values = (scores + self.bias)[order]
        self.order, self.members, self.signs = order, members[order], signs[order]
        self.gram = None
        if gram_pays(len(members), len(queries)):
            local = points[self.members]
            self.gram = local @ local.T

    def answer(self) -> PairAnswers:
        count = len(self.queries)
        answers = PairAnswers(
            self._span(), np.zeros((2, count)), np.zeros((2, count), bool), np.zeros((2, count, 3))
        )
        if self.base.overlap:
            return answers
        values = self.queries @ self.normal + self.bias
        answers.position[:] = values, -values
        # A query beyond the margin on its new cluster's side changes nothing.
        moving = answers.position < 1 - VIOLATION
        answers.overlap[:] = [other.distances == 0 for other in self.sides[::-1]]
        pending = moving & ~answers.overlap
        tableau = self._tableau(int(pending.sum()))
        for joined, sign in enumerate((1.0, -1.0)):
            rows = np.flatnonzero(pending[joined])
            normals, solved = np.zeros((len(rows), len(self.normal))), np.zeros(len(rows), bool)
            if tableau is not None and len(rows):
                cross = self._cross(rows, len(tableau.points))
                normals, solved = tableau.resolve(self.queries[rows], cross, values[rows], sign)
                solved &= self._far_points_agree(normals, self.queries[rows], sign)
            for i in np.flatnonzero(~solved):
                normals[i] = self._solve_one(self.queries[rows[i]], joined)
            lengths = np.sqrt(np.einsum("ij,ij->i", normals, normals))
            apart = (lengths > 0) & (lengths <= 2 / OVERLAP)
            answers.overlap[joined, rows[~apart]] = True
            answers.changes[joined, rows[apart]] = self._changes(normals[apart], lengths[apart])
        answers.changes[answers.overlap] = 1
        return answers

    def _cross(self, rows: np.ndarray, width: int) -> np.ndarray:
        return np.hstack([side.cross[rows] for side in self.sides]).take(self.order[:width], axis=1)

    def _span(self) -> np.ndarray:
        """Start each projection from the nearer cluster's. A query inside either needs none."""
        first, second = self.sides
        span = np.minimum(first.distances, second.distances)
        rows = np.flatnonzero(span > 0)
        width = max(side.supports.shape[1] for side in self.sides)
        starts = np.full((len(rows), width), -1, np.int32)
        nearer = (second.distances < first.distances)[rows]
        ranks = np.split(np.argsort(self.order), [len(first.members)])
        for side, rank, chosen in zip(self.sides, ranks, (~nearer, nearer), strict=True):
            supports = side.supports[rows[chosen]]
            starts[chosen, : supports.shape[1]] = np.where(supports < 0, -1, rank[supports])
        cross = self._cross(rows, len(self.order))
        span[rows] = project(
            self.points, self.members, self.queries[rows], gram=self.gram, cross=cross, starts=starts
        ).distances
        return span

    def _tableau(self, n_questions: int) -> Tableau | None:
        """The tableau, if it would repay its making and the support leaves room to pivot."""
        n_support, near = len(self.base.support), slice(TABLEAU_LIMIT)
        size = len(self.members[near])
        saved = n_questions * (100 * size + 10 * n_support**2)
        if saved < size**2 or n_support >= min(self.points.shape[1] + 1, TABLEAU_LIMIT):
            return None
        local = self.points[self.members[near]]
        gram = local @ local.T if self.gram is None else np.ascontiguousarray(self.gram[near, near])
        self.gram = None  # the tableau overwrites it
        coefficients = 2 * self.base.weights / self.base.distance**2
        return Tableau(local, gram, self.signs[near], coefficients, self.values[near])

    def _far_points_agree(self, normals: np.ndarray, queries: np.ndarray, sign: float) -> np.ndarray:
        """Whether the points that the tableau left out are all beyond each new margin."""
        biases = sign - np.einsum("ij,ij->i", normals, queries)  # the query is on the margin's edge
        agree = np.ones(len(normals), bool)
        for start in range(TABLEAU_LIMIT, len(self.members), 2048):
            strip = slice(start, start + 2048)
            values = normals @ self.points[self.members[strip]].T + biases[:, None]
            agree &= (values * self.signs[strip]).min(axis=1) >= 1 - 1e-7
        return agree

    def _solve_one(self, query: np.ndarray, joined: int) -> np.ndarray:
        """The new normal, from coordinates and the base support; 0 if the hulls now overlap."""
        hulls = [side.members for side in self.sides]
        start = self.start + (joined == 0) * (self.start >= len(hulls[0]))
        hulls[joined] = np.append(hulls[joined], QUERY)
        result = separation(self.points, *hulls, query=query, start=start)
        return result.normal * (0 if result.overlap else 2 / result.distance**2)

    def _changes(self, normals: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        length = np.linalg.norm(self.normal)
        moved = np.abs(normals - self.normal).sum(axis=1)
        changes = [
            1 - length / lengths,
            1 - normals @ self.normal / (length * lengths),
            moved / (np.abs(normals).sum(axis=1) + np.abs(self.normal).sum()),
        ]
        return np.clip(np.column_stack(changes), 0, 1)


def _scores(points: np.ndarray, members: np.ndarray, normal: np.ndarray) -> np.ndarray:
    strips = np.array_split(members, -(-len(members) // 2048))
    return np.concatenate([points[strip] @ normal for strip in strips])
