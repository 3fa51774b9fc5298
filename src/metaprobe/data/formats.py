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
    units, default_unit : what an example may be, and what it is in a task that names none.
    roles : those under `columns` that it reads, or None for all of a table's.
    """

    suffixes: tuple[str, ...]
    keys: tuple[str, ...] = ()
    units: tuple[Unit, ...] = ("sentence", "token", "span", "span_pair")
    default_unit: Unit = "sentence"
    roles: tuple[str, ...] | None = None


_TABLE = ("unit", "columns", "offsets", "strip", "contrast", "splits")
TABLES = {
    "csv": Format((".csv",), (*_TABLE, "quoted", "header")),
    "tsv": Format((".tsv",), (*_TABLE, "quoted", "header")),
    "xlsx": Format((".xlsx", ".xlsm"), (*_TABLE, "sheet", "header")),
    "jsonl": Format((".jsonl", ".ndjson"), _TABLE),
    "json": Format((".json",), _TABLE),
    "parquet": Format((".parquet", ".pq"), _TABLE),
    "arrow": Format((".arrow", ".feather"), _TABLE),
    "fasttext": Format((), ("strip",), ("sentence",), roles=()),
    "lines": Format((), ("strip",), ("sentence",), roles=()),
}
TYPED = ("csv", "tsv", "xlsx", "fasttext", "lines")  # where outer white space is usually layout
FORMATS: dict[str, Format] = {
    **TABLES,
    "conllu": Format(
        (".conllu", ".conllup", ".cupt"),
        ("unit", "columns", "empty_nodes"),
        ("token",),
        "token",
        ("text", "label"),
    ),
    "conll": Format((".conll",), ("unit", "columns"), ("token",), "token", ("text", "label")),
    "spert": Format((), ("unit",), ("span", "span_pair"), roles=()),
    "brat": Format((".ann",), ("unit",), ("span", "span_pair"), "span", ()),
    "vectors": Format(
        ARRAY_SUFFIXES,
        ("train_labels", "test_labels", "layer_axis", "numbering", "splits"),
        roles=("vectors", "label"),
    ),
}


def format_of(path: str) -> str | None:
    """The format that a file's name implies. A folder is brat's, or from `save_to_disk`."""
    if Path(path).is_dir():
        return "brat" if annotation_files(path) else "arrow"
    suffix = plain_suffix(path)
    return next((name for name, kind in FORMATS.items() if suffix in kind.suffixes), None)


def plain_suffix(path: str) -> str:
    """The last ending of a file's name, but for that of its compression."""
    name = Path(path.lower())
    return (name.with_suffix("") if name.suffix in COMPRESSED_SUFFIXES else name).suffix


def annotation_files(path: str) -> list[Path]:
    """brat's file at this path, or those in this folder and below it."""
    return [Path(path)] if path.lower().endswith(".ann") else sorted(Path(path).rglob("*.ann"))


def files_at(path: str) -> list[str]:
    """The file itself; brat's with their texts; or the data of a folder from `save_to_disk`."""
    if annotated := annotation_files(path):
        return [one.as_posix() for file in annotated for one in (file, file.with_suffix(".txt"))]
    patterns = ("data-*.arrow", "dataset.arrow", "state.json")
    found = [
        file for name in patterns for depth in ("", "*/") for file in Path(path).glob(depth + name)
    ]
    return sorted(file.as_posix() for file in found) or [path]
