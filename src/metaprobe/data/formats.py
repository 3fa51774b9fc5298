"""The input formats: how each is recognised, and what it can hold. `readers` reads them."""

from pathlib import Path
from typing import NamedTuple

from metaprobe.data.example import Unit

ARRAY_SUFFIXES = (".npy", ".npz", ".safetensors", ".pt", ".pth", ".hdf5", ".h5")


class Format(NamedTuple):
    """One kind of file.

    Attributes
    ----------
    suffixes : the endings of file names that imply this format.
    keys : those of a task's keys, beyond the ones that every format has, that its reader uses.
    units : what an example may be. A task that names none is of tokens if it can be nothing else.
    """

    suffixes: tuple[str, ...]
    keys: tuple[str, ...] = ()
    units: tuple[Unit, ...] = ("sentence", "token", "span", "span_pair")


_TABLE = ("unit", "columns", "offsets", "strip", "contrast")
TABLES = {
    "csv": Format((".csv",), (*_TABLE, "quoted", "header")),
    "tsv": Format((".tsv",), (*_TABLE, "quoted", "header")),
    "jsonl": Format((".jsonl", ".ndjson"), _TABLE),
    "json": Format((".json",), _TABLE),
    "parquet": Format((".parquet", ".pq"), _TABLE),
}
FORMATS: dict[str, Format] = {
    **TABLES,
    "conllu": Format((".conllu",), ("unit", "columns", "empty_nodes"), ("token",)),
    "conll": Format((".conll",), ("unit", "columns"), ("token",)),
    "spert": Format((), ("unit",), ("span", "span_pair")),
    "vectors": Format(ARRAY_SUFFIXES, ("train_labels", "test_labels", "layer_axis")),
}


def format_of(path: str) -> str | None:
    """The format that a file's name implies."""
    suffix = Path(path.lower().removesuffix(".gz")).suffix
    return next((name for name, kind in FORMATS.items() if suffix in kind.suffixes), None)
