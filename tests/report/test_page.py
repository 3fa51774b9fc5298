"""The report in a browser, on a desktop and a phone. Every control is worked by keyboard."""

import base64
import gzip
import io
import re
from collections import Counter
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from metaprobe import DirectProbe, load_results
from metaprobe.report.methods import METHODS
from tests import pages
from tests.tex import has_last_row, typeset

SLOW = [pytest.param(name, marks=pytest.mark.slow) for name in ("demo", "large")]
MENU = "document.querySelector('nav').getBoundingClientRect().bottom"


@pytest.fixture(scope="module", params=["tiny", *SLOW])
def study(browser, request, tmp_path_factory):
    if request.param == "tiny":
        return request.getfixturevalue("finished")
    return finished_study(request.param, tmp_path_factory.getbasetemp())


@cache
def finished_study(name, base):
    """pytest sets a fixture up again whenever its parameter changes, as it does between tests."""
    (place := base / f"page-{name}").mkdir()
    folder = getattr(pages, name)(place)
    folder.run(calm=True)
    return folder


@pytest.fixture(scope="module")
def results(study):
    return load_results(study.results)


@pytest.fixture(scope="module", params=[1280, 390])
def window(browser, study, request):
    page, trouble = browser.new_page(viewport={"width": request.param, "height": 800}), []
    address = (study.results / "report.html").as_uri()
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda found: trouble.append(found))
    is_own = re.compile(f"data:|blob:|{re.escape(address)}").match
    page.on("request", lambda asked: is_own(asked.url) or trouble.append(asked.url))
    page.goto(address)
    yield page, trouble
    page.close()


@pytest.fixture
def page(window):
    page, trouble = window
    yield page
    assert not trouble


def choose(select, index):
    select.press("Home")
    for _ in range(index):
        select.press("ArrowDown")


def download(page, button):
    with page.expect_download() as saved:
        button.press("Enter")
    return saved.value.suggested_filename, Path(saved.value.path()).read_text()


def test_it_opens_with_the_verdicts_that_the_terminal_and_a_notebook_show(page, study, results):
    table = page.locator("main :is(table, p)").first
    assert table.get_attribute("class") == "verdicts" and table.bounding_box()["y"] < 150
    printed = repr(results).partition("\n\n")[0]
    assert (study.results / "findings.txt").read_text().startswith(printed)
    shown = table.locator("td:not([data-heading='by layer'])").all_inner_texts()
    assert set(" ".join(shown).replace(";", "").split()) <= set(printed.replace(";", "").split())
    assert results._repr_html_().count("<svg") == table.locator("svg").count()
    rows = {
        tuple(row.locator("td").all_inner_texts()[:4]) for row in table.locator("tbody tr").all()
    }
    for row in (
        results.get("controls_verdicts", pd.DataFrame(columns=["test"]))
        .query("test == 'test'")
        .itertuples()
    ):
        (cells,) = (own for own in rows if own[:2] == (row.task, row.model))
        assert cells[2].startswith(row.verdict) and f"{row.auroc:.2f}" in cells[2]
        assert f"{row.control_auroc:.2f}".rstrip("0") in cells[2].partition(";")[2]
        best, tried = (re.findall(r"\d+", part) for part in cells[3].split("tried"))
        assert (str(row.layer) in best) == (row.verdict == "yes") and str(row.layer) in tried
    tasks = page.locator(".tasks").inner_text()
    first = results["label_examples"].groupby("task").head(6).query("text != ''")
    assert all(f"{row.label}: {row.text}" in tasks for row in first.itertuples())
    for row in results["test_examples"].itertuples():
        assert f"“{row.test}” has {row.examples} examples" in tasks and row.text in tasks


def test_a_verdict_leads_to_its_sentences_and_they_to_the_evidence(page):
    for link in page.locator(".verdicts a").all():
        link.press("Enter")
        finding = page.locator(link.get_attribute("href"))
        assert finding.is_visible() and page.evaluate(MENU) <= finding.bounding_box()["y"] < 800
        if (word := link.locator("b").inner_text()) in ("yes", "inverted"):
            assert finding.inner_text().lower().startswith(word)
    page.locator(".answer").evaluate_all("all => all.forEach(one => one.open = true)")
    links = page.locator(".answer a")
    assert links.count() > 5 and page.locator(".answer h2").count() >= 4
    missing = "links => links.filter(a => !document.getElementById(a.hash.slice(1))).length"
    assert page.locator("a").evaluate_all(missing) == 0
    for link in links.all():
        link.press("Enter")
        target = page.locator(f'[id="{link.get_attribute("href")[1:]}"]')
        assert page.evaluate(MENU) <= target.bounding_box()["y"] < 700
        assert target.locator("table, img").first.is_visible()


