"""What character offsets count, which differs between programs once a text has an emoji.

Python counts code points. JavaScript, and so most annotation tools, count UTF-16 units, of which
an emoji has two.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from metaprobe.data.example import Sentence, Span

CLEAR = 0.9  # the share of the spans that must fit under one way of counting


class Marked(NamedTuple):
    """A span, with any cells of its row that may spell out its words."""

    origin: str
    text: str
    span: Span
    mentions: tuple = ()


def from_utf16(text: str, span: Span) -> Span:
    """The span in code points. An offset that is outside the text stays outside it."""
    units = text.encode("utf-16-le", "surrogatepass")

    def convert(offset: int) -> int:
        before = units[: 2 * max(offset, 0)].decode("utf-16-le", "surrogatepass")
        return offset - sum(ord(character) > 0xFFFF for character in before)

    return convert(span[0]), convert(span[1])


def after_emoji(spans: Iterable[Marked]) -> list[tuple[Marked, Span]]:
    """The spans that depend on the way of counting, each with its place if it counts UTF-16."""
    pairs = ((one, from_utf16(one.text, one.span)) for one in spans if not one.text.isascii())
    return [(one, other) for one, other in pairs if other != one.span]


def fitting_count(spans: Iterable[Marked]) -> Literal["code_points", "utf16"] | None:
    """The way of counting under which the spans fit their texts, or None if that is not clear."""
    if not (moved := after_emoji(spans)):
        return "code_points"
    for fits in (_is_mentioned, _is_whole_words):
        as_points = sum(fits(one, one.span) for one, _ in moved) / len(moved)
        as_units = sum(fits(one, other) for one, other in moved) / len(moved)
        if max(as_points, as_units) >= CLEAR > min(as_points, as_units):
            return "utf16" if as_units > as_points else "code_points"
    return None


def _is_mentioned(marked: Marked, span: Span) -> bool:
    words = marked.text[slice(*span)]
    return bool(words) and span[1] <= len(marked.text) and words in marked.mentions


def _is_whole_words(marked: Marked, span: Span) -> bool:
    words = Sentence.from_text(marked.text).words
    return any(start == span[0] for start, _ in words) and any(end == span[1] for _, end in words)
