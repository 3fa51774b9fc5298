"""Files of token columns, with a token on each line and a blank line after each sentence."""

import re
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path

from metaprobe.data.example import Example
from metaprobe.data.readers.conllu import UNSPECIFIED, Labeller, Token, blocks, token_examples
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.errors import InputError

_ENTITY_TAG = re.compile(r"O|[BIESLU]-\S+")


def read_conll(path: Path, spec: TaskSpec) -> list[Example]:
    """Token columns, numbered from 1. By default the word is first and the label last."""
    word, label = _column(spec.columns.text, "text", 0), _column(spec.columns.label, "label", -1)
    needed = max(word + 1, label + 1, 2) if spec.labelled else word + 1
    sentences = list(filter(None, _sentences(path, spec.encoding, needed)))
    if sentences and spec.labelled and (doubt := _doubt_on_default_columns(sentences, spec)):
        origin, cells = sentences[0][0]
        raise InputError(
            f"{origin}: the columns are {cells}, and {doubt}. Number those of the words and the "
            "labels from 1, as in `columns: {text: 2, label: 3}`."
        )
    labeller: Labeller = itemgetter(label) if spec.labelled else lambda _: UNSPECIFIED
    return [example for tokens in sentences for example in token_examples(tokens, word, labeller)]


def _sentences(path: Path, encoding: str | None, needed: int) -> Iterator[list[Token]]:
    found = list(blocks(path, encoding))
    certain = [line for block in found for _, line in block if not line.startswith(("#", "-DOC"))]
    width = max(needed, len(_cells(certain[0])) if certain else 0)
    has_tabs = bool(certain) and "\t" in certain[0].strip()
    tags = {"#", *(_cells(line)[-1] for line in certain)}
    for block in found:
        tokens: list[Token] = []
        for origin, line in block:
            cells = _cells(line)
            if cells[0] == "-DOCSTART-" or re.match(r"# \w[\w ]* = ", line):
                continue
            # "#" may be a word. A comment stands before its sentence, and is not laid out as a row.
            if line.startswith("#") and not tokens:
                if len(cells) != width or (has_tabs and "\t" not in line.strip()):
                    continue
                if cells[0] == "#" and width > 1 and not has_tabs and cells[-1] not in tags:
                    raise InputError(
                        f"{origin} may be a comment, or the word # with the label {cells[-1]!r}. "
                        "Remove it, or put tabs between the file's columns."
                    )
            if len(cells) != width:
                raise InputError(
                    f"{origin}: there are {len(cells)} columns, not {width}. Give every token the "
                    "same columns, and check the task's `columns`."
                )
            tokens.append((origin, cells))
        yield tokens


def _cells(line: str) -> list[str]:
    return re.split(r" *\t *" if "\t" in line.strip() else " +", line.strip())


def _doubt_on_default_columns(sentences: list[list[Token]], spec: TaskSpec) -> str | None:
    """Why the first column may not hold the words, or the last the labels, if neither is named."""
    rows = [cells for tokens in sentences for _, cells in tokens]
    if len(rows[0]) < 3 or len(rows) == len(sentences):
        return None
    if spec.columns.text == "text" and all(re.fullmatch(r"\d+([-.]\d+)?", row[0]) for row in rows):
        return "the first numbers the words"
    if spec.columns.label != "label":
        return None
    if all(len({cells[-1] for _, cells in tokens}) == 1 for tokens in sentences):
        return "the last is the same throughout each sentence, as an annotator's name would be"
    has_tags = [all(map(_ENTITY_TAG.fullmatch, set(column))) for column in zip(*rows, strict=True)]
    if any(has_tags) and not has_tags[-1]:
        return f"tags such as B-PER and O are in column {has_tags.index(True) + 1}, not in the last"
    return None


def _column(setting: str, role: str, default: int) -> int:
    if setting == role:
        return default
    if not setting.isdecimal() or int(setting) < 1:
        raise InputError(f"columns.{role}: give a column number from 1, not {setting!r}.")
    return int(setting) - 1
