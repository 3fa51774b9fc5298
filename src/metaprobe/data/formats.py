"""The registry of input formats. A new one is a reader function and a line in `FORMATS`."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from metaprobe.data import arrays, conll, spert, tables, vectors
from metaprobe.data.dataset import Dataset
from metaprobe.data.example import Example, Unit
from metaprobe.errors import InputError

if TYPE_CHECKING:
    from metaprobe.data.spec import TaskSpec


class Format(NamedTuple):
    """How to read one kind of file.

    Attributes
    ----------
    read : takes the path and the task's settings, and yields examples or returns a whole dataset.
    suffixes : the endings of file names that imply this format.
    keys : those of a task's keys, beyond the ones that every format has, that the reader uses.
    units : what an example may be. A task that names none is of tokens if it can be nothing else.
    """

    read: Callable[[Path, "TaskSpec"], Iterable[Example] | Dataset]
    suffixes: tuple[str, ...]
    keys: tuple[str, ...] = ()
    units: tuple[Unit, ...] = ("sentence", "token", "span", "span_pair")


_TABLE = ("unit", "columns", "offsets", "strip", "contrast")
FORMATS: dict[str, Format] = {
    "csv": Format(tables.read_table, (".csv",), (*_TABLE, "quoted", "header")),
    "tsv": Format(tables.read_table, (".tsv",), (*_TABLE, "quoted", "header")),
    "jsonl": Format(tables.read_table, (".jsonl", ".ndjson"), _TABLE),
    "json": Format(tables.read_table, (".json",), _TABLE),
    "parquet": Format(tables.read_table, (".parquet", ".pq"), _TABLE),
    "conllu": Format(
        conll.read_conllu, (".conllu",), ("unit", "columns", "empty_nodes"), ("token",)
    ),
    "conll": Format(conll.read_conll, (".conll",), ("unit", "columns"), ("token",)),
    "spert": Format(spert.read_spert, (), ("unit",), ("span", "span_pair")),
    "vectors": Format(
        vectors.read_vectors, arrays.SUFFIXES, ("train_labels", "test_labels", "layer_axis")
    ),
}


def format_of(path: str) -> str | None:
    """The format that a file's name implies."""
    suffix = Path(path.lower().removesuffix(".gz")).suffix
    return next((name for name, kind in FORMATS.items() if suffix in kind.suffixes), None)


def is_table(name: str | None) -> bool:
    return name in FORMATS and FORMATS[name].read is tables.read_table


def read_file(spec: "TaskSpec") -> Dataset:
    """The examples in the file that `spec` names as `train`."""
    path = Path(str(spec.train))
    found = FORMATS[spec.file_format].read(path, spec)
    dataset = found if isinstance(found, Dataset) else Dataset.from_examples(spec.task_unit, found)
    if not len(dataset):
        raise InputError(f"{path} has no examples. Check the file and the task's `columns`.")
    return replace(dataset, prompt=spec.prompt)
