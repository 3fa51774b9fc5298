"""A model's answers after many edits, without computing again what an edit cannot change.

There are three shortcuts. The tokens before the first edited one keep their keys and values. The
blocks before the edited site give their stored outputs. The head computes only the logits that are
read. Each is used only if it gives the plain pass's answers, on the longest examples.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear, pad

from metaprobe.encoders.alignment import Token
from metaprobe.encoders.answers import Answers, padding_of
from metaprobe.encoders.huggingface import shareable
from metaprobe.encoders.prefix_sharing import KeysAndValues, cache_of
from metaprobe.encoders.runner import restoring_modules, setting, shallow_copy_of
from metaprobe.encoders.sites import Site, edited
from metaprobe.foundation.devices import tensor_cores
from metaprobe.foundation.errors import InputError, is_device_failure

SHORTCUTS = ("logits", "blocks", "cache")
MAX_ROWS = 256  # in one pass, each of which has a copy of its example's keys and values
MAX_CACHED_TOKENS = 8192

Change = Callable[[Tensor], Tensor]  # float32 states → what to add to them at the edited tokens


class Passes:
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

        plain, sound = tried(set()), set[str]()
        if not plain.isfinite().all():
            raise InputError(
                f"The answers of {self.encoder.spec.name} are not finite. Its checkpoint may lack "
                "its head's weights, or its `precision` may be too low."
            )
        rounding = max(1e-3, 8 * torch.finfo(self.encoder.model.dtype).eps)
        for name in SHORTCUTS:
            try:
                if torch.allclose(tried(sound | {name}), plain, rtol=rounding, atol=rounding):
                    sound.add(name)
            except Exception as error:  # a model that cannot take a shortcut may fail in any way
                if is_device_failure(error):
                    raise
        return sound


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
        self.tokens, self._passes = answers.questions[rows[0]].answers, list[_Pass]()
        cache = cache_of(prefixes) if prefixes else None
        for stem in self.tokens.stems:
            self._passes.append(_Pass(answers, rows, stem, shortcuts, cache))
            cache = self._passes[0].cache
        self.clean = self._scores([own.clean for own in self._passes])
        length, start = self._passes[0].mask.shape[1], self._passes[0].start
        by_tokens = answers.encoder.batcher.tokens // length
        self.capacity = max(1, min(MAX_ROWS, by_tokens, MAX_CACHED_TOKENS // max(start, 1)))

    def scores(self, examples: Tensor, changes: Mapping[Site, Change]) -> Tensor:
        """(rows, labels). Each row is one of the examples, which may be repeated."""
        return self._scores([own.logits(examples, changes) for own in self._passes])

    def probability_of_answers(self) -> Tensor:
        """For each example, the share of the model's probability that all the answers hold."""
        examples = torch.arange(len(self.clean))
        logits = [each.logits(examples, {}, of_every_token=True) for each in self._passes]
        return self.tokens.log_probabilities(logits).exp().sum(1).cpu()

    def _scores(self, logits: list[Tensor]) -> Tensor:
        logs = logits[0][:, 0] if self.tokens.are_single else self.tokens.log_probabilities(logits)
        return self.tokens.by_label(logs).cpu()


