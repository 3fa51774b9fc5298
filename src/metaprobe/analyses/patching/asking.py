"""Putting pairs of texts to a model, each pair with answers of its own."""

import json

from metaprobe.data.dataset import Dataset
from metaprobe.data.pairs import RIGHT, WRONG
from metaprobe.encoders.answers import Answers, Ids, Spelled, joins_last_word
from metaprobe.encoders.huggingface import HuggingFaceEncoder
from metaprobe.foundation.errors import InputError


class PairAnswers(Answers):
    """The questions 2k and 2k + 1 are the clean and the corrupt text of pair k.

    Files of pairs seldom have the space before an answer, so one that would otherwise join the
    text's last word is given it.
    """

    def __init__(self, encoder: HuggingFaceEncoder, dataset: Dataset) -> None:
        super().__init__(encoder, dataset, [], {}, "last")
        pairs = zip(self.questions[::2], self.questions[1::2], dataset.origins[::2], strict=True)
        for clean, corrupt, origin in pairs:
            if [token.id for token in clean.tokens] == [token.id for token in corrupt.tokens]:
                raise InputError(
                    f"{origin}: the two texts are the same to the model. Change one, or remove it."
                )
            if clean.answers != corrupt.answers:
                raise InputError(
                    f"{origin}: the answers have other tokens after {clean.text[-20:]!r} than "
                    f"after {corrupt.text[-20:]!r}. Let the two texts end alike."
                )

    def _filled(self, dataset: Dataset, row: int) -> Spelled:
        cells = json.loads(dataset.columns["answer_columns"][row])
        return tuple(cells[RIGHT]), tuple(cells[WRONG])

    def _tokens_of(self, answer: str, before: str) -> Ids:
        needs_space = self.way == "next tokens" and joins_last_word(answer, before)
        return super()._tokens_of(" " * needs_space + answer, before)
