"""Aligning a tokenizer's subword pieces with words, and splitting long texts into windows."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from metaprobe.data.example import Span
from metaprobe.data.prompts import Passage
from metaprobe.data.tokens import Piece
from metaprobe.foundation.errors import Note


class Token(NamedTuple):
    """One piece, with its characters in the passage and, in a pair, its token type."""

    id: int
    start: int = 0
    end: int = 0
    type: int | None = None


class Pieces(NamedTuple):
    before: list[Token]  # special tokens, and the start of a template
    tokens: list[Token]  # from the data's first word to its last
    after: list[Token]
    of_word: list[list[int]]  # for each word, its positions in `tokens`; never empty
    notes: list[Note]
    text: str  # as the model reads it, which the tokens' characters point into
    chosen: tuple[Span, ...] = ()  # as in `Passage`
    is_continued: bool = False

    @property
    def pooled_words(self) -> list[list[int]]:
        """`of_word`, for the words of the chosen turns."""
        return [
            word for start, end in self.chosen for word in self.of_word[start:end]
        ] or self.of_word

    @property
    def pooled_tokens(self) -> list[int]:
        """Positions in `all`: of the chosen turns, or of every token up to a reply's last word."""
        shift, words = len(self.before), self.of_word
        if self.chosen:
            runs = (range(words[start][0], words[end - 1][-1] + 1) for start, end in self.chosen)
            return [shift + position for run in runs for position in run]
        return list(range(shift + words[-1][-1] + 1 if self.is_continued else self.length))

    @property
    def all(self) -> list[Token]:
        return self.before + self.tokens + self.after

    @property
    def length(self) -> int:
        return len(self.before) + len(self.tokens) + len(self.after)


class Window(NamedTuple):
    seen: slice  # the pieces that the model is shown
    kept: slice  # the part of the window whose states are used, counted from its start


def align(
    passage: Passage, tokens: Sequence[Token], unknown: int
) -> tuple[list[Token], list[list[int]], list[Note]]:
    """Give each word the pieces whose characters overlap its own.

    A piece that straddles two words belongs to both. If the tokenizer dropped a word entirely, the
    unknown token is inserted in its place.
    """
    starts, ends = zip(*passage.words, strict=True)
    owned: list[list[int]] = [[] for _ in starts]
    for position, (_, start, end, _) in enumerate(tokens):
        word = bisect_right(ends, start)
        while word < len(starts) and starts[word] < end:
            owned[word].append(position)
            word += 1

    pieces, notes = list(tokens), []
    for word, positions in enumerate(owned):
        start, end = passage.words[word]
        form = passage.text[start:end]
        if not positions:
            slot = owned[word - 1][-1] + 1 if word else 0
            if passage.framed or start == passage.second:  # other tokens may stand between words
                slot = next((i for i, p in enumerate(pieces) if p.start >= end), len(pieces))
            beside = pieces[min(slot, len(pieces) - 1)].type if pieces else None
            pieces.insert(slot, Token(unknown, start, end, beside))
            for later in owned[word + 1 :]:
                later[:] = [position + (position >= slot) for position in later]
            positions.append(slot)
            notes.append(Note("replaced", f"{form!r} has no pieces; used the unknown token"))
        elif any(pieces[position].id == unknown for position in positions):
            notes.append(Note("replaced", f"the tokenizer gave {form!r} the unknown token"))
    return pieces, owned, notes


def windows(length: int, limit: int) -> list[Window]:
    """Cover `length` pieces with overlapping windows of at most `limit` pieces.

    Each piece's state is taken from exactly one window. There it has at least a quarter of the
    limit as context on each side, unless the text ends sooner.
    """
    if length <= limit:
        return [Window(slice(0, length), slice(0, length))]
    margin = limit // 4
    found, done = [], 0
    while done < length:
        start = min(max(done - margin, 0), length - limit)
        end = length if start + limit == length else start + limit - margin
        found.append(Window(slice(start, start + limit), slice(done - start, end - start)))
        done = end
    return found


def as_pieces(text: str, spans: Iterable[Span | str]) -> list[Piece]:
    """Each token's characters, or the name that stands in place of its span.

    Tokens that share a character, as the bytes of an emoji do, leave it to the first.
    """
    pieces, done = [], 0
    for span in spans:
        if isinstance(span, str):
            pieces.append(("", span))
            continue
        start, end = max(span[0], done), max(span[1], done)
        pieces.append((text[done:start], text[start:end]))
        done = end
    return pieces
