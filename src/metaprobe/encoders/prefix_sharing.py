"""Running a decoder on texts that share their beginnings, with each beginning computed once.

A token's states depend only on the tokens before it. So the texts are laid out as a tree, and each
token is given its true position, and a mask that shows it only its ancestors. Those of an earlier
row come from the cache of keys and values.
"""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import DynamicCache

from metaprobe.encoders.batching import Batcher, differ_by_rounding
from metaprobe.encoders.prefix_tree import Branch, Ids, Row, in_lanes, walk
from metaprobe.encoders.runner import Runner, input_device
from metaprobe.encoders.sites import Site
from metaprobe.foundation.errors import is_device_failure, is_out_of_memory

logger = logging.getLogger(__name__)

ROW = 128  # tokens. Attention grows with the square of a row
FULL_BATCH = 384  # tokens. A few lanes get longer rows, since smaller products are slow
WORTHWHILE = 0.9  # the largest share of the tokens that may be left to compute
LANE_START = 1 / 16  # the largest share of a lane's work that may go to its first beginning
CACHED_BATCHES = 4  # the paths of all the lanes hold at most this many batches of tokens
# The keys of a config that state a length beyond which a model attends or counts in another way.
_WINDOWS = ("sliding_window", "attention_chunk_size", "original_max_position_embeddings")

KeysAndValues = list[tuple[Tensor, Tensor]]  # for each block, two of (…, heads, tokens, head width)


class Computed(NamedTuple):
    """One sequence's states, as (sites, tokens, width), and its keys and values if wanted."""

    number: int
    states: Tensor
    cache: KeysAndValues


class _Held(NamedTuple):
    """What has been computed for each lane's keys. `states` is (lanes, sites, keys, width)."""

    states: Tensor
    cache: KeysAndValues

    def at(self, lanes: list[int], paths: list[list[int]]) -> "_Held":
        """These keys of these lanes. A short path is padded with key 0, which no token sees."""
        longest = max(map(len, paths))
        keys = torch.tensor([path + [0] * (longest - len(path)) for path in paths]).long()
        rows = torch.tensor(lanes)[:, None]

        def picked(held: Tensor) -> Tensor:
            return held[rows.to(held.device), :, keys.to(held.device)].transpose(1, 2)

        return _Held(picked(self.states), [(picked(k), picked(v)) for k, v in self.cache])

    def of_sequence(self, lane: int, keys: list[int]) -> tuple[Tensor, KeysAndValues]:
        places = torch.tensor(keys)

        def picked(held: Tensor) -> Tensor:
            return held[lane].index_select(1, places.to(held.device))

        return picked(self.states), [(picked(k), picked(v)) for k, v in self.cache]


