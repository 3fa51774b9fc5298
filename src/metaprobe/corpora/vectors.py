"""Ready vectors with labels, from any kind of model."""

import re
import zipfile
from pathlib import Path

import numpy as np

from metaprobe.corpora.example import Example, Sentence
from metaprobe.corpora.text import filled_lines, place, read_lines
from metaprobe.errors import InputError

_VECTOR_KEYS = ("vectors", "X", "embeddings")
_LABEL_KEYS = ("labels", "y")


def read_vectors(
    path: Path, labels_path: Path | None, encoding: str | None = None
) -> tuple[list[Example], np.ndarray]:
    """A matrix with a row for each example, labelled by a second file or from inside this one."""
    arrays = _arrays(path)
    vectors = _matrix(path, arrays)
    if labels_path is not None and labels_path.suffix.lower() != ".npy":
        labels = read_lines(labels_path, encoding)
        origins = [place(labels_path, number) for number in range(1, len(labels) + 1)]
    else:
        holder = {"labels": _arrays(labels_path)["vectors"]} if labels_path else arrays
        stored = next((holder[key] for key in _LABEL_KEYS if key in holder), None)
        if stored is None or stored.ndim != 1:
            raise InputError(
                f"{labels_path or path} has no list of labels. Store one as `labels`, or name a "
                "file with a label on each line as `train_labels` (and `test_labels`)."
            )
        labels = stored.astype(str).tolist()
        origins = [f"{path}, row {number}" for number in range(1, len(labels) + 1)]
    if len(labels) != len(vectors):
        raise InputError(
            f"{path} has {len(vectors)} vectors but {labels_path or path} has {len(labels)} "
            "labels. Give one label for each vector, with no header and no blank lines."
        )
    return labelled_rows(labels, origins, path.name), vectors


def labelled_rows(labels: list[str], origins: list[str], source: str) -> list[Example]:
    """Examples that have no text: their row stands in for it."""
    return [
        Example(Sentence.from_words([f"{source} row {row}"]), (), label, origin)
        for row, (label, origin) in enumerate(zip(labels, origins, strict=True), 1)
    ]


def read_text_matrix(path: Path) -> np.ndarray:
    """A row on each line, with white space, commas or semicolons between the numbers."""
    rows: list[np.ndarray] = []
    for origin, line in filled_lines(path):
        if not (line := line.replace('"', "").rstrip(",; ")):  # as a spreadsheet leaves them
            continue
        # Where semicolons or bare white space separate the numbers, a comma may be a decimal one.
        separator = ";" if ";" in line else "," if not re.search(r"[^,\s]\s+[^,\s]", line) else None
        try:
            rows.append(np.array(line.split(separator), dtype=np.float64))
        except ValueError as error:
            raise InputError(
                f"{origin}: {error}. Give only numbers, with a decimal point, and no header."
            ) from None
        if len(rows[-1]) != len(rows[0]):
            raise InputError(f"{origin}: there are {len(rows[-1])} numbers, not {len(rows[0])}.")
    return _matrix(path, {"vectors": np.array(rows)}, np.float64)


def _arrays(path: Path) -> dict[str, np.ndarray]:
    binary = (".npy", ".npz", ".safetensors")
    if path.name.lower().removesuffix(".gz").endswith(binary) and path.suffix.lower() == ".gz":
        raise InputError(f"{path} is gzipped, which only text files may be. Unzip it.")
    if path.suffix.lower() not in binary:
        return {"vectors": read_text_matrix(path)}
    from safetensors import SafetensorError

    try:
        if path.suffix.lower() == ".safetensors":
            from safetensors.torch import load_file  # NumPy has no bfloat16

            return {
                name: (tensor.float() if tensor.is_floating_point() else tensor).numpy()
                for name, tensor in load_file(path).items()
            }
        stored = np.load(path, allow_pickle=False)
        return {"vectors": stored} if isinstance(stored, np.ndarray) else dict(stored)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, SafetensorError) as error:
        raise InputError(
            f"{path} cannot be read ({error}). Save plain arrays of numbers or strings."
        ) from None


def _matrix(path: Path, arrays: dict[str, np.ndarray], dtype: type = np.float32) -> np.ndarray:
    named = [arrays[key] for key in _VECTOR_KEYS if key in arrays]
    matrices = [array for array in named or arrays.values() if array.ndim == 2]
    if len(matrices) != 1 or matrices[0].dtype.kind not in "fiub" or not matrices[0].size:
        shapes = {name: array.shape for name, array in arrays.items()}
        raise InputError(
            f"{path} must hold one matrix of numbers, with a row for each example (name it "
            f"`vectors` if there are several). It holds {shapes}."
        )
    with np.errstate(over="ignore"):
        matrix: np.ndarray = matrices[0].astype(dtype, copy=False)
    if len(bad := np.flatnonzero(~np.isfinite(matrix).all(axis=1))):
        raise InputError(
            f"{path}, row {bad[0] + 1}: a value is NaN, infinite or too large for float32. "
            "Mend or remove the row."
        )
    return matrix
