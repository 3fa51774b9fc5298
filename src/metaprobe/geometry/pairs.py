"""The features that depend on two clusters, for a batch of queries.

They are a query's distance to the hull of both clusters, its position in the margin between them,
and how that margin changes when the query joins either one.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from metaprobe.foundation.progress import Advance
from metaprobe.geometry.hulls import Separation, separation
from metaprobe.geometry.kernels import OVERLAP, dot, kernel
from metaprobe.geometry.projection import BATCH, GRAM_LIMIT, gram_is_faster, project
from metaprobe.geometry.tableau import VIOLATION, Tableau
from metaprobe.geometry.wolfe import QUERY

STEPS = 3  # of progress for each query: its span, and its joining each cluster


class ProjectedCluster(NamedTuple):
    """One cluster's points, with the `Projections` of all the queries on its hull."""

    members: np.ndarray
    distances: np.ndarray
    supports: np.ndarray
    cross: np.ndarray  # queries @ points[members].T


class PairFeatures(NamedTuple):
    """The results for m queries.

    Where an array has a leading axis of length 2, that axis says which of the two clusters the
    query joins, or towards which its position is measured.
    """

    span: np.ndarray  # (m,) distance to the joint hull
    position: np.ndarray  # (2, m): 1 on that cluster's edge of the margin, -1 on the other's
    overlap: np.ndarray  # (2, m) whether joining makes the hulls overlap
    changes: np.ndarray  # (2, m, 3): the features x_mdis, x_mcos and x_mhd


