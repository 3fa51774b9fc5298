"""Whether vectors predict a target from afar, and not only from the examples that lie near.

Examples that depend on each other, such as paraphrases, let a probe score well on a target that the
vectors do not hold. No rule can say which examples those are. So each *query* example is scored
without its group and without its nearest neighbours, whatever they are:

    score(i) = the covariance of kernel(i, j) and target(j), over the training examples j far from i

The neighbours are chosen without the targets, so where only neighbours share a target, these scores
are unrelated to it. The result is their correlation with the target.

Where the vectors and the target both drift along the rows, far examples still give each other away.
The same is then asked of the *steps* from each row to the next, in which a drift cancels.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils import gen_batches

from metaprobe.statistics.estimates import Interval
from metaprobe.statistics.metrics import CROSS_VALIDATED

# A neighbourhood, or a block of rows, has a twelfth of the examples. With fewer and larger ones, a
# task of a few templates could not be told from a few sets of copies.
PARTS, MOST_NEIGHBOURS = 12, 64
# Three linear kernels are tried. The plain cosine suits a target that rules the vectors, of which
# whitening leaves so little that the neighbours' absence decides. The others are ridge's with these
# λ, in units of the covariance's mean eigenvalue: one for a weak signal in noise, and one for a
# signal that is small beside a template's other differences, as the agreement of two words is.
PENALTIES = (1, 1 / 30)
QUERIES = (250, 600, 2000)  # each number is scored only if the one before leaves any doubt
NO_DOUBT = 10  # there is none if the interval would hold among this many times as many comparisons
DRIFT = 2  # blocks of rows drift if their means vary this many times more than by chance
FROM_AFAR = "from_afar"  # the name of its column
CELLS = 2**23  # similarities that are held at once


class Rows(NamedTuple):
    """Some examples in their file's order.

    Attributes
    ----------
    vectors, targets : (n, width) and (n, columns). A label's column is 1 or 0, and a number's holds
        its ranks.
    groups : each example's group. Those of a test set are numbered apart from training's.
    """

    vectors: np.ndarray
    targets: np.ndarray
    groups: np.ndarray

    def at(self, rows: np.ndarray) -> "Rows":
        return Rows(*(part[rows] for part in self))


class Afar:
    """The check, for one layer's training examples. Its time is linear in their number."""

    def __init__(self, training: Rows) -> None:
        self.training = training

    def correlations(
        self,
        test: Rows | None = None,
        side: int = 1,
        *,
        by_column: bool = False,
        is_curved: bool = False,
    ) -> list[Interval]:
        """The correlation of the scores from afar with the target, to confirm a verdict.

        It is the mean over the columns; `by_column`, it follows one for each column. A "yes" (side
        1) is checked on the training and test examples together, and an "inverted" on the test
        examples alone. Where the rows drift, the less favourable of the two checks is given.
        `is_curved` adds a kernel that can follow a product of two features, as an MLP can.
        """
        tests = [test] if test is not None and len(test.groups) else []
        queries = [self.training, *tests] if side > 0 else tests
        found = [self._scorer.correlations(queries, side, by_column, is_curved)]
        unsorted = [rows for rows in queries if not _is_sorted(rows.targets)]
        if any(map(_drifts, unsorted)) and self._scorer_of_steps:
            steps = [_steps(rows, int(rows is not self.training)) for rows in unsorted]
            found.append(self._scorer_of_steps.correlations(steps, side, by_column, False))
        return [
            min(part, key=lambda one: _clearance(one, side)) for part in zip(*found, strict=True)
        ]

    @cached_property
    def _scorer(self) -> "_Scorer":
        return _Scorer(self.training)

    @cached_property
    def _scorer_of_steps(self) -> "_Scorer | None":
        """None if the file is merely sorted by its target, which leaves no steps to learn from."""
        if _is_sorted(self.training.targets):
            return None
        return _Scorer(_steps(self.training, 0))


