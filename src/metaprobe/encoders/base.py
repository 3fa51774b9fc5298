"""What every encoder provides, and batching by token count."""

import logging
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol, TypeVar

import torch

from metaprobe.data.prompts import Passage
from metaprobe.encoders.spec import BATCH_TOKENS
from metaprobe.foundation.devices import tensor_cores
from metaprobe.foundation.errors import InputError, Note, is_out_of_memory

logger = logging.getLogger(__name__)

Item = TypeVar("Item", bound=Sequence)
Result = TypeVar("Result")


class States(NamedTuple):
    """One passage's float32 states on the CPU."""

    passage: Passage
    words: torch.Tensor  # (layers, words, width)
    first: torch.Tensor  # (layers, width): the first position, such as [CLS]
    last: torch.Tensor  # (layers, width): the last position
    notes: list[Note]
    own: Sequence[torch.Tensor] = ()  # each layer's vector by the model's own pooling, if any


class Encoder(Protocol):
    depth: int
    width: int
    default_pooling: str
    dtype: str  # the number format that the model computes in

    def encode(self, passages: Sequence[Passage], layers: list[int]) -> Iterator[States]:
        """Yield each passage's states, in whichever order is best for batching.

        `layers` must be in ascending order.
        """

    def notes(self, passage: Passage) -> list[Note]:
        """The notes that `encode` would give, without running the model."""

    def layer_width(self, layer: int) -> int:
        """The width of a word's or a sentence's vector."""
        return self.width

    def chat_format(self, stored: Sequence | None = None) -> Sequence:
        """What the chat template puts around a message. `stored` replaces it from now on."""
        raise InputError("The model has no chat template. Write the prompt out as a `template`.")

    def pools_last_token(self, pooling: str) -> bool:
        return pooling == "last" or (pooling == "auto" and self.default_pooling == "last")

    def tells_apart(self, passage: Passage, other: Passage) -> bool:
        """Whether the model would see the white space in which two passages differ."""
        return False


class Batcher:
    """Runs sequences through a model in batches of at most `tokens` tokens, padding included.

    When memory runs out, the limit drops to half of that batch's size and the batch is tried again.
    """

    def __init__(self, device: torch.device) -> None:
        self.tokens = BATCH_TOKENS["cuda" if device.type == "cuda" else "cpu"]

    def run(
        self, forward: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]
    ) -> Iterator[Result]:
        start = 0
        while start < len(items):
            end, longest = start + 1, len(items[start])
            while end < len(items):
                if max(longest, len(items[end])) * (end + 1 - start) > self.tokens:
                    break
                end, longest = end + 1, max(longest, len(items[end]))
            try:
                with tensor_cores(False):  # torch's default for convolutions is TF32
                    results = forward(items[start:end])
            except (MemoryError, RuntimeError) as error:
                if end - start == 1 or not is_out_of_memory(error):
                    raise
                self.tokens = longest * (end - start) // 2
                logger.info("Out of memory: batches now hold %d tokens.", self.tokens)
                continue
            yield from results
            start = end
