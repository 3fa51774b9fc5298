"""The states of the replies that a model writes, taken from the passes of its own `generate`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from tokenizers.decoders import DecodeStream
from torch import Tensor
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from metaprobe.encoders.alignment import Token
from metaprobe.encoders.generation import Generation
from metaprobe.encoders.huggingface import HuggingFaceEncoder
from metaprobe.encoders.runner import shallow_copy_of
from metaprobe.encoders.sites import Site
from metaprobe.foundation.errors import InputError

_GROWING = (DynamicLayer, DynamicSlidingWindowLayer)  # these never write into the tensors they hold


class Reply(NamedTuple):
    """One sequence, without its padding and its end token.

    Attributes
    ----------
    text, tokens : the prompt and the reply together.
    first : the position of the reply's first token.
    states : (tokens, width), in float32. They are NaN for tokens that an earlier cache held.
    """

    text: str
    tokens: list[Token]
    first: int
    states: Tensor


class ReplyRecorder:
    """Keeps one site's states in each pass, by their position."""

    def __init__(self, encoder: HuggingFaceEncoder, site: Site, head: int | None) -> None:
        self.encoder, self.site, self.head = encoder, site, head
        self.generation = Generation(encoder.whole, encoder.runner.body)
        self._passes: list[tuple[int, Tensor, Tensor]] = []  # its start, tokens and states
        self._of_call: dict | None = None  # the keywords of the `generate` that made those passes

    @contextmanager
    def recording(self, finished: Callable[[list[Reply]], None]) -> Iterator[None]:
        """`finished` is given the replies of each `generate`."""

        def finish(sequences: Tensor) -> None:
            self._complete(sequences := sequences.cpu())
            finished(self._replies(sequences))

        with (
            self.encoder.runner.editing({self.site: self._keep}),
            self.generation.following(finish),
        ):
            yield

    def so_far(self) -> list[Reply]:
        """The replies of a `generate` that is running, up to the last token that it has read."""
        if self.generation.prompts is None or not self._passes:
            return []
        ids, prompts = self._gathered()[0], self.generation.prompts.cpu()
        prompts = prompts.repeat_interleave(len(ids) // len(prompts), 0)
        return self._replies(torch.cat([prompts, ids[:, prompts.shape[1] :]], 1))

    def _keep(self, states: Tensor) -> None:
        generation = self.generation
        if generation.prompts is None:
            return
        if generation.ids is None or generation.prompts.is_floating_point():
            raise InputError("`watch` reads the prompt's tokens. Give `generate` its `input_ids`.")
        if generation.options is not self._of_call:
            if (mask := generation.options.get("attention_mask")) is not None and not mask[
                :, -1
            ].all():
                raise InputError(
                    "The prompts are padded on the right, so a reply would follow the padding. Set "
                    'the tokenizer\'s `padding_side` to "left".'
                )
            self._passes, self._of_call = [], generation.options
        # A pass takes the place of any earlier one from its start on, as when a guess is rejected.
        while self._passes and self._passes[-1][0] >= generation.start:
            self._passes.pop()
        states = states.flatten(2) if self.head is None else states[:, :, self.head]
        self._passes.append((generation.start, generation.ids.clone(), states.detach().clone()))

    def _gathered(self) -> tuple[Tensor, Tensor]:
        """The tokens that were read, with -1 for any other; and their states."""
        start, ids, states = self._passes[-1]
        shape = len(ids), start + ids.shape[1]
        all_ids = torch.full(shape, -1)
        all_states = torch.full((*shape, states.shape[2]), torch.nan)
        for start, ids, states in self._passes:
            end = min(start + ids.shape[1], shape[1])
            all_ids[:, start:end] = ids[:, : end - start]
            all_states[:, start:end] = states[:, : end - start]
        return all_ids, all_states

    def _complete(self, sequences: Tensor) -> None:
        """`generate` never reads its last token, so a reply that was cut off takes one more step.

        That continues from a copy of the cache. If the cache cannot grow, or if `generate` has
        reordered its sequences, as beam search does, the sequences are read afresh.
        """
        read, (count, length) = self._gathered()[0], sequences.shape
        is_open = not self._is_end(sequences[:, self._prompt_length :]).any(1).all()
        is_in_step = read.shape == (count, length - 1) and bool(
            ((read == sequences[:, :-1]) | (read < 0)).all()
        )
        if is_in_step and not is_open:
            return
        mask = self._mask(count, length)
        inputs: dict[str, Any] = {"input_ids": sequences}
        if "position_ids" in self.encoder.runner.parameters:
            inputs["position_ids"] = (mask.cumsum(1) - 1).clamp(min=0)
        caches = {name: _growing_copy(cache) for name, cache in self.generation.cache.items()}
        caches = caches if is_in_step and all(c is not None for c in caches.values()) else {}
        inputs = {name: given[:, -1:] if caches else given for name, given in inputs.items()}
        inputs = {
            k: v.to(self.encoder.device) for k, v in (inputs | {"attention_mask": mask}).items()
        }
        self.encoder.runner.read(inputs | caches, [self.site])

    @property
    def _prompt_length(self) -> int:
        assert self.generation.prompts is not None
        return self.generation.prompts.shape[1]

    def _mask(self, count: int, length: int) -> Tensor:
        mask = torch.ones(count, length, dtype=torch.long)
        if (given := self.generation.options.get("attention_mask")) is not None:
            mask[:, : given.shape[1]] = given.repeat_interleave(count // len(given), 0)
        return mask

    def _is_end(self, ids: Tensor) -> Tensor:
        """Which tokens end a reply, or pad one that has ended."""
        options = self.generation.options
        config = options.get("generation_config") or self.encoder.whole.generation_config
        ends = [
            options.get(name, getattr(config, name)) for name in ("eos_token_id", "pad_token_id")
        ]
        known = [torch.as_tensor(end).cpu().view(-1) for end in ends if end is not None]
        return torch.isin(ids, torch.cat([ids.new_empty(0), *known]))

    def _replies(self, sequences: Tensor) -> list[Reply]:
        states, prompt_length, replies = self._gathered()[1], self._prompt_length, []
        is_kept = self._mask(*sequences.shape).bool()
        is_kept[:, prompt_length:] = self._is_end(sequences[:, prompt_length:]).cumsum(1) == 0
        for ids, kept, of_sequence in zip(sequences, is_kept, states, strict=True):
            text, tokens = self._decoded(ids[kept].tolist())
            first = int(kept[:prompt_length].sum())
            replies.append(Reply(text, tokens, first, of_sequence[kept.nonzero()[:, 0]]))
        return replies

    def _decoded(self, ids: list[int]) -> tuple[str, list[Token]]:
        """The text, and each token's characters. Tokens that make one character share it."""
        stream = DecodeStream(skip_special_tokens=False)
        backend = self.encoder.tokenizer.backend_tokenizer
        text, tokens, waiting = "", [], []
        for number in ids:
            waiting.append(number)
            if (piece := stream.step(backend, number)) is not None:
                tokens += [Token(held, len(text), len(text) + len(piece)) for held in waiting]
                text, waiting = text + piece, []
        if waiting:  # the reply stops within a character
            piece = backend.decode(waiting, skip_special_tokens=False)
            tokens += [Token(held, len(text), len(text) + len(piece)) for held in waiting]
            text += piece
        return text, tokens


def _growing_copy(cache: Any) -> Any:
    """A cache that a pass may add to without changing the given one; or None, if it is fixed."""
    if not all(type(layer) in _GROWING for layer in getattr(cache, "layers", [None])):
        return None
    return shallow_copy_of(cache)
