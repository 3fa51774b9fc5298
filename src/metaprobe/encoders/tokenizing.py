"""A passage as a Hugging Face tokenizer's pieces: alone, as a pair, in a template or in a chat."""

from itertools import groupby
from typing import Any

from metaprobe.data.example import Span
from metaprobe.data.prompts import Passage
from metaprobe.encoders.alignment import Pieces, Token, align
from metaprobe.encoders.chats import Chats
from metaprobe.foundation.errors import Note


class Tokenizing:
    """`is_causal` says that the model is a decoder, which has no format of its own for pairs.

    `answers` says that it is read where it would go on writing, so no end token is appended.
    """

    def __init__(self, tokenizer: Any, name: str, is_causal: bool, answers: bool = False) -> None:
        self.tokenizer, self.name, self.chats = tokenizer, name, Chats(tokenizer, name, answers)
        ids = (tokenizer.unk_token_id, tokenizer.eos_token_id, 0)
        self.unknown = next(token for token in ids if token is not None)
        added = tokenizer.added_tokens_decoder.items()
        self.special = {number: token.content for number, token in added if token.special}
        single = tokenizer("a")
        own = [i for i, sequence in enumerate(single.sequence_ids()) if sequence is not None]
        types = single.get("token_type_ids", ())  # a few tokenizers give [CLS] a type of its own
        tokens = [
            Token(number, type=types[i] if any(types) else None)
            for i, number in enumerate(single["input_ids"])
        ]
        self.prefix, self.appended = tokens[: own[0]], tokens[own[-1] + 1 :]
        self.suffix = [] if answers else self.appended
        runs = [sequence for sequence, _ in groupby(tokenizer("a", "b").sequence_ids())]
        self.encodes_pairs = not is_causal and 1 in runs and runs[runs.index(1) - 1] is None

    def keep_ends(self) -> None:
        """From now on, end each text as a classifier was trained to read it."""
        self.suffix, self.chats.continues = self.appended, False

    def pieces(self, passage: Passage) -> Pieces:
        is_pair = passage.second is not None and not passage.chat
        chats = self.chats.with_options(passage.chat_options)
        passage = passage if is_pair else chats.laid_out(passage)
        notes = [
            Note(
                "special token",
                f"the text holds the model's special token {token!r}, which is read as plain text, "
                "in several pieces. To read it as that token, set `special_tokens`",
            )
            for token in sorted(self.special.values())
            if any(token in passage.text[start:end] for start, end in passage.plain)
        ]
        if passage.second is not None and self.encodes_pairs:
            before, tokens, after = self._pair(passage, passage.second)
        else:
            if passage.second is not None:
                detail = (
                    f"{self.name} has no format for pairs, so a line break stands between the two "
                    "texts. To choose the wording, give a `template` with {text} and {text_pair}"
                )
                notes.append(Note("pairs", detail))
            before, tokens, after = self._single(passage)
        tokens, of_word, replaced = align(passage, tokens, self.unknown)
        turns = passage.chosen, passage.is_continued
        return Pieces(before, tokens, after, of_word, replaced + notes, passage.text, *turns)

    def _pair(self, passage: Passage, second: int) -> tuple[list[Token], ...]:
        encoded = self._encode(
            passage.text[: second - 1], passage.text[second:], plain=bool(passage.plain), wrap=True
        )
        types = encoded.get("token_type_ids") or [None] * len(encoded["input_ids"])
        sequences, shifts = encoded.sequence_ids(), {0: 0, 1: second}
        rows = zip(encoded["input_ids"], encoded["offset_mapping"], types, sequences, strict=True)
        tokens = [
            Token(number, type=kind)
            if s is None
            else Token(number, a + shifts[s], b + shifts[s], kind)
            for number, (a, b), kind, s in rows
        ]
        first, last = len(self.prefix), len(tokens) - len(self.suffix)
        return tokens[:first], tokens[first:last], tokens[last:]

    def _single(self, passage: Passage) -> tuple[list[Token], ...]:
        """The tokens before the data, those from its first word to its last, and those after."""
        tokens = self._tokens(passage)
        prefix, suffix, ids = self.prefix, self.suffix, _ids(tokens)
        # A chat template has all the special tokens that it needs, and any other text may.
        if passage.chat or ids[: len(prefix)] == _ids(prefix):
            prefix = []
        if passage.chat or ids[len(ids) - len(suffix) :] == _ids(suffix):
            suffix = []
        if not passage.framed:
            return prefix, tokens, suffix
        start, end = passage.words[0][0], passage.words[-1][1]
        first = next((i for i, token in enumerate(tokens) if token.end > start), len(tokens))
        last = next((i for i, token in enumerate(tokens) if token.start >= end), len(tokens))
        return prefix + tokens[:first], tokens[first:last], tokens[last:] + suffix

    def _tokens(self, passage: Passage) -> list[Token]:
        """Tokenise the passage whole, so that each word is seen in context and keeps its space.

        If a special token is then found in the data, the stretch between the template's own special
        tokens is tokenised again, as plain text.
        """
        text, whole = passage.text, (0, len(passage.text))
        tokens = self._stretch(text, whole, plain=False)
        marks = {i: span for i, token in enumerate(tokens) if (span := self._mark(text, token))}
        in_data = {
            i for i, (a, b) in marks.items() if any(a < y and x < b for x, y in passage.plain)
        }
        if not in_data:
            return tokens
        found, previous, start = [], -1, 0
        for i in [*sorted(marks.keys() - in_data), len(tokens)]:
            end = tokens[i].start if i < len(tokens) else len(text)
            if any(previous < own < i for own in in_data):
                found += self._stretch(text, (start, end), plain=True)
            else:
                found += tokens[previous + 1 : i]
            found += tokens[i : i + 1]
            previous, start = i, found[-1].end
        return found

    def _mark(self, text: str, token: Token) -> Span | None:
        """Where a special token is spelt out. The unknown token may stand for other characters."""
        content = self.special.get(token.id)
        found = text[token.start : token.end]
        if not content or (token.id == self.unknown and content not in found):
            return None
        # Some special tokens take in the white space beside them.
        return token.end - len(found.lstrip()), token.start + len(found.rstrip())

    def _stretch(self, text: str, span: Span, plain: bool) -> list[Token]:
        encoded = self._encode(text[slice(*span)], plain=plain)
        pairs = zip(encoded["input_ids"], encoded["offset_mapping"], strict=True)
        return [Token(number, span[0] + start, span[0] + end) for number, (start, end) in pairs]

    def _encode(self, *texts: str, plain: bool, wrap: bool = False) -> Any:
        options = {"add_special_tokens": wrap, "split_special_tokens": plain, "verbose": False}
        return self.tokenizer(*texts, return_offsets_mapping=True, **options)


def _ids(tokens: list[Token]) -> list[int]:
    return [token.id for token in tokens]
