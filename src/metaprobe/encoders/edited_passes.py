"""A model's answers to labelled examples after many edits, with the shortcuts of `replay`."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from metaprobe.encoders.alignment import Token
from metaprobe.encoders.answers import Answers
from metaprobe.encoders.huggingface import shareable
from metaprobe.encoders.prefix_sharing import KeysAndValues
from metaprobe.encoders.replay import MAX_CACHED_TOKENS, Replay, sound_shortcuts
from metaprobe.encoders.sites import Site

Change = Callable[[Tensor], Tensor]  # float32 states → what to add to them at the edited tokens


class EditedPasses:
    """Runs one model on some of the `answers`' questions. No batch has padding."""

    def __init__(self, answers: Answers) -> None:
        self.answers, self.encoder = answers, answers.encoder
        self.shortcuts = self._sound_shortcuts()

    def activations(self, rows: np.ndarray, sites: Sequence[Site]) -> list[Tensor]:
        """At each site, (rows, heads, width): the mean over the tokens that an edit changes."""
        questions, runner = [self.answers.questions[row] for row in rows], self.encoder.runner
        widths = list(map(runner.width, sites))
        means = torch.empty(len(sites), len(rows), max(widths))
        for place, states in self.encoder.read([one.tokens for one in questions], sites):
            means[:, place] = states[:, questions[place].edited].float().mean(1).cpu()
        heads = runner.n_heads if sites[0].kind == "heads" else 1
        pairs = zip(means, widths, strict=True)
        return [found[:, :width].unflatten(1, (heads, -1)) for found, width in pairs]

    def batches(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, "Batch"]]:
        """Each batch, with its examples' places among `rows`."""
        waiting = set(range(len(rows)))
        for caches in self._shared_prefixes(rows):
            waiting -= caches.keys()
            for members in self._alike(rows, list(caches)):
                blocks = zip(*(caches[place] for place in members), strict=True)
                stacked: Any = [tuple(map(torch.stack, zip(*b, strict=True))) for b in blocks]
                yield members, Batch(self.answers, rows[members], self.shortcuts, stacked)
        for members in self._alike(rows, sorted(waiting)):
            yield members, Batch(self.answers, rows[members], self.shortcuts)

    def _shared_prefixes(self, rows: np.ndarray) -> Iterator[dict[int, KeysAndValues]]:
        """The keys and values before the first edited token, for a few of the `rows` at a time."""
        questions = enumerate(self.answers.questions[row] for row in rows)
        prefixes = {k: one.tokens[: one.edited[0]] for k, one in questions if one.edited[0]}
        sequences = shareable(prefixes) if "cache" in self.shortcuts else {}
        last, caches, held = Site("residual", self.encoder.runner.depth), {}, 0
        for place, _, cache in self.encoder.prefixes.run(sequences, [last], with_cache=True):
            caches[place], held = cache, held + len(sequences[place])
            if held >= MAX_CACHED_TOKENS:
                yield caches
                caches, held = {}, 0
        yield caches

    def _alike(self, rows: np.ndarray, among: list[int]) -> Iterator[np.ndarray]:
        alike = defaultdict(list)
        for place in among:
            question = self.answers.questions[rows[place]]
            kind = question.edited[0] * ("cache" in self.shortcuts), question.answers
            alike[len(question.tokens), kind].append(place)
        for (length, _), places in alike.items():
            size = max(1, self.encoder.batcher.tokens // length)
            yield from np.split(np.array(places), range(size, len(places), size))

    def _sound_shortcuts(self) -> set[str]:
        questions, runner = self.answers.questions, self.encoder.runner
        rows = np.array([max(range(len(questions)), key=lambda row: len(questions[row].tokens))])
        site, twice = Site("residual", runner.depth // 2), torch.zeros(2, dtype=torch.long)

        def change(states: Tensor) -> Tensor:
            return states.roll(1, -1) * states.new_tensor([0.1, 0.3]).view(2, 1, 1)

        def tried(shortcuts: set[str]) -> Tensor:
            scores = Batch(self.answers, rows, shortcuts).scores(twice, {site: change})
            return scores - scores.mean(1, keepdim=True)

        return sound_shortcuts(self.encoder, tried)


class Batch:
    """Examples of one length and with the same answers, with what the edits of them can reuse.

    Attributes
    ----------
    clean : (examples, labels): their scores with no edit.
    capacity : how many rows to give `scores` at once.
    """

    def __init__(
        self,
        answers: Answers,
        rows: np.ndarray,
        shortcuts: set[str],
        prefixes: KeysAndValues | None = None,
    ) -> None:
        """`prefixes` are those of the tokens before the first edited one, if they are known."""
        questions = [answers.questions[row] for row in rows]
        self.tokens, self._replays, plain = questions[0].answers, list[Replay](), []
        answered_at = torch.tensor([question.answered_at for question in questions])
        length = len(questions[0].tokens)
        self._is_edited = torch.zeros(len(rows), length, dtype=torch.bool)
        for row, question in zip(self._is_edited, questions, strict=True):
            row[question.edited] = True
        for stem in self.tokens.stems:  # each is a pass, with the beginning of an answer
            inputs = answers.encoder.inputs([q.tokens + list(map(Token, stem)) for q in questions])
            read_at = answered_at[:, None] + torch.arange(len(stem) + 1)
            replay = Replay(answers, inputs, read_at, shortcuts, questions[0].edited[0])
            plain.append(replay.record(self._ids(len(rows)), prefixes))
            self._replays.append(replay)
            prefixes = replay.prefixes
        self.clean, self._start = self._scores(plain), self._replays[0].start
        self.capacity = min(replay.capacity(self._start) for replay in self._replays)

    @torch.no_grad()
    def scores(self, examples: Tensor, changes: Mapping[Site, Change]) -> Tensor:
        """(rows, labels). Each row is one of the examples, which may be repeated."""
        mask, ids = self._is_edited[examples, self._start :], self._ids(len(examples))
        edits = {site: partial(_add, change, mask) for site, change in changes.items()}
        return self._scores(
            [one.logits(examples, ids, edits, self._start) for one in self._replays]
        )

    @torch.no_grad()
    def probability_of_answers(self) -> Tensor:
        """For each example, the share of the model's probability that all the answers hold."""
        examples = torch.arange(len(self.clean))
        logits = [replay.logits(examples, None, {}, self._start) for replay in self._replays]
        return self.tokens.log_probabilities(logits).exp().sum(1).cpu()

    def _ids(self, count: int) -> Tensor | None:
        """The only logits that are needed, if the answers are single tokens."""
        firsts = torch.tensor([answer[0] for answer in self.tokens.all])
        return firsts.expand(count, -1) if self.tokens.are_single else None

    def _scores(self, logits: list[Tensor]) -> Tensor:
        logs = logits[0][:, 0] if self.tokens.are_single else self.tokens.log_probabilities(logits)
        return self.tokens.by_label(logs).cpu()


def _add(change: Change, mask: Tensor, states: Tensor) -> Tensor:
    mask = pad(mask, (0, states.shape[1] - mask.shape[1]))
    mask = mask.to(states.device).view(*mask.shape, *[1] * (states.ndim - 2))
    return torch.where(mask, states + change(states.float()).to(states.dtype), states)
