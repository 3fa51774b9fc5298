"""Training the probes of one layer and their controls, and keeping each test example's scores."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from metaprobe.analyses.controls import PRIOR, PROBE, TEXT_ALONE, UNTRAINED, Options
from metaprobe.analyses.controls.from_afar import CheckFromAfar
from metaprobe.analyses.controls.targets import TARGETS
from metaprobe.analyses.controls.targets.base import SCORE, Target, Truth
from metaprobe.analyses.controls.text_controls import TextControls
from metaprobe.data.dataset import TEST, VALIDATION, Dataset
from metaprobe.data.preparation import Prepared
from metaprobe.foundation.errors import InputError, Note
from metaprobe.foundation.memory import require_scores_fit
from metaprobe.foundation.progress import progress
from metaprobe.learners.baselines import TEXT_CONTROLS
from metaprobe.learners.linear_weights import LinearWeights
from metaprobe.learners.probe_training import MIN_EXAMPLES, ProbeTraining, Train, Trained
from metaprobe.learners.probes import Probe, probes_named
from metaprobe.learners.probes.linear import train_linear
from metaprobe.statistics.estimates import Estimate
from metaprobe.statistics.metrics import CROSS_VALIDATED

BELOW_CHANCE = Note(
    "control below chance",
    "the words alone do worse than chance, as when a test sentence has a near copy with another "
    "label in training. That misleads the probes too. Keep each set of copies on one side: by "
    "`columns.group` in a study, or by `groups` in a notebook",
)
SURE = 10  # a control is surely on one side of chance if it would be among this many comparisons


class LayerResult(NamedTuple):
    """The results of one layer or head.

    Attributes
    ----------
    methods : a row for each method, test set and `part` of the target, with what its training
        showed. `works` says whether it is known to be above chance, and `is_stored` whether it is
        the `probe`. A control that has a `judges` is one for that method alone.
    scores : a row for each method and test example. Every metric and verdict comes from these.
    probe : the linear probe, if it was trained.
    notes : what makes the controls misleading.
    """

    methods: pd.DataFrame
    scores: pd.DataFrame
    probe: LinearWeights | None = None
    notes: tuple[Note, ...] = ()


class _Baseline(NamedTuple):
    """A control that uses no vectors. `tested` is as in `Trained`."""

    facts: dict
    tests: list[str]
    tested: np.ndarray


@dataclass(frozen=True)
class Controls:
    """Measures the layers of one task, all with the same folds."""

    examples: Prepared
    options: Options
    seed: int
    device: str | None

    def measure(
        self, vectors: np.ndarray, untrained: np.ndarray | None, *, is_head: bool = False
    ) -> LayerResult:
        """A model has many heads, so one gets only the quick probes, and no control task."""
        dataset, texts = self._dataset, self._texts
        require_scores_fit("The probes", len(dataset), len(dataset.classes), arrays=8)
        has_extras = self._target.has_control_task and not is_head
        is_coded = has_extras and self.options.description_length
        selective = texts.splits if has_extras and self.options.selectivity else ()
        obstacles = {test: texts.obstacle(test) for test in dataset.test_sets if test in selective}
        probes, methods, scores, weights = self._probes(is_head), [], [], None
        for facts, tests, tested in [*self._baselines, *self._on_words(probes)]:
            if is_coded and facts["role"] == PRIOR:
                facts = facts | self._description_length(ProbeTraining.prior, vectors)
            methods += [self._by_part(facts, test) for test in tests]
            scores += [self._scores(facts["method"], test, tested) for test in tests]
        check = CheckFromAfar(self.examples, vectors)
        models = {PROBE: vectors} | ({} if untrained is None else {UNTRAINED: untrained})
        for probe, role in progress("probes", list(product(probes, models))):
            method = probe.method if role == PROBE else probe.untrained_method
            training = self._with_thresholds if role == PROBE else self._training
            trained = probe.train(training, models[role], not len(self._validation_rows))
            if is_stored := role == PROBE and trained.weights is not None:
                weights = trained.weights
            facts = {"method": method, "role": role, "is_stored": is_stored}
            facts |= self._validate(trained)
            facts |= self._description_length(probe.train, models[role]) if is_coded else {}
            memorised = self._memorised(probe, models[role]) if None in obstacles.values() else None
            for test, tested_rows in dataset.test_sets.items():
                of_test: dict = {"no_selectivity": obstacles[test]} if obstacles.get(test) else {}
                scores.append(self._scores(method, test, trained.tested))
                if memorised is not None and test in obstacles and not obstacles[test]:
                    scores[-1]["memorised"] = memorised[tested_rows - dataset.n_train]
                if role == PROBE:
                    of_test |= check.columns(probe, test, self._estimates(test, trained.tested))
                methods.append(self._by_part(facts | of_test, test))
        of_methods, of_scores = (pd.concat(parts, ignore_index=True) for parts in (methods, scores))
        return LayerResult(of_methods, of_scores, weights, self._notes)

    def _by_part(self, facts: dict, test: str) -> pd.DataFrame:
        """A fact that is a list has a value for each part of the target."""
        parts = range(len(self._target.parts(self._dataset.classes)))
        return pd.DataFrame(facts | {"test": test, "part": parts})

    def _probes(self, is_head: bool) -> list[Probe]:
        chosen = [p for p in probes_named(self.options.probes) if self._dataset.target in p.targets]
        return [probe for probe in chosen if probe.is_quick or not is_head] or chosen

    @property
    def _dataset(self) -> Dataset:
        return self.examples.dataset

    @property
    def _target(self) -> Target:
        return TARGETS[self._dataset.target]

    @cached_property
    def _texts(self) -> TextControls:
        return TextControls(self._dataset, self.seed)

    @cached_property
    def _training(self) -> ProbeTraining:
        n_train, n_groups = self._dataset.n_train, self.examples.groups.max() + 1
        if n_train < MIN_EXAMPLES or n_groups < 3:
            raise InputError(
                f"Controls need {MIN_EXAMPLES} training examples from 3 sentences or groups, and "
                f"this task has {n_train} from {n_groups}. Copies count as one "
                "group. Give it more. In a study, you can also take `controls` out of its "
                "`analyses`."
            )
        return ProbeTraining.of(self.examples, self.options.seeds, self.seed, self.device)

    @cached_property
    def _with_thresholds(self) -> ProbeTraining:
        return replace(self._training, thresholds=True)

    @cached_property
    def _validation_rows(self) -> np.ndarray:
        """The rows of the task's own validation split, unless training gives their labels away."""
        rows = self._dataset.rows(VALIDATION)
        rows = rows[~self.examples.overlap.seen[rows]]
        return rows if len(set(self._dataset.codes[rows]) - {-1}) > 1 else rows[:0]

    def _validate(self, trained: Trained) -> dict:
        """The figures that choose the best layer, and whether the method is above chance there."""
        dataset, target, rows = self._dataset, self._target, self._validation_rows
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

    def _description_length(self, train: Train, vectors: np.ndarray) -> dict[str, float]:
        bits = self._training.online_code(train, vectors)
        uniform = self._dataset.n_train * np.log2(len(self._dataset.classes))
        return {"code_kilobits": bits / 1000, "compression": uniform / bits}

    def _memorised(self, probe: Probe, vectors: np.ndarray) -> np.ndarray:
        """For each row after training's, the share of the seeds right on the control task."""
        codes, n_train = self._texts.control_task, self._dataset.n_train
        logits = probe.train(replace(self._training, codes=codes[:n_train]), vectors, False).tested
        return (logits.argmax(axis=2) == codes[n_train:]).mean(axis=0)

    @cached_property
    def _baselines(self) -> list[_Baseline]:
        dataset, target = self._dataset, self._target
        n_tested = len(dataset) - len(self._training.codes)
        tested = np.tile(target.prior_outputs(dataset), (1, n_tested, 1))
        facts = {"method": target.prior_method, "role": PRIOR, "works": False}
        return [_Baseline(facts, list(dataset.test_sets), tested), *self._text_baselines()]

    def _text_baselines(self) -> Iterator[_Baseline]:
        n_train, tests = self._dataset.n_train, self._tests_with_texts
        for control in TEXT_CONTROLS if tests else ():
            tested = self._texts.outputs(control, np.arange(n_train))[:, n_train:]
            # Cross-validation is spared if every test set shows already that the control works.
            works = all(self._side_of_chance(test, tested) > 0 for test in tests)
            works = works or self._works_in_validation(control, tested)
            yield _Baseline({"method": control, "role": TEXT_ALONE, "works": works}, tests, tested)

    @property
    def _tests_with_texts(self) -> list[str]:
        return [test for test in self._dataset.test_sets if test in self._texts.splits]

    def _on_words(self, probes: list[Probe]) -> Iterator[_Baseline]:
        """A probe that is not linear can combine words, so its control is itself on the words."""
        for probe in probes if self._tests_with_texts else ():
            if not probe.is_linear:
                if probe.method not in self._trained_on_words:
                    self._trained_on_words[probe.method] = self._train_on_words(probe)
                yield self._trained_on_words[probe.method]

    @cached_property
    def _trained_on_words(self) -> dict[str, _Baseline]:
        return {}

    def _train_on_words(self, probe: Probe) -> _Baseline:
        """`combining_gain` is how much better it validates than a linear probe of the words."""
        words, validate = self._texts.word_vectors, not len(self._validation_rows)
        trained = probe.train(self._training, words, validate)
        ours, linear = map(self._validate, (trained, train_linear(self._training, words)))
        measure = f"validation_{self._target.ranking[0].name}"
        gain = np.subtract(ours[measure], linear[measure]).clip(min=0) * ours["works"]
        facts = {"method": probe.words_method, "role": TEXT_ALONE, "works": ours["works"]}
        facts |= {"judges": probe.method, "combining_gain": gain.tolist()}
        return _Baseline(facts, self._tests_with_texts, trained.tested)

    def _works_in_validation(self, control: str, tested: np.ndarray) -> bool:
        trained = Trained(tested)
        if not len(self._validation_rows):
            trained = self._training.cross_validated(partial(self._texts.outputs, control), tested)
        return self._validate(trained)["works"]

    def _side_of_chance(self, test: str, tested: np.ndarray) -> int:
        return self._estimates(test, tested)[-1].interval(SURE).side_of()

    def _estimates(self, test: str, tested: np.ndarray) -> list[Estimate]:
        """The deciding measure of each part, on the unseen examples of a test set."""
        dataset, target, (groups, seen) = self._dataset, self._target, self.examples.overlap
        rows = dataset.rows(test)[~seen[dataset.rows(test)]]
        outputs = tested[:, rows - dataset.n_train]
        stored = pd.DataFrame(target.example_columns(dataset, rows, outputs))
        truth = self._truth(target.stored_values(stored, dataset.classes), groups[rows])
        return target.estimates(target.deciding, truth, target.scores(outputs))

    @cached_property
    def _notes(self) -> tuple[Note, ...]:
        for facts, tests, tested in self._baselines:
            if facts["method"] == "lexical" and TEST in tests:
                return (BELOW_CHANCE,) if self._side_of_chance(TEST, tested) < 0 else ()
        return ()

    def _truth(self, values: np.ndarray, groups: np.ndarray) -> Truth:
        prior = self._target.scores(self._target.prior_outputs(self._dataset)[None, None])[0]
        return Truth(values, groups, self._dataset.classes, prior)

    def _scores(self, method: str, test: str, tested: np.ndarray) -> pd.DataFrame:
        """A method's stored rows for one test set."""
        dataset = self._dataset
        rows = self._dataset.rows(test)
        (groups, seen) = self.examples.overlap
        outputs = tested[:, rows - dataset.n_train]
        columns = {"method": method, "test": test, "row": rows}
        columns |= {} if dataset.ids is None else {"id": dataset.ids[rows]}
        columns |= {"group": groups[rows], "seen": seen[rows]}
        columns |= self._target.example_columns(dataset, rows, outputs)
        names = [SCORE + name for name in dataset.classes]
        scores = pd.DataFrame(self._target.scores(outputs), columns=names)
        return pd.concat([pd.DataFrame(columns), scores], axis=1)
