"""Tables with a word in each row, and a column that says where each sentence starts."""

import re

from metaprobe.data.readers.layouts import named
from metaprobe.data.readers.records import Record, fold
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.errors import InputError

_SENTENCE_COLUMN = re.compile(r"sent(ence)?_?(#|ids?|idx|index|no|num|number)?")
_SENTENCE_NUMBER = re.compile(r"\D{0,12}\d+(\.0)?|\s*")


def in_sentences(records: list[Record], spec: TaskSpec) -> list[Record]:
    """Each word's record, with its whole sentence and its index. Other tables are unchanged.

    A blank cell in the column of sentences continues the sentence before it.
    """
    if not (column := spec.columns.sentence or _sentence_column(records, spec)):
        return records
    text, current = named(records[0], "text", spec), None
    sentences: list[list[Record]] = [[]]
    for record in records:
        if not isinstance(word := record.get(text), str) or not word.strip():
            raise InputError(f"{record.origin}: the word is empty. Fill it in or remove the row.")
        if (name := str(record.get(column) or "").strip()) and name != current:
            sentences.append([])
            current = name
        sentences[-1].append(record)
    found = []
    for sentence in sentences:
        words = [record.get(text).strip() for record in sentence]
        for index, record in enumerate(sentence):
            found.append(record.with_cell(text, words).with_cell(spec.columns.index, str(index)))
    return found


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
