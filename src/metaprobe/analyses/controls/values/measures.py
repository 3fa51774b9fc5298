"""Training the probe of a continuous or multilabel target and its controls, and keeping scores."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from metaprobe.analyses.controls import PRIOR, PROBE, TEXT_ALONE, UNTRAINED
from metaprobe.analyses.controls.measures import SCORE, Controls, Measured
from metaprobe.data.dataset import VALIDATION
from metaprobe.learners.baselines import TEXT_CONTROLS
from metaprobe.learners.linear import apply_logits
from metaprobe.learners.probe_training import fit_values
from metaprobe.statistics import estimates
from metaprobe.statistics.metrics import CHANCE, CROSS_VALIDATED

TRUTH = "label:"  # before a column's name, as the name of its true values


class Kind(NamedTuple):
    """How a target's scores are judged.

    Attributes
    ----------
    measures : the first gives the verdict, since it ignores the scores' scale, and the last chooses
        the layer. Each has the name of its function in `statistics.estimates`.
    chance : the value of those measures for scores that know nothing.
    probe, prior : the names of the probe, and of the method that knows only the mean.
    """

    measures: tuple[str, ...]
    chance: float
    probe: str
    prior: str

    def estimates(
        self, measure: str, truth: np.ndarray, scores: np.ndarray, groups: np.ndarray
    ) -> list[estimates.Estimate]:
        """One for each column and, last, one for their mean. `groups` may be any numbers."""
        groups, function = np.unique(groups, return_inverse=True)[1], getattr(estimates, measure)
        found = [
            function(*pair, groups) for pair in zip(truth.T, scores.T.astype(float), strict=True)
        ]
        return [*found, estimates.mean_of(found)]


KINDS = {
    "continuous": Kind(("spearman", "r2"), 0, "ridge", "mean"),
    "multilabel": Kind(("auroc",), CHANCE, "linear", "majority"),
}


class ValueControls(Controls):
    """Only the linear probe is trained. Selectivity and description length are for classes."""

    def measure(
        self, vectors: np.ndarray, random_vectors: np.ndarray | None, **_: bool
    ) -> Measured:
        dataset, name = self.dataset, self._kind.probe
        (rows, scores), train = map(list, self._baselines), dataset.train
        models = {PROBE: vectors} | ({} if random_vectors is None else {UNTRAINED: random_vectors})
        probes = {}
        for role, inputs in models.items():
            method = name if role == PROBE else f"{name}, random model"
            problem = inputs[train], dataset.values[train], dataset.target
            probes[role], left_out = fit_values(self._training, *problem)
            found = np.vstack([left_out, apply_logits(probes[role].logits, inputs[train.stop :])])
            facts = self._validation_of(found, np.arange(dataset.n_train))
            rows += [{"method": method, "role": role, "test": t} | facts for t in dataset.test_sets]
            scores += [self._scores_of(method, test, found) for test in dataset.test_sets]
        return Measured(pd.DataFrame(rows), pd.concat(scores, ignore_index=True), probes[PROBE])

    @property
    def _kind(self) -> Kind:
        return KINDS[self.dataset.target]

    @cached_property
    def _baselines(self) -> tuple[list[dict], list[pd.DataFrame]]:
        dataset, prior = self.dataset, self._kind.prior
        mean = dataset.values[dataset.train].mean(axis=0)
        mean = mean if dataset.target == "continuous" else logit(mean.clip(1e-9, 1 - 1e-9))
        tests, constant = list(dataset.test_sets), np.tile(mean, (len(dataset), 1))
        rows = [{"method": prior, "role": PRIOR, "test": test, "works": False} for test in tests]
        scores = [self._scores_of(prior, test, constant) for test in tests]
        tests, (train, held) = (
            [t for t in tests if t in self._texts.splits],
            self._training.splits[0],
        )
        for control in TEXT_CONTROLS if tests else ():
            works = self._validation_of(self._texts.scores(control, train), held)["works"]
            found = self._texts.scores(control, np.arange(dataset.n_train))
            rows += [
                {"method": control, "role": TEXT_ALONE, "test": t, "works": works} for t in tests
            ]
            scores += [self._scores_of(control, test, found) for test in tests]
        return rows, scores

    def _validation_of(self, scores: np.ndarray, held_out: np.ndarray) -> dict:
        """On the unseen rows of the task's validation split, or else on these training rows."""
        kind, own = self._kind, self.dataset.rows(VALIDATION)
        own = own[~self.overlap.seen[own]]
        if len(own) > 1:
            rows, groups, inflation = own, self.overlap.groups[own], 1.0
        else:
            rows, groups, inflation = held_out, self.groups[held_out], CROSS_VALIDATED
        truth, scores = self.dataset.values[rows], scores[rows]
        means = [kind.estimates(name, truth, scores, groups)[-1] for name in kind.measures]
        predicted = scores if self.dataset.target == "continuous" else expit(scores)
        return {
            f"validation_{kind.measures[-1]}": means[-1].value + kind.chance,
            "validation_error": float(np.square(predicted - truth).mean()),
            "works": means[0].interval(len(TEXT_CONTROLS), inflation).side_of() > 0,
        }

    def _scores_of(self, method: str, test: str, scores: np.ndarray) -> pd.DataFrame:
        rows, names = self.dataset.rows(test), np.array(self.dataset.classes, object)
        parts = [
            pd.DataFrame(self._places(method, test)),
            pd.DataFrame(self.dataset.values[rows], columns=TRUTH + names),
            pd.DataFrame(scores[rows], columns=SCORE + names),
        ]
        return pd.concat(parts, axis=1)
