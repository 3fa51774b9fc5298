"""Tables for a paper: their cells, and their width once TeX has set them."""

import re

import numpy as np
import pandas as pd

from metaprobe.report.columns import shown_columns
from metaprobe.report.latex import to_latex
from metaprobe.report.terms import Terms
from tests.studies import HOSTILE
from tests.tex import has_last_row, typeset

TERMS = Terms.of("metaprobe.report", "metaprobe.analyses.controls")


def cells(**columns):
    return {own.key: own.cells for own in shown_columns(pd.DataFrame(columns), "table", TERMS)}


def test_an_estimate_and_its_interval_share_a_cell_and_a_column_has_even_decimals():
    found = cells(
        lead=[0.25, 8.9e-16, np.nan],
        lead_low=[-0.0002, -0.5, np.nan],
        lead_high=[0.5, 0.5, np.nan],
        accuracy=[100.0, 7.25, 50.04],
        p_value=[3e-20, 0.03, np.nan],
        margin=[0.0, 0.001, 5.0],
        unmeasured=np.nan,
    )
    assert found == {
        "lead": ["0.250 [−0.000, 0.500]", "0.000 [−0.500, 0.500]", ""],
        "accuracy": ["100.0", "7.2", "50.0"],
        "p_value": ["<0.001", "0.030", ""],
        "margin": ["0.00", "<0.01", "5.00"],
    }


def test_a_paper_gets_a_few_columns_and_true_minus_signs():
    table = pd.DataFrame({"task": "t", "layer": [1, 2], "selectivity": [-1.5, 2], "seen": 3})
    lines = to_latex(table, "controls", "A caption.", TERMS).splitlines()
    assert {r"layer & selectivity \\", r"1 & $-$1.50 \\", "% In every row, task is t."} <= set(
        lines
    )


def test_awkward_tables_fit_and_users_text_stays_text(tmp_path, random):
    texts = [*HOSTILE, "[x] --a ''b'' `c` \"d\" ~^|{}", "é “quoted” … ‖"]
    long = {
        name: ["W" * 90, "some-org/a-very-long-name " * 9] for name in ("task", "model", "label")
    }
    wide = pd.DataFrame(random.normal(size=(2, 30))).add_prefix("a long heading ")
    tables = {
        "texts": pd.DataFrame({"label": texts}),
        "wide": wide.assign(**long),
        "tall": pd.DataFrame({"label": range(1000), "score": 0.5}),
        "empty": pd.DataFrame(columns=["where", "kind"]),
    }
    files = {name: to_latex(table, name, "100%\nof it", TERMS) for name, table in tables.items()}
    too_wide, printed = typeset(files | {"rule": r"\noindent\rule{6.6in}{1pt}"}, tmp_path)
    assert too_wide == ["rule"]
    assert len(set(re.findall(r"-?\d\.\d\d", printed["wide"].replace("−", "-")))) > 45
    assert {"<script>alert(1)</script>", "PRP$", "=1+1", "--a"} <= set(printed["texts"].split())
    assert re.findall(r"(\d+) 0.500", printed["tall"]) == list(map(str, range(1000)))
    assert all(has_last_row(files[name], printed[name]) for name in tables)


def test_rows_of_wrapped_text_stay_on_the_page_and_a_lost_row_is_noticed(tmp_path):
    table = pd.DataFrame({"label": range(60), "text": "a long sentence that wraps " * 7})
    latex = to_latex(table.assign(detail=table.text), "long", "", TERMS)
    unbroken = re.sub(r"\\bottomrule.*?\\midrule", "", latex, flags=re.DOTALL)
    too_large, printed = typeset({"parts": latex, "unbroken": unbroken}, tmp_path)
    assert too_large == ["unbroken"] and has_last_row(latex, printed["parts"])
    assert not has_last_row(unbroken, printed["unbroken"])


def test_a_comparison_names_its_models_and_leads_with_its_measure():
    table = pd.DataFrame({"model": "a", "layer": [5.0, 1.0], "other_model": "b", "comparisons": 2})
    table = table.assign(verdict="higher", auroc_difference=0.002, difference=0.1)
    latex = to_latex(table, "controls_differences", "", TERMS)
    assert r"a & 5 & b & 0.100 & higher \\" in latex.splitlines()
    assert "nothing to compare" in to_latex(table[:0], "controls_differences", "", TERMS)


def test_any_character_can_be_set(tmp_path):
    """Control characters, every script that LaTeX knows, and some that it does not."""
    codes = [*range(0x500), *range(0x1E00, 0x2200), 0x3008, 0x597D, 0xFB01, 0xFEFF, 0x1F600]
    rows = ["".join(map(chr, codes[start : start + 40])) for start in range(0, len(codes), 40)]
    table = pd.DataFrame({"text": ["Shopping list:\napple", "a\ttab", *rows], "two\nlines": "x"})
    latex = to_latex(table, "texts", "A caption.", TERMS)
    assert "好" in latex and "😀" in latex
    too_wide, printed = typeset({"texts": latex}, tmp_path)
    assert not too_wide and all(
        own in printed["texts"] for own in ("Shopping list: apple", "a tab")
    )
