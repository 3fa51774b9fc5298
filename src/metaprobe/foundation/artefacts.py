"""Stored results: written atomically, stamped with what made them, and checked when read.

Every artefact has a `Stamp`. Arrays (safetensors), tables (Parquet) and records (JSON) carry it
inside the file; a `.npy` matrix has it in a `.json` file beside it.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from mmap import mmap
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

from metaprobe import __version__
from metaprobe.foundation.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 2  # the latest that can be read. A result has the lowest that can describe it
_KEY = "metaprobe"
_REPEATED = "repeated_columns"

PathLike = str | os.PathLike[str]
Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Stamp:
    """What an artefact is and what made it."""

    kind: str
    parameters: dict[str, Any] = field(default_factory=dict)
    lineage: dict[str, str] = field(default_factory=dict)  # name → digest, of all its ancestors
    info: dict[str, Any] = field(default_factory=dict)  # small results and provenance
    part: str = ""  # tells apart artefacts of one kind that are used together, such as shards
    digest: str = ""  # SHA-256 of the content
    format: int = 1
    version: str = __version__

    @property
    def name(self) -> str:
        return f"{self.kind} ({self.part})" if self.part else self.kind


def lineage(sources: Mapping[str, Stamp]) -> dict[str, str]:
    """The joint ancestry of artefacts (keyed by path), which must agree on every ancestor."""
    found: dict[str, tuple[str, str]] = {}
    for path, stamp in sources.items():
        for kind, digest in {**stamp.lineage, stamp.name: stamp.digest}.items():
            known, witness = found.setdefault(kind, (digest, path))
            if known != digest:
                raise InputError(
                    f"{witness} and {path} do not belong together: they come from different "
                    f"{kind}. Delete the one that was copied or left from another run, and rerun."
                )
    return {kind: digest for kind, (digest, _) in found.items()}


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.partial")
    scratch.unlink(missing_ok=True)  # a killed job may have left one
    try:
        yield scratch
        with scratch.open("r+b") as written:  # Windows syncs only a file that may be written
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        with suppress(OSError):  # Windows keeps a file that is still mapped
            scratch.unlink()


def write_text(path: PathLike, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def file_digest(path: PathLike) -> str:
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def save_arrays(path: PathLike, arrays: Arrays, stamp: Stamp) -> None:
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    stamp = replace(stamp, digest=_arrays_digest(arrays))
    with atomic(path) as scratch:
        scratch.write_bytes(save(arrays, {_KEY: json.dumps(asdict(stamp))}))


def load_arrays(path: PathLike, kind: str) -> tuple[Arrays, Stamp]:
    with reading(path), safe_open(os.fspath(path), "np") as stored:
        stamp = _stamp(path, json.loads(stored.metadata()[_KEY]), kind)
        arrays = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
        _check(stamp, _arrays_digest(arrays))
    return arrays, stamp


def save_table(
    path: PathLike, table: "pd.DataFrame", stamp: Stamp, repeated: Sequence[str] = ()
) -> None:
    """Each distinct text of the `repeated` columns is held and hashed once. That is format 2."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    stored = pa.Table.from_pandas(table.drop(columns=list(repeated)), preserve_index=False)
    content = stored.to_pydict()
    for position, name in enumerate(table):
        if name in repeated:
            texts, codes = content[name] = _distinct(table[name])
            column = pa.DictionaryArray.from_arrays(pa.array(codes, pa.int32()), texts)
            stored = stored.add_column(position, name, column)
    if repeated:
        stamp = replace(stamp, format=2, info=stamp.info | {_REPEATED: list(repeated)})
    metadata = {_KEY: json.dumps(asdict(replace(stamp, digest=_json_digest(content))))}
    # Without Arrow's own schema, other programs read the repeated columns as plain text.
    options = {"store_schema": False, "dictionary_pagesize_limit": 2**31 - 1} if repeated else {}
    stored = stored.replace_schema_metadata(None if repeated else metadata)
    with atomic(path) as scratch, pq.ParquetWriter(scratch, stored.schema, **options) as writer:
        writer.write_table(stored)
        writer.add_key_value_metadata(metadata if repeated else {})


def load_table(path: PathLike, kind: str) -> tuple["pd.DataFrame", Stamp]:
    import pandas as pd
    import pyarrow.parquet as pq

    with reading(path):
        stamp = _stamp(path, json.loads(pq.read_metadata(path).metadata[_KEY.encode()]), kind)
        repeated = stamp.info.get(_REPEATED, [])
        with pq.ParquetFile(path, read_dictionary=repeated) as file:
            stored = file.read()
        plain = stored.drop_columns(repeated)
        table, content = plain.to_pandas(), plain.to_pydict()
        for name in repeated:
            values: list[str | None] = []
            for chunk in stored[name].chunks:
                texts = dict(enumerate(chunk.dictionary.to_pylist()))
                values += map(texts.get, chunk.indices.to_pylist())
            table[name], content[name] = pd.Series(values, dtype=object), _distinct(values)
        _check(stamp, _json_digest(content))
    return table[stored.column_names], stamp


