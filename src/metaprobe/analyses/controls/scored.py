"""One test set of one task, with every method's stored scores on it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from metaprobe.analyses.controls import PRIOR
from metaprobe.analyses.controls.measures import SCORE, Measured, score_matrix
from metaprobe.data.grouping import join_keys
from metaprobe.foundation.settings import Layer
from metaprobe.statistics.metrics import TestSet, brier_merits


class Answers(NamedTuple):
    """One method's answers at one layer. Each array has a row for each test example."""

    scores: np.ndarray
    correct: np.ndarray
    predicted: np.ndarray
    memorised: np.ndarray


class Scored:
    """All layers are judged on the same examples: those that no model's deepest layer has seen."""

    def __init__(self, layers: Mapping[Layer, Measured], name: str) -> None:
        self.name, self.answers, examples = name, {}, {}
        for one, measured in sorted(layers.items()):
            rows = measured.scores[measured.scores.test == name]
            for method, own in rows.groupby("method", sort=False):
                columns = (own[column].to_numpy() for column in Answers._fields[1:])
                self.answers[one, str(method)] = Answers(score_matrix(own), *columns)
            examples[one.model] = own
        (prior, *_) = measured.methods.method[measured.methods.role == PRIOR]
        self._training_shares = expit(self.answers[one, prior].scores[0].astype(np.float64))
        self.classes = [name[len(SCORE) :] for name in own.columns if name.startswith(SCORE)]
        self.test = TestSet(
            pd.Index(self.classes).get_indexer(own.label),
            join_keys(own.group.to_numpy() for own in examples.values()),
            np.any([own.seen for own in examples.values()], axis=0),
        )
        self._placements: dict[tuple[Layer, str], np.ndarray] = {}

    def placements(self, one: Layer, method: str) -> np.ndarray:
        """Those of the unseen examples."""
        if (one, method) not in self._placements:
            self._placements[one, method] = self.test.placements(self.answers[one, method].scores)
        return self._placements[one, method]

    def brier_merits(self, one: Layer, method: str) -> np.ndarray:
        """Those of the unseen examples."""
        scores = self.answers[one, method].scores[~self.test.seen]
        return brier_merits(scores, self.test.unseen.codes, self._training_shares)
