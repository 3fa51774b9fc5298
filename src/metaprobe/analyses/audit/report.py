"""The findings of the audit, and the panel of each task."""

from collections.abc import Iterator
from math import comb

import pandas as pd

from metaprobe.foundation.settings import SETTING_COLUMNS
from metaprobe.report.findings import CANNOT_TELL, Finding, Question
from metaprobe.report.margin_views import Panel, for_page
from metaprobe.report.tables import Tables, setting_of
from metaprobe.report.wording import counted, layer_of, listing

MIN_GAIN = 0.2  # the share of the majority label's errors that a setting must avoid, to be a judge
LABELS_NAMED = 4


def judges(tables: Tables) -> pd.DataFrame:
    """For each task, the setting that predicts its labels best, and so is their best judge."""
    table = tables["audit"]
    return table.loc[table.groupby("task", sort=False).agreement.idxmax()]


def where(judge: pd.Series) -> str:
    return layer_of(setting_of(judge).place)


def of_setting(table: pd.DataFrame, judge: pd.Series) -> pd.DataFrame:
    is_judge = (table[SETTING_COLUMNS] == judge[SETTING_COLUMNS]).all(axis=1)
    rows = table[is_judge].drop(columns=SETTING_COLUMNS)
    return rows.drop(columns=[name for name in ["target"] if name in rows and not any(rows[name])])


def findings(tables: Tables) -> Iterator[Finding]:
    for _, judge in judges(tables).iterrows():
        start, evidence = where(judge), "table-audit"
        if judge.agreement - judge.majority < MIN_GAIN * (100 - judge.majority):
            verdict = CANNOT_TELL
            text = (
                f"{start} cannot tell which examples are mislabelled: it gets "
                f"{judge.agreement:.0f}% of them right from the others, and the commonest label "
                f"alone gets {judge.majority:.0f}%."
            )
        elif not judge.suspects:
            verdict = "No example looks mislabelled."
            text = f"{start} finds no suspect among the {judge.examples} training examples."
        else:
            verdict = f"{counted(judge.suspects, 'example')} may be mislabelled, or only hard."
            text, evidence = f"{start} {_suspects(tables, judge)}", f"table-suspects-{judge.task}"
        yield Finding(Question.EXAMPLES, verdict, text).about(judge.task, evidence)


def _suspects(tables: Tables, judge: pd.Series) -> str:
    worst = of_setting(tables["suspects"], judge).iloc[0]
    is_other = worst.suggested != worst.label
    doubt = f"and looks like {worst.suggested}" if is_other else "which the others barely predict"
    return (
        f"finds {judge.suspects} of {judge.examples} training examples suspect "
        f"({judge.suspects / judge.examples:.1%}). {_by_label(tables, judge)} The first is "
        f"{worst.origin}, which is labelled {worst.label}, {doubt}."
        f"{_opening(of_setting(tables['audit_margins'], judge))}"
    )


def _by_label(tables: Tables, judge: pd.Series) -> str:
    rows = of_setting(tables["suspects_by_label"], judge)
    has_clean, rows = not rows.suspects.all(), rows[rows.suspects > 0]
    rows = rows.sort_values("share", ascending=False, kind="stable")
    shares = [f"{r.share:.1f}% of the {r.examples} labelled {r.label}" for r in rows.itertuples()]
    rest = ", and none of any other label" if has_clean else ""
    if len(shares) > LABELS_NAMED:
        rest = ", and at most as much of each other label"
    return (
        f"They are {listing(shares[:LABELS_NAMED])}{rest}. The audit cannot tell a label with many "
        "wrong examples from one that is rare and hard to predict."
    )


def _opening(margins: pd.DataFrame) -> str:
    if not len(margins) or pd.isna((pair := margins.iloc[0]).without_suspects):
        return ""
    between = f"between {pair.label} and {pair.other_label}"
    if not pair.without_suspects:
        return f" Even without them there is no margin {between}, whose hulls overlap."
    if not pair.suspects:
        return f" None of them is of the two closest labels, {pair.label} and {pair.other_label}."
    return (
        f" The smallest margin, {between}, is {pair.margin:.3g}. It becomes "
        f"{pair.without_suspects:.3g} if those labels lose their "
        f"{counted(pair.suspects, 'suspect')}, and {pair.without_random:.3g} if they lose "
        f"{counted(pair.suspects, 'random example')} instead."
    )


def panels(tables: Tables) -> Iterator[Panel]:
    chosen = judges(tables)
    for _, judge in chosen.iterrows():
        setting = setting_of(judge)
        views = for_page(tables[f"audit_views/{setting.path}"], len(chosen))
        pairs = comb(len(of_setting(tables["suspects_by_label"], judge)), 2)
        yield Panel(f"audit-{setting.path}", str(setting), [], views, pairs)
