"""A study with prompts, groups, test sets and layered vectors; and new text labelled by it."""

import io
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from metaprobe import (
    DirectProbe,
    InputError,
    MetaProbe,
    embed,
    load_results,
    load_setting,
    probe_layers,
)
from metaprobe.cli import main
from metaprobe.learners.probe_training import ProbeTraining
from metaprobe.prediction.neighbours import Neighbours
from tests.studies import Folder
from tests.tiny import blobs, save_tiny_chat_model

PROMPT = {"template": "Is it? {text}", "chat": True}
COLUMNS = {"text": "statement", "group": "city"}
CONFIG = {
    "study": "own",
    "tasks": {
        "claims": {
            "train": "claims.csv",
            "test": "test.csv",
            "tests": {"negated": "negated.jsonl"},
            "columns": COLUMNS,
            **PROMPT,
        },
        "lengths": {"train": "claims.csv", "columns": COLUMNS | {"label": "long"}, **PROMPT},
        "words": {
            "train": "claims.csv",
            "columns": COLUMNS | {"split": "part"},
            "unit": "token",
            **PROMPT,
        },
        "stored": {"train": "layers.npz", "tests": {"moved": "moved.npz"}},
    },
    "models": {"chat": {"source": "model"}},
    "settings": [
        {
            "tasks": ["claims"],
            "models": ["chat"],
            "layers": 2,
            "analyses": ["metaprobe", "controls"],
        },
        {"tasks": ["lengths"], "models": ["chat"], "layers": 2, "analyses": ["geometry"]},
        {"tasks": ["words"], "models": ["chat"], "layers": 3, "analyses": ["controls"]},
        {"tasks": ["stored"], "analyses": ["geometry"]},
    ],
    "ensemble": {"hidden": [[], [16]], "activations": ["relu"], "epochs": 20, "shards": 2},
    "metaprobe": {"points": 100},
    "controls": {
        "seeds": 1,
        "description_length": False,
        "random_model": False,
        "directions": False,
    },
}


def claims(cities):
    rows = [
        (f"{c} is {word}", label, f"c{c}")
        for c in cities
        for word, label in (("hot", "yes"), ("icy", "no"))
    ]
    table = pd.DataFrame(rows, columns=["statement", "label", "city"])
    return table.assign(long=table.statement.str.len() > 8, index=2)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("applying"), CONFIG)
    save_tiny_chat_model(folder.path / "model")
    train = claims(range(30)).assign(part=["tr"] * 40 + ["va"] * 8 + ["te"] * 12)
    train.to_csv(folder.path / "claims.csv")
    claims(range(30, 40)).to_csv(folder.path / "test.csv")
    negated = claims(range(25, 35)).replace({"yes": "no", "no": "yes"})
    negated.assign(statement="not " + negated.statement).to_json(
        folder.path / "negated.jsonl", orient="records", lines=True
    )
    X, y = blobs(0, n=20, width=40)
    layers = np.stack([np.random.default_rng(0).normal(size=X.shape), X], 1)
    np.savez(folder.path / "layers.npz", X=layers, y=y)
    np.savez(folder.path / "moved.npz", X=layers + 0.01, y=(y + 1) % 3)
    folder.run("--cores", "2")
    return folder


def examples(study, task):
    return pd.read_parquet(study.results / f"tasks/{task}/examples.parquet")


def vectors(study, setting):
    return np.load(study.results / f"settings/{setting}/vectors.npy")


def predict(capsys, *arguments):
    main(["predict", *map(str, arguments)])
    printed = capsys.readouterr()
    return pd.read_csv(io.StringIO(printed.out), sep="\t"), printed.err


@pytest.mark.slow
def test_a_text_is_embedded_once_however_many_tasks_have_it(study):
    logs = (path.read_text() for path in (study.results / "logs/embed").rglob("*.log"))
    assert sum(int(re.search(r"Embedded (\d+) texts", log)[1]) for log in logs) == 60 + 20 + 20
    assert not list((study.results / ".cache").rglob("*.npy"))
    for task, layer in (("claims", 2), ("lengths", 2), ("words", 3)):
        texts = examples(study, task).text
        spans = [(len(text) - 3, len(text)) for text in texts] if task == "words" else None
        expected = embed(texts, str(study.path / "model"), spans=spans, layer=layer, **PROMPT)
        np.testing.assert_allclose(vectors(study, f"{task}/chat/{layer}"), expected, atol=1e-4)


