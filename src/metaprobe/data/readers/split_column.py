"""The column of a table, or the array, that says which split each example is in."""

import reprlib
from collections.abc import Iterable
from typing import Any

from metaprobe.data.dataset import TEST, TRAIN, VALIDATION
from metaprobe.data.readers.records import SPLIT_COLUMN
from metaprobe.data.spec import TaskSpec, split_key
from metaprobe.foundation.errors import InputError

SPLITS = dict.fromkeys(("train", "tr"), TRAIN) | dict.fromkeys(("test", "te"), TEST)
SPLITS |= dict.fromkeys(("validation", "valid", "val", "va", "dev"), VALIDATION)
IGNORE_SPLITS = "To ignore that column, set `columns: {split: false}`."


def follows_split_column(spec: TaskSpec, cells: Iterable[Any]) -> bool:
    """Whether a column named "split", which `columns` does not name, holds the file's splits."""
    is_taken = SPLIT_COLUMN in spec.wanted_columns or spec.columns.split is not None
    return not is_taken and bool(spec.splits or any(split_key(cell) in SPLITS for cell in cells))


def split_named(value: Any, column: str, origin: str, spec: TaskSpec) -> str:
    known = {own: name for name, values in spec.splits.items() for own in values} or SPLITS
    if (split := known.get(split_key(value))) is None:
        raise InputError(
            f"{origin}: {column!r} is {reprlib.repr(value)}, which names no split. Use one of "
            f"{', '.join(known)}, or say which values are which, as in `splits: {{train: false, "
            f"test: true}}`. Further test sets are files of their own, under `tests`. "
            + IGNORE_SPLITS
        )
    return split
