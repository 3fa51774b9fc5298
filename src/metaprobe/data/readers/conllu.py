"""CoNLL-U, and CoNLL-U Plus, which names its columns in its first line."""

import logging
import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

from metaprobe.data.example import Example, Sentence
from metaprobe.data.readers.text import place, read_lines
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.errors import InputError, places, suggest

CONLLU_COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")

Token = tuple[str, list[str]]  # a place and its cells
Labeller = Callable[[list[str]], str | None]  # None: the token is context, not an example

UNSPECIFIED = "_"
_FORM, _LEMMA, _MISC = map(CONLLU_COLUMNS.index, ("form", "lemma", "misc"))

logger = logging.getLogger(__name__)


def read_conllu(path: Path, spec: TaskSpec) -> list[Example]:
    """Each word in its sentence, spaced as in the original text."""
    names, sentences = _conllu_blocks(path, spec.encoding)
    labeller = _conllu_labeller(spec.columns.label, names)
    if not spec.labelled:
        labeller = _or_unspecified(labeller)
    column = (
        _FORM if spec.columns.text == "text" else _conllu_column(spec.columns.text, "text", names)
    )
    examples: list[Example] = []
    stand_ins = []
    for lines in sentences:
        tokens = _words(lines, spec.empty_nodes)
        if len(tokens) > 1 and all(cells[column] == UNSPECIFIED for _, cells in tokens):
            raise InputError(
                f"{tokens[0][0]}: every {names[column]} of this sentence is `_`, which "
                "means unspecified. Fill them in, or name another column as `columns.text`."
            )
        gaps = _gaps(lines, tokens, column)
        for origin, cells in tokens:
            if cells[column] == UNSPECIFIED != cells[_FORM]:
                stand_ins.append(origin)
        words = [c[_FORM] if c[column] == UNSPECIFIED else c[column] for _, c in tokens]
        examples += _labelled_words(tokens, words, labeller, gaps)
    if stand_ins:
        where, role = places(stand_ins[0], len(stand_ins)), names[column]
        logger.warning("%s: the %s is `_`, so the word's form stands in the text.", where, role)
    return _without_unspecified(examples, spec.columns.label) if spec.labelled else examples


def _or_unspecified(labeller: Labeller) -> Labeller:
    return lambda cells: labeller(cells) or UNSPECIFIED


def _without_unspecified(examples: list[Example], column: str) -> list[Example]:
    """`_` is no label, except in the columns that list a word's features, where it means none."""
    unlabelled = [example.origin for example in examples if example.label == UNSPECIFIED]
    if not unlabelled or column.lower() in ("feats", "misc"):
        return examples
    logger.warning(
        "%s: the label is `_`, which means unspecified, so the word is context and not an example.",
        places(unlabelled[0], len(unlabelled)),
    )
    return [example for example in examples if example.label != UNSPECIFIED]


def _gaps(lines: list[Token], tokens: list[Token], column: int) -> list[str]:
    """What follows each word: nothing where the treebank says `SpaceAfter=No`, or else a space."""
    if column not in (_FORM, _LEMMA):
        return [" "] * len(tokens)

    def gap(cells: list[str]) -> str:
        return "" if "SpaceAfter=No" in cells[_MISC].split("|") else " "

    gaps = {cells[0]: gap(cells) for _, cells in tokens}
    for _, multiword in lines:
        if "-" in multiword[0]:
            first, last = map(int, multiword[0].split("-"))
            parts = [c for _, c in tokens if c[0].isdecimal() and first <= int(c[0]) <= last]
            # "can't" is "ca" and "n't" side by side, but "du" is not in "de le", which stay apart.
            joined = "".join(cells[column] for cells in parts) == multiword[_FORM]
            gaps |= {cells[0]: "" if joined else " " for cells in parts}
            gaps[str(last)] = gap(multiword)
    # An empty node is not in the text at all, so it stands apart from the word before it.
    ids = [cells[0] for _, cells in tokens]
    return [" " if "." in then else gaps[id_] for id_, then in pairwise([*ids, ""])]