class ClusterPair:
    """Two clusters, and the hard-margin SVM between them.

    `base` is their separation before any query joins. The points of both are kept in one order: the
    support vectors of `base` come first, and the rest follow by their distance from the margin. The
    points that a query is likeliest to affect are thus at the front.
    """

    def __init__(
        self,
        points: np.ndarray,
        queries: np.ndarray,
        sides: tuple[ProjectedCluster, ProjectedCluster],
        base: Separation,
    ) -> None:
        self.points, self.queries, self.sides, self.base = points, queries, sides, base
        members = np.concatenate([side.members for side in sides])
        signs = np.repeat([1.0, -1.0], [len(side.members) for side in sides])
        order = np.arange(len(members))
        if not base.overlap:
            self.normal = 2 * base.normal / base.distance**2  # so that the margin's edges are ±1
            scores = _scores(points, members, self.normal)
            self.bias = 1 - scores[signs > 0].min()
            sorter = np.argsort(members)
            start = sorter[np.searchsorted(members, base.support, sorter=sorter)]
            slack = signs * (scores + self.bias)
            slack[start] = np.arange(-len(start), 0)
            order = np.argsort(slack, kind="stable")
            self.values = (scores + self.bias)[order]
        self.order, self.members, self.signs = order, members[order], signs[order]

    def features(self, rows: np.ndarray, advance: Advance) -> PairFeatures:
        """The features of `queries[rows]`."""
        count = len(rows)
        found = PairFeatures(
            self._span(rows, advance),
            np.zeros((2, count)),
            np.zeros((2, count), bool),
            np.zeros((2, count, 3)),
        )
        if self.base.overlap:
            advance(2 * count)
            return found
        values = _scores(self.queries, rows, self.normal) + self.bias
        found.position[:] = values, -values
        found.overlap[:] = [other.distances[rows] == 0 for other in self.sides[::-1]]
        # A query beyond the margin on its new cluster's side changes nothing.
        pending = (found.position < 1 - VIOLATION) & ~found.overlap
        advance(int((~pending).sum()))
        tableau = self._tableau(int(pending.sum()))
        for joined in range(2):
            for batch in _batches(np.flatnonzero(pending[joined])):
                normals = self._new_normals(rows[batch], values[batch], joined, tableau, advance)
                lengths = np.sqrt(np.vecdot(normals, normals))
                apart = (lengths > 0) & (lengths <= 2 / OVERLAP)
                found.overlap[joined, batch[~apart]] = True
                found.changes[joined, batch[apart]] = self._changes(normals[apart], lengths[apart])
        found.changes[found.overlap] = 1
        return found

    @cached_property
    def _near(self) -> tuple[np.ndarray, np.ndarray]:
        """The points nearest the margin, and their Gram matrix.

        The matrix has a spare last row and column, which `Tableau` uses for the query.
        """
        local = self.points[np.append(self.members[:GRAM_LIMIT], 0)]
        return local[:-1], local @ local.T

    def _cross(self, rows: np.ndarray) -> np.ndarray:
        return _interleave(self.sides[0].cross, self.sides[1].cross, rows, self.order[:GRAM_LIMIT])

    def _span(self, rows: np.ndarray, advance: Advance) -> np.ndarray:
        """Each query's distance to the convex hull of both clusters together.

        Each solve starts from the query's projection on the nearer cluster. A query that is inside
        either cluster is at distance 0, and needs no solve.
        """
        first, second = self.sides
        span = np.minimum(first.distances[rows], second.distances[rows])
        advance(int((span == 0).sum()))
        gram = self._near[1] if gram_is_faster(len(self.members), len(rows)) else None
        ranks = np.split(np.argsort(self.order), [len(first.members)])
        nearer = second.distances[rows] < first.distances[rows]
        for side, rank, chosen in zip(self.sides, ranks, (~nearer, nearer), strict=True):
            for batch in _batches(np.flatnonzero(chosen & (span > 0))):
                supports = side.supports[rows[batch]]
                span[batch] = project(
                    self.points,
                    self.members,
                    self.queries[rows[batch]],
                    gram=gram,
                    cross=None if gram is None else self._cross(rows[batch]),
                    starts=np.where(supports < 0, -1, rank[supports]).astype(np.int32),
                    advance=advance,
                ).distances
        return span

    def _tableau(self, n_solves: int) -> Tableau | None:
        """A `Tableau`, or None if building it costs more than solving each query from coordinates.

        It is also None if the base SVM has more support vectors than there are dimensions, or than
        the Gram matrix covers, or if their system is singular.
        """
        n_support, size = len(self.base.support), min(len(self.members), GRAM_LIMIT)
        saved = n_solves * (100 * size + 10 * n_support**2)
        if saved < size**2 or n_support > min(self.points.shape[1], size):
            return None
        coefficients = 2 * self.base.weights / self.base.distance**2
        try:
            return Tableau(*self._near, self.signs[:size], coefficients, self.values[:size])
        except np.linalg.LinAlgError:
            return None

    def _new_normals(
        self,
        rows: np.ndarray,
        values: np.ndarray,
        joined: int,
        tableau: Tableau | None,
        advance: Advance,
    ) -> np.ndarray:
        """The SVM's normal after each query joins the cluster `joined`, or 0 if the hulls overlap.

        The tableau covers only the points near the margin, so its solutions are checked against the
        rest. Any query that it fails on is solved from coordinates.
        """
        queries, sign = self.queries[rows], 1.0 - 2 * joined
        normals, solved = np.zeros_like(queries), np.zeros(len(rows), bool)
        if tableau is not None:
            normals, solved = tableau.resolve(queries, self._cross(rows), values, sign)
            # The query lies on the edge of the new margin, which determines the bias.
            biases = sign - np.vecdot(normals, queries)
            for far in _batches(np.arange(GRAM_LIMIT, len(self.members))):
                far_values = normals @ self.points[self.members[far]].T + biases[:, None]
                solved &= (far_values * self.signs[far]).min(axis=1) >= 1 - 1e-7
        advance(int(solved.sum()))
        for i in np.flatnonzero(~solved):
            normals[i] = self._solve_one(queries[i], joined)
            advance(1)
        return normals

    @cached_property
    def _factorised(self) -> Separation:
        """`base` with the solver's state, from which every query's solve can go on."""
        if len(self.base.state):
            return self.base
        return separation(self.points, *(s.members for s in self.sides), start=self.base.support)

    def _solve_one(self, query: np.ndarray, joined: int) -> np.ndarray:
        hulls, base = [side.members for side in self.sides], self._factorised
        hulls[joined] = np.append(hulls[joined], QUERY)
        near = np.append(base.near, QUERY)
        result = separation(
            self.points, *hulls, query=query, start=base.support, state=base.state, near=near
        )
        return result.normal * (0 if result.overlap else 2 / result.distance**2)

    def _changes(self, normals: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """(m, 3): x_mdis, x_mcos and x_mhd, which compare the new normals with the base one."""
        length = np.linalg.norm(self.normal)
        moved = np.abs(normals - self.normal).sum(axis=1)
        changes = [
            1 - length / lengths,
            1 - normals @ self.normal / (length * lengths),
            moved / (np.abs(normals).sum(axis=1) + np.abs(self.normal).sum()),
        ]
        return np.clip(np.column_stack(changes), 0, 1)


def _batches(indexes: np.ndarray) -> list[np.ndarray]:
    return [indexes[start : start + BATCH] for start in range(0, len(indexes), BATCH)]


@kernel
def _scores(points: np.ndarray, members: np.ndarray, normal: np.ndarray) -> np.ndarray:
    return np.array([dot(points[member], normal) for member in members])


@kernel
def _interleave(
    first: np.ndarray, second: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """hstack([first, second])[rows][:, columns], in one pass."""
    picked, split = np.empty((len(rows), len(columns))), first.shape[1]
    joined = np.empty(split + second.shape[1])
    for i, row in enumerate(rows):
        for j in range(split):
            joined[j] = first[row, j]
        for j in range(second.shape[1]):
            joined[split + j] = second[row, j]
        for j in range(len(columns)):
            picked[i, j] = joined[columns[j]]
    return picked
