"""Each kind of verdict against the table that decides it."""

import numpy as np
import pandas as pd
import pytest

from metaprobe import load_results, probe_layers, separability
from metaprobe.analyses.ambiguity import report as ambiguity
from metaprobe.analyses.audit import report as audit
from metaprobe.analyses.controls import sentences as controls
from metaprobe.analyses.controls.summary import Summary as Probes
from metaprobe.analyses.datasets import report as datasets
from metaprobe.analyses.geometry import report as geometry
from metaprobe.analyses.metaprobe import report as metaprobe
from metaprobe.analyses.metaprobe.disagreement import disagreement
from metaprobe.analyses.metaprobe.low_data import report as low_data
from metaprobe.analyses.metaprobe.reasons import reasons
from metaprobe.analyses.separability import sentences
from metaprobe.analyses.separability.summary import Summary
from metaprobe.analyses.test_sets import report as further
from metaprobe.data.dataset import Dataset
from metaprobe.report.comparison_sentences import Compared, describe_rivals, noting_poolings
from metaprobe.report.findings import CANNOT_TELL, Finding, Question, combined
from metaprobe.statistics.comparisons import verdict_of
from metaprobe.statistics.estimates import Interval
from tests.tiny import blobs

ABOVE, ACROSS, BELOW, NONE = (3, 1, 5), (2, 0, 5), (-3, -5, -1), (3, np.nan, np.nan)


def interval(name, values):
    return dict(zip((name, f"{name}_low", f"{name}_high"), map(float, values), strict=True))


def verdicts(findings, question=None):
    return [finding.verdict for finding in findings if question in (None, finding.question)]


@pytest.fixture
def tables(finished):
    return load_results(finished.results)


def test_separability(random):
    X, y = blobs(0, n=60, width=40, labels=2)
    found = separability({"noise": random.normal(size=X.shape), "real": X}, y)
    parts = (found.table, found.pairs, found.differences, found.moved, found.similarity)
    assert found.table.above_chance.tolist() == [False, True] and found.differences.low.item() > 0
    expected = [
        "real is better.",
        "Unclear: it is not clearly beyond chance.",
        "Yes, beyond chance.",
    ]
    assert verdicts(sentences.describe(Summary(*parts))) == expected


@pytest.mark.parametrize(
    ("differences", "verdict"),
    [
        ([ACROSS, ACROSS, ACROSS], "A tie: neither is clearly better."),
        ([BELOW, BELOW, BELOW], "a is better."),
        ([ABOVE, ACROSS, ACROSS], "A tie at their best layers, though b is better at layer 1."),
        ([ACROSS, ACROSS, ABOVE], "b is better at its best layer."),
        ([BELOW, ACROSS, ABOVE], "b is better at its best layer."),
        (
            [ABOVE, BELOW, ACROSS],
            "A tie at their best layers, though b is better at layer 1 and a is better at layer 2.",
        ),
        ([NONE, NONE, NONE], CANNOT_TELL),
    ],
)
def test_two_models(differences, verdict):
    table = pd.DataFrame(differences, columns=["difference", "low", "high"])
    table = table.assign(kind=["models", "models", "best layers"], model="b", other_model="a")
    sides = [verdict_of(Interval(*one)) for one in differences]
    table = table.assign(layer=[1, 2, 1], other_layer=[1, 2, 2], verdict=sides)
    table = table.assign(site="residual", other_site="residual")
    assert describe_rivals(table, Compared("score", str)).verdict == verdict


@pytest.fixture(scope="module")
def probed():
    X, y = blobs(0, labels=2)
    options = {"probes": "linear", "description_length": False}
    return probe_layers(X, y, tests={"other": blobs(0, n=40, labels=2)}, **options)


