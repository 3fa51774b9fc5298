"""Laying messages out in a tokenizer's chat template."""

import json
import os
from contextlib import suppress
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

from metaprobe.data.conversations import Message
from metaprobe.data.example import Sentence, Words
from metaprobe.data.prompts import Passage
from metaprobe.foundation.errors import InputError

_MESSAGE = "\ue000message\ue000"  # stands in for a message's content; no template holds it
_WRITE_OUT = "Write the prompt out as a `template`, without `chat`, or the conversations as text."


class ChatFormat(NamedTuple):
    """What a chat template puts around one message from a user, up to the model's turn."""

    before: str
    after: str
    trims: bool  # whether it removes the message's outer white space


class Chats:
    """A model's chat template.

    Attributes
    ----------
    today : the date that the template is told, if it asks.
    system : messages to put before a user's one message.
    options : further arguments for `apply_chat_template`.
    """

    def __init__(self, tokenizer: Any, name: str) -> None:
        self.tokenizer, self.name, self.today = tokenizer, name, date.today()
        self.system: list[Message] = []
        self.options: dict[str, Any] = {}

    @property
    def holds_date(self) -> bool:
        return "strftime_now" in str(self.tokenizer.chat_template)

    @cached_property
    def format(self) -> ChatFormat:
        text = self._render([*self.system, {"role": "user", "content": f" {_MESSAGE} "}])
        if text.count(_MESSAGE) != 1:
            raise InputError(
                f"The chat template of {self.name} does not show a user's message as it is. "
                + _WRITE_OUT
            )
        trims = f" {_MESSAGE} " not in text
        before, after = text.split(_MESSAGE if trims else f" {_MESSAGE} ")
        return ChatFormat(before, after, trims)

    def laid_out(self, passage: Passage) -> Passage:
        """The passage as the model reads it. One that is no chat is unchanged."""
        if passage.messages:
            return self._conversation(passage, json.loads(passage.messages))
        is_rendered = self._is_rendered(passage.text)
        if passage.chat and is_rendered:
            raise InputError(
                f"The text {passage.text[:60]!r} is in the chat template of {self.name} already, "
                "and `chat` would wrap it again. Remove `chat`."
            )
        if passage.chat:
            return passage.between(*self.format)
        return passage._replace(plain=()) if is_rendered and not passage.framed else passage

    def _conversation(self, passage: Passage, messages: list[Message]) -> Passage:
        """A message is found by what changes in the text when its content is replaced."""
        text, spans = self._render(messages), []
        for number, message in enumerate(messages):
            marked = [*messages[:number], message | {"content": _MESSAGE}, *messages[number + 1 :]]
            before, found, after = self._render(marked).partition(_MESSAGE)
            start, end = _shared(text, before), len(text) - _shared(text[::-1], after[::-1])
            if found and start < end:
                spans.append((start, end))
            elif message["content"].strip():
                raise InputError(
                    f"The chat template of {self.name} leaves out message {number + 1}, whose role "
                    f"is {message['role']!r}, of the conversation {passage.text[:60]!r}. Give it a "
                    "role that the template knows, such as user or assistant."
                )
        words = sorted(
            (start + a, start + b)
            for start, end in spans
            for a, b in Sentence.from_text(text[start:end]).words
        )
        if not words:
            raise InputError(f"The conversation {passage.text[:60]!r} has no words. Remove it.")
        plain = tuple(spans) if passage.plain else ()
        return Passage(text, Words(words), plain=plain, framed=True, chat=True)

    def _is_rendered(self, text: str) -> bool:
        """Whether a text opens with a special token of the template, and has a user's turn."""
        if not self._openings:
            return False
        first, turn = self._openings
        return text.removeprefix(self.tokenizer.bos_token or "").startswith(first) and turn in text

    @cached_property
    def _openings(self) -> tuple[str, str] | None:
        """How the template opens a chat, after any start token, and how it opens a user's turn."""
        with suppress(InputError):
            before = self.format.before.removeprefix(self.tokenizer.bos_token or "")
            marks = [token.content for token in self.tokenizer.added_tokens_decoder.values()]
            marks = [mark for mark in marks if mark.strip() and mark in before]
            if before.strip():
                turn = before[max(map(before.rfind, marks), default=0) :]
                # With a system message, a chat may open with another mark than a user's turn does.
                first = next(filter(before.startswith, marks), turn)
                return first, turn.rstrip()
        return None

    def _render(self, messages: list[Message]) -> str:
        if self._takes_parts:
            messages = [_in_parts(message) for message in messages]
        return self._apply(messages)

    @cached_property
    def _takes_parts(self) -> bool:
        """The template of a model that also reads images may show only lists of parts."""
        message = {"role": "user", "content": _MESSAGE}
        with suppress(InputError):
            if _MESSAGE in self._apply([message]):
                return False
        with suppress(InputError):
            return _MESSAGE in self._apply([_in_parts(message)])
        return False

    def _apply(self, messages: list[Message]) -> str:
        """Unless the model has the last word, the text ends where its answer would begin."""
        if not self.tokenizer.chat_template:
            raise InputError(
                f"{self.name} has no chat template. Use its instruction-tuned version. {_WRITE_OUT}"
            )
        options = {"add_generation_prompt": messages[-1]["role"] != "assistant"} | self.options
        try:
            return self.tokenizer.apply_chat_template(
                messages, tokenize=False, strftime_now=self.today.strftime, **options
            )
        except Exception as error:  # a template may raise anything
            roles = ", ".join(message["role"] for message in messages)
            raise InputError(
                f"The chat template of {self.name} refuses messages with the roles {roles}: "
                f'"{error}". Give conversations that it accepts, as lists of messages. {_WRITE_OUT}'
            ) from None


def _in_parts(message: Message) -> Message:
    return message | {"content": [{"type": "text", "text": message["content"]}]}


def _shared(one: str, other: str) -> int:
    """How many characters two texts have in common at their start."""
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071
