"""Applying a list of suspects in which a person has filled in the decisions."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from metaprobe.data.dataset import Dataset
from metaprobe.data.example import checked_label
from metaprobe.data.formats import TABLES, format_of
from metaprobe.data.labels import whole_number
from metaprobe.data.readers.records import Record
from metaprobe.data.readers.tabular import ROWS
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.errors import InputError, MissingColumn, Note, suggest
from metaprobe.foundation.schema import parse

DECISION, KEEP, DROP = "decision", "keep", "drop"
_SAVE = "Save the list as CSV UTF-8, or as a workbook with one sheet."
_AS_LABEL = "label:"  # before a label that is new, or that is itself called keep or drop


def positions(dataset: Dataset) -> list[str]:
    """Where each example's targets are in its text, in words that a spreadsheet leaves alone."""
    return [", ".join(f"{a} to {b}" for a, b in spans) for spans in dataset.target_spans]


def with_decisions(dataset: Dataset, task: str, paths: Sequence[str]) -> Dataset:
    """The dataset, with each example's `decisions`. A later file overrules an earlier one."""
    if not paths:
        return dataset
    finder, labels = _Finder(dataset), dataset.columns["labels"]
    known, decisions = sorted(set(labels)), np.full(len(dataset), "", object)
    for path in paths:
        decided: dict[int, tuple[str, str]] = {}
        for record in _decided_rows(path, task):
            row = finder.row_of(record)
            label = _new_label(record, labels[row], known)
            decision = (
                DROP if label is None else KEEP if label == labels[row] else _AS_LABEL + label
            )
            if (earlier := decided.setdefault(row, (decision, record.origin)))[0] != decision:
                raise InputError(
                    f"{earlier[1]} and {record.origin} decide differently about one example, which "
                    "is listed once for each layer. Leave one of them blank."
                )
            decisions[row] = decision
    return replace(dataset, decisions=decisions)


def corrected(dataset: Dataset, paths: Sequence[str]) -> Dataset:
    """The dataset after its `decisions`, which these files gave. Only those to keep remain."""
    if (decisions := dataset.decisions) is None:
        return dataset
    is_new = np.array([decision.startswith(_AS_LABEL) for decision in decisions])
    labels, is_dropped = dataset.columns["labels"].copy(), decisions == DROP
    labels[is_new] = [decision.removeprefix(_AS_LABEL) for decision in decisions[is_new]]
    detail = (
        f"{', '.join(paths)}: changed {is_new.sum()} label(s), and dropped {is_dropped.sum()} "
        "example(s)"
    )
    kept = np.where(decisions == KEEP, KEEP, "").astype(object) if KEEP in decisions else None
    left = {split: rows[~is_dropped[rows]] for split, rows in dataset.by_split.items()}
    dataset = replace(dataset, labels=labels, decisions=kept).select(**left)
    return dataset.with_notes([Note("corrected", detail)])


def _decided_rows(path: str, task: str) -> Iterator[Record]:
    """The rows of this task that have a decision."""
    kind = format_of(path) or "tsv"  # a spreadsheet saves text with tabs as .txt
    if kind not in TABLES:
        raise InputError(f"{path} is not a table. {_SAVE}")
    columns = {"text": DECISION, "label": DECISION}
    spec = parse(TaskSpec, {"train": path, "format": kind, "quoted": True, "columns": columns})
    try:
        records = list(ROWS[kind](Path(path), spec))
        decided = [record for record in records if _cell(record, DECISION, required=True)]
    except MissingColumn as error:
        raise InputError(f"{error.cause} Put keep, drop or a label in that column.") from None
    except InputError as error:
        # A reader's own remedy may be one of a task's keys, which do not apply to this file.
        cause, _, remedy = str(error).partition(". ")
        raise (InputError(f"{cause}. {_SAVE}") if "`" in remedy else error) from None
    of_task = [record for record in decided if _cell(record, "task") in ("", task)]
    if not of_task:
        raise InputError(
            f"{path} has no decision on the task {task!r}. Put keep, drop or a label in the column "
            f"`{DECISION}`, or remove the task's `corrections`."
        )
    return iter(of_task)


