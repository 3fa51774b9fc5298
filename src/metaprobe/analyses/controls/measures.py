"""Training the probes of one layer, and keeping each test example's scores beside the controls'."""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from metaprobe.analyses.controls import PRIOR, PROBE, UNTRAINED
from metaprobe.analyses.controls.from_afar import CheckFromAfar
from metaprobe.analyses.controls.protocol import Protocol
from metaprobe.analyses.controls.targets.base import SCORE
from metaprobe.analyses.controls.task_controls import Baseline, TaskControls
from metaprobe.foundation.errors import Note
from metaprobe.foundation.progress import progress
from metaprobe.learners.linear_weights import LinearWeights
from metaprobe.learners.probe_training import ProbeTraining, Train, Trained
from metaprobe.learners.probes import Probe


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


@dataclass(frozen=True)
class Controls:
    """Measures the layers of one task, all with the same folds and beside the same controls."""

    protocol: Protocol
    of_task: TaskControls

    def measure(
        self, vectors: np.ndarray, untrained: np.ndarray | None, *, is_head: bool = False
    ) -> LayerResult:
        """A model has many heads, so one gets only the quick probes, and no control task."""
        protocol, dataset = self.protocol, self.protocol.dataset
        has_extras = protocol.target.has_control_task and not is_head
        is_coded = has_extras and protocol.options.description_length
        obstacles = self.of_task.obstacles if has_extras else {}
        probes, methods, scores, weights = protocol.probes(is_head), [], [], None
        for facts, tests, tested in self._baselines(probes):
            if is_coded and facts["role"] == PRIOR:
                facts = facts | _description_length(
                    protocol.training, ProbeTraining.prior, vectors[:, :0]
                )
            methods += [self._by_part(facts, test) for test in tests]
            scores += [self._scores(facts["method"], test, tested) for test in tests]
        models = {PROBE: vectors} | ({} if untrained is None else {UNTRAINED: untrained})
        is_selective = None in obstacles.values()
        results = [
            (probe, role, *self._train(probe, role, models[role], is_coded, is_selective))
            for probe, role in progress("probes", list(product(probes, models)))
        ]
        check = CheckFromAfar(protocol.examples, vectors)  # only now, as it copies the vectors
        for probe, role, trained, facts, memorised in results:
            weights = trained.weights if facts["is_stored"] else weights
            for test, tested_rows in dataset.test_sets.items():
                of_test: dict = {"no_selectivity": obstacles[test]} if obstacles.get(test) else {}
                scores.append(self._scores(facts["method"], test, trained.tested))
                if memorised is not None and test in obstacles and not obstacles[test]:
                    scores[-1]["memorised"] = memorised[tested_rows - dataset.n_train]
                if role == PROBE:
                    of_test |= check.columns(probe, test, protocol.estimates(test, trained.tested))
                methods.append(self._by_part(facts | of_test, test))
        of_methods, of_scores = (pd.concat(parts, ignore_index=True) for parts in (methods, scores))
        return LayerResult(of_methods, of_scores, weights, self.of_task.notes)

    def _train(
        self, probe: Probe, role: str, vectors: np.ndarray, is_coded: bool, is_selective: bool
    ) -> tuple[Trained, dict, np.ndarray | None]:
        """The probe, its columns in the table of methods, and what it memorises if asked."""
        protocol = self.protocol
        training = replace(protocol.training, known_axes=[])
        validate = not len(protocol.validation_rows)
        trained = probe.train(replace(training, thresholds=role == PROBE), vectors, validate)
        method = probe.method if role == PROBE else probe.untrained_method
        is_stored = role == PROBE and trained.weights is not None
        facts = {"method": method, "role": role, "is_stored": is_stored} | protocol.validate(
            trained
        )
        facts |= _description_length(training, probe.train, vectors) if is_coded else {}
        return trained, facts, self._memorised(training, probe, vectors) if is_selective else None

    def _by_part(self, facts: dict, test: str) -> pd.DataFrame:
        """A fact that is a list has a value for each part of the target."""
        parts = range(len(self.protocol.target.parts(self.protocol.dataset.classes)))
        return pd.DataFrame(facts | {"test": test, "part": parts})

    def _memorised(self, training: ProbeTraining, probe: Probe, vectors: np.ndarray) -> np.ndarray:
        """For each row after training's, the share of the seeds right on the control task."""
        codes, n_train = self.of_task.control_task, self.protocol.dataset.n_train
        logits = probe.train(replace(training, codes=codes[:n_train]), vectors, False).tested
        return (logits.argmax(axis=2) == codes[n_train:]).mean(axis=0)

    def _baselines(self, probes: list[Probe]) -> list[Baseline]:
        """The prior, and the controls of all probes or of one of these."""
        dataset, target = self.protocol.dataset, self.protocol.target
        tested = np.tile(target.prior_outputs(dataset), (1, len(dataset) - dataset.n_train, 1))
        facts = {"method": target.prior_method, "role": PRIOR, "works": False}
        judged = {None, *(probe.method for probe in probes)}
        of_texts = (one for one in self.of_task.baselines if one.facts.get("judges") in judged)
        return [Baseline(facts, list(dataset.test_sets), tested), *of_texts]

    def _scores(self, method: str, test: str, tested: np.ndarray) -> pd.DataFrame:
        """A method's stored rows for one test set."""
        dataset = self.protocol.dataset
        rows = self.protocol.dataset.rows(test)
        (groups, seen) = self.protocol.examples.overlap
        outputs = tested[:, rows - dataset.n_train]
        columns = {"method": method, "test": test, "row": rows}
        columns |= {} if dataset.ids is None else {"id": dataset.ids[rows]}
        columns |= {"group": groups[rows], "seen": seen[rows]}
        columns |= self.protocol.target.example_columns(dataset, rows, outputs)
        names = [SCORE + name for name in dataset.classes]
        scores = pd.DataFrame(self.protocol.target.scores(outputs), columns=names)
        return pd.concat([pd.DataFrame(columns), scores], axis=1)


def _description_length(training: ProbeTraining, train: Train, vectors: np.ndarray) -> dict:
    bits = training.online_code(train, vectors)
    uniform = len(training.codes) * np.log2(training.n_classes)
    return {"code_kilobits": bits / 1000, "compression": uniform / bits}
