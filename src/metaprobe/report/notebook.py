"""How the result of an analysis prints, in a terminal and in a notebook."""

from collections.abc import Iterable
from html import escape
from textwrap import fill

import pandas as pd

from metaprobe.report.findings import Finding


def as_sentences(findings: Iterable[Finding]) -> tuple[str, ...]:
    return tuple(f"{finding.verdict} {finding.sentences}" for finding in findings)


class Result:
    """Shows its findings, its notes, and the main columns of its table."""

    table: pd.DataFrame
    findings: tuple[str, ...]
    notes: tuple[str, ...]

    def _overview(self) -> pd.DataFrame:
        raise NotImplementedError

    def _paragraphs(self) -> list[str]:
        return [*self.findings, *(f"Note: {note}" for note in self.notes)]

    def __repr__(self) -> str:
        table = self._overview().round(3).to_string(index=False, max_rows=80, na_rep="")
        return "\n\n".join([*(fill(text, 100) for text in self._paragraphs()), table])

    def _repr_html_(self) -> str:
        table = self._overview().round(3).to_html(index=False, max_rows=80, na_rep="", border=0)
        return "".join(f"<p>{escape(text)}</p>" for text in self._paragraphs()) + table
