import re

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from metaprobe import tmpstat as statistics
from metaprobe.analyses.ambiguity.protocol import Protocol
from metaprobe.analyses.ambiguity.summary import Probed, shared_sentences, summarise
from metaprobe.data.dataset import Dataset
from metaprobe.data.domains import read_domain
from metaprobe.data.example import Example, Sentence
from metaprobe.learners.baselines import lexical, surface
from tests.tiny import measured, split

N = 900


def measure(words, codes, vectors, untrained=None):
    examples = [
        Example(Sentence.from_words([f"w{word}", f"s{row}"]), ((0, 1),), str(code), "")
        for row, (word, code) in enumerate(zip(words, codes, strict=True))
    ]
    dataset = split(examples, 2 * N // 3, "token")
    return measured(dataset, vectors, untrained, selectivity=True, description_length=True)


def test_a_planted_signal_is_found_and_shuffled_labels_give_chance(random):
    words, codes = random.integers(60, size=N), random.integers(2, size=N)
    noise = random.normal(size=(N, 64))
    rows = measure(words, codes, noise + codes[:, None], noise)
    shuffled = measure(words, random.permutation(codes), noise + codes[:, None])
    for probe in ("linear", "mlp"):
        assert rows[probe]["accuracy_low"] > 95 and rows[probe]["selectivity_low"] > 25
        assert rows[probe]["compression"] > 3
        for row in (rows[f"{probe}, random model"], shuffled[probe], rows["lexical"]):
            assert row["accuracy"] == pytest.approx(50, abs=8)
        assert shuffled[probe]["compression"] < 1.02


def test_memorising_word_types_is_credited_to_the_baseline_and_is_not_selective(random):
    words = random.integers(20, size=N)
    rows = measure(words, words % 2, random.normal(size=(20, 64))[words])
    assert rows["lexical"]["accuracy"] == rows["mlp"]["accuracy"] == 100
    assert abs(rows["mlp"]["selectivity"]) < 5


def test_auroc_matches_scikit_learn_with_ties_and_weights(random):
    positive, scores = random.random(80) < 0.4, random.integers(6, size=80)
    counts = statistics.resamples(80, 0)[:5]
    expected = [roc_auc_score(positive, scores, sample_weight=row) for row in counts]
    np.testing.assert_allclose(statistics.auroc(positive, scores, counts), expected)


def test_the_interval_has_the_textbook_width():
    correct = np.arange(400) < 200
    found = statistics.interval(
        "a", statistics.weighted_mean(correct, statistics.resamples(400, 0))
    )
    assert found["a"] == 0.5
    assert found["a_high"] - found["a_low"] == pytest.approx(2 * 1.96 * 0.025, rel=0.1)


def test_distribution_scores():
    votes = np.array([[1.0, 0], [0.5, 0.5], [0, 1]])
    scores = statistics.score_distribution(
        np.array([[1.0, 0], [0.7, 0.3], [0.9, 0.1]]), votes, statistics.resamples(3, 0)
    )
    assert scores["total_variation"] == pytest.approx((0 + 0.2 + 0.9) / 3)
    assert scores["kl"] == pytest.approx((np.log(0.25 / 0.21) / 2 + np.log(10)) / 3, rel=1e-4)
    assert (scores["agreement"], scores["disagreement_auroc"]) == pytest.approx((2 / 3, 1))


@pytest.fixture(scope="module")
def protocol():
    """A keyword gives away the first domain's labels. The second repeats five of its sentences."""
    random, examples = np.random.default_rng(0), []
    for domain in ("keyword", "hidden", "other"):
        for row in range(200):
            words = [f"w{number}" for number in random.integers(100, 130, size=6)]
            words[0] = "bank" if domain == "keyword" and row < 100 else words[0]
            label = "ambiguous" if row < 100 else "unambiguous"
            examples.append(Example(Sentence.from_words(words), (), label, ""))
    examples[300:305] = examples[100:105]
    domains = dict(zip(("keyword", "hidden", "other"), np.arange(600).reshape(3, -1), strict=True))
    return Protocol(Dataset.from_examples("sentence", examples).select(**domains), 4, 2, 0)


def test_folds_are_balanced_and_disjoint_and_shared_sentences_are_removed(protocol):
    for runs in (protocol.runs["hidden"][:4], protocol.runs["hidden"][4:]):
        assert sorted(np.concatenate([run.test for run in runs])) == list(range(200, 400))
        for run in runs:
            assert sorted(np.concatenate(run)) == list(range(200, 400))
            assert [protocol.codes[part].mean() for part in run] == pytest.approx(
                [0.5] * 3, abs=0.06
            )
    assert not set(range(300, 305)) & set(protocol.test_rows["keyword", "hidden"])
    assert shared_sentences(protocol) == {
        "keyword": "hidden: 5",
        "hidden": "keyword: 5",
        "other": "",
    }


def test_verdicts_on_planted_data(protocol, random):
    """Layer 1 holds the label, along one direction in two domains and its opposite in the third."""
    vectors = random.normal(size=(2, 600, 16))
    vectors[1] += (protocol.codes - 0.5)[:, None] * np.repeat([2, 2, -2], 200)[:, None]
    probed = Probed(["mean"], ["0", "1"], protocol.probe(vectors, "cpu")[None], None)
    baselines = {"tfidf": protocol.baseline(lexical)[0], "surface": protocol.baseline(surface)[0]}
    scores, (keyword, hidden, _) = summarise(protocol, {"m": probed}, baselines)
    assert (keyword["best_baseline"], keyword["beats_baseline"]) == ("tfidf", False)
    assert hidden["beats_baseline"] and hidden["most_chosen"] == "mean 1"
    ending = r"chance to keyword \(\S+\), but not to other\. It is below chance on other \(0\.0"
    assert re.search(ending, hidden["statement"])
    noise = [row for row in scores if row["layer"] == "0"]
    assert len(noise) == 9 and all(abs(row["accuracy"] - 0.5) < 0.1 for row in noise)


def test_the_layer_is_chosen_without_test_sentences(protocol):
    signs = 2.0 * protocol.codes - 1
    candidates = np.zeros((2, 8, 600))
    for number, run in enumerate(protocol.runs["hidden"]):
        candidates[0, number], candidates[0, number, run.validation] = 9 * signs, 0
        candidates[1, number, run.validation] = signs[run.validation]
    assert protocol.select(candidates, "hidden")[1].tolist() == [1] * 8


def test_cross_domain_auroc_is_the_mean_over_runs(protocol, random):
    log_odds = random.normal(size=(8, 600)) + protocol.codes
    expected = np.mean([roc_auc_score(protocol.codes[400:], run[400:]) for run in log_odds])
    assert protocol.score(log_odds, "hidden", "other").auroc.value == pytest.approx(expected)


@pytest.mark.parametrize(("domain", "expected"), [("hvg", 0.99), ("coco", 0.75)])
def test_words_alone_explain_the_real_domains(data, domain, expected):
    real = Protocol(Dataset.join({domain: read_domain(domain, None, data, 0)[0]}), 5, 1, 0)
    accuracy = real.score(real.baseline(lexical)[0, 0], domain, domain).accuracy.value
    assert accuracy == pytest.approx(expected, abs=0.04)
