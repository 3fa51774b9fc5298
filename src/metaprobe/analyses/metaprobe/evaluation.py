"""Scoring every method of one setting on its test examples."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from metaprobe.data.dataset import Dataset
from metaprobe.geometry.features import Features
from metaprobe.models.metaprobe.weights import VotedFeatures
from metaprobe.statistics import (
    grouped_resamples,
    interval,
    kl_divergence,
    score_distribution,
    total_variation,
    weighted_mean,
)


def hull_softmax(sampled: VotedFeatures, test: Features) -> np.ndarray:
    """A softmax of negated hull distances, at the temperature that best fits the sampled votes."""
    features, votes = sampled
    unit = features.label_distances.mean() or 1.0

    def predict(distances: np.ndarray, log_temperature: float) -> np.ndarray:
        return softmax(-distances / (unit * np.exp(log_temperature)), axis=1)

    best = minimize_scalar(
        lambda value: kl_divergence(votes, predict(features.label_distances, value)).mean(),
        bounds=(-8, 4),
        method="bounded",
    )
    return predict(test.label_distances, best.x)


def score_test_sets(
    dataset: Dataset,
    vectors: np.ndarray,
    distributions: Mapping[str, np.ndarray],
    guesses: Mapping[str, np.ndarray],
    votes: np.ndarray | None,
    seed: int,
) -> list[dict]:
    """`score_methods` on each test set. The arrays cover them all."""
    groups = dataset.group_ids(vectors)
    commonest = int(np.bincount(dataset.codes[dataset.train]).argmax())
    found = []
    for name, rows in dataset.test_sets.items():
        own, gold = rows - dataset.n_train, dataset.codes[rows]
        shares, codes = (
            {k: v[own] for k, v in given.items()} for given in (distributions, guesses)
        )
        voted = None if votes is None else votes[own]
        scores = score_methods(shares, codes, gold, voted, groups[rows], seed, commonest)
        found += [row | {"test": name} for row in scores]
    return found


def score_methods(
    distributions: Mapping[str, np.ndarray],
    guesses: Mapping[str, np.ndarray],
    gold: np.ndarray,
    votes: np.ndarray | None,
    sentences: np.ndarray,
    seed: int,
    commonest: int,
) -> list[dict]:
    """A row for each method: those that give (m, labels) distributions, or label codes.

    `sentences` numbers each example's sentence, which is what the intervals resample. Accuracy is
    paired with that of the `commonest` label, and total variation with logistic regression's.
    """
    counts = grouped_resamples(sentences, seed)
    correct = {name: shares.argmax(axis=1) == gold for name, shares in distributions.items()}
    correct |= {name: codes == gold for name, codes in guesses.items()}
    if votes is not None:
        correct["ensemble_majority"] = votes.argmax(axis=1) == gold
        # The members' mean accuracy is the mean share of votes that the gold label gets.
        correct["ensemble_mean"] = votes[np.arange(len(gold)), gold] * (gold >= 0)
    correct["majority"] = gold == commonest
    errors = (
        {} if votes is None else {k: total_variation(votes, p) for k, p in distributions.items()}
    )
    rows = []
    for name, right in correct.items():
        row = {"method": name, **interval("accuracy", weighted_mean(right, counts))}
        leads = {"over_majority": right.astype(float) - correct["majority"]}
        if votes is not None and name in distributions:
            row |= score_distribution(distributions[name], votes, counts)
            leads["closer_by"] = errors["logistic_regression"] - errors[name]
        for measure, lead in leads.items():
            row |= interval(measure, weighted_mean(lead, counts))
        rows.append(row)
    return rows
