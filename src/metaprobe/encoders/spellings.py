"""Refusing answers that the model would not give where they are scored.

The odds between two answers that are both next to impossible say nothing about the task.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from metaprobe.encoders.answers import Answers, Question, Spelled
from metaprobe.encoders.runner import restoring_modules
from metaprobe.foundation.errors import InputError

SAMPLE = 12  # examples that are asked
# Shares of the probability. Under the first, answers are refused. Under the second, they are if
# another spelling of them has MUCH_MORE times as much.
NEXT_TO_NONE, LITTLE, MUCH_MORE = 1e-4, 0.01, 20
_RESPELLINGS: list[Callable[[str], str]] = [
    str.lstrip,
    lambda text: " " + text.lstrip(),
    lambda text: text.lstrip().capitalize(),
    lambda text: " " + text.lstrip().capitalize(),
    lambda text: text.lstrip().lower(),
    lambda text: " " + text.lstrip().lower(),
]


class Asked(NamedTuple):
    """A question, and the probabilities of the token that would answer it."""

    question: Question
    probabilities: Tensor


def require_said(answers: Answers, rows: Sequence[int] | np.ndarray) -> None:
    """Answers are judged by their first tokens, since any long one is improbable as a whole."""
    if answers.way == "classifier":
        return
    asked, n_likely, sample = [], 0, rows[:SAMPLE]
    for row in sample:
        asked.append(_ask(answers, answers.questions[row]))
        n_likely += _held(answers, asked[-1:], str) >= LITTLE
        if n_likely > len(sample) / 2:  # the rest cannot change the median's side
            return
    if (held := _held(answers, asked, str)) >= LITTLE:
        return
    shown = _shown(asked[0].question.spelled)
    given = f"The answers {shown} hold {held:.0e} of the model's probability"
    share, remedy = max(_alternatives(answers, asked), default=(0, ""))
    if share > max(MUCH_MORE * held, LITTLE):
        raise InputError(f"{given}. {remedy}, which hold {share:.0%}.")
    if held < NEXT_TO_NONE:
        shares, ids = asked[0].probabilities.topk(3)
        pairs = zip(ids.tolist(), shares.tolist(), strict=True)
        said = ", ".join(f"{answers.tokenizer.decode([k])!r} ({p:.0%})" for k, p in pairs)
        raise InputError(
            f"{given}, so their odds say nothing. After {asked[0].question.text[-60:]!r}, it would "
            f"say {said}. Change `answers` or the prompt, or begin the assistant's reply for it. A "
            "model that thinks first may have a switch, such as enable_thinking in `chat_options`."
        )


def _alternatives(answers: Answers, asked: list[Asked]) -> Iterator[tuple[float, str]]:
    """What the answers would hold in each other spelling, with the advice to use it."""
    if answers.way == "mask":
        return
    trimmed = [_without_last_space(answers, one.question) for one in asked]
    prompts = {"Give": asked}
    if any(question is not one.question for question, one in zip(trimmed, asked, strict=True)):
        prompts["Remove the space that ends each text, and give"] = [
            _ask(answers, q) for q in trimmed
        ]
    for advice, sample in prompts.items():
        for respell in _RESPELLINGS:
            with suppress(InputError):  # not every spelling is in tokens of its own
                spelled = _respelled(sample[0].question.spelled, respell)
                yield _held(answers, sample, respell), f"{advice} {_shown(spelled)}"


def _without_last_space(answers: Answers, question: Question) -> Question:
    if (
        not question.text.endswith(" ")
        or answers.tokenizer.decode([question.tokens[-1].id]).strip()
    ):
        return question
    tokens = question.tokens[:-1]
    return question._replace(
        tokens=tokens, answered_at=len(tokens) - 1, text=question.text.rstrip(" ")
    )


@torch.no_grad()
def _ask(answers: Answers, question: Question) -> Asked:
    with restoring_modules(model := answers.encoder.whole):
        logits = model(**answers.encoder.inputs([question.tokens]), return_dict=True).logits
    return Asked(question, logits[0, question.answered_at].float().softmax(0).cpu())


def _held(answers: Answers, asked: list[Asked], respell: Callable[[str], str]) -> float:
    """The median probability that the next token begins one of the answers."""
    shares = []
    for question, probabilities in asked:
        spelled = _respelled(question.spelled, respell)
        tokens = answers.tokens_after(answers.ending_of(question.text), spelled)
        shares.append(probabilities[list({ids[0] for ids in tokens.all})].sum().item())
    return float(np.median(shares))


def _respelled(spelled: Spelled, respell: Callable[[str], str]) -> Spelled:
    return tuple(tuple(map(respell, texts)) for texts in spelled)


def _shown(spelled: Spelled) -> str:
    return ", ".join(map(repr, list(chain(*spelled))[:6]))
