"""Transferred weights against a linear probe, with a small share of the training set."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import stats

from metaprobe.foundation.errors import InputError
from metaprobe.foundation.progress import progress
from metaprobe.geometry.clustering import find_clusters
from metaprobe.geometry.features import FeatureExtractor
from metaprobe.geometry.limits import Limits
from metaprobe.geometry.ties import tie_counts
from metaprobe.learners.baselines import logistic_regression
from metaprobe.learners.metaprobe.soft import SoftModel
from metaprobe.learners.metaprobe.soft_weights import SoftWeights
from metaprobe.learners.metaprobe.weights import Weights

COLUMNS = ["percent", "examples", "method", "accuracy", "linear_accuracy", "difference"]
COLUMNS += ["difference_low", "difference_high", "p_value"]


def low_data(
    vectors: np.ndarray,
    training_codes: np.ndarray,
    test: np.ndarray,
    gold: np.ndarray,
    weights: Mapping[str, Weights],
    *,
    percents: Sequence[float],
    draws: int,
    seed: int,
    threads: int,
    limits: Limits,
) -> pd.DataFrame:
    """The mean gain over the probe, and a paired t-test, for `weights` and the soft weights."""
    random, k = np.random.default_rng(seed), next(iter(weights.values())).k
    rows, soft = [], SoftWeights.shipped()
    for percent in progress("low data", percents):
        size = round(len(vectors) * percent / 100)
        linear, ours = [], []
        for _ in range(draws):
            chosen = _draw(training_codes, size, random)
            present, codes = np.unique(training_codes[chosen], return_inverse=True)
            layout = find_clusters(vectors[chosen], codes, threads=threads, limits=limits)
            features = FeatureExtractor(layout, k).extract(test)
            ties = tie_counts(layout.cloud, test, features.label_distances)
            guesses = [logistic_regression(vectors[chosen], codes, test)]
            guesses += [model.predict_proba(features, ties) for model in weights.values()]
            guesses.append(SoftModel.fit(vectors[chosen], codes, soft).predict_proba(test))
            first, *rest = ((present[guess.argmax(axis=1)] == gold).mean() for guess in guesses)
            linear.append(first)
            ours.append(rest)
        for name, accuracies in zip([*weights, "soft"], np.transpose(ours), strict=True):
            with warnings.catch_warnings():  # identical accuracies give NaN, which the table shows
                warnings.simplefilter("ignore", RuntimeWarning)
                test_result = stats.ttest_rel(accuracies, linear)
                low, high = test_result.confidence_interval()
            means = accuracies.mean(), np.mean(linear), accuracies.mean() - np.mean(linear)
            rows.append((percent, size, name, *means, low, high, test_result.pvalue))
    return pd.DataFrame(rows, columns=COLUMNS)


def _draw(codes: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    """A random subset with two labels, one of them twice: the least that both methods need."""
    for _ in range(1000):
        chosen = np.sort(random.choice(len(codes), size, replace=False))
        if 2 <= len(np.unique(codes[chosen])) < size:
            return chosen
    raise InputError(f"{size} training examples are too few. Raise `low_data.percents`.")
