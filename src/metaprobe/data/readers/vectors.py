"""Ready vectors with labels, from any kind of model."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from metaprobe.data.columns import Columns
from metaprobe.data.dataset import Dataset
from metaprobe.data.example import checked_label
from metaprobe.data.formats import ARRAY_SUFFIXES
from metaprobe.data.labels import whole_number
from metaprobe.data.readers.arrays import NEUROX_INDEX, as_numpy, neurox_sentences, open_arrays
from metaprobe.data.readers.records import SPLIT_COLUMN
from metaprobe.data.readers.split_column import follows_split_column, split_named
from metaprobe.data.readers.text import place, read_lines
from metaprobe.data.readers.text_matrix import SAVE_BARE, read_number_rows
from metaprobe.data.ready import ReadyVectors, VectorFile, finite
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.errors import InputError, suggest
from metaprobe.foundation.token_axis import TOKEN_KEYS, why_tokens

_VECTOR_KEYS = ("vectors", "X", "embeddings")
_LABEL_KEYS = ("labels", "y")


def read_vectors(path: Path, spec: TaskSpec) -> Dataset:
    """Vectors for each example, labelled by a second file or from inside this one."""
    arrays = open_arrays(path, spec.encoding, spec.numbering)
    has_labels = not spec.file_label and (
        spec.labelled or arrays.keys() & _label_keys(spec.columns)
    )
    labels, origins = _labels(path, arrays, spec) if has_labels else (None, None)
    columns: dict[str, Any] = {}
    if NEUROX_INDEX in arrays:
        sentences = neurox_sentences(path, arrays)
        file, columns = _neurox_file(path, sentences), _neurox_columns(sentences)
        if labels and origins and len(labels) == len(sentences) < file.examples:
            labels, origins = _tags(labels, origins, sentences)
    else:
        file = _array_file(path, arrays, None if labels is None else len(labels), spec)
    if spec.file_label:
        labels = [spec.file_label] * file.examples
    if labels is not None and len(labels) != file.examples:
        raise InputError(
            f"{path} has {file.examples} vectors but {spec.train_labels or path} has {len(labels)} "
            "labels. Give one label for each vector, with no header and no blank lines. "
            + SAVE_BARE
        )
    origins = origins or [f"{path}, row {number}" for number in range(1, file.examples + 1)]
    if (name := spec.columns.group) and (name in arrays or not spec.is_test):
        columns["groups"] = _beside(path, arrays, name, file.examples, spec)
    if (name := spec.columns.id) and (name in arrays or not spec.is_test):
        columns["ids"] = _beside(path, arrays, name, file.examples, spec)
    if name := spec.columns.split or _own_split_array(path, arrays, file.examples, spec):
        assert isinstance(name, str)
        named = zip(_beside(path, arrays, name, file.examples, spec), origins, strict=True)
        columns["splits"] = [split_named(value, name, origin, spec) for value, origin in named]
    return vector_dataset(file, labels, origins, **columns)


def vector_dataset(
    file: VectorFile, labels: list[str] | None, origins: list[str], **columns: Any
) -> Dataset:
    """Ready vectors. Unless `columns` has `row_names`, the rows are named after their file."""
    vectors, name = ReadyVectors.of(file), Path(file.name).name
    columns.setdefault("row_names", (f"{name} row {row + 1}" for row in range(file.examples)))
    if labels is not None:
        columns["labels"] = map(checked_label, labels, origins)
    columns["fingerprints"] = vectors.fingerprints()
    dataset = Dataset.from_columns("vector", origins, **columns)
    return replace(dataset, vectors=vectors)


def last_layer(spec: TaskSpec) -> int:
    """The number of the last layer in a task's training file, without reading its vectors."""
    path = Path(spec.path)
    if path.suffix.lower() not in ARRAY_SUFFIXES:
        return 0
    if NEUROX_INDEX in (arrays := open_arrays(path)):
        return _neurox_file(path, neurox_sentences(path, arrays)).depth
    if len(_vector_array(path, arrays, spec.columns).shape) == 2:
        return 0
    count = None if isinstance(spec.train, dict) else len(_labels(path, arrays, spec)[0])
    return _array_file(path, arrays, count, spec).depth


def read_text_matrix(path: Path) -> np.ndarray:
    """Vectors from a text file, in float64."""
    matrix = _vector_array(path, {"vectors": read_number_rows(path)}, Columns())
    return finite(matrix, np.arange(len(matrix)), str(path), np.float64)


