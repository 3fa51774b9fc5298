"""The look that all figures share, and the drawing steps that several of them use."""

import io
import math
import warnings
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's palette, which stays distinct under colour blindness; markers carry the rest.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#333333"]
MARKERS = "os^DvPX*"

PAGE_WIDTH = 6.5  # inches, as of a paper's text. Such a figure is also legible on a phone

STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a label such as PRP$ is text
    "pdf.fonttype": 42,  # TrueType, since publishers refuse the default Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "metaprobe",
}


class Drawing(NamedTuple):
    name: str
    caption: str
    svg: str
    pdf: bytes


def styled() -> AbstractContextManager:
    """Figures that are made inside this block have the shared style."""
    return mpl.rc_context(STYLE)


class StyledFigure(Figure):
    """A figure that keeps the shared style when it is saved, and that a notebook shows."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(stream := io.BytesIO(), format="png", dpi=120)
        return stream.getvalue()


def look(index: int) -> dict[str, Any]:
    """The colour and marker of a model or the like. A method has its own, in report/methods.py."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def panels(
    count: int, columns: int = 4, size: tuple[float, float] = (2.7, 2.3), **shared: Any
) -> tuple[Figure, list[Axes]]:
    columns = min(count, columns, max(1, int(PAGE_WIDTH / size[0] + 0.25)))
    rows = math.ceil(count / columns)
    width = min(max(size[0] * columns, 5), max(size[0], PAGE_WIDTH))
    figure = StyledFigure((width, size[1] * rows + 0.4), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def legend(
    figure: Figure, columns: int = 4, place: Any = "outside upper center", *, whole: bool = False
) -> None:
    """One entry for each `gid` in any panel. (A `label` that starts with `_` would be hidden.)

    Long names are shortened, unless they are to stay `whole`, as our own methods' names are.
    """
    entries = {}
    for artist in (child for axes in figure.axes for child in axes.get_children()):
        if label := artist.get_gid():
            entries[label] = artist
            artist.set_gid("")
    names = list(entries) if whole else list(map(shorten, entries))
    for count in range(columns, 0, -1):  # the most columns that fit
        drawn = figure.legend(list(entries.values()), names, loc=place, ncols=count)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")
            if count == 1 or drawn.get_window_extent().width <= figure.bbox.width:
                return
        drawn.remove()


def heat_map(axes: Axes, matrix: pd.DataFrame, *, cmap: str = "cividis", **limits: Any) -> Any:
    image = axes.imshow(matrix.to_numpy(float), cmap=cmap, interpolation="none", **limits)
    size = 9 if len(matrix) <= 12 else 7
    columns = list(map(shorten, matrix.columns))
    axes.set_xticks(range(len(columns)), columns, rotation=90, size=size)
    axes.set_yticks(range(len(matrix)), list(map(shorten, matrix.index)), size=size)
    largest = np.abs(image.get_clim()).max() or 1
    digits = 0 if largest > 100 else 1 if largest >= 10 else max(2, 1 - int(np.log10(largest) // 1))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    for (row, column), value in np.ndenumerate(matrix.to_numpy(float)):
        if max(matrix.shape) <= 13 and not np.isnan(value):
            light = np.dot(image.cmap(image.norm(value))[:3], [0.3, 0.6, 0.1]) > 0.5
            style: dict[str, Any] = {"color": "black" if light else "white", "size": 7.5}
            axes.text(column, row, _cell(value, digits), ha="center", va="center", **style)
    return image


def _cell(value: float, digits: int) -> str:
    """A margin of 0 means that labels overlap, so a small value is never rounded to 0."""
    is_small = value > 1e-12 and not round(value, digits)
    return f"<{10**-digits:.{digits}f}" if is_small else f"{value:.{digits}f}"


def band(axes: Axes, x: Sequence, rows: pd.DataFrame, measure: str, **line: Any) -> None:
    """A measure with its interval, which for a single point is a bar. `line` has a `color`."""
    axes.plot(x, rows[measure], markersize=3, **line)
    colour, ends = line["color"], (rows[f"{measure}_low"], rows[f"{measure}_high"])
    if rows[measure].count() == 1:
        axes.vlines(x, *ends, color=colour, alpha=0.3, lw=5)
    axes.fill_between(x, *ends, color=colour, alpha=0.15, lw=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def side_by_side(axes: Axes, layers: pd.Series, count: int) -> np.ndarray:
    """A shift for each of `count` lines, so that at a single layer their marks do not overlap."""
    if layers.nunique() > 1:
        return np.zeros(count)
    axes.set_xlim(layers.iloc[0] - 0.5, layers.iloc[0] + 0.5)
    return 0.15 * (np.arange(count) - (count - 1) / 2) * min(1, 5 / count)


def label_rows(axes: Any, names: Collection[str]) -> None:
    """Name each row of a chart, and shade every other one."""
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    for row in range(0, len(names), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f1f3f5", zorder=0, lw=0)


def finish(figure: Figure, name: str, caption: str) -> Drawing:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a browser draws the text, with its own fonts
        figure.savefig(svg := io.StringIO(), format="svg", metadata={"Date": None, "Creator": None})
    figure.set_layout_engine("none")  # it is laid out now
    return Drawing(name.replace("/", "_"), caption, svg.getvalue(), pdf_of(figure))


def pdf_of(figure: Figure) -> bytes:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(pdf := io.BytesIO(), format="pdf", dpi=200, metadata={"CreationDate": None})
    return pdf.getvalue()


def mark_points(axes: Axes, x: Any, y: Any, meaning: str) -> None:
    """Ring some points of a curve. The legend gives their `meaning`."""
    if len(x):
        axes.plot(x, y, "o", ms=7, mfc="none", mec="black", mew=0.7, gid=meaning)


def shorten(label: Any) -> str:
    text = "".join(character if character.isprintable() else " " for character in str(label))
    return text if len(text) <= 34 else f"{text[:21]}…{text[-12:]}"