@pytest.mark.parametrize(
    ("changes", "start"),
    [
        ({}, "Yes."),
        ({"balanced_accuracy_low": 45}, "Yes in its ranking"),
        ({"other_probe_verdict": "inverted"}, "Mixed"),
        ({"verdict": "unclear", "reason": "below a control"}, "Unclear: a control does better"),
        ({"verdict": "inverted", "reason": "below chance"}, "Inverted"),
        ({"verdict": "unclear", "reason": "too few examples"}, CANNOT_TELL),
    ],
)
def test_a_probes_sentence_is_made_from_its_verdict(probed, changes, start):
    summary = Probes(probed.table, probed.differences, probed.verdicts.assign(**changes))
    first, second = controls.describe(summary)
    assert first.verdict.startswith(start) and second.verdict.startswith(start)
    assert second.question is Question.CARRIES_OVER
    assert ("not tested against the words" in first.text) == ("verdict" not in changes)


def test_an_unselective_probe_is_called_so(probed):
    table = probed.table.assign(**interval("selectivity", ACROSS))
    first, _ = controls.describe(Probes(table, probed.differences, probed.verdicts))
    assert first.verdict == "Yes, but the probe is not clearly selective."


@pytest.mark.parametrize(
    ("answers", "verdict"),
    [(("a", ""), "first"), (("", "b"), "first"), (("a", "a"), "first"), (("a", "b"), "Mixed")],
)
def test_two_measures_of_one_thing_give_one_verdict(answers, verdict):
    first, second = (
        Finding(Question.MODELS, name, f"{name}.", "", "", "a and b", answer, -rank).about("t", "")
        for rank, (name, answer) in enumerate(zip(("first", "second"), answers, strict=True))
    )
    found, other = combined([second, first, second._replace(task="u")])
    assert found.verdict.startswith(verdict) and other.verdict == "second"
    assert found.sentences == "On t, first. As further evidence, second."


def test_a_tie_says_once_which_model_further_evidence_favours():
    tie = Finding(Question.MODELS, "A tie.", "first.", subject="a and b", rank=1)
    clear = tie._replace(verdict="b is better.", answer="b", rank=0)
    (found,) = combined([*combined([tie, clear, clear]), clear])
    assert (found.verdict, found.answer) == ("A tie. Further evidence favours b.", "")


@pytest.mark.parametrize(
    ("verdict", "reason", "start"),
    [
        ("yes", "above every control", "Yes, beyond chance."),
        ("inverted", "below chance", "Inverted"),
        ("unclear", "too few examples", CANNOT_TELL),
    ],
)
def test_against_chance_alone(tables, verdict, reason, start):
    tables["distributions"] = tables["distributions"].assign(verdict=verdict, reason=reason)
    assert not verdicts(metaprobe.findings(tables), Question.REPRESENTED)  # better evidence speaks
    del tables["separability"]
    (found,) = verdicts(metaprobe.findings(tables), Question.REPRESENTED)
    assert found.startswith(start)
    usual = tables["distributions"].query("task == 'ready'").rename(columns={"seen": "shared"})
    scores = pd.concat([usual.assign(test=name) for name in ("test", "other")], ignore_index=True)
    scores = scores.assign(head=None, validation=np.nan, best_layer=False, examples=20)
    (found,) = verdicts(further.findings({"test_scores": scores}))
    assert found.startswith(start)


@pytest.mark.parametrize(
    ("leads", "by_kl", "verdict"),
    [
        (
            (ABOVE, ABOVE),
            ACROSS,
            "(paper form) predicts the votes more closely than tuned logistic",
        ),
        ((ACROSS, BELOW), BELOW, "less closely than tuned logistic regression in 1 of 2 settings."),
        ((ABOVE, BELOW), ACROSS, "depends on the setting."),
        ((ABOVE, ABOVE), BELOW, "Mixed: whether MetaProbe (paper form) beats tuned"),
        ((ACROSS, NONE), ABOVE, "A tie"),
    ],
)
def test_the_match_to_the_votes(tables, leads, by_kl, verdict):
    others = interval("kl_closer_by", by_kl) | interval("agreement_lead", ACROSS)
    table = tables["distributions"] = tables["distributions"].assign(**others)
    columns = list(interval("closer_by", ABOVE))
    table.loc[table.method == "own_paper", columns] = np.array(leads, float)
    found = next(metaprobe.findings(tables))
    assert verdict in found.verdict and "(soft weights) has" in found.text


