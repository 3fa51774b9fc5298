"""Paired comparisons between layers and models."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from metaprobe.foundation.places import Place
from metaprobe.report.comparison_sentences import Compared, describe_rivals
from metaprobe.statistics import comparisons
from metaprobe.statistics.estimates import Interval
from metaprobe.statistics.intervals import mean_interval


def compare(values):
    planned = comparisons.plan_comparisons({one: own.mean() for one, own in values.items()})
    leads = (mean_interval(values[c.one] - values[c.other], comparisons=c.number) for c in planned)
    return pd.DataFrame(
        c.names | comparisons.as_columns(Interval(*lead), c.number)
        for c, lead in zip(planned, leads, strict=True)
    )


SCORE = Compared("score", lambda row: f"{row.difference:.0f}")


@pytest.mark.parametrize("number", [1, 20])
def test_the_interval_is_students(random, number):
    values = random.normal(size=9)
    theirs = stats.ttest_1samp(values, 0).confidence_interval(1 - 0.05 / number)
    assert mean_interval(values, comparisons=number) == pytest.approx((values.mean(), *theirs))
    grouped = mean_interval(np.repeat(values, 4), np.repeat(np.arange(9), 4), comparisons=number)
    assert grouped == pytest.approx((values.mean(), *theirs))


@pytest.mark.parametrize("wins", range(10))
def test_a_few_disagreements_count_as_a_sign_test_counts_them(wins):
    _, low, _ = mean_interval(1.0 * (np.arange(300) < wins), binary=True)
    assert (low > 0) == (wins > 0 and stats.binomtest(wins, wins).pvalue < 0.05)


def test_the_best_of_many_equal_layers_is_seldom_called_better(random):
    layers = [Place("m", layer=number) for number in range(12)]
    trials = (dict(zip(layers, random.normal(size=(12, 8)), strict=True)) for _ in range(200))
    assert np.mean([compare(values).different.any() for values in trials]) <= 0.07


def test_models_of_different_depth_meet_at_their_best_layers(random):
    values = {
        Place("small", layer=6): random.normal(size=9),
        Place("large", layer=12): random.normal(9, 1, 9),
    }
    _, verdict, sentence, *_ = describe_rivals(compare(values).query("kind != 'layers'"), SCORE)
    assert verdict == "large is better."
    assert sentence.startswith("large's score at its best, layer 12, is clearly above small's")


def test_rises_and_falls_are_both_named(random):
    shifts = {"a": [0, 0, 0, 0, 0], "b": [5, 0, -9, -5, -5]}
    values = {
        Place(model, layer=layer): random.normal(shift, 0.1, 9)
        for model, own in shifts.items()
        for layer, shift in enumerate(own)
    }
    _, verdict, sentence, *_ = describe_rivals(compare(values).query("kind != 'layers'"), SCORE)
    assert verdict == "b is better at its best layer."
    assert sentence.startswith("b's score at its best, layer 0, is clearly above a's")
    assert "higher at layer 0 and lower at layers 2 to 4" in sentence
    assert "layer 2: -9" in sentence and "tied at layer 1" in sentence
