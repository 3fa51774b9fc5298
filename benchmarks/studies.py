"""The figures of docs/results.md and docs/ambiguity.md, from the studies in config/.

A study that has no report under results/ is run first.
"""

from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import LAPTOP, made
from metaprobe import load_results
from metaprobe.report import published

SHORTER = ("directprobe", "truth", "circuits", "places", "geometry")
# The methods whose accuracy is listed, each with the column that has the paper's figure for it.
PUBLISHED = {"logistic_regression": "published_linear", "nearest_hull": "published_nearest"}
MEASURES = ["accuracy", "kl", "total_variation", "agreement", "disagreement_auroc"]


def metaprobe_paper(_: Namespace) -> Iterator[str]:
    tables = load_results(made("report.html", LAPTOP).parent)
    scores = tables["distributions"].set_index(["task", "model"])
    accuracies = scores.pivot(columns="method", values="accuracy")
    for name, weights in (("accuracy", "own"), ("transfer", "transferred")):
        table = tables[name].set_index(["task", "model"])
        table = table.dropna(subset="published_metaprobe").join(accuracies, rsuffix="_again")
        table["published_ensemble"] = [published.ENSEMBLES[key][0] for key in table.index]
        columns = {f"{weights}_paper": "published_metaprobe", f"{weights}_robust": "", "soft": ""}
        if name == "transfer":
            columns = {"own_paper": "", **columns, "transferred_published": ""}
        yield from _rows(table, columns | PUBLISHED | {"ensemble_mean": "published_ensemble"})
        gaps = (table.metaprobe - table.published_metaprobe).abs()
        yield f"from the paper: {gaps.mean():.1f} on average, and {gaps.max():.1f} at most"

    ablation = tables["ablation"].set_index(["task", "model"])
    yield from _rows(ablation, {c: f"published_{c}" for c in ablation if c.startswith("without")})
    transferred = scores.loc[ablation.index]
    yield from _rows(transferred.groupby("method")[MEASURES].mean(), dict.fromkeys(MEASURES, ""), 3)
    pairs = tables["weight_correlations"].dropna()
    yield (
        f"{len(pairs)} pairs correlate by {pairs.correlation.min():.2f} to "
        f"{pairs.correlation.max():.2f}, with a mean of {pairs.correlation.mean():.2f} "
        f"({pairs.published_correlation.mean():.2f})"
    )
    for method, rows in tables["low_data"].groupby("method"):
        yield f"with little data, {method} leads by {rows.difference.round(1).tolist()}"


def ambiguity_paper(_: Namespace) -> Iterator[str]:
    tables = load_results(made("report.html", Path("config/ambiguity.yaml")).parent)
    yield f"sentences: {tables['ambiguity_audit'].set_index('domain').kept.to_dict()}"
    yield from tables["ambiguity_verdicts"].statement
    scores = tables["ambiguity_scores"].query("layer == 'all'")
    within = scores.query("train == test").groupby(["model", "pooling"]).accuracy.mean()
    yield f"within a domain, by pooling: {within.round(3).to_dict()}"
    transferred = scores.dropna(subset="published_accuracy").set_index(["test", "model", "pooling"])
    yield from _rows(transferred, {"accuracy": "published_accuracy"}, 3)


def shorter_studies(_: Namespace) -> Iterator[str]:
    for name in SHORTER:
        yield from made("findings.txt", Path(f"config/{name}.yaml")).read_text().splitlines()


def _rows(table: pd.DataFrame, columns: Mapping[str, str], digits: int = 1) -> Iterable[str]:
    """A table's lines in Markdown. `columns` gives each one's published twin, for its brackets."""

    def cell(row: pd.Series, column: str) -> str:
        bracket = f" ({row[columns[column]]:.{digits}f})" if columns[column] else ""
        return f"{row[column]:.{digits}f}{bracket}"

    yield " | ".join([*table.index.names, *columns])
    for key, row in table.iterrows():
        yield " | ".join([*np.atleast_1d(key), *(cell(row, column) for column in columns)])
