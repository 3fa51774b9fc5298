"""Patched passes of a batch of pairs, and the estimates that one gradient gives of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from metaprobe.encoders.alignment import Token
from metaprobe.encoders.answers import Answers, AnswerTokens, Ids, Question
from metaprobe.encoders.prefix_tree import common_length
from metaprobe.encoders.replay import Replay
from metaprobe.encoders.sites import Edit, Site

FULL_PASS = 128  # tokens. A smaller pass also takes in patches that begin earlier
MAX_LONG_ANSWERS = 64  # sequences in a pass that computes the whole vocabulary's logits

Unit = tuple[Site, int | None]  # a site, or one of its heads


class Patch(NamedTuple):
    """One patched run of one of a batch's pairs. Each link is a token's (source, target) place."""

    pair: int
    units: Sequence[Unit]
    links: Sequence[tuple[int, int]]


def stems_of(answers: AnswerTokens) -> list[Ids]:
    """The beginnings of answers that take a sequence each. One that begins another needs none."""
    stems = answers.stems
    return [s for s in stems if not any(other[: len(s)] == s != other for other in stems)]


def shape_of(question: Question) -> tuple[int, int, int]:
    """Questions of one shape can be in one batch."""
    stems = stems_of(question.answers)
    return len(question.tokens), len(stems), max(map(len, stems))


class Runs:
    """One text of each pair, followed by each beginning of its answers.

    Attributes
    ----------
    plain : each pair's log odds of its right answers over its wrong ones, with no patch.
    states : at each site, the states (pairs, tokens from `replay.start`, …).
    """

    def __init__(
        self,
        answers: Answers,
        questions: Sequence[Question],
        sites: Sequence[Site],
        shortcuts: set[str],
        start: int,
    ) -> None:
        _, self.count, longest = shape_of(questions[0])
        # Only a decoder has stems, and none of its answers sees the tokens that fill one up.
        sequences = [
            [*q.tokens, *map(Token, stem), *q.tokens[-1:] * (longest - len(stem))]
            for q in questions
            for stem in stems_of(q.answers)
        ]
        answered_at = torch.tensor([question.answered_at for question in questions])
        read_at = answered_at.repeat_interleave(self.count)[:, None] + torch.arange(longest + 1)
        inputs, start = answers.encoder.inputs(sequences), min(start, int(answered_at.min()))
        self.replay = Replay(answers, inputs, read_at, shortcuts, start)
        self._read_answers([question.answers for question in questions], longest + 1)
        self.states: dict[Site, Tensor] = {}

        def keep(site: Site, states: Tensor) -> None:
            self.states[site] = states[:: self.count].clone()

        pairs, readers = torch.arange(len(questions)), {s: partial(keep, s) for s in sites}
        self.plain = self._log_odds(pairs, self.replay.record(self._ids(pairs), None, readers))

    def log_odds(self, pairs: Tensor, edits: dict[Site, Edit], start: int) -> Tensor:
        """The edits see `count` consecutive sequences for each of `pairs`."""
        rows = (pairs[:, None] * self.count + torch.arange(self.count)).flatten()
        return self._log_odds(pairs, self.replay.logits(rows, self._ids(pairs), edits, start))

    def capacity(self, start: int) -> int:
        limit = self.replay.capacity(start)
        return max(1, (limit if self._are_single else min(limit, MAX_LONG_ANSWERS)) // self.count)

    def gradients(self, sites: Sequence[Site]) -> list[Tensor]:
        """At each site, the gradient of each pair's log odds, shaped as `states`."""
        nudges: dict[Site, Tensor] = {}

        def nudge(site: Site, states: Tensor) -> Tensor:
            nudges[site] = torch.zeros_like(states, requires_grad=True)
            return states + nudges[site]

        pairs, edits = torch.arange(len(self.plain)), {s: partial(nudge, s) for s in sites}
        with torch.enable_grad():
            total = self.log_odds(pairs, dict(edits), self.replay.start).sum()
            found = torch.autograd.grad(total, [nudges[site] for site in sites])
        return [gradient.float().unflatten(0, (-1, self.count)).sum(1) for gradient in found]

    def _read_answers(self, of_pairs: list[AnswerTokens], length: int) -> None:
        """For (pairs, answers): their tokens, the sequence that begins each, and their side."""
        shape = len(of_pairs), max(len(answers.all) for answers in of_pairs)
        self._tokens, self._are_single = torch.full((*shape, length), -1), length == 1
        self._sequence, self._side = torch.zeros(shape, dtype=torch.long), torch.full(shape, -1)
        for pair, answers in enumerate(of_pairs):
            stems = stems_of(answers)
            for k, ids in enumerate(answers.all):
                self._tokens[pair, k, : len(ids)] = torch.tensor(ids)
                self._sequence[pair, k] = [s[: len(ids) - 1] for s in stems].index(ids[:-1])
                self._side[pair, k] = int(k >= len(answers.of_label[0]))

    def _ids(self, pairs: Tensor) -> Tensor | None:
        return self._tokens[pairs, :, 0].clamp(min=0) if self._are_single else None

    def _log_odds(self, pairs: Tensor, logits: Tensor) -> Tensor:
        """log Σ p(right answer) − log Σ p(wrong answer), with p a product over its tokens."""
        if self._are_single:
            logs = logits[:, 0].cpu()
        else:
            tokens, of_tokens = self._tokens[pairs], logits.log_softmax(2)
            rows = torch.arange(len(pairs))[:, None] * self.count + self._sequence[pairs]
            index = rows[..., None], torch.arange(tokens.shape[2]), tokens.clamp(min=0)
            picked = of_tokens[tuple(part.to(logits.device) for part in index)].cpu()
            logs = picked.where(tokens >= 0, 0).sum(2)
        right, wrong = (logs.where(self._side[pairs] == side, -torch.inf) for side in (0, 1))
        return right.logsumexp(1) - wrong.logsumexp(1)


