"""brat's standoff format: a file of annotations beside each text."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from metaprobe.data.dataset import Dataset
from metaprobe.data.example import Example, Span
from metaprobe.data.formats import annotation_files
from metaprobe.data.readers.text import filled_lines, read_lines, read_text
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.errors import InputError, Note, places

_SPAN = re.compile(r"(T\S*)\s+(\S+) (\d+ \d+(?:;\d+ \d+)*)(?:\s(.*))?")
_RELATION = re.compile(r"R\S*\s+(\S+) \S+:(\S+) \S+:(\S+)")
_OTHER_KINDS = "EAMN#*"  # events, attributes, normalisations, notes and equivalences


class _Mention(NamedTuple):
    origin: str
    label: str
    parts: list[Span]
    words: str | None

    @property
    def span(self) -> Span:
        return min(start for start, _ in self.parts), max(end for _, end in self.parts)

    def fits(self, text: str) -> bool:
        found = "".join(text[start:end] for start, end in self.parts)
        return self.words is None or "".join(found.split()) == "".join(self.words.split())


def read_brat(path: Path, spec: TaskSpec) -> Dataset:
    """A span for each T line or, for pairs of spans, a pair for each R line."""
    examples, broken, files = [], [], annotation_files(str(path))
    for file in files:
        lines = filled_lines(file, spec.encoding)
        mentions = dict(_mentions(lines))
        text = _text_of(file, list(mentions.values()), spec.encoding)
        broken += [mention.origin for mention in mentions.values() if len(mention.parts) > 1]
        if spec.task_unit == "span":
            rows = [([one.span], one.label, one.origin) for one in mentions.values()]
        else:
            rows = list(_relations(lines, mentions))
        examples += [
            replace(_in_its_lines(text, *row), group=file.as_posix() if files[1:] else None)
            for row in rows
        ]
    detail = "a span in several parts is taken from its first start to its last end"
    notes = [Note("broken span", f"{places(broken[0], len(broken))}: {detail}")] if broken else []
    return Dataset.from_examples(spec.task_unit, examples).with_notes(notes)


def _in_its_lines(text: str, spans: list[Span], label: str, origin: str) -> Example:
    """The example's text is the line that holds its spans, or all the lines that they reach."""
    start = text.rfind("\n", 0, min(map(min, spans))) + 1
    lines = text[start : (text + "\n").find("\n", max(map(max, spans)))].rstrip()
    return Example.from_offsets(lines, [(a - start, b - start) for a, b in spans], label, origin)


def _mentions(lines: list[tuple[str, str]]) -> Iterator[tuple[str, _Mention]]:
    for origin, line in lines:
        if found := _SPAN.fullmatch(line):
            edges = list(map(int, re.findall(r"\d+", found[3])))
            parts = list(zip(edges[::2], edges[1::2], strict=True))
            yield found[1], _Mention(origin, found[2], parts, found[4])
        elif line[0] not in _OTHER_KINDS and not _RELATION.fullmatch(line):
            raise InputError(
                f"{origin}: {line[:60]!r} is not one of brat's annotations. A span is written as "
                "T1, a tab, its label, start and end with spaces between, a tab, and its words."
            )


def _relations(
    lines: list[tuple[str, str]], mentions: dict[str, _Mention]
) -> Iterator[tuple[list[Span], str, str]]:
    for origin, line in lines:
        if found := _RELATION.fullmatch(line):
            label, *names = found.groups()
            if unknown := [name for name in names if name not in mentions]:
                raise InputError(
                    f"{origin}: {unknown[0]} is no span of this file. Relate two T lines."
                )
            yield [mentions[name].span for name in names], label, origin


def _text_of(file: Path, mentions: list[_Mention], encoding: str | None) -> str:
    """The offsets may count a Windows line end as one character, or as two."""
    path = file.with_suffix(".txt")
    texts = "".join(read_lines(path, encoding, with_ends=True)), read_text(path, encoding)
    for text in texts:
        if all(mention.fits(text) for mention in mentions):
            return text.rstrip()
    wrong = next(mention for mention in mentions if not mention.fits(texts[1]))
    raise InputError(
        f"{wrong.origin}: the span is {wrong.words!r}, but those characters of {path} are "
        f"{texts[1][slice(*wrong.span)]!r}. Restore the text that was annotated."
    )
