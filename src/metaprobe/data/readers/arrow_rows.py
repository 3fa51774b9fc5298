"""Parquet files, Arrow files and the folders of Hugging Face's `save_to_disk`, as records."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from metaprobe.data.readers.containers import require_expansion
from metaprobe.data.readers.records import SPLIT_COLUMN, Record
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.errors import InputError


def parquet_rows(path: Path, _: TaskSpec) -> Iterator[Record]:
    from pyarrow.parquet import ParquetFile

    with _reading(path, "Parquet"), ParquetFile(path) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        require_expansion(path, sum(group.total_byte_size for group in groups))
        yield from _records(path, file.schema_arrow, file.iter_batches(256))


def arrow_rows(path: Path, spec: TaskSpec) -> Iterator[Record]:
    """The parts of a `DatasetDict` have their names in the column "split"."""
    if not path.is_dir():
        with _reading(path, "Arrow"), pa.memory_map(str(path)) as file:
            if file.read_at(min(6, file.size()), 0) == b"ARROW1":  # a file, as Feather is too
                reader = pa.ipc.open_file(file)
                batches = map(reader.get_batch, range(reader.num_record_batches))
            else:
                batches = reader = pa.ipc.open_stream(file)
            yield from _records(path, reader.schema, batches)
    elif (path / "dataset_dict.json").is_file():
        with _reading(path, "a saved DatasetDict"):
            names = json.loads((path / "dataset_dict.json").read_bytes())["splits"]
        if spec.is_test and len(names) > 1:
            raise InputError(f"{path} holds the splits {names}. Name one, as {path / names[-1]}.")
        for name in names:
            for record in arrow_rows(path / name, spec):
                yield record if record.has(SPLIT_COLUMN) else record.with_cell(SPLIT_COLUMN, name)
    else:
        with _reading(path, "a folder from save_to_disk"):
            state = json.loads((path / "state.json").read_bytes())
            files = [path / Path(entry["filename"]).name for entry in state["_data_files"]]
        for file in files:
            yield from arrow_rows(file, spec)


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, json.JSONDecodeError, pa.ArrowException) as error:
        raise InputError(
            f"{path} cannot be read as {kind} ({error}). Check the file, or set its `format`."
        ) from None


def _records(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[Record]:
    names, labels, number, size = tuple(schema.names), _label_names(schema.metadata or {}), 0, 0
    for batch in batches:
        require_expansion(path, size := size + batch.nbytes)  # with repeats written out
        columns = (
            _with_names(column.to_pylist(), labels[name]) if name in labels else column.to_pylist()
            for name, column in zip(names, batch.columns, strict=True)
        )
        for row in zip(*columns, strict=True):
            yield Record(f"{path}, row {(number := number + 1)}", names, row, str(path))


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
