"""Putting examples to a model with a head, and reading its score for each label's answer."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain, compress
from operator import not_
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from metaprobe.data.dataset import Dataset
from metaprobe.data.prompts import ANSWER_COLUMN, AnswersByLabel
from metaprobe.encoders.alignment import Pieces, Token
from metaprobe.encoders.extraction import located
from metaprobe.encoders.huggingface import HuggingFaceEncoder
from metaprobe.encoders.spec import Position
from metaprobe.foundation.errors import InputError, at, suggest

ENDING = 200  # characters

Way = Literal["next tokens", "mask", "classifier"]
Ids = tuple[int, ...]
Spelled = tuple[tuple[str, ...], ...]  # each label's answers


class AnswerTokens(NamedTuple):
    """For each label, the tokens of each of its answers; or the number of a classifier's output."""

    of_label: tuple[tuple[Ids, ...], ...]

    @property
    def all(self) -> list[Ids]:
        return [ids for answers in self.of_label for ids in answers]

    @property
    def stems(self) -> list[Ids]:
        """The distinct beginnings of the answers, without their last token. Each takes a pass."""
        return list(dict.fromkeys(ids[:-1] for ids in self.all))

    @property
    def are_single(self) -> bool:
        """If so, their logits differ as their log-probabilities do, and no others are needed."""
        return self.stems == [()]

    def log_probabilities(self, logits: Sequence[Tensor]) -> Tensor:
        """(rows, all answers), from each stem's (rows, stem + 1, vocabulary)."""
        logs = dict(zip(self.stems, (of_stem.log_softmax(2) for of_stem in logits), strict=True))
        each = [logs[ids[:-1]][:, range(len(ids)), list(ids)].sum(1) for ids in self.all]
        return torch.stack(each, dim=1)

    def by_label(self, logs: Tensor) -> Tensor:
        """(rows, labels): log Σ exp over each label's answers, whose probabilities add up."""
        parts = logs.split(list(map(len, self.of_label)), dim=1)
        return torch.stack([part.logsumexp(1) for part in parts], dim=1)


class Question(NamedTuple):
    """One example: its tokens, those that an edit changes, and the one that gives the answer.

    `text` is what the model reads, and `spelled` has each label's answers as they were given.
    """

    tokens: list[Token]
    edited: list[int]
    answered_at: int
    answers: AnswerTokens
    text: str
    spelled: Spelled


