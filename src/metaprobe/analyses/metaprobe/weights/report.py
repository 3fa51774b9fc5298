"""The figures of MetaProbe's weights."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.foundation.style import PAGE_WIDTH, Drawing, finish, heat_map, panels
from metaprobe.learners.metaprobe.variants import PAPER_FEATURES, ROBUST_FEATURES

FEATURES = pd.DataFrame((PAPER_FEATURES | ROBUST_FEATURES).items(), columns=["feature", "meaning"])
DRAWN = 12  # features in a figure
TITLES = {
    "c_num": "size of the cluster",
    "c_average": "mean distance within the cluster",
    "c_std": "spread of the distances within it",
    "c_dis_j": "its distance from {cluster}",
    "inside": "the example is inside it",
    "x_dis": "the example's distance from it",
    "x_cdis": "the example's distance from its mean",
    "x_span_j": "distance from it and {cluster} together",
    "x_mergeable": "the example can join it",
    "x_mdis_j": "margin lost to {cluster} by joining",
    "x_mcos_j": "turn of the plane to {cluster}",
    "x_mhd_j": "change of the plane to {cluster}",
    "x_mdis_max": "most margin lost by joining",
    "x_mcos_max": "largest turn of a plane",
    "x_mhd_max": "largest change of a plane",
    "hull_share": "distance to the hull, against a rival's",
    "centroid_share": "distance to the mean, against a rival's",
    "is_nearest": "it has the nearest hull",
    "log_size": "size of the cluster",
    "margin_worst": "worst place across a margin",
    "margin_worst_clipped": "worst place within a margin",
    "margin_mean": "mean place across the margins",
    "margin_loss": "intrusion on the margins",
    "not_mergeable": "the example cannot join it",
    "mdis_worst": "most margin lost by joining",
    "mcos_worst": "largest turn of a plane",
    "mhd_worst": "largest change of a plane",
    "mhd_mean": "mean change of the planes",
}


def in_words(feature: str) -> str:
    """A number at the end of a feature's name is the rank of a second cluster, from 0."""
    stem, _, rank = feature.rpartition("_")
    if rank.isdecimal():
        return TITLES[f"{stem}_j"].format(cluster=f"cluster {int(rank) + 1}")
    return TITLES[feature]


def learned_weights(weights: pd.DataFrame) -> Iterator[Drawing]:
    for variant, rows in weights.groupby("variant"):
        matrix = rows.pivot(index="feature", columns="learned_from", values="weight")
        scaled = (matrix / matrix.abs().max())[rows.learned_from.unique()]
        largest = scaled.loc[scaled.abs().mean(axis=1).nlargest(DRAWN).index]
        size = (max(PAGE_WIDTH, 4.5 + 0.2 * matrix.shape[1]), 1.9 + 0.22 * len(largest))
        figure, (axes,) = panels(1, size=size)
        image = heat_map(axes, largest, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
        axes.set_yticks(range(len(largest)), list(map(in_words, largest.index)), size=8)
        axes.set(xlabel="learned from", ylabel="feature")
        figure.colorbar(image, ax=axes, label="weight, over the largest")
        caption = f"The largest weights of MetaProbe's {variant} form. Cluster 1 is the nearest."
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
