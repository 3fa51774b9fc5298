"""How often the 95% intervals hold the truth, and how often equals are called different."""

from argparse import Namespace
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import norm

from metaprobe import probe_layers, separability
from metaprobe.geometry.capacity import Sample

TRIALS = 100
TRUTH_SAMPLES = 2000


class Population(NamedTuple):
    """Gaussian labels with variances 1/i. Each label's mean is `shift` along an axis of its own.

    Every representation has the same distribution, and half of its variance is shared with the
    others. The examples of a group have one label, and share 80% of their variance.
    """

    counts: tuple[int, ...]  # the groups of each label
    shift: float
    width: int = 256
    group_size: int = 1
    layers: int = 1

    def draw(self, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The vectors of two models as (2, layers, n, width), their labels, and their groups."""
        groups = np.repeat(np.arange(sum(self.counts)), self.group_size)
        y = np.repeat(np.arange(len(self.counts)), self.counts)[groups]

        def noise(*copies: int) -> np.ndarray:
            shared = random.normal(size=(*copies, sum(self.counts), self.width))[..., groups, :]
            return 0.8**0.5 * shared + 0.2**0.5 * random.normal(size=shared.shape)

        X = (noise() + noise(2, self.layers)) / np.sqrt(2 * np.arange(1, self.width + 1))
        # The axes are mirror images, so every pair of labels is equally easy.
        X[..., : len(self.counts)] *= np.sqrt(np.arange(1, len(self.counts) + 1))
        return X + self.shift * np.eye(self.width)[y], y, groups


POPULATIONS = {
    "random labels, 120 each": Population((120, 120), 0),
    "random labels, 20 each": Population((20, 20), 0),
    "120 a label": Population((120, 120), 2),
    "300 a label": Population((300, 300), 2),
    "12 a label": Population((12, 12), 3),
    "60 against 1000": Population((60, 1000), 2),
    "four labels": Population((90,) * 4, 2),
    "overlapping in 5 dimensions": Population((120, 120), 1.5, width=5),
    "random labels of groups of 5": Population((60, 60), 0, group_size=5),
    "four equal layers": Population((60, 60), 2, layers=4),
}


def intervals(_: Namespace) -> Iterator[str]:
    run = Parallel(n_jobs=-1)
    for name, population in POPULATIONS.items():
        trials = run(delayed(_separability_trial)(population, seed) for seed in range(TRIALS))
        tables, models, layers = zip(*trials, strict=True)
        score = np.mean([table.score for table in tables]) if population.shift else 0
        truths = score, _true_ratio(population, tables[0].per_label[0])
        rows = np.vstack(
            [t[["low", "high", "margin_ratio_low", "margin_ratio_high"]] for t in tables]
        )
        score, ratio = (
            np.mean((rows[:, 2 * k] <= truth) & (truth <= rows[:, 2 * k + 1]))
            for k, truth in enumerate(truths)
        )
        yield (
            f"{name}: the score of {truths[0]:.3f} is covered in {score:.1%}"
            + (f" and the margin ratio in {ratio:.1%}" if np.isfinite(truths[1]) else "")
            + f"; the models differ in {np.mean(models):.1%}"
            + (f", and the layers in {np.mean(layers):.1%}" if population.layers > 1 else "")
        )
    for name, group_size in (("linear probes", 1), ("linear probes, groups of 5", 5)):
        population = Population((400 // group_size,) * 2, 1.2, width=10, group_size=group_size)
        trials = run(delayed(_probe_trial)(population, seed) for seed in range(4 * TRIALS))
        covered, different = np.mean(trials, axis=0)
        yield f"{name}: accuracy is covered in {covered:.1%}; the models differ in {different:.1%}"


def _separability_trial(population: Population, seed: int) -> tuple:
    X, y, groups = population.draw(np.random.default_rng(seed))
    found = separability(dict(zip("ab", X, strict=True)), y, groups, random_state=seed)
    rows = found.differences[found.differences.different]
    return found.table, (rows.kind != "layers").any(), (rows.kind == "layers").any()


def _true_ratio(population: Population, size: int) -> float:
    """The margin ratio, as a mean over fresh samples of independent examples."""
    if not population.shift:
        return 1
    counts = (size, size) + (0,) * (len(population.counts) - 2)
    pair, random = (
        population._replace(counts=counts, group_size=1, layers=1),
        np.random.default_rng(TRIALS),
    )
    margins = []
    for _ in range(TRUTH_SAMPLES):
        X, y, _ = pair.draw(random)
        sample, signs = Sample(X[0, 0]), 2.0 * y - 1
        margins.append([sample.margin(signs), sample.margin(random.permutation(signs))])
    return np.exp(np.log(margins).mean(axis=0) @ [1, -1]) if np.all(margins) else np.nan


def _probe_trial(population: Population, seed: int) -> tuple[float, bool]:
    """A fitted probe's true accuracy follows from its direction and the normal distribution."""
    X, y, groups = population.draw(np.random.default_rng(seed))
    models = dict(zip("ab", X, strict=True))
    probed = probe_layers(
        models, y, groups, probes="linear", description_length=False, random_state=seed
    )
    variances = 1 / np.arange(1.0, population.width + 1)
    variances[:2], covered = 1, []
    for row in probed.table[probed.table.method == "linear"].itertuples():
        found = probed.direction(0, 1, model=row.model)
        distances = (population.shift * found.vector[:2] + found.offset) * [-1, 1]
        truth = 100 * norm.cdf(distances / np.sqrt(found.vector**2 @ variances)).mean()
        covered.append(row.accuracy_low <= truth <= row.accuracy_high)
    return float(np.mean(covered)), probed.differences.different.any()
