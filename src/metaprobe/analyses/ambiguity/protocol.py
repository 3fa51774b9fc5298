"""Probing for sentence ambiguity: cross-validation within a domain, and transfer to the others.

A *run* is one fold of one repeat. Its probe learns from the domain's other folds, and scores both
that fold and every sentence of the other domains.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from metaprobe.data.dataset import Dataset
from metaprobe.data.domains import sentence_key
from metaprobe.data.public import AMBIGUOUS
from metaprobe.progress import progress
from metaprobe.statistics import mean_over_strata, placements

Baseline = Callable[[Dataset, np.ndarray, np.ndarray], np.ndarray]


class Run(NamedTuple):
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


class Scores(NamedTuple):
    """Each statistic on the test sentences (entry 0), then on bootstrap resamples of them."""

    accuracy: np.ndarray  # the mean over the two classes, so that chance is 0.5
    auroc: np.ndarray
    seed_deviation: float  # of accuracy, between repeats


@dataclass(frozen=True)
class Protocol:
    """Which sentences each run learns from and is scored on, and how the runs are scored."""

    dataset: Dataset  # with a split for each domain
    folds: int
    repeats: int
    seed: int

    @cached_property
    def codes(self) -> np.ndarray:
        return (self.dataset.columns["labels"] == AMBIGUOUS).astype(int)

    @cached_property
    def rows(self) -> dict[str, np.ndarray]:
        return {str(name): self.dataset.rows(name) for name in dict.fromkeys(self.dataset.splits)}

    @cached_property
    def runs(self) -> dict[str, list[Run]]:
        return {domain: list(self._runs(rows)) for domain, rows in self.rows.items()}

    @cached_property
    def test_rows(self) -> dict[tuple[str, str], np.ndarray]:
        """For each training and test domain: the latter's sentences that the former lacks."""
        keys = list(map(sentence_key, self.dataset.columns["texts"]))
        found = {}
        for source, source_rows in self.rows.items():
            seen = {keys[row] for row in source_rows}
            for target, rows in self.rows.items():
                found[source, target] = rows[
                    [target == source or keys[r] not in seen for r in rows]
                ]
        return found

    def _runs(self, rows: np.ndarray) -> Iterator[Run]:
        for repeat in range(self.repeats):
            random = np.random.default_rng([self.seed, repeat])
            # The classes are equal in size, so rows of this array are pairs, one of each.
            pairs = np.transpose([random.permutation(rows[self.codes[rows] == c]) for c in (0, 1)])
            for fold in np.array_split(np.arange(len(pairs)), self.folds):
                rest = random.permutation(np.delete(pairs, fold, axis=0))
                validation, train = np.split(rest, [max(1, len(rest) // 8)])
                yield Run(train.ravel(), validation.ravel(), pairs[fold].ravel())

    def probe(self, vectors: np.ndarray, device: str | None) -> np.ndarray:
        """(layers, sentences, width) → log-odds (layers, training domains, runs, sentences)."""
        from metaprobe.models.mlp import train_mlps

        def log_odds(run: Run, number: int) -> np.ndarray:
            log_probabilities = train_mlps(
                vectors,
                self.codes,
                run.train,
                run.validation,
                n_classes=2,
                replicates=[number] * len(vectors),
                seed=self.seed,
                device=device,
            )
            return log_probabilities[..., 1] - log_probabilities[..., 0]

        return self._over_runs(log_odds)

    def baseline(self, classify: Baseline) -> np.ndarray:
        """As `probe`, with one layer. Needing no validation, it learns from those rows too."""

        def log_odds(run: Run, _: int) -> np.ndarray:
            known = np.concatenate([run.train, run.validation])
            probabilities = classify(self.dataset, self.codes, known).clip(1e-12)
            return np.log(probabilities[None, :, 1] / probabilities[None, :, 0])

        return self._over_runs(log_odds)

    def _over_runs(self, log_odds: Callable[[Run, int], np.ndarray]) -> np.ndarray:
        by_domain = [
            np.stack([log_odds(run, number) for number, run in enumerate(runs)], axis=1)
            for runs in progress("domains", self.runs.values())
        ]
        return np.stack(by_domain, axis=1).astype(np.float32)

    def select(self, candidates: np.ndarray, source: str) -> tuple[np.ndarray, np.ndarray]:
        """Let each run choose by its own validation loss, and never by a test sentence.

        (candidates, runs, sentences) → the chosen (runs, sentences), and each run's choice.
        """
        signed = [
            candidates[:, number, run.validation] * (2 * self.codes[run.validation] - 1)
            for number, run in enumerate(self.runs[source])
        ]
        choices = np.array([np.logaddexp(0, -margins).mean(axis=1).argmin() for margins in signed])
        return candidates[choices, np.arange(len(choices))], choices

    def score(self, log_odds: np.ndarray, source: str, target: str) -> Scores | None:
        """From (runs, sentences). None if removing shared sentences leaves a class empty."""
        rows = self.test_rows[source, target]
        if len(np.unique(self.codes[rows])) < 2:
            return None
        correct, placement = np.full((2, *log_odds.shape), np.nan)
        for number, run in enumerate(self.runs[source]):
            tested = run.test if source == target else rows
            positive = self.codes[tested] == 1
            correct[number, tested] = (log_odds[number, tested] > 0) == positive
            placement[number, tested] = placements(log_odds[number, tested], positive)

        classes = [rows[self.codes[rows] == code] for code in (0, 1)]

        def balanced(values: np.ndarray) -> np.ndarray:
            strata = [np.nanmean(values[:, members], axis=0) for members in classes]
            return mean_over_strata(strata, self.seed)

        by_repeat = [
            np.mean([np.nanmean(repeat[:, members]) for members in classes])
            for repeat in np.split(correct, self.repeats)
        ]
        # Either class's mean placement is the AUROC; to first order, a resample adds both changes.
        placed = balanced(placement)
        return Scores(
            balanced(correct), (2 * placed - placed[0]).clip(0, 1), float(np.std(by_repeat))
        )
