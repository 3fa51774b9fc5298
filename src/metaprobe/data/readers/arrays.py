"""Opening a file of arrays, as a memory map where its format allows."""

import json
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from metaprobe.data.formats import ARRAY_SUFFIXES, COMPRESSED_SUFFIXES
from metaprobe.data.readers.containers import require_expansion, require_zip_expansion
from metaprobe.data.readers.text_matrix import read_number_rows
from metaprobe.foundation.arrays import from_torch
from metaprobe.foundation.errors import InputError

NEUROX_INDEX = "sentence_to_index"


def open_arrays(
    path: Path, encoding: str | None = None, numbering: str | None = None
) -> dict[str, Any]:
    """Each array by its name, which is "vectors" in a file of one. Any other file is a text matrix.

    An array is NumPy's, a torch tensor or an HDF5 dataset, none of which has been read yet.
    """
    suffix = path.suffix.lower()
    if suffix in COMPRESSED_SUFFIXES and path.stem.lower().endswith(ARRAY_SUFFIXES):
        raise InputError(f"{path} is compressed, which only text files may be. Unzip it.")
    if suffix not in ARRAY_SUFFIXES:
        return {"vectors": read_number_rows(path, encoding, numbering)}
    try:
        stored = _open(path, suffix)
    except (ImportError, MemoryError, InputError):
        raise
    except Exception as error:  # each format's library has exceptions of its own
        cause = "it holds objects besides tensors" if "weights_only" in str(error) else error
        raise InputError(
            f"{path} cannot be read ({cause}). Save plain arrays of numbers or strings."
        ) from None
    arrays = {}
    for name, value in (stored if isinstance(stored, dict) else {"vectors": stored}).items():
        if isinstance(value, list | tuple) and all(isinstance(v, str | int) for v in value):
            value = np.array(value)  # labels, in a dict that torch saved
        if hasattr(value, "shape"):
            arrays[str(name)] = value
    if not arrays:
        raise InputError(f"{path} holds no array. Join a list of tensors with `torch.stack`.")
    return arrays


def _open(path: Path, suffix: str) -> Any:
    if suffix in (".npz", ".pt", ".pth") and zipfile.is_zipfile(path):
        require_zip_expansion(path)
    if suffix == ".safetensors":
        from safetensors.torch import load_file  # NumPy has no bfloat16

        return load_file(path)
    if suffix in (".pt", ".pth"):
        import torch

        return torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    if suffix in (".hdf5", ".h5"):
        import h5py

        try:
            arrays = dict(h5py.File(path, locking=False))  # a cluster's disks may have no locks
        except OSError:  # this process has the file open already, with a lock
            arrays = dict(h5py.File(path))
        own = (a for a in arrays.values() if isinstance(a, h5py.Dataset) and not a.is_virtual)
        require_expansion(path, sum(a.nbytes for a in own if a.file.filename == str(path)))
        return arrays
    stored = np.load(path, mmap_mode="r", allow_pickle=False)
    return stored if isinstance(stored, np.ndarray) else dict(stored)


def as_numpy(array: Any) -> np.ndarray:
    """A small array, such as the labels, in memory."""
    found = np.asarray(from_torch(array))
    return found.astype("S") if found.dtype == object else found  # HDF5's strings


def neurox_sentences(path: Path, arrays: dict[str, Any]) -> list[tuple[str, Any]]:
    """The sentences of a NeuroX file, in order, each with its (layers, words, width) array."""
    try:
        index = json.loads(as_numpy(arrays[NEUROX_INDEX]).item())
        numbered = sorted((int(number), text) for text, number in index.items())
        # NeuroX marks a repeated sentence, so that each has a key of its own.
        found = [(re.sub(r" \(Occurrence \d+\)$", "", t), arrays[str(n)]) for n, t in numbered]
        (_,) = {(array.shape[:-2], array.shape[-1]) for _, array in found}
    except (ValueError, KeyError, AttributeError, IndexError) as error:
        raise InputError(
            f"{path} is not as NeuroX writes it ({error!r}). It needs `{NEUROX_INDEX}`, and under "
            "each sentence's number an array of (layers, words, width)."
        ) from None
    if unlisted := sorted(filter(str.isdecimal, set(arrays) - set(map(str, index.values())))):
        raise InputError(
            f"{path}: the array {unlisted[0]!r} is not in `{NEUROX_INDEX}`, as happens when a "
            "sentence is repeated. Extract the activations again, with a recent NeuroX."
        )
    return found
