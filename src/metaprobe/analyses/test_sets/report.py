"""The findings on further test sets, and the picture of the train-by-test matrix."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.report.style import Drawing, finish, heat_map, panels
from metaprobe.report.tables import Tables

# The methods that are drawn. The first that a task has speaks for it in the findings.
NAMES = {
    "linear": "linear probe",
    "mlp": "MLP probe",
    "given": "MetaProbe",
    "own_paper": "MetaProbe",
    "soft": "MetaProbe with soft weights",
    "logistic_regression": "logistic regression",
    "nearest_hull": "nearest hull",
    "lexical": "words alone",
    "majority": "commonest label",
}
MAX_ROWS = 12  # in one picture


def findings(tables: Tables) -> Iterator[str]:
    for task, rows in _at_one_layer(tables["test_scores"]).groupby("task", sort=False):
        for model, own in rows.groupby("model", sort=False):
            first = own[own.method == own.method.iloc[0]]
            if first.validation.isna().all():  # the probes have findings of their own
                scores = (f"{row.accuracy:.1f}% on {row.test}" for row in first.itertuples())
                yield (
                    f"Fitted on {task} at layer {first.layer.iloc[0]} of {model}, "
                    f"{NAMES[first.method.iloc[0]]} scores {', '.join(scores)}."
                )
        for row in rows[rows.shared > 0].drop_duplicates("test").itertuples():
            yield (
                f"On {task}, {row.shared} of the {row.examples} examples of {row.test} have a text "
                "or a group that training has too."
            )


def matrices(scores: pd.DataFrame) -> Iterator[Drawing]:
    for model, rows in _at_one_layer(scores).groupby("model", sort=False):
        layers = (f", layer {layer}" for layer in rows.layer)
        is_control = rows.method.isin(["lexical", "majority"])
        names = rows.method.map(NAMES) + pd.Series(layers, rows.index).mask(is_control, "")
        matrix = rows.assign(name=rows.task + ": " + names).pivot_table(
            "accuracy", "name", "test", sort=False
        )
        for number, start in enumerate(range(0, len(matrix), MAX_ROWS), 1):
            part = matrix.iloc[start : start + MAX_ROWS]
            figure, (axes,) = panels(1, size=(4.4 + 0.6 * part.shape[1], 0.7 + 0.3 * len(part)))
            image = heat_map(axes, part, vmin=0, vmax=100, aspect="auto")
            axes.set_yticks(range(len(part)), part.index)
            axes.tick_params(axis="x", rotation=0 if max(map(len, part)) < 10 else 45)
            axes.set(xlabel="tested on", ylabel="trained on")
            figure.colorbar(image, label="accuracy (%)")
            caption = (
                f"{model} on each test set; “test” is each task's own. The layers are the best by "
                "the probes' validation or, with no probes, the deepest."
            )
            yield finish(figure, f"test-sets-{model}-{number}", caption)


def _at_one_layer(scores: pd.DataFrame) -> pd.DataFrame:
    """Each drawn method at one layer, which no test set has had a say in. In the order of NAMES."""
    if (scores.method == "given").any():
        scores = scores[scores.method != "own_paper"]
    rows = scores[scores.method.isin(NAMES)]
    # A tie goes to the earlier layer. A method with no validation follows the probes where it can.
    merit = rows.groupby(["task", "model", "layer"]).validation.transform("max")
    merit = rows.validation.fillna(merit)
    ranked = rows.assign(merit=merit, order=rows.layer.where(merit.notna(), -rows.layer))
    ranked = ranked.sort_values(["merit", "order"], ascending=[False, True])
    chosen = ranked.groupby(["task", "model", "method"]).layer.transform("first")
    rows = rows[rows.layer == chosen.reindex(rows.index)]
    return rows.sort_values("method", key=lambda m: m.map(list(NAMES).index), kind="stable")
