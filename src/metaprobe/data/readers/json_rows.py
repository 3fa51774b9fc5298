"""JSON and JSON Lines files as records."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from metaprobe.data.cells import Number
from metaprobe.data.readers.records import Record
from metaprobe.data.readers.text import filled_lines, place, read_text
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.errors import InputError

TOO_DEEP = "the JSON is nested too deeply to read. Save flat records."
_SAVE_RECORDS = 'With pandas, save with `to_json(orient="records")`.'


def json_lines(path: Path, spec: TaskSpec) -> Iterator[Record]:
    for origin, line in filled_lines(path, spec.encoding):
        try:
            content = _decode(line, origin)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{origin}: this is not a JSON object ({error}). Put one on each line or, for an "
                "array of them, set `format: json`."
            ) from None
        yield _record(content, origin, spec, "Put one on each line.")


def json_array(path: Path, spec: TaskSpec) -> Iterator[Record]:
    """An array of objects; or JSON Lines, to which Hugging Face's exports give the same suffix."""
    text = read_text(path, spec.encoding)
    try:
        content = _decode(text, str(path))
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and text.lstrip().startswith("{"):
            yield from json_lines(path, spec)
            return
        raise InputError(
            f"{place(path, error.lineno)}: this is not JSON ({error.msg}). Give an array of "
            "objects, or one object on each line."
        ) from None
    if isinstance(content, dict) and not any(isinstance(v, str) for v in content.values()):
        raise InputError(
            f"{path} holds one object, with the keys {list(content)[:10]}, and not a list of "
            f"records. Give an array with an object for each row. {_SAVE_RECORDS}"
        )
    for number, item in enumerate(content if isinstance(content, list) else [content], 1):
        yield _record(item, f"{path}, record {number}", spec, _SAVE_RECORDS)


def _decode(text: str, origin: str) -> Any:
    try:
        # Numbers stay as written, so that the labels 1.1 and 1.10 remain distinct.
        return json.loads(text, parse_int=Number, parse_float=Number)
    except RecursionError:
        raise InputError(f"{origin}: {TOO_DEEP}") from None


def _record(content: Any, origin: str, spec: TaskSpec, remedy: str) -> Record:
    if spec.file_label and isinstance(content, str | list):  # a text, or a conversation, alone
        return Record(origin, (spec.column("text"),), [content])
    if not isinstance(content, dict):
        raise InputError(f"{origin}: this is not a JSON object. {remedy}")
    return Record(origin, tuple(content), list(content.values()))
