"""The probes, their intervals and the verdicts drawn from them, on awkward data."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from metaprobe.analyses.controls.measures import Controls
from metaprobe.analyses.controls.report import findings
from metaprobe.analyses.controls.summary import summarise
from metaprobe.arguments import Layer
from metaprobe.data.example import Example, Sentence
from metaprobe.data.ready import VectorFile
from metaprobe.data.vectors import vector_dataset
from metaprobe.models.linear import LinearProbe
from tests.tiny import split


def measure(dataset, vectors, **options):
    controls = Controls(dataset, seeds=1, seed=0, device="cpu")
    options = {"selectivity": False, "description_length": False} | options
    return {row["method"]: row for row in controls.measure(vectors, None, **options).rows}


def sentences(texts, codes):
    pairs = zip(texts, codes, strict=True)
    return [Example(Sentence.from_text(text), (), str(code), "") for text, code in pairs]


def measure_vectors(X, y, n_train, **options):
    file = VectorFile("x", lambda _: X, len(X), 0, X.shape[1])
    dataset, rows = vector_dataset(file, list(map(str, y)), [""] * len(y)), np.arange(len(y))
    return measure(dataset.select(train=rows[:n_train], test=rows[n_train:]), X, **options)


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
    assert rows["linear"]["accuracy"] >= max(peer, rows["majority"]["accuracy"]) - 0.01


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
    rows = measure(split(examples, 1000, "token"), np.repeat(vectors, 10, axis=0))
    accuracy = rows["majority"]["accuracy"]
    width = 2 * 1.96 * np.sqrt(accuracy * (1 - accuracy) / 40)
    found = rows["majority"]["accuracy_high"] - rows["majority"]["accuracy_low"]
    assert found == pytest.approx(width, rel=0.15)
    assert rows["linear"]["validation"] < 0.85 and rows["mlp"]["validation"] < 0.95


@pytest.mark.parametrize(
    ("template", "reason"),
    [("The city of c{} is far", "have the first word 'the'"), ("c{} is far", "occurs in training")],
)
def test_selectivity_is_withheld_where_its_control_means_nothing(random, template, reason):
    codes = np.arange(100) % 2
    examples = sentences(map(template.format, range(100)), codes)
    row = measure(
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
    assert np.abs(errors).mean() < 0.045


def verdict(probe, control):
    """The finding, and the table's row, for a probe and a baseline that are right where given."""

    def row(method, correct, **others):
        place = {"method": method, "correct": correct * 1.0, "sentences": np.arange(len(correct))}
        low, high = stats.binomtest(correct.sum(), len(correct)).proportion_ci()
        ends = {"": correct.mean(), "_low": low, "_high": high}
        scores = {f"accuracy{end}": value for end, value in ends.items()}
        return place | scores | {f"over_chance{e}": v - 0.5 for e, v in ends.items()} | others

    rows = pd.DataFrame([row("lexical", control), row("linear", probe, validation=0.9)])
    table, differences = summarise({Layer("m", 1): rows.assign(test="test", only_answer=None)}, 0)
    tables = {"controls": table, "controls_differences": differences}
    (finding,) = findings({name: own.assign(task="t") for name, own in tables.items()})
    return finding.text, table.iloc[1]


@pytest.mark.parametrize(
    ("both", "probe_only", "control_only", "neither", "words"),
    [
        (140, 10, 0, 50, "75.0%: clear of"),  # although the control is inside the probe's interval
        (70, 70, 55, 5, "70.0%: not clearly above"),  # although it is outside
        (140, 0, 20, 40, "70.0%: clearly below"),
        (20, 15, 80, 85, "17.5%: below chance (50.0%), and clearly below"),
        (100, 0, 0, 100, "50.0%: not clearly above"),
    ],
)
def test_the_verdict_follows_the_paired_difference(both, probe_only, control_only, neither, words):
    counts = [both, probe_only, control_only, neither]
    probe, control = np.repeat([1, 1, 0, 0], counts), np.repeat([1, 0, 1, 0], counts)
    finding, row = verdict(probe, control)
    assert words in finding
    differences = 100 * (probe - control)
    margin = 1.96 * stats.sem(differences)
    assert row.lead == pytest.approx(differences.mean())
    ends = differences.mean() - margin, differences.mean() + margin
    assert (row.lead_low, row.lead_high) == pytest.approx(ends, abs=1)


def test_equal_methods_are_seldom_called_different(random):
    pairs = (random.random((2, 150)) < 0.7 for _ in range(60))
    assert sum("not clearly above" not in verdict(*(1 * pair))[0] for pair in pairs) <= 7


def test_a_tiny_test_set_gets_no_verdict():
    assert "cannot tell it from" in verdict(np.ones(4, int), np.zeros(4, int))[0]


@pytest.mark.parametrize("strength", [1, 100, 1000])
def test_a_weakly_penalised_probe_reaches_its_optimum_on_separable_data(strength, random):
    codes = random.choice(3, 200, p=[0.7, 0.2, 0.1])
    X = random.normal(size=(200, 15)) @ random.normal(size=(15, 500)) + random.normal(
        size=(200, 500)
    )
    X = StandardScaler().fit_transform(X + 0.3 * random.normal(size=(3, 500))[codes])
    ours = LinearProbe(X, codes, np.arange(200), 3).fit(strength).model.coef_.ravel()
    exact = (
        LogisticRegression(C=strength, solver="newton-cg", tol=1e-11).fit(X, codes).coef_.ravel()
    )
    assert ours @ exact / np.linalg.norm(ours) / np.linalg.norm(exact) > 0.9999
