"""The findings and figures of MetaProbe on each setting."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from metaprobe.analyses.metaprobe.explorer import confusable_examples
from metaprobe.analyses.metaprobe.tables import BASELINES
from metaprobe.models.metaprobe.variants import ROBUST_FEATURES
from metaprobe.pipeline.job import Job
from metaprobe.report.formats import heading
from metaprobe.report.style import Drawing, finish, label_rows, legend, look, panels
from metaprobe.report.tables import Tables, setting_names

GLOSSARY = pd.DataFrame(list(ROBUST_FEATURES.items()), columns=["feature", "meaning"])


def findings(tables: Tables) -> Iterator[str]:
    yield from mean_accuracies(tables["accuracy"], "Trained on each setting")
    if "ensemble" in tables:
        mean = tables["distributions"].groupby("method").total_variation.mean()
        yield (
            f"With the soft weights, MetaProbe's distributions differ from the ensemble's votes by "
            f"a total variation of {mean.soft:.3f}. That is "
            f"{mean.own_paper:.3f} with the weights that it learned on each setting, "
            f"{mean.logistic_regression:.3f} for logistic regression and {mean.hull_softmax:.3f} "
            "for a softmax of hull distances."
        )


def mean_accuracies(table: pd.DataFrame, lead: str) -> Iterator[str]:
    mean = table.mean(numeric_only=True)
    if "metaprobe" in mean:
        ours = (
            f"{lead}, MetaProbe averages {mean.metaprobe:.1f}% (robust variant {mean.robust:.1f}%)"
        )
    else:
        weights = "given" if "given" in mean else "soft"
        ours = f"With the {weights} weights, MetaProbe averages {mean.pop(weights):.1f}%"
    others = {
        "soft": "the soft weights",
        "ensemble_mean": "the ensemble's members",
        "logistic_regression": "logistic regression",
        "nearest_hull": "the nearest hull",
    }
    listed = ", ".join(f"{name} {mean[key]:.1f}%" for key, name in others.items() if key in mean)
    yield f"{ours}; {listed}. The commonest label alone gets {mean.majority:.1f}%."


def examples(job: Job) -> list[dict]:
    """The rows of the explorer, the most doubtful first."""
    rows = [
        row
        for setting in job.study.settings("metaprobe")
        for row in confusable_examples(str(setting), job.within(setting).table("explanations"))
    ]
    return sorted(rows, key=lambda row: -row["doubt"])


def comparison(table: pd.DataFrame, name: str, caption: str) -> Drawing:
    """Each method's accuracy, as a row of marks for each setting."""
    methods = ["metaprobe", "robust", "given", *BASELINES, "published_metaprobe", "soft"]
    figure, (axes,) = panels(1, size=(9, 1.1 + 0.38 * len(table)))
    present = [(index, method) for index, method in enumerate(methods) if method in table]
    for position, (index, method) in enumerate(present):
        rows = np.arange(len(table)) + 0.6 * (position + 0.5) / len(present) - 0.3
        axes.plot(table[method], rows, ls="", gid=heading(method), markersize=5.5, **look(index))
    label_rows(axes, setting_names(table))
    axes.set_xlabel("test accuracy (%)")
    legend(figure)
    return finish(figure, name, caption)


def match_to_votes(distributions: pd.DataFrame) -> Drawing:
    rows = distributions.dropna(subset="total_variation")
    rows = rows[~rows.method.str.contains("without")]
    names = list(dict.fromkeys(setting_names(rows)))
    figure, (axes,) = panels(1, size=(9, 1.1 + 0.42 * len(names)))
    methods = rows.groupby("method", sort=False)
    for index, (method, own) in enumerate(methods):
        y = np.array([names.index(name) for name in setting_names(own)])
        y = y + 0.7 * (index + 0.5) / len(methods) - 0.35
        low, high = own.total_variation_low, own.total_variation_high
        axes.hlines(y, low, high, look(index)["color"], lw=1)
        axes.plot(own.total_variation, y, ls="", gid=heading(method), markersize=4.5, **look(index))
    label_rows(axes, names)
    axes.set(xlabel="total variation to the ensemble's votes (lower is closer)", xlim=(0, None))
    legend(figure)
    caption = "How closely each method predicts the label distribution."
    return finish(figure, "distributions", caption)
