"""Formats with a token on each line and a blank line after each sentence."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from metaprobe.corpora.example import Example, Sentence
from metaprobe.corpora.spec import TaskSpec
from metaprobe.corpora.text import place, read_lines
from metaprobe.errors import InputError, suggest

CONLLU_COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")

Token = tuple[str, list[str]]  # a place and its cells
Labeller = Callable[[list[str]], str | None]  # None: the token is context, not an example


def read_conllu(path: Path, spec: TaskSpec) -> list[Example]:
    labeller = _conllu_labeller(spec.columns.label)
    sentences = conllu_sentences(path, spec.empty_nodes, spec.encoding)
    return [example for tokens in sentences for example in token_examples(tokens, 1, labeller)]


def conllu_sentences(
    path: Path, empty_nodes: bool, encoding: str | None = None
) -> Iterator[list[Token]]:
    """Each sentence's syntactic words: a multiword token (`3-4`) gives way to its parts."""
    for block in _blocks(path, encoding):
        tokens: list[Token] = []
        for origin, line in block:
            if line.startswith("#"):
                continue
            cells = [cell.strip() for cell in line.split("\t")]
            if len(cells) < len(CONLLU_COLUMNS) or not re.fullmatch(r"\d+([-.]\d+)?", cells[0]):
                raise InputError(
                    f"{origin}: a CoNLL-U line has an id and nine more columns, with tabs between. "
                    "For other token columns, set `format: conll`."
                )
            if cells[0] == "1" and any(earlier[0] == "1" for _, earlier in tokens):
                raise InputError(f"{origin}: a new sentence starts. Put a blank line before it.")
            if "-" not in cells[0] and (empty_nodes or "." not in cells[0]):
                tokens.append((origin, cells))
        if tokens:
            yield tokens


def token_examples(tokens: list[Token], word_column: int, labeller: Labeller) -> Iterator[Example]:
    for origin, cells in tokens:
        if not cells[word_column]:
            raise InputError(f"{origin}: the word is empty. Fill it in or remove the line.")
    sentence = Sentence.from_words([cells[word_column] for _, cells in tokens])
    for position, (origin, cells) in enumerate(tokens):
        if (label := labeller(cells)) is not None:
            yield Example(sentence, ((position, position + 1),), label, origin)


def _conllu_labeller(name: str) -> Labeller:
    """Label by a column (`upos`), or by one of its features (`feats.Number`) where present."""
    column, _, feature = ("upos" if name == "label" else name).partition(".")
    if column.lower() not in CONLLU_COLUMNS:
        raise InputError(
            f"columns.label: CoNLL-U has no column {column!r}. {suggest(column, CONLLU_COLUMNS)} "
            "For a morphological feature, write for example feats.Number."
        )
    position = CONLLU_COLUMNS.index(column.lower())
    if not feature:
        return lambda cells: cells[position]

    def feature_value(cells: list[str]) -> str | None:
        pairs = (pair.partition("=") for pair in cells[position].split("|"))
        return next((value for key, _, value in pairs if key == feature), None)

    return feature_value


def read_conll(path: Path, spec: TaskSpec) -> list[Example]:
    """Token columns, numbered from 1. By default the word is first and the label last."""
    word, label = _column(spec.columns.text, "text", 0), _column(spec.columns.label, "label", -1)
    examples: list[Example] = []
    width = 0
    for block in _blocks(path, spec.encoding):
        tokens = []
        for origin, line in block:
            cells = re.split(r" *\t *" if "\t" in line.strip() else " +", line.strip())
            # "#" may be a word, so only "# key = value" counts as a comment.
            if cells[0] == "-DOCSTART-" or re.match(r"# \w[\w ]* = ", line):
                continue
            width = width or max(len(cells), word + 1, label + 1, 2)
            if len(cells) != width:
                raise InputError(
                    f"{origin}: there are {len(cells)} columns, not {width}. Give every token the "
                    "same columns, and check the task's `columns`."
                )
            tokens.append((origin, cells))
        examples += token_examples(tokens, word, lambda cells: cells[label])
    return examples


def _column(setting: str, role: str, default: int) -> int:
    if setting == role:
        return default
    if not setting.isdecimal() or int(setting) < 1:
        raise InputError(f"columns.{role}: give a column number from 1, not {setting!r}.")
    return int(setting) - 1


def _blocks(path: Path, encoding: str | None) -> Iterator[list[tuple[str, str]]]:
    block = []
    for number, line in enumerate([*read_lines(path, encoding), ""], 1):
        if line.strip():
            block.append((place(path, number), line))
        elif block:
            yield block
            block = []
