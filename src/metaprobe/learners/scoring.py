"""Scoring the predictions of several methods on a task's test sets."""

from collections.abc import Callable, Mapping
from functools import cache, partial

import numpy as np

from metaprobe.data.dataset import Dataset
from metaprobe.data.preparation import prepare
from metaprobe.statistics import intervals
from metaprobe.statistics.estimates import Interval
from metaprobe.statistics.intervals import agreement, kl_divergence, total_variation
from metaprobe.statistics.metrics import TestSet, log_odds
from metaprobe.statistics.neighbourhoods import FROM_AFAR, Afar
from metaprobe.statistics.verdicts import INVERTED, YES, Verdict, judge


def score_test_sets(
    dataset: Dataset,
    vectors: np.ndarray,
    distributions: Mapping[str, np.ndarray],
    guesses: Mapping[str, np.ndarray],
    votes: np.ndarray | None,
    seed: int,
) -> list[dict]:
    """`score_methods` on each test set. The arrays cover them all."""
    examples = prepare(dataset.with_inputs(vectors), [vectors])
    (groups, seen), afar = examples.overlap, Afar(examples.rows_of(vectors))
    commonest = int(np.bincount(dataset.codes[dataset.train]).argmax())
    found = []
    for name, rows in dataset.test_sets.items():
        own, gold = rows - dataset.n_train, dataset.codes[rows]
        shares = {method: values[own] for method, values in distributions.items()}
        codes = {method: values[own] for method, values in guesses.items()}
        voted = None if votes is None else votes[own]
        test = TestSet(gold, groups[rows], seen[rows])
        scores = score_methods(shares, codes, test, voted, seed, commonest, len(dataset.classes))
        check = cache(partial(afar.correlations, examples.rows_of(vectors, name), is_curved=True))
        found += [row | {"test": name} | _confirmed(row, check) for row in scores]
    return found


def _confirmed(row: dict, check: Callable[[int], list[Interval]]) -> dict:
    """The row's verdict once it has been checked from afar, on the side that it claims."""
    side = {YES: 1, INVERTED: -1}.get(row["verdict"])
    (from_afar,) = check(side) if side else [Interval()]
    verdict = Verdict(row["verdict"], row["reason"], "chance", Interval()).confirmed_by(from_afar)
    return {"verdict": verdict.verdict, "reason": verdict.reason} | from_afar.named(FROM_AFAR)


def score_methods(
    distributions: Mapping[str, np.ndarray],
    guesses: Mapping[str, np.ndarray],
    test: TestSet,
    votes: np.ndarray | None,
    seed: int,
    commonest: int,
    n_classes: int,
) -> list[dict]:
    """A row for each method: those that give (m, labels) distributions, or label codes.

    Accuracy is paired with that of the `commonest` label, and the match to the votes with the tuned
    logistic regression's. The verdict is against chance alone.
    """
    gold, counts = test.all.codes, intervals.grouped_resamples(test.all.groups, seed)
    shares = dict(distributions) | {k: v[:, None] == range(n_classes) for k, v in guesses.items()}
    if votes is not None:
        shares |= {"ensemble_majority": votes, "ensemble_mean": votes}
    shares["majority"] = np.tile(np.arange(n_classes) == commonest, (len(gold), 1))
    rows = []
    for name, own in shares.items():
        right = own.argmax(axis=1) == gold
        if name == "ensemble_mean":  # the members' mean accuracy is the gold label's mean share
            right = own[np.arange(len(gold)), gold] * (gold >= 0)
        scores = log_odds(np.log(own.astype(np.float64) + 1e-300))
        measures = test.columns(scores, right)
        row = {"method": name} | {k: v for k, v in measures.items() if k.startswith("accuracy")}
        leads = {"over_majority": right.astype(float) - (gold == commonest)}
        if votes is not None and name in distributions:
            row |= intervals.score_distribution(own, votes, counts)
            rival = distributions["tuned_logistic_regression"]
            leads["closer_by"] = total_variation(votes, rival) - total_variation(votes, own)
            leads["kl_closer_by"] = kl_divergence(votes, rival) - kl_divergence(votes, own)
            leads["agreement_lead"] = agreement(votes, own) - agreement(votes, rival)
        for measure, lead in leads.items():
            row |= intervals.interval(measure, intervals.weighted_mean(lead, counts))
        verdict = judge(test.unseen.auroc_estimate(test.placements(scores)))
        rows.append(row | measures | {"verdict": verdict.verdict, "reason": verdict.reason})
    return rows
