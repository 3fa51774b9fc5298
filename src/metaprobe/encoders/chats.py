"""Laying messages out in a tokenizer's chat template."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

from metaprobe.data.conversations import Message
from metaprobe.data.example import Sentence, Span, Words
from metaprobe.data.prompts import Passage, Turns
from metaprobe.encoders.prefix_tree import common_length
from metaprobe.foundation.errors import InputError

_MESSAGE = "\ue000message\ue000"  # stands in for a message's content; no template holds it
_ASKING_DATE = re.compile(r"""strftime_now\(\s*(['"])(.*?)\1\s*\)""")
_WRITE_OUT = "Write the prompt out as a `template`, without `chat`, or the conversations as text."


class ChatFormat(NamedTuple):
    """What a chat template puts around one message from a user, up to the model's turn."""

    before: str
    after: str
    trims: bool  # whether it removes the message's outer white space


class Turn(NamedTuple):
    """Where a message's content stands in a text. The role is None if it is not known."""

    role: str | None
    span: Span


class Chats:
    """A model's chat template.

    Attributes
    ----------
    today : the date that the template is told, if it asks.
    system : messages to put before a user's one message.
    options : further arguments for `apply_chat_template`.
    continues : whether a conversation that ends in the assistant's words stops there, with no mark
        of its end. That is so for a model that is read where it would go on writing.
    """

    def __init__(self, tokenizer: Any, name: str, continues: bool = False) -> None:
        self.continues, self._variants = continues, dict[str, "Chats"]()
        self.tokenizer, self.name, self.today = tokenizer, name, date.today()
        self.system: list[Message] = []
        self.options: dict[str, Any] = {}

    def set_date(self, today: date) -> None:
        self.today, self._variants = today, {}
        vars(self).pop("format", None)  # it holds the date

    def with_options(self, as_json: str | None) -> "Chats":
        """This template, given a passage's `chat_options`."""
        if as_json and as_json not in self._variants:
            options, template = json.loads(as_json), str(self.tokenizer.chat_template)
            if unknown := [
                key for key in options if not re.search(rf"\b{re.escape(key)}\b", template)
            ]:
                raise InputError(
                    f"The chat template of {self.name} has no use for {unknown[0]!r}. Correct or "
                    "remove it in `chat_options`."
                )
            chats = self._variants[as_json] = Chats(self.tokenizer, self.name, self.continues)
            chats.today = self.today
            chats.system = self.system
            chats.options = self.options | options
        return self._variants[as_json] if as_json else self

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
        is_reply = messages[-1]["role"] == "assistant" and not messages[-1].get("tool_calls")
        if is_reply and self.continues and messages[:-1] and not messages[-1]["content"].strip():
            messages, is_reply = messages[:-1], False  # a reply that has not begun
        text, turns = self._render(messages), []
        for number, message in enumerate(messages):
            marked = [*messages[:number], message | {"content": _MESSAGE}, *messages[number + 1 :]]
            before, found, after = self._render(marked).partition(_MESSAGE)
            start, end = (
                common_length(text, before),
                len(text) - common_length(text[::-1], after[::-1]),
            )
            if found and start < end:
                turns.append(Turn(message["role"], (start, end)))
            elif message["content"].strip():
                raise InputError(
                    f"The chat template of {self.name} leaves out message {number + 1}, whose role "
                    f"is {message['role']!r}, of the conversation {passage.text[:60]!r}. Give it a "
                    "role that the template knows, such as user or assistant."
                )
        is_continued = is_reply and self.continues and bool(turns)
        text = text[: turns[-1].span[1]] if is_continued else text
        laid_out = passage_of_turns(text, turns, passage.turns, is_continued)
        if not laid_out.words or not (laid_out.chosen or passage.turns == "all"):
            whose = "" if passage.turns == "all" else f" in its `turns`, {passage.turns!r}"
            raise InputError(
                f"The conversation that begins {passage.text[:60]!r} has no words{whose}. Give "
                "each conversation some, or remove it."
            )
        return laid_out._replace(plain=tuple(turn.span for turn in turns) if passage.plain else ())

    def turns_in(self, prompt: str) -> list[Turn]:
        """The messages of a rendered prompt, of which the last is the reply. Or none, if no chat.

        They are found by what the template puts between the messages of a sample conversation.
        """
        if not self.tokenizer.chat_template:
            return []
        start, to_assistant, to_user, to_reply = self._between("user", "assistant", "user")
        roles = {to_assistant: "assistant", to_reply: "assistant", to_user: "user"}
        between = re.compile("|".join(map(re.escape, sorted(roles, key=len, reverse=True))))
        turns = self._opening_turns(prompt, start)
        for mark in between.finditer(prompt, turns[-1].span[0]):
            turns[-1] = Turn(turns[-1].role, (turns[-1].span[0], mark.start()))
            turns.append(Turn(roles[mark[0]], (mark.end(), len(prompt))))
        return turns if turns[-1].role == "assistant" else []

    def _opening_turns(self, prompt: str, start: str) -> list[Turn]:
        """Any system message, and then all the rest as the user's first."""
        if prompt.startswith(start):
            return [Turn("user", (len(start), len(prompt)))]
        with suppress(InputError):  # a template may refuse a system message
            before, between = map(re.escape, self._between("system", "user")[:2])
            if found := re.fullmatch(f"{before}(.*?){between}(.*)", prompt, re.DOTALL):
                return [Turn("system", found.span(1)), Turn("user", found.span(2))]
        return [Turn(None, (0, len(prompt)))]

    def _between(self, *roles: str) -> list[str]:
        """What the template puts before, between and after messages of these roles."""
        parts = self._render([{"role": role, "content": _MESSAGE} for role in roles]).split(
            _MESSAGE
        )
        if len(parts) != len(roles) + 1:
            raise InputError(f"The chat template of {self.name} does not show each message once.")
        return parts

    def _is_rendered(self, text: str) -> bool:
        """Whether a text opens with a special token of the template, and has a user's turn."""
        if not self._openings:
            return False
        firsts, turn = self._openings
        starts = text, text.removeprefix(self.tokenizer.bos_token or "")
        return any(start.startswith(firsts) for start in starts) and turn in text

    @cached_property
    def _openings(self) -> tuple[tuple[str, ...], str] | None:
        """How the template may open a chat, and how it opens a user's turn.

        A start token says nothing, unless it also opens every turn, as in SmolLM2.
        """
        with suppress(InputError):
            before = self.format.before.removeprefix(start := self.tokenizer.bos_token or "")
            before = self.format.before if start and start in before else before
            marks = [token.content for token in self.tokenizer.added_tokens_decoder.values()]
            marks = [mark for mark in marks if mark.strip() and mark in before]
            if before.strip():
                turn = before[max(map(before.rfind, marks), default=0) :]
                # With a system message, a chat may open with another mark than a user's turn does.
                return (*filter(before.startswith, marks), turn), turn.rstrip()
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
            if self.holds_date:
                options["chat_template"] = self._with_date(options)
            return self.tokenizer.apply_chat_template(messages, tokenize=False, **options)
        except Exception as error:  # a template may raise anything
            roles = ", ".join(message["role"] for message in messages)
            raise InputError(
                f"The chat template of {self.name} refuses messages with the roles {roles}: "
                f'"{error}". Give conversations that it accepts, as lists of messages. {_WRITE_OUT}'
            ) from None

    def _with_date(self, options: dict[str, Any]) -> str:
        """The template with `today` written in, since transformers would ask the clock."""
        chosen = options.get("chat_template"), options.get("tools")
        template = self.tokenizer.get_chat_template(*chosen)
        return _ASKING_DATE.sub(lambda call: json.dumps(self.today.strftime(call[2])), template)


def chosen_turns(turns: Sequence[Turn], whose: Turns) -> list[Turn]:
    return list(turns[-1:]) if whose == "last" else [t for t in turns if whose in ("all", t.role)]


def passage_of_turns(text: str, turns: Sequence[Turn], whose: Turns, is_continued: bool) -> Passage:
    """A conversation that is laid out as this text. Its words are those of its messages."""
    words: list[Span] = []
    chosen, wanted = [], [] if whose == "all" else chosen_turns(turns, whose)
    for turn in sorted(turns, key=lambda turn: turn.span):
        (start, end), first = turn.span, len(words)
        words += [(start + a, start + b) for a, b in Sentence.from_text(text[start:end]).words]
        chosen += [(first, len(words))] if turn in wanted and len(words) > first else []
    passage = Passage(text, Words(words), framed=True, chat=True, turns=whose)
    return passage._replace(chosen=tuple(chosen), is_continued=is_continued)


def _in_parts(message: Message) -> Message:
    return message | {"content": [{"type": "text", "text": message["content"]}]}
