"""Stored views along margins, in the form in which the page draws them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from metaprobe.foundation.style import Drawing, pdf_of
from metaprobe.geometry.margin_view import MarginView
from metaprobe.learners.margin_figures import margin_view
from metaprobe.report.page_tables import packed
from metaprobe.report.wording import counted

POINTS, RINGED = 300, 100  # at most, in one view: other points, and those of the support
PAGE_VIEWS = 600  # in the page, shared among its settings. Each has at least its five closest
PAGE_PDFS = 20  # of those views, which take a tenth of a second each. A setting has at least one
STEPS = 999  # as in margins.js


def for_page(views: pd.DataFrame, settings: int) -> list[dict]:
    """The closest pairs of one of so many `settings`, as margins.js reads them."""
    shown = [view for _, view in views.head(max(5, PAGE_VIEWS // settings)).iterrows()]
    as_pdf = max(1, PAGE_PDFS // settings)
    return [
        _drawn(view) | {"pdf": _pdf(view) if view.margin and rank < as_pdf else None}
        for rank, view in enumerate(shown)
    ]


def _pdf(view: pd.Series) -> str:
    """A PDF of this margin, as `DirectProbe.plot` draws it, packed for a button."""
    is_second, is_support = (np.asarray(view[name], bool) for name in ("side", "ringed"))
    seen = MarginView(np.column_stack([view.x, view.y]), is_second, is_support, view.margin)
    return packed(pdf_of(margin_view(seen, view.labels, view.support)))


def _drawn(view: pd.Series) -> dict:
    examples = [[e | {"weight": f"{e['weight']:.2g}"} for e in side] for side in view.examples]
    found = {"labels": list(view.labels), "margin": view.margin, "examples": examples}
    support = counted(view.support, "training example")
    if not view.margin:
        about = f"These labels overlap, so there is no margin to draw. {support} show the overlap."
        return found | {"about": about}
    about = (
        f"The shaded margin is {view.margin:.3g} wide, and is set by {support}, which are ringed."
    )
    if view.is_partial:
        about += (
            " Some examples lie past it, because the labels overlap. It is the margin of their two "
            "closest clusters, without any vector that has several labels."
        )
    if (view.ringed == 0).sum() == POINTS or view.ringed.sum() == RINGED:
        about += f" A sample of {len(view.x)} examples is drawn."
    steps = {axis: np.rint(STEPS * _unit(view[axis])).astype(int).tolist() for axis in "xy"}
    marks = {name: view[name].tolist() for name in ("side", "ringed")}
    return found | steps | marks | {"about": about, "range": [view.x.min(), view.x.max()]}


def _unit(values: np.ndarray) -> np.ndarray:
    return (values - values.min()) / (np.ptp(values) or 1)


class Panel(NamedTuple):
    """What the page shows of one setting."""

    id: str
    name: str
    drawings: list[Drawing]
    views: list[dict]
    pairs: int
