"""The figures of one task's separability, for the notebook and the report."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from metaprobe.foundation.places import PLACE_COLUMNS
from metaprobe.foundation.style import (
    band,
    heat_map,
    legend,
    look,
    mark_points,
    panels,
    shorten,
    side_by_side,
)
from metaprobe.report.comparison_sentences import clear_leads
from metaprobe.report.head_maps import head_maps
from metaprobe.report.labels import MAX_LABELS
from metaprobe.report.methods import METHODS
from metaprobe.report.places import by_site, has_heads, place_of, places_of


def by_layer(table: pd.DataFrame, differences: pd.DataFrame) -> Figure:
    """The score and the margin ratio, with a curve for each model; or a map of the heads."""
    if has_heads(table):
        return head_maps(table, "score", "separability score")
    has_ratio, leads = table.margin_ratio.notna().any(), clear_leads(differences)
    figure, axes = panels(1 + has_ratio, size=(3.3, 2.5), sharex=True)
    table = table.rename(columns={"low": "score_low", "high": "score_high"})
    measures = [("score", "separability score", 0), ("margin_ratio", "margin ratio", 1)]
    sites = list(by_site(table))
    for panel, (measure, title, chance) in zip(axes, measures, strict=False):
        shifts = side_by_side(panel, table.layer, len(sites))
        for index, (site, rows) in enumerate(sites):
            rows = rows.sort_values("layer")
            band(
                panel,
                rows.layer + shifts[index],
                rows,
                measure,
                gid=site.model_title,
                **look(index),
            )
            ahead = rows[[place in leads and measure == "score" for place in places_of(rows)]]
            ahead = ahead[ahead.score > 0]  # what is below chance is ahead of nothing
            mark_points(panel, ahead.layer + shifts[index], ahead.score, "clearly ahead")
        panel.axhline(chance, lw=1, **METHODS["chance"].look)
        panel.set(xlabel="layer", ylabel=title)
    legend(figure)
    return figure


def by_pair(pairs: pd.DataFrame) -> Figure:
    """The matrix of pairs for each layer among these rows, on one scale."""
    lowest = pd.unique(pairs.sort_values("score")[["label", "other_label"]].to_numpy().ravel())
    pairs = pairs[pairs[["label", "other_label"]].isin(lowest[:MAX_LABELS]).all(axis=1)]
    labels = list(dict.fromkeys([*pairs.label, *pairs.other_label]))
    layers = [rows for _, rows in pairs.groupby(PLACE_COLUMNS, sort=False, dropna=False)]
    side = max(3.2, 1.6 + 0.3 * min(len(labels), 13), 1.6 + 0.13 * len(labels))
    figure, axes = panels(len(layers), columns=2, size=(side + 0.4, side))
    top = max(0.1, pairs.score.max())
    for panel, rows in zip(axes, layers, strict=True):
        matrix = np.full((len(labels), len(labels)), np.nan)
        one, other = (list(map(labels.index, rows[name])) for name in ("label", "other_label"))
        matrix[one, other] = matrix[other, one] = rows.score
        names = list(map(str, labels))
        image = heat_map(panel, pd.DataFrame(matrix, names, names), vmin=0, vmax=top)
        place = place_of(rows.iloc[0])
        title = f"{shorten(place.model_title)}, {place.layer_title}"
        panel.set(title=title, xlabel="label", ylabel="label")
    figure.colorbar(image, ax=axes, shrink=0.7, label="separability score")
    return figure


def at_best_layers(table: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    return pairs.merge(table.loc[table.best_layer, PLACE_COLUMNS])
