"""The probes, their intervals and the verdicts drawn from them, on awkward data."""

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from metaprobe.data.example import Example, Sentence
from metaprobe.data.readers.vectors import vector_dataset
from metaprobe.data.ready import VectorFile
from tests.tiny import measured, split


def sentences(texts, codes):
    pairs = zip(texts, codes, strict=True)
    return [Example(Sentence.from_text(text), (), str(code), "") for text, code in pairs]


def measure_vectors(X, y, n_train, **options):
    file = VectorFile("x", lambda _: X, len(X), 0, X.shape[1])
    dataset, rows = vector_dataset(file, list(map(str, y)), [""] * len(y)), np.arange(len(y))
    return measured(dataset.select(train=rows[:n_train], test=rows[n_train:]), X, **options)


def shifted(share, shift, width=768, n=2600, seed=0):
    random = np.random.default_rng(seed)
    y = (random.random(n) < share).astype(int)
    X = random.normal(size=(n, width)).astype(np.float32)
    X[y == 1, :50] += shift
    return X, y


@pytest.mark.parametrize("seed", [0, 12])
@pytest.mark.parametrize(("share", "shift"), [(0.1, 1), (0.03, 1), (0.1, 0.5), (0.5, 0.4)])
@pytest.mark.slow
def test_the_linear_probe_is_as_good_as_a_tuned_logistic_regression(share, shift, seed):
    X, y = shifted(share, shift, seed=seed)
    search = GridSearchCV(LogisticRegression(max_iter=2000), {"C": np.logspace(-4, 2, 7)})
    peer = make_pipeline(StandardScaler(), search).fit(X[:600], y[:600]).score(X[600:], y[600:])
    rows = measure_vectors(X, y, 600)
    assert rows["linear"]["accuracy"] >= max(100 * peer, rows["majority"]["accuracy"]) - 1


@pytest.mark.slow
def test_description_length_is_the_labels_entropy_when_vectors_say_nothing():
    X, y = shifted(0.1, 0, width=100, n=700)
    entropy = 600 * stats.entropy(np.bincount(y[:600]), base=2) / 1000
    rows = measure_vectors(X, y, 600, description_length=True)
    assert rows["linear"]["code_kilobits"] == pytest.approx(entropy, rel=0.15)
    assert rows["majority"]["code_kilobits"] == pytest.approx(entropy, rel=0.05)
    told = measure_vectors(X + y[:, None], y, 600, description_length=True)
    assert told["linear"]["code_kilobits"] < entropy / 4


def test_tokens_of_one_sentence_count_once_in_intervals_and_stay_out_of_validation(random):
    """Each sentence has one random label and one vector, so only memorising it could help."""
    codes, vectors = random.integers(2, size=140), random.normal(size=(140, 200))
    examples = [
        Example(Sentence.from_words([f"s{number}"] + ["w"] * 10), ((n, n + 1),), str(code), "")
        for number, code in enumerate(codes)
        for n in range(1, 11)
    ]
    rows = measured(split(examples, 1000, "token"), np.repeat(vectors, 10, axis=0))
    accuracy = rows["majority"]["accuracy"]
    width = 2 * 1.96 * np.sqrt(accuracy * (100 - accuracy) / 40)
    found = rows["majority"]["accuracy_high"] - rows["majority"]["accuracy_low"]
    assert found == pytest.approx(width, rel=0.15)
    assert rows["linear"]["validation"] < 85 and rows["mlp"]["validation"] < 95


@pytest.mark.parametrize(
    ("template", "reason"),
    [("The city of c{} is far", "have the first word 'the'"), ("c{} is far", "occurs in training")],
)
def test_selectivity_is_withheld_where_its_control_means_nothing(random, template, reason):
    codes = np.arange(100) % 2
    examples = sentences(map(template.format, range(100)), codes)
    row = measured(
        split(examples, 80, "sentence"),
        random.normal(size=(100, 8)) + codes[:, None],
        selectivity=True,
    )
    assert np.isnan(row["linear"]["selectivity"]) and reason in row["linear"]["no_selectivity"]


def test_validation_on_a_small_task_is_cross_validated():
    """One tenth of these 200 examples would have a standard error of about 10 points."""
    errors = []
    for seed in range(4):
        X, y = shifted(0.5, 0.25, width=60, n=3000, seed=seed)
        rows = measure_vectors(X, y, 200)
        errors += [rows[p]["validation"] - rows[p]["accuracy"] for p in ("linear", "mlp")]
    assert np.abs(errors).mean() < 4.5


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
