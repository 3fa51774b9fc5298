"""The findings and figures of the ambiguity probes."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.foundation import style
from metaprobe.foundation.style import Drawing
from metaprobe.report.findings import Finding, Question
from metaprobe.report.methods import levels
from metaprobe.report.tables import Tables
from metaprobe.report.verdict_sentences import headline


def findings(tables: Tables) -> Iterator[Finding]:
    evidence, verdicts = "figure-ambiguity-leads", tables["ambiguity_verdicts"]
    if len(verdicts) > 1:
        best = chosen(tables["ambiguity_scores"])
        within, across = (best.auroc[(best.train == best.test) == same] for same in (True, False))
        elsewhere = f", and {across.mean():.2f} on the others" if len(across) else ""
        text = (
            f"A probe was trained for each model on each source of sentences. Its AUROC averages "
            f"{within.mean():.2f} on the source that it learned from{elsewhere}. Chance is 0.5."
        )
        verdict = f"{verdicts.beats_baseline.sum()} of {len(verdicts)} probes beat their baselines."
        yield Finding(Question.AMBIGUITY, verdict, text, evidence)
    for _, row in verdicts.iterrows():
        yield Finding(Question.AMBIGUITY, headline(row), row.statement, evidence)


def chosen(scores: pd.DataFrame) -> pd.DataFrame:
    """The scores with the pooling and the layer that validation chose."""
    return scores[(scores.pooling == "best") & (scores.layer == "best")]


def leads(verdicts: pd.DataFrame) -> Drawing:
    figure, (axes,) = style.panels(1, size=(6.5, 0.5 + 0.3 * len(verdicts)))
    ends = verdicts.auroc_lead_low, verdicts.auroc_lead_high
    axes.hlines(range(len(verdicts)), *ends, "black", lw=1)
    axes.plot(verdicts.auroc_lead, range(len(verdicts)), "o", color="black", markersize=4)
    axes.axvline(0, color="black", lw=0.8)
    style.label_rows(axes, verdicts.model + " on " + verdicts.domain)
    axes.set_xlabel("lead in AUROC over the best baseline")
    caption = "A probe beats its baselines where the 95% interval of its lead lies wholly above 0."
    return style.finish(figure, "ambiguity-leads", caption)


def figures(scores: pd.DataFrame, transfer: pd.DataFrame) -> Iterator[Drawing]:
    models, domains = scores.model.unique(), scores.train.unique()
    best = chosen(scores)
    figure, axes = style.panels(
        len(models), size=(2.3 + 0.45 * len(domains), 1.9 + 0.4 * len(domains))
    )
    for panel, model in zip(axes, models, strict=True):
        matrix = best[best.model == model].pivot(index="train", columns="test", values="accuracy")
        image = style.heat_map(
            panel, matrix.reindex(index=domains, columns=domains), cmap="RdBu_r", vmin=0, vmax=1
        )
        panel.set(title=model, xlabel="tested on", ylabel="trained on")
    figure.colorbar(image, ax=axes, shrink=0.7, label="accuracy (chance is 0.5)")
    caption = "Transfer between domains, with pooling and layer chosen on validation data."
    yield style.finish(figure, "ambiguity-transfer", caption)

    layered = scores[scores.layer.str.isdecimal()].astype({"layer": int})
    is_within = layered.train == layered.test
    yield _by_layer(layered[is_within], "ambiguity-within", "Within each domain.")
    for source, rows in layered[~is_within].groupby("train", sort=False):
        caption = f"Trained on {source}, tested on the others."
        yield _by_layer(rows, f"ambiguity-from-{source}", caption)

    means = transfer[transfer.layer.str.isdecimal()].astype({"layer": int})
    if len(means):
        groups = means.groupby(["model", "train"], sort=False)
        figure, axes = style.panels(len(groups), columns=len(domains), size=(3.2, 1.9), sharey=True)
        for panel, ((model, source), rows) in zip(axes, groups, strict=True):
            for index, (pooling, line) in enumerate(rows.groupby("pooling", sort=False)):
                panel.plot(
                    line.layer,
                    line.mean_accuracy,
                    gid=f"{pooling} pooling",
                    markersize=3,
                    **style.look(index),
                )
            levels(panel, pd.Series({"chance": 0.5}))
            panel.set(title=f"{model} from {source}", xlabel="layer", ylabel="mean accuracy")
        style.legend(figure)
        yield style.finish(figure, "ambiguity-mean-transfer", "Mean accuracy on the other domains.")


def _by_layer(rows: pd.DataFrame, name: str, caption: str) -> Drawing:
    order = sorted(rows.groupby(["model", "test"], sort=False), key=lambda group: group[0][0])
    columns = rows.test.nunique()
    figure, axes = style.panels(len(order), columns, size=(max(3.2, 6.5 / columns), 2), sharey=True)
    for panel, ((model, test), own) in zip(axes, order, strict=True):
        for index, (pooling, line) in enumerate(own.groupby("pooling", sort=False)):
            style.band(
                panel, line.layer, line, "accuracy", gid=f"{pooling} pooling", **style.look(index)
            )
            if "random_model" in line:
                colour = style.look(index)["color"]
                label = f"{pooling} pooling, untrained model"
                panel.plot(line.layer, line.random_model, lw=0.9, ls=":", color=colour, gid=label)
        levels(panel, own.iloc[0])
        panel.set(title=f"{model} on {test}", xlabel="layer", ylabel="accuracy")
    style.legend(figure, 3)
    return style.finish(figure, name, f"{caption} Bands are 95% intervals.")