def _vector_array(path: Path, arrays: dict[str, Any], columns: Columns) -> Any:
    """The array that `columns` names, or that has a usual name, or the only possible one."""
    others = {*_label_keys(columns), *TOKEN_KEYS, columns.group, columns.id, columns.split}
    names = [key for key in _VECTOR_KEYS if key in arrays] or arrays.keys() - others
    named = (
        [_array_named(path, arrays, columns.vectors)]
        if columns.vectors
        else [arrays[name] for name in names]
    )
    found: list[Any] = [array for array in named if len(array.shape) in (2, 3)]
    if len(found) != 1 or getattr(found[0].dtype, "kind", "f") not in "fiub" or 0 in found[0].shape:
        shapes = {name: tuple(array.shape) for name, array in list(arrays.items())[:10]}
        raise InputError(
            f"{path} must hold one matrix of numbers, with a row for each example (of several, "
            f"name one as `columns.vectors`). It holds {shapes}. Stack several layers into one "
            "array of (examples, layers, width)."
        )
    return found[0]


def _array_file(
    path: Path, arrays: dict[str, Any], count: int | None, spec: TaskSpec
) -> VectorFile:
    """Of the first two axes, the one whose length is not the `count` of labels holds the layers."""
    array = _vector_array(path, arrays, spec.columns)
    shape = tuple(array.shape)
    if len(shape) == 2:
        return VectorFile(str(path), lambda _: array[...], shape[0], 0, shape[1])
    axes = [axis for axis in (1, 0) if count in (None, shape[1 - axis])]
    if not axes:
        raise InputError(
            f"{path} has the shape {shape}, and there are {count} labels. Give one label for each "
            "example, with no header and no blank lines."
        )
    if spec.layer_axis is None and len(axes) > 1:
        labels = "" if count is None else f", and there are {count} labels"
        raise InputError(
            f"{path} has the shape {shape}{labels}, so it is not clear which axis counts the "
            "examples. Set `layer_axis` to 1 for (examples, layers, "
            "width), or to 0 for (layers, examples, width)."
        )
    axis = axes[0] if spec.layer_axis is None else spec.layer_axis

    def matrix(layer: int) -> Any:
        return array[:, layer] if axis else array[layer]

    if spec.layer_axis is None:
        has_mask = any(tuple(arrays[key].shape) == shape[:2] for key in TOKEN_KEYS if key in arrays)
        if reason := why_tokens(matrix, shape[axis], has_mask):
            raise InputError(
                f"{path} has the shape {shape}, and its axis {axis} seems to count tokens, not "
                f"layers: {reason}. Pool each text's tokens into one vector. If those are layers, "
                f"set `layer_axis: {axis}`."
            )
    return VectorFile(str(path), matrix, shape[1 - axis], shape[axis] - 1, shape[2], axis)


def _neurox_file(path: Path, sentences: list[tuple[str, Any]]) -> VectorFile:
    *layers, _, width = sentences[0][1].shape

    def matrix(layer: int) -> np.ndarray:
        return np.concatenate([array[layer] if layers else array for _, array in sentences])

    count = sum(array.shape[-2] for _, array in sentences)
    return VectorFile(str(path), matrix, count, layers[0] - 1 if layers else 0, width)


def _neurox_columns(sentences: list[tuple[str, Any]]) -> dict[str, list[str]]:
    """The words of a sentence form a group, and each is named by its place in the sentence."""
    words = [(text, n) for text, array in sentences for n in range(1, array.shape[-2] + 1)]
    return {"groups": [t for t, _ in words], "row_names": [f"word {n} of: {t}" for t, n in words]}


def _tags(
    lines: list[str], origins: list[str], sentences: list[tuple[str, Any]]
) -> tuple[list[str], list[str]]:
    """NeuroX's own files of labels have a line for each sentence, with a tag for each word."""
    tagged = []
    for line, origin, (_, array) in zip(lines, origins, sentences, strict=True):
        if len(tags := line.split()) != array.shape[-2]:
            raise InputError(
                f"{origin} has {len(tags)} tag(s), and its sentence has {array.shape[-2]} vectors. "
                "Give one tag for each word."
            )
        tagged += [(tag, origin) for tag in tags]
    return [tag for tag, _ in tagged], [origin for _, origin in tagged]


