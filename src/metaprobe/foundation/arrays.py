"""Small steps on columns and arrays, which need neither pandas nor torch."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np


def as_list(column: Any) -> list:
    return column.to_pylist() if hasattr(column, "to_pylist") else list(column)


def first_seen(keys: Iterable[Hashable]) -> np.ndarray:
    """A number for each key, which equal keys share, counting up in order of first appearance."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(key, len(seen)) for key in keys], int)


def from_torch(values: Any) -> Any:
    if not hasattr(values, "detach"):
        return values
    values = values.detach().cpu()
    is_narrow_float = values.is_floating_point() and values.itemsize < 4
    return (values.float() if is_narrow_float else values).numpy()
