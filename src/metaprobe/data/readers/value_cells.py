"""The cells of a record that hold a continuous or a multilabel target."""

import json
import reprlib
from typing import Any

from metaprobe.data.cells import Number, as_text, printed_list
from metaprobe.data.labels import whole_number
from metaprobe.data.notations import as_mark
from metaprobe.data.readers.records import Record
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.errors import InputError

_BLANK = ("", "NA", "nan", "NaN", "<NA>", "#N/A")


def values_in(record: Record, spec: TaskSpec) -> str | None:
    """The label as `data.values` reads it, or None if a number is missing."""
    if not spec.labelled and not all(map(record.has, spec.label_columns)):
        return None
    cells = [record.get(name) for name in spec.label_columns]
    if spec.target == "multilabel" and spec.columns.labels:
        marked = zip(spec.columns.labels, cells, strict=True)
        return json.dumps([name for name, cell in marked if _is_marked(cell, name, record.origin)])
    if spec.target == "multilabel" and isinstance(cells[0], str | None):
        return (cells[0] or "").strip() or "[]"  # the whole column decides how to split it
    if not spec.columns.labels and isinstance(listed := as_text(printed_list(cells[0])), list):
        cells = listed
    if spec.target == "continuous" and any(str(cell or "").strip() in _BLANK for cell in cells):
        return None
    if not all(isinstance(cell, str) for cell in cells):
        raise InputError(
            f"{record.origin}: the label is {reprlib.repr(cells)}. Give a flat list of labels or "
            "numbers, or name the field that has them under `columns`."
        )
    if spec.target == "multilabel":
        return json.dumps(cells)
    ignored = (cell for cell in cells if whole_number(cell.strip()) in spec.ignored)
    numbers = [float(cell) if isinstance(cell, Number) else cell for cell in cells]
    return next(ignored, json.dumps(numbers))


def _is_marked(cell: Any, column: str, origin: str) -> bool:
    if (mark := as_mark(cell)) is None:
        raise InputError(
            f"{origin}: {column!r} is {reprlib.repr(cell)}. Give 1 or 0 for each label."
        )
    return mark
