import csv
import io
import re
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

from metaprobe import InputError, MetaProbe, load_results
from metaprobe.analyses.metaprobe.disagreement import columns_of
from metaprobe.analyses.metaprobe.reasons import theme_of
from metaprobe.analyses.metaprobe.weights.report import in_words
from metaprobe.learners.metaprobe.variants import ROBUST_FEATURES, variant_features
from metaprobe.report.formats import to_tsv
from metaprobe.report.labels import label_looks
from metaprobe.report.methods import METHODS
from metaprobe.report.wording import signed
from tests.studies import HOSTILE
from tests.tiny import blobs


def test_no_cell_becomes_a_formula():
    table = pd.DataFrame(
        {"label": ["=1+1", "-LRB-", " @a", "PRP$"], "list": [["+x", "y"]] * 4, "n": -1.5}
    )
    rows = list(csv.reader(to_tsv(table).splitlines(), delimiter="\t"))
    assert [row[0] for row in rows[1:]] == ["'=1+1", "'-LRB-", "' @a", "PRP$"]
    assert rows[1][1:] == ["'+x, y", "-1.5"]


@pytest.mark.parametrize("labels", [2, 8, 17, 50])
def test_the_closest_labels_never_share_a_colour(random, labels):
    for _ in range(20):
        between = pdist(random.normal(size=(labels, random.integers(1, 9))))
        looks = label_looks(distances := squareform(between))
        nearest = enumerate((distances + np.diag([np.inf] * labels)).argmin(axis=1))
        closest = np.array(list(combinations(range(labels), 2)))[between.argsort()[:5]]
        assert all(looks[a]["color"] != looks[b]["color"] for a, b in (*nearest, *closest))


def test_no_two_methods_share_a_name_or_a_look():
    methods = set(METHODS.values())
    assert len({method.name for method in methods}) == len(methods)
    assert len({method[2:] for method in methods}) == len(methods)


def test_every_feature_is_put_into_words():
    names = [*variant_features("paper", 10), *ROBUST_FEATURES]
    themes = {name: theme_of(name) for name in names}
    assert themes["x_cdis"] == themes["hull_share"] != themes["margin_mean"]
    assert themes["x_mdis_0"] == themes["mhd_mean"] != themes["margin_mean"]
    about_no_example = {name for name in names if name.startswith("c_")} | {"log_size"}
    assert {name for name in names if themes[name] is None} == about_no_example
    assert not [name for name in names if "_" in in_words(name)]


@pytest.mark.parametrize(
    ("value", "text"),
    [(-0.0002, "-0.0002"), (0.0004, "+0.0004"), (3e-17, "0.000"), (0.25, "+0.250")],
)
def test_the_end_of_an_interval_keeps_its_sign(value, text):
    assert signed(value, 3) == text


def test_layers_are_listed_in_order(finished):
    page = (finished.results / "report.html").read_text()  # the config has layer 2 before layer 1
    assert re.findall(r'<option value="setting-own/small/(\d)', page) == ["1", "2"]


def test_a_reason_is_about_the_labels_that_the_ensemble_disputes(finished):
    examples = pd.read_parquet(finished.results / "tasks/own/examples.parquet")
    X = np.load(finished.results / "settings/own/small/2/vectors.npy")
    explained = load_results(finished.results)["explanations/own/small/2"]
    votes, shares = (columns_of(explained, kind) for kind in ("votes", "p"))
    assert (votes.max(axis=1) < 1).any()
    for row, vector in enumerate(X[examples.split == "test"]):
        own, reason = votes.iloc[row], explained.reason[row]
        named = [label for label in own.index if f"example of “{label}” is" in reason]
        assert sorted(own[own > 0])[-2:] == sorted(own[named][own[named] > 0])
        for label in named:
            rows = (examples.split == "train") & (examples.label == label)
            nearest = examples.text[rows].iloc[np.linalg.norm(X[rows] - vector, axis=1).argmin()]
            assert f"The nearest training example of “{label}” is “{nearest}”." in reason
        is_wrong = own[explained.predicted[row]] < own.max()
        is_wrong |= (own - shares.iloc[row]).abs().max() >= 0.25
        assert ("expected otherwise" in reason) == is_wrong


@pytest.mark.parametrize("weights", ["soft", "published"])
def test_any_two_labels_can_be_explained(weights):
    X, y = blobs(0, labels=4)
    model, queries = MetaProbe(weights=weights).fit(X, y), (X[:6] + X[-6:]) / 2
    one, other = model.classes_[[3, 1]]
    found = model.explain(queries, labels=(one, other))
    shares = found[[f"p:{one}", f"p:{other}"]].to_numpy()
    shares = shares - 0.001 / 4 if weights == "soft" else shares
    total = found.filter(like="contribution:").sum(axis=1)
    np.testing.assert_allclose(total, np.log(shares[:, 0] / shares[:, 1]), atol=1e-3)
    usual = model.explain(queries)
    same = model.explain(queries, labels=usual[["predicted", "runner_up"]])
    pd.testing.assert_frame_equal(same.filter(like=":"), usual.filter(like=":"))
    if weights == "soft":
        assert found.reason.str.contains(f"choose “{one}”, and").all()
    for labels, message in (((one, one), "the same"), ((one, "x"), "no label"), ([one], "two")):
        with pytest.raises(InputError, match=message):
            model.explain(queries, labels=labels)


def test_users_text_survives_in_tables_and_figures(finished):
    pairs = load_results(finished.results)["label_distances"]
    assert set(HOSTILE) <= {*pairs.label, *pairs.other_label}
    for kind in ("distances", "projection"):
        figure = ElementTree.parse(finished.results / f"figures/{kind}-own_small_2.svg")
        assert set(HOSTILE) <= set(figure.getroot().itertext())
    for path in finished.results.rglob("*.tsv"):
        cells = {
            cell
            for row in csv.reader(path.read_text().splitlines(), delimiter="\t")
            for cell in row
        }
        assert not [cell for cell in cells if cell.startswith("=")], path


@pytest.mark.parametrize("gap", ["\r", "\n", "\r\n", "\t"])
def test_a_line_break_neither_splits_a_row_nor_starts_a_formula(gap):
    text = to_tsv(pd.DataFrame({f"p:a{gap}=1": [f"fine{gap}=1+1", f"one{gap}two"], "n": [1, -2]}))
    assert list(csv.reader(io.StringIO(text, newline=""), delimiter="\t")) == [
        [f"p:a{gap}'=1", "n"],
        [f"fine{gap}'=1+1", "1"],
        [f"one{gap}two", "-2"],
    ]