class _Scorer:
    """Scores query examples from the training examples that are far from them."""

    def __init__(self, training: Rows) -> None:
        self.groups, n = training.groups, len(training.groups)
        every = slice(None, None, 1 + n // QUERIES[-1])
        self.scaler = StandardScaler().fit(np.asarray(training.vectors[every], np.float64))
        self.points = self._unit_vectors(training.vectors)
        self.sample = self.points[every]
        self.targets = (training.targets - training.targets.mean(axis=0)).astype(np.float32)
        # A rare label may be one tight cluster, so a third of it always stays to be learned from.
        rarer = [
            n - np.unique(column, return_counts=True)[1].max() for column in training.targets.T
        ]
        self.neighbours = np.minimum(2 * np.array(rarer) // 3, min(n // PARTS, MOST_NEIGHBOURS))

    def correlations(
        self, queries: Sequence[Rows], side: int, by_column: bool, is_curved: bool
    ) -> list[Interval]:
        for count in QUERIES:
            parts = [rows.at(_sample(rows.targets, count // len(queries))) for rows in queries]
            asked = Rows(*map(np.concatenate, zip(*parts, strict=True)))
            points = self._unit_vectors(asked.vectors)
            kernels = [
                _correlate(points, asked, scores, self.neighbours, by_column)
                for scores in self._scores(points, asked.groups, is_curved)
            ]
            is_all = all(
                len(part.groups) == len(rows.groups)
                for part, rows in zip(parts, queries, strict=True)
            )
            if is_all or all(
                _best(part, side, NO_DOUBT * len(kernels[0])).side_of() == side
                for part in zip(*kernels, strict=True)
            ):
                break
        *columns, mean = zip(*kernels, strict=True)
        return [*(_best(part, side, len(columns)) for part in columns), _best(mean, side, 1)]

    def _unit_vectors(self, vectors: np.ndarray) -> np.ndarray:
        points = np.empty(vectors.shape, np.float32)
        for batch in gen_batches(len(vectors), 4096):
            scaled = (vectors[batch] - self.scaler.mean_) / self.scaler.scale_
            points[batch] = normalize(scaled)
        return points

    def _whitened(self, points: np.ndarray) -> list[np.ndarray]:
        """points · (Σ + λ I)⁻¹ for each λ, up to a factor."""
        if (sample := self.sample).shape[1] <= len(sample):
            return [points @ inverse for inverse in self._inverses]
        # The same by Woodbury's identity, with a smaller matrix.
        products = points @ sample.T
        return [points - products @ inverse @ sample for inverse in self._inverses]

    @cached_property
    def _inverses(self) -> list[np.ndarray]:
        """By NumPy, since SciPy's threads would wait on NumPy's for longer than this takes."""
        sample, (n, width) = self.sample, self.sample.shape
        products = sample.T @ sample if width <= n else sample @ sample.T
        mean_eigenvalue = np.eye(rank := min(n, width), dtype=np.float32) * n / rank
        return [np.linalg.inv(products + penalty * mean_eigenvalue) for penalty in PENALTIES]

    def _scores(self, points: np.ndarray, groups: np.ndarray, is_curved: bool) -> np.ndarray:
        """(kernels, queries, columns). They are ridge's, the cosine, and cosine² if curved."""
        scores = np.empty((len(PENALTIES) + 1 + is_curved, len(points), self.targets.shape[1]))
        whitened, most = self._whitened(points), self.neighbours.max()
        is_left_out = np.arange(most)[:, None] < self.neighbours  # (ranks, columns)
        cells = max(len(self.points), most * self.targets.shape[1])
        for batch in gen_batches(len(points), max(1, CELLS // cells)):
            cosines, is_other = points[batch] @ self.points.T, groups[batch, None] != self.groups
            nearest = _nearest(np.where(is_other, cosines, -np.inf), most)
            is_near = np.take_along_axis(is_other, nearest, 1)[..., None] * is_left_out
            near_targets = self.targets[nearest] * is_near
            count = np.maximum(is_other.sum(axis=1, keepdims=True) - is_near.sum(axis=1), 1)
            mean_target = (
                is_other.astype(np.float32) @ self.targets - near_targets.sum(axis=1)
            ) / count
            kernels = [queries[batch] @ self.points.T for queries in whitened]
            kernels += [cosines, cosines**2] if is_curved else [cosines]
            for kernel, out in zip(kernels, scores, strict=True):
                kernel *= is_other
                near = np.take_along_axis(kernel, nearest, 1)[:, None]
                products = kernel @ self.targets - (near @ near_targets)[:, 0]
                sums = kernel.sum(axis=1, keepdims=True) - (near @ is_near)[:, 0]
                out[batch] = (products - sums * mean_target) / count
        return scores


class _Correlation(NamedTuple):
    value: float
    variance: float
    freedom: float

    def interval(self, comparisons: float) -> Interval:
        reach = stdtrit(self.freedom, 1 - 0.025 / comparisons) * np.sqrt(self.variance)
        return Interval(self.value, max(self.value - reach, -1), min(self.value + reach, 1))


def _correlate(
    points: np.ndarray, asked: Rows, scores: np.ndarray, neighbours: np.ndarray, by_column: bool
) -> list[_Correlation]:
    """Each column's correlation if `by_column`, and then their mean.

    Neighbouring queries are alike in target and in error, so fewer of them count (Clifford,
    Richardson and Hémon 1989). With ρ(k) the correlation between queries and their k-th nearest,

        variance = var(error) × (1 + Σ ρ_target(k) ρ_error(k)) / n

    It is at least the variance over groups, and is doubled as for any cross-validated score.
    """
    n, targets, scores = len(points), _standardised(asked.targets), _standardised(scores)
    values = (targets * scores).mean(axis=0)
    errors = scores - values * targets
    cosines = points @ points.T
    np.fill_diagonal(cosines, -np.inf)
    independent = np.square(errors).mean(axis=0) + 1 / n  # so that no fit counts as certain
    dependent = independent.copy()
    for rank, rows in enumerate(_nearest(cosines, min(neighbours.max(), n // PARTS)).T):
        alike = (targets * targets[rows]).mean(axis=0) * (errors * errors[rows]).mean(axis=0)
        dependent += alike * (rank < neighbours)
    sums = np.zeros((n, len(values)))
    np.add.at(sums, np.unique(asked.groups, return_inverse=True)[1], targets * errors)
    spreads = np.max([independent, dependent, np.square(sums).sum(axis=0) / n], axis=0)
    variances = CROSS_VALIDATED * spreads / n
    freedoms = np.maximum(n * independent / spreads - 2, 1)
    columns = list(map(_Correlation, values, variances, freedoms))
    weights = targets.any(axis=0) / max(targets.any(axis=0).sum(), 1)
    errors, deviations = _standardised(errors), weights * np.sqrt(variances)
    together = (targets.T @ targets) * (errors.T @ errors) / n**2
    np.fill_diagonal(together, 1)
    mean = _Correlation(
        weights @ values, deviations @ together @ deviations, max(weights @ freedoms, 1)
    )
    return [*columns, mean] if by_column and len(columns) > 1 else [mean]


def _best(of_kernels: Sequence[_Correlation], side: int, comparisons: int) -> Interval:
    """The interval of the kernel that is furthest on this side of 0.

    Only one side counts, so the kernels share a chance of 5% that any lies there by luck.
    """
    intervals = (found.interval(comparisons * len(of_kernels) / 2) for found in of_kernels)
    return max(intervals, key=lambda interval: _clearance(interval, side))


def _clearance(interval: Interval, side: int) -> float:
    return interval.low if side > 0 else -interval.high


def _nearest(cosines: np.ndarray, count: int) -> np.ndarray:
    """(rows, count): the columns of each row's largest cosines, from the largest down."""
    if not count:
        return np.empty((len(cosines), 0), int)
    largest = np.argpartition(cosines, -count, axis=1)[:, -count:]
    return np.take_along_axis(largest, np.argsort(-np.take_along_axis(cosines, largest, 1)), 1)


def _standardised(columns: np.ndarray) -> np.ndarray:
    centred = columns - columns.mean(axis=0, dtype=np.float64)
    deviations = centred.std(axis=0)
    return centred / np.where(
        deviations > 1e-9 * np.abs(columns).max(initial=0), deviations, np.inf
    )


def _sample(targets: np.ndarray, count: int) -> np.ndarray:
    """At most `count` rows. A row with a rare label is the likelier to be among them."""
    weights = np.square(_standardised(targets)).sum(axis=1) + 1e-9
    waits = np.random.default_rng(0).exponential(size=len(targets)) / np.sqrt(
        weights + weights.mean()
    )
    return np.sort(np.argsort(waits)[:count])


def _drifts(rows: Rows) -> bool:
    """Whether blocks of rows differ in a target, and in what it leaves of the vectors."""
    rows = rows.at(np.arange(0, len(rows.groups), 1 + len(rows.groups) // QUERIES[-1]))
    if (n := len(rows.groups)) < DRIFT * PARTS:
        return False
    blocks = np.arange(n) * PARTS // n == np.arange(PARTS)[:, None]

    def excess(columns: np.ndarray) -> np.ndarray:
        """For each column, the variance between the blocks over that which chance gives."""
        sums = blocks @ _standardised(columns)
        return (np.square(sums) / blocks.sum(axis=1, keepdims=True)).sum(axis=0) / (PARTS - 1)

    if excess(rows.targets).max() <= DRIFT:
        return False
    targets, vectors = _standardised(rows.targets), _standardised(rows.vectors)
    left = excess(vectors - targets @ np.linalg.lstsq(targets, vectors)[0])
    return bool(left.sum() > DRIFT * np.count_nonzero(left))


def _is_sorted(targets: np.ndarray) -> bool:
    """Whether each label has one run of rows, and each number only rises or only falls."""
    changes = np.diff(targets, axis=0)
    is_monotonic = (changes >= 0).all(axis=0) | (changes <= 0).all(axis=0)
    edges = np.count_nonzero(np.diff(targets, axis=0, prepend=0, append=0), axis=0)
    return bool((is_monotonic | (edges <= 2)).all())


def _steps(rows: Rows, part: int) -> Rows:
    """The change from each row to the next, where the target changes.

    Consecutive steps share an example, so runs of them are the groups, and a step that would join
    two runs is left out. `part` numbers these groups apart from another set's.
    """
    changes = np.diff(rows.targets, axis=0)
    at = np.flatnonzero(changes.any(axis=1))
    blocks = np.arange(len(at)) * DRIFT * PARTS // max(len(at), 1)
    joins_runs = (np.diff(blocks, prepend=0) > 0) & (np.diff(at, prepend=-2) == 1)
    at, blocks = at[~joins_runs], blocks[~joins_runs]
    vectors = np.asarray(rows.vectors[at + 1], np.float32) - rows.vectors[at]
    return Rows(vectors, changes[at], blocks + part * DRIFT * PARTS)
