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
from metaprobe.foundation.settings import UNNAMED, bare_model, layer_and_head
from metaprobe.report.findings import Brief, Curve, Finding, Question
from metaprobe.report.places import has_heads
from metaprobe.report.wording import layer_list, printable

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
    """One task and model. `carries_over` has a cell for each further test set."""

    task: str
    model: str
    represented: Cell
    layers: str
    curve: Curve | None
    used: Cell
    carries_over: list[Cell]


def verdict_rows(
    findings: Sequence[Finding], subjects: Iterable[tuple[str, str]] | None = None
) -> list[Row]:
    """A row for each task and model among `subjects`, or else for each that has a verdict."""
    briefs = [(n, own, own.brief) for n, own in enumerate(findings) if own.brief]
    if subjects is None:
        subjects = [(own.task, brief.model) for _, own, brief in briefs]

    def entries(question: Question, task: str, model: str) -> list[tuple[int, Brief]]:
        return [
            (number, brief)
            for number, own, brief in briefs
            if (own.question, own.task, brief.model) == (question, task, model)
        ]

    def first(found: list[tuple[int, Brief]]) -> Cell:
        return next((Cell(own.word, own.detail, "", number) for number, own in found), Cell())

    rows = []
    for task, model in dict.fromkeys(subjects):
        represented = entries(Question.REPRESENTED, task, model)
        layers, curve = next(((own.layers, own.curve) for _, own in represented), ("", None))
        used = first(entries(Question.USED, task, bare_model(model)))
        tested = entries(Question.CARRIES_OVER, task, model)
        carried = [Cell(own.word, own.detail, own.test, number) for number, own in tested]
        rows.append(Row(task, model, first(represented), layers, curve, used, carried or [Cell()]))
    return rows


def with_layers(
    brief: Brief, heights: pd.Series, is_best: pd.Series, control: float = 0.0
) -> Brief:
    """`heights` and `is_best` are indexed by layer. Only a yes has best layers.

    The curve of a model's heads shows each layer's highest.
    """
    is_best = is_best & (brief.word == "yes")
    named = layer_list(is_best.index[is_best]) if is_best.any() else ""
    named = named if has_heads(heights.index.to_series()) else named.partition(" ")[2]
    points = pd.DataFrame({"height": heights.clip(-1, 1), "best": is_best}).dropna()
    points = points.groupby(lambda number: layer_and_head(number)[0]).max()
    curve = Curve(points.index.tolist(), points.height.tolist(), points.best.tolist(), control)
    return brief._replace(layers=named, curve=curve if len(points) > 1 else None)


def as_frame(rows: Sequence[Row]) -> pd.DataFrame:
    """In text, with bars for the curve. One analysis in a notebook has no task to name."""
    cells = [
        (
            *(row.task, row.model, str(row.represented), row.layers, _bars(row.curve)),
            *(str(row.used), "; ".join(map(str, row.carries_over))),
        )
        for row in rows
    ]
    table = pd.DataFrame(cells, columns=HEADINGS, dtype=str)
    return table.drop(columns=[name for name in HEADINGS[:2] if set(table[name]) <= {"", UNNAMED}])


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
