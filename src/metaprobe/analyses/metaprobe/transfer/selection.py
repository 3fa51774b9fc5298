"""Choosing the robust variant's features and penalty by leaving out one corpus at a time."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from metaprobe.learners.metaprobe.optimisation import Optimisation
from metaprobe.learners.metaprobe.variants import ROBUST_FEATURES
from metaprobe.learners.metaprobe.weights import VotedFeatures, Weights, fit_weights
from metaprobe.statistics.intervals import total_variation

PENALTIES = (1e-5, 1e-4, 1e-3, 1e-2)
SHARPNESSES = (1, 1.25, 1.5, 2, 2.5, 3)
MIN_GAIN = 2e-4  # of total variation, that a feature must remove in order to be kept


class Source(NamedTuple):
    """One setting of the training group.

    `voted` holds its test vectors, which neither the clusters nor the ensemble were fitted on, with
    the votes and no gold label. Blends are less useful, because they lie much nearer the hulls.
    """

    corpus: str
    voted: VotedFeatures


def fit_robust(sources: Sequence[Source]) -> tuple[Weights, float, list[dict]]:
    """The weights, their penalty, and a record of each step of the search.

    Features are added greedily while they lower the total variation to the ensemble on a left-out
    corpus. With a single corpus, every feature is kept.
    """
    corpora = sorted({source.corpus for source in sources})

    def left_out_error(names: list[str], penalty: float) -> float:
        errors = []
        for corpus in corpora:
            weights = _fit([s for s in sources if s.corpus != corpus], names, penalty)
            errors.append(_error(weights, [s for s in sources if s.corpus == corpus]))
        return float(np.mean(errors))

    penalty = PENALTIES[1]
    if len(corpora) < 2:
        return _fit(sources, list(ROBUST_FEATURES), penalty), penalty, []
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
    return _fit(sources, names, penalty), penalty, steps


def _fit(sources: Sequence[Source], names: list[str], penalty: float) -> Weights:
    """Minimise KL, then scale the weights for total variation.

    KL punishes a confident error heavily, so it understates how often an ensemble is unanimous.
    """
    voted = [source.voted for source in sources]
    weights = fit_weights(voted, "robust", Optimisation(penalty=penalty), names=names)
    scaled = (replace(weights, values=factor * weights.values) for factor in SHARPNESSES)
    return min(scaled, key=lambda candidate: _error(candidate, sources))


def _error(weights: Weights, sources: Sequence[Source]) -> float:
    voted = (source.voted for source in sources)
    return float(np.mean([total_variation(q, weights.predict_proba(f)).mean() for f, q in voted]))
