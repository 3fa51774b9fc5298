"""The findings on further test sets, and the picture of the train-by-test matrix."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.foundation.style import Drawing, finish, heat_map, panels
from metaprobe.learners.probes import all_probes
from metaprobe.report.findings import Finding, Question
from metaprobe.report.methods import method_name
from metaprobe.report.places import by_site, places_of
from metaprobe.report.tables import Tables
from metaprobe.report.verdict_sentences import against_chance_alone

# The methods that are drawn. The first that a task has speaks for it in the findings.
CONTROLS = ["lexical", "characters", "length"]
DRAWN = [probe.method for probe in all_probes()]
DRAWN += ["given", "own_paper", "soft", "logistic_regression", "nearest_hull"]
DRAWN += CONTROLS
SITE = ["task", "model", "site"]
MAX_ROWS = 12  # in one picture


def findings(tables: Tables) -> Iterator[Finding]:
    scores = at_one_layer(tables["test_scores"])
    for (task, *_), rows in scores.groupby(SITE, sort=False):
        first = rows[rows.method == rows.method.iloc[0]].rename(columns={"shared": "seen"})
        if first.validation.isna().all():  # the probes have findings of their own
            for _, row in first[1:].iterrows():
                finding = against_chance_alone(row, Question.CARRIES_OVER, f" on {row.test}")
                yield finding.about(str(task), "table-test-sets", "Fitted on")


def matrices(scores: pd.DataFrame) -> Iterator[Drawing]:
    for site, rows in by_site(at_one_layer(scores)):
        model, layers = site.model_title, [f", {place.layer_title}" for place in places_of(rows)]
        is_control = rows.method.isin(CONTROLS)
        names = rows.method.map(method_name) + pd.Series(layers, rows.index).mask(is_control, "")
        matrix = rows.assign(name=rows.task + ": " + names).pivot_table(
            "unseen_auroc", "name", "test", sort=False
        )
        for number, start in enumerate(range(0, len(matrix), MAX_ROWS), 1):
            part = matrix.iloc[start : start + MAX_ROWS]
            figure, (axes,) = panels(1, size=(5 + 0.6 * part.shape[1], 0.7 + 0.3 * len(part)))
            image = heat_map(axes, part, cmap="RdBu_r", vmin=0, vmax=1, aspect="auto")
            axes.set_yticks(range(len(part)), part.index)
            axes.tick_params(axis="x", rotation=0 if max(map(len, part)) < 10 else 45)
            axes.set(xlabel="tested on", ylabel="trained on", title=model)
            figure.colorbar(image, label="AUROC (chance is 0.5)")
            caption = (
                f"{model} on each test set's unseen examples; “test” is each task's own. The "
                "layers are the best by the probes' validation or, with no probes, the deepest."
            )
            yield finish(figure, f"test-sets-{site.folder}-{number}", caption)


def at_one_layer(scores: pd.DataFrame) -> pd.DataFrame:
    """Each drawn method at one layer, which no test set has had a say in. In the order of DRAWN."""
    if (scores.method == "given").any():
        scores = scores[scores.method != "own_paper"]
    rows = scores[scores.method.isin(DRAWN)]
    # A method with no validation follows the probes where it can, and otherwise takes the deepest.
    is_chosen = rows.best_layer & rows.verdict.notna()
    places = [rows[name] for name in (*SITE, "layer", "head")]
    ranked = rows.assign(follows=is_chosen.groupby(places, dropna=False).transform("any"))
    ranked = ranked.sort_values(["best_layer", "follows", "layer", "head"], ascending=False)
    rows = rows.merge(ranked.drop_duplicates([*SITE, "method"])[[*SITE, "layer", "head", "method"]])
    return rows.sort_values("method", key=lambda m: m.map(DRAWN.index), kind="stable")
