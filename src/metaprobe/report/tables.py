"""The study's tables, built from each setting's results."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metaprobe.artefacts import Arrays
from metaprobe.experiments.leads import add_leads
from metaprobe.report import published

Tables = dict[str, pd.DataFrame]
PLACE = ["task", "model", "layer"]
BASELINES = ["logistic_regression", "nearest_hull", "nearest_neighbour", "ensemble_mean"]
GROUPS = ("cluster-only", "distance", "merging")


class Key(NamedTuple):
    """A setting. `standard` says that its names mean what they mean in the papers."""

    task: str
    model: str
    layer: int
    standard: bool

    @property
    def place(self) -> dict[str, Any]:
        return dict(zip(PLACE, self, strict=False))

    @property
    def name(self) -> str:
        return f"{self.task}/{self.model}/{self.layer}"

    def look_up(self, figures: Mapping[tuple[str, str], tuple[float, ...]]) -> tuple[float, ...]:
        return figures.get((self.task, self.model), ()) if self.standard else ()


def datasets(infos: Mapping[str, dict], standard: set[str]) -> Tables:
    rows = []
    for task, info in infos.items():
        sizes = {split: info["size"][split] for split in ("train", "test")}
        figures = published.DATASETS.get(task, ()) if task in standard else ()
        theirs = _published(["train", "test", "labels"], figures)
        rows.append(
            {"task": task, "unit": info["unit"], **sizes, "labels": len(info["classes"]), **theirs}
        )
    return {"datasets": pd.DataFrame(rows).convert_dtypes()}


def geometry(results: Mapping[Key, tuple[Arrays, dict]]) -> Tables:
    summaries, pairs = [], []
    for key, (arrays, info) in sorted(results.items()):
        summaries.append({**key.place, **info["summary"]})
        between, classes = arrays["label_distances"], info["classes"]
        ranked = sorted(
            combinations(range(len(classes)), 2), key=lambda pair: np.nan_to_num(between[pair])
        )
        pairs += [
            {
                **key.place,
                "label": classes[one],
                "other_label": classes[other],
                "margin": between[one, other],
                "relative_margin": between[one, other] / info["summary"]["radius"],
            }
            for one, other in ranked
        ]
    return {
        "geometry": _in_percent(pd.DataFrame(summaries)),
        "label_distances": pd.DataFrame(pairs),
    }


def has_margins(geometry: pd.DataFrame) -> pd.Series:
    """Margins leave out the vectors that labels share, so they mislead once those are common."""
    return geometry.conflicting_examples <= 0.01 * geometry.examples


def accuracy(scores: Mapping[Key, pd.DataFrame]) -> Tables:
    methods = {"metaprobe": "own_paper", "robust": "own_robust", "given": "given"}
    return {
        "accuracy": _comparison(scores, methods, published.OWN),
        "distributions": _in_percent(_stack(scores)),
    }


def transfer(scores: Mapping[Key, pd.DataFrame], selection: list[dict]) -> Tables:
    ablations = []
    for key, table in scores.items():
        found = 100 * table.set_index("method").accuracy
        changes = {
            f"without_{group}": found[f"transferred_without-{group}"] - found["transferred_paper"]
            for group in GROUPS
        }
        theirs = _published(list(changes), key.look_up(published.ABLATIONS))
        ablations.append({**key.place, **changes, **theirs})
    methods = {"metaprobe": "transferred_paper", "robust": "transferred_robust"}
    return {
        "transfer": _comparison(scores, methods, published.TRANSFERRED),
        "ablation": pd.DataFrame(ablations),
        "robust_selection": pd.DataFrame(selection, columns=["step", "penalty", "total_variation"]),
    }


def ensemble(members: Mapping[Key, pd.DataFrame]) -> Tables:
    rows = [
        {
            **key.place,
            "members": len(table),
            "accuracy": 100 * table.accuracy.mean(),
            "deviation": 100 * table.accuracy.std(ddof=0),
            "seconds": table.seconds.sum(),
            **_published(["accuracy", "deviation"], key.look_up(published.ENSEMBLES)),
        }
        for key, table in members.items()
    ]
    return {"ensemble": pd.DataFrame(rows), "members": _in_percent(_stack(members))}


def weights(own: Mapping[Key, list[dict]], transferred: list[dict]) -> Tables:
    """Each list holds the records of the paper's variant, then of the robust one."""
    learned = {key.name: records for key, records in own.items()}
    learned |= {"training group": transferred} if transferred else {}
    every = pd.DataFrame(
        {"learned_from": source, "variant": record["variant"], "feature": name, "weight": weight}
        for source, records in learned.items()
        for record in records
        for name, weight in record["weights"].items()
    )
    correlations = []
    for one, other in combinations(own, 2):
        vectors = [pd.Series(own[key][0]["weights"]) for key in (one, other)]
        row = {
            "setting": one.name,
            "other_setting": other.name,
            "correlation": vectors[0].corr(vectors[1]),
        }
        pair = frozenset(key[:2] for key in (one, other) if key.standard)
        correlations.append(row | _published(["correlation"], published.CORRELATIONS.get(pair)))

    shown = every[
        (every.variant == "paper") & ((every.learned_from == "training group") | (not transferred))
    ]
    by_size = shown.iloc[np.argsort(-shown.weight.abs(), kind="stable")]
    largest = by_size.groupby("learned_from").head(10).sort_values("learned_from", kind="stable")
    if transferred and all(key.standard for key in own):
        largest = largest.assign(published_weight=largest.feature.map(published.WEIGHTS))
    columns = None if correlations else ["setting", "other_setting", "correlation"]
    return {
        "weights": every,
        "weight_correlations": pd.DataFrame(correlations, columns=columns),
        "largest_weights": largest.drop(columns="variant"),
    }