def _distinct(values: Iterable[str | None]) -> tuple[list[str], list[int | None]]:
    """The distinct texts in their order, and each value's place among them."""
    places: dict[str, int] = {}
    codes = [None if text is None else places.setdefault(text, len(places)) for text in values]
    return list(places), codes


def save_record(path: PathLike, record: dict[str, Any], stamp: Stamp) -> None:
    stamp = replace(stamp, digest=_json_digest(record))
    write_text(path, json.dumps({**record, _KEY: asdict(stamp)}, indent=1) + "\n")


def load_record(path: PathLike, kind: str) -> tuple[dict[str, Any], Stamp]:
    with reading(path):
        record = json.loads(Path(path).read_bytes())
        stamp = _stamp(path, record.pop(_KEY), kind)
        _check(stamp, _json_digest(record))
    return record, stamp


@contextmanager
def filling_array(path: Path, shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    """Yield a float32 memory map of zeros to fill; it appears at `path` on success.

    The map is then closed, since Windows cannot rename a mapped file. Do not use it afterwards.
    """
    with atomic(path) as scratch:
        array = np.lib.format.open_memmap(scratch, "w+", np.float32, shape)
        if hasattr(os, "posix_fallocate"):
            # Claim the space now: a full disk under a sparse map is a bare SIGBUS.
            with scratch.open("r+b") as stream:
                os.posix_fallocate(stream.fileno(), 0, scratch.stat().st_size)
        yield array
        array.flush()
        cast(mmap, array.base).close()


@contextmanager
def writing_matrix(path: Path, shape: tuple[int, ...], stamp: Stamp) -> Iterator[np.ndarray]:
    """As `filling_array`, and the stamp follows."""
    with filling_array(path, shape) as matrix:
        yield matrix
    stamp = replace(stamp, digest=file_digest(path))
    write_text(path.with_suffix(".json"), json.dumps(asdict(stamp), indent=1) + "\n")


def load_matrix(path: PathLike, kind: str) -> tuple[np.ndarray, Stamp]:
    with reading(path):
        stamp = _stamp(path, json.loads(Path(path).with_suffix(".json").read_bytes()), kind)
        _check(stamp, file_digest(path))
        return np.load(path, mmap_mode="r"), stamp


def read_stamp(path: PathLike) -> Stamp:
    """An artefact's stamp (give a matrix's `.json`), without checking the content."""
    if Path(path).suffix == ".safetensors":
        return arrays_stamp(path)
    with reading(path):
        if Path(path).suffix == ".parquet":
            import pyarrow.parquet as pq

            text = pq.read_metadata(path).metadata[_KEY.encode()]
        else:
            text = Path(path).read_bytes()
        fields = json.loads(text)
        return Stamp(**fields.get(_KEY, fields))


def arrays_stamp(path: PathLike) -> Stamp:
    """That of a file which `save_arrays` wrote, whatever it is called."""
    with reading(path), safe_open(os.fspath(path), "np") as stored:
        return Stamp(**json.loads(stored.metadata()[_KEY]))


def add_to_stamp(path: Path, **info: Any) -> None:
    """Rewrite an artefact (give a matrix's `.json`) with the same content, and more `info`."""
    stamp = read_stamp(path)
    stamp = replace(stamp, info=stamp.info | info)
    if path.suffix == ".safetensors":
        save_arrays(path, load_arrays(path, stamp.kind)[0], stamp)
    elif path.suffix == ".parquet":
        import pyarrow.parquet as pq

        metadata = {_KEY: json.dumps(asdict(stamp))}
        with reading(path), atomic(path) as scratch:
            pq.write_table(pq.read_table(path).replace_schema_metadata(metadata), scratch)
    elif stamp.kind == "vectors":
        write_text(path, json.dumps(asdict(stamp), indent=1) + "\n")
    else:
        save_record(path, load_record(path, stamp.kind)[0], stamp)


def stored_stamp(path: PathLike) -> Stamp | None:
    """None if the file is missing or damaged, which the job that reads it will report."""
    try:
        return read_stamp(path)
    except (OSError, InputError):
        return None


def _arrays_digest(arrays: Arrays) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _json_digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _stamp(path: PathLike, fields: dict[str, Any], kind: str) -> Stamp:
    if fields["format"] > FORMAT:
        raise InputError(
            f"{path} has format {fields['format']}, and this metaprobe reads formats up to "
            f"{FORMAT}. Upgrade metaprobe."
        )
    if fields["kind"] != kind:
        raise InputError(f"{path} holds {fields['kind']}, not {kind}. Check the path.")
    return Stamp(**fields)


def _check(stamp: Stamp, digest: str) -> None:
    if stamp.digest != digest:
        raise ValueError("its content does not match its checksum")


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (InputError, FileNotFoundError, PermissionError, MemoryError):
        raise
    except Exception as error:  # each file format's library has exceptions of its own
        raise InputError(
            f"{path} is truncated, damaged or not metaprobe's ({error}). Delete it and rerun."
        ) from error