class PairBatch:
    """Pairs of one shape. A patch puts states of the `source` texts into a run of the `target`."""

    def __init__(
        self,
        answers: Answers,
        sources: Sequence[Question],
        targets: Sequence[Question],
        sites: Sequence[Site],
        shortcuts: set[str],
    ) -> None:
        self._unchanged = [  # a decoder's states there are the same in both texts
            common_length([t.id for t in one.tokens], [t.id for t in other.tokens])
            * answers.encoder.is_causal
            for one, other in zip(sources, targets, strict=True)
        ]
        self._answered_at = [question.answered_at for question in targets]
        start = min(*self._unchanged, *(q.answered_at for q in (*sources, *targets)))
        self.source = Runs(answers, sources, sites, shortcuts - {"blocks"}, start)
        self.target = Runs(answers, targets, sites, shortcuts, start)

    def effective(self, pair: int, links: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
        """The links at which the two texts' states can differ."""
        return [link for link in links if max(link) >= self._unchanged[pair] or link[0] != link[1]]

    @torch.no_grad()
    def changes(self, patches: Sequence[Patch]) -> np.ndarray:
        """How far each patch moves its target's log odds."""
        found = np.zeros(len(patches), np.float32)
        patches = [p._replace(links=self.effective(p.pair, p.links)) for p in patches]
        patches = [p._replace(links=[]) if self._is_idle(p) else p for p in patches]
        for start, numbers in self._passes(patches):
            chosen = [patches[number] for number in numbers]
            pairs = torch.tensor([patch.pair for patch in chosen])
            after = self.target.log_odds(pairs, self._edits(chosen, start), start)
            found[numbers] = (after - self.target.plain[pairs]).numpy()
        return found

    def estimates(self, sites: Sequence[Site], links: Sequence[Sequence]) -> np.ndarray:
        """(sites, heads, positions, pairs): gradient · (source's states − target's).

        `links` has each position's, for each pair. This is attribution patching (Nanda 2023).
        """
        listed = [
            (position, pair, *link)
            for position, of_pairs in enumerate(links)
            for pair, of_pair in enumerate(of_pairs)
            for link in self.effective(pair, of_pair)
        ]
        positions, pairs, sources, targets = torch.tensor(listed, dtype=torch.long).view(-1, 4).T
        found, start = [], self.target.replay.start
        for site, gradient in zip(sites, self.target.gradients(sites), strict=True):
            source, target = (
                runs.states[site].float().cpu() for runs in (self.source, self.target)
            )
            step = source[pairs, sources - start] - target[pairs, targets - start]
            each = (gradient.cpu()[pairs, targets - start] * step).sum(-1)
            sums = torch.zeros(len(links), len(gradient), each.shape[1])
            found.append(sums.index_put_((positions, pairs), each, accumulate=True))
        return torch.stack(found).permute(0, 3, 1, 2).numpy()

    def _is_idle(self, patch: Patch) -> bool:
        """Whether it would replace states with equal ones, as an unchanged token's at layer 0."""
        start, (site, _), *others = self.target.replay.start, *patch.units
        source, target = (runs.states[site][patch.pair] for runs in (self.source, self.target))
        pairs = ((source[taken - start], target[given - start]) for taken, given in patch.links)
        return site == ("residual", 0) and not others and all(torch.equal(*two) for two in pairs)

    def _passes(self, patches: Sequence[Patch]) -> Iterator[tuple[int, list[int]]]:
        """Each pass's first token and its patches, which all begin at one layer."""
        replay, by_layer = self.target.replay, defaultdict(list)
        length = replay.inputs["input_ids"].shape[1]
        for number, (pair, units, links) in enumerate(patches):
            if links:
                start = min(self._answered_at[pair], *(to for _, to in links)) * replay.is_cached
                by_layer[min(site.layer for site, _ in units)].append((start, number))
        for listed in by_layer.values():
            waiting: list[int] = []
            for start, alike in groupby(sorted(listed, reverse=True), key=lambda entry: entry[0]):
                waiting += [number for _, number in alike]
                if len(waiting) * (length - start) >= FULL_PASS or start == min(listed)[0]:
                    count = -(-len(waiting) // self.target.capacity(start))
                    yield from ((start, part.tolist()) for part in np.array_split(waiting, count))
                    waiting = []

    def _edits(self, patches: Sequence[Patch], start: int) -> dict[Site, Edit]:
        listed: dict[Site, list[tuple[int, ...]]] = defaultdict(list)
        count, kept_from = self.target.count, self.source.replay.start
        for row, (pair, units, links) in enumerate(patches):
            for site, head in units:
                listed[site] += [
                    (row * count + k, target - start, pair, source - kept_from, head or 0)
                    for k in range(count)
                    for source, target in links
                ]
        return {site: partial(self._replace, site, entries) for site, entries in listed.items()}

    def _replace(self, site: Site, entries: list[tuple[int, ...]], states: Tensor) -> Tensor:
        rows, targets, pairs, sources, heads = torch.tensor(entries, device=states.device).T
        by_head, patched = (heads,) if site.kind == "heads" else (), states.clone()
        patched[rows, targets, *by_head] = self.source.states[site][pairs, sources, *by_head]
        return patched
