"""What every probe and control of a task has in common: its folds, and how it is validated."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from metaprobe.analyses.controls import Options
from metaprobe.analyses.controls.targets import TARGETS
from metaprobe.analyses.controls.targets.base import Target, Truth
from metaprobe.data.dataset import VALIDATION, Dataset
from metaprobe.data.preparation import Prepared
from metaprobe.foundation.errors import InputError
from metaprobe.foundation.memory import require_scores_fit
from metaprobe.learners.baselines import TEXT_CONTROLS
from metaprobe.learners.probe_training import MIN_EXAMPLES, ProbeTraining, Trained
from metaprobe.learners.probes import Probe, probes_named
from metaprobe.statistics.estimates import Estimate
from metaprobe.statistics.metrics import CROSS_VALIDATED

SURE = 10  # a control is surely on one side of chance if it would be among this many comparisons


@dataclass(frozen=True)
class Protocol:
    examples: Prepared
    options: Options
    seed: int
    device: str | None

    def __post_init__(self) -> None:
        require_scores_fit("The probes", len(self.dataset), len(self.dataset.classes), arrays=8)

    def probes(self, is_head: bool = False) -> list[Probe]:
        """A model has many heads, so one gets only the quick probes."""
        chosen = [p for p in probes_named(self.options.probes) if self.dataset.target in p.targets]
        return [probe for probe in chosen if probe.is_quick or not is_head] or chosen

    @property
    def dataset(self) -> Dataset:
        return self.examples.dataset

    @property
    def target(self) -> Target:
        return TARGETS[self.dataset.target]

    @cached_property
    def training(self) -> ProbeTraining:
        n_train, n_groups = self.dataset.n_train, self.examples.groups.max() + 1
        if n_train < MIN_EXAMPLES or n_groups < 3:
            raise InputError(
                f"Controls need {MIN_EXAMPLES} training examples from 3 sentences or groups, and "
                f"this task has {n_train} from {n_groups}. Copies count as one "
                "group. Give it more. In a study, you can also take `controls` out of its "
                "`analyses`."
            )
        return ProbeTraining.of(self.examples, self.options.seeds, self.seed, self.device)

    @cached_property
    def validation_rows(self) -> np.ndarray:
        """The rows of the task's own validation split, unless training gives their labels away."""
        rows = self.dataset.rows(VALIDATION)
        rows = rows[~self.examples.overlap.seen[rows]]
        return rows if len(set(self.dataset.codes[rows]) - {-1}) > 1 else rows[:0]

    def validate(self, trained: Trained) -> dict:
        """The figures that choose the best layer, and whether the method is above chance there."""
        dataset, target, rows = self.dataset, self.target, self.validation_rows
        outputs, inflation = trained.tested[:, rows - dataset.n_train], 1.0
        groups = self.examples.overlap.groups
        if not len(rows):
            assert trained.held_rows is not None and trained.held_out is not None
            rows, outputs, inflation = trained.held_rows, trained.held_out, CROSS_VALIDATED
            groups = self.examples.groups
        truth = self._truth(target.validation_values(dataset, rows), groups[rows])
        ranking, scores = target.ranking[0], target.scores(outputs)
        found = {m: target.estimates(m, truth, scores) for m in {ranking, target.deciding}}
        works = found[target.deciding][-1].interval(len(TEXT_CONTROLS), inflation).side_of() > 0
        return target.validation_columns(dataset, rows, outputs) | {
            f"validation_{ranking.name}": [part.value + ranking.chance for part in found[ranking]],
            "works": works,
        }

    def side_of_chance(self, test: str, tested: np.ndarray) -> int:
        return self.estimates(test, tested)[-1].interval(SURE).side_of()

    def estimates(self, test: str, tested: np.ndarray) -> list[Estimate]:
        """The deciding measure of each part, on the unseen examples of a test set."""
        dataset, target, (groups, seen) = self.dataset, self.target, self.examples.overlap
        rows = dataset.rows(test)[~seen[dataset.rows(test)]]
        outputs = tested[:, rows - dataset.n_train]
        stored = pd.DataFrame(target.example_columns(dataset, rows, outputs))
        truth = self._truth(target.stored_values(stored, dataset.classes), groups[rows])
        return target.estimates(target.deciding, truth, target.scores(outputs))

    def _truth(self, values: np.ndarray, groups: np.ndarray) -> Truth:
        prior = self.target.scores(self.target.prior_outputs(self.dataset)[None, None])[0]
        return Truth(values, groups, self.dataset.classes, prior)
