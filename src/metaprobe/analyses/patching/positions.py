"""Which of a pair's tokens go together, and what each position is called."""

import json
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from metaprobe.analyses.patching import Positions
from metaprobe.data.dataset import Dataset
from metaprobe.data.pairs import SPANS
from metaprobe.encoders.answers import Answers, Question
from metaprobe.encoders.prefix_tree import common_length
from metaprobe.foundation.errors import InputError, Note, at, places

LAST = "last"
ROLES = ("before", "first changed", "middle changed", "last changed", "next", "further", LAST)
SHOWN_BEFORE = 20  # of a decoder's tokens before any difference, whose effect is 0
SHIFTED_RUN = 3  # so many equal tokens at other places show that two texts are out of step

Links = list[tuple[int, int]]  # tokens that go together: the clean text's and the corrupt one's


class Position(NamedTuple):
    """`links` has those of each pair, which may be none. `words` are those of one example."""

    name: str
    links: list[Links]
    words: str
    is_last: bool


class Alignment:
    """One pair's tokens. Those between its common beginning and its common end are *changed*.

    Attributes
    ----------
    partners : for each clean token that has one, the corrupt token in its place.
    is_split : whether the texts differ in several places, and so get out of step in between.
    """

    def __init__(self, clean: Question, corrupt: Question) -> None:
        self.questions = clean, corrupt
        ids, others = ([token.id for token in question.tokens] for question in self.questions)
        self.start = common_length(ids, others)
        ending = common_length(ids[self.start :][::-1], others[self.start :][::-1])
        if self.start + ending == min(len(ids), len(others)):  # an insertion takes in a neighbour
            self.start, ending = (self.start, ending - 1) if ending else (self.start - 1, 0)
        self.ends = len(ids) - ending, len(others) - ending
        changed = ids[self.start : self.ends[0]], others[self.start : self.ends[1]]
        matcher = SequenceMatcher(None, *changed, autojunk=False)
        runs, is_even = matcher.get_matching_blocks(), len(ids) == len(others)
        if is_even:
            in_step = sum(one == other for one, other in zip(*changed, strict=True))
            is_shifted = any(run.size >= SHIFTED_RUN and run.a != run.b for run in runs)
            self.is_split = is_shifted and sum(run.size for run in runs) > in_step
        else:
            self.is_split = any(run.size >= 2 for run in runs)
        self.is_in_step = is_even and not self.is_split
        self.partners = {k: k for k in range(len(ids) if self.is_in_step else self.start)}
        self.partners |= {self.ends[0] + k: self.ends[1] + k for k in range(ending)}
        for _, start, end, other_start, other_end in matcher.get_opcodes() if self.is_split else ():
            if end - start == other_end - other_start:
                places = range(self.start + start, self.start + end)
                self.partners |= {k: k + other_start - start for k in places}

    @property
    def last(self) -> Links:
        """The token that answers, which may be a mask or a classifier's first."""
        return [(self.questions[0].answered_at, self.questions[1].answered_at)]

    def by_role(self) -> dict[str, Links]:
        """The roles of Meng and others (2022). The middles are matched from the right."""
        if self.is_split:
            raise InputError(
                "the two texts differ in several places, by words with unlike numbers of tokens, "
                "so they cannot be aligned. Choose words of like length, or use the `position` "
                '"last", or named spans.'
            )
        (end, other_end), start = self.ends, self.start
        middles = zip(range(end - 2, start, -1), range(other_end - 2, start, -1), strict=False)
        after = [link for link in sorted(self.partners.items()) if link[0] >= end]
        unchanged = {"before": [(k, k) for k in range(start)], "next": after[:1]}
        unchanged["further"] = after[1:]
        return {
            **{role: [k for k in links if k not in self.last] for role, links in unchanged.items()},
            "first changed": [(start, start)],
            "middle changed": sorted(middles),
            "last changed": [(end - 1, other_end - 1)],
            LAST: self.last,
        }

    def every_link(self) -> Links:
        """No token is in two links, so the longer text has some that are in none."""
        roles = self.by_role()
        has_both_ends = min(self.ends) - self.start > 1
        kept = (links for role, links in roles.items() if has_both_ends or role != "first changed")
        return sorted({link for links in kept for link in links})

    def of_span(self, span: str | list[int], text: str) -> Links:
        """`span` has words, or character offsets, of `text`, which is the clean text's own."""
        clean = self.questions[0]
        start, end = _characters(span, text, clean.text)
        tokens = [
            k for k, token in enumerate(clean.tokens) if start < token.end and token.start < end
        ]
        if not tokens or not self.partners.keys() >= set(tokens):
            raise InputError(
                f"{clean.text[start:end]!r} has no tokens that match the corrupt text's one for "
                'one. Choose words of like length, or patch their ends by the `position` "each".'
            )
        return [(k, self.partners[k]) for k in tokens]


