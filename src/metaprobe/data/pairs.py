"""Pairs of texts for patching, as a dataset in which each clean text precedes its corrupt one.

Both rows of a pair have its right and wrong answers, and any named spans, as `answer_columns`.
"""

import json
import reprlib
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from metaprobe.data.cells import as_text, printed_list
from metaprobe.data.dataset import Dataset
from metaprobe.data.in_memory import read_texts
from metaprobe.data.prompts import Prompt
from metaprobe.foundation.arrays import as_list
from metaprobe.foundation.errors import InputError, at

CLEAN, CORRUPT = "clean", "corrupt"  # the two rows' labels
RIGHT, WRONG, SPANS = "answer", "wrong", "spans"  # the keys of their `answer_columns`


def pair_cells(right: Any, wrong: Any, spans: Mapping[str, Any], origin: str) -> str:
    """One pair's checked cells, as JSON."""
    cells: dict[str, Any] = {RIGHT: _answers(right, "answer", origin)}
    cells[WRONG] = _answers(wrong, "wrong answer", origin)
    if both := {text.strip() for text in cells[RIGHT]} & {text.strip() for text in cells[WRONG]}:
        raise InputError(
            f"{origin}: {min(both)!r} is both right and wrong. Correct one of the two."
        )
    cells[SPANS] = {name: _span(cell, name, origin) for name, cell in spans.items()}
    return json.dumps(cells)


def read_pairs(
    clean: Any,
    corrupt: Any,
    right: Any,
    wrong: Any,
    spans: Mapping[str, Any],
    groups: Any,
    prompt: Prompt,
) -> Dataset:
    """From a notebook's arguments. One answer, or one span, may stand for those of every pair."""
    sides = []
    for name, texts in ((CLEAN, clean), (CORRUPT, corrupt)):
        with at(f"`{name}`"):
            sides.append(read_texts([texts] if isinstance(texts, str) else texts, prompt=prompt))
    if (count := len(sides[0])) != len(sides[1]):
        raise InputError(f"There are {count} clean texts and {len(sides[1])} corrupt ones.")
    origins = [f"pair {row}" for row in range(count)]
    rights, wrongs = _for_each(right, count, "answers"), _for_each(wrong, count, "wrong")
    by_name = {
        str(name): _for_each([given] * count if _is_offsets(given) else given, count, f"{name}")
        for name, given in spans.items()
    }
    cells = [
        pair_cells(rights[k], wrongs[k], {name: of[k] for name, of in by_name.items()}, origins[k])
        for k in range(count)
    ]
    named = list(map(as_text, _for_each(origins if groups is None else groups, count, "groups")))
    if None in named:
        raise InputError(f"`groups` has nothing for pair {named.index(None)}. Give it a name.")
    both, order = Dataset.concatenate(sides), np.arange(2 * count).reshape(2, -1).T.ravel()
    columns: Any = {name: column[order] for name, column in both.columns.items()}
    for name, column in {"origins": origins, "groups": named, "answer_columns": cells}.items():
        columns[name] = np.repeat(np.array(list(map(str, column)), object), 2)
    return replace(both, **columns | {"labels": np.array([CLEAN, CORRUPT] * count, object)})


def _for_each(given: Any, count: int, name: str) -> list:
    cells = [given] * count if isinstance(given, str) or not np.iterable(given) else as_list(given)
    if len(cells) != count:
        raise InputError(
            f"There are {count} pair(s), and `{name}` has {len(cells)} entries. Give one for each "
            "pair. A pair's several answers go in a list of their own."
        )
    return cells


def _answers(cell: Any, role: str, origin: str) -> list[str]:
    """The space before an answer is part of it, and that after it is not."""
    cell = printed_list(cell)
    is_several = np.iterable(cell) and not isinstance(cell, str | Mapping)
    texts = [as_text(item) for item in (as_list(cell) if is_several else [cell])]
    if not texts or not all(isinstance(text, str) and text for text in texts):
        raise InputError(
            f"{origin}: the {role} is {reprlib.repr(cell)}. Give a text, or a list of texts."
        )
    return list(dict.fromkeys(text.rstrip() or text for text in texts))


def _span(cell: Any, name: str, origin: str) -> str | list[int]:
    cell = printed_list(cell)
    if isinstance(cell, str | Real) and (text := as_text(cell)) and text.strip():
        return text.strip()
    if np.shape(cell) == (2,) and all(str(edge).isdecimal() for edge in cell):
        return list(map(int, cell))
    raise InputError(
        f"{origin}: the span {name!r} is {reprlib.repr(cell)}. Give its words as they stand in "
        "the clean text, or its start and end in characters."
    )


def _is_offsets(given: Any) -> bool:
    is_two = isinstance(given, tuple | list) and len(given) == 2
    return is_two and all(isinstance(edge, int | np.integer) for edge in given)
