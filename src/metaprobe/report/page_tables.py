"""A table as the page shows it: in the reader's words, with its columns defined and its files."""

import base64
import gzip
from typing import NamedTuple

import pandas as pd

from metaprobe.report.columns import METHOD_COLUMNS, Column, shown_columns
from metaprobe.report.formats import to_tsv
from metaprobe.report.latex import to_latex
from metaprobe.report.methods import METHODS
from metaprobe.report.terms import Terms

MAX_SHOWN = 200  # rows in the page
MAX_SAVED = 20_000  # rows in its TSV, so that the page stays small enough to send


class PageTable(NamedTuple):
    """`files` has each download by its suffix, `packed`.

    On a narrow page, the columns whose numbers are in `naming` become one, which stays in view.
    """

    columns: list[Column]
    naming: list[int]
    rows: list[tuple[str, ...]]
    length: int
    saved: int
    files: dict[str, str]
    methods: set[str]


def page_table(table: pd.DataFrame, name: str, caption: str, terms: Terms) -> PageTable:
    saved, columns = table.head(MAX_SAVED), shown_columns(table.head(MAX_SHOWN), name, terms)
    naming = [k for k, own in enumerate(columns) if own.names_rows and len(set(own.cells)) > 1]
    methods = {terms.method(name, key) for key in table.columns}
    methods |= set(table.filter(METHOD_COLUMNS).to_numpy().flat)
    texts = {"tsv": to_tsv(saved), "tex": to_latex(table, name, caption, terms)}
    files = {suffix: packed(text.encode()) for suffix, text in texts.items()}
    rows = list(zip(*(column.cells for column in columns), strict=True))
    used = {key for key in METHODS if key in methods}
    return PageTable(columns, naming or [0], rows, len(table), len(saved), files, used)


def packed(content: bytes) -> str:
    """Compressed with gzip, and in base 64."""
    return base64.b64encode(gzip.compress(content, mtime=0)).decode()
