"""Probing for sentence ambiguity: cross-validation within a domain, and transfer to the others.

A *run* is one fold of one repeat. Its probe learns from the domain's other folds, and scores both
that fold and every sentence of the other domains.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from metaprobe.data.dataset import Dataset
from metaprobe.data.domains import sentence_key
from metaprobe.data.grouping import Grouping
from metaprobe.data.preparation import prepare
from metaprobe.data.readers.public import AMBIGUOUS
from metaprobe.data.splits import assign_folds, shuffled_by_group
from metaprobe.foundation.errors import InputError
from metaprobe.foundation.progress import progress
from metaprobe.learners.baselines import TextFeatures
from metaprobe.statistics.estimates import Estimate, Interval
from metaprobe.statistics.metrics import CROSS_VALIDATED, Examples
from metaprobe.statistics.neighbourhoods import Afar, Rows

VALIDATION_FOLDS = 8  # a run holds one of them out of its training sentences

Baseline = Callable[[Dataset, np.ndarray], TextFeatures]


class Run(NamedTuple):
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


class Scores(NamedTuple):
    """Each test sentence's results, as means over the runs that tested it."""

    examples: Examples
    correct: np.ndarray
    placements: np.ndarray
    seed_deviation: float  # of accuracy, between repeats
    inflation: float  # of the AUROC's variance

    @property
    def accuracy(self) -> Interval:
        """The mean over the two classes, so that chance is 0.5."""
        return self.examples.balanced_accuracy(self.correct)

    @property
    def estimate(self) -> Estimate:
        """The AUROC less 0.5, for paired comparisons."""
        return self.examples.auroc_estimate(self.placements)

    @property
    def auroc(self) -> Interval:
        return self.examples.auroc(self.placements, inflation=self.inflation)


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
        return {domain: list(self._runs(domain)) for domain in self.rows}

    @cached_property
    def grouping(self) -> Grouping:
        """Copies and minimal pairs, within a domain and across domains."""
        keys = np.array(list(map(sentence_key, self.dataset.columns["texts"])), object)
        together = replace(self.dataset, groups=keys).select(train=np.arange(len(keys)))
        return prepare(together).grouping

    @cached_property
    def test_rows(self) -> dict[tuple[str, str], np.ndarray]:
        """For each training and test domain: the latter's sentences that the former lacks."""
        found = {}
        for source, source_rows in self.rows.items():
            seen = self.grouping.seen_in(source_rows)
            for target, rows in self.rows.items():
                found[source, target] = rows if target == source else rows[~seen[rows]]
        return found

    def _runs(self, domain: str) -> Iterator[Run]:
        codes, groups, rows = self.codes, self.grouping.groups, self.rows[domain]
        if (count := min(len(set(groups[rows[codes[rows] == c]])) for c in (0, 1))) < self.folds:
            raise InputError(
                f"Domain {domain!r} has only {count} sentence(s) of one class once near copies "
                f"count as one, and there are {self.folds} folds. Give it more varied sentences."
            )
        for repeat in range(self.repeats):
            rows = shuffled_by_group(rows, groups, np.random.default_rng([self.seed, repeat]))
            folds = assign_folds(codes[rows], groups[rows], self.folds)
            for fold in range(self.folds):
                rest = rows[folds != fold]
                is_validation = assign_folds(codes[rest], groups[rest], VALIDATION_FOLDS) == 0
                yield Run(rest[~is_validation], rest[is_validation], rows[folds == fold])

    def probe(self, vectors: np.ndarray, device: str | None) -> np.ndarray:
        """(layers, sentences, width) → log-odds (layers, training domains, runs, sentences)."""
        from metaprobe.learners.mlp import train_mlps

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

    def from_afar(self, vectors: np.ndarray) -> np.ndarray:
        """(domains, 3): the value and the interval of one layer's check from afar."""
        every = Rows(vectors, np.eye(2)[self.codes], self.grouping.groups)
        checks = (Afar(every.at(rows)).correlations(is_curved=True) for rows in self.rows.values())
        return np.concatenate(list(checks))

    def baseline(self, features: Baseline) -> np.ndarray:
        """As `probe`, with one layer. Needing no validation, it learns from those rows too."""

        def log_odds(run: Run, _: int) -> np.ndarray:
            known = np.concatenate([run.train, run.validation])
            return np.diff(features(self.dataset, known).logits(self.codes, known)).T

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
            codes, own = self.codes[tested], log_odds[number, tested]
            correct[number, tested] = (own > 0) == codes
            placement[number, tested] = Examples(codes, tested).placements(np.c_[-own, own])

        examples = Examples(self.codes[rows], self.grouping.groups[rows])
        by_repeat = [
            examples.balanced_mean(np.nanmean(repeat[:, rows], axis=0))
            for repeat in np.split(correct, self.repeats)
        ]
        return Scores(
            examples,
            np.nanmean(correct[:, rows], axis=0),
            np.nanmean(placement[:, rows], axis=0),
            float(np.std(by_repeat)),
            CROSS_VALIDATED if source == target else 1,
        )
