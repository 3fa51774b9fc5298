"""Training the probes of one layer and their controls, and keeping each test example's scores."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from metaprobe.analyses.controls import PRIOR, PROBE, TEXT_ALONE, UNTRAINED
from metaprobe.analyses.controls.text_controls import TextControls
from metaprobe.data.dataset import VALIDATION, Dataset
from metaprobe.data.grouping import Overlap
from metaprobe.foundation.errors import InputError, Note
from metaprobe.foundation.memory import require_scores_fit
from metaprobe.foundation.progress import progress
from metaprobe.learners import probe_training
from metaprobe.learners.baselines import TEXT_CONTROLS
from metaprobe.learners.linear import log_prior
from metaprobe.learners.linear_weights import LinearWeights
from metaprobe.learners.probe_training import MIN_EXAMPLES, PROBES, Probe, ProbeTraining, Trained
from metaprobe.statistics.metrics import CHANCE, CROSS_VALIDATED, Examples, brier_merits, log_odds

SCORE = "score:"  # before a label, as the name of its column of log odds
BELOW_CHANCE = Note(
    "control below chance",
    "the words alone do worse than chance, as when a test sentence has a near copy with another "
    "label in training. That misleads the probes too. Keep each set of copies on one side: by "
    "`columns.group` in a study, or by `groups` in a notebook",
)


class Measured(NamedTuple):
    """The results of one layer.

    Attributes
    ----------
    methods : a row for each method and test set, with what its training showed. `works` says
        whether it is clearly above chance on examples that no test set has, and `is_stored`
        whether it is the `probe`.
    scores : a row for each method and test example. Every metric and verdict comes from these.
    probe : the linear probe, if it was trained.
    notes : what makes the controls misleading.
    """

    methods: pd.DataFrame
    scores: pd.DataFrame
    probe: LinearWeights | None = None
    notes: tuple[Note, ...] = ()


@dataclass(frozen=True)
class Controls:
    """Measures the layers of one task, all with the same folds.

    `groups` are those of the training examples, and stay whole in the folds.
    """

    dataset: Dataset
    groups: np.ndarray
    overlap: Overlap
    seeds: int
    seed: int
    device: str | None
    probes: tuple[str, ...] = tuple(PROBES)

    def measure(
        self,
        vectors: np.ndarray,
        random_vectors: np.ndarray | None,
        *,
        selectivity: bool,
        description_length: bool,
    ) -> Measured:
        """`random_vectors` come from an untrained model."""
        dataset, training, texts = self.dataset, self._training, self._texts
        require_scores_fit("The probes", len(dataset), len(dataset.classes), arrays=8)
        tests = list(dataset.test_sets)
        obstacles = {t: texts.obstacle(t) for t in tests if selectivity and t in texts.splits}

        def code(probe: Probe, inputs: np.ndarray) -> dict[str, float]:
            if not description_length:
                return {}
            bits = training.online_code(probe, inputs)
            uniform = dataset.n_train * np.log2(len(dataset.classes))
            return {"code_kilobits": bits / 1000, "compression": uniform / bits}

        prior, (rows, scores) = code(ProbeTraining.prior, vectors), map(list, self._baselines)
        rows = [row | prior if row["role"] == PRIOR else row for row in rows]
        models, weights = {PROBE: vectors}, None
        if random_vectors is not None:
            models[UNTRAINED] = random_vectors
        for name, role in progress("probes", list(product(self.probes, models))):
            probe, inputs = PROBES[name], models[role]
            method = name if role == PROBE else f"{name}, random model"
            own_training = self._with_thresholds if role == PROBE else training
            found = probe(own_training, inputs, not len(self._validation))
            if is_stored := role == PROBE and found.weights is not None:
                weights = found.weights
            facts = {"method": method, "role": role, "is_stored": is_stored}
            facts |= self._validate(found) | code(probe, inputs)
            memorised = self._memorised(probe, inputs) if None in obstacles.values() else None
            for test in tests:
                is_selective = test in obstacles and not obstacles[test]
                reason = {"no_selectivity": obstacles[test]} if obstacles.get(test) else {}
                rows.append(facts | {"test": test} | reason)
                own = memorised if is_selective else None
                scores.append(self._scores(method, test, found.tested, own))
        table = pd.concat(scores, ignore_index=True)
        return Measured(pd.DataFrame(rows), table, weights, self._notes)

    @cached_property
    def _texts(self) -> TextControls:
        return TextControls(self.dataset, self.seed)

    @cached_property
    def _training(self) -> ProbeTraining:
        dataset, groups = self.dataset, self.groups
        if dataset.n_train < MIN_EXAMPLES or groups.max() < 2:
            raise InputError(
                f"Controls need {MIN_EXAMPLES} training examples from 3 sentences or groups, and "
                f"this task has {dataset.n_train} from {groups.max() + 1}. Copies count as one "
                "group. Give it more. In a study, you can also take `controls` out of its "
                "`analyses`."
            )
        codes, n_classes = dataset.codes[dataset.train], len(dataset.classes)
        return ProbeTraining(groups, codes, n_classes, self.seeds, self.seed, self.device)

    @cached_property
    def _with_thresholds(self) -> ProbeTraining:
        return replace(self._training, thresholds=True)

    @cached_property
    def _validation(self) -> np.ndarray:
        """The rows of the task's own validation split, unless training gives their labels away."""
        rows = self.dataset.rows(VALIDATION)
        rows = rows[~self.overlap.seen[rows]]
        return rows if len(set(self.dataset.codes[rows]) - {-1}) > 1 else rows[:0]

    def _validate(self, trained: Trained) -> dict:
        """What chooses the best layer. A label that is too rare for every fold has no say."""
        rows, inflation = self._validation, 1.0
        logits = trained.tested[:, rows - self.dataset.n_train]
        if not len(rows):
            assert trained.held_out is not None
            rows, logits, inflation = self._training.held_out, trained.held_out, CROSS_VALIDATED
        codes, counts = self.dataset.codes[rows], np.bincount(self._training.codes)
        accuracy = (logits.argmax(axis=2) == codes).mean()
        is_common = counts[codes] >= min(probe_training.FOLDS, np.sort(counts)[-2])
        groups = self.overlap.groups if len(self._validation) else self.groups
        examples = Examples(np.where(is_common, codes, -1), groups[rows])
        scores = log_odds(logits.mean(axis=0))
        auroc = examples.auroc(examples.placements(scores), len(TEXT_CONTROLS), inflation)
        return {
            "validation": accuracy,
            "validation_auroc": auroc.value,
            "validation_brier": 1 - examples.balanced_mean(brier_merits(scores, codes, counts)),
            "works": auroc.side_of(CHANCE) > 0,
        }

    def _memorised(self, probe: Probe, vectors: np.ndarray) -> np.ndarray:
        """For each row after training's, the share of the seeds right on the control task."""
        codes, n = self._texts.control_task, self.dataset.n_train
        logits = probe(replace(self._training, codes=codes[:n]), vectors, False).tested
        return (logits.argmax(axis=2) == codes[n:]).mean(axis=0)

    @cached_property
    def _baselines(self) -> tuple[list[dict], list[pd.DataFrame]]:
        """The rows and the scores of the controls that use no vectors."""
        dataset, n = self.dataset, self.dataset.n_train
        prior = log_prior(self._training.codes, len(dataset.classes))
        logits = np.tile(prior, (1, len(dataset) - n, 1))
        facts = {"method": "majority", "role": PRIOR, "works": False}
        rows = [facts | {"test": test} for test in dataset.test_sets]
        scores = [self._scores("majority", test, logits) for test in dataset.test_sets]
        tests = [test for test in dataset.test_sets if test in self._texts.splits]
        for control in TEXT_CONTROLS if tests else ():
            logits = self._texts.scores(control, np.arange(n))[None, n:]
            own = [self._scores(control, test, logits) for test in tests]
            # Cross-validation is spared if every test set shows already that the control works.
            is_needed = any(self._side_of_chance(table) < 1 for table in own)
            works = is_needed and self._works(control, logits)
            facts = {"method": control, "role": TEXT_ALONE, "works": works}
            rows += [facts | {"test": test} for test in tests]
            scores += own
        return rows, scores

    def _works(self, control: str, tested: np.ndarray) -> bool:
        held_out = None
        if not len(self._validation):
            fit = self._texts.scores
            held_out = self._training.cross_validate(lambda rows: fit(control, rows)[None])
        return self._validate(Trained(tested, held_out))["works"]

    def _side_of_chance(self, scores: pd.DataFrame) -> int:
        unseen = scores[~scores.seen]
        examples = Examples(self.dataset.codes[unseen.row], unseen.group.to_numpy())
        placements = examples.placements(score_matrix(unseen))
        return examples.auroc(placements, comparisons=10).side_of(CHANCE)

    @cached_property
    def _notes(self) -> tuple[Note, ...]:
        for own in self._baselines[1]:
            if (own.method[0], own.test[0]) == ("lexical", "test"):
                return (BELOW_CHANCE,) if self._side_of_chance(own) < 0 else ()
        return ()

    def _scores(
        self, method: str, test: str, logits: np.ndarray, memorised: np.ndarray | None = None
    ) -> pd.DataFrame:
        """`logits` is (seeds, rows after the training ones, labels). The seeds' are averaged."""
        dataset, rows = self.dataset, self.dataset.rows(test)
        logits, classes = logits[:, rows - dataset.n_train], np.array(dataset.classes, object)
        columns = {
            "label": dataset.columns["labels"][rows],
            "predicted": classes[logits.mean(axis=0).argmax(axis=1)],
            "correct": (logits.argmax(axis=2) == dataset.codes[rows]).mean(axis=0),
            "memorised": np.nan if memorised is None else memorised[rows - dataset.n_train],
        }
        scores = pd.DataFrame(log_odds(logits.mean(axis=0)), columns=SCORE + classes)
        return pd.concat([pd.DataFrame(self._places(method, test) | columns), scores], axis=1)

    def _places(self, method: str, test: str) -> dict:
        """The first columns of a method's scores on a test set."""
        rows, ids = self.dataset.rows(test), self.dataset.ids
        found = {"method": method, "test": test, "row": rows} | (
            {} if ids is None else {"id": ids[rows]}
        )
        return found | {"group": self.overlap.groups[rows], "seen": self.overlap.seen[rows]}


def score_matrix(scores: pd.DataFrame, prefix: str = SCORE) -> np.ndarray:
    """(examples, labels), from some rows of `Measured.scores`."""
    return scores.loc[:, scores.columns.str.startswith(prefix)].to_numpy()