def _cell(record: Record, name: str, required: bool = False) -> str:
    """Without the apostrophe that keeps a spreadsheet from running a cell as a formula."""
    value = record.get(name) if required or record.has(name) else None
    return re.sub(r"^'(?=\s*[=+\-@])", "", str(value or "").strip())


def _new_label(record: Record, old: str, known: list[str]) -> str | None:
    """None drops the example."""
    decision = _cell(record, DECISION)
    if decision.lower().startswith(_AS_LABEL):
        return checked_label(decision[len(_AS_LABEL) :], record.origin)
    word = checked_label(decision, record.origin).casefold()
    alike = [label for label in known if whole_number(label.casefold()) == whole_number(word)]
    if word in ("keep", "drop") and alike:
        raise InputError(
            f"{record.origin}: {decision!r} is a label too. Write `{_AS_LABEL} {alike[0]}` for the "
            f"label, or `{word} it` for the decision."
        )
    if word.removesuffix(" it") in ("keep", "drop"):
        return old if word.startswith("keep") else None
    if decision in alike or len(alike) == 1:
        return decision if decision in alike else alike[0]
    raise InputError(
        f"{record.origin}: the decision {decision!r} is not keep, drop or one of the labels. "
        f"{suggest(decision, ['keep', 'drop', *known])} For a new label, write `{_AS_LABEL} "
        f"{decision}`."
    )


class _Finder:
    """Finds the example that a row is about: by its id or else its origin, and then its text."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.positions = None if dataset.texts is None else positions(dataset)
        self.rows: dict[tuple[str, str], list[int]] = defaultdict(list)
        for role, column in (("id", "ids"), ("origin", "origins")):
            for row, key in enumerate(dataset.columns.get(column, ())):
                self.rows[role, key].append(row)
                if key.isdecimal():  # a spreadsheet drops an id's leading zeros
                    self.rows["number", key.lstrip("0")].append(row)

    def row_of(self, record: Record) -> int:
        role = "id" if self.dataset.ids is not None and _cell(record, "id") else "origin"
        rows = self.rows.get((role, key := _cell(record, role)), [])
        if role == "id" and key.isdecimal() and not key.startswith("0"):
            rows = self.rows.get(("number", key), [])
        text, alike = _cell(record, "text"), self._respelled_as(key) if role == "id" else []
        if text and not rows:  # no example has this id as it stands, so the text may decide
            rows = alike
        # A ready vector's text is only the number of its row, which may move if it has an id.
        is_by_id = (
            role == "id" and self.dataset.texts is None and len(rows) == 1 and alike in ([], rows)
        )
        if text and not is_by_id:
            rows, alike = (
                [row for row in found if self._shows(row, text)] for found in (rows, alike)
            )
        if (place := _cell(record, "characters")) and self.positions:
            rows = [row for row in rows if self.positions[row] == place]
        if (others := [row for row in alike if row not in rows]) and not (text and rows):
            raise InputError(
                f"{record.origin}: the id is {key!r}, but the row may be about the example whose "
                f"id is {self.dataset.columns['ids'][others[0]]!r}. A spreadsheet changes ids that "
                "look like numbers. Restore the id, import that column as text, or empty the cell "
                "so that `origin` is used."
            )
        if len(rows) != 1:
            raise InputError(
                f"{record.origin}: the task has {len(rows)} examples with the {role} {key!r} and "
                "this text, where one is needed. Keep the list's own columns, and the data file's "
                "texts as they were audited. With `columns.id`, that file's rows may move."
            )
        return rows[0]

    def _shows(self, row: int, text: str) -> bool:
        return _plain(self.dataset.shown[row]) == _plain(text)

    def _respelled_as(self, key: str) -> list[int]:
        """The rows whose ids a spreadsheet may save as this: 1.10 as 1.1, or a long one rounded."""
        number = pd.to_numeric(key.replace(",", "."), errors="coerce")
        rounding = 1e-5 if "e" in key.lower() else 1e-14 * (len(key) > 15)
        return np.flatnonzero(np.abs(self._numbers - number) <= rounding * abs(number)).tolist()

    @cached_property
    def _numbers(self) -> np.ndarray:
        return pd.to_numeric(pd.Series(self.dataset.ids), errors="coerce").to_numpy(float)


def _plain(text: str) -> str:
    return "".join(normalize("NFC", text).replace("'", "").split()).casefold()
