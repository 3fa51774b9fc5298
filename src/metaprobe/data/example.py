"""One row of text as a reader yields it, checked. `Dataset.from_examples` makes columns of them."""

import json
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from typing import Any, Literal, NamedTuple

from metaprobe.data.conversations import Message, transcript
from metaprobe.foundation.errors import InputError

MISSING = "null"  # stands for a blank or null label, when `ignore_labels` lists it
MAX_TEXT = 100_000  # characters
_find_surrogate = lru_cache(maxsize=8)(re.compile("[\ud800-\udfff]").search)

Span = tuple[int, int]  # from a start up to, but not including, an end
Target = Literal["classes", "continuous", "multilabel"]
Unit = Literal["sentence", "token", "span", "span_pair"]


class Words(tuple[Span, ...]):
    """The spans of a text's words. All its examples look it up, so it is hashed only once."""

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return super().__hash__()


class Sentence(NamedTuple):
    """A text and the character span of each of its words."""

    text: str
    words: tuple[Span, ...]

    @classmethod
    def from_words(cls, words: Sequence[str], gaps: Sequence[str] | None = None) -> "Sentence":
        """`gaps` holds what follows each word. By default that is a space."""
        parts = [w + gap for w, gap in zip(words, gaps or [" "] * len(words), strict=True)]
        starts = accumulate(map(len, parts), initial=0)
        spans = ((start, start + len(word)) for start, word in zip(starts, words, strict=False))
        return cls("".join([*parts[:-1], *words[-1:]]), Words(spans))

    @classmethod
    @lru_cache(maxsize=1)  # the examples of one text come one after another, and share the result
    def from_spaced_text(cls, text: str) -> "Sentence":
        """Split at white space alone."""
        return cls(text, Words(word.span() for word in re.finditer(r"\S+", text)))

    @classmethod
    @lru_cache(maxsize=4)
    def from_text(cls, text: str, cuts: tuple[int, ...] = ()) -> "Sentence":
        """Split at white space, around each word's outer punctuation, and at the given offsets."""
        words: list[Span] = []
        for chunk in re.finditer(r"\S+", text):
            start, end = chunk.span()
            edges = {start, end, *(cut for cut in cuts if start < cut < end)}
            while start < end and _is_punctuation(text[start]):
                start += 1
                edges.add(start)
            while start < end and _is_punctuation(text[end - 1]):
                end -= 1
                edges.add(end)
            words += pairwise(sorted(edges))
        return cls(text, Words(words))

    def words_before(self, offset: int) -> int:
        """How many words start before a character."""
        return bisect_left(self.words, (offset,))

    def splits_word(self, offset: int) -> bool:
        count = self.words_before(offset)
        return count > 0 and offset < self.words[count - 1][1]

    def characters(self, words: Span) -> Span:
        return self.words[words[0]][0], self.words[words[1] - 1][1]


@dataclass(frozen=True, slots=True)
class Example:
    """A sentence or a part of one, and its label if any. It cannot be built in an invalid state."""

    sentence: Sentence
    targets: tuple[Span, ...]  # word spans: none for a sentence, one for a span, two for a pair
    label: str | None
    origin: str  # "file, line N", for messages
    # For each cell that was trimmed: its role, and the white space before and after it.
    trimmed: tuple[tuple[str, str, str], ...] = field(default=(), compare=False)
    messages: str | None = None  # a conversation, as JSON. The sentence is then its transcript
    others: tuple[tuple[str, str], ...] = ()  # its pair and a template's other columns, by name
    answer_columns: str | None = None  # the cells that the answers name, as a JSON object
    group: str | None = None
    split: str = "train"
    id: str | None = None  # the user's own name for it

    def __post_init__(self) -> None:
        text, words = self.sentence
        for role, own in (("text", text), *self.others):
            if not own.strip() and role in ("text", "text_pair"):
                raise InputError(
                    f"{self.origin}: the {role} is empty. Fill it in or remove the row."
                )
            if len(own) > MAX_TEXT:
                raise InputError(
                    f"{self.origin}: the {role} has {len(own):,} characters, and the limit is "
                    f"{MAX_TEXT:,}. Split it, or look for a quote that is never closed."
                )
            _refuse_surrogates(own, role, self.origin)
        if self.label is not None:
            object.__setattr__(self, "label", checked_label(self.label, self.origin))
        for start, end in self.targets:
            if not 0 <= start < end <= len(words):
                raise InputError(
                    f"{self.origin}: words {start} to {end} are not a span of its {len(words)} "
                    "words. Count from 0, and let the end be one past the last word."
                )

    @classmethod
    def from_offsets(
        cls, text: str, spans: Sequence[Span], label: str | None, origin: str
    ) -> "Example":
        """An example whose targets are character spans, which may begin or end inside a word."""
        sentence = Sentence.from_text(text)
        if cuts := tuple(filter(sentence.splits_word, (edge for span in spans for edge in span))):
            sentence = Sentence.from_text(text, cuts)
        targets = []
        for start, end in spans:
            first, last = sentence.words_before(start), sentence.words_before(end)
            if first >= last or start < 0 or end > len(text):
                raise InputError(
                    f"{origin}: characters {start} to {end} are not a span of its {len(text)} "
                    "characters. Count from 0, and let the end be one past the last character."
                )
            targets.append((first, last))
        return cls(sentence, tuple(targets), label, origin)

    @classmethod
    def from_messages(cls, messages: list[Message], label: str | None, origin: str) -> "Example":
        sentence = Sentence.from_text(transcript(messages))
        return cls(sentence, (), label, origin, messages=json.dumps(messages))


def is_word_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(word, str) and word for word in value)


def checked_label(label: str, origin: str) -> str:
    """The label without its outer white space, and in one spelling of its accents (NFC)."""
    _refuse_surrogates(label, "label", origin)
    if not label.strip():
        raise InputError(f"{origin}: the label is empty. Fill it in or remove the row.")
    return unicodedata.normalize("NFC", str(label).strip())


def _refuse_surrogates(value: str, role: str, origin: str) -> None:
    if found := _find_surrogate(value):
        raise InputError(
            f"{origin}: character {found.start()} of the {role} is {found[0]!a}, half of a "
            "surrogate pair, as when an emoji is cut in two. Remove or complete it."
        )


def _is_punctuation(character: str) -> bool:
    return unicodedata.category(character).startswith("P")
