"""One test set of one task, with every method's stored scores on it."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from metaprobe.analyses.controls.measures import LayerResult
from metaprobe.analyses.controls.targets.base import SCORE, Answers, Target, Truth, columns_with
from metaprobe.data.grouping import join_keys
from metaprobe.foundation.places import Place
from metaprobe.statistics.estimates import Estimate, Measure

Key = tuple[Place, str]  # a place, and a method that was trained there


class ScoredTest:
    """All layers are judged on the same examples: those that no model's deepest layer has seen.

    Attributes
    ----------
    answers : each method's, at each place.
    truth : the right answers for all the examples.
    is_unseen : which of the examples training does not give away.
    parts : the columns that name each part of the target.
    """

    def __init__(self, layers: Mapping[Place, LayerResult], name: str, target: Target) -> None:
        self.name, self.target, deepest = name, target, {}
        self.answers: dict[Key, Answers] = {}
        for place, result in sorted(layers.items()):
            stored = set(result.methods.method[result.methods.is_stored.eq(True)])
            of_test = result.scores[result.scores.test == name]
            for method, rows in of_test.groupby("method", sort=False):
                scores = columns_with(rows, SCORE)
                weights = result.probe if method in stored else None
                self.answers[place, str(method)] = Answers(scores.to_numpy(), rows, weights)
            deepest[place.all_layers] = rows
        names, prior = list(scores.columns), self.answers[place, target.prior_method].scores[0]
        groups = join_keys(rows.group.to_numpy() for rows in deepest.values())
        self.truth = Truth(target.stored_values(rows, names), groups, names, prior)
        self.is_unseen = ~np.any([rows.seen for rows in deepest.values()], axis=0)
        self.parts = target.parts(names)
        self.estimates, self.unseen_estimates = map(
            cache, (self._estimates, self._unseen_estimates)
        )

    @property
    def n_seen(self) -> int:
        return int((~self.is_unseen).sum())

    def _estimates(self, key: Key, measure: Measure) -> list[Estimate]:
        """One for each part, on all the examples."""
        if not self.n_seen:
            return self.unseen_estimates(key, measure)
        return self.target.estimates(measure, self.truth, self.answers[key].scores)

    def _unseen_estimates(self, key: Key, measure: Measure) -> list[Estimate]:
        scores = self.answers[key].scores[self.is_unseen]
        return self.target.estimates(measure, self.truth.of(self.is_unseen), scores)
