"""Noticing that the axis of an array which should count layers counts tokens."""

from collections.abc import Callable
from typing import Any

import numpy as np

TOKEN_KEYS = ("attention_mask", "input_ids", "mask")  # arrays of (examples, tokens)
MAX_LAYERS, MIN_TOKENS = 100, 8
EXAMPLES = 1000  # that are looked at


def why_tokens(matrix: Callable[[int], Any], count: int, has_mask: bool = False) -> str | None:
    """`matrix` gives the (examples, width) array or tensor at each of `count` positions."""
    if has_mask:
        return "the file has a mask or token ids of that length"
    if count > MAX_LAYERS:
        return f"few models have {count} layers"
    if count < MIN_TOKENS:
        return None
    first, second, before, last = (matrix(k)[:EXAMPLES] for k in (0, 1, count - 2, count - 1))
    zero_at_start, zero_at_end, same_at_start, same_at_end = (
        np.asarray(way.all(1)) for way in (first == 0, last == 0, first == second, last == before)
    )
    # Padding is zeros, or one vector repeated, and it lies at one end only.
    for is_padded in (zero_at_start != zero_at_end, same_at_start != same_at_end):
        if 0.1 < is_padded.mean() < 1:
            return "some examples are padded along it, and others are not"
    return None
