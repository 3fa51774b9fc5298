"""The table of verdicts, which opens the page, the terminal's summary and a notebook's result."""

import sys
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from textwrap import wrap
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from metaprobe.foundation.artefacts import PathLike, load_record
from metaprobe.foundation.places import READY, UNNAMED, Place, SiteKind
from metaprobe.report.findings import Brief, Curve, Finding, Question
from metaprobe.report.places import places_of
from metaprobe.report.wording import layer_list, place_list, printable

HEADINGS = ("task", "model", "represented?", "best layers", "by layer", "used?", "carries over?")
WRAPPED = {"represented?": 24, "best layers": 14, "used?": 26, "carries over?": 26}  # characters
BARS = "▁▂▃▄▅▆▇█"


class Cell(NamedTuple):
    """A verdict. `finding` is the number of the finding that it sums up, if there is one."""

    word: str = "not tested"
    detail: str = ""
    test: str = ""
    finding: int | None = None

    def __str__(self) -> str:
        return (f"{self.test}: " if self.test else "") + self.word + self.detail


class Row(NamedTuple):
    """One task, model and site. `carries_over` has a cell for each further test set."""

    task: str
    model: str
    represented: Cell
    layers: str
    curve: Curve | None
    used: Cell
    carries_over: list[Cell]
    site: SiteKind = "residual"

    @property
    def model_title(self) -> str:
        return Place(self.model, self.site).model_title


def verdict_rows(
    findings: Sequence[Finding], subjects: Iterable[tuple[str, Place]] | None = None
) -> list[Row]:
    """A row for each task and site among `subjects`, or else for each that has a verdict."""
    briefs = [(n, finding, finding.brief) for n, finding in enumerate(findings) if finding.brief]
    if subjects is None:
        subjects = [(finding.task, brief.site) for _, finding, brief in briefs]

    def entries(question: Question, task: str, site: Place) -> list[tuple[int, Brief]]:
        return [
            (number, brief)
            for number, finding, brief in briefs
            if (finding.question, finding.task, brief.site) == (question, task, site)
        ]

    def first(found: list[tuple[int, Brief]]) -> Cell:
        return next((Cell(brief.word, brief.detail, "", number) for number, brief in found), Cell())

    rows = []
    for task, site in dict.fromkeys(subjects):
        represented = entries(Question.REPRESENTED, task, site)
        layers, curve = next(((brief.layers, brief.curve) for _, brief in represented), ("", None))
        used = first(entries(Question.USED, task, site))
        tested = entries(Question.CARRIES_OVER, task, site)
        carried = [Cell(brief.word, brief.detail, brief.test, number) for number, brief in tested]
        cells = first(represented), layers, curve, used, carried or [Cell()]
        rows.append(Row(task, site.model, *cells, site.site))
    return rows


def with_layers(brief: Brief, rows: pd.DataFrame, heights: pd.Series, control: float = 0) -> Brief:
    """Add the best layers, those that were tried, and the curve.

    `rows` has one for each layer or head of a site. Only a yes has best layers. The curve of a
    model's heads shows each layer's highest.
    """
    is_best = (rows.tied_with_best | rows.best_layer) & (brief.word == "yes")
    named = place_list(places_of(rows[is_best])) if is_best.any() else ""
    points = pd.DataFrame({"layer": rows.layer, "height": heights.clip(-1, 1), "best": is_best})
    points = points.dropna().groupby("layer").max()
    curve = Curve(points.index.tolist(), points.height.tolist(), points.best.tolist(), control)
    layers = named.partition(" ")[2] if named.startswith("layer") else named
    if brief.site.model != READY or rows.layer.nunique() > 1:
        layers = f"{layers} (tried {layer_list(rows.layer).partition(' ')[2]})".lstrip()
    return brief._replace(layers=layers, curve=curve if len(points) > 1 else None)


def as_frame(rows: Sequence[Row]) -> pd.DataFrame:
    """In text, with bars for the curve. One analysis in a notebook has no task to name."""
    cells = [
        (
            *(row.task, row.model_title, str(row.represented), row.layers, _bars(row.curve)),
            *(str(row.used), "; ".join(map(str, row.carries_over))),
        )
        for row in rows
    ]
    table = pd.DataFrame(cells, columns=HEADINGS, dtype=str)
    unused = [name for name in HEADINGS[:2] if set(table[name]) <= {"", UNNAMED}]
    is_only_used = (row.represented == Cell() and row.used != Cell() for row in rows)
    if rows and all(is_only_used):
        unused += [name for name in HEADINGS[2:] if name != "used?"]
    return table.drop(columns=unused)


def as_text(rows: Sequence[Row]) -> str:
    """A long verdict is wrapped within its column."""
    table = as_frame(rows).map(printable)
    limits = [WRAPPED.get(heading, sys.maxsize) for heading in table.columns]
    lines: list[tuple[str, ...]] = []
    for cells in [table.columns.tolist(), *table.to_numpy().tolist()]:
        lines += zip_longest(*map(wrap, cells, limits), fillvalue="")
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _bars(curve: Curve | None) -> str:
    """The lowest bar is chance or worse, and the highest is a perfect score."""
    if curve is None:
        return ""
    steps = np.rint(np.clip(curve.heights, 0, 1) * (len(BARS) - 1)).astype(int)
    return f"{curve.layers[0]} {''.join(BARS[step] for step in steps)} {curve.layers[-1]}"


def stored_rows(report: PathLike) -> list[Row]:
    """The rows that a study's `report.json` holds."""
    rows = load_record(report, "report")[0].get("verdicts", [])
    return TypeAdapter(list[Row]).validate_python(rows)


def has_verdict(row: Row) -> bool:
    return any(cell.finding is not None for cell in (row.represented, row.used, *row.carries_over))
