"""Ready vectors with labels, from any kind of model."""

import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from metaprobe.data.dataset import Dataset
from metaprobe.data.example import checked_label
from metaprobe.data.text import place, read_lines
from metaprobe.data.text_matrix import SAVE_BARE, read_number_rows
from metaprobe.errors import InputError

if TYPE_CHECKING:
    from metaprobe.data.spec import TaskSpec

_VECTOR_KEYS = ("vectors", "X", "embeddings")
_LABEL_KEYS = ("labels", "y")


def read_vectors(path: Path, spec: "TaskSpec") -> Dataset:
    """A matrix with a row for each example, labelled by a second file or from inside this one."""
    labels_path = Path(spec.train_labels) if spec.train_labels else None
    arrays = _arrays(path, spec.encoding)
    vectors = _matrix(path, arrays)
    if labels_path is not None and labels_path.suffix.lower() != ".npy":
        labels = read_lines(labels_path, spec.encoding)
        origins = [place(labels_path, number) for number in range(1, len(labels) + 1)]
        _refuse_row_numbers(labels, labels_path)
    else:
        holder = {"labels": _arrays(labels_path)["vectors"]} if labels_path else arrays
        stored = next((holder[key] for key in _LABEL_KEYS if key in holder), None)
        if stored is None or stored.ndim != 1:
            raise InputError(
                f"{labels_path or path} has no list of labels. Store one as `labels`, or name a "
                "file with a label on each line as `train_labels` (and `test_labels`)."
            )
        origins = [f"{path}, row {number}" for number in range(1, len(stored) + 1)]
        labels = _as_text(stored, labels_path or path, spec)
    if len(labels) != len(vectors):
        raise InputError(
            f"{path} has {len(vectors)} vectors but {labels_path or path} has {len(labels)} "
            "labels. Give one label for each vector, with no header and no blank lines. "
            + SAVE_BARE
        )
    return vector_dataset(vectors, labels, origins, path.name)


def _as_text(labels: np.ndarray, path: Path, spec: "TaskSpec") -> list[str]:
    if labels.dtype.kind == "f" and "nan" not in spec.ignore_labels and np.isnan(labels).any():
        raise InputError(
            f"{path}, row {np.isnan(labels).argmax() + 1}: the label is NaN. Label that row, or "
            "leave out all such rows with `ignore_labels: [nan]`."
        )
    if labels.dtype.kind != "S":
        return labels.astype(str).tolist()
    texts = []
    for row, label in enumerate(labels.tolist(), 1):
        try:
            texts.append(label.decode(spec.encoding or "utf-8"))
        except UnicodeDecodeError as error:
            raise InputError(
                f"{path}, row {row}: the label {label!r} is not text in {error.encoding}. "
                "Store the labels as strings, or set the task's `encoding`."
            ) from None
    return texts


def _refuse_row_numbers(labels: list[str], path: Path) -> None:
    """A number before each label would make every line a label of its own."""
    numbered = [re.match(r'"?(\d+)"?[,;\t].', label) for label in labels[1:]]
    if len(numbered) > 1 and len({found[1] for found in numbered if found}) == len(numbered):
        raise InputError(
            f"{place(path, 2)}: {labels[1]!r} looks like a row number and a label, as do the "
            f"lines after it. Give the labels alone. {SAVE_BARE}"
        )


def vector_dataset(
    vectors: np.ndarray, labels: list[str], origins: list[str], source: str
) -> Dataset:
    """Ready vectors, whose rows are named after their `source`."""
    names = (f"{source} row {row}" for row in range(1, len(labels) + 1))
    checked = map(checked_label, labels, origins)
    dataset = Dataset.from_columns("vector", origins, labels=checked, row_names=names)
    return replace(dataset, vectors=vectors)


def read_text_matrix(path: Path) -> np.ndarray:
    """Vectors from a text file, in float64."""
    return _matrix(path, {"vectors": read_number_rows(path)}, np.float64)


def _arrays(path: Path, encoding: str | None = None) -> dict[str, np.ndarray]:
    binary = (".npy", ".npz", ".safetensors")
    if path.name.lower().removesuffix(".gz").endswith(binary) and path.suffix.lower() == ".gz":
        raise InputError(f"{path} is gzipped, which only text files may be. Unzip it.")
    if path.suffix.lower() not in binary:
        return {"vectors": read_number_rows(path, encoding)}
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