@pytest.mark.slow
def test_a_later_task_copies_a_finished_ones_vectors_unless_its_prompt_differs(study, tmp_path):
    later = study.copy_to(tmp_path)
    tasks = later.config["tasks"]
    tasks |= {"again": tasks["lengths"], "reworded": tasks["lengths"] | {"template": "{text}?"}}
    later.config["settings"][1]["tasks"] += ["again", "reworded"]
    assert {job for job in later.planned() if "embed" in job} == {"embed again", "embed reworded"}
    later.run("embeddings")
    for task, count in (("again", 0), ("reworded", 60)):
        assert (
            f"Embedded {count} texts"
            in (later.results / f"logs/embed/{task}/chat/2.log").read_text()
        )
    assert np.array_equal(vectors(later, "again/chat/2"), vectors(later, "lengths/chat/2"))


@pytest.mark.slow
def test_each_test_set_is_scored_by_what_was_fitted_once(study):
    tables, rows, X = (
        load_results(study.results),
        examples(study, "claims"),
        vectors(study, "claims/chat/2"),
    )
    matrix = tables["test_matrix"].set_index(["task", "layer", "method"])
    train = (rows.split == "train").to_numpy()
    scaled = (X - X[train].mean(0)) / X[train].std(0)
    plain = LogisticRegression(max_iter=2000).fit(scaled[train], rows.label[train])
    for test in ("test", "negated"):
        own = (rows.split == test).to_numpy()
        expected = 100 * plain.score(scaled[own], rows.label[own])
        assert matrix.loc[("claims", 2, "logistic_regression"), test] == pytest.approx(expected)
    assert matrix.loc[("claims", 2, "lexical"), ["test", "negated"]].tolist() == [100, 0]
    assert matrix.loc[("stored", 1, "nearest_hull"), "moved"] < 10
    assert tables["accuracy"].metaprobe.item() == matrix.loc[("claims", 2, "own_paper"), "test"]
    shared = tables["test_scores"].query("task == 'claims'").groupby("test").shared.first()
    assert shared["negated"] == 10
    page = (study.results / "report.html").read_text()
    assert "rests on the 10 unseen test examples, and leaves out the 10" in page
    assert "cannot be judged on negated" in page and "test-sets-chat-1.svg" in page


@pytest.mark.slow
def test_each_layer_of_ready_vectors_is_a_setting(study):
    rows = [int(name.split()[-1]) - 1 for name in examples(study, "stored").text[:60]]
    for layer in (0, 1):
        expected = np.load(study.path / "layers.npz")["X"][rows, layer]
        np.testing.assert_allclose(vectors(study, f"stored/vectors/{layer}")[:60], expected, 1e-6)


@pytest.mark.slow
def test_an_official_validation_split_chooses_and_is_not_a_test(study):
    table = load_results(study.results)["controls"].query("task == 'words' and method == 'linear'")
    rows = examples(study, "words").query("split == 'validation'")
    spans = [(len(text) - 3, len(text)) for text in rows.text]
    found = load_setting(study.results, "words").predict(rows.text, spans=spans)
    assert list(table.test) == ["test"]
    assert table.validation.item() == 100 * (found.predicted == rows.label).mean()


def test_named_groups_stay_whole_in_validation_even_if_the_test_set_shares_them(
    monkeypatch, random
):
    splits, plain = [], ProbeTraining.folds_of

    def watched(*arguments):
        splits.extend(found := list(plain(*arguments)))
        return iter(found)

    monkeypatch.setattr(ProbeTraining, "folds_of", watched)
    X, y, groups = random.normal(size=(60, 3)), np.arange(60) % 2, np.arange(60) // 4
    tests = {"test": {"X": X + 1, "y": y, "groups": groups}}
    probe_layers(X, y, groups, tests=tests, seeds=1, description_length=False)
    assert splits and not any(set(groups[known]) & set(groups[held]) for known, held in splits)