def _labels(path: Path, arrays: dict[str, Any], spec: TaskSpec) -> tuple[list[str], list[str]]:
    """Each label, and its place."""
    own = Path(spec.train_labels) if spec.train_labels else None
    if own is not None and own.suffix.lower() not in ARRAY_SUFFIXES:
        labels = read_lines(own, spec.encoding)
        if "label" in spec.columns.named:
            raise InputError(f"{own} has a label on each line, so remove `columns.label`.")
        if not spec.has_values:
            _refuse_row_numbers(labels, own)
        elif spec.target == "multilabel":
            labels = [line.strip() or "[]" for line in labels]
        else:
            labels = [_numbers_in(line) for line in labels]
        return labels, [place(own, number) for number in range(1, len(labels) + 1)]
    stored = _label_array(own or path, open_arrays(own) if own else arrays, spec.columns, bool(own))
    is_numbers = spec.target == "continuous" and "float" in str(getattr(stored, "dtype", ""))
    if spec.has_values and stored is not None and len(stored.shape) in (2, 2 - is_numbers):
        labels = _rows_as_text(as_numpy(stored).reshape(len(stored), -1), own or path, spec)
        return labels, [f"{path}, row {number}" for number in range(1, len(labels) + 1)]
    if stored is None or not stored.shape or tuple(stored.shape[1:]) not in ((), (1,)):
        raise InputError(
            f"{own or path} has no list of labels, with one for each example. Store one as "
            "`labels`, or name a file with a label on each line as `train_labels` (and "
            "`test_labels`, or a test set's `labels`)."
        )
    labels = _as_text(as_numpy(stored).reshape(-1), own or path, spec)
    return labels, [f"{path}, row {number}" for number in range(1, len(labels) + 1)]


def _label_keys(columns: Columns) -> tuple[str, ...]:
    return (columns.label,) if "label" in columns.named else _LABEL_KEYS


def _label_array(path: Path, arrays: dict[str, Any], columns: Columns, is_only_labels: bool) -> Any:
    """None if the file has none. A file of one array calls it "vectors", whatever it holds."""
    if "label" in columns.named:
        return _array_named(path, arrays, columns.label)
    if len(names := [key for key in _LABEL_KEYS if key in arrays]) > 1:
        raise InputError(f"{path} has the arrays {names}. Name the labels' as `columns.label`.")
    return arrays[names[0]] if names else arrays.get("vectors") if is_only_labels else None


def _array_named(path: Path, arrays: dict[str, Any], name: str) -> Any:
    if name not in arrays:
        raise InputError(f"{path} has no array {name!r}. {suggest(name, list(arrays)[:30])}")
    return arrays[name]


def _numbers_in(line: str) -> str:
    """Commas stand between numbers only where those have decimal points."""
    cells = re.split(r"[\s;,]+" if "." in line else r"[\s;]+", line.strip())
    return json.dumps(cells) if len(cells) > 1 else line


def _rows_as_text(matrix: np.ndarray, path: Path, spec: TaskSpec) -> list[str]:
    """A row of numbers; or of 0 and 1, whose columns are the labels 0, 1, 2 and so on."""
    if spec.target == "continuous":
        # As text, float32's 0.1 stays 0.1. An ignored number stands for its whole row.
        rows = matrix.astype(str).tolist()
        left_out = [
            [n for n in row if n == "nan" or whole_number(n) in spec.ignored] for row in rows
        ]
        pairs = zip(rows if matrix.shape[1] == 1 else matrix.tolist(), left_out, strict=True)
        return [
            whole_number(out[0]) if out else json.dumps(list(map(float, row))) for row, out in pairs
        ]
    if not np.isin(matrix, (0, 1)).all():
        raise InputError(f"{path}: give the labels as a matrix of 0 and 1, with a column for each.")
    return [json.dumps(np.flatnonzero(row).tolist()) for row in matrix]


def _beside(path: Path, arrays: dict[str, Any], name: str, count: int, spec: TaskSpec) -> list[str]:
    """An array that `columns` names, such as the groups."""
    if len(values := as_numpy(_array_named(path, arrays, name)).reshape(-1)) != count:
        raise InputError(f"{path} has {count} vectors and {len(values)} {name!r}. Give one each.")
    return _as_text(values, path, spec)


def _own_split_array(path: Path, arrays: dict[str, Any], count: int, spec: TaskSpec) -> str | None:
    if tuple(getattr(arrays.get(SPLIT_COLUMN), "shape", ())) not in ((count,), (count, 1)):
        return None
    cells = _as_text(as_numpy(arrays[SPLIT_COLUMN]).reshape(-1), path, spec)
    return SPLIT_COLUMN if follows_split_column(spec, cells) else None


def _as_text(labels: np.ndarray, path: Path, spec: TaskSpec) -> list[str]:
    if labels.dtype.kind == "f" and "nan" not in spec.ignored and np.isnan(labels).any():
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
