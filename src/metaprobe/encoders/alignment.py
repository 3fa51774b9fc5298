"""Aligning a tokenizer's subword pieces with words, and splitting long texts into windows."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from metaprobe.data.example import Sentence, Span
from metaprobe.errors import Note


class Pieces(NamedTuple):
    sentence: Sentence
    ids: list[int]  # without special tokens
    of_word: list[list[int]]  # for each word, its positions in `ids`; never empty
    notes: list[Note]


class Window(NamedTuple):
    seen: slice  # the pieces that the model is shown
    kept: slice  # the part of the window whose states are used, counted from its start


def align(sentence: Sentence, ids: Sequence[int], offsets: Sequence[Span], unknown: int) -> Pieces:
    """Give each word the pieces whose characters overlap its own.

    A piece that straddles two words belongs to both. If the tokenizer dropped a word entirely, the
    unknown token is inserted in its place.
    """
    starts, ends = zip(*sentence.words, strict=True)
    owned: list[list[int]] = [[] for _ in starts]
    for position, (start, end) in enumerate(offsets):
        word = bisect_right(ends, start)
        while word < len(starts) and starts[word] < end:
            owned[word].append(position)
            word += 1

    pieces, notes = list(ids), []
    for word, positions in enumerate(owned):
        form = sentence.text[starts[word] : ends[word]]
        if not positions:
            slot = owned[word - 1][-1] + 1 if word else 0
            pieces.insert(slot, unknown)
            for later in owned[word + 1 :]:
                later[:] = [position + (position >= slot) for position in later]
            positions.append(slot)
            notes.append(Note("replaced", f"{form!r} has no pieces; used the unknown token"))
        elif any(pieces[position] == unknown for position in positions):
            notes.append(Note("replaced", f"the tokenizer gave {form!r} the unknown token"))
    return Pieces(sentence, pieces, owned, notes)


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