class Answers:
    """Puts a dataset's examples to a model, with an answer or several for each of `labels`.

    Attributes
    ----------
    questions : one for each example of the dataset.
    notes : on the texts that were unusual to the tokenizer.
    """

    def __init__(
        self,
        encoder: HuggingFaceEncoder,
        dataset: Dataset,
        labels: list[str],
        given: AnswersByLabel | None,
        position: Position,
    ) -> None:
        self.encoder, self.tokenizer, self.way = encoder, encoder.tokenizer, _way_of(encoder)
        if self.way == "classifier":
            encoder.tokenizing.keep_ends()
        if self.way == "mask":
            dataset = replace(dataset, prompt=dataset.prompt._replace(special_tokens=True))
        if position == "auto":
            if_whole: Position = "last" if dataset.prompt.turns == "all" else "all"
            position = "span" if dataset.word_spans[0] else if_whole
        if position == "span" and not dataset.word_spans[0]:
            raise InputError("`position` is span, and the examples have none. Give their spans.")
        self.position, pieces = position, list(map(encoder.tokenize, dataset.passages))
        self._spelled, self.tokens_after = self._texts(labels, given), cache(self._tokens_after)
        self.questions = [self._question(dataset, row, read) for row, read in enumerate(pieces)]
        noted = zip(dataset.passages, pieces, strict=True)
        self.notes = located(dataset, {passage: read.notes for passage, read in noted})

    def _question(self, dataset: Dataset, row: int, pieces: Pieces) -> Question:
        tokens, origin, encoder = pieces.all, dataset.origins[row], self.encoder
        if len(tokens) > encoder.limit:
            raise InputError(
                f"{origin} has {len(tokens)} tokens, and {encoder.spec.name} reads {encoder.limit} "
                "at once. Shorten it, or raise a limit that you set as `max_length`."
            )
        answered_at, spelled = self._answered_at(tokens, origin), self._filled(dataset, row)
        if self.position == "last":
            edited = [answered_at]
        elif self.position == "all":  # a decoder's first token has huge states, whatever the text
            edited = pieces.pooled_tokens if pieces.chosen else list(range(len(tokens)))
            edited = [k for k in edited if k or not (encoder.is_causal and answered_at)]
        else:
            words = pieces.of_word[dataset.passages[row].first_word :]
            spans = (word for start, end in dataset.word_spans[row] for word in words[start:end])
            edited = sorted({len(pieces.before) + k for word in spans for k in word})
        with at(origin):
            answers = self.tokens_after(self.ending_of(pieces.text), spelled)
        return Question(tokens, edited, answered_at, answers, pieces.text, spelled)

    def _answered_at(self, tokens: list[Token], origin: str) -> int:
        if self.way == "mask":
            masks = [
                k for k, (number, *_) in enumerate(tokens) if number == self.tokenizer.mask_token_id
            ]
            if len(masks) != 1:
                raise InputError(
                    f"{origin} has {len(masks)} masks, and {self.encoder.spec.name} answers at "
                    f"one. Write {self.tokenizer.mask_token} in each text, or in the `template`."
                )
            return masks[0]
        if not self.encoder.is_causal:
            return 0
        # A decoder's classifier reads its last token that is not padding, as an end token may be.
        padding = padding_of(self.encoder) if self.way == "classifier" else None
        return max((k for k, token in enumerate(tokens) if token.id != padding), default=0)

    def _texts(self, labels: list[str], given: AnswersByLabel | None) -> Spelled:
        if given is None and self.way == "classifier":
            given = {label: label for label in labels}
        if missing := [label for label in labels if not (given or {}).get(label)]:
            raise InputError(
                f"`answers` has nothing for the label {missing[0]!r}. Give what the model would "
                'say for each label, such as " is" and " are", with the space before a word.'
            )
        found = ((given or {})[label] for label in labels)
        return tuple((texts,) if isinstance(texts, str) else tuple(texts) for texts in found)

    def _filled(self, dataset: Dataset, row: int) -> Spelled:
        """The answers, with this example's cell in place of each {column}."""
        if dataset.answer_columns is None:
            return self._spelled
        cells = json.loads(dataset.answer_columns[row])
        fill = partial(ANSWER_COLUMN.sub, lambda found: cells[found[1]])
        return tuple(tuple(map(fill, texts)) for texts in self._spelled)

    def ending_of(self, text: str) -> str:
        """As much of what comes before the answer as can change the answer's tokens."""
        if self.way == "classifier":
            return ""
        before = text.partition(self.tokenizer.mask_token)[0] if self.way == "mask" else text
        return before[-ENDING:]

    def _tokens_after(self, ending: str, spelled: Spelled) -> AnswerTokens:
        """An answer that only continues another of its label is left out, as that one covers it."""
        of_label = []
        for texts in spelled:
            each = list(dict.fromkeys(self._tokens_of(text, ending) for text in texts))
            is_covered = [any(ids[:k] in each for k in range(len(ids))) for ids in each]
            of_label.append(tuple(compress(each, map(not_, is_covered))))
        if len(set((found := AnswerTokens(tuple(of_label))).all)) < len(found.all):
            texts = tuple(chain(*spelled))
            raise InputError(f"Two of the answers {texts} are the same to the model. Change one.")
        return found

    def _tokens_of(self, answer: str, before: str) -> Ids:
        def encoded(text: str) -> Ids:
            return tuple(self.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])

        if self.way == "classifier":
            return (self._output_named(answer),)
        joint = before[-1:] + answer[:1]
        if self.way == "mask":
            before, answer = before.rstrip(), before[len(before.rstrip()) :] + answer.strip()
        elif joins_last_word(answer, before):
            raise InputError(
                f"The answer {answer!r} would join the text's last word, as in "
                f"{before[-20:] + answer!r}. Put a space before it."
            )
        known, both = encoded(before), encoded(before + answer)
        if both[: len(known)] != known and joint.isdecimal():  # "17" + "00" may be one token
            is_same = self.tokenizer.decode(known + encoded(answer)) == self.tokenizer.decode(both)
            both = known + encoded(answer) if is_same else both
        ids = both[len(known) :]
        if both[: len(known)] != known or not ids or self.tokenizer.unk_token_id in ids:
            raise InputError(
                f"The answer {answer!r} is not in tokens of its own after {before[-20:]!r}. Put "
                "any space at the start of the answer, and not at the end of the text."
            )
        if self.way == "mask" and len(ids) > 1:
            raise InputError(f"The answer {answer!r} is {len(ids)} tokens. A mask stands for one.")
        return ids

    def _output_named(self, answer: str) -> int:
        names = self.encoder.whole.config.id2label
        for number, name in names.items():
            if name.casefold() == answer.strip().casefold():
                return number
        if answer.isdecimal() and int(answer) in names:
            return int(answer)
        raise InputError(
            f"The classifier has no output {answer!r}. {suggest(answer, names.values())} Give "
            "each label's as `answers`."
        )


def joins_last_word(answer: str, before: str) -> bool:
    """Digits may go on a number, and some scripts have no spaces."""
    joint = before[-1:] + answer[:1]
    return joint.isalnum() and answer[:1].isascii() and not joint.isdecimal()


def padding_of(encoder: HuggingFaceEncoder) -> int | None:
    return getattr(encoder.whole.config.get_text_config(), "pad_token_id", None)


def _way_of(encoder: HuggingFaceEncoder) -> Way:
    whole = encoder.whole
    if not whole.config.is_encoder_decoder:
        if type(whole).__name__.endswith("ForSequenceClassification"):
            return "classifier"
        if encoder.is_causal and whole.get_output_embeddings() is not None:
            return "next tokens"
        if re.search("ForMaskedLM|WithLMHead", type(whole).__name__):
            return "mask"
    raise InputError(
        f"{encoder.spec.name} is a {type(whole).__name__}, which gives no answer that can be read "
        "here. Use a decoder or a masked model with its language head, or a classifier."
    )
