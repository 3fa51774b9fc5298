"""The critical dimension against linear programmes and chance, and on awkward data."""

from dataclasses import FrozenInstanceError

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

from metaprobe import InputError, separability
from metaprobe.analyses.separability import Options
from metaprobe.analyses.separability.sampling import draw_samples
from metaprobe.geometry.capacity import Sample, chance_dimension
from tests import oracles
from tests.tiny import blobs


def signs(n):
    return np.resize([1.0, -1.0], n)


@pytest.mark.parametrize(("shift", "decay"), [(0, 0), (2, 0), (1, 1), (6, 0.5)])
def test_half_of_the_projections_to_the_critical_dimension_are_separable(random, shift, decay):
    X = random.normal(size=(40, 60)) / np.arange(1, 61) ** decay
    X[::2, 0] += shift
    ours = Sample(X).critical_dimension(signs(40), random.normal(size=(300, 40)))

    def separable(dimensions):
        projections = (X @ random.normal(size=(60, dimensions)) for _ in range(120))
        return np.mean([not oracles.overlap(own[::2], own[1::2]) for own in projections])

    around = [int(ours), int(ours) + 1]
    assert np.interp(ours, around, list(map(separable, around))) == pytest.approx(0.5, abs=0.1)
    assert separable(max(1, int(ours) - 5)) < 0.2 and separable(int(ours) + 6) > 0.8


@pytest.mark.parametrize(("width", "decay"), [(100, 0), (100, 1.5), (8, 0), (1, 0)])
def test_random_labels_give_covers_number_whatever_the_vectors(random, width, decay):
    clouds = (
        random.normal(size=(30, width)) / np.arange(1, width + 1) ** decay for _ in range(400)
    )
    found = [Sample(X).critical_dimension(signs(30), random.normal(size=(1, 30))) for X in clouds]
    assert np.mean(found) == pytest.approx((30 - 1) / 2, abs=0.45)
    assert abs(np.mean(found) - chance_dimension(30)) < 3 * stats.sem(found)


@pytest.mark.parametrize("width", [2, 50])
def test_a_samples_margin_is_the_hard_margin_svms(random, width):
    X = 7 * random.normal(size=(40, width)) + 100
    for shift in (0, 60):
        X[::2, 0] += shift
        assert Sample(X).margin(signs(40)) == pytest.approx(oracles.distance(X[::2], X[1::2]), 1e-4)


def test_scale_and_shift_change_nothing(random):
    X, y = blobs(0, n=40, width=30)
    moved = {"same": X, "tiny": 1e-20 * X, "far": 50 * X + 1e4, "reordered": X[:, ::-1]}
    found = separability(moved | {"padded": np.pad(X, [(0, 0), (0, 9)])}, y)
    for column in ("critical_dimension", "margin_ratio"):
        np.testing.assert_allclose(found.table[column], found.table[column][0], rtol=1e-6)
    assert not found.differences.different.any()
    np.testing.assert_allclose(found.similarity.similarity, 1)


def test_a_few_huge_dimensions_cost_at_most_their_number(random):
    X, y = blobs(0, n=240, width=200, labels=2, spread=6)
    loud = np.hstack([X, 1000 * random.normal(size=(480, 3))])
    plain, with_loud = separability({"plain": X, "loud": loud}, y).table.critical_dimension
    assert 0 < with_loud - plain < 4


def test_overlapping_labels_score_by_how_much_they_overlap(random):
    y = np.arange(600) % 2
    X = random.normal(size=(600, 3)) + np.multiply.outer([0, 1, 2], y)[..., None] * [1, 0, 0]
    found = separability(X, y)
    assert found.table.above_chance.tolist() == [False, True, True]
    assert found.table.tied_with_best.tolist() == [False, False, True]
    assert found.table.margin_ratio.isna().all() and "overlap" in found.notes[0]


