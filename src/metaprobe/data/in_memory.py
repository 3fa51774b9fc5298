"""Unlabelled examples from a notebook: lists, or the columns of a data frame or a dataset."""

import json
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from metaprobe.data import conversations
from metaprobe.data.dataset import Dataset
from metaprobe.data.example import Example, is_word_list
from metaprobe.data.offsets import Marked, fitting_count
from metaprobe.data.prompts import (
    TEXT,
    TEXT_PAIR,
    Pair,
    Prompt,
    Turns,
    require_bare_conversation,
    text_column,
    with_roles,
)
from metaprobe.foundation.arrays import as_list
from metaprobe.foundation.errors import InputError, require, suggest


def read_texts(
    texts: Any,
    spans: Any = None,
    text_pairs: Any = None,
    prompt: Prompt | None = None,
    names: Mapping[str, str] | None = None,
) -> Dataset:
    """`texts` is one column, or a table with the columns that the template names.

    `spans` are character offsets. `names` has what else a table may call the text and its pair.
    """
    prompt, names = prompt or Prompt(), names or {}
    require("the call", "`turns`", str(prompt.turns), get_args(Turns))
    require("the call", "`pair`", str(prompt.pair), get_args(Pair))
    table = _as_table(texts)
    own = {role: name for role, name in names.items() if table and name in table.names}
    text = own.get(TEXT) or (text_column(prompt.template) if table else TEXT)
    if table and text == TEXT and TEXT not in table.names:
        text = next((name for name in conversations.COLUMNS if name in table.names), TEXT)
    pair = own.get(TEXT_PAIR, TEXT_PAIR)
    if text_pairs is None and table and pair in table.names:
        text_pairs = table.column(pair)
    if prompt.template:
        template = with_roles(prompt.template, text, None if text_pairs is None else pair)
        prompt = prompt._replace(template=template)
    if prompt.other_columns and not table:
        raise InputError(
            f"The template names the column {prompt.other_columns[0]!r}. Give `texts` as a data "
            "frame, or a dict of columns, that has it."
        )
    given = table.column(text) if table else texts
    given = list(given) if isinstance(given, Iterator) else given
    texts = read_strings(given, "texts")
    others = {} if text_pairs is None else {TEXT_PAIR: read_strings(text_pairs, "text_pairs")}
    if table:
        for name in prompt.other_columns:
            others[name] = read_strings(table.column(name), f"texts[{name!r}]", numbers=True)
    for name, column in others.items():
        if len(column) != len(texts):
            raise InputError(f"There are {len(texts)} texts and {len(column)} of {name}.")
    targets = _targets(spans, len(texts))
    _refuse_word_positions(given, targets)
    _refuse_utf16_offsets(texts, targets)
    examples = []
    for row, cell in enumerate(as_list(given)):
        origin = f"texts[{row}]"
        if messages := conversations.read_conversation(_plain(cell), origin):
            require_bare_conversation(origin, prompt, bool(targets[row] or others))
            examples.append(Example.from_messages(messages, None, origin))
        else:
            example = Example.from_offsets(texts[row], targets[row], None, origin)
            beside = tuple((name, column[row]) for name, column in others.items())
            examples.append(replace(example, others=beside))
    unit = ("sentence", "span", "span_pair")[min(len(targets[0]), 2)]
    return replace(Dataset.from_examples(unit, examples), prompt=prompt)


def with_answer_columns(dataset: Dataset, texts: Any, names: list[str]) -> Dataset:
    """The dataset, with those columns of the table `texts` that the answers name."""
    if not names:
        return dataset
    if not (table := _as_table(texts)):
        raise InputError(
            f"`answers` names the column {names[0]!r}. Give `texts` as a data frame, or a dict of "
            "columns, that has it."
        )
    if missing := [name for name in names if name not in table.names]:
        raise InputError(
            f"`answers` names the column {missing[0]!r}, which `texts` does not have. "
            + suggest(missing[0], table.names[:30])
        )
    columns = [read_strings(table.column(n), f"texts[{n!r}]", numbers=True) for n in names]
    cells = (json.dumps(dict(zip(names, row, strict=True))) for row in zip(*columns, strict=True))
    return replace(dataset, answer_columns=np.fromiter(cells, object))


