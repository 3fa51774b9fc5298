"""The rows of a table as records with named cells, and the readers of JSON and Parquet."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from metaprobe.data.readers.containers import require_expansion
from metaprobe.data.readers.text import filled_lines, place, read_text
from metaprobe.foundation.errors import InputError, MissingColumn, suggest

TOO_DEEP = "the JSON is nested too deeply to read. Save flat records."
_SAVE_RECORDS = 'With pandas, save with `to_json(orient="records")`.'


class Record(NamedTuple):
    """One row. A column is found whatever its case and spacing, and a number is kept as text.

    Attributes
    ----------
    origin : the row's place, for messages.
    names, values : its columns, and its cell in each.
    header : the place of the names, if they are not in the row itself.
    """

    origin: str
    names: tuple[str, ...]
    values: Sequence[Any]
    header: str | None = None

    def has(self, name: str) -> bool:
        return bool(_positions(self.names, name))

    def get(self, name: str) -> Any:
        found, where = _positions(self.names, name), self.header or self.origin
        if len(found) > 1:
            raise InputError(f"{where}: {len(found)} columns are named {name!r}. Rename one.")
        if not found:
            nearest = suggest(name, self.names[:30])
            raise MissingColumn(f"{where}: there is no column {name!r}. {nearest}")
        return _as_text(self.values[found[0]])


def fold(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


@lru_cache(maxsize=256)
def _positions(names: tuple[str, ...], name: str) -> list[int]:
    return [i for i, own in enumerate(names) if fold(own) == fold(name)]


def _as_text(value: Any) -> Any:
    if isinstance(value, list):
        return [item if isinstance(item, list) else _as_text(item) for item in value]
    if isinstance(value, dict):
        return value
    if isinstance(value, bool):
        return json.dumps(value)
    if value is None or value != value:
        return None
    return value if isinstance(value, str | bytes) else str(value)


def json_lines(path: Path, encoding: str | None) -> Iterator[Record]:
    for origin, line in filled_lines(path, encoding):
        try:
            content = _decode(line, origin)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{origin}: this is not a JSON object ({error}). Put one on each line or, for an "
                "array of them, set `format: json`."
            ) from None
        yield _record(content, origin, "Put one on each line.")


def json_array(path: Path, encoding: str | None) -> Iterator[Record]:
    """An array of objects; or JSON Lines, to which Hugging Face's exports give the same suffix."""
    text = read_text(path, encoding)
    try:
        content = _decode(text, str(path))
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and text.lstrip().startswith("{"):
            yield from json_lines(path, encoding)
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
        yield _record(item, f"{path}, record {number}", _SAVE_RECORDS)


def _decode(text: str, origin: str) -> Any:
    try:
        # Numbers stay as written, so that the labels 1 and 1.0 remain distinct.
        return json.loads(text, parse_int=str, parse_float=str)
    except RecursionError:
        raise InputError(f"{origin}: {TOO_DEEP}") from None


def _record(content: Any, origin: str, remedy: str) -> Record:
    if not isinstance(content, dict):
        raise InputError(f"{origin}: this is not a JSON object. {remedy}")
    return Record(origin, tuple(content), list(content.values()))


def parquet_rows(path: Path) -> Iterator[Record]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            require_expansion(path, sum(group.total_byte_size for group in groups))
            names = tuple(file.schema_arrow.names)
            labels, number, size = _label_names(file.schema_arrow.metadata or {}), 0, 0
            for batch in file.iter_batches(256):
                require_expansion(path, size := size + batch.nbytes)  # with repeats written out
                columns = (
                    _with_names(column.to_pylist(), labels[name])
                    if name in labels
                    else column.to_pylist()
                    for name, column in zip(names, batch.columns, strict=True)
                )
                for row in zip(*columns, strict=True):
                    yield Record(f"{path}, row {(number := number + 1)}", names, row, str(path))
    except (OSError, pa.ArrowException) as error:
        raise InputError(
            f"{path} cannot be read as Parquet ({error}). Check the file, or set its `format`."
        ) from None


def _label_names(metadata: dict[bytes, bytes]) -> dict[str, dict[int, str]]:
    """The names of the numbered labels in each column, which Hugging Face's exports record."""
    features = json.loads(metadata.get(b"huggingface", b"{}")).get("info", {}).get("features", {})
    inner = {
        name: own.get("feature", own) for name, own in features.items() if isinstance(own, dict)
    }
    return {
        name: dict(enumerate(own["names"]))
        for name, own in inner.items()
        if isinstance(own, dict) and own.get("_type") == "ClassLabel"
    }


def _with_names(cell: Any, names: dict[int, str]) -> Any:
    if isinstance(cell, list):
        return [_with_names(item, names) for item in cell]
    return names.get(cell, cell)
