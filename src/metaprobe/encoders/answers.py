"""Putting examples to a model with a head, and reading its score for each label's answer."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from torch import Tensor

from metaprobe.data.dataset import Dataset
from metaprobe.encoders.alignment import Pieces, Token
from metaprobe.encoders.huggingface import HuggingFaceEncoder
from metaprobe.encoders.spec import Position
from metaprobe.foundation.errors import InputError, suggest

Way = Literal["next tokens", "mask", "classifier"]


class Question(NamedTuple):
    """One example: its tokens, those that an edit changes, and the one that gives the answer."""

    tokens: list[Token]
    edited: list[int]
    answered_at: int


class Answers:
    """Each label's answer as tokens, or as the number of a classifier's output.

    Attributes
    ----------
    questions : one for each example of the dataset.
    ids : for each of its labels, the tokens of the answer.
    stems : the distinct beginnings of the answers, without their last token. Each takes a pass.
    """

    def __init__(
        self,
        encoder: HuggingFaceEncoder,
        dataset: Dataset,
        given: Mapping[str, str] | None,
        position: Position,
    ) -> None:
        self.encoder, self.tokenizer, self.way = encoder, encoder.tokenizer, _way_of(encoder)
        if self.way == "classifier":  # it reads whatever end token its tokenizer appends
            encoder.tokenizing.suffix = encoder.tokenizing.appended
        if self.way == "mask":
            dataset = replace(dataset, prompt=dataset.prompt._replace(special_tokens=True))
        if position == "auto":
            position = "span" if dataset.word_spans[0] else "last"
        if position == "span" and not dataset.word_spans[0]:
            raise InputError("`position` is span, and the examples have none. Give their spans.")
        self.position, pieces = position, list(map(encoder.tokenize, dataset.passages))
        self.questions = [self._question(dataset, row, own) for row, own in enumerate(pieces)]
        texts = self._texts(dataset.classes, given)
        self.ids = [self._tokens_of(text, pieces[0]) for text in texts]
        if len(set(self.ids)) < len(self.ids):
            raise InputError(f"Two of the answers {texts} are the same to the model. Change one.")
        self.stems = list(dict.fromkeys(own[:-1] for own in self.ids))

    @property
    def are_single(self) -> bool:
        """If so, their logits differ as their log-probabilities do, and no others are needed."""
        return self.stems == [()]

    def scores(self, logits: Sequence[Tensor]) -> Tensor:
        """(rows, labels), from each stem's (rows, stem + 1, vocabulary)."""
        found = logits[0].new_empty(len(logits[0]), len(self.ids))
        logs = [own.log_softmax(2) for own in logits]
        for code, ids in enumerate(self.ids):
            found[:, code] = logs[self.stems.index(ids[:-1])][:, range(len(ids)), list(ids)].sum(1)
        return found

    def _question(self, dataset: Dataset, row: int, pieces: Pieces) -> Question:
        tokens, origin, encoder = pieces.all, dataset.origins[row], self.encoder
        if len(tokens) > encoder.limit:
            raise InputError(
                f"{origin} has {len(tokens)} tokens, and {encoder.spec.name} reads {encoder.limit} "
                "at once. Shorten it, or raise a limit that you set as `max_length`."
            )
        at = len(tokens) - 1 if encoder.is_causal else 0
        if self.way == "mask":
            masks = [
                k for k, token in enumerate(tokens) if token.id == self.tokenizer.mask_token_id
            ]
            if len(masks) != 1:
                raise InputError(
                    f"{origin} has {len(masks)} masks, and {encoder.spec.name} answers at one. "
                    f"Write {self.tokenizer.mask_token} in each text, or in the `template`."
                )
            at = masks[0]
        if self.position == "last":
            return Question(tokens, [at], at)
        if self.position == "all":  # a decoder's first token has huge states, whatever the text
            return Question(tokens, list(range(int(encoder.is_causal and at > 0), len(tokens))), at)
        words = pieces.of_word[dataset.passages[row].first_word :]
        own = {
            k for start, end in dataset.word_spans[row] for word in words[start:end] for k in word
        }
        return Question(tokens, sorted(len(pieces.before) + k for k in own), at)

    def _texts(self, labels: list[str], given: Mapping[str, str] | None) -> list[str]:
        if given is None and self.way == "classifier":
            return labels
        if missing := [label for label in labels if label not in (given or {})]:
            raise InputError(
                f"`answers` has nothing for the label {missing[0]!r}. Give what the model would "
                "say "
                'for each label, such as " is" and " are", with the space before a word.'
            )
        return [str((given or {})[label]) for label in labels]

    def _tokens_of(self, answer: str, first: Pieces) -> tuple[int, ...]:
        def encoded(text: str) -> tuple[int, ...]:
            return tuple(self.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])

        if self.way == "classifier":
            return (self._output_named(answer),)
        before = first.text
        if self.way == "mask":
            start = first.text.partition(self.tokenizer.mask_token)[0]
            before, answer = start.rstrip(), start[len(start.rstrip()) :] + answer.strip()
        elif before[-1].isalnum() and answer[:1].isascii() and answer[:1].isalnum():
            raise InputError(
                f"The answer {answer!r} would join the text's last word, as in "
                f"{before[-20:] + answer!r}. Put a space before it."
            )
        known, both = encoded(before), encoded(before + answer)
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
