import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.preprocessing import scale

from metaprobe import InputError, LinearProbe, embed, probe_layers
from metaprobe.data.tokens import TokenVectors
from metaprobe.learners.eigenbasis import Basis
from metaprobe.learners.linear import apply_logits, fit_linear
from metaprobe.learners.logistic import solve
from tests.tiny import blobs, save_tiny_decoder

QUICK = {"probes": "linear", "description_length": False}


@pytest.mark.parametrize("labels", [2, 12])
def test_it_is_the_very_probe_of_probe_layers(labels):
    X, y = blobs(0, n=30, labels=labels, spread=2)
    groups = np.arange(len(y)) // 2
    probed = probe_layers(X, y, groups, **QUICK)
    rows, ours = probed.train_rows, probed.probe()
    alone = LinearProbe().fit(X[rows], y[rows], groups[rows])
    np.testing.assert_allclose(ours.predict_proba(X), alone.predict_proba(X), atol=1e-6)
    scores = probed.scores.query("method == 'linear'")
    np.testing.assert_allclose(
        ours.decision_function(X[scores.row], 1), scores["score:1"], atol=1e-4
    )


def test_labels_that_are_solved_together_equal_those_solved_alone(random):
    X = random.normal(size=(300, 10))
    y = 1 * (X[:, :3] + random.normal(size=(300, 3)) > [0, 1, 2])
    together = LinearProbe(target="multilabel").fit(X, y)
    splits = list(KFold(5).split(X))
    for own, fit in zip(y.T, fit_linear(Basis.of(X), y.T, splits, 2), strict=True):
        (alone,) = fit_linear(Basis.of(X), own[None], splits, 2)
        # Where two penalties are about as good, the search may end at either.
        found = [softmax(apply_logits(one.logits, X), axis=1) for one in (fit, alone)]
        assert np.abs(found[0] - found[1]).mean() < 0.02
    basis, start = Basis.of(X), np.zeros((3, 1, 11))
    solved = solve(basis, y.T, np.ones((3, 300), bool), np.ones(3), start, 1e-9)
    for own, weights in zip(y.T, solved, strict=True):
        expected = LogisticRegression(tol=1e-8).fit(scale(X), own).decision_function(scale(X))
        np.testing.assert_allclose(weights[0] @ basis.coordinates, expected, atol=0.01)
    lists = [np.array(["a", "b", "c"])[row > 0].tolist() for row in y]
    for given in (lists, list(map(", ".join, lists)), y.tolist()):
        again = LinearProbe(target="multilabel").fit(X, given)
        np.testing.assert_allclose(again.coef_, together.coef_, atol=1e-4)
        assert again.score(X, given) == together.score(X, y)


@pytest.mark.parametrize(
    ("size", "width", "gap"), [(1, 20, 2), (5, 20, 2), (1, 300, 4), (1, 20, 0)]
)
@pytest.mark.slow
def test_the_rate_of_a_threshold_lies_in_its_interval(size, width, gap):
    held, rates = 0, []
    for seed in range(40):
        random, groups = np.random.default_rng(seed), np.arange(200 * size) // size
        X = 0.8 * random.normal(size=(200, width))[groups] + 0.6 * random.normal(
            size=(len(groups), width)
        )
        X[:, 0] += gap * (groups % 2)
        probe = LinearProbe().fit(X, groups % 2, groups)
        threshold = probe.threshold(fpr=0.1)
        rates.append(norm.sf(threshold, probe.intercept_[0], np.linalg.norm(probe.coef_)))
        held += threshold.fpr_low <= rates[-1] <= threshold.fpr_high
    assert held >= 38 and np.mean(rates) == pytest.approx(0.1, abs=0.025)