def positions_of(
    answers: Answers, dataset: Dataset, kind: Positions
) -> tuple[list[Position], list[Note]]:
    pairs = list(map(Alignment, answers.questions[::2], answers.questions[1::2]))
    by_pair, is_causal = [], answers.encoder.is_causal
    lengths = {len(question.tokens) for question in answers.questions}
    is_by_index = len(lengths) == 1 and all(pair.is_in_step for pair in pairs)
    first = max(min(pair.start for pair in pairs) - SHOWN_BEFORE, 0) if is_causal else 0
    for row, pair in zip(range(0, len(dataset), 2), pairs, strict=True):
        with at(dataset.origins[row]):
            if kind == "spans":
                spans = json.loads(dataset.columns["answer_columns"][row])[SPANS]
                text = dataset.columns["texts"][row]
                by_pair.append({name: pair.of_span(span, text) for name, span in spans.items()})
            elif kind == "each" and is_by_index:
                by_pair.append({str(k): [(k, k)] for k in range(first, min(lengths))})
            elif kind == "each":
                roles = pair.by_role()
                by_pair.append({role: roles[role] for role in ROLES[is_causal:]})
            else:
                by_pair.append({kind: pair.last if kind == LAST else pair.every_link()})
    # The example is the first pair with the most roles, and a role that it lacks takes another's.
    order = sorted(range(len(pairs)), key=lambda k: -sum(map(bool, by_pair[k].values())))
    positions = []
    for name in by_pair[0]:
        links = [of_pair[name] for of_pair in by_pair]
        if (shown := next((k for k in order if links[k]), None)) is not None:
            words = "" if kind == "all" else _words(answers, pairs[shown].questions, links[shown])
            is_last = all(found == pair.last for found, pair in zip(links, pairs, strict=True))
            positions.append(Position(name, links, words, is_last))
    return positions, _notes_on_lengths(pairs, dataset) if kind in ("each", "all") else []


def _notes_on_lengths(pairs: Sequence[Alignment], dataset: Dataset) -> list[Note]:
    if not (uneven := [k for k, pair in enumerate(pairs) if not pair.is_in_step]):
        return []
    where = places(dataset.origins[2 * uneven[0]], len(uneven))
    detail = (
        "the texts differ in length, so the longer has changed tokens that no patch reaches. That "
        "understates the changed words' effect, most of all in early layers"
    )
    return [Note("unmatched tokens", f"{where}: {detail}")]


def _characters(span: str | list[int], text: str, read: str) -> tuple[int, int]:
    """A span's place in `read`, which is the text within any template."""
    trimmed = text.strip()
    shift = read.rfind(trimmed)  # a conversation's transcript is not found
    if isinstance(span, str):
        within, shift = (read, 0) if shift < 0 else (trimmed, shift)
        starts = _occurrences(span, within)
        if len(starts) != 1:
            raise InputError(
                f"the clean text has the span {span!r} {len(starts)} times. Give words that it has "
                "once, or the span's start and end in characters."
            )
        return shift + starts[0], shift + starts[0] + len(span)
    if shift < 0 or not span[0] < span[1] <= len(text):
        raise InputError(
            f"the characters {span[0]} to {span[1]} are no span of the clean text. Count from 0, "
            "and end one past the last. In a conversation, give the span's words."
        )
    shift -= text.index(trimmed)
    return shift + span[0], shift + span[1]


def _occurrences(words: str, text: str) -> list[int]:
    """Where they stand as whole words; or, if nowhere, where they stand at all."""
    starts = [k for k in range(len(text)) if text.startswith(words, k)]
    edges = ((k, text[:k][-1:], text[k + len(words) :][:1]) for k in starts)
    return [k for k, before, after in edges if not (before.isalnum() or after.isalnum())] or starts


def _words(answers: Answers, questions: Sequence[Question], links: Links) -> str:
    """The clean text's tokens, and after a slash the corrupt one's if they differ."""
    texts = [
        answers.tokenizer.decode([question.tokens[link[side]].id for link in links])
        for side, question in enumerate(questions)
    ]
    shown = (text.strip() or text.encode("unicode_escape").decode() for text in texts)
    return " / ".join(dict.fromkeys(shown))
