"""Which model and options made the arrays that `embed` has returned."""

import weakref
from typing import Any

import numpy as np

Origin = dict[str, Any]  # arguments of `embed`, as JSON can hold them

_known: dict[int, tuple[Origin, list[int], int]] = {}  # by the identity of an array


def remember(vectors: np.ndarray, origin: Origin, layers: list[int], heads: int) -> None:
    """`vectors` is (layers, rows, width), and owns its memory."""
    _known[id(vectors)] = origin, layers, heads
    weakref.finalize(vectors, _known.pop, id(vectors))


def is_from_embed(given: Any) -> bool:
    """Whether it is all of such an array, whose layers ascend however they were listed."""
    whole = _owner(given)
    return id(whole) in _known and given.size == whole.size and min(given.strides) > 0


def holds_heads(given: Any) -> bool:
    return id(whole := _owner(given)) in _known and _known[id(whole)][0]["site"] == "heads"


def origin_of(matrix: Any) -> Origin:
    """That of a view of one layer or head. It is empty for a copy, or for any other array."""
    whole = _owner(matrix)
    if id(whole) not in _known or matrix.ndim != 2 or matrix.strides != whole.strides[1:]:
        return {}
    origin, layers, heads = _known[id(whole)]
    place, rest = divmod(matrix.ctypes.data - whole.ctypes.data, whole.strides[0])
    row, column = divmod(rest // whole.itemsize, whole.shape[2])
    head, beyond = divmod(column, width := whole.shape[2] // heads)
    if row + len(matrix) > whole.shape[1] or beyond or matrix.shape[1] != width:
        return {}
    return origin | {"layer": layers[place]} | ({"head": head} if origin["site"] == "heads" else {})


def _owner(array: Any) -> Any:
    return array.base if isinstance(array, np.ndarray) and array.base is not None else array
