"""The exports of annotation tools, which also hold answers that were never given for good."""

import re
import reprlib
from typing import Any

from metaprobe.data.cells import as_text, printed_list
from metaprobe.data.readers.records import Record
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.errors import InputError, Note

_PRODIGY_ANSWERS = ("accept", "reject", "ignore")
_ARGILLA_STATUSES = ("submitted", "discarded", "draft")
_RESPONSES = re.compile(r"(.+\.responses)(?:\.(\d+))?")


def accepted(records: list[Record], spec: TaskSpec) -> tuple[list[Record], list[Note]]:
    """The records whose label an annotator stands by, and a note on the others."""
    if not spec.labelled or spec.file_label:
        return records, []
    kept, reason = _accepted_in_prodigy(records, spec), "whose `answer` is reject or ignore"
    for column in spec.label_columns if len(kept) == len(records) else ():
        kept = [found for record in kept if (found := _submitted_in_argilla(record, column))]
        reason = "that have no submitted response"
    detail = f"{spec.train}: left out {len(records) - len(kept)} row(s) {reason}"
    return kept, [Note("not accepted", detail)] if len(kept) < len(records) else []


def _accepted_in_prodigy(records: list[Record], spec: TaskSpec) -> list[Record]:
    """Prodigy exports every row that it showed, with the annotator's `answer` to its label."""
    answers = (record.has("answer") and record.get("answer") for record in records)
    if "answer" in map(str.lower, spec.wanted_columns) or not all(
        a in _PRODIGY_ANSWERS for a in answers
    ):
        return records
    return [record for record in records if record.get("answer") == "accept"]


def _submitted_in_argilla(record: Record, column: str) -> Record | None:
    """`q.responses` is the answer of all who submitted one; `q.responses.0` is the first's."""
    if column.endswith(".value") and _has(
        record, status := column.removesuffix("value") + "status"
    ):
        return None if record.get(status) in _ARGILLA_STATUSES[1:] else record
    if not (found := _RESPONSES.fullmatch(column)) or not record.has(f"{found[1]}.status"):
        return record
    responses, statuses = (_listed(record.get(found[1] + end)) for end in ("", ".status"))
    if len(responses) != len(statuses) or not set(statuses) <= {*_ARGILLA_STATUSES}:
        raise InputError(
            f"{record.origin}: {found[1]!r} is {reprlib.repr(responses)}, with the statuses "
            f"{reprlib.repr(statuses)}. Export one status for each response, as JSON or Parquet."
        )
    pairs = zip(responses, statuses, strict=True)
    given = [value for value, status in pairs if status == "submitted" and value is not None]
    if found[2] is None and len({tuple(sorted(map(str, _listed(v)))) for v in given}) > 1:
        raise InputError(
            f"{record.origin}: the annotators disagree, with {reprlib.repr(given)}. Settle that in "
            f"Argilla, or take the first submitted response by `columns.label: {column}.0`."
        )
    place = int(found[2] or 0)
    return record.with_cell(column, given[place]) if place < len(given) else None


def _has(record: Record, name: str) -> bool:
    parent, _, key = name.rpartition(".")
    return record.has(parent) and isinstance(cell := record.get(parent), dict) and key in cell


def _listed(cell: Any) -> list:
    found = as_text(printed_list(cell))
    return found if isinstance(found, list) else [] if found in (None, "") else [found]
