"""The controls that need no vectors, fitted once for all of a task's layers and models."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from metaprobe.analyses.controls import TEXT_ALONE
from metaprobe.analyses.controls.protocol import Protocol
from metaprobe.analyses.controls.text_controls import TextControls
from metaprobe.data.dataset import TEST
from metaprobe.foundation.artefacts import Arrays
from metaprobe.foundation.errors import Note
from metaprobe.learners.baselines import TEXT_CONTROLS
from metaprobe.learners.probe_training import Trained
from metaprobe.learners.probes import Probe
from metaprobe.learners.probes.linear import train_linear

BELOW_CHANCE = Note(
    "control below chance",
    "the words alone do worse than chance, as when a test sentence has a near copy with another "
    "label in training. That misleads the probes too. Keep each set of copies on one side: by "
    "`columns.group` in a study, or by `groups` in a notebook",
)


class Baseline(NamedTuple):
    """A control's columns in the table of methods, its test sets, and its `Trained.tested`."""

    facts: dict[str, Any]
    tests: list[str]
    tested: np.ndarray


class TaskControls(NamedTuple):
    """What the texts alone give. A task without texts has none of these.

    Attributes
    ----------
    control_task : each example's label in the control task of selectivity.
    obstacles : for each test set with texts, why selectivity would mean nothing there, if so.
    notes : what makes the controls misleading.
    """

    baselines: list[Baseline]
    control_task: np.ndarray
    obstacles: dict[str, str | None]
    notes: tuple[Note, ...]

    @classmethod
    def fit(cls, protocol: Protocol, only_heads: bool = False) -> Self:
        """No vectors have a say, not even in which test examples count as seen."""
        protocol = replace(protocol, examples=replace(protocol.examples, vectors=()))
        dataset, texts = protocol.dataset, TextControls(protocol.dataset, protocol.seed)
        if not (tests := [test for test in dataset.test_sets if test in texts.splits]):
            return cls([], np.empty(0, int), {}, ())
        baselines = list(_text_baselines(protocol, texts, tests))
        lexical = next(found.tested for found in baselines if found.facts["method"] == "lexical")
        is_misled = TEST in tests and protocol.side_of_chance(TEST, lexical) < 0
        for probe in protocol.probes(only_heads):
            baselines += [] if probe.is_linear else [_on_words(protocol, probe, texts, tests)]
        is_selective = protocol.target.has_control_task and protocol.options.selectivity
        obstacles = {test: texts.obstacle(test) for test in tests if is_selective}
        control_task = texts.control_task if obstacles else np.empty(0, int)
        return cls(baselines, control_task, obstacles, (BELOW_CHANCE,) if is_misled else ())

    def stored(self) -> tuple[Arrays, dict[str, Any]]:
        """Its arrays, and all the rest as JSON values."""
        arrays = {f"tested {k}": baseline.tested for k, baseline in enumerate(self.baselines)}
        described = [[facts, tests] for facts, tests, _ in self.baselines]
        rest = {"baselines": described, "obstacles": self.obstacles, "misleading": self.notes}
        return arrays | {"control_task": self.control_task}, rest

    @classmethod
    def from_stored(cls, arrays: Arrays, rest: dict[str, Any]) -> Self:
        baselines = [
            Baseline(facts, tests, arrays[f"tested {k}"])
            for k, (facts, tests) in enumerate(rest["baselines"])
        ]
        notes = tuple(Note(*note) for note in rest["misleading"])
        return cls(baselines, arrays["control_task"], rest["obstacles"], notes)


def _text_baselines(
    protocol: Protocol, texts: TextControls, tests: list[str]
) -> Iterator[Baseline]:
    training, n_train = protocol.training, protocol.dataset.n_train
    for control in TEXT_CONTROLS:
        trained = Trained(tested := texts.outputs(control, np.arange(n_train))[:, n_train:])
        # Cross-validation is spared if every test set shows already that the control works.
        if not (works := all(protocol.side_of_chance(test, tested) > 0 for test in tests)):
            if not len(protocol.validation_rows):
                trained = training.cross_validated(partial(texts.outputs, control), tested)
            works = bool(protocol.validate(trained)["works"])
        yield Baseline({"method": control, "role": TEXT_ALONE, "works": works}, tests, tested)


def _on_words(protocol: Protocol, probe: Probe, texts: TextControls, tests: list[str]) -> Baseline:
    """A probe that is not linear can combine words, so its control is itself on the words.

    `combining_gain` is how much better it validates than a linear probe of the words.
    """
    training, words = protocol.training, texts.word_vectors
    trained = probe.train(training, words, not len(protocol.validation_rows))
    ours, linear = map(protocol.validate, (trained, train_linear(training, words)))
    measure = f"validation_{protocol.target.ranking[0].name}"
    gain = np.subtract(ours[measure], linear[measure]).clip(min=0) * ours["works"]
    facts = {"method": probe.words_method, "role": TEXT_ALONE, "works": bool(ours["works"])}
    facts |= {"judges": probe.method, "combining_gain": gain.tolist()}
    return Baseline(facts, tests, trained.tested)
