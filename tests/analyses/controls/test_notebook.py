"""`probe_layers`, and directions."""

import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler

from metaprobe import DirectProbe, InputError, probe_layers
from tests import oracles
from tests.tiny import blobs

QUICK = {"probes": "linear", "description_length": False}


def accuracy(probed, test="test", method="linear"):
    return probed.table.query("test == @test and method == @method").accuracy.tolist()


@pytest.fixture(scope="module")
def skewed():
    """Labels that are not in the order of their text, on dimensions of very different scales."""
    X, y = blobs(0, n=60, width=8, spread=9)
    X, y = X * np.logspace(-1, 1, 8) + 50, np.array([10, 2, 33])[y]
    return X, y, probe_layers(X, y, **QUICK)


def test_further_tests_are_scored_by_the_same_probes(random):
    y = np.arange(300) % 2
    X = random.normal(size=(2, 300, 6))
    X[1, :, 0] += 8 * y
    other = X + random.normal(size=X.shape)
    texts = [f"word{row % 7} of {'yes' if label else 'no'} {row}" for row, label in enumerate(y)]
    described = {"X": other, "y": y, "texts": [f"{text}!" for text in texts]}
    probed = probe_layers(
        X, y, texts=texts, tests={"negated": (other, 1 - y), "new": described}, **QUICK
    )
    assert accuracy(probed, "negated")[1] < 1 and accuracy(probed, "new")[1] > 99
    assert accuracy(probed, "new", "lexical") == [100, 100]
    assert not accuracy(probed, "negated", "lexical")
    selectivity = (
        probed.table.query("method == 'linear' and layer == 1").set_index("test").selectivity
    )
    assert selectivity.notna().to_dict() == {"test": True, "negated": False, "new": True}
    assert probed.verdicts.verdict.tolist() == ["unclear", "inverted", "unclear"]
    alone = probe_layers(X, y, texts=texts, **QUICK)
    assert accuracy(alone) == accuracy(probed)


def test_findings_tell_one_answer_for_all_from_chance(random):
    y = np.arange(300) % 2
    X = random.normal(size=(300, 4)) + 8 * y[:, None]
    tests = {"shifted": (X + 50, y), "noise": (X, random.permutation(y))}
    probed = probe_layers(X, y, tests=tests, seeds=1, description_length=False)
    answers = probed.table.query("method == 'linear'").set_index("test").only_answer
    assert answers.dropna().to_dict() == {"shifted": "1"}
    assert "It answers 1 for almost every example" in probed.findings[1]


def test_groups_stay_whole_so_that_speakers_do_not_pass_for_labels(random):
    groups = np.arange(600) % 100
    X, y = random.normal(size=(100, 150))[groups] + random.normal(size=(600, 150)), groups % 2
    assert accuracy(probe_layers(X, y, **QUICK))[0] > 70
    probed = probe_layers(X, y, groups, **QUICK)
    assert len(set(groups[probed.train_rows])) == 80 and len(probed.train_rows) == 480
    assert probed.verdicts.verdict.item() == "unclear"


def test_models_are_compared_on_the_same_examples(random):
    X, y = blobs(0, n=150, labels=2)
    noise = random.normal(size=(300, 5))
    probed = probe_layers({"noise": noise, "real": X, "copy": 3 * X}, y, **QUICK)
    rows = probed.differences.set_index(["model", "other_model"])
    assert rows.different.to_dict() == {
        ("real", "noise"): True,
        ("copy", "noise"): True,
        ("copy", "real"): False,
    }
    lead = rows.loc["real", "noise"]
    assert lead.accuracy_difference == pytest.approx(np.diff(accuracy(probed))[0])
    assert lead.difference == lead[lead.decided_by]


def test_leaks_and_unseen_labels_are_noted():
    X, y = blobs(0)
    probed = probe_layers(X, y, tests={"again": (X, np.where(y == 2, 7, y))}, **QUICK)
    assert "30 example(s) of 'again'" in probed.notes[0] and "72 of the 90" in probed.notes[1]
    assert accuracy(probed, "again")[0] <= 100 * 2 / 3


def test_mean_and_margin_directions_are_the_textbooks(skewed):
    X, y, probed = skewed
    first, second = (X[probed.train_rows][y[probed.train_rows] == label] for label in (10, 2))
    difference = second.mean(axis=0) - first.mean(axis=0)
    mean, widest = (probed.direction(10, 2, kind=kind) for kind in ("mean", "max_margin"))
    np.testing.assert_allclose(mean.gap * mean.vector, difference)
    assert mean.project(first).mean() == pytest.approx(-mean.project(second).mean())
    assert widest.cosine(oracles.svm_normal(second, first)) == pytest.approx(1, abs=1e-5)
    half = oracles.distance(first, second) / 2
    ends = (first @ widest + widest.offset).max(), widest.project(second).min()
    assert ends == pytest.approx((-half, half), rel=1e-3)
    own = DirectProbe().fit(X[probed.train_rows], y[probed.train_rows]).direction(2, 10)
    assert (own.cosine(widest), own.offset) == pytest.approx((-1, -widest.offset))


