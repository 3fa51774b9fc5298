"""A table as the page shows it: in the reader's words, with its columns defined and its files."""

import base64
import gzip
from collections.abc import Collection
from typing import NamedTuple

import pandas as pd

from metaprobe.report.formats import heading, is_numeric, shown_cells, to_latex, to_tsv
from metaprobe.report.methods import METHODS, method_name
from metaprobe.report.terms import Terms

MAX_SHOWN = 200  # rows in the page
MAX_SAVED = 20_000  # rows in its downloads, so that the page stays small enough to send
METHOD_COLUMNS = ("method", "control", "best_control", "best_baseline")
TEXT_COLUMNS = ("text", "where", "detail", "meaning", "no_selectivity")


class Column(NamedTuple):
    heading: str
    meaning: str | None
    style: str  # its cells' class in report.css


class PageTable(NamedTuple):
    """`files` has each download by its suffix, compressed with gzip and in base 64."""

    columns: list[Column]
    rows: list[list[str]]
    length: int
    saved: int
    files: dict[str, str]
    methods: set[str]


def page_table(
    table: pd.DataFrame, name: str, caption: str, terms: Terms, verbatim: Collection[str] = ()
) -> PageTable:
    """`verbatim` lists the columns that have a user's names. The TSV keeps the stored keys."""
    saved, columns = table.head(MAX_SAVED), []
    methods: set[str] = set()
    for key in table.columns:
        style = "number" if is_numeric(table[key]) else "text" if key in TEXT_COLUMNS else ""
        if key in verbatim:
            columns.append(Column(key, None, style))
            continue
        method = terms.method(name, key)
        title = METHODS[method].name if method else heading(key)
        columns.append(Column(title, terms.meaning(name, key), style))
        methods |= set(table[key]) if key in METHOD_COLUMNS else {method or key}
    named = saved.assign(**saved.filter(METHOD_COLUMNS).map(method_name))
    latex = to_latex(named, caption, [column.heading for column in columns])
    files = {"tsv": _packed(to_tsv(saved)), "tex": _packed(latex)}
    rows = shown_cells(named.head(MAX_SHOWN))
    return PageTable(columns, rows, len(table), len(saved), files, methods & METHODS.keys())


def _packed(text: str) -> str:
    return base64.b64encode(gzip.compress(text.encode(), mtime=0)).decode()
