"""Each kind of verdict against the table that decides it."""

import numpy as np
import pandas as pd
import pytest

from metaprobe import load_results, probe_layers, separability
from metaprobe.analyses.ambiguity import report as ambiguity
from metaprobe.analyses.audit import report as audit
from metaprobe.analyses.comparison_sentences import describe_models, noting_poolings
from metaprobe.analyses.controls import sentences as controls
from metaprobe.analyses.datasets import report as datasets
from metaprobe.analyses.geometry import report as geometry
from metaprobe.analyses.low_data import report as low_data
from metaprobe.analyses.metaprobe import report as metaprobe
from metaprobe.analyses.metaprobe.disagreement import disagreement
from metaprobe.analyses.separability import sentences
from metaprobe.analyses.separability.summary import Summary
from metaprobe.analyses.test_sets import report as further
from metaprobe.report.findings import CANNOT_TELL, Finding, Question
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
    expected = ["real is better.", "Not clearly beyond chance.", "Yes, better than chance."]
    assert verdicts(sentences.describe(Summary(*parts))) == expected


@pytest.mark.parametrize(
    ("differences", "verdict"),
    [
        ([ACROSS, ACROSS, ACROSS], "Neither is clearly better."),
        ([BELOW, BELOW, BELOW], "a is better."),
        ([ABOVE, ACROSS, ACROSS], "b is better at layer 1."),
        ([ACROSS, ACROSS, ABOVE], "b is better at its best layer."),
        ([ABOVE, BELOW, ACROSS], "It depends on the layer."),
        ([NONE, NONE, NONE], CANNOT_TELL),
    ],
)
def test_two_models(differences, verdict):
    table = pd.DataFrame(differences, columns=["difference", "low", "high"])
    table = table.assign(kind=["models", "models", "best layers"], model="b", other_model="a")
    table = table.assign(
        layer=[1, 2, 1], other_layer=[1, 2, 2], different=table.low * table.high > 0
    )
    assert verdicts(describe_models(table, "score", ".0f")) == [verdict]


@pytest.fixture(scope="module")
def probed():
    X, y = blobs(0, labels=2)
    options = {"probes": "linear", "description_length": False}
    return probe_layers(X, y, tests={"other": (X + 0.1, y)}, **options)


@pytest.mark.parametrize(
    ("lead", "chance", "selectivity", "usual", "other"),
    [
        (ABOVE, ABOVE, ABOVE, "Yes, a probe beats its controls.", None),
        (ABOVE, ABOVE, (0, 0, 0), "Yes, but the probe is not clearly selective.", "Yes, a probe"),
        (ACROSS, ABOVE, ABOVE, "Not clearly beyond the controls.", None),
        (BELOW, ABOVE, ABOVE, "No, a control does better.", None),
        (ABOVE, BELOW, BELOW, "No, a probe does worse than chance.", None),
        (NONE, NONE, NONE, CANNOT_TELL, None),
    ],
)
def test_probes(probed, lead, chance, selectivity, usual, other):
    figures = interval("lead", lead) | interval("over_chance", chance)
    table = probed.table.assign(**figures, **interval("selectivity", selectivity))
    first, second = controls.describe(table, probed.differences)
    assert first.verdict == usual and second.verdict.startswith(other or usual)
    assert second.question is Question.CARRIES_OVER
    assert (f"selectivity is {selectivity[0]:+.1f} points" in first.text) == (lead is not NONE)


@pytest.mark.parametrize(
    ("lead", "start"), [(ABOVE, "Yes"), (ACROSS, "Not "), (BELOW, "No"), (NONE, CANNOT_TELL)]
)
def test_against_the_commonest_label(tables, lead, start):
    tables["distributions"] = tables["distributions"].assign(**interval("over_majority", lead))
    assert not verdicts(metaprobe.findings(tables), Question.REPRESENTED)  # better evidence speaks
    del tables["separability"]
    (verdict,) = verdicts(metaprobe.findings(tables), Question.REPRESENTED)
    assert verdict.startswith(start)
    usual = tables["distributions"].query("task == 'ready'")
    scores = pd.concat([usual.assign(test=name) for name in ("test", "other")], ignore_index=True)
    (verdict,) = verdicts(
        further.findings({"test_scores": scores.assign(validation=np.nan, shared=0)})
    )
    assert verdict.startswith(start)


@pytest.mark.parametrize(
    ("leads", "verdict"),
    [
        ((ABOVE, ABOVE), "MetaProbe predicts the votes more closely than logistic regression."),
        ((ACROSS, BELOW), "more closely than MetaProbe in 1 of 2 settings."),
        ((ABOVE, BELOW), "depends on the setting."),
        ((ACROSS, NONE), "cannot be told from logistic regression in predicting the votes."),
    ],
)
def test_the_match_to_the_votes(tables, leads, verdict):
    table = tables["distributions"]
    table.loc[table.method == "soft", list(interval("closer_by", ABOVE))] = np.array(leads, float)
    assert next(metaprobe.findings(tables)).verdict.endswith(verdict)


@pytest.mark.parametrize(
    ("lead", "words"), [(ABOVE, "beats"), (ACROSS, "cannot be told from"), (BELOW, "trails")]
)
def test_low_data_and_ambiguity(tables, lead, words):
    tables["low_data"] = tables["low_data"].assign(**interval("difference", lead))
    expected = f"With little data, MetaProbe {words} logistic regression."
    assert verdicts(low_data.findings(tables)) == [expected]
    table = tables["ambiguity_verdicts"]
    assert (table.beats_baseline == (table.lead_low > 1e-9)).all()
    tables["ambiguity_verdicts"] = table.assign(**interval("lead", lead))
    total, *each = ambiguity.findings(tables)
    assert f"in {table.beats_baseline.sum()} of 4 cases" in total.verdict
    assert {f.verdict[:3] for f in each} == {{ABOVE: "Yes", ACROSS: "Not", BELOW: "No,"}[lead]}
    assert f"paired difference is {table.lead[0]:+.3f}" in each[0].text


def test_disagreement(tables):
    votes = [[1, 0, 0], [0.9, 0.1, 0], [0.2, 0, 0.8], [0.6, 0, 0.4], [0.3, 0.7, 0], [0.5, 0.5, 0]]
    table = pd.DataFrame(votes, columns=["votes:a", "votes:b", "votes:c"])
    found = disagreement(table.assign(gold=list("aaaaaa"), test=["test"] * 5 + ["other"]))
    assert list(found.values()) == [5, 3, pytest.approx(100 / 3), 100, "a", "c", 2]
    tables["disagreement"] = pd.DataFrame([{"task": "t", "model": "m", "layer": 1} | found])
    *_, finding = metaprobe.findings(tables)
    assert finding.verdict == "The ensemble is divided on 60.0% of the examples."
    assert finding.text.endswith("In 2 of them, the dispute is between a and c.")


def test_geometry_names_the_layer_and_the_pair_of_its_tables(tables):
    del tables["controls"]
    table = tables["geometry"]
    table["median_margin"] = -table.median_relative_margin
    widest = table.query("task == 'own'").nlargest(1, "median_relative_margin").layer.item()
    found = list(geometry.findings(tables))
    assert verdicts(found, Question.REPRESENTED) == [f"The margins are widest at layer {widest}."]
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
        ("c", Question.MODELS, ", but the poolings differ."),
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
    assert verdict(agreement=90, suspects=0) == "No label looks wrong."
    assert verdict(agreement=90).startswith(f"{len(tables['suspects'])} label")
    (found,) = datasets.findings(tables)
    assert f" {len(tables['warnings'])} warning" in found.verdict
