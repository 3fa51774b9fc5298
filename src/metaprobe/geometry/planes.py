"""What is remembered about the pairs of rival clusters that were slow to tell apart.

Each such pair keeps the plane that separated it. While the points that join either cluster stay on
their side of that plane, nothing needs solving. When one crosses it, Wolfe's method goes on from
the pair's last solution.

The solver is also given the points that are likely to join next, so that one plane serves many
merges. A plane that separates the larger hulls separates the true ones, so a wrong guess costs only
time. If the larger hulls overlap, the true ones are solved.
"""

from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from metaprobe.geometry.hulls import NO_POINTS, NO_STATE, Separation, Solver, separation
from metaprobe.geometry.kernels import OVERLAP, kernel, row_products, scores

# A pair is remembered if it has more support points than `SLOW_SUPPORT`, or if its hulls hold more
# numbers than `SLOW_SIZE`. Others are solved again faster than they are remembered.
SLOW_SUPPORT, SLOW_SIZE = 12, 200_000
GUESSES = 0.4  # points that are guessed for each hull, as a share of the support
MIN_GUESSES = 12  # fewer do not save the time that they take
STATE_MEMORY = 8e8  # bytes of the solver's kept states, of which the oldest go first


class Solved(NamedTuple):
    """`pair` is in ascending order, which is also that of the hulls in the other fields."""

    pair: tuple[int, int]
    hulls: list[np.ndarray]  # with any points that are only likely to join
    result: Separation

    @property
    def is_slow(self) -> bool:
        size = sum(map(len, self.hulls)) * len(self.result.normal)
        return len(self.result.support) > SLOW_SUPPORT or size > SLOW_SIZE


class PairPlanes:
    """A cluster is named by one of its points.

    Each remembered pair has a slot. There, `normals` has its plane's unit normal, which points to
    the first cluster. `edges` has the least score of the first along it, and the least of the
    second against it. Their sum is the gap.
    """

    def __init__(
        self, points: np.ndarray, solver: Solver, upcoming: Callable[[int, int], np.ndarray]
    ) -> None:
        """`upcoming(cluster, count)` guesses up to `count` points that will join it next."""
        self.points, self.solver, self.upcoming = points, solver, upcoming
        self.pairs, self.edges = np.empty((0, 2), np.int64), np.empty((0, 2))
        self.normals = np.empty((0, points.shape[1]))
        self.free: list[int] = []
        self.slots: dict[int, dict[int, int]] = {}  # by cluster, and then by its rival
        self.supports: dict[int, np.ndarray] = {}
        self.near: dict[int, np.ndarray] = {}  # the points that were nearest to each plane
        self.states: OrderedDict[int, np.ndarray] = OrderedDict()
        self.guesses: dict[int, float] = {}  # lower than `GUESSES` where a guess has overlapped
        self.memory = 0
        self._listed: dict[int, np.ndarray] = {}

    def check(self, cluster: int, joining: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rivals that their planes would still separate, and the new edges for `grow`."""
        if cluster not in self._listed:
            self._listed[cluster] = np.fromiter(self.slots.get(cluster, {}).values(), np.int64)
        slots = self._listed[cluster]
        return _check(self.points, joining, cluster, slots, self.pairs, self.normals, self.edges)

    def solve(self, hulls: dict[int, np.ndarray], joining: np.ndarray) -> Solved:
        """Decide whether two hulls overlap, now that one of them includes the points `joining`.

        Nothing is remembered unless it is passed to `grow`.
        """
        pair = min(hulls), max(hulls)
        true = [hulls[cluster] for cluster in pair]
        slot = self.slots.get(pair[0], {}).get(pair[1], -1)
        start, state = self.supports.get(slot, NO_POINTS), self.states.get(slot, NO_STATE)

        def decide(hulls: list[np.ndarray], *new: np.ndarray) -> Solved:
            near = np.concatenate([self.near[slot], *new]) if slot >= 0 else NO_POINTS
            result = separation(
                self.points,
                *hulls,
                start=start,
                state=state,
                near=near,
                verdict_only=True,
                solver=self.solver,
            )
            return Solved(pair, hulls, result)

        # Hulls are about to overlap when their support is as large as the width. Guess less then.
        room, share = self.points.shape[1] - len(start), self.guesses.get(slot, GUESSES)
        if (count := int(share * min(len(start), room))) >= MIN_GUESSES:
            guessed = [self.upcoming(cluster, count) for cluster in pair]
            found = decide(list(map(np.append, true, guessed)), joining, *guessed)
            if not found.result.overlap:
                return found
            self.guesses[slot] = share / 3
        return decide(true, joining)

    def grow(self, kept: int, absorbed: int, edges: np.ndarray, solved: list[Solved]) -> None:
        """Record a merge, with what `check` and `solve` found for it."""
        self.edges[self._listed[kept]] = edges
        self._listed.pop(absorbed, None)
        for rival, slot in self.slots.pop(absorbed, {}).items():
            del self.slots[rival][absorbed], self.supports[slot], self.near[slot]
            self._listed.pop(rival, None)
            self.guesses.pop(slot, None)
            self._forget_state(slot)
            self.free.append(slot)
        for found in solved:
            self._remember(found)

    def _remember(self, solved: Solved) -> None:
        pair, hulls, result = solved
        slot, side = self._slot(pair), int(len(hulls[1]) < len(hulls[0]))
        self.normals[slot] = normal = result.normal / np.sqrt(result.normal @ result.normal)
        edge = scores(self.points, hulls[side], (1 - 2 * side) * normal).min()
        self.edges[slot, side], self.edges[slot, 1 - side] = edge, result.gap - edge
        self.supports[slot], self.near[slot] = result.support, result.near
        self._forget_state(slot)
        if len(result.support) > SLOW_SUPPORT:
            self.states[slot] = result.state
            self.memory += result.state.nbytes
        while self.memory > STATE_MEMORY:
            self._forget_state(next(iter(self.states)))

    def _forget_state(self, slot: int) -> None:
        self.memory -= self.states.pop(slot, NO_STATE).nbytes

    def _slot(self, pair: tuple[int, int]) -> int:
        if (slot := self.slots.get(pair[0], {}).get(pair[1])) is not None:
            return slot
        if not self.free:
            more = ((0, len(self.pairs) + 64), (0, 0))
            self.free = list(range(len(self.pairs), 2 * len(self.pairs) + 64))[::-1]
            self.pairs, self.edges = np.pad(self.pairs, more), np.pad(self.edges, more)
            self.normals = np.pad(self.normals, more)
        slot = self.free.pop()
        self.pairs[slot] = pair
        for cluster, rival in (pair, pair[::-1]):
            self.slots.setdefault(cluster, {})[rival] = slot
            self._listed.pop(cluster, None)
        return slot


@kernel
def _check(
    points: np.ndarray,
    joining: np.ndarray,
    cluster: int,
    slots: np.ndarray,
    pairs: np.ndarray,
    normals: np.ndarray,
    edges: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    along = np.empty((len(joining), len(slots)))
    row_products(normals, slots, points[joining], along)
    separated, count = np.empty(len(slots), np.int64), 0
    new = np.empty((len(slots), 2))
    for i, slot in enumerate(slots):
        side = int(pairs[slot, 1] == cluster)
        new[i, 0], new[i, 1] = edges[slot, 0], edges[slot, 1]
        for j in range(len(joining)):
            new[i, side] = min(new[i, side], (1 - 2 * side) * along[j, i])
        separated[count] = pairs[slot, 1 - side]
        count += new[i, 0] + new[i, 1] >= OVERLAP
    return separated[:count], new
