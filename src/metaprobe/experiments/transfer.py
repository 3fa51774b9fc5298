"""Choosing the robust variant's features and penalty by leaving out one corpus at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from metaprobe.experiments.model import Lesson, Weights, fit_weights
from metaprobe.experiments.optimisation import Optimisation
from metaprobe.experiments.statistics import total_variation
from metaprobe.experiments.variants import ROBUST_FEATURES

PENALTIES = (1e-5, 1e-4, 1e-3, 1e-2)
MIN_GAIN = 2e-4  # of total variation, for a feature to earn its place


class Source(NamedTuple):
    """One setting of the training group. No gold label is in here."""

    corpus: str
    sampled: Lesson
    unseen: Lesson  # real vectors that neither the clusters nor the ensemble were fitted on


def fit_robust(sources: Sequence[Source]) -> tuple[Weights, float, list[dict]]:
    """The weights, their penalty, and a record of each step of the search.

    Features are added greedily while they lower the total variation to the ensemble on the unseen
    vectors of a left-out corpus. Unseen vectors are learned from too: blends lie much nearer to the
    hulls than real examples do. With a single corpus, every feature is kept.
    """
    corpora = sorted({source.corpus for source in sources})

    def fit(chosen: Sequence[Source], names: list[str], penalty: float) -> Weights:
        lessons = [lesson for source in chosen for lesson in (source.sampled, source.unseen)]
        return fit_weights(lessons, "robust", Optimisation(penalty=penalty), names=names)

    def left_out_error(names: list[str], penalty: float) -> float:
        errors = []
        for corpus in corpora:
            weights = fit([source for source in sources if source.corpus != corpus], names, penalty)
            lessons = (source.unseen for source in sources if source.corpus == corpus)
            gaps = [total_variation(votes, weights.predict_proba(f)).mean() for f, votes in lessons]
            errors.append(np.mean(gaps))
        return float(np.mean(errors))

    penalty = PENALTIES[1]
    if len(corpora) < 2:
        return fit(sources, list(ROBUST_FEATURES), penalty), penalty, []
    names: list[str] = []
    steps: list[dict] = []
    best = np.inf
    while remaining := [name for name in ROBUST_FEATURES if name not in names]:
        error, name = min((left_out_error([*names, name], penalty), name) for name in remaining)
        if error > best - MIN_GAIN:
            break
        names, best = [*names, name], error
        steps.append({"step": f"add {name}", "penalty": penalty, "total_variation": error})
    tried = {option: left_out_error(names, option) for option in PENALTIES}
    steps += [{"step": "try penalty", "penalty": p, "total_variation": e} for p, e in tried.items()]
    penalty = min(tried, key=tried.__getitem__)
    return fit(sources, names, penalty), penalty, steps
