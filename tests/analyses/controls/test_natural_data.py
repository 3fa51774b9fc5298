"""Verdicts where examples depend on each other, labels are combinations, and numbers are wild."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.dependence import drift, sets
from metaprobe import LinearProbe, probe_layers, separability, suspect_labels
from metaprobe.statistics.estimates import r2
from metaprobe.statistics.verdicts import ONLY_NEAR
from tests.analyses.controls.test_verdicts import QUICK, SEEDS


@pytest.mark.parametrize("target", ["classes", "continuous", "multilabel"])
def test_loose_sets_give_a_high_score_but_no_yes(target):
    found = []
    for seed in SEEDS:
        X, numbers = sets(3, 0.7, False, np.random.default_rng(seed))
        y = {"classes": numbers[:, 0] > 0, "continuous": numbers, "multilabel": numbers > 0}
        found.append(probed := probe_layers(X, y[target], target=target, **QUICK))
        assert set(probed.verdicts.verdict) == {"unclear"}
    near = [probed for probed in found if probed.verdicts.reason.iloc[-1] == ONLY_NEAR]
    assert len(near) >= 4 and "only near its training examples" in near[0].findings[0]


def test_sets_with_both_labels_are_not_inverted():
    for seed in SEEDS:
        X, numbers = sets(6, 0.1, True, np.random.default_rng(seed))
        assert probe_layers(X, numbers[:, 0] > 0, **QUICK).verdicts.verdict.item() == "unclear"


def test_separability_is_not_above_chance_for_loose_sets_or_a_drift(random):
    for X, numbers in (sets(20, 1.0, False, random), drift(0.98, 0, random)):
        row = separability(X, numbers[:, 0] > np.median(numbers[:, 0])).table.iloc[0]
        assert row.low > 0 >= row.from_afar_low and not row.above_chance


def test_a_copy_does_not_vouch_for_a_wrong_label(random):
    y = np.arange(200) % 2
    X = random.normal(size=(200, 60)) + 5 * np.outer(y, np.eye(60)[0])
    rows, y[0] = np.r_[np.arange(200), [0] * 5], 1
    assert set(suspect_labels(X[rows], y[rows]).score.nlargest(6).index) == {0, *range(200, 205)}


@pytest.mark.parametrize("has_more", [False, True])
def test_an_mlp_must_beat_an_mlp_on_the_words(random, has_more):
    """The label is whether exactly one of two words occurs, or else something that no word says."""
    words = np.c_[random.integers([0, 2], [2, 4], (600, 2)), random.integers(4, 40, (600, 3))]
    X = random.normal(size=(40, 32))[words].mean(axis=1)
    y = (words[:, 0] + words[:, 1]) % 2
    if has_more:
        X[:, :16] += random.choice([-1, 1], (600, 2)).repeat(8, axis=1)
        y = X[:, :8].sum(axis=1) * X[:, 8:16].sum(axis=1) > 0
    texts = [" ".join(f"w{word}" for word in own[[0, 2, 3, 4, 1]]) for own in words]
    # The split's seed differs from the data's, or both would be drawn from the same numbers.
    options = QUICK | {"probes": ["linear", "mlp"], "seeds": 1, "random_state": 1}
    probed = probe_layers(X, y, texts=texts, **options)
    assert probed.table.query("method == 'mlp'").auroc.item() > 0.9
    assert probed.verdicts.verdict.item() == ("yes" if has_more else "unclear")


def test_each_column_is_judged_at_its_own_layer(random):
    X = random.normal(size=(2, 300, 8))
    y = pd.DataFrame({"early": X[0, :, 0], "late": X[1, :, 0]}) + random.normal(size=(300, 2))
    for target, values in (("continuous", y), ("multilabel", y > 0)):
        found = probe_layers(X, values, target=target).verdicts.set_index("label")
        assert found.loc[["early", "late"], ["layer", "verdict"]].values.tolist() == [
            [0, "yes"],
            [1, "yes"],
        ]


def test_a_few_wild_values_hide_no_signal_and_are_named(random):
    X = random.normal(size=(600, 8))
    y = 2 * X[:, 0] + random.normal(size=600)
    clean = probe_layers(X, y, target="continuous")
    y[rows := np.sort(clean.train_rows)[:3]] = -999
    probed = probe_layers(X, y, target="continuous")
    assert probed.verdicts.spearman.item() > clean.verdicts.spearman.item() - 0.08
    assert all(f"y[{row}] in" in " ".join(probed.notes) for row in rows)


def test_the_interval_of_r2_holds_for_a_skewed_target(random):
    def sample(n):
        known = random.normal(size=n)
        return np.exp(0.8 * known + 0.6 * random.normal(size=n)), 1.6 + 1.3 * known

    truth = r2(*sample(10**6), np.arange(10**6)).value
    found = [r2(*sample(200), np.arange(200)).interval() for _ in range(300)]
    assert np.mean([one.low <= truth <= one.high for one in found]) > 0.92


def test_a_threshold_from_two_positives_does_not_flag_every_negative():
    for seed in range(10):
        X = np.random.default_rng(seed).normal(size=(2200, 32))
        probe = LinearProbe().fit(X[:200], np.arange(200) < 2)
        assert np.mean(probe.decision_function(X[200:]) > probe.threshold(fpr=0.05)) < 0.2


def test_what_stands_beside_a_verdict_agrees_with_it(random):
    X = random.normal(size=(2, 200, 12))
    y = X[1, :, :6] * np.linspace(0.2, 0.9, 6) + random.normal(size=(200, 6))
    verdicts = probe_layers(X, y, target="continuous").verdicts
    verdicts = verdicts[verdicts.reason != ONLY_NEAR]
    assert set(verdicts.verdict) == {"yes", "unclear"}
    assert ((verdicts.spearman_low > 0) == (verdicts.verdict == "yes")).all()
    differences = probe_layers(X, X[1, :, 0] > 1.3, **QUICK).differences
    assert (differences.different == differences.verdict.isin(["higher", "lower"])).all()
    assert (differences.different == (differences.low * differences.high > 0)).all()
