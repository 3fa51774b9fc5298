"""What one cell of a table can hold."""

import ast
import json
import numbers
import re
import warnings
from contextlib import suppress
from typing import Any

_PYTHON_STRING = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_NUMPY_STRINGS = re.compile(rf"\[{_PYTHON_STRING}(?:\s+{_PYTHON_STRING})+\]")
_NUMPY_NUMBERS = re.compile(r"\[\s*(?:(?:[\d.e+-]+|True|False)(?:\s+|(?=\])))+\]")


class Quoted(str):
    """A cell that stood in quotes in a delimited file, and so is meant exactly as it is."""


class Number(str):
    """A cell that its file stores as a number, as text. In JSON, it is as it was written."""


def as_text(value: Any) -> Any:
    """Numbers and Booleans as text, and NaN as None."""
    if isinstance(value, list):
        return [item if isinstance(item, list) else as_text(item) for item in value]
    if isinstance(value, dict):
        return value
    if isinstance(value, bool):
        return json.dumps(value)
    if value is None or value != value:
        return None
    if isinstance(value, str | bytes):
        return value
    return Number(value) if isinstance(value, numbers.Number) else str(value)


def printed_list(cell: Any) -> Any:
    """The list that a cell spells out in JSON or Python, as pandas saves one; or else the cell."""
    text = cell.strip() if isinstance(cell, str) else ""
    if not (text.startswith("[") and text.endswith("]")):
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    # NumPy prints its arrays without commas.
    if _NUMPY_STRINGS.fullmatch(text):
        text = f"[{', '.join(re.findall(_PYTHON_STRING, text))}]"
    elif _NUMPY_NUMBERS.fullmatch(text):
        text = f"[{', '.join(text[1:-1].split())}]"
    text = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", text)  # a list of NumPy's scalars
    text = re.sub(r"\}\r?\n \{", "}, {", text)
    with (
        suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),  # they concern escapes that Python does not know
    ):
        return list(ast.literal_eval(text))
    return cell
