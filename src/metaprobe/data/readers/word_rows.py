"""Tables with a word in each row, and a column that says where each sentence starts."""

import re
from collections import defaultdict
from itertools import groupby, pairwise

from metaprobe.data.labels import whole_number
from metaprobe.data.readers.layouts import named, read_integer
from metaprobe.data.readers.records import Record, fold
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.errors import InputError

_SENTENCE_COLUMN = re.compile(r"sent(ence)?_?(#|ids?|idx|index|no|num|number)?")
_SENTENCE_NUMBER = re.compile(r"\D{0,12}\d+(\.0)?|\s*")

Sentence = list[list[Record]]  # for each word, its rows


def in_sentences(records: list[Record], spec: TaskSpec) -> list[Record]:
    """Each word's record, with its whole sentence and its index. Other tables are unchanged.

    A blank cell in the column of sentences continues the sentence before it. With a column of
    indexes, the rows may be in any order.
    """
    if not (column := spec.columns.sentence or _sentence_column(records, spec)):
        return records
    text, index = named(records[0], "text", spec), spec.columns.index
    names: list[str] = []
    for record in records:
        if not isinstance(word := record.get(text), str) or not word.strip():
            raise InputError(f"{record.origin}: the word is empty. Fill it in or remove the row.")
        names.append(whole_number(str(record.get(column) or "").strip()) or "".join(names[-1:]))
    if records[0].has(index) or ("index" in spec.columns.named and not spec.is_test):
        sentences = _by_index(records, names, text, index)
    else:
        sentences = _in_runs(records, names, text, column)
    found = []
    for places in sentences:
        words = [rows[0].get(text).strip() for rows in places]
        for place, rows in enumerate(places):
            found += [row.with_cell(text, words).with_cell(index, str(place)) for row in rows]
    return found


def _in_runs(records: list[Record], names: list[str], text: str, column: str) -> list[Sentence]:
    """A name may return, as when each document counts its sentences anew, but not at random."""
    rows = groupby(zip(names, records, strict=True), key=lambda pair: pair[0])
    runs = [[[record] for _, record in run] for _, run in rows]
    words = [record.get(text).strip().casefold() for record in records]
    if len(runs) > len(set(names)) and (2 * len(runs) > len(records) or words == sorted(words)):
        raise InputError(
            f"{records[0].origin}: the rows of each {column!r} do not follow one another. Name the "
            "column of each word's place in its sentence as `columns.index`, or sort the rows."
        )
    return runs


def _by_index(records: list[Record], names: list[str], text: str, index: str) -> list[Sentence]:
    """Several rows may be about one word, as when each reader has one."""
    sentences: dict[str, dict[int, list[Record]]] = defaultdict(dict)
    for name, record in zip(names, records, strict=True):
        place = read_integer(record.get(index), index, record.origin)
        (rows := sentences[name].setdefault(place, [])).append(record)
        if record.get(text).strip() != rows[0].get(text).strip():
            raise InputError(
                f"{rows[0].origin} and {record.origin} give different words for place {place} of "
                f"the sentence {name!r}. Give each sentence its own name in `columns.sentence`."
            )
    for name, places in sentences.items():
        for place, following in pairwise(sorted(places)):
            if following > place + 1:
                raise InputError(
                    f"{places[following][0].origin}: the sentence {name!r} has no word at place "
                    f"{place + 1}. Give every word a row. One with an empty label is only context, "
                    "if you set `ignore_labels: [null]`."
                )
    return [[places[place] for place in sorted(places)] for places in sentences.values()]


def _sentence_column(records: list[Record], spec: TaskSpec) -> str | None:
    first = records[0]
    text = named(first, "text", spec)
    if spec.unit not in (None, "token") or spec.offsets != "words" or not first.has(text):
        return None
    words = [record.get(text) for record in records]
    if sum(isinstance(word, str) and len(word.split()) < 2 for word in words) < 0.99 * len(words):
        return None
    columns = [
        name
        for name in first.names
        if _SENTENCE_COLUMN.fullmatch(fold(name))
        and len({str(record.get(name)) for record in records}) < len(records)
        and all(_SENTENCE_NUMBER.fullmatch(str(record.get(name) or "")) for record in records)
    ]
    if spec.unit == "token" and len(columns) == 1:
        return columns[0]
    if columns or (spec.unit == "token" and spec.labelled and len(records) > 4):
        raise InputError(
            f"{spec.train} has one word in each row. To embed the words in their sentences, set "
            "`unit: token`, and name the column that numbers the sentences as `columns.sentence`. "
            "To embed each word alone, set `unit: sentence`."
        )
    return None
