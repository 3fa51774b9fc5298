"""`probe_layers` on continuous and multilabel targets."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import r2_score, roc_auc_score

from metaprobe import InputError, probe_layers


@pytest.fixture
def X(random):
    return random.normal(size=(3, 300, 8))


def test_numbers_get_measures_verdicts_a_direction_and_plots(X, random):
    y = pd.DataFrame({"east": 3 * X[1, :, 0], "noise": 0}) + random.normal(size=(300, 2))
    other = random.normal(size=X.shape)
    flipped = pd.DataFrame({"east": -other[1, :, 0], "noise": y.noise})
    probed = probe_layers(X, y, target="continuous", tests={"flipped": (other, flipped)})
    verdicts = probed.verdicts.set_index(["test", "label"])
    assert set(verdicts.drop(index="noise", level="label").layer) == {1}
    assert verdicts.verdict.tolist() == ["yes", "unclear", "yes", "inverted", "unclear", "inverted"]
    rows = np.setdiff1d(range(300), probed.train_rows)
    truth, predicted = y.to_numpy()[rows], probed.probe().predict(X[1, rows])
    assert verdicts.r2["test", "(mean)"] == pytest.approx(r2_score(truth, predicted))
    assert verdicts.spearman["test", "east"] == pytest.approx(
        spearmanr(truth[:, 0], predicted[:, 0])[0]
    )
    assert probed.direction("east").vector[0] > 0.95
    assert probed.differences.query("test == 'test'").verdict.tolist() == ["lower", "lower"]
    assert probed.plot().axes and probed.plot_predictions().axes[0].get_xlabel() == "true east"
    assert "Spearman correlation" in repr(probed)


def test_several_labels_get_a_verdict_each_and_for_their_mean(X, random):
    has = np.column_stack([X[2, :, 0] > 0, X[2, :, 1] > 1, random.random(300) < 0.3])
    lists = [np.array(["a", "b", "c"])[row].tolist() for row in has]
    probed = probe_layers(X, lists, target="multilabel", fpr=0.1)
    verdicts = probed.verdicts.set_index("label")
    assert verdicts.verdict.to_dict() == {"a": "yes", "b": "yes", "c": "unclear", "(mean)": "yes"}
    rows = np.setdiff1d(range(300), probed.train_rows)
    scores = probed.probe(2).decision_function(X[2, rows])
    assert verdicts.auroc["(mean)"] == pytest.approx(roc_auc_score(has[rows], scores))
    assert probed.direction("b").vector[1] > 0.9 and probed.plot().axes
    assert probed.table.query("role == 'probe' and label == 'a'").threshold_fpr.notna().all()


def shuffled(kind, random):
    X, y, groups = random.normal(size=(2, 200, 10)), random.normal(size=200), None
    if kind in ("copies", "groups"):
        own = np.arange(200) // 4
        X, y = X[:, own] + (0.01 if kind == "copies" else 0.7) * X, y[own]
        groups = own if kind == "groups" else None
    y = {
        "skewed": np.exp(3 * y),
        "tied": 1.0 * (y > 1),
        "columns": random.normal(size=(200, 4)),
    }.get(kind, y)
    if kind == "labels":
        return probe_layers(X[0], 1 * (random.random((200, 3)) < 0.2), target="multilabel")
    return probe_layers(
        *((X[:, :40], y[:40]) if kind == "tiny" else (X, y)), groups, target="continuous"
    )


@pytest.mark.slow
def test_shuffled_targets_seldom_get_yes():
    kinds = ["plain", "copies", "groups", "skewed", "tied", "columns", "tiny", "labels"]
    found = [
        shuffled(kind, np.random.default_rng([seed, n]))
        for n, kind in enumerate(kinds)
        for seed in range(30)
    ]
    assert np.mean([(probed.verdicts.verdict == "yes").any() for probed in found]) <= 0.05


def test_a_number_that_the_length_gives_away_gets_no_yes(random):
    counts = random.integers(1, 12, 300)
    texts = [" ".join(f"w{n}" for n in random.integers(1000, size=count)) for count in counts]
    X = np.column_stack([counts + random.normal(size=300), random.normal(size=(300, 4))])
    (row,) = probe_layers(X, counts * 1.5, texts=texts, target="continuous").verdicts.itertuples()
    assert (row.verdict, row.control) == ("unclear", "length")


@pytest.mark.parametrize(
    ("y", "target", "message"),
    [
        (np.r_[np.nan, np.arange(299.0)], "continuous", r"y\[0\] is NaN"),
        (np.ones(300), "continuous", "nothing to learn"),
        (np.full((300, 2), 2), "multilabel", "only 0 and 1"),
        (np.arange(300) / 7, "classes", 'target="continuous"'),
    ],
)
def test_a_wrong_target_is_refused(X, y, target, message):
    with pytest.raises(InputError, match=message):
        probe_layers(X, y, target=target)