def test_an_evidence_link_shows_the_pair_that_it_names_whatever_was_chosen(page):
    page.locator(".answer").evaluate_all("all => all.forEach(one => one.open = true)")
    finding = page.locator(".answer li", has_text="The closest labels are").first
    finding.locator("a").press("Enter")
    viewer = page.locator("#geometry .panel:visible .margin-viewer")
    viewer.locator("svg").wait_for()
    choose(viewer.locator("select"), 2)
    choose(page.locator("#geometry select").first, 1)
    finding.locator("a").press("Enter")
    pair = viewer.locator("select").input_value()
    assert f"The closest labels are {pair}." in finding.inner_text()
    assert " and ".join(viewer.locator("svg text").all_text_contents()[-2:]) == pair
    assert f"On {viewer.get_attribute('data-name').split('/')[0]}," in finding.inner_text()


def test_the_first_key_press_can_skip_the_menu(page):
    page.goto(page.url.partition("#")[0])
    page.keyboard.press("Tab")
    assert page.locator(".skip:focus").bounding_box()["y"] >= 0
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    assert page.evaluate("!!document.activeElement.closest('.verdicts')")


def test_figures_fit_and_row_names_stay_in_view(page):
    width = page.viewport_size["width"]
    edges = "all => all.map(one => one.getBoundingClientRect().right)"
    assert max(page.locator("img:visible, .verdicts td").evaluate_all(edges)) <= width
    rows = page.locator("#table-geometry .rows")
    rows.evaluate("rows => rows.scrollLeft = 2000")
    name = rows.locator("td.row-name").first
    assert name.is_visible() == (width < 600)
    if name.is_visible():
        assert rows.evaluate("rows => rows.scrollLeft") > 100 and 0 <= name.bounding_box()["x"] < 30
        assert (
            name.inner_text().split(", ")
            == rows.locator("tr").nth(1).locator(".naming").all_text_contents()
        )


def test_every_latex_file_fits_a_paper_down_to_its_last_row(browser, study, tmp_path):
    packed = re.findall(
        r'data-name="([^"]*\.tex)" data-gzip="([^"]*)"', (study.results / "report.html").read_text()
    )
    files = {name: gzip.decompress(base64.b64decode(text)).decode() for name, text in packed}
    assert len(files) == len(packed) > 20
    files |= {str(path): path.read_text() for path in (study.results / "tables").glob("*.tex")}
    too_large, printed = typeset(files, tmp_path)
    assert not too_large
    assert not [name for name, latex in files.items() if not has_last_row(latex, printed[name])]
    for path in (study.results / "tables").glob("*.tex"):
        headings = re.findall(r"\\toprule\n(.*)", latex := path.read_text())
        rows = min(len(pd.read_parquet(path.with_suffix(".parquet"))), 20_000)
        assert latex.count(" \\\\\n") - len(headings) == rows * len(set(headings))


