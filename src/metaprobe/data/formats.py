"""The input formats: how each is recognised, and what it can hold. `readers` reads them."""

from pathlib import Path
from typing import NamedTuple

from metaprobe.data.example import Unit

ARRAY_SUFFIXES = (".npy", ".npz", ".safetensors", ".pt", ".pth", ".hdf5", ".h5")
COMPRESSED_SUFFIXES = (".gz", ".zst", ".zstd")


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


_TABLE = ("unit", "columns", "offsets", "strip", "contrast", "splits")
TABLES = {
    "csv": Format((".csv",), (*_TABLE, "quoted", "header")),
    "tsv": Format((".tsv",), (*_TABLE, "quoted", "header")),
    "xlsx": Format((".xlsx", ".xlsm"), (*_TABLE, "sheet", "header")),
    "jsonl": Format((".jsonl", ".ndjson"), _TABLE),
    "json": Format((".json",), _TABLE),
    "parquet": Format((".parquet", ".pq"), _TABLE),
    "arrow": Format((".arrow",), _TABLE),
    "fasttext": Format((), ("strip",), ("sentence",)),
    "lines": Format((), ("strip",), ("sentence",)),
}
TYPED = ("csv", "tsv", "xlsx", "fasttext", "lines")  # where outer white space is usually layout
FORMATS: dict[str, Format] = {
    **TABLES,
    "conllu": Format(
        (".conllu", ".conllup", ".cupt"), ("unit", "columns", "empty_nodes"), ("token",)
    ),
    "conll": Format((".conll",), ("unit", "columns"), ("token",)),
    "spert": Format((), ("unit",), ("span", "span_pair")),
    "vectors": Format(
        ARRAY_SUFFIXES, ("train_labels", "test_labels", "layer_axis", "numbering", "splits")
    ),
}


def format_of(path: str) -> str | None:
    """The format that a file's name implies. A folder is taken to be from `save_to_disk`."""
    if Path(path).is_dir():
        return "arrow"
    suffix = plain_suffix(path)
    return next((name for name, kind in FORMATS.items() if suffix in kind.suffixes), None)


def plain_suffix(path: str) -> str:
    """The last ending of a file's name, but for that of its compression."""
    name = Path(path.lower())
    return (name.with_suffix("") if name.suffix in COMPRESSED_SUFFIXES else name).suffix


def files_at(path: str) -> list[str]:
    """The file itself, or those that hold the data of a folder from `save_to_disk`."""
    patterns = ("data-*.arrow", "dataset.arrow", "state.json")
    found = [
        file for name in patterns for depth in ("", "*/") for file in Path(path).glob(depth + name)
    ]
    return sorted(file.as_posix() for file in found) or [path]
