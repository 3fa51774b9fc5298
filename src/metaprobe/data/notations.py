"""How a column writes its numbers or its sets of labels, decided from all its cells together.

A study's files and a notebook's `y` are both read here.
"""

import math
import re
from collections.abc import Sequence
from typing import Any, Literal

from metaprobe.data.cells import Number, printed_list
from metaprobe.foundation.errors import InputError

Decimal = Literal[".", ","]

MARKS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
SEPARATORS = ",|;"  # between labels
_OTHER_SEPARATORS = " /+&"  # which are suspected only if they join labels that also stand alone
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?P<whole>\d*|[1-9]\d{{0,2}}(?P<group>[{other}\s'’])\d{{3}}((?P=group)\d{{3}})*)"
        rf"([{mark}](?P<fraction>\d*))?([eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


def read_number_column(
    cells: Sequence[Any], origins: Sequence[str], decimal: Decimal | None, remedy: str
) -> list[float]:
    """A cell is text, or else a number that its file stored as one, which has no notation.

    `remedy` says how to settle a column that fits both a decimal point and a decimal comma.
    """
    typed = [cell for cell in cells if isinstance(cell, str) and not isinstance(cell, Number)]
    texts = {cell: cell.strip().replace("\N{MINUS SIGN}", "-") for cell in typed}
    mark = decimal or _decimal_mark(
        texts, dict(zip(cells[::-1], origins[::-1], strict=True)), remedy
    )
    found = []
    for cell, origin in zip(cells, origins, strict=True):
        is_text = isinstance(cell, str) and not isinstance(cell, Number)
        if not math.isfinite(number := _number(texts[cell], mark) if is_text else float(cell)):
            raise InputError(
                f"{origin}: the label {cell!r} is not a number, which a continuous target needs. "
                f"Write it with the decimal mark {mark!r}, and no unit. To leave out a study's "
                "rows that have it, list it in `ignore_labels`."
            )
        found.append(number)
    return found


def _number(text: str, mark: str) -> float:
    """NaN if the text is no number in this notation."""
    if not (found := _NUMBERS[mark].fullmatch(text)) or not (found["whole"] or found["fraction"]):
        return math.nan
    return float((text.replace(found["group"], "") if found["group"] else text).replace(mark, "."))


def _decimal_mark(texts: dict[str, str], origins: dict[Any, str], remedy: str) -> str:
    """A cell such as 1.200 has two readings, and one such as 0.125 or 1.25 has only one."""
    readings = {cell: {mark: _number(text, mark) for mark in ".,"} for cell, text in texts.items()}
    fitting = {
        cell: [m for m, n in both.items() if not math.isnan(n)] for cell, both in readings.items()
    }
    only = {mark: [cell for cell in texts if fitting[cell] == [mark]] for mark in ".,"}
    doubtful = [c for c in texts if len(fitting[c]) == 2 and len(set(readings[c].values())) == 2]
    if only["."] and only[","]:
        point, comma = only["."][0], only[","][0]
        raise InputError(
            f"{origins[point]} has {point!r} and {origins[comma]} has {comma!r}, in one column. "
            "Write all its numbers with the same decimal mark."
        )
    mark = "," if only[","] else "."
    if doubtful and not _settles(
        [texts[c] for c in only[mark]], [texts[c] for c in doubtful], mark
    ):
        one, other = sorted(readings[cell := doubtful[0]].values())
        raise InputError(
            f"{origins[cell]}: the label {cell!r} may be {one:g} or {other:g}. {remedy}"
        )
    return mark


def _settles(clear: list[str], doubtful: list[str], mark: str) -> bool:
    """Whether the clear cells are written in the way that the doubtful ones then would be.

    A program writes a fixed number of decimals, or drops the zeros at their end. So 12,50 among
    cells like 1,200 may be a slip, and settles nothing.
    """
    found = [match for text in clear if (match := _NUMBERS[mark].fullmatch(text))]
    if any(match["group"] or len(match["fraction"] or "") == 3 for match in found):
        return True
    fractions = [text.partition(mark)[2] for text in (*clear, *doubtful)]
    is_thousands = all(mark not in text for text in doubtful)
    has_zeros = any(len(fraction) > 1 and fraction.endswith("0") for fraction in fractions)
    return bool(clear) and not (is_thousands or has_zeros)


def read_label_sets(
    cells: Sequence[Any], origins: Sequence[str], separator: str | None, remedy: str
) -> tuple[list[list], int]:
    """Each example's labels; and the number of places in lists of 0 and 1, or else 0.

    A cell is a list, a list as Python or NumPy prints one, or labels with a separator between. In
    lists of 0 and 1, each place is a label. `remedy` says how to name the separator.
    """
    rows = [_unwrapped(cell, origin) for cell, origin in zip(cells, origins, strict=True)]
    joined = {row: at for row, at in zip(rows, origins, strict=True) if isinstance(row, str)}
    separator = separator or _separator(joined, remedy)
    lists = [
        [label.strip() for label in row.split(separator) if label.strip()]
        if isinstance(row, str)
        else row
        for row in rows
    ]
    marks = [[as_mark(label) for label in row] for row in lists]
    has_places = len(set(map(len, lists))) == 1 and len(lists[0]) > 1
    if has_places and not any(None in row for row in marks):
        return [[place for place, mark in enumerate(row) if mark] for row in marks], len(lists[0])
    return lists, 0


def as_mark(cell: Any) -> bool | None:
    """Whether a cell such as 1, 0.0, True or "no" says that an example has a label."""
    return MARKS.get(re.sub(r"\.0+$", "", str(cell).strip().lower()))


def _unwrapped(cell: Any, origin: str) -> Any:
    """A list, or the text of the labels without any brackets around them."""
    if not isinstance(cell, str):
        return cell
    text = "[]" if cell.strip() == "set()" else cell.strip()
    if text[:1] + text[-1:] not in ("[]", "{}", "()"):
        return text
    if re.search(r"\s\.\.\.\s", text):
        raise InputError(
            f"{origin}: the list was cut short with '...' when it was saved. Use Parquet."
        )
    found = printed_list(f"[{text[1:-1]}]")
    return (
        found
        if isinstance(found, list)
        else text
        if text[0] == "(" and "," not in text
        else text[1:-1]
    )


def _separator(joined: dict[str, str], remedy: str) -> str:
    """`joined` has each distinct cell's origin."""
    present = [mark for mark in SEPARATORS if any(mark in text for text in joined)]
    if len(present) > 1:
        one, other = (next(text for text in joined if mark in text) for mark in present[:2])
        raise InputError(
            f"{joined[other]}: the labels are {other!r}, and the column also has {one!r}, so "
            f"either {present[0]!r} or {present[1]!r} may stand between labels. {remedy}"
        )
    for text, origin in () if present else joined.items():
        for mark in _OTHER_SEPARATORS:
            parts = [part.strip() for part in text.split(mark)]
            if len(parts) > 1 and all(part in joined or part.isdecimal() for part in parts):
                raise InputError(f"{origin}: {text!r} may be one label, or {parts}. {remedy}")
    return present[0] if present else SEPARATORS[0]