@pytest.mark.slow
def test_predicting_the_studys_own_test_file_reproduces_its_predictions(study, capsys, monkeypatch):
    monkeypatch.setattr("metaprobe.learners.directprobe.find_clusters", None)  # nothing is fitted
    results = load_results(study.results)
    for test, name in (("test", "test.csv"), ("negated", "negated.jsonl")):
        expected = results["explanations/claims/chat/2"].query(f"test == '{test}'")
        arguments = study.results, study.path / name, "--task", "claims"
        found, summary = predict(capsys, *arguments)
        for column in ("text", "gold", "predicted"):
            assert list(found[column]) == list(expected[column])
        np.testing.assert_allclose(found["p:yes"], expected["p:yes"], atol=1e-3)
        votes = predict(capsys, *arguments, "--method", "ensemble")[0]["p:yes"]
        assert list(votes) == list(expected["votes:yes"])
        scores = results["test_scores"].query(f"task == 'claims' and test == '{test}'")
        scores = scores.set_index("method")
        assert f"({scores.accuracy.own_paper:.1f}%)" in summary
        for method, own in {
            "linear": "linear",
            "nearest_hull": "nearest_hull",
            "robust": "own_robust",
        }.items():
            assert (
                f"({scores.accuracy[own]:.1f}%)"
                in predict(capsys, *arguments, "--method", method)[1]
            )


@pytest.mark.slow
def test_new_text_needs_no_labels_and_may_be_plain_lines(study, capsys, tmp_path):
    texts = ["3 is hot", "77, too, is icy", "?" * 40]
    expected = load_setting(study.results, "claims").predict(texts)
    assert (
        expected.nearest_1[0] == "3 is hot" and expected.nearest_1_origin[0] == "claims.csv, line 8"
    )
    assert expected.unfamiliar.tolist()[::2] == [False, True]
    (tmp_path / "a.txt").write_text("\n".join(texts))
    pd.DataFrame({"text": texts}).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"line": texts}).to_csv(tmp_path / "a.csv")
    (tmp_path / "a.tsv").write_text("\n".join(["Text", *texts]))
    with pytest.raises(SystemExit, match=r"no column 'statement'.*`--column text=NAME`"):
        predict(capsys, study.results, tmp_path / "a.csv", "--task", "claims")
    for name, *options in (["a.txt"], ["a.parquet"], ["a.tsv"], ["a.csv", "--column", "text=line"]):
        found, _ = predict(capsys, study.results, tmp_path / name, "--task", "claims", *options)
        np.testing.assert_allclose(found["p:yes"], expected["p:yes"], atol=1e-5)
        assert "gold" not in found


@pytest.mark.slow
def test_labels_that_are_spelt_otherwise_are_kept_and_warned_of(study, capsys, tmp_path):
    claims([50]).replace({"yes": "Y", "no": "N"}).to_csv(tmp_path / "a.csv")
    found, printed = predict(capsys, study.results, tmp_path / "a.csv", "--task", "claims")
    assert list(found.gold) == ["Y", "N"] and "training lacks, ['N', 'Y']" in printed


@pytest.mark.slow
def test_the_fitted_estimators_are_the_studys(study, tmp_path):
    setting = load_setting(study.results, "claims", "chat", "last")
    rows, X = examples(study, "claims"), vectors(study, "claims/chat/2")
    refitted = DirectProbe().fit(X[:60], rows.label[:60])
    assert np.array_equal(setting.direct_probe.cluster_ids_, refitted.cluster_ids_)
    setting.metaprobe.save(tmp_path / "saved")
    shares = MetaProbe.load(tmp_path / "saved").predict_proba(setting.embed(rows.text[60:]))
    np.testing.assert_allclose(shares[:, 1], setting.predict(rows.text[60:])["p:yes"])


@pytest.mark.slow
def test_ready_vectors_are_labelled_from_a_file_or_an_array(study, capsys):
    found, _ = predict(
        capsys, study.results, study.path / "moved.npz", "--task", "stored", "--layer", 1
    )
    X = np.load(study.path / "moved.npz")["X"][:, 1]
    expected = load_setting(study.results, "stored", layer=1).predict(X)
    assert found.predicted.astype(str).tolist() == expected.predicted.tolist()


