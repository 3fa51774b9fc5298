"""The findings on further test sets, and the picture of the train-by-test matrix."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.report.findings import CANNOT_TELL, Finding, Question
from metaprobe.report.methods import method_name
from metaprobe.report.style import Drawing, finish, heat_map, panels
from metaprobe.report.tables import Tables
from metaprobe.report.wording import layer_of
from metaprobe.statistics import side_of_zero

# The methods that are drawn. The first that a task has speaks for it in the findings.
DRAWN = ["linear", "mlp", "given", "soft", "own_paper", "logistic_regression", "nearest_hull"]
DRAWN += ["lexical", "majority"]
MAX_ROWS = 12  # in one picture


def findings(tables: Tables) -> Iterator[Finding]:
    for task, rows in at_one_layer(tables["test_scores"]).groupby("task", sort=False):
        for _, own in rows.groupby("model", sort=False):
            first = own[own.method == own.method.iloc[0]]
            if first.validation.isna().all():  # the probes have findings of their own
                for _, row in first[1:].iterrows():
                    yield _further_test(row, first.iloc[0]).about(
                        task, "table-test-sets", "Fitted on"
                    )
        for row in rows[rows.shared > 0].drop_duplicates("test").itertuples():
            text = (
                f"{row.shared} of the {row.examples} examples of {row.test} have a text or a group "
                "that training has too."
            )
            finding = Finding(Question.CARRIES_OVER, "A test set overlaps with training.", text)
            yield finding.about(task, "table-test-sets")


def _further_test(row: pd.Series, usual: pd.Series) -> Finding:
    text = (
        f"{method_name(row.method)} at {layer_of(row.model, row.layer)} scores "
        f"{row.accuracy:.1f}% on {row.test}, and {usual.accuracy:.1f}% on {usual.test}. "
        f"On {row.test}, the commonest training label gets {row.accuracy - row.over_majority:.1f}%."
    )
    if pd.isna(row.over_majority_low):
        return Finding(Question.CARRIES_OVER, CANNOT_TELL, text)
    text += (
        f" The paired difference is {row.over_majority:+.1f} points (95% interval "
        f"{row.over_majority_low:+.1f} to {row.over_majority_high:+.1f})."
    )
    verdict = {
        1: "Yes, beyond the commonest label.",
        0: "Not clearly beyond the commonest label.",
        -1: "No, the commonest label does better.",
    }[side_of_zero(row.over_majority_low, row.over_majority_high)]
    return Finding(Question.CARRIES_OVER, verdict, text)


def matrices(scores: pd.DataFrame) -> Iterator[Drawing]:
    for model, rows in at_one_layer(scores).groupby("model", sort=False):
        layers = (f", layer {layer}" for layer in rows.layer)
        is_control = rows.method.isin(["lexical", "majority"])
        names = rows.method.map(method_name) + pd.Series(layers, rows.index).mask(is_control, "")
        matrix = rows.assign(name=rows.task + ": " + names).pivot_table(
            "accuracy", "name", "test", sort=False
        )
        for number, start in enumerate(range(0, len(matrix), MAX_ROWS), 1):
            part = matrix.iloc[start : start + MAX_ROWS]
            figure, (axes,) = panels(1, size=(5 + 0.6 * part.shape[1], 0.7 + 0.3 * len(part)))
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


def at_one_layer(scores: pd.DataFrame) -> pd.DataFrame:
    """Each drawn method at one layer, which no test set has had a say in. In the order of DRAWN."""
    if (scores.method == "given").any():
        scores = scores[scores.method != "own_paper"]
    rows = scores[scores.method.isin(DRAWN)]
    # A tie goes to the earlier layer. A method with no validation follows the probes where it can.
    merit = rows.groupby(["task", "model", "layer"]).validation.transform("max")
    merit = rows.validation.fillna(merit)
    ranked = rows.assign(merit=merit, order=rows.layer.where(merit.notna(), -rows.layer))
    ranked = ranked.sort_values(["merit", "order"], ascending=[False, True])
    chosen = ranked.groupby(["task", "model", "method"]).layer.transform("first")
    rows = rows[rows.layer == chosen.reindex(rows.index)]
    return rows.sort_values("method", key=lambda m: m.map(DRAWN.index), kind="stable")