@pytest.mark.parametrize(
    ("lead", "words"), [(ABOVE, "beats"), (ACROSS, "is tied with"), (BELOW, "trails")]
)
def test_low_data(tables, lead, words):
    tables["low_data"] = tables["low_data"].assign(**interval("difference", lead))
    expected = f"With little data, MetaProbe (soft weights) {words} logistic regression."
    assert verdicts(low_data.findings(tables)) == [expected]


def test_ambiguity(tables):
    table = tables["ambiguity_verdicts"]
    assert (table.beats_baseline == (table.auroc_lead_low > 1e-9)).all()
    total, *each = ambiguity.findings(tables)
    assert f"{table.beats_baseline.sum()} of 4 probes" in total.verdict
    assert [found.verdict == "Yes." for found in each] == table.beats_baseline.tolist()
    assert f"AUROC of {table.auroc[0]:.2f}" in each[0].text


def test_disagreement(tables):
    votes = [[1, 0, 0], [0.9, 0.1, 0], [0.2, 0, 0.8], [0.6, 0, 0.4], [0.3, 0.7, 0], [0.5, 0.5, 0]]
    table = pd.DataFrame(votes, columns=["votes:a", "votes:b", "votes:c"])
    found = disagreement(table.assign(gold=list("aaaaaa"), test=["test"] * 5 + ["other"]))
    assert list(found.values()) == [5, 3, pytest.approx(100 / 3), 100, "a", "c", 2]
    tables["disagreement"] = pd.DataFrame(
        [{"task": "t", "model": "m", "site": "mlp", "layer": 1, "method": "soft"} | found]
    )
    *_, finding = metaprobe.findings(tables)
    assert finding.verdict == "The ensemble is divided on 60.0% of the examples."
    assert finding.text.endswith("In 2 of them, the dispute is between a and c.")


def test_geometry_names_the_layer_and_the_pair_of_its_tables(tables):
    del tables["controls"]
    table = tables["geometry"]
    table["median_margin"] = -table.median_relative_margin
    widest = table.query("task == 'own'").nlargest(1, "median_relative_margin").layer.item()
    found = list(geometry.findings(tables))
    assert verdicts(found, Question.REPRESENTED) == ["Not tested."]
    assert f"is widest at layer {widest}," in found[0].text
    pair = tables["label_distances"].query("task == 'ready'").nsmallest(1, "margin").iloc[0]
    assert found[-1].verdict == f"The closest labels are {pair.label} and {pair.other_label}."


def test_the_closest_pair_comes_with_the_next_in_the_same_units(tables):
    first, second = tables["label_distances"].query("task == 'ready'").nsmallest(2, "margin").iloc
    text = list(geometry.findings(tables))[-1].text
    assert f"is {first.margin:.3g}, which is {first.relative_margin:.2g} of" in text
    assert f"Next come {second.label} and {second.other_label}, at {second.margin:.3g}." in text


def test_a_comparison_of_models_says_when_their_poolings_differ():
    warned = {"warnings": pd.DataFrame({"where": ["ab, c"], "kind": "poolings differ"})}
    for task, question, end in (
        ("c", Question.MODELS, ". But the poolings differ."),
        ("a", Question.MODELS, "."),
        ("c", Question.REPRESENTED, "."),
    ):
        finding = Finding(question, "m is better.", "", task=task)
        assert noting_poolings(finding, warned).verdict == f"m is better{end}"


