"""Applying a list of suspects in which a person has filled in the decisions."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from metaprobe.data.dataset import Dataset
from metaprobe.data.example import checked_label
from metaprobe.data.formats import TABLES
from metaprobe.data.labels import whole_number
from metaprobe.data.readers.records import Record
from metaprobe.data.readers.tabular import ROWS
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.errors import InputError, MissingColumn, Note, at, suggest
from metaprobe.foundation.schema import parse

DECISION = "decision"
_AS_LABEL = "label:"  # before a label that is new, or that is itself called keep or drop


def positions(dataset: Dataset) -> list[str]:
    """Where each example's targets are in its text, in words that a spreadsheet leaves alone."""
    return [", ".join(f"{a} to {b}" for a, b in spans) for spans in dataset.target_spans]


def corrected(dataset: Dataset, task: str, paths: Sequence[str]) -> Dataset:
    """The dataset that the corrected file would give. A later file overrules an earlier one."""
    if not paths:
        return dataset
    finder, labels = _Finder(dataset), dataset.columns["labels"].copy()
    known = sorted(set(labels))
    for path in paths:
        decided: dict[int, tuple[str | None, str]] = {}
        for record in _decisions(path, task):
            row = finder.row_of(record)
            label = _new_label(record, dataset.columns["labels"][row], known)
            if (earlier := decided.setdefault(row, (label, record.origin)))[0] != label:
                raise InputError(
                    f"{earlier[1]} and {record.origin} decide differently about one example, which "
                    "is listed once for each layer. Leave one of them blank."
                )
            labels[row] = label
    is_kept = np.not_equal(labels, np.array(None))
    changed = (labels != dataset.columns["labels"])[is_kept].sum()
    detail = (
        f"{', '.join(paths)}: changed {changed} label(s), and dropped {(~is_kept).sum()} example(s)"
    )
    kept = {split: rows[is_kept[rows]] for split, rows in dataset.by_split.items()}
    return replace(dataset, labels=labels).select(**kept).with_notes([Note("corrected", detail)])


def _decisions(path: str, task: str) -> Iterator[Record]:
    """The rows of this task that have a decision."""
    with at("corrections"):
        spec = parse(TaskSpec, {"train": path, "columns": {"text": DECISION, "label": DECISION}})
    if spec.file_format not in TABLES:
        raise InputError(f"{path} is not a table. Save the list of suspects as TSV, CSV or .xlsx.")
    try:
        records = list(ROWS[spec.file_format](Path(path), spec))
        decided = [record for record in records if _cell(record, DECISION, required=True)]
    except MissingColumn as error:
        raise InputError(f"{error.cause} Put keep, drop or a label in that column.") from None
    own = [record for record in decided if _cell(record, "task") in ("", task)]
    if not own:
        raise InputError(
            f"{path} has no decision on the task {task!r}. Put keep, drop or a label in the column "
            f"`{DECISION}`, or remove the task's `corrections`."
        )
    return iter(own)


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
        is_exact = role == "id" and len(rows) == 1 and (role, key) in self.rows
        if (text := _cell(record, "text")) and not is_exact:
            rows = [row for row in rows if _plain(self.dataset.shown[row]) == _plain(text)]
        if (place := _cell(record, "characters")) and self.positions:
            rows = [row for row in rows if self.positions[row] == place]
        if len(rows) != 1:
            raise InputError(
                f"{record.origin}: the task has {len(rows)} examples with the {role} {key!r} and "
                "this text, where one is needed. Keep the list's own columns, and the data file as "
                "it was audited. With `columns.id`, that file's rows may move."
            )
        return rows[0]


def _plain(text: str) -> str:
    return "".join(text.replace("'", "").split()).casefold()
