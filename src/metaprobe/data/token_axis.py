"""Noticing that the axis of an array which should count layers counts tokens."""

from collections.abc import Callable
from typing import Any

import numpy as np

TOKEN_KEYS = ("attention_mask", "input_ids", "mask")  # arrays of (examples, tokens)
MAX_LAYERS = 100
EXAMPLES = 1000  # that are looked at


def why_tokens(matrix: Callable[[int], Any], count: int, has_mask: bool = False) -> str | None:
    """`matrix` gives the (examples, width) array or tensor at each of `count` positions."""
    if has_mask:
        return "the file has a mask or token ids of that length"
    if count > MAX_LAYERS:
        return f"few models have {count} layers"
    if count < 3:
        return None
    first, before, last = (matrix(position)[:EXAMPLES] for position in (0, count - 2, count - 1))
    ways = ((last == 0) & (first != 0), (first == 0) & (last != 0), last == before)
    for is_padding in (np.asarray(way.all(1)) for way in ways):
        if 0.1 < is_padding.mean() < 1:
            return "some examples are padded along it, and others are not"
    return None
