"""How the result of an analysis prints, in a terminal and in a notebook."""

from html import escape
from textwrap import fill

import pandas as pd

from metaprobe.report.findings import Finding
from metaprobe.report.markup import verdict_table
from metaprobe.report.overview import as_text, verdict_rows


class NotebookResult:
    """Shows its verdicts, its findings, its notes, and the main columns of its table."""

    table: pd.DataFrame
    notes: tuple[str, ...]
    _found: tuple[Finding, ...]

    @property
    def findings(self) -> tuple[str, ...]:
        return tuple(f"{finding.verdict} {finding.sentences}" for finding in self._found)

    def _overview(self) -> pd.DataFrame:
        raise NotImplementedError

    def _shown(self) -> pd.DataFrame:
        """pandas prints a missing whole number as <NA>, whatever `na_rep` is."""
        table = self._overview().round(3)
        return table.assign(**table.select_dtypes("Int64").astype("string").fillna(""))

    def _paragraphs(self) -> list[str]:
        return [*self.findings, *(f"Note: {note}" for note in self.notes)]

    def __repr__(self) -> str:
        table = self._shown().to_string(index=False, max_rows=80, na_rep="")
        paragraphs = (fill(text, 100) for text in self._paragraphs())
        return "\n\n".join([as_text(verdict_rows(self._found)), *paragraphs, table])

    def _repr_html_(self) -> str:
        table = self._shown().to_html(index=False, max_rows=80, na_rep="", border=0)
        paragraphs = "".join(f"<p>{escape(text)}</p>" for text in self._paragraphs())
        return verdict_table(verdict_rows(self._found)) + paragraphs + table