class PrefixSharing:
    """Computes the sequences for which sharing pays, if that leaves this model's states alone.

    Windows, ALiBi and recurrent blocks ignore or misread the mask, and no config says so reliably.
    So a result is given only after sequences that were as hard have equalled a plain pass: one as
    long, one that lay as far along its row, and one with about as many strangers' tokens before it.

    Attributes
    ----------
    is_sound : False once the model has failed that check, or if it cannot take such inputs.
    """

    def __init__(self, runner: Runner, batcher: Batcher, is_causal: bool) -> None:
        self.runner, self.batcher, body = runner, batcher, runner.body
        self.device = input_device(body)
        self.is_sound = (
            is_causal
            and {"position_ids", runner.cache_name} <= runner.parameters.keys()
            and body.config._attn_implementation in ("eager", "sdpa")
        )
        self._checked: dict[tuple[Site, ...], np.ndarray] = defaultdict(lambda: np.zeros(3))

    def run(
        self, sequences: dict[int, Ids], sites: Sequence[Site], with_cache: bool = False
    ) -> Iterator[Computed]:
        """Yield any number of the sequences, in any order. The caller runs the others plainly."""
        longest = _window_of(self.runner.body.config) if self.is_sound else 0
        waiting = {number: ids for number, ids in sequences.items() if len(ids) <= longest}
        while self.is_sound and _is_worthwhile(branches := walk(waiting.items())):
            try:
                for computed in self._computed(branches, tuple(sites), with_cache):
                    del waiting[computed.number]
                    yield computed
            except Exception as error:  # a model that cannot share may fail in any way
                self._recover(error)

    def _recover(self, error: Exception) -> None:
        if is_out_of_memory(error):
            self.batcher.tokens //= 2
            self.is_sound = self.batcher.tokens >= ROW
            logger.info("Out of memory: batches now hold %d tokens.", self.batcher.tokens)
        elif is_device_failure(error):
            raise error
        else:
            self.is_sound = False
            logger.info("This model reads each text from its start (%s).", error)

    def _computed(
        self, branches: list[Branch], sites: tuple[Site, ...], with_cache: bool
    ) -> Iterator[Computed]:
        lanes = in_lanes(branches, self._lane_count(branches))
        room, held = max(ROW, min(FULL_BATCH, self.batcher.tokens) // len(lanes)), None
        while lanes:
            past = max(lane.path_length for lane in lanes)
            rows = [lane.next_row(past + 1, room - 2) for lane in lanes]
            held = self._forward(rows, past, held, sites)
            ended = [(k, *end) for k, row in enumerate(rows) for end in row.ended]
            self._check(held.states, ended, sites)
            kept = held if with_cache else held._replace(cache=[])
            for k, branch, keys in ended:
                yield Computed(branch.number, *kept.of_sequence(k, keys))
            if going := [k for k, lane in enumerate(lanes) if lane.waiting]:
                held = held.at(going, [rows[k].path for k in going])
            lanes = [lanes[k] for k in going]

    def _lane_count(self, branches: list[Branch]) -> int:
        tokens, budget = sum(branch.own_tokens for branch in branches), self.batcher.tokens
        beginning = np.mean([branch.shared for branch in branches])
        longest = max(len(branch.ids) for branch in branches)
        by_work = tokens / max(ROW, beginning / LANE_START)
        return max(1, int(min(budget / ROW, by_work, CACHED_BATCHES * budget / longest)))

    def _forward(
        self, rows: list[Row], past: int, held: _Held | None, sites: tuple[Site, ...]
    ) -> _Held:
        """Each row has padding at both ends, where it sees only itself.

        A user's hook that picks its tokens by their place, as the first or the last, then misses
        them in every row alike, so that the check finds it.
        """
        length = max(len(row.ids) for row in rows) + 2
        ids, positions = np.zeros((2, len(rows), length), np.int64)
        visible = np.tile(np.eye(length, past + length, past, bool), (len(rows), 1, 1, 1))
        for k, row in enumerate(rows):
            real = slice(1, 1 + len(row.ids))
            ids[k], ids[k, real], positions[k, real] = row.ids[0], row.ids, row.positions
            visible[k, 0, real, : past + real.stop] = row.visible
        dtype, cache = self.runner.body.dtype, cache_of(held.cache if held and past else [])
        mask = torch.zeros(visible.shape, dtype=dtype, device=self.device)
        mask.masked_fill_(torch.from_numpy(~visible).to(self.device), torch.finfo(dtype).min)
        inputs: dict[str, Any] = {
            "input_ids": torch.from_numpy(ids).to(self.device),
            "position_ids": torch.from_numpy(positions).to(self.device),
            "attention_mask": mask,
            self.runner.cache_name: cache,
            "use_cache": True,
        }
        states = self.runner.read_stacked(inputs, sites)
        states = torch.cat([held.states, states], 2) if held and past else states
        return _Held(states, held_in(cache))

    def _check(
        self, states: Tensor, ended: list[tuple[int, Branch, list[int]]], sites: tuple[Site, ...]
    ) -> None:
        """Compare with a plain pass each sequence that is harder in some way than any so far."""
        checked = self._checked[sites]
        hardness = np.array([_hardness(keys) for *_, keys in ended]).reshape(-1, 3)
        while (is_record := hardness.max(axis=0, initial=0) > checked).any():
            # Of those that set a record, take the one that is hardest in the other ways too.
            holders = (hardness == hardness.max(axis=0))[:, is_record].sum(axis=1)
            k = np.lexsort((hardness[:, 0], holders))[-1]
            lane, branch, keys = ended[k]
            ids = torch.tensor([branch.ids], device=self.device)
            inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
            plain = self.runner.read_stacked(inputs, sites)[0]
            if not differ_by_rounding(self.runner.body.dtype, states[lane][:, keys], plain):
                raise ValueError("sharing a beginning moves its states")
            np.maximum(checked, hardness[k], out=checked)


def cache_of(keys_and_values: KeysAndValues) -> DynamicCache:
    """A cache that keeps every token, even for a block that attends only to a window."""
    cache = DynamicCache()
    for block, (keys, values) in enumerate(keys_and_values):
        cache.update(keys, values, block)
    return cache


def held_in(cache: Any) -> KeysAndValues:
    return [(layer.keys, layer.values) for layer in cache.layers]


def _hardness(keys: list[int]) -> tuple[int, int, int]:
    """A sequence's length, its furthest key, and the binary digits of the keys that it skips."""
    return len(keys), keys[-1] + 1, (keys[-1] + 1 - len(keys)).bit_length()


def _is_worthwhile(branches: list[Branch]) -> bool:
    """The check takes about two plain passes of the longest sequence."""
    lengths = [len(branch.ids) for branch in branches]
    work = sum(branch.own_tokens for branch in branches) + 2 * max(lengths, default=1)
    return work <= WORTHWHILE * sum(lengths)


def _window_of(config: Any) -> float:
    text = config.get_text_config()
    stated = vars(text) | (getattr(text, "rope_parameters", None) or {})
    lengths = (stated.get(key) for key in _WINDOWS)
    return min((n for n in lengths if isinstance(n, int) and n > 0), default=math.inf)
