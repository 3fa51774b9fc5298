"""What the probes of a continuous or multilabel task show, in words."""

from collections.abc import Iterator

import pandas as pd

from metaprobe.analyses.controls import MEAN, TEXT_ALONE
from metaprobe.analyses.controls.sentences import probe_brief, untested
from metaprobe.analyses.controls.summary import Summary
from metaprobe.foundation.settings import place_name
from metaprobe.report.comparison_sentences import describe_models, describe_ties
from metaprobe.report.findings import Finding, Question
from metaprobe.report.methods import MEASURES, method_name
from metaprobe.report.verdict_sentences import difference, evidence, headline, with_interval
from metaprobe.report.wording import listing, model_name, possessive
from metaprobe.statistics.verdicts import TOO_FEW, UNCLEAR, YES


def main_measure(table: pd.DataFrame) -> str:
    return "spearman" if "spearman" in table else "auroc"


def overall(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the mean over the columns, or of the only column."""
    return table[table.label == MEAN] if (table.label == MEAN).any() else table


def describe_values(summary: Summary) -> Iterator[Finding]:
    table, differences, verdicts = summary
    usual, measure = verdicts.test.iloc[0], main_measure(verdicts)
    differences = differences[differences.test == usual]
    for (model, test), rows in verdicts.groupby(["model", "test"], sort=False):
        row, where = overall(rows).iloc[-1], "" if test == "test" else f" on {test}"
        methods = overall(table[(table.model == model) & (table.test == test)])
        text = (
            f"{possessive(model_name(str(model)))} best probe by validation "
            f"({method_name(row.method)}, {place_name(row.layer)}) {evidence(row, where, measure)}"
            f"{_explained(row, methods)}{_each_column(rows[rows.label != MEAN])}"
        )
        verdict, brief = headline(row), probe_brief(row, methods, measure)
        if row.verdict == YES:
            text += describe_ties(differences, str(model)) if test == usual else ""
            text += untested(set(methods.role), test == usual)
            if row.get("r2_high", 1) < 0:
                verdict = "Yes in its ranking, but its numbers are further off than their mean is."
                brief = brief._replace(detail=f", in its ranking only{brief.detail}")
        if test != usual:
            yield Finding(Question.CARRIES_OVER, verdict, text, brief=brief)
            continue
        answer = "" if row.verdict == UNCLEAR else row.verdict
        yield Finding(
            Question.REPRESENTED,
            verdict,
            text,
            subject=str(model),
            answer=answer,
            rank=1,
            brief=brief,
        )
    yield from describe_models(
        differences,
        MEASURES[measure],
        lambda row: difference(row, f"{measure}_difference", level=""),
    )


def _explained(row: pd.Series, methods: pd.DataFrame) -> str:
    """R², beside that of each control that reads the text."""
    if "r2" not in row or row.reason == TOO_FEW:
        return ""
    controls = methods[methods.role == TEXT_ALONE].drop_duplicates("method")
    others = [f"{own.r2:z.2f} from the {method_name(own.method)}" for own in controls.itertuples()]
    beside = f", against {listing(others)}" if others else ""
    return f" Its R² is {with_interval(row, 'r2', 'z.2f')}{beside}."


def _each_column(rows: pd.DataFrame) -> str:
    if len(rows) < 2:
        return ""
    parts = [
        f"{verdict} for {listing(own.label.tolist(), 5)}"
        for verdict, own in rows.groupby("verdict")
    ]
    noun = "columns" if main_measure(rows) == "spearman" else "labels"
    return f" Those are means over {len(rows)} {noun}. One by one, it is {'; '.join(parts[::-1])}."
