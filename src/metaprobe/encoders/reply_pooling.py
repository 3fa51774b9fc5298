"""Pooling a reply as `embed` would, after each of its tokens."""

from bisect import bisect_right

import torch
from torch import Tensor

from metaprobe.data.example import Sentence, Words
from metaprobe.data.prompts import Passage, Turns
from metaprobe.encoders.alignment import Pieces, align
from metaprobe.encoders.chats import Chats, Turn, chosen_turns, passage_of_turns
from metaprobe.encoders.pooling import pool_subwords
from metaprobe.encoders.replies import Reply
from metaprobe.encoders.tokenizing import Tokenizing
from metaprobe.foundation.errors import InputError


def pieces_of(
    reply: Reply, tokenizing: Tokenizing, chats: Chats, whose: Turns, checked: bool
) -> Pieces | None:
    """The sequence as a conversation, or as a text if its prompt is no chat. None has no words.

    `checked` refuses a prompt whose chosen messages were not all found.
    """
    prompt = reply.text[: reply.tokens[reply.first - 1].end]
    if turns := chats.turns_in(prompt):
        turns[-1] = Turn("assistant", (turns[-1].span[0], len(reply.text)))
        if checked:
            earlier = [turn for turn in chosen_turns(turns, whose) if turn != turns[-1]]
            unknown = [turn for turn in turns if turn.role is None and whose == "user"]
            _require_plain(reply.text, earlier + unknown, tokenizing)
        passage = passage_of_turns(reply.text, turns, whose, is_continued=True)
    elif whose == "all":
        ids = [token.id for token in reply.tokens]
        count = len(start := [token.id for token in tokenizing.prefix])
        skipped = reply.tokens[count - 1].end if start and ids[:count] == start else 0
        words = Sentence.from_text(reply.text[skipped:]).words
        passage = Passage(reply.text, Words((a + skipped, b + skipped) for a, b in words))
    else:
        raise InputError(
            f"The probe reads the `turns` {whose!r}, and the prompt {prompt[-60:]!r} does not end "
            "where a chat's reply begins. Give apply_chat_template add_generation_prompt=True."
        )
    if not passage.words or not (passage.chosen or whose == "all"):
        return None
    of_word = align(passage, reply.tokens, tokenizing.unknown)[1]
    return Pieces(
        [], reply.tokens, [], of_word, [], reply.text, passage.chosen, passage.is_continued
    )


def _require_plain(text: str, turns: list[Turn], tokenizing: Tokenizing) -> None:
    """A special token within a message means that the template has put something else there."""
    for role, (start, end) in turns:
        if role is None or any(mark in text[start:end] for mark in tokenizing.special.values()):
            raise InputError(
                f"The prompt's messages cannot be told apart near {text[start:end][:60]!r}. Fit "
                'the probe with turns="last", which reads the reply alone.'
            )


def pooled_so_far(
    states: Tensor, pieces: Pieces, first: int, pooling: str, subwords: str
) -> Tensor:
    """(tokens from `first`, width): the vector if the text ended there. NaN before any word."""
    found = torch.full((len(states) - first, states.shape[1]), torch.nan)
    tokens, words = pieces.pooled_tokens, pieces.pooled_words
    starts = [positions[0] for positions in words]
    if pooling not in ("first", "last"):
        vectors = pool_subwords(states[None], words, subwords)[0]
        totals = vectors.cummax(0).values if pooling == "max" else vectors.cumsum(0)
    for position in range(first, len(states)):
        if not (count := bisect_right(starts, position)):
            continue
        if pooling in ("first", "last"):
            place = 0 if pooling == "first" else bisect_right(tokens, position) - 1
            found[position - first] = states[tokens[place]]
            continue
        begun = [k for k in words[count - 1] if k <= position]  # the latest word, as far as it goes
        vector = pool_subwords(states[None], [begun], subwords)[0, 0]
        if count > 1:
            earlier = totals[count - 2]
            vector = torch.maximum(earlier, vector) if pooling == "max" else earlier + vector
        found[position - first] = vector / count if pooling == "mean" else vector
    return found
