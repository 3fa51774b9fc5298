"""Checking that a task's labels are classes, and spelling each class in one way."""

import re
import reprlib
from collections.abc import Iterable, Sequence

from metaprobe.foundation.errors import InputError

MANY_VALUES = 20  # distinct numbers with fractions among them, beyond which they are measurements
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?")
_AS_CLASSES = "If each value is a class as it stands, set `target: classes`."


def whole_number(label: str) -> str:
    """The label 1 for 1.0, which is how pandas saves it once its column has had a gap."""
    return re.sub(r"^([+-]?\d+)\.0+$", r"\1", label)


def one_spelling(labels: Iterable[str], preferred: Iterable[str] = ()) -> dict[str, str]:
    """For each label, the first of `preferred` that is the same number, or else the shortest."""
    distinct = sorted(set(labels), key=len)
    chosen: dict[str, str] = {}
    for label in (*preferred, *distinct):
        chosen.setdefault(whole_number(label), label)
    return {label: chosen[whole_number(label)] for label in distinct}


def require_classes(labels: Sequence[str], origins: Sequence[str]) -> None:
    """Refuse labels that seem to be measurements, or several labels joined by a separator."""
    first_origins = dict(zip(labels[::-1], origins[::-1], strict=True))
    distinct = list(dict.fromkeys(labels))
    for label in distinct:
        parts = [part.strip() for part in re.split("[,|;]", label)]
        if len(parts) > 1 and all(part in first_origins for part in parts):
            raise InputError(f"{several_labels(first_origins[label], parts)} {_AS_CLASSES}")
    if len(distinct) >= 10 and all(map(_NUMBER.fullmatch, distinct)):
        has_fractions = any(not whole_number(label).lstrip("+-").isdecimal() for label in distinct)
        if 2 * len(distinct) > len(labels) or (has_fractions and len(distinct) > MANY_VALUES):
            raise InputError(
                f"{origins[0]}: the labels are {len(distinct):,} different numbers, such as "
                f"{' and '.join(distinct[:2])}, for {len(labels):,} examples. If they are "
                f"measurements, set `target: continuous`. {_AS_CLASSES}"
            )


def several_labels(origin: str, labels: list) -> str:
    return (
        f"{origin}: the example has several labels, {reprlib.repr(labels)}. To probe for each of "
        "them, set `target: multilabel`."
    )
