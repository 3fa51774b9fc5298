"""In a browser, the report of heads, MLPs, patching, a continuous target and many labels."""

import pytest

from metaprobe.pipeline.stages.reporting import closing_summary
from tests.report import test_page as common

pytestmark = pytest.mark.slow

# The fixtures, and the tests that any report must pass.
results, window, page = common.results, common.window, common.page
test_figures_fit = common.test_nothing_hides_under_the_menu_or_is_too_small_to_read
test_links = common.test_a_verdict_leads_to_its_sentences_and_they_to_the_evidence
test_latex = common.test_every_latex_file_fits_a_paper_down_to_its_last_row
test_printing = common.test_printing_includes_the_findings_and_clips_nothing
test_it_stands_alone = common.test_it_stands_alone


@pytest.fixture(scope="module")
def study(browser, tmp_path_factory):
    return common.finished_study("sites", tmp_path_factory.getbasetemp())


def verdicts(page):
    rows = (row.locator("td").all_inner_texts() for row in page.locator(".verdicts tbody tr").all())
    return {(task, model): cells for task, model, *cells in rows}


def test_each_site_has_a_row_and_its_edit_names_the_site_and_the_token(page):
    shown = verdicts(page)
    for task, model in (("letters", "known"), ("pairs", "chat")):
        assert {(task, model + site) for site in ("", " (MLP)", " (heads)")} <= set(shown)
    assert "of the residual stream, on the last token" in shown["letters", "known"][3]
    edits = page.locator("#table-edits-letters-known")
    headings = edits.locator("th").all_text_contents()[1:]
    assert headings[:7] == ["model", "site", "layer", "head", "position", "edit", "specific shift"]
    assert all(
        cell.isdecimal() or not cell
        for cell in edits.locator("td:nth-child(4)").all_text_contents()
    )
    for name in ("controls-letters-known+heads", "controls-letters-known+mlp"):
        assert page.locator(f"[id='figure-{name}'] img").is_visible()
    assert page.locator("#patching img").count()


def test_numbers_are_judged_by_their_own_measure_and_many_labels_are_listed(page, results):
    row = results["controls_verdicts"].query("task == 'sizes' and model == 'chat'").iloc[0]
    assert f"{row.spearman:.2f}" in verdicts(page)["sizes", "chat"][0]
    assert page.locator("#figure-predictions-sizes-chat img").is_visible()
    page.get_by_role("link", name="each of the 40 labels").press("Enter")
    assert page.locator("#table-label_examples tr", has_text="topic ").count() == 40


def test_a_comparison_of_models_is_in_view_in_the_terminal_and_in_one_figure(page, study):
    page.goto(page.url.partition("#")[0])
    finding = page.locator(".answer li:visible", has_text="On sizes").first
    verdict, sentences = finding.locator("strong").inner_text(), finding.inner_text()
    assert f"sizes, chat and encoder: {verdict}" in closing_summary(str(study.results))
    assert "at its best" in sentences.partition("On sizes")[2].split(":")[0]
    drawn = (study.results / "figures/models-sizes.svg").read_text()
    assert ">chat<" in drawn and ">encoder<" in drawn
