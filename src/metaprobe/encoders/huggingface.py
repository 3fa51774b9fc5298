"""Any Hugging Face text model: an encoder, a decoder, or the encoder of an encoder-decoder."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch.nn.functional import pad

from metaprobe.data.prompts import Passage
from metaprobe.encoders.alignment import Pieces, Token, Window, windows
from metaprobe.encoders.base import Batcher, Encoder, States
from metaprobe.encoders.checkpoint import load_checkpoint
from metaprobe.encoders.placement import place
from metaprobe.encoders.pooling import pool_subwords
from metaprobe.encoders.runner import Runner
from metaprobe.encoders.shapes import model_shape
from metaprobe.encoders.sites import Inputs, Site
from metaprobe.encoders.spec import ModelSpec
from metaprobe.encoders.tokenizing import ChatFormat, Tokenizing
from metaprobe.foundation.errors import InputError, Note, is_device_failure

UNSTATED_LIMIT = 512  # tokens, when neither the model nor its tokenizer gives a limit
MIN_WINDOW = 4  # tokens of the data that must fit beside a template's


class HuggingFaceEncoder(Encoder):
    """A Hugging Face model as an `Encoder`, loaded from the local folder `spec.source`.

    With `random_seed`, the model has the same architecture but freshly initialised weights.
    """

    def __init__(
        self, spec: ModelSpec, devices: Sequence[torch.device], random_seed: int | None = None
    ) -> None:
        self.spec, self.batcher = spec, Batcher(devices[0])
        self.depth, self.width = model_shape(spec)
        self.tokenizer, model = load_checkpoint(spec, devices, random_seed)
        self.dtype = str(model.dtype).removeprefix("torch.")
        self.model = place(model, devices)
        self.device = next(self.model.parameters()).device
        self.limit = _token_limit(spec, self.tokenizer, self.model)
        ids = (getattr(self.tokenizer, f"{kind}_token_id") for kind in ("pad", "unk", "eos"))
        self.padding = next((token for token in ids if token is not None), 0)
        self.runner, is_causal = self._try_model()
        self.tokenizing = Tokenizing(self.tokenizer, spec.name, is_causal)
        if_encoder = "first" if self.tokenizing.prefix else "mean"
        self.default_pooling = "last" if is_causal else if_encoder

    def layer_width(self, layer: int) -> int:
        return self.runner.widths[layer]

    def chat_format(self, stored: Sequence | None = None) -> Sequence:
        if stored:
            self.tokenizing.chat = ChatFormat(*stored)
        return self.tokenizing.chat

    def tells_apart(self, passage: Passage, other: Passage) -> bool:
        one, another = (
            [token.id for token in pieces.before + pieces.tokens + pieces.after]
            for pieces in map(self.tokenize, (passage, other))
        )
        return one != another

    def tokenize(self, passage: Passage) -> Pieces:
        pieces = self.tokenizing.pieces(passage)
        if len(cover := self._windows(pieces)) > 1:
            size = cover[0].seen.stop
            detail = f"{len(pieces.tokens)} pieces in {len(cover)} windows of {size}"
            pieces.notes.append(Note("windowed", detail))
        return pieces

    def notes(self, passage: Passage) -> list[Note]:
        return self.tokenize(passage).notes

    def encode(self, passages: Sequence[Passage], layers: list[int]) -> Iterator[States]:
        tokenized = [(passage, self.tokenize(passage)) for passage in passages]
        tokenized.sort(key=lambda pair: -pair[1].length)
        covers = [self._windows(pieces) for _, pieces in tokenized]
        inputs = [
            pieces.before + pieces.tokens[window.seen] + pieces.after
            for (_, pieces), cover in zip(tokenized, covers, strict=True)
            for window in cover
        ]
        outputs = self.batcher.run(partial(self._forward, layers=layers), inputs)
        for (passage, pieces), cover in zip(tokenized, covers, strict=True):
            seen = [next(outputs) for _ in cover]
            kept = [
                states[:, len(pieces.before) :][:, window.kept]
                for states, window in zip(seen, cover, strict=True)
            ]
            start = seen[0][:, : len(pieces.before)]
            end = seen[-1][:, seen[-1].shape[1] - len(pieces.after) :]
            yield self._states(passage, pieces, torch.cat([start, *kept, end], 1), layers)

    def _windows(self, pieces: Pieces) -> list[Window]:
        """Every window has the template's start and end around it."""
        room = self.limit - len(pieces.before) - len(pieces.after)
        if room < min(MIN_WINDOW, len(pieces.tokens)):
            raise InputError(
                f"The template takes {self.limit - room} of the {self.limit} tokens that "
                f"{self.spec.name} can read, which leaves too few for the text. Shorten it."
            )
        return windows(len(pieces.tokens), room)

    def _states(
        self, passage: Passage, pieces: Pieces, tokens: torch.Tensor, layers: list[int]
    ) -> States:
        """`tokens` is (layers, tokens, width), with those before and after the data."""
        own_pieces = tokens[:, len(pieces.before) :]
        words = pool_subwords(own_pieces, pieces.of_word, self.spec.subword_pooling)
        return States(passage, words, tokens[:, 0], tokens[:, -1], pieces.notes)

    def _forward(self, batch: Sequence[list[Token]], layers: list[int]) -> list[torch.Tensor]:
        """Each input's states, as (layers, tokens, width). A narrower layer ends in zeros."""
        sites = [Site("residual", layer) for layer in layers]
        found = [states.float().cpu() for states in self.runner.read(self._inputs(batch), sites)]
        width = max(states.shape[-1] for states in found)
        stacked = torch.stack([pad(s, (0, width - s.shape[-1])) for s in found], 1)
        return [row[:, : len(tokens)] for row, tokens in zip(stacked, batch, strict=True)]

    def _inputs(self, batch: Sequence[list[Token]]) -> Inputs:
        """They are padded on the right, so that padding does not shift any token's position."""
        longest = max(map(len, batch))
        padded = [row + [Token(self.padding)] * (longest - len(row)) for row in batch]
        inputs = {
            "input_ids": [[token.id for token in row] for row in padded],
            "attention_mask": [[int(i < len(row)) for i in range(longest)] for row in batch],
        }
        if any(row[0].type is not None for row in batch):
            inputs["token_type_ids"] = [[token.type or 0 for token in row] for row in padded]
        return {name: torch.tensor(values, device=self.device) for name, values in inputs.items()}

    def _try_model(self) -> tuple[Runner, bool]:
        """Run a few tokens, to find its layers and whether a token's state ignores what follows.

        No config field says so reliably.
        """
        one, other = (Token(len(self.tokenizer) // 2 + step) for step in (0, 1))
        trial = self._inputs([[one, one, one], [one, other, one], [other]])
        cannot = f"{self.spec.name} is a {type(self.model).__name__}, which"
        try:
            runner = Runner(self.model, trial)
            states = runner.read(trial, [Site("residual", k) for k in range(runner.depth + 1)])
        except (TypeError, ValueError, AttributeError, RuntimeError) as error:
            if is_device_failure(error):
                raise
            raise InputError(
                f"{cannot} does not give hidden states for text alone ({error}). Compute its "
                "vectors yourself, and give them to a task as ready vectors."
            ) from error
        if runner.depth != self.depth or any(s.shape[:-1] != (3, 3) for s in states):
            raise InputError(
                f"{cannot} does not give one vector for each token at each of its {self.depth} "
                "layers. Compute its vectors yourself, and give them to a task as ready vectors."
            )
        first, again = states[1][:2, 0].float()  # after one block, so that rounding has not grown
        rounding = max(1e-5, torch.finfo(self.model.dtype).eps / 2)
        return runner, bool((first - again).norm() <= rounding * first.norm())


def _token_limit(spec: ModelSpec, tokenizer: Any, model: Any) -> int:
    positions = getattr(model.config, "max_position_embeddings", None)
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    if positions and (padding := getattr(table, "padding_idx", None)) is not None:
        positions -= padding + 1  # RoBERTa counts positions from after its padding index
    stated = (positions, tokenizer.model_max_length, spec.max_length)
    return min((limit for limit in stated if limit and 0 < limit < 1e9), default=UNSTATED_LIMIT)
