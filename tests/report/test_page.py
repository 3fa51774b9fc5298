"""The report in a browser, on a desktop and a phone. Every control is worked by keyboard."""

import io
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from metaprobe import DirectProbe, load_results
from metaprobe.report.methods import METHODS
from tests import pages

SLOW = [pytest.param(name, marks=pytest.mark.slow) for name in ("demo", "large")]
MENU = "document.querySelector('nav').getBoundingClientRect().bottom"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("there is no chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module", params=["tiny", *SLOW])
def study(browser, request, tmp_path_factory):
    if request.param == "tiny":
        return request.getfixturevalue("finished")
    folder = getattr(pages, request.param)(tmp_path_factory.mktemp(request.param))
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


def test_it_opens_with_answers_whose_links_show_the_evidence(page, study):
    assert page.locator("main p").first.inner_text().startswith("This study asks how")
    links = page.locator(".answer a:visible")
    assert links.count() > 5 and page.locator(".answer h2").count() >= 4
    missing = "links => links.filter(a => !document.getElementById(a.hash.slice(1))).length"
    assert page.locator("a").evaluate_all(missing) == 0
    for link in links.all():
        link.press("Enter")
        target = page.locator(f'[id="{link.get_attribute("href")[1:]}"]')
        assert page.evaluate(MENU) <= target.bounding_box()["y"] < 700
        assert target.locator("table, img").first.is_visible()
    first = page.locator(".answer strong").first.inner_text()
    assert first in (study.results / "findings.txt").read_text()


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
    assert images.evaluate_all("all => all.every(i => i.naturalWidth && i.width >= i.naturalWidth)")


def test_choosing_a_pair_shows_its_margin_and_the_examples_that_set_it(page, study, results):
    chooser = page.locator("#geometry .chooser")
    choose(select := chooser.locator("select").first, 1)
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
    for label, listed in zip(pair[3:5], viewer.locator(".support ol").all(), strict=True):
        heaviest = support[support.label == label].nlargest(1, "weight").row.item()
        assert train.text[heaviest] in listed.locator("li").first.text_content()
    _, picture = download(page, viewer.locator(".downloads button"))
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
    for name, index in (("setting", 2), ("gold", 2), ("predicted", 2)):
        choose(select := form.locator(f"[name={name}]"), index)
        check(every[every[name] == select.input_value()])
        expected = expected[expected[name] == select.input_value()]
        choose(select, 0)
    for name in ("setting", "gold", "predicted"):
        choose(form.locator(f"[name={name}]"), 2)
    check(expected)
    for name in ("setting", "gold", "predicted"):
        choose(form.locator(f"[name={name}]"), 0)
    for words in ("is", "VECTORS", "<script>", "row 1", ""):
        (box := form.locator("input")).press("Control+a")
        box.press("Delete")
        box.press_sequentially(words)
        has_words = [all(w in text.lower() for w in words.lower().split()) for text in every.text]
        check(every[has_words])
    reasons = " ".join(page.locator(".reason").all_text_contents())
    assert not re.search(r"x_cdis|c_dis|x_mhd", reasons) and "of classifiers should" in reasons
    assert "The doubt is" in page.locator("#examples > p").inner_text()


def test_suspects_have_their_own_list(page, results):
    judged = results["suspects"].groupby(["task", "model", "layer"])
    tables = page.locator("[id^=table-suspects-]").all()
    assert tables
    for table in tables:
        words = re.match(
            r"(.*): .* layer (\d+) of (.*),", table.locator("summary").first.inner_text()
        )
        expected = judged.get_group((words[1], words[3], int(words[2]))).text.head(200)
        assert table.locator("td.text").all_text_contents() == expected.tolist()


def test_tables_sort_and_everything_downloads(page, study):
    table = page.locator("#table-geometry")
    for descending in (False, True):
        table.get_by_role("button", name="radius").press("Enter")
        radii = list(map(float, table.locator("td:nth-child(8)").all_text_contents()))
        assert radii == sorted(radii, reverse=descending) and len(set(radii)) > 1
    name, sheet = download(page, table.get_by_role("button", name="TSV"))
    assert sheet == (study.results / "tables" / name).read_text()
    _, latex = download(page, page.locator("#table-accuracy").get_by_role("button", name="LaTeX"))
    assert "MetaProbe (soft weights)" in latex and latex.endswith("\\end{tabular}\n")
    assert latex.count(r"\\") == 1 + page.locator("#table-accuracy tbody tr").count()
    name, picture = download(page, page.locator("#figure-accuracy button"))
    assert picture == (study.results / "figures" / name).read_text()
    count = page.locator
    assert count("table").count() * 2 == count("button[data-gzip]").count()
    assert count("figure").count() == count("figure button[data-name$='.svg']").count()
    (summary := count("#table-label_distances > summary")).press("Enter")
    _, sheet = download(page, count("#table-label_distances").get_by_role("button", name="TSV"))
    summary.press("Enter")
    stored = len(pd.read_parquet(study.results / "tables/label_distances.parquet"))
    assert len(pd.read_csv(io.StringIO(sheet), sep="\t")) == min(stored, 20_000)
    assert ("the first 20000" in count("#table-label_distances").text_content()) == (
        stored > 20_000
    )


def test_it_stands_alone(page, study, results):
    undefined = page.locator("details:not(#table-test_matrix) th[title='']").all_text_contents()
    assert not undefined
    text, terms = page.locator("main").text_content(), page.locator("#terms dt").all_text_contents()
    assert not re.search(r"docs/|\.md\b|>\s*nan\b", text)
    assert {m.name for m in METHODS.values() if f">{m.name}<" in page.content()} <= set(terms)
    cells = set(page.locator("td.number").all_text_contents())
    assert not [cell for cell in cells if "e-" in cell or "nan" in cell]
    on_page = page.locator("[id^=table-]").evaluate_all("all => all.map(one => one.id.slice(6))")
    absent = {name for name, table in results.items() if "/" not in name and len(table)}
    assert absent - set(on_page) <= {"separability_pairs", "moved_pairs"}
    assert (study.results / "report.html").stat().st_size < 15e6


def test_printing_clips_nothing(page):
    size = page.viewport_size
    page.set_viewport_size({"width": 700, "height": 800})
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    clipped = page.locator(":is(.scroll, .card, .explorer ol, pre):visible").evaluate_all(
        "all => all.filter(e => e.scrollHeight > e.clientHeight + 1 || e.scrollWidth > 701).length"
    )
    page.emulate_media(media="screen")
    page.set_viewport_size(size)
    assert clipped == 0