def conllu_sentences(path: Path, empty_nodes: bool) -> Iterator[list[Token]]:
    return (_words(lines, empty_nodes) for lines in _conllu_blocks(path, None)[1])


def _words(lines: list[Token], empty_nodes: bool) -> list[Token]:
    """A sentence's syntactic words: a multiword token (`3-4`) gives way to its parts."""
    others = "-" if empty_nodes else "-."
    return [(origin, cells) for origin, cells in lines if not set(others) & set(cells[0])]


def _conllu_blocks(path: Path, encoding: str | None) -> tuple[list[str], list[list[Token]]]:
    """The names of the columns, and each sentence's lines. CoNLL-U's own ten columns come first."""
    found, own = list(blocks(path, encoding)), list(CONLLU_COLUMNS)
    if found and (stated := re.match(r"#\s*global\.columns\s*=(.+)", found[0][0][1])):
        own = stated[1].lower().split()
    names, sentences = list(dict.fromkeys([*CONLLU_COLUMNS, *own])), []
    for block in found:
        tokens: list[Token] = []
        for origin, line in block:
            if line.startswith("#") and (own[0] == "id" or "\t" not in line):
                continue
            cells = [cell.strip() for cell in line.split("\t")]
            is_complete = len(cells) >= len(own)
            if own != names:
                given = {"id": str(len(tokens) + 1)} | dict(zip(own, cells, strict=False))
                cells = [given.get(name, UNSPECIFIED) for name in names]
            if not is_complete or not re.fullmatch(r"\d+([-.]\d+)?", cells[0]):
                raise InputError(
                    f"{origin}: a CoNLL-U line has the {len(own)} columns {' '.join(own).upper()}, "
                    "with tabs between. For other token columns, set `format: conll`."
                )
            if cells[0] == "1" and any(earlier[0] == "1" for _, earlier in tokens):
                raise InputError(f"{origin}: a new sentence starts. Put a blank line before it.")
            tokens.append((origin, cells))
        if tokens:
            sentences.append(tokens)
    return names, sentences


def token_examples(tokens: list[Token], word_column: int, labeller: Labeller) -> Iterator[Example]:
    """The labelled words of a sentence, with a space between each two words."""
    return _labelled_words(tokens, [cells[word_column] for _, cells in tokens], labeller, None)


def _labelled_words(
    tokens: list[Token], words: list[str], labeller: Labeller, gaps: list[str] | None
) -> Iterator[Example]:
    for (origin, _), word in zip(tokens, words, strict=True):
        if not word:
            raise InputError(f"{origin}: the word is empty. Fill it in or remove the line.")
    sentence = Sentence.from_words(words, gaps)
    for position, (origin, cells) in enumerate(tokens):
        if (label := labeller(cells)) is not None:
            yield Example(sentence, ((position, position + 1),), label, origin)


def _conllu_column(name: str, role: str, names: list[str]) -> int:
    if name.lower() not in names:
        feature = " For a morphological feature, write for example feats.Number."
        raise InputError(
            f"columns.{role}: CoNLL-U has no column {name!r}. {suggest(name, names)}"
            + (feature if role == "label" else "")
        )
    return names.index(name.lower())


def _conllu_labeller(name: str, names: list[str]) -> Labeller:
    """Label by a column (`upos`), or by one of its features (`feats.Number`) where present."""
    column, _, feature = ("upos" if name == "label" else name).partition(".")
    position = _conllu_column(column, "label", names)
    if not feature:
        return lambda cells: cells[position]

    def feature_value(cells: list[str]) -> str | None:
        pairs = (pair.partition("=") for pair in cells[position].split("|"))
        return next((value for key, _, value in pairs if key == feature), None)

    return feature_value


def blocks(path: Path, encoding: str | None) -> Iterator[list[tuple[str, str]]]:
    block = []
    for number, line in enumerate([*read_lines(path, encoding), ""], 1):
        if line.strip():
            block.append((place(path, number), line))
        elif block:
            yield block
            block = []