def test_a_threshold_says_when_there_are_too_few_negatives():
    X, y = blobs(0, n=120, labels=2)
    assert LinearProbe().fit(X, y).threshold(fpr=0.01).negatives == 120
    with pytest.raises(InputError, match=r"needs 99 independent negatives, and training has 60"):
        LinearProbe().fit(X, y, np.arange(240) // 2).threshold(fpr=0.01)
    with pytest.raises(InputError, match="two labels"):
        LinearProbe().fit(*blobs(0)).threshold()


def test_each_test_set_gives_the_rate_that_the_threshold_really_has():
    X, y = blobs(0, n=200, labels=2)
    moved = X + X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0)
    probed = probe_layers(X, y, tests={"moved": (moved, y)}, fpr=0.05, **QUICK)
    rows, probe = probed.table.query("method == 'linear'").set_index("test"), probed.probe()
    flagged = probe.decision_function(moved[y == 0]) > probe.threshold(0.05)
    assert (
        rows.threshold_fpr["moved"] == pytest.approx(100 * flagged.mean()) and flagged.mean() > 0.9
    )
    assert rows.threshold_fpr_low["test"] < 5
    assert "false-positive rate of 5% flags" in probed.findings[1]


TEXTS = [f"{word} number {n}" for n in range(30) for word in ("<b>cat</b>", "dog &")]


def test_it_remembers_how_its_vectors_were_made(tiny_model, tmp_path):
    X = embed(TEXTS, tiny_model, layer=[1, 2], pooling="mean", template="so {text}")
    LinearProbe().fit(X[0], [0, 1] * 30).save(tmp_path / "probe.safetensors")
    probe = LinearProbe.load(tmp_path / "probe.safetensors")
    assert probe.origin_.items() >= {"layer": 1, "pooling": "mean", "site": "residual"}.items()
    np.testing.assert_allclose(probe.embed(TEXTS), X[0], atol=1e-5)
    assert probe_layers(X, [0, 1] * 30, **QUICK).probe(2).origin_["layer"] == 2
    with pytest.raises(InputError, match="`layer` 2, not 1"):
        probe.predict(X[1])
    with pytest.raises(InputError, match="Give `model`"):
        LinearProbe().fit(np.asarray(X[0]), [0, 1] * 30).embed(TEXTS)


def test_every_token_has_its_vector_its_characters_and_its_score(tmp_path):
    import transformers

    folder, texts = save_tiny_decoder(tmp_path), [TEXTS[0], "a 🐟\n b", TEXTS[0]]
    tokens = embed(texts, folder, layer=1, pooling="none")
    model, tokenizer = (
        own.from_pretrained(folder) for own in (transformers.AutoModel, transformers.AutoTokenizer)
    )
    for text, found in zip(texts, tokens, strict=True):
        plain = model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True)
        np.testing.assert_allclose(found, plain.hidden_states[1][0].detach(), atol=1e-5)
    assert len(tokens.vectors) == sum(len(text.encode()) for text in texts)
    assert ["".join(map("".join, own)) for own in tokens.pieces] == texts
    probe = LinearProbe().fit(X := embed(TEXTS, folder, layer=1), [0, 1] * 30)
    shown = probe.highlight(tokens[:2])
    assert shown.table.query("text == 0").score.iloc[-1] == pytest.approx(
        probe.decision_function(X[:1])[0], abs=1e-3
    )
    assert "&lt;" in shown.to_html() and ">b<" in shown.to_html() and "><<" not in shown.to_html()
    with pytest.raises(InputError, match="`layer` 2, not 1"):
        probe.highlight(embed(texts, folder, layer=2, pooling="none"))


@pytest.mark.parametrize(
    ("marked", "label", "pooling"), [(1, 0, "max"), (1, 1, "max"), (60, 1, "mean")]
)
def test_a_concept_in_one_token_of_many_is_not_averaged_away(marked, label, pooling, random):
    y, vectors = np.arange(400) % 2, random.normal(size=(400, 60, 8)).astype(np.float32)
    vectors[y == label, :marked, 0] += 6 if marked == 1 else 0.3
    tokens = TokenVectors.of_pieces(vectors.reshape(-1, 8), [[("", "a")] * 60] * 400)
    probe = LinearProbe().fit(tokens[:300], y[:300])
    assert probe.pooling_ == pooling
    assert probe.score(tokens[300:], y[300:]) > (0.95 if marked == 1 else 0.8)