def low_data(results: Mapping[Key, pd.DataFrame]) -> Tables:
    table = _in_percent(_stack(results), "difference")
    if not all(key.look_up(published.TRANSFERRED) for key in results):
        return {"low_data": table}
    figures = table.percent.map(published.LOW_DATA).where(table.method == "transferred_paper")
    return {"low_data": table.assign(published_difference=figures)}


def controls(results: Mapping[Key, pd.DataFrame], seed: int) -> Tables:
    table = add_leads(_stack(results), seed)
    # New columns go last, so that a program that reads the first ones by position keeps working.
    order = ["accuracy", "validation", "selectivity", "code_kilobits", "compression", "best_layer"]
    first = [*PLACE, "method", *(c for start in order for c in table if c.startswith(start))]
    table = table[[*first, *table.columns.drop(first)]]
    shares = ("^selectivity", "validation", "^lead", "^over_chance")
    return {"controls": _in_percent(table, *shares)}


def ambiguity(
    scores: list[dict], verdicts: list[dict], audits: list[dict], standard: bool
) -> Tables:
    table = pd.DataFrame(scores)
    keys = zip(table.test, table.model, table.pooling, strict=True)
    figures = pd.Series([published.AMBIGUITY.get(key, np.nan) for key in keys])
    figures = figures.where((table.train == "hvg") & (table.layer == "all") & standard)
    if figures.notna().any():
        table["published_accuracy"] = figures
    away = table[table.train != table.test]
    groups = ["model", "pooling", "layer", "train"]
    means = away.groupby(groups, sort=False).accuracy.mean().rename("mean_accuracy").to_frame()
    # The paper's mean leaves out AmbiEnt, which it did not use.
    paper_domains = away[(away.train == "hvg") & away.test.isin(["coco", "lava", "curated"])]
    if len(paper_domains):
        means["mean_on_paper_domains"] = paper_domains.groupby(groups).accuracy.mean()
    return {
        "ambiguity_verdicts": pd.DataFrame(verdicts),
        "ambiguity_scores": table,
        "ambiguity_transfer": means.reset_index(),
        "ambiguity_audit": pd.DataFrame(audits),
    }


def _comparison(
    scores: Mapping[Key, pd.DataFrame], methods: dict[str, str], figures: Mapping
) -> pd.DataFrame:
    """A row for each setting, and a column of accuracy for each method and baseline."""
    columns = methods | {name: name for name in BASELINES}
    rows = []
    for key, table in scores.items():
        found = 100 * table.set_index("method").accuracy
        row = {column: found[method] for column, method in columns.items() if method in found}
        if theirs := key.look_up(figures):
            absolute = (theirs[0], theirs[0] + theirs[1], theirs[0] + theirs[2])
            row |= _published(["metaprobe", "linear", "nearest"], absolute)
        rows.append({**key.place, **row})
    return pd.DataFrame(rows)


def _published(names: list[str], figures: Any) -> dict[str, float]:
    values = [] if figures is None else np.atleast_1d(figures).tolist()
    return {f"published_{name}": value for name, value in zip(names, values, strict=False)}


def _stack(tables: Mapping[Key, pd.DataFrame]) -> pd.DataFrame:
    joined = pd.concat(
        [table.assign(**key.place) for key, table in tables.items()], ignore_index=True
    )
    return joined[[*PLACE, *joined.columns.drop(PLACE)]]


def _in_percent(table: pd.DataFrame, *others: str) -> pd.DataFrame:
    shares = table.filter(regex="|".join(["accuracy", *others]))
    return table.assign(**(100 * shares))
