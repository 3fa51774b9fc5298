"""A continuous target's predictions against its true values."""

import pandas as pd
from matplotlib.figure import Figure

from metaprobe.analyses.controls.measures import SCORE
from metaprobe.analyses.controls.values.measures import TRUTH
from metaprobe.foundation.style import COLOURS, panels, shorten

MAX_COLUMNS, MAX_POINTS = 8, 1000


def predictions(scores: pd.DataFrame, title: str) -> Figure:
    """`scores` are those of one method on one test set."""
    names = [name.removeprefix(TRUTH) for name in scores.columns if name.startswith(TRUTH)]
    shown = scores.sample(min(len(scores), MAX_POINTS), random_state=0)
    figure, axes = panels(min(len(names), MAX_COLUMNS), size=(2.9, 2.7))
    for panel, name in zip(axes, names, strict=False):
        truth, predicted = shown[TRUTH + name], shown[SCORE + name]
        panel.scatter(truth, predicted, s=6, color=COLOURS[0], alpha=0.4, lw=0)
        panel.axline((truth.mean(), truth.mean()), slope=1, color="#555555", lw=0.8)
        panel.set(xlabel=f"true {shorten(name)}", ylabel=f"predicted {shorten(name)}")
    figure.suptitle(title, size=9.5)
    return figure
