"""Views along margins: the rows that a stage stores, and the form in which the page draws them."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from metaprobe.data.dataset import Dataset
from metaprobe.geometry.cloud import Cloud
from metaprobe.geometry.margins import Margin, support_rows, view_along
from metaprobe.report.wording import counted, excerpt

POINTS, RINGED = 300, 100  # at most, in one view: other points, and those of the support
LISTED = 5  # examples for each label
PAGE_VIEWS = 600  # in the page, shared among its settings. Each has at least its five closest
STEPS = 999  # as in margins.js


def view_rows(dataset: Dataset, cloud: Cloud, margins: Iterable[Margin]) -> list[dict]:
    """For each margin: its labels, a sample of their points, and its heaviest examples."""
    quoted, origins, found = dataset.quoted, dataset.origins, []
    for margin in margins:
        rows, weights = support_rows(cloud, margin)
        order, codes = np.argsort(-weights, kind="stable"), cloud.codes[margin.points[[0, -1]]]
        sides = (order[dataset.codes[rows[order]] == code][:LISTED] for code in codes)
        examples = [
            [
                {"text": excerpt(quoted[row]), "origin": origins[row], "weight": float(weight)}
                for row, weight in zip(rows[own], weights[own], strict=True)
            ]
            for own in sides
        ]
        labels = [dataset.classes[code] for code in codes]
        about = {"labels": labels, "margin": margin.width, "support": len(rows)}
        found.append(about | {"examples": examples} | _points(cloud, margin))
    return found


def _points(cloud: Cloud, margin: Margin) -> dict:
    if not margin.width:
        return {"x": [], "y": [], "side": [], "ringed": [], "is_partial": False}
    view = view_along(cloud, margin)
    order = np.random.default_rng(0).permutation(len(view.plane))
    ringed = view.is_support[order]
    shown = np.concatenate([order[~ringed][:POINTS], order[ringed][:RINGED]])
    columns = *view.plane.T, view.is_second.astype(int), view.is_support.astype(int)
    lists = zip(("x", "y", "side", "ringed"), columns, strict=True)
    return {name: own[shown].tolist() for name, own in lists} | {"is_partial": view.is_partial}


def for_page(views: pd.DataFrame, settings: int) -> list[dict]:
    """The closest pairs of one of so many `settings`, as margins.js reads them."""
    return [_drawn(view) for _, view in views.head(max(5, PAGE_VIEWS // settings)).iterrows()]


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