class _Pass:
    """A batch, followed by the beginning of an answer. It keeps only the tokens from `start`."""

    def __init__(
        self,
        answers: Answers,
        rows: np.ndarray,
        stem: tuple[int, ...],
        shortcuts: set[str],
        cache: Any,
    ) -> None:
        self.answers, self.shortcuts, self.encoder = answers, shortcuts, answers.encoder
        self.inputs, mask = _inputs(answers, rows, stem)
        questions = [answers.questions[row] for row in rows]
        self.start, self.cache, self.tokens = 0, cache, questions[0].answers
        self.cache_name = self.encoder.runner.cache_name
        if "cache" in shortcuts and self.encoder.is_causal and questions[0].edited[0]:
            self.start = questions[0].edited[0]
        if self.start and cache is None:
            prefix = {name: own[:, : self.start] for name, own in self.inputs.items()}
            with torch.no_grad(), tensor_cores(False):
                self.cache = self.encoder.model(**prefix, use_cache=True)[self.cache_name]
        self.mask = mask[:, self.start :]
        first = mask.new_tensor(
            [own.answered_at - self.start for own in questions], dtype=torch.long
        )
        self.read_at = first[:, None] + torch.arange(len(stem) + 1, device=mask.device)
        self.outputs: dict[Any, Any] = {}  # each block's, before any hook
        with ExitStack() as hooks:
            for block in self.encoder.runner.blocks if "blocks" in shortcuts else ():
                hooks.enter_context(block.register_forward_hook(self._keep, prepend=True))
            self.clean = self.logits(torch.arange(len(rows)), {})

    @torch.no_grad()
    def logits(
        self, rows: Tensor, changes: Mapping[Site, Change], of_every_token: bool = False
    ) -> Tensor:
        """(rows, stem + 1, vocabulary); or only the answers' logits, if they are single tokens."""
        whole, rows = self.encoder.whole, rows.to(self.mask.device)
        first = min((site.layer for site in changes), default=0) if self.outputs else 0
        inputs: dict[str, Any] = {
            name: own[rows, self.start :] for name, own in self.inputs.items()
        }
        inputs["attention_mask"] = self.inputs["attention_mask"][rows]
        if self.cache is not None:
            inputs |= {self.cache_name: _cache_of(self.cache, rows, first), "use_cache": True}
        head, read_at = whole.get_output_embeddings(), self.read_at[rows]
        is_few = self.tokens.are_single and not of_every_token
        ids = [answer[0] for answer in self.tokens.all] if is_few else slice(None)
        is_narrow = "logits" in self.shortcuts and type(head) is torch.nn.Linear
        edits = {site: partial(_add, change, self.mask[rows]) for site, change in changes.items()}
        with ExitStack() as stack:
            for context in (
                restoring_modules(whole),
                self.encoder.runner.editing(edits),
                tensor_cores(False),
            ):
                stack.enter_context(context)
            if skipped := self.encoder.runner.blocks[:first]:
                stored = edited(
                    self.outputs[skipped[-1]], lambda states: states[rows.to(states.device)]
                )
                for block in skipped:
                    stack.enter_context(setting(block, "forward", lambda *_, **__: stored))
            if is_narrow:
                stack.enter_context(setting(head, "forward", partial(_logits, head, read_at, ids)))
            if self.answers.way == "classifier" and padding_of(self.encoder) is None:
                # A decoder's refuses a batch if it names no token for padding.
                stack.enter_context(setting(whole.config.get_text_config(), "pad_token_id", -1))
            logits = whole(**inputs, return_dict=True).logits.float()
        if self.answers.way == "classifier":
            return logits[:, None, ids]
        return logits if is_narrow else _at(logits, read_at)[..., ids]

    def _keep(self, block: Any, _arguments: tuple, output: Any) -> None:
        self.outputs[block] = edited(output, torch.clone)


def _inputs(
    answers: Answers, rows: np.ndarray, stem: tuple[int, ...]
) -> tuple[dict[str, Tensor], Tensor]:
    """The model's inputs, and the mask of the tokens that an edit changes."""
    questions = [answers.questions[row] for row in rows]
    inputs = answers.encoder.inputs([own.tokens + list(map(Token, stem)) for own in questions])
    mask = torch.zeros_like(inputs["input_ids"], dtype=torch.bool)
    for row, question in zip(mask, questions, strict=True):
        row[question.edited] = True
    return inputs, mask


def _add(change: Change, mask: Tensor, states: Tensor) -> Tensor:
    mask = pad(mask, (0, states.shape[1] - mask.shape[1]))  # Longformer pads a text itself
    mask = mask.to(states.device).view(*mask.shape, *[1] * (states.ndim - 2))
    return torch.where(mask, states + change(states.float()).to(states.dtype), states)


def _at(states: Tensor, positions: Tensor) -> Tensor:
    rows = torch.arange(len(states), device=states.device)
    return states[rows[:, None], positions.to(states.device)]


def _logits(head: Any, positions: Tensor, ids: Any, states: Tensor) -> Tensor:
    bias = None if head.bias is None else head.bias[ids]
    return linear(_at(states, positions), head.weight[ids], bias)


def _cache_of(cache: Any, rows: Tensor, first: int) -> Any:
    """A cache for these rows that a pass may add to. Layers before `first` give only a length."""
    copied = shallow_copy_of(cache)
    for number, layer in enumerate(copied.layers):
        for name in ("keys", "values"):
            held = getattr(layer, name)
            is_read = number >= first
            setattr(
                layer,
                name,
                held[rows.to(held.device)] if is_read else held[:1].expand(len(rows), -1, -1, -1),
            )
    return copied