@pytest.mark.slow
def test_a_model_that_has_moved_is_asked_for_and_one_that_has_changed_is_refused(study, tmp_path):
    moved = shutil.copytree(study.results, tmp_path / "elsewhere")
    with pytest.raises(InputError, match="Give its folder as `source`"):
        load_setting(moved, "claims").predict(["a"])
    assert len(load_setting(moved, "claims", source=study.path / "model").predict(["a"])) == 1
    other = save_tiny_chat_model(tmp_path / "other")
    (other / "config.json").write_text((other / "config.json").read_text().replace("silu", "relu"))
    with pytest.raises(InputError, match="does not give the vectors that the study stored"):
        load_setting(moved, "claims", source=other).predict(["a"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda folder: load_setting(folder), "several settings: claims/chat/2, lengths/chat/2"),
        (lambda folder: load_setting(folder, "claims", layer=9), r"nothing on claims/\*/9"),
        (lambda folder: load_setting(folder.parents[1]), "Give .*results/own"),
        (lambda folder: load_setting(folder, "lengths").metaprobe, "analysis `metaprobe`"),
        (lambda folder: load_setting(folder, "words").predict(["a"]), "give one of `spans`"),
        (lambda folder: load_setting(folder, "claims").predict(["a"], ["b"]), "text_pair"),
        (
            lambda folder: load_setting(folder, "stored", layer=0).predict([[1]]),
            r"\(examples, 40\)",
        ),
    ],
)
@pytest.mark.slow
def test_mistakes_are_named(study, call, message):
    with pytest.raises(InputError, match=message):
        call(study.results)


def test_a_setting_of_the_first_release_labels_new_text(released):
    results = load_results(released / "results/sound")
    name = next(
        name for name in results if name.startswith("explanations") and "/vectors/" not in name
    )
    found = load_setting(released / "results/sound", *name.split("/")[1:]).predict(
        results[name].text
    )
    assert list(found.predicted) == list(results[name].predicted)


@pytest.mark.parametrize("copies", [1, 5])
def test_familiarity_is_uniform_for_text_like_trainings_and_tiny_for_other_text(copies, random):
    """With groups of near copies, and with one dimension that is far wider than the others."""
    spread = np.r_[1000, np.ones(19)]
    centres = np.repeat(random.normal(size=(600, 20)), copies, axis=0)
    train = (centres + 0.01 * random.normal(size=centres.shape)) * spread
    neighbours = Neighbours(train, np.arange(len(train)) // copies)
    new = random.normal(size=(3000, 20)) * spread
    alike = neighbours.of(new, 2)
    assert 0.003 < alike.unfamiliar.mean() < 0.02 and 0.45 < (alike.familiarity < 0.5).mean() < 0.55
    assert neighbours.of(new + 2, 1).unfamiliar.mean() > 0.95
    scale = np.maximum(train.std(0), np.median(train.std(0)))
    distances = np.linalg.norm((new[:20, None] - train) / scale, axis=2)
    assert np.array_equal(alike.rows[:20], distances.argsort(axis=1)[:, :2])


@pytest.mark.slow
def test_the_output_says_what_its_shares_are_and_gives_the_chance_of_being_right(study, capsys):
    texts, setting = ["7 is hot", "8 is icy"], load_setting(study.results, "claims")
    found = {method: setting.predict(texts, method=method) for method in setting.methods}
    assert {method: table.p_meaning[0] for method, table in found.items()} == {
        "metaprobe": "predicted share of votes",
        "linear": "calibrated probability",
        "nearest_hull": "1 for the nearest hull",
        "robust": "predicted share of votes",
        "ensemble": "share of votes",
    }
    linear = found.pop("linear")
    assert linear.chance_right.tolist() == linear.filter(like="p:").max(axis=1).tolist()
    # The other methods share one calibrated probability of each label.
    of_yes = [
        t.chance_right.where(t.predicted == "yes", 1 - t.chance_right) for t in found.values()
    ]
    np.testing.assert_allclose(of_yes, [of_yes[0]] * 4)
    assert of_yes[0].between(0, 1, inclusive="neither").all()
    assert "chance_right" not in load_setting(study.results, "lengths").predict(texts)
    summary = predict(capsys, study.results, study.path / "test.csv", "--task", "claims")[1]
    assert "not the chance of being right" in summary
