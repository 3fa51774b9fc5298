"""From an example's text, its pair and a template to the passage that a model reads."""

import json
import re
from collections.abc import Mapping
from string import Formatter
from typing import Any, Literal, NamedTuple

from metaprobe.data.example import Sentence, Span, Words
from metaprobe.foundation.errors import InputError

TEXT, TEXT_PAIR = "text", "text_pair"
PAIR_TEMPLATE = "{text}\n{text_pair}"  # for a model that has no format of its own for pairs
ANSWER_COLUMN = re.compile(r"\{([^\W\d][\w. -]*)\}")  # any other brace in an answer is only text

Turns = Literal["all", "assistant", "user", "last"]
Pair = Literal["auto", "apart", "together"]
AnswersByLabel = Mapping[str, str | list[str]]


class Passage(NamedTuple):
    """All that a model reads for one example. Equal passages pass through it once.

    Attributes
    ----------
    text : the filled template, or else the text and its pair.
    words : the character spans of the data's words, in order. The template's are not among them.
    first_word : where the words of the example's own text begin, for its targets to count from.
    plain : the spans in which a special token, such as [SEP], is only text.
    second : where a pair's second text begins, if the tokenizer is to encode the two as a pair.
    framed : whether a template puts text around the data.
    chat : whether the passage is to be a user's message, in the model's chat template.
    messages : a conversation, as JSON, which that template is to lay out in place of `text`.
    turns, pair : as in `Prompt`.
    chat_options : as in `Prompt`, as JSON.
    chosen : once a conversation is laid out, the spans of words in the `turns`, unless that is all.
    is_continued : whether it then ends in the assistant's words, from which the model would go on.
    """

    text: str
    words: tuple[Span, ...]
    first_word: int = 0
    plain: tuple[Span, ...] = ()
    second: int | None = None
    framed: bool = False
    chat: bool = False
    messages: str | None = None
    turns: Turns = "all"
    pair: Pair = "auto"
    chat_options: str | None = None
    chosen: tuple[Span, ...] = ()
    is_continued: bool = False

    def between(self, before: str, after: str, trim: bool = False) -> "Passage":
        """The passage inside other text. With `trim`, it first loses its outer white space."""
        text = self.text.strip() if trim else self.text
        shift = len(before) - self.text.index(text)
        start, end = len(before), len(before) + len(text)

        def moved(spans: tuple[Span, ...]) -> tuple[Span, ...]:
            return tuple((max(a + shift, start), min(b + shift, end)) for a, b in spans)

        return self._replace(
            text=before + text + after,
            words=moved(self.words),
            plain=moved(self.plain),
            second=None if self.second is None else self.second + shift,
        )


class Prompt(NamedTuple):
    """How a task's examples are put to a model. Its fields are those of the task's config.

    In `template`, the example's text is always called {text}, and its pair {text_pair}.
    """

    template: str | None = None
    chat: bool = False
    special_tokens: bool = False
    turns: Turns = "all"
    chat_options: dict[str, Any] | None = None
    pair: Pair = "auto"

    @property
    def other_columns(self) -> list[str]:
        """The columns that the template names, besides the text and its pair."""
        return [name for name in columns_in(self.template) if name not in (TEXT, TEXT_PAIR)]

    def fill(
        self, sentence: Sentence, others: Mapping[str, str], messages: str | None = None
    ) -> Passage:
        """`others` has the pair and the other columns. Targets are in the last {text}."""
        is_pair = TEXT_PAIR in others
        template = self.template or (PAIR_TEMPLATE if is_pair else "{text}")
        text, first_word = "", 0
        words: list[Span] = []
        data = []
        for literal, name in _parts(template):
            text += literal
            if name is not None:
                first_word = len(words) if name == TEXT else first_word
                own = sentence if name == TEXT else Sentence.from_text(others[name])
                words += [(start + len(text), end + len(text)) for start, end in own.words]
                data.append((len(text), len(text) + len(own.text)))
                text += own.text
        framed = self.chat or template not in ("{text}", PAIR_TEMPLATE)
        second = data[1][0] if is_pair and not (self.template or self.chat) else None
        plain = () if self.special_tokens else tuple(data)
        self._require_use(is_pair, bool(messages))
        options = json.dumps(self.chat_options, sort_keys=True) if self.chat_options else None
        passage = Passage(
            text, Words(words), first_word, plain, second, framed, self.chat, messages
        )
        return passage._replace(turns=self.turns, pair=self.pair, chat_options=options)

    def _require_use(self, is_pair: bool, is_conversation: bool) -> None:
        if self.turns != "all" and not is_conversation:
            raise InputError(
                f"`turns` is {self.turns!r}, but not every example is a conversation. Give each as "
                "a list of messages, with a `role` and a `content`."
            )
        if self.chat_options and not (self.chat or is_conversation):
            raise InputError("`chat_options` are for conversations, or for texts with `chat`.")
        if self.pair != "auto" and not is_pair:
            raise InputError(f"`pair` is {self.pair!r}, but no second text is given.")
        if self.pair == "apart" and (self.template or self.chat):
            raise InputError(
                "`pair` is 'apart', but a `template` or `chat` puts both texts in one prompt. "
                "Remove one of the two."
            )


def columns_in(template: str | None) -> list[str]:
    return list(dict.fromkeys(name for _, name in _parts(template or "") if name is not None))


def columns_in_answers(answers: AnswersByLabel | None) -> list[str]:
    listed = ([given] if isinstance(given, str) else given for given in (answers or {}).values())
    names = (name for texts in listed for text in texts for name in ANSWER_COLUMN.findall(text))
    return list(dict.fromkeys(names))


def with_roles(template: str, text: str, text_pair: str | None) -> str:
    """The template, with the columns of these names called {text} and {text_pair}."""
    roles = {text_pair: TEXT_PAIR, text: TEXT}
    renamed = "".join(
        literal.replace("{", "{{").replace("}", "}}")
        + ("" if name is None else f"{{{roles.get(name, name)}}}")
        for literal, name in _parts(template)
    )
    for role in (TEXT, TEXT_PAIR) if text_pair else (TEXT,):
        if role not in columns_in(renamed):
            raise InputError(f"`template` leaves out the {role}. Put {{{role}}} where it belongs")
    if TEXT_PAIR in columns_in(renamed) and not text_pair:
        raise InputError("`template` has {text_pair}, but no second text is given")
    return renamed


def text_column(template: str | None) -> str:
    """The column that holds the text, where none is named: {text}, or the template's first."""
    names = [name for name in columns_in(template) if name != TEXT_PAIR]
    return TEXT if TEXT in names or not names else names[0]


def _parts(template: str) -> list[tuple[str, str | None]]:
    """Each stretch of the template's own text, and the column that follows it, if any."""
    remedy = "Name a column as {column}, and write a brace of the text itself twice, as {{ or }}"
    try:
        parts = list(Formatter().parse(template))
    except ValueError as error:
        raise InputError(f"`template` cannot be read ({error}). {remedy}") from None
    if any(name == "" or options or conversion for _, name, options, conversion in parts):
        raise InputError(f"`template` has braces that name no column. {remedy}")
    return [(literal, name) for literal, name, _, _ in parts]


def require_bare_conversation(origin: str, prompt: Prompt, has_more: bool) -> None:
    """`has_more` says whether the example has targets or a second text."""
    if prompt.template or has_more:
        raise InputError(
            f"{origin} is a conversation, which is read in the model's chat template. "
            "It takes no `template`, spans or second text. Put any prompt into its messages."
        )
