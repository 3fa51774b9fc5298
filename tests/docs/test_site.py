"""The manual as a whole: its links, and the site that is built from it."""

import inspect
import re
import subprocess
import sys

import pytest

import metaprobe
from tests.studies import ROOT


def test_links_in_the_docs_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("*/README.md"), *ROOT.glob("docs/**/*.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (file or page.name)
            assert target.exists(), f"{page}: {file}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in anchors, f"{page}: {file}#{anchor}"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", str(folder)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0 and "warning" not in done.stderr.lower(), done.stderr
    return folder


def test_the_site_has_the_reference_and_the_guides_link_to_it(site):
    described = set(
        re.findall(r'id="metaprobe\.[\w.]*?\.([A-Z]\w+\.\w+|\w+)"', (site / "api.html").read_text())
    )
    assert described >= {*metaprobe.__all__, "ProbedLayers.probe", "MetaProbe.save"}
    assert "threshold_fpr" in (site / "tables.html").read_text()
    assert (site / "index.html").read_text().count("savefig") == 7
    for guide, name in {
        "probes": "probe_layers",
        "patching": "patch",
        "audit": "suspect_labels",
    }.items():
        assert re.search(rf'href="api.html#[\w.]+\.{name}"', (site / f"{guide}.html").read_text())


def test_the_reference_has_true_defaults_and_plain_attributes(site, browser):
    page = browser.new_page()
    page.goto((site / "api.html").as_uri())

    def entries(name):
        return page.locator(
            f".doc-object:has(> [id$='.{name}']) > .doc-contents > table .field-body > ul > li"
        )

    for name in filter(str.islower, metaprobe.__all__):
        shown = dict(
            re.findall(
                r"^(\w+) .*default: (.*)\) –", "\n".join(entries(name).all_inner_texts()), re.M
            )
        )
        parameters = inspect.signature(getattr(metaprobe, name)).parameters.values()
        for parameter in parameters:
            if isinstance(parameter.default, bool | str | None):
                assert shown[parameter.name].strip() == repr(parameter.default), name
    assert "_found" not in page.locator("[role=main]").inner_text()
    assert entries("Patched").first.inner_text().startswith("table (DataFrame) –")


def test_search_works_from_a_folder_and_its_box_stays_in_view(site, browser):
    page = browser.new_page(viewport={"width": 1280, "height": 600})
    page.goto((site / "architecture.html").as_uri())  # the last page of the menu
    box, name = page.locator("[role=search] input"), page.locator(".wy-side-nav-search > a")
    assert name.inner_text().strip() == "metaprobe"
    assert all(0 <= part.bounding_box()["y"] < 150 for part in (box, name))
    box.fill("activation patching")
    box.press("Enter")
    page.locator("#mkdocs-search-results a").first.click()
    assert page.url.startswith("file:") and "patch" in page.url
    page.goto((site / "search.html").as_uri() + "?q=xylophone:<b>")
    page.get_by_text("No results found").wait_for()
