"""Verdicts on data whose truth is known: noise, leaks, shifted shares of labels, and ties."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from metaprobe import InputError, embed, probe_layers, separability
from metaprobe.report.latex import to_latex
from metaprobe.report.terms import Terms
from metaprobe.statistics.verdicts import ONLY_NEAR

QUICK = {"probes": "linear", "description_length": False, "selectivity": False}
SEEDS = range(5)


def labelled(random, n, share, gap=0.0, width=20):
    y = random.permutation(np.arange(n) < round(share * n)).astype(int)
    return random.normal(size=(n, width)) + gap * np.outer(y, np.eye(width)[0]), y


def verdict(probed, test="test"):
    return probed.verdicts.set_index("test").verdict[test]


def over_seeds(trial, test="test"):
    return [verdict(trial(np.random.default_rng(seed)), test) for seed in SEEDS]


def copied(random, noise):
    source = np.repeat(np.arange(100), 4)
    X = random.normal(size=(100, 128))[source] + noise * random.normal(size=(400, 128))
    return X, random.integers(2, size=100)[source]


def test_noise_is_not_helped_by_the_test_sets_commonest_label():
    def trial(random):
        tests = {"test": labelled(random, 1000, 0.6)}
        return probe_layers(*labelled(random, 200, 0.5), tests=tests, **QUICK)

    assert "yes" not in over_seeds(trial)


def test_one_answer_for_everything_does_not_carry_over_or_win(random):
    (X, y), (X2, y2) = labelled(random, 400, 0.5, 2), labelled(random, 400, 0.7, 1)
    lost = random.normal(size=X2.shape) + 30 * np.eye(20)[0]
    tests = {"other": ({"lost": lost, "kept": X2}, y2)}
    probed = probe_layers({"lost": X, "kept": X}, y, tests=tests, **QUICK)
    assert probed.verdicts.query("test == 'other'").verdict.tolist() == ["unclear", "yes"]
    assert "It answers 1 for almost every example" in probed.findings[1]
    assert probed.differences.query("test == 'other'").verdict.item() == "higher"


def test_a_real_signal_survives_a_reversal_of_the_labels_shares():
    def trial(random):
        tests = {"test": labelled(random, 500, 0.9, 1.5)}
        return probe_layers(*labelled(random, 1000, 0.1, 1.5), tests=tests, **QUICK)

    assert set(over_seeds(trial)) == {"yes"}


@pytest.mark.parametrize(("share", "gap"), [(0.02, 3), (0.05, 2), (0.1, 1.5)])
def test_a_rare_label_is_found(share, gap):
    found = over_seeds(lambda random: probe_layers(*labelled(random, 2000, share, gap), **QUICK))
    assert set(found) == {"yes"}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_rare_label_is_found_at_its_own_layer(seed):
    X, y = labelled(random := np.random.default_rng(seed), 1500, 0.02, 2)
    assert probe_layers([*random.normal(size=(2, *X.shape)), X], y, **QUICK).verdicts.layer[0] == 2


def test_a_reversed_ranking_is_inverted_although_the_accuracy_is_near_half(random):
    X, y = labelled(random, 400, 0.5, -1.3)
    tests = {"negated": (X + 6 * np.eye(20)[0], y)}
    probed = probe_layers(*labelled(random, 400, 0.5, 3), tests=tests, **QUICK)
    row = probed.table.query("test == 'negated' and method == 'linear'").iloc[0]
    assert 45 < row.accuracy < 55 and row.auroc < 0.25 and verdict(probed, "negated") == "inverted"
    assert probed.findings[1].startswith("Inverted")


def test_near_copies_do_not_pass_for_a_signal():
    assert "yes" not in over_seeds(lambda random: probe_layers(*copied(random, 0.01), **QUICK))
    trials = [separability(*copied(np.random.default_rng(seed), 0.01)) for seed in range(3)]
    assert not any(found.table.above_chance.item() for found in trials)


def test_texts_do_not_turn_off_the_grouping_of_equal_vectors():
    texts = [f"t{number}" for number in np.random.default_rng(0).permutation(400)]
    found = over_seeds(lambda random: probe_layers(*copied(random, 0), texts=texts, **QUICK))
    assert "yes" not in found


def test_groups_do_not_hide_that_a_test_set_repeats_training(random):
    (X, y), (new, labels) = (
        labelled(random, 100, 0.5, width=200),
        labelled(random, 60, 0.5, width=200),
    )
    tests = {"test": (np.r_[X, new], np.r_[y, labels]), "same": (X + 0.01 * X[::-1], y)}
    probed = probe_layers(X, y, np.arange(100), tests=tests, **QUICK)
    columns = ["verdict", "examples", "seen"]
    assert probed.verdicts[columns].values.tolist() == [["unclear", 60, 100], ["unclear", 0, 100]]
    assert "rests on the 60 unseen test examples" in probed.findings[0]
    assert probed.table.query("method == 'linear'").auroc.min() > 0.8


@pytest.mark.parametrize("wrap", [list, pd.Series, lambda ids: [(one, 0) for one in ids]])
def test_scalar_tensors_are_groups_and_labels_by_their_values(random, wrap):
    speakers = np.repeat(np.arange(60), 10)
    X = random.normal(size=(60, 64))[speakers] + random.normal(size=(600, 64))
    y = random.integers(2, size=60)[speakers]
    plain = probe_layers(X, y, speakers, **QUICK)
    found = probe_layers(X, list(torch.tensor(y)), wrap(list(torch.tensor(speakers))), **QUICK)
    pd.testing.assert_frame_equal(found.table, plain.table)
    assert len(set(speakers[found.train_rows])) == 48


@pytest.mark.parametrize("seed", range(3))
def test_length_is_no_more_than_the_length(seed):
    random = np.random.default_rng(seed)
    counts = random.integers(3, 30, size=600)
    texts = [" ".join(f"w{word}" for word in random.integers(5000, size=n)) for n in counts]
    X = np.outer(counts, random.normal(size=16)) + random.normal(size=(600, 16))
    probed = probe_layers(X, counts + random.normal(0, 4, 600) > 16, texts=texts, **QUICK)
    aurocs = probed.table.set_index("method").auroc
    assert verdict(probed) == "unclear" and aurocs["length"] > aurocs["linear"] - 0.03 > 0.85


def test_a_suffix_is_no_more_than_the_characters(random):
    X, y = labelled(random, 400, 0.5, 4)
    stems = ("".join(random.choice(list("bcfhklmprt"), 6)) for _ in y)
    texts = [stem + ("ing", "ous")[label] for stem, label in zip(stems, y, strict=True)]
    probed = probe_layers(X, y, texts=texts, **QUICK)
    assert probed.verdicts[["verdict", "control"]].values.tolist() == [["unclear", "characters"]]


@pytest.mark.slow
def test_a_few_groups_of_one_label_each_are_held_out_evenly_and_show_nothing():
    groups, found = np.repeat(np.arange(30), 20), []
    for seed in range(30):
        random = np.random.default_rng(seed)
        X = random.normal(size=(30, 20))[groups] + random.normal(size=(600, 20))
        probed = probe_layers(X, groups % 2, groups, random_state=seed, **QUICK)
        assert (groups[probed.train_rows] % 2).mean() == 0.5
        found.append(verdict(probed))
    assert found.count("unclear") >= 29


def test_separability_sees_a_faint_dimension_that_a_probe_finds(random):
    X, y = labelled(random, 1200, 0.5, 6, width=1024)
    X[:, 0] /= 10
    found = separability(X, y).table.iloc[0]
    assert found.above_chance and found.score > 0.1


@pytest.mark.slow
def test_the_layers_that_are_tied_do_not_turn_on_the_seed(random):
    y = np.arange(360) % 2
    X = random.normal(size=(360, 40)) + np.multiply.outer([0.25, 0.4, 0.41], y)[..., None]
    X += 0.3 * random.normal(size=X.shape)
    tables = [separability(X, y, random_state=seed).table for seed in range(4)]
    assert {tuple(table.tied_with_best) for table in tables} == {(False, True, True)}
    assert np.ptp([table.score for table in tables], axis=0).max() < 0.015


def test_equal_layers_are_called_a_tie(random):
    X, y = labelled(random, 120, 0.5, 3)
    layers = {"X": [X, 3 * X + 1], "y": y, "layers": [3, 6]}
    for found in (separability(**layers), probe_layers(**layers, **QUICK)):
        assert "it is a tie between layers 3 and 6." in found.findings[0]
        assert "best at" not in found.findings[0]


def test_the_brier_score_tells_layers_apart_where_the_auroc_is_saturated(random):
    X, y = labelled(random, 3000, 0.5, width=4)
    probed = probe_layers([X + gap * y[:, None] for gap in (2, 9)], y, **QUICK)
    assert probed.verdicts.layer.item() == 1
    assert probed.differences.verdict.item() == "lower"


def test_a_comparison_names_and_prints_the_measure_that_decided_it(random):
    X, y = labelled(random, 3000, 0.5, width=4)
    probed = probe_layers({"near": X + 2 * y[:, None], "far": X + 9 * y[:, None]}, y, **QUICK)
    lead = probed.differences.iloc[0]
    assert lead.auroc_difference < 0.01 < lead.brier_gain
    sentence = next(finding for finding in probed.findings if "far is better" in finding)
    assert f"near 1, and its lead in Brier score is {lead.brier_gain:+.3f}" in sentence
    terms = Terms.of("metaprobe.report", "metaprobe.analyses.controls")
    latex = to_latex(probed.differences, "controls_differences", "", terms)
    assert f"{lead.brier_gain:.3f} " in latex and "Brier gain" in latex


def test_a_word_that_recurs_is_no_copy_and_a_test_set_may_lack_texts(random):
    words = random.integers(30, size=300)
    X, y = random.normal(size=(30, 40))[words], words % 2
    texts, spans = [f"w{word:02} in s{row}" for row, word in enumerate(words)], [(0, 3)] * 300
    tests = {"bare": (X + random.normal(size=X.shape), y)}
    probed = probe_layers(X, y, texts=texts, spans=spans, tests=tests, **QUICK)
    assert probed.verdicts.seen.tolist() == [0, 0]
    assert probed.verdicts.control.tolist() == ["lexical", "chance"]
    assert probed.verdicts.reason.tolist() == ["not clearly above a control", ONLY_NEAR]


def test_a_further_test_set_changes_nothing_else(random):
    X, y = labelled(random, 200, 0.3, 1)
    X[100:120], y[100:120] = X[:20] + 0.01 * X[100:120], y[:20]
    between = (X[:100] + 0.3 * random.normal(size=(100, 20)), 1 - y[:100])
    alone, beside = (probe_layers(X, y, tests=tests, **QUICK) for tests in ({}, {"b": between}))
    pd.testing.assert_frame_equal(
        beside.table.query("test == 'test'").reset_index(drop=True), alone.table
    )


def test_the_metrics_follow_from_the_scores(random):
    X, y = labelled(random, 500, 0.3, 1.5)
    y = np.array([2, 10])[y]
    probed = probe_layers(X, y, fpr=0.1, **QUICK)
    scores = probed.scores.query("method == 'linear'")
    row = probed.table.query("method == 'linear'").iloc[0]
    assert (scores.label == y[scores.row]).all() and not set(scores.row) & set(probed.train_rows)
    assert row.auroc == pytest.approx(roc_auc_score(scores.label, scores["score:10"]))
    balanced = balanced_accuracy_score(scores.label, scores.predicted)
    assert row.balanced_accuracy == pytest.approx(100 * balanced) and row.positive == "10"
    threshold = np.sort(scores["score:10"][scores.label == 2])[-8]
    found = scores["score:10"][scores.label == 10] > threshold
    assert row.recall_at_fpr == pytest.approx(100 * found.mean())
    direction = probed.direction(2, 10)
    assert np.corrcoef(direction.project(X[scores.row]), scores["score:10"])[0, 1] > 0.999999
    np.testing.assert_allclose(expit(scores["score:2"]) + expit(scores["score:10"]), 1, atol=1e-6)


@pytest.mark.parametrize("analysis", [separability, lambda *a, **k: probe_layers(*a, **k, **QUICK)])
def test_placeholders_are_refused_until_they_are_settled(random, analysis):
    X, y = labelled(random, 150, 0.5, 3)
    for placeholder in (-1, -100):
        marked = np.where(np.arange(150) < 30, placeholder, y)
        with pytest.raises(InputError, match=rf"30 example.*ignore_labels=\[{placeholder}\]"):
            analysis(X, marked)
    left_out = analysis(X, marked, ignore_labels=[-100])
    pd.testing.assert_frame_equal(left_out.table, analysis(X[30:], y[30:]).table)
    assert "left out 30 of 150" in left_out.notes[0]
    for found in (analysis(X, marked, ignore_labels=[]), analysis(X, 2 * y - 1)):
        assert found.findings[0].startswith("Yes")


def test_a_token_axis_is_not_taken_for_layers(random):
    y, tokens = np.arange(60) % 2, random.normal(size=(12, 60, 8))
    tokens[np.arange(12)[:, None] > random.integers(5, 14, size=60)] = 0
    with pytest.raises(InputError, match=r"count tokens.*padded.*layers=range\(12\)"):
        separability(tokens, y)
    with pytest.raises(InputError, match="counts tokens, pool"):
        probe_layers(tokens.swapaxes(0, 1), y)


def test_layers_in_descending_order_keep_their_own_scores(tiny_model):
    texts = [f"{'ab'[row % 2]} {row} ." for row in range(60)]
    X, y = embed(texts, str(tiny_model), layer=[2, 0], pooling="mean"), np.arange(60) % 2
    ascending, descending = (probe_layers(X, y, layers=own, **QUICK) for own in ([0, 2], [2, 0]))
    pd.testing.assert_frame_equal(ascending.table, descending.table)
    with pytest.raises(InputError, match=r"layers=\[0, 2\]"):
        probe_layers(np.asarray(X), y, layers=[2, 0])


def test_lists_that_are_not_words_and_spans_that_may_count_words_are_refused(tiny_model):
    words = ["We", "sat", "on", "the", "bank"]
    with pytest.raises(InputError, match=r"`text_pairs`.*`spans`"):
        embed([[" ".join(words), "bank"]], str(tiny_model))
    with pytest.raises(InputError, match="count words"):
        embed([words], str(tiny_model), spans=[(4, 5)])
    by_words, by_text = (
        embed([t], str(tiny_model), spans=[(14, 18)]) for t in (words, " ".join(words))
    )
    np.testing.assert_array_equal(by_words, by_text)
