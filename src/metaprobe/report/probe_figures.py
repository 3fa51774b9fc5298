"""Figures of the probes with controls, and of the ambiguity study."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes

from metaprobe.report.formats import heading
from metaprobe.report.style import Drawing, band, finish, heat_map, legend, look, panels

_LEVELS = {"lexical": "--", "tfidf": "--", "surface": "-.", "majority": ":", "chance": ":"}


def controls(table: pd.DataFrame) -> Iterator[Drawing]:
    for (task, model), rows in table.sort_values("layer").groupby(["task", "model"], sort=False):
        extras = [
            name
            for name in ("selectivity", "compression")
            if name in rows and rows[name].notna().any()
        ]
        figure, axes = panels(1 + len(extras), size=(3.3, 2.7), sharex=True)
        for index, (method, line) in enumerate(rows.dropna(subset="validation").groupby("method")):
            style = "--" if "random" in method else "-"
            band(axes[0], line.layer, line, method, index, ls=style)
            for panel, measure in zip(axes[1:], extras, strict=True):
                panel.plot(line.layer, line[measure], ls=style, markersize=3, **look(index))
        _levels(axes[0], rows.groupby("method").accuracy.first())
        if "compression" in extras:
            _levels(axes[-1], rows.groupby("method").compression.first().dropna())
        for panel, title in zip(axes, ["accuracy", *extras], strict=True):
            panel.set(title=title, xlabel="layer")
        legend(figure, 3)
        yield finish(
            figure, f"controls-{task}-{model}", f"{task} with {model}: probes and controls."
        )


def ambiguity(scores: pd.DataFrame, transfer: pd.DataFrame) -> Iterator[Drawing]:
    models, domains = scores.model.unique(), scores.train.unique()
    best = scores[(scores.pooling == "best") & (scores.layer == "best")]
    figure, axes = panels(len(models), size=(2.3 + 0.45 * len(domains), 1.9 + 0.4 * len(domains)))
    for panel, model in zip(axes, models, strict=True):
        matrix = best[best.model == model].pivot(index="train", columns="test", values="accuracy")
        image = heat_map(
            panel, matrix.reindex(index=domains, columns=domains), cmap="RdBu_r", vmin=0, vmax=1
        )
        panel.set(title=model, xlabel="tested on", ylabel="trained on")
    figure.colorbar(image, ax=axes, shrink=0.7, label="accuracy (chance is 0.5)")
    caption = "Transfer between domains, with pooling and layer chosen on validation data."
    yield finish(figure, "ambiguity-transfer", caption)

    layered = scores[scores.layer.str.isdecimal()].astype({"layer": int})
    yield _by_layer(
        layered[layered.train == layered.test], "ambiguity-within", "Within each domain."
    )
    for source, rows in layered[layered.train != layered.test].groupby("train", sort=False):
        yield _by_layer(
            rows, f"ambiguity-from-{source}", f"Trained on {source}, tested on the others."
        )

    means = transfer[transfer.layer.str.isdecimal()].astype({"layer": int})
    if len(means):
        groups = means.groupby(["model", "train"], sort=False)
        figure, axes = panels(len(groups), columns=len(domains), size=(2.1, 1.9), sharey=True)
        for panel, ((model, source), rows) in zip(axes, groups, strict=True):
            for index, (pooling, line) in enumerate(rows.groupby("pooling", sort=False)):
                panel.plot(line.layer, line.mean_accuracy, gid=pooling, markersize=3, **look(index))
            _levels(panel, pd.Series({"chance": 0.5}))
            panel.set(title=f"{model} from {source}", xlabel="layer")
        legend(figure)
        yield finish(figure, "ambiguity-mean-transfer", "Mean accuracy on the other domains.")


def _by_layer(rows: pd.DataFrame, name: str, caption: str) -> Drawing:
    groups = rows.groupby(["model", "test"], sort=False)
    order = sorted(groups, key=lambda group: group[0][0])
    figure, axes = panels(
        len(order),
        columns=rows.test.nunique(),
        size=(max(2.1, 7 / rows.test.nunique()), 2.3),
        sharey=True,
    )
    for panel, ((model, test), own) in zip(axes, order, strict=True):
        for index, (pooling, line) in enumerate(own.groupby("pooling", sort=False)):
            band(panel, line.layer, line, pooling, index)
            if "random_model" in line:
                colour = look(index)["color"]
                label = f"{pooling}, random model"
                panel.plot(
                    line.layer, line.random_model, lw=0.9, ls=(0, (1, 1)), color=colour, gid=label
                )
        _levels(panel, own.iloc[0])
        panel.set(title=f"{model} on {test}", xlabel="layer")
    legend(figure, 5 if rows.test.nunique() > 3 else 3)
    return finish(figure, name, f"{caption} Bands are 95% intervals.")


def _levels(axes: Axes, values: pd.Series) -> None:
    for name, style in _LEVELS.items():
        if name in values:
            axes.axhline(values[name], color="#555555", ls=style, lw=1, gid=heading(name))