@pytest.mark.parametrize(
    ("clusters", "conflicts", "start"),
    [(3, 0, "The closest"), (5, 2, "The closest"), (7, 0, "Some labels"), (78, 75, CANNOT_TELL)],
)
def test_geometry_sets_conflicting_examples_aside(tables, clusters, conflicts, start):
    counts = {"examples": 800, "labels": 3, "clusters": clusters, "conflicting_examples": conflicts}
    tables["geometry"] = tables["geometry"].assign(**counts)
    assert verdicts(geometry.findings(tables))[-1].startswith(start)


def test_suspects_and_warnings(tables):
    def verdict(**figures):
        (found,) = audit.findings(tables | {"audit": tables["audit"].assign(**figures)})
        return found.verdict

    assert verdict(agreement=51, majority=50) == CANNOT_TELL
    assert verdict(agreement=90, suspects=0) == "No example looks mislabelled."
    assert verdict(agreement=90).startswith(f"{len(tables['suspects'])} example")
    (found,) = audit.findings(tables | {"audit": tables["audit"].assign(agreement=90)})
    worst = tables["suspects_by_label"].sort_values("share", kind="stable", ascending=False).iloc[0]
    share = 100 * (tables["suspects"].label == worst.label).sum() / worst.examples
    assert f"{share:.1f}% of the {worst.examples} labelled {worst.label}" in found.text
    assert "rare and hard to predict" in found.text
    (found,) = datasets.findings(tables)
    assert f" {len(tables['warnings'])} warning" in found.verdict
    (found,) = datasets.findings({"warnings": tables["warnings"][:1].assign(detail="It is odd.")})
    assert found.text.endswith(", It is odd.")


@pytest.mark.parametrize("has_a_good_layer", [False, True])
def test_a_layer_below_a_control_is_never_called_better(random, has_a_good_layer):
    """The words give the label away. At layer 0, only one model has a weak signal."""
    y = np.arange(600) % 2
    texts = [f"{['tea', 'jam'][label]} w{row} v{row % 7}" for row, label in enumerate(y)]
    X = {name: random.normal(size=(2, 600, 6)) for name in ("none", "weak")}
    X["weak"][0, :, 0] += 1.5 * y
    if has_a_good_layer:
        texts = [
            f"jam w{row} v{row % 7}" if row % 3 == 0 else text for row, text in enumerate(texts)
        ]
        for layers in X.values():
            layers[1, :, 0] += 9 * y
    probed = probe_layers(
        X, y, texts=texts, probes="linear", description_length=False, test_fraction=0.5
    )
    assert probed.differences.query("kind == 'models' and layer == 0").verdict.item() == "higher"
    finding = probed.findings[-1]
    assert finding.startswith("A tie: neither" if has_a_good_layer else "Neither is better")
    assert "at layer 0, but the one that leads is no higher than a control" in finding


@pytest.mark.parametrize("is_farther", [False, True])
def test_a_reason_credits_nearness_only_to_the_nearer_label(is_farther):
    dataset = Dataset.from_columns(
        "vector",
        ["row 0", "row 1", "row 2"],
        labels=list("aba"),
        row_names=list("xyz"),
        splits=["train", "train", "test"],
    )
    explanation = pd.DataFrame({"p:a": [0.6], "p:b": [0.4], "contribution:x_dis": [1.0]})
    distances = np.array([[3.0, 2.0]] if is_farther else [[2.0, 3.0]])
    (reason,) = reasons(explanation, None, distances, dataset, np.eye(3))
    assert ("What speaks most for “a” is how near" in reason) != is_farther
    assert ("Although “a” has the farther hull" in reason) == is_farther


def test_the_findings_on_votes_lead_with_the_weights_that_were_asked_for(tables):
    tables["disagreement"] = tables["disagreement"].assign(method="soft")
    votes, accuracy, *_ = (
        own for own in metaprobe.findings(tables) if own.question is Question.VOTES
    )
    assert "(soft weights)" in votes.verdict and "(soft weights)" in accuracy.verdict
    assert "set ensemble.epochs to converged" in votes.text
    tables["members"] = tables["members"].assign(epochs=80)
    assert not any("converged" in finding.text for finding in metaprobe.findings(tables))
