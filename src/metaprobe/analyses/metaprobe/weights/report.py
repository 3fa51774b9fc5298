"""The figures of MetaProbe's weights."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.foundation.style import Drawing, finish, heat_map, panels
from metaprobe.learners.metaprobe.variants import PAPER_FEATURES, ROBUST_FEATURES

FEATURES = pd.DataFrame((PAPER_FEATURES | ROBUST_FEATURES).items(), columns=["feature", "meaning"])


def learned_weights(weights: pd.DataFrame) -> Iterator[Drawing]:
    for variant, rows in weights.groupby("variant"):
        matrix = rows.pivot(index="learned_from", columns="feature", values="weight")
        matrix = matrix.loc[rows.learned_from.unique(), rows.feature.unique()]
        scaled = matrix.div(matrix.abs().max(axis=1), axis=0)
        width = 4 + max(0.14 * matrix.shape[1], 3.5)
        figure, (axes,) = panels(1, size=(width, 1.4 + 0.22 * len(matrix)))
        image = heat_map(axes, scaled, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
        figure.colorbar(image, ax=axes, aspect=10, pad=0.01)
        caption = f"The weights of MetaProbe's {variant} form, each row divided by its largest."
        yield finish(figure, f"weights-{variant}", caption)


def weight_correlations(table: pd.DataFrame) -> Drawing:
    names = list(dict.fromkeys([*table.setting, *table.other_setting]))
    upper = table.pivot(index="setting", columns="other_setting", values="correlation")
    upper = upper.reindex(index=names, columns=names)
    side = 3.2 + 0.28 * len(names)
    figure, (axes,) = panels(1, size=(side + 1, side))
    image = heat_map(axes, upper.fillna(upper.T), cmap="RdBu_r", vmin=-1, vmax=1)
    figure.colorbar(image, ax=axes, shrink=0.6, label="Pearson correlation")
    return finish(figure, "weight-correlations", "How alike the settings' weights are.")
