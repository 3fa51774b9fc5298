"""Batching by token count, in a way that is checked not to move any text's states."""

import logging
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from typing import TypeVar

import torch

from metaprobe.encoders.spec import BATCH_TOKENS
from metaprobe.foundation.devices import tensor_cores
from metaprobe.foundation.errors import is_out_of_memory

logger = logging.getLogger(__name__)

Item = TypeVar("Item", bound=Sequence)
Output = TypeVar("Output")


class Batches(Enum):
    """Which sequences may share a batch."""

    PADDED = "texts of any length together"
    EQUAL = "only texts of equal length together"
    ALONE = "each text alone"


class Batcher:
    """Runs sequences through a model in batches of at most `tokens` tokens, padding included.

    When memory runs out, the limit drops to half of that batch's size and the batch is tried again.

    Given `are_alike`, it compares a batch's shortest sequence with that sequence run alone: for the
    longest and shortest together, for the first batch, and whenever batches have doubled in size.
    If the two differ, it pads no more. If they differ even so, it runs every sequence alone.
    """

    def __init__(self, device: torch.device, are_alike: Callable | None = None) -> None:
        self.tokens = BATCH_TOKENS["cuda" if device.type == "cuda" else "cpu"]
        self.batches, self._are_alike = Batches.PADDED, are_alike

    def run(
        self, forward: Callable[[Sequence[Item]], list[Output]], items: Sequence[Item]
    ) -> Iterator[Output]:
        batched = sorted((item for item in items if 2 * len(item) <= self.tokens), key=len)
        is_padded = self.batches is Batches.PADDED and len(set(map(len, batched))) > 1
        if self._are_alike and is_padded and self._end(items, 0) < len(items):
            list(self._run(forward, [batched[-1], batched[0]]))
        yield from self._run(forward, items)

    def _run(
        self, forward: Callable[[Sequence[Item]], list[Output]], items: Sequence[Item]
    ) -> Iterator[Output]:
        start, checked_size = 0, 1
        while start < len(items):
            batch = items[start : self._end(items, start)]
            try:
                with tensor_cores(False):  # torch's default for convolutions is TF32
                    results = forward(batch)
                    if len(batch) >= 2 * checked_size:
                        if not self._passes_check(forward, batch, results):
                            checked_size = 1
                            continue
                        checked_size = len(batch)
            except (MemoryError, RuntimeError) as error:
                if len(batch) == 1 or not is_out_of_memory(error):
                    raise
                self.tokens = max(map(len, batch)) * len(batch) // 2
                logger.info("Out of memory: batches now hold %d tokens.", self.tokens)
                continue
            yield from results
            start += len(batch)

    def _end(self, items: Sequence[Item], start: int) -> int:
        """Where the batch that begins at `start` ends."""
        end, longest = start + 1, len(items[start])
        while end < len(items) and self.batches is not Batches.ALONE:
            if self.batches is Batches.EQUAL and len(items[end]) != longest:
                break
            if max(longest, len(items[end])) * (end + 1 - start) > self.tokens:
                break
            end, longest = end + 1, max(longest, len(items[end]))
        return end

    def _passes_check(self, forward: Callable, batch: Sequence[Item], results: list) -> bool:
        """If it does not, later batches are made more cautiously."""
        lengths = list(map(len, batch))
        row = len(batch) - 1 - lengths[::-1].index(min(lengths))
        if not self._are_alike or self._are_alike(results[row], forward([batch[row]])[0]):
            return True
        self.batches = Batches.EQUAL if len(set(lengths)) > 1 else Batches.ALONE
        logger.info("A batch moves this model's states, so it reads %s.", self.batches.value)
        return False


def differ_by_rounding(dtype: torch.dtype, one: torch.Tensor, other: torch.Tensor) -> bool:
    """Whether two (layers, tokens, width) differ no more than two runs in this format may."""
    one, other = one.float(), other.float()
    errors = (one - other).norm(dim=-1) / other.norm(dim=-1).clamp_min(1e-30)
    worst = errors.nan_to_num().square().mean(dim=-1).sqrt().max()
    return bool(worst <= max(2e-5, 6 * torch.finfo(dtype).eps))
