"""How often noise gets a verdict when examples depend on each other, and what the check costs."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from unittest.mock import patch

import numpy as np
from joblib import Parallel, delayed
from scipy.signal import lfilter

from benchmarks.common import gaussians, timed
from benchmarks.verdicts import QUICK
from metaprobe import probe_layers, separability
from metaprobe.statistics.neighbourhoods import Afar, Rows

TRIALS, EXAMPLES, WIDTH = 40, 360, 128
WIDE = 512  # more dimensions than there are examples
SIZES, SPREADS = (2, 5, 20), (0.1, 0.6, 1.2)  # a spread is in units of that between the sets
MEMORIES = (0.9, 0.98, 1)  # the correlation of a row with the next; 1 is a random walk
ANALYSES = ("classes", "continuous", "multilabel", "separability")
# Draws vectors, and two columns of numbers that are unrelated to them.
Draw = Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray]]


def rates(_: Namespace) -> Iterator[str]:
    """No groups are named, and the target has nothing to do with the vectors."""
    kinds: dict[str, dict[str, Draw]] = {
        f"sets with {'mixed' if is_mixed else 'equal'} labels": {
            f"{size} at {spread}": partial(sets, size, spread, is_mixed)
            for size, spread in product(SIZES, SPREADS)
        }
        for is_mixed in (False, True)
    }
    kinds["drifts"] = {
        f"{memory} with noise {noise}": partial(drift, memory, noise)
        for memory, noise in product(MEMORIES, (0, 1))
    }
    kinds[f"sets in {WIDE} dimensions"] = {
        f"{size} at {spread}": partial(sets, size, spread, False, width=WIDE)
        for size, spread in product(SIZES, SPREADS[1:])
    }
    run = Parallel(n_jobs=-1)
    for analysis, (kind, draws) in product(ANALYSES, kinds.items()):
        found = {
            name: sum(run(delayed(_is_fooled)(analysis, draw, seed) for seed in range(TRIALS)))
            for name, draw in draws.items()
        }
        worst = max(found, key=found.__getitem__)
        yield (
            f"{analysis}, {kind}: yes or inverted in {np.mean([*found.values()]) / TRIALS:.1%}; "
            f"the worst is {worst}, with {found[worst]} of {TRIALS}"
        )


def sets(
    size: int, spread: float, is_mixed: bool, random: np.random.Generator, width: int = WIDTH
) -> tuple[np.ndarray, np.ndarray]:
    """In a mixed set, the members' targets take turns to be above and below 0."""
    count, members = EXAMPLES // size, random.permutation(EXAMPLES)
    X = random.normal(size=(count, width))[members // size]
    X += spread * random.normal(size=X.shape)
    signs = (-1) ** (members % size) if is_mixed else np.ones(EXAMPLES)
    return X, random.normal(size=(count, 2))[members // size] * signs[:, None]


def drift(
    memory: float, noise: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    series = lfilter([1], [1, -memory], random.normal(size=(EXAMPLES, WIDTH + 2)), axis=0)
    series = series / series.std(axis=0) + noise * random.normal(size=series.shape)
    return series[:, :WIDTH], series[:, WIDTH:]


def _is_fooled(analysis: str, draw: Draw, seed: int) -> bool:
    X, numbers = draw(np.random.default_rng(seed))
    is_high = (numbers > np.median(numbers, axis=0)).astype(int)
    if analysis == "separability":
        table = separability(X, is_high[:, 0], random_state=seed).table
        return bool(table.above_chance.fillna(False).item())
    y = {"classes": is_high[:, 0], "continuous": numbers[:, 0], "multilabel": is_high}[analysis]
    options: dict = {"target": analysis, "probes": "linear", "seeds": 1, "random_state": seed}
    return probe_layers(X, y, **options, **QUICK).verdicts.verdict.iloc[0] in ("yes", "inverted")


def cost(_: Namespace) -> Iterator[str]:
    """The check's share of `probe_layers` with its defaults, and its time as the examples grow."""
    probe_layers(*gaussians(300, 20))  # so that nothing is compiled while it is timed
    for n, gap in product((500, 2000, 5000, 20_000), (0, 0.15)):
        (X, y), seconds = gaussians(n, 768), list[float]()
        X[:, :30] += gap * y[:, None]
        with patch.object(Afar, "correlations", _timing(Afar.correlations, seconds)):
            total, probed = timed(probe_layers, X, y)
        share, auroc = sum(seconds) / (total - sum(seconds)), probed.verdicts.auroc.item()
        yield f"{n:,} × 768, with an AUROC of {auroc:.2f}: the check adds {share:.1%}"
    times = {}
    for n in (25_000, 50_000, 100_000, 200_000):
        X, y = gaussians(n, 768)
        times[n] = timed(Afar(Rows(X, y[:, None].astype(float), np.arange(n))).correlations)[0]
        ratio = times[n] / times[25_000]
        yield f"{n:,} × 768: {ratio:.1f} times as long as 25,000 ({times[n]:.1f} s)"


def _timing(work: Callable, seconds: list[float]) -> Callable:
    def timed_work(*arguments: object, **options: object) -> object:
        taken, result = timed(partial(work, *arguments, **options))
        seconds.append(taken)
        return result

    return timed_work