def test_nothing_hides_under_the_menu_or_is_too_small_to_read(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    for link in page.locator("nav a").all():
        link.press("Enter")
        heading = page.locator(f"{link.get_attribute('href')} :is(h1, h2)").first
        assert page.evaluate(MENU) <= heading.bounding_box()["y"] < 800
    page.locator("#run summary").first.focus()
    for _ in range(60):
        page.keyboard.press("Shift+Tab")
        top, height = page.evaluate(
            "(({top, height}) => [top, height])(document.activeElement.getBoundingClientRect())"
        )
        assert top + min(height, 700) > page.evaluate(MENU) + 10
    images = page.locator("img:visible")
    assert images.evaluate_all(
        "all => all.every(i => i.naturalWidth && i.width >= Math.min(i.naturalWidth, 350))"
    )


def test_choosing_a_pair_shows_its_margin_and_the_examples_that_set_it(page, study, results):
    chooser = page.locator("#geometry .chooser")
    options = chooser.locator("select").first.locator("option").all_text_contents()
    several = next(k for k, name in enumerate(options) if not name.startswith("demo-"))
    choose(select := chooser.locator("select").first, several)
    setting = select.input_value().removeprefix("setting-")
    viewer = chooser.locator(".panel:visible .margin-viewer")
    viewer.locator("svg").wait_for()
    choose(viewer.locator("select"), 1)
    task, model, layer = setting.split("/")
    pairs = results["label_distances"].groupby(["task", "model", "layer"])
    pair = pairs.get_group((task, model, int(layer))).iloc[1]
    assert viewer.locator("select").input_value() == f"{pair.label} and {pair.other_label}"
    assert f"margin is {pair.margin:.3g} wide" in viewer.locator("figcaption").inner_text()

    examples = pd.read_parquet(study.results / f"tasks/{task}/examples.parquet")
    train = examples[examples.split == "train"]
    X = np.load(study.results / f"settings/{setting}/vectors.npy")[: len(train)]
    support = DirectProbe().fit(X, train.label).support(pair.label, pair.other_label)
    for label, listed in zip(
        pair[["label", "other_label"]], viewer.locator(".support ol").all(), strict=True
    ):
        heaviest = support[support.label == label].nlargest(1, "weight").row.item()
        assert train.text[heaviest] in listed.locator("li").first.text_content()
    with page.expect_download() as saved:
        choose(viewer.locator("select"), 0)
        viewer.get_by_role("button", name="PDF").press("Enter")
    assert Path(saved.value.path()).read_bytes().startswith(b"%PDF")
    choose(viewer.locator("select"), 1)
    _, picture = download(page, viewer.get_by_role("button", name="SVG"))
    assert {pair.label, pair.other_label} <= set(ElementTree.fromstring(picture).itertext())
    band = viewer.locator("svg > rect").first.bounding_box()
    for ring in viewer.locator("circle[fill=none]").all():
        centre = (box := ring.bounding_box())["x"] + box["width"] / 2
        assert min(abs(centre - band["x"] - edge) for edge in (0, band["width"])) < 1.5


def test_back_keeps_the_selector_and_its_figures_together(page):
    choose(select := page.locator("#geometry select").first, 2)
    page.goto("data:text/html,elsewhere")
    page.go_back()
    assert page.locator("#geometry .panel:visible").get_attribute("id") == select.input_value()


def test_the_explorer_filters_and_searches_the_text_alone(page):
    form, cards = page.locator(".explorer form"), page.locator(".card:visible")
    held = "all => all.map(c => ({...c.dataset, text: c.querySelector('.text').textContent}))"
    every = pd.DataFrame(page.locator(".card").evaluate_all(held))

    def check(expected):
        assert form.locator("output").inner_text().startswith(f"{len(expected)} of these")
        assert cards.evaluate_all(held) == expected.head(10).to_dict("records")

    check(expected := every)
    page.locator(".more").press("Enter")
    assert cards.count() == 20 and page.evaluate("document.activeElement.matches('.card')")
    for name in ("gold", "predicted"):
        choose(select := form.locator(f"[name={name}]"), 2)
        check(every[every[name] == select.input_value()])
        choose(select, 0)
    choose(select := form.locator("[name=setting]"), 2)
    check(expected := every[every.setting == select.input_value()])
    own = expected
    for name in ("gold", "predicted"):
        select = form.locator(f"[name={name}]")
        assert set(select.locator("option").all_text_contents()[1:]) == set(own[name])
        choose(select, 1)
        check(expected := expected[expected[name] == select.input_value()])
    for name in ("setting", "gold", "predicted"):
        choose(form.locator(f"[name={name}]"), 0)
    for words in ("is", "VECTORS", "<script>", "row 1", ""):
        (box := form.locator("input")).press("Control+a")
        box.press("Delete")
        box.press_sequentially(words)
        has_words = [all(w in text.lower() for w in words.lower().split()) for text in every.text]
        check(every[has_words])
    reasons = " ".join(page.locator(".reason").all_text_contents())
    assert not re.search(r"x_cdis|c_dis|x_mhd", reasons) and re.search(
        "should choose|ensemble votes", reasons
    )
    assert "The doubt is" in page.locator("#examples > p").inner_text()


def test_suspects_have_their_own_list(page, results):
    judged = results["suspects"].groupby(["task", "model", "layer"])
    tables = page.locator("[id^=table-suspects-]").all()
    assert tables
    for table in tables:
        words = re.match(
            r"(.*): .* layer (\d+) of (.*),", table.locator("summary").first.inner_text()
        )
        model = words[3].removeprefix("the supplied ")
        expected = judged.get_group((words[1], model, int(words[2]))).text.head(200)
        assert table.locator("td.text").all_text_contents() == expected.tolist()


def test_tables_sort_and_everything_downloads(page, study):
    table = page.locator("#table-geometry")
    for descending in (False, True):
        table.get_by_role("button", name="radius").press("Enter")
        radii = list(map(float, table.locator("td:nth-child(9)").all_text_contents()))
        assert radii == sorted(radii, reverse=descending) and len(set(radii)) > 1
    name, sheet = download(page, table.get_by_role("button", name="TSV"))
    assert sheet == (study.results / "tables" / name).read_text()
    _, latex = download(page, page.locator("#table-accuracy").get_by_role("button", name="LaTeX"))
    assert "(soft" in latex and latex == (study.results / "tables/accuracy.tex").read_text()
    assert latex.count(r"\\") == 1 + page.locator("#table-accuracy tbody tr").count()
    name, picture = download(page, page.locator("#figure-accuracy button").first)
    assert picture == (study.results / "figures" / name).read_text()
    with page.expect_download() as saved:
        page.locator("#figure-accuracy button").last.press("Enter")
    stored = (study.results / "figures" / saved.value.suggested_filename).read_bytes()
    assert Path(saved.value.path()).read_bytes() == stored and stored.startswith(b"%PDF")
    count = page.locator
    names = count("button[data-name]:not(.margin-viewer *)").evaluate_all(
        "all => all.map(one => one.dataset.name)"
    )
    suffixes = Counter(name.rpartition(".")[2] for name in set(map(str.casefold, names)))
    assert suffixes.total() == len(names) and suffixes["pdf"] == count("figure img").count()
    assert suffixes["tsv"] == suffixes["tex"] == count("table").count()
    (summary := count("#table-label_distances > summary")).press("Enter")
    _, sheet = download(page, count("#table-label_distances").get_by_role("button", name="TSV"))
    summary.press("Enter")
    stored = len(pd.read_parquet(study.results / "tables/label_distances.parquet"))
    assert len(pd.read_csv(io.StringIO(sheet), sep="\t")) == min(stored, 20_000)
    assert ("the first 20000" in count("#table-label_distances").text_content()) == (
        stored > 20_000
    )


def test_it_stands_alone(page, study, results):
    assert not page.locator("th[title='']").all_text_contents()
    has_empty_column = """tables => tables.filter(table => [...table.rows[0].cells].some((_, k) =>
        [...table.tBodies[0].rows].every(row => !row.cells[k].textContent))).length"""
    assert page.locator(".table table").evaluate_all(has_empty_column) == 0
    headings = page.locator(".table th").all_text_contents()
    ends = {heading for heading in headings if re.search(r"\b(low|high)$", heading)}
    assert ends <= {"control low", "control high"}  # a range, and no estimate's interval
    assert all(
        why.partition("is empty.")[2].strip() for why in page.locator(".empty").all_text_contents()
    )
    text, terms = page.locator("main").text_content(), page.locator("#terms dt").all_text_contents()
    assert not re.search(r"docs/|\.md\b|>\s*nan\b", text)
    assert {m.name for m in METHODS.values() if f">{m.name}<" in page.content()} <= set(terms)
    cells = set(page.locator("td.number").all_text_contents())
    assert not [cell for cell in cells if "e-" in cell or "nan" in cell]
    on_page = page.locator("[id^=table-]").evaluate_all("all => all.map(one => one.id.slice(6))")
    absent = {name for name, table in results.items() if "/" not in name and len(table)}
    assert absent - set(on_page) <= {"separability_pairs", "moved_pairs"}
    assert (study.results / "report.html").stat().st_size < 15e6


def test_printing_includes_the_findings_and_clips_nothing(page):
    page.locator(".answer").evaluate_all("all => all.forEach(one => one.open = false)")
    size = page.viewport_size
    page.set_viewport_size({"width": 700, "height": 800})
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    clipped = page.locator(":is(.scroll, .card, .explorer ol, pre):visible").evaluate_all(
        "all => all.filter(e => e.scrollHeight > e.clientHeight + 1 || e.scrollWidth > 701).length"
    )
    hidden = page.locator(".answer li:not(:visible)").count()
    page.emulate_media(media="screen")
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    page.set_viewport_size(size)
    assert clipped == hidden == page.locator(".answer[open]").count() == 0
