"""The time that `separability` takes, against a search over projections, and against its size."""

from argparse import Namespace
from collections.abc import Iterator

import numpy as np
from scipy.optimize import linprog

from benchmarks.common import PROBES, cloud, real_vectors, timed
from metaprobe import separability

PER_LABEL = 100
SEEDS, BISECTIONS = 30, 60


def speed(_: Namespace) -> Iterator[str]:
    vectors, codes, *_rest = real_vectors("trec-6", "roberta-base", 12, PROBES)
    commonest = np.argsort(-np.bincount(codes))[:2]
    rows = np.concatenate([np.flatnonzero(codes == code)[:PER_LABEL] for code in commonest])
    X, y, random = vectors[rows].astype(np.float64), codes[rows], np.random.default_rng(0)

    def ours(seed: int) -> float:
        found = separability(X, y, per_label=PER_LABEL, random_state=seed)
        return found.table.critical_dimension.item()

    # Either method's variance falls in proportion to its time, so their product is its cost.
    our_time, our_values = np.transpose([timed(ours, seed) for seed in range(SEEDS)])
    signs = np.where(y == y[0], 1, -1)
    their_time, their_values = np.transpose(
        [timed(_bisect, X, signs, random) for _ in range(BISECTIONS)]
    )
    needed = their_values.var(ddof=1) / our_values.var(ddof=1)
    yield (
        f"one sample of TREC-6: {our_values.mean():.1f} ± {our_values.std(ddof=1):.2f} in "
        f"{our_time.mean():.2f} s. A bisection gives {their_values.mean():.1f} ± "
        f"{their_values.std(ddof=1):.2f} in {their_time.mean():.2f} s, so that precision takes "
        f"{needed:.0f} of them: {needed * their_time.mean() / our_time.mean():.0f} times as long"
    )

    labels = np.arange(100_000) % 2
    many = cloud(random, 100_000, 768)
    many[:, 5] += labels / 2
    few, all_of_them = (
        min(timed(separability, many[:n], labels[:n])[0] for _ in range(5)) for n in (1000, 100_000)
    )
    yield (
        f"one layer of 768 dimensions: {few:.2f} s for 1000 examples, and {all_of_them:.2f} s for "
        f"100,000, which is {all_of_them / few:.2f} times as long"
    )


def _bisect(X: np.ndarray, signs: np.ndarray, random: np.random.Generator) -> float:
    """Where the first columns of one random projection begin to separate the labels.

    The search starts from chance, and its answer lies between two whole numbers.
    """
    projected = (X - X.mean(axis=0)) @ random.normal(size=(X.shape[1], len(X)))
    projected /= projected.std()
    low, high = 0, len(X) - 1
    while high - low > 1:
        middle = (low + high) // 2
        # The hulls meet if some weights balance.
        rows = np.vstack([np.ones(len(X)), signs, projected[:, :middle].T * signs])
        overlap = linprog(np.zeros(len(X)), A_eq=rows, b_eq=np.eye(len(rows))[0]).status == 0
        low, high = (middle, high) if overlap else (low, middle)
    return (low + high) / 2
