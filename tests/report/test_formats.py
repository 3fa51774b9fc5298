import csv
import io
import re
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

from metaprobe import load_results
from metaprobe.analyses.metaprobe.reasons import theme_of
from metaprobe.geometry.features import feature_names
from metaprobe.learners.metaprobe.variants import ROBUST_FEATURES
from metaprobe.report.formats import shown_cells, to_latex, to_tsv
from metaprobe.report.labels import label_looks
from metaprobe.report.methods import METHODS
from tests.studies import HOSTILE


def test_no_cell_becomes_a_formula():
    table = pd.DataFrame(
        {"label": ["=1+1", "-LRB-", " @a", "PRP$"], "list": [["+x", "y"]] * 4, "n": -1.5}
    )
    rows = list(csv.reader(to_tsv(table).splitlines(), delimiter="\t"))
    assert [row[0] for row in rows[1:]] == ["'=1+1", "'-LRB-", "' @a", "PRP$"]
    assert rows[1][1:] == ["'+x, y", "-1.5"]


def test_latex_is_escaped():
    latex = to_latex(pd.DataFrame({"a_b": ["PRP$", "a_b%", "<s>", "[x] & \\y"]}), "caption")
    for line in (
        r"a b \\",
        r"PRP\$ \\",
        r"a\_b\% \\",
        r"\textless{}s\textgreater{} \\",
        r"{[}x{]} \& \textbackslash{}y \\",
    ):
        assert line in latex.splitlines()


def test_numbers_are_shown_without_exponents_or_rounding_errors():
    table = pd.DataFrame({"lead": [8.9e-16, -3.21e-5, 12.345], "p_value": [3e-20, 0.03, np.nan]})
    assert shown_cells(table) == [["0", "<0.001"], ["-0.000032", "0.030"], ["12.35", ""]]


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
    themes = {name: theme_of(name) for name in (*feature_names(), *ROBUST_FEATURES)}
    assert len(set(themes.values())) == 6
    assert themes["x_cdis"] == themes["hull_share"] != themes["c_dis_1"]
    assert themes["x_mdis_0"] == themes["mhd_mean"] != themes["margin_mean"]


def test_layers_are_listed_in_order(finished):
    page = (finished.results / "report.html").read_text()  # the config has layer 2 before layer 1
    assert re.findall(r'<option value="setting-own/small/(\d)', page) == ["1", "2"]


def test_a_reason_quotes_the_nearest_training_example_of_the_prediction(finished):
    examples = pd.read_parquet(finished.results / "tasks/own/examples.parquet")
    X = np.load(finished.results / "settings/own/small/2/vectors.npy")
    explained = load_results(finished.results)["explanations/own/small/2"]
    for vector, row in zip(X[examples.split == "test"], explained.itertuples(), strict=True):
        own = (examples.split == "train") & (examples.label == row.predicted)
        nearest = examples.text[own].iloc[np.linalg.norm(X[own] - vector, axis=1).argmin()]
        assert f"The nearest training example of “{row.predicted}” is “{nearest}”." in row.reason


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