@pytest.mark.parametrize("labels", [2, 3])
def test_logistic_directions_make_the_probes_own_decisions(labels):
    X, y = blobs(0, n=400, width=8, labels=labels, spread=1.5)
    X = X * np.logspace(-0.8, 0.8, 8) + 50
    probed = probe_layers(X, y, **QUICK)
    test = np.setdiff1d(np.arange(len(y)), probed.train_rows)
    directions = [probed.direction(0, label) for label in range(1, labels)]
    if labels == 2:
        predicted = directions[0].project(X[test]) > 0
    else:
        beats = [d.project(X[test]) > 0 for d in (*directions, probed.direction(1, 2))]
        predicted = np.where(beats[1] & beats[2], 2, beats[0] & ~beats[2])
    assert [100 * np.mean(predicted == y[test])] == pytest.approx(accuracy(probed))
    scaler = StandardScaler().fit(X)
    scaled = probe_layers(scaler.transform(X), y, **QUICK).direction(0, 1)
    assert directions[0].cosine(scaled.vector / scaler.scale_) == pytest.approx(1, abs=5e-3)


@pytest.mark.parametrize("scale", [1e-30, 1e-3])
def test_a_dimension_that_barely_varies_is_not_the_logistic_direction(random, scale):
    y = np.arange(200) % 2
    X = random.normal(size=(200, 5)) + np.outer(y, [4, 0, 0, 0, 0]) + 9
    probed = probe_layers((X * [1, 1, 1, 1, scale]).astype(np.float32), y, **QUICK)
    direction = probed.direction(0, 1)
    assert direction.vector[0] > 0.95 and direction.gap == pytest.approx(4, abs=0.5)
    assert np.mean((direction.project(X) > 0) == y) > 0.95
    # A faint dimension that holds the label is the direction.
    assert probe_layers(X * [scale, 1, 1, 1, 1], y, **QUICK).direction(0, 1).vector[0] > 0.95


def test_cosines_between_layers_and_datasets(random):
    y = np.arange(400) % 2

    def probed(*axes):
        X = random.normal(size=(len(axes), 400, 4)) + np.array(axes)[:, None] * y[:, None]
        return probe_layers(X, y, **QUICK)

    one, other = probed([20, 0, 0, 0], [20, 20, 0, 0], [0, 0, 1, 0]), probed([-20, 0, 0, 0])
    assert one.cosines(0, 1, "mean").iloc[0, 1] == pytest.approx(0.5**0.5, abs=0.02)
    assert one.cosines(0, 1, "mean", against=other).iloc[0, 0] == pytest.approx(-1, abs=0.01)
    assert one.cosines(0, 1, "max_margin").iloc[0].isna().tolist() == [False, False, True]
    with pytest.raises(InputError, match="overlap"):
        one.direction(0, 1, 2, "max_margin")


def test_a_constant_layer_scores_as_the_majority_and_has_no_direction():
    X, y = blobs(0, labels=2)
    probed = probe_layers([np.full_like(X, 0.1), X], y, **QUICK)
    assert accuracy(probed)[0] == accuracy(probed, method="majority")[0]
    assert probed.direction(0, 1).cosine(probed.direction(0, 1, layer=1)) == pytest.approx(1)
    with pytest.raises(InputError, match="another layer"):
        probed.direction(0, 1, layer=0, kind="mean")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("10", 2), "no label '10'"), ((2, 2), "two different"), ((2, 10, 5), "no layer 5")],
)
def test_a_wrong_direction_is_named(skewed, arguments, message):
    with pytest.raises(InputError, match=message):
        skewed[2].direction(*arguments)


X, Y = blobs(0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"groups": Y * 0}, "one group"),
        ({"groups": Y > 0}, "is not the labels"),
        ({"X": X[:9], "y": np.arange(9) % 2}, "Controls need 10"),
        ({"texts": ["a"]}, "1 texts and 90 labels"),
        ({"tests": {"t": (X[:, 1:], Y)}}, r"tests\['t'\]: its `X` has"),
        ({"tests": {"t": (X, Y.astype(str))}}, r"\['0', '1', '2'\], is among training's, \[0, 1"),
        ({"tests": {"t": X}}, r"give \(X, y\)"),
        ({"tests": {"t": {"X": X, "y": Y, "group": Y}}}, "nearest is 'groups'"),
        ({"tests": {"t": (X, Y)}, "untrained": X}, "`untrained`"),
        ({"tests": {"t": (X * np.inf, Y)}}, "Row 0"),
        ({"test_fraction": 0}, "With `tests`"),
        ({"probes": ["svm"]}, "unknown probe"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        probe_layers(**{"X": X, "y": Y} | QUICK | arguments)
