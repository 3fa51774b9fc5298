import csv
import re
import shutil
from xml.etree import ElementTree

import pandas as pd
import pytest

from metaprobe import load_results
from metaprobe.analyses.geometry.report import findings
from metaprobe.report.formats import to_latex, to_tsv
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


@pytest.mark.parametrize(
    ("clusters", "conflicts", "expected"),
    [
        (3, 0, r"in 1 of 1 settings\.$"),
        (5, 2, r"in 1 of 1 settings\. This leaves out .* up to 2 "),
        (7, 0, r"in 0 of 1 settings\. .* t/m/1, with 7 clusters for 3 labels"),
        (78, 75, r"in 0 of 1 settings\. This leaves out .* up to 75 "),
        (80, 80, r"in 0 of 1 settings\. This leaves out .* up to 80 "),
    ],
)
def test_the_first_finding_sets_conflicting_examples_aside(clusters, conflicts, expected):
    row = {"task": "t", "model": "m", "layer": 1, "examples": 80, "labels": 3}
    table = pd.DataFrame([{**row, "clusters": clusters, "conflicting_examples": conflicts}])
    assert re.search(expected, next(findings({"geometry": table})))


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


def test_the_page_in_a_browser(finished):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("there is no chromium on the PATH")
    from playwright.sync_api import sync_playwright

    address, trouble, requests = (finished.results / "report.html").as_uri(), [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda found: trouble.append(found))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        assert page.locator("section").count() == page.locator("nav a").count() == 13
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")

        rows = page.locator("#explorer tbody tr:visible")
        for order in (False, True):
            page.click("#explorer th:has-text('entropy')")
            entropies = list(map(float, rows.locator("td:nth-child(7)").all_inner_texts()))
            assert entropies == sorted(entropies, reverse=order) and len(set(entropies)) > 1
        everything = rows.count()
        page.fill("#search", "own/small <script>")
        assert 0 < rows.count() < everything and HOSTILE[0] in rows.first.inner_text()
        page.select_option("#view", "own/small/2")
        assert "own/small/2" in page.locator(".view:visible").inner_text()
    assert not trouble and [url for url in requests if not url.startswith("data:")] == [address]