class _Table:
    """A data frame, a Hugging Face dataset, an Arrow table or a dict of columns."""

    def __init__(self, columns: Any, names: Iterable) -> None:
        self.columns, self.names = columns, list(map(str, names))

    def column(self, name: str) -> Any:
        if name not in self.names:
            raise InputError(
                f"`texts` is a table with no column {name!r}. {suggest(name, self.names[:30])} "
                "Give the column itself, or name it in `template`."
            )
        return self.columns[name]


def has_pairs(texts: Any) -> bool:
    return (table := _as_table(texts)) is not None and TEXT_PAIR in table.names


def _as_table(given: Any) -> _Table | None:
    if isinstance(given, Mapping):
        return _Table(given, given)
    names = getattr(given, "column_names", getattr(given, "columns", None))
    return None if names is None else _Table(given, names)


def read_strings(column: Any, name: str, numbers: bool = False) -> list[str]:
    """Each cell as text. A list of words is joined by spaces, and messages are transcribed."""
    if _as_table(column) is not None:
        raise InputError(f"`{name}` is a whole table. Give the one column that holds the texts.")
    if isinstance(column, str) or not np.iterable(column) or not (cells := as_list(column)):
        raise InputError(f"`{name}` must be a list of one or more strings.")
    for row, cell in enumerate(cells):
        if messages := conversations.read_conversation(cell := _plain(cell), f"{name}[{row}]"):
            cell = conversations.transcript(messages)
        if is_word_list(cell) and len(cell) in (2, 3) and any(len(w.split()) > 2 for w in cell):
            raise InputError(
                f"{name}[{row}] is {reprlib.repr(cell)}, which holds texts and not words. Give a "
                "pair's second texts as `text_pairs`, or a target's characters as `spans`."
            )
        if is_word_list(cell) or (numbers and isinstance(cell, int | float) and cell == cell):
            cell = " ".join(cell) if isinstance(cell, list) else str(cell)
        if not isinstance(cell, str):
            pair = " Give a pair's second texts as `text_pairs`." if type(cell) is tuple else ""
            hint = " Put each conversation's messages in a list." if type(cell) is dict else pair
            raise InputError(f"{name}[{row}] is {reprlib.repr(cell)}, not a string.{hint}")
        cells[row] = cell
    return cells


def _refuse_word_positions(texts: Any, targets: list) -> None:
    """`spans` count characters, but beside lists of words they may be meant to count words."""
    if not targets[0]:
        return
    cells = map(_plain, as_list(texts))
    if all(
        is_word_list(cell) and all(end <= len(cell) for _, end in spans)
        for cell, spans in zip(cells, targets, strict=True)
    ):
        raise InputError(
            "`texts` are lists of words, and every one of `spans` could count words. `spans` count "
            'characters, so give each text as " ".join(words), and the offsets within that.'
        )


def _refuse_utf16_offsets(texts: list[str], targets: list) -> None:
    marked = [
        Marked(f"texts[{row}]", text, (start, end))
        for row, (text, spans) in enumerate(zip(texts, targets, strict=True))
        for start, end in spans
    ]
    if fitting_count(marked) == "utf16":
        raise InputError(
            "After an emoji, `spans` cut words as Python counts, and fit them as JavaScript does. "
            'Convert each offset n to len(text.encode("utf-16-le")[: 2 * n].decode("utf-16-le")).'
        )


def _plain(cell: Any) -> Any:
    return cell.tolist() if isinstance(cell, np.ndarray | np.generic) else cell


def _targets(spans: Any, count: int) -> list:
    if spans is None:
        return [()] * count
    rows = spans.to_numpy() if hasattr(spans, "columns") else as_list(spans)
    edges = [np.ravel(list(row)) for row in rows]
    if len(edges) != count or len({len(own) for own in edges}) > 1 or len(edges[0]) % 2:
        raise InputError("`spans` needs one span for each text, or one pair of spans for each.")
    return [own.reshape(-1, 2).tolist() for own in edges]
