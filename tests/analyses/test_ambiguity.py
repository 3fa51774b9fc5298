import re

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from metaprobe.analyses.ambiguity.protocol import Protocol
from metaprobe.analyses.ambiguity.summary import Probed, shared_sentences, summarise
from metaprobe.data.dataset import Dataset
from metaprobe.data.domains import read_domain
from metaprobe.data.example import Example, Sentence
from metaprobe.learners.baselines import lexical, surface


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
    from_afar = np.array([list(map(protocol.from_afar, vectors))])
    probed = Probed(["mean"], ["0", "1"], protocol.probe(vectors, "cpu")[None], None, from_afar)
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
