"""The findings of MetaProbe on each setting."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from metaprobe.analyses.metaprobe import COLUMN_METHODS
from metaprobe.analyses.metaprobe import figures as figures
from metaprobe.analyses.metaprobe.explorer import explained_method
from metaprobe.analyses.metaprobe.explorer import explorer as explorer  # for section.html
from metaprobe.foundation.settings import SETTING_COLUMNS
from metaprobe.report.findings import Finding, Question
from metaprobe.report.methods import METHODS
from metaprobe.report.tables import Tables, deepest_layers, setting_of, tasks_of
from metaprobe.report.verdict_sentences import against_chance_alone
from metaprobe.report.wording import counted, layer_of, listing
from metaprobe.statistics.intervals import SETTLED, side_of_zero

RIVAL = METHODS["tuned_logistic_regression"].name
UNCONVERGED = (
    " The soft weights and the tuned regression predict classifiers that are trained until they "
    "fit. This ensemble had a fixed number of epochs, which may be too few: to rule that out, set "
    "ensemble.epochs to converged."
)
COMPARED = ["ensemble_mean", "logistic_regression", "nearest_hull"]


def findings(tables: Tables) -> Iterator[Finding]:
    for _, row in against_chance(tables).iterrows():
        finding = against_chance_alone(row, Question.REPRESENTED)
        yield finding.about(row.task, "table-against-chance")
    if "ensemble" in tables:
        found = _match_to_votes(match_to_votes(tables))
        is_converged = "epochs" in tables["members"]
        yield found if is_converged else found._replace(text=found.text + UNCONVERGED)
    accuracies = tables["accuracy"].rename(columns=COLUMN_METHODS)
    yield mean_accuracies(accuracies, "table-accuracy", lead=explained_method(tables))
    for _, row in deepest_layers(tables["disagreement"]).iterrows():
        yield _disagreement(row, "ensemble" in tables).about(row.task, "table-disagreement")


def against_chance(tables: Tables) -> pd.DataFrame:
    """Logistic regression at each deepest layer, for the tasks that have no better evidence."""
    rows = tables["distributions"].query("method == 'logistic_regression'")
    rows = deepest_layers(rows[~rows.task.isin(tasks_of(tables, "separability", "controls"))])
    rows = rows.merge(tables["disagreement"][[*SETTING_COLUMNS, "examples"]])
    return rows.filter(
        regex="^(task|model|site|layer|method|verdict|reason|unseen_auroc|from_afar|seen|examples)"
    )


def match_to_votes(tables: Tables) -> pd.DataFrame:
    """The weights that `predict` uses, and then the soft ones, against the tuned rival."""
    distributions, shown = (
        tables["distributions"],
        dict.fromkeys([explained_method(tables), "soft"]),
    )
    rows = pd.concat([distributions[distributions.method == method] for method in shown])
    return rows.filter(
        regex="^(task|model|site|layer|method|total_variation$|.*closer_by|agreement_lead)"
    )


def _match_to_votes(table: pd.DataFrame) -> Finding:
    (method, rows), *others = table.groupby("method", sort=False)
    name, settings, counts = METHODS[str(method)].name, counted(len(rows), "setting"), _sides(rows)
    closer, farther = counts["closer"], counts["farther"]
    if counts["mixed"] or (closer and farther):
        cause = "measure" if counts["mixed"] else "setting"
        verdict = f"Mixed: whether {name} beats {RIVAL} depends on the {cause}"
    elif closer or farther:
        side = "more" if closer else "less"
        verdict = f"{name} predicts the votes {side} closely than {RIVAL}"
        if closer + farther < len(rows):
            verdict += f" in {closer + farther} of {settings}"
    else:
        verdict = f"A tie: {name} cannot be told from {RIVAL} in predicting the votes"
    text = (
        f"Its mean total variation from the ensemble's votes is {rows.total_variation.mean():.3f}, "
        f"and {RIVAL}'s is {(rows.total_variation + rows.closer_by).mean():.3f}. It is "
        f"{_tally(counts)} of {settings}."
    )
    for other, own in others:
        text += (
            f" {METHODS[str(other)].name} has {own.total_variation.mean():.3f}, and is "
            f"{_tally(_sides(own))}."
        )
    return Finding(Question.VOTES, f"{verdict}.", text, "table-match-to-votes")


def _sides(rows: pd.DataFrame) -> Counter[str]:
    """Total variation decides each setting, unless KL or agreement clearly says the opposite."""
    measures = ("closer_by", "kl_closer_by", "agreement_lead")
    sides = (map(side_of_zero, rows[f"{name}_low"], rows[f"{name}_high"]) for name in measures)
    return Counter(
        "mixed" if main and -main in others else {1: "closer", 0: "tied", -1: "farther"}[main]
        for main, *others in zip(*sides, strict=True)
    )


def _tally(counts: Counter[str]) -> str:
    parts = [f"clearly closer in {counts['closer']}", f"clearly farther in {counts['farther']}"]
    if counts["mixed"]:
        parts.append(f"contradicted by the KL divergence or the agreement in {counts['mixed']}")
    return listing(parts)


def mean_accuracies(table: pd.DataFrame, evidence: str, start: str = "", lead: str = "") -> Finding:
    """`table` has a column for each method. The verdict is on `lead`, or else on the first form."""
    mean = table.filter(list(METHODS)).mean()
    forms = ["transferred_paper", "transferred_robust", "given", "own_paper", "soft", "own_robust"]
    first, *others = mean.filter(list(dict.fromkeys([lead, *forms, *COMPARED]))).index
    verdict = f"{start}{METHODS[first].name} gets {mean[first]:.1f}% of the test examples right."
    listed = listing([f"{METHODS[key].name} at {mean[key]:.1f}%" for key in others])
    text = f"Compare {listed}. The commonest label alone gets {mean.majority:.1f}%."
    if len(table) > 1:
        text += f" These are means over {len(table)} settings."
    return Finding(Question.VOTES, verdict, text, evidence)


def _disagreement(row: pd.Series, is_voted: bool) -> Finding:
    who, verb = ("The ensemble", "is") if is_voted else ("MetaProbe expects classifiers", "to be")
    where = f"at {layer_of(setting_of(row).place)}"
    if not row.disputed:
        text = f"one label has at least {SETTLED:.0%} of the votes on every test example {where}."
        return Finding(Question.VOTES, f"{who} {verb} divided on no example.", text)
    text = (
        f"no label has {SETTLED:.0%} of the votes on {row.disputed} of the {row.examples} test "
        f"examples {where}."
    )
    if row.in_pair > 1:
        pair = f"{row.label} and {row.other_label}"
        text += f" In {row.in_pair} of them, the dispute is between {pair}."
    verdict = f"{who} {verb} divided on {row.disputed / row.examples:.1%} of the examples."
    return Finding(Question.VOTES, verdict, text)