def random_labels(random, kind):
    n, groups = 18 if kind == "tiny" else 300, None
    X, y = random.normal(size=(n, 80)), np.arange(n) % 2
    if kind == "imbalanced":
        y = np.arange(n) < 40
    if kind in ("repeated", "speakers"):
        rows = random.integers(60, size=n)
        X, y = X[rows] + (kind == "speakers") * 0.3 * X, y[rows]
        groups = rows if kind == "speakers" else None
    if kind == "twins":  # a template, filled once truly and once falsely
        X = X[groups := np.arange(n) // 2] + 0.1 * X
    return X, y, groups


@pytest.mark.parametrize("kind", ["plain", "imbalanced", "repeated", "speakers", "twins", "tiny"])
def test_nothing_is_found_where_there_is_nothing(random, kind):
    trials = [separability(*random_labels(random, kind)) for _ in range(6)]
    table = pd.concat([found.table for found in trials])
    assert ((table.low < 0) & (table.high > 0)).sum() >= 5
    assert ((table.margin_ratio_low < 1) & (table.margin_ratio_high > 1)).sum() >= 5
    denials = ["does not clearly separate" in found.findings[0] for found in trials]
    assert denials == (~table.above_chance).tolist()


def test_dependent_examples_score_well_but_are_not_above_chance(random):
    rows = random.integers(30, size=300)
    X, y = random.normal(size=(30, 80))[rows] + random.normal(size=(300, 80)), rows % 2
    table = separability(X, y).table
    assert table.low.item() > 0 and not table.above_chance.item()


def test_samples_share_no_example_or_group(random):
    codes, groups = random.choice(3, 3000, p=[0.8, 0.15, 0.05]), random.integers(700, size=3000)
    rows = draw_samples(codes, "abc", lambda rows: rows // 2, groups.take, Options(), 0).rows[:, -1]
    assert rows.size > 150 and len(set(groups[rows].flat)) == len(set(rows.flat)) == rows.size
    assert len(set((rows // 2).flat)) == rows.size
    assert (codes[rows] == np.arange(3)[:, None, None]).all()


def test_the_findings_say_which_layers_and_pairs_changed(random):
    y = np.arange(480) % 4
    base = random.normal(size=(3, 480, 60)) + 3 * np.eye(60)[y] * (y < 2)[:, None]
    tuned = base.copy()
    tuned[2, y == 3, 3] += 9
    found = separability(
        {"base": base, "tuned": tuned}, np.array(list("abcd"))[y], layers=[2, 4, 6]
    )
    assert "higher at layer 6 than base's" in found.findings[0]
    assert "are tied at layers 2 and 4" in found.findings[0]
    assert "the scores differ most for c with d" in found.findings[0]
    assert "Every other layer that was measured is clearly lower" in found.findings[2]
    margins = found.pairs[found.pairs.layer == 6].groupby("model").margin.apply(list)
    alike = found.similarity.query("layer == other_layer == 6").similarity.item()
    assert alike == pytest.approx(stats.pearsonr(*margins).statistic) and alike < 0.9
    means = found.pairs.groupby(["model", "layer"]).score.mean()
    np.testing.assert_allclose(found.table.score, means)


def test_many_labels_are_sampled_in_pairs_and_rare_ones_left_out_on_request():
    X, y = blobs(0, n=12, width=20, labels=12)
    y[0] = 99
    with pytest.raises(InputError, match=r"label 99 has 1 example.*`min_examples`"):
        separability(X, y)
    found = separability(X, y, min_examples=9, max_pairs=5)
    assert len(found.pairs) == 5 and "99" in found.notes[0] and "of 66" in found.notes[1]


def test_a_layer_of_repeated_vectors_gets_a_note_and_no_score(random):
    X, y = blobs(0, n=60, labels=2)
    found = separability([np.ones_like(X), X[random.integers(3, size=120) + 60 * y], X], y)
    assert found.table.score.notna().tolist() == [False, False, True]
    assert "layers 0 and 1: no score" in found.notes[0] and not len(found.differences)


def test_a_layer_with_a_few_repeated_vectors_is_scored_with_a_note():
    X, y = blobs(0, n=120, width=60, labels=2)
    some = X.copy()
    some[:20] = X[0]
    found = separability([some, X], y, per_label=40)
    assert found.table.chance[0] < found.table.chance[1] and "% smaller" in found.notes[0]


def test_one_sample_has_a_score_and_no_verdict():
    X, y = blobs(0, n=20, width=50, labels=2)
    found = separability({"a": X, "b": X**2}, y, per_label=20)
    assert found.table.low.isna().all() and not found.table.above_chance.any()
    assert "too few" in found.findings[0] and "no interval" in found.findings[1]


def test_tensors_and_frames_give_the_same_frozen_result():
    X, y = blobs(0)
    found = separability(X, y)
    for other in (pd.DataFrame(X), torch.tensor(X), (torch.tensor(X, requires_grad=True),)):
        pd.testing.assert_frame_equal(separability(other, pd.Series(y)).table, found.table)
    with pytest.raises(FrozenInstanceError):
        found.table = None
    named = separability({"<b>": X}, y)
    assert "score" in repr(named) and "<b>" not in named._repr_html_()


X, Y = blobs(0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": X[1:]}, r"shape \(89, 12\), and there are 90 labels"),
        ({"X": {"a": X, "b": X.T}}, r"X\['b'\] has the shape"),
        ({"X": [X, X[:, 1:]]}, "different widths as a dict"),
        ({"X": ["a text"] * 90}, "`embed`"),
        ({"X": np.where(np.arange(90)[:, None] == 7, np.nan, X)}, "Row 7"),
        ({"X": np.ones_like(X)}, "without copies"),
        ({"y": Y * 0}, "1 class"),
        ({"groups": Y * 0}, "one group"),
        ({"groups": np.arange(90) % 10}, "groups allow only 3"),
        ({"groups": [None, *range(89)]}, r"groups\[0\] is missing"),
        ({"groups": Y}, "is not the labels"),
        ({"groups": "city"}, "not its name"),
        ({"y": np.eye(3)[Y]}, "one-hot"),
        ({"groups": range(5)}, "5 entries for 90"),
        ({"layers": [1, 2]}, "1 layer"),
        ({"per_label": 31}, "Lower `per_label`"),
        ({"per_label": 0}, "per_label"),
        ({"min_examples": 31}, "Lower `min_examples` to 30"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        separability(**{"X": X, "y": Y} | arguments)
