"""Any Hugging Face text model: an encoder, a decoder, or the encoder of an encoder-decoder."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from metaprobe.data.example import Sentence
from metaprobe.devices import linear
from metaprobe.encoders.alignment import Pieces, align, windows
from metaprobe.encoders.base import Batcher, Encoder, States
from metaprobe.encoders.checkpoint import load_checkpoint
from metaprobe.encoders.files import model_shape
from metaprobe.encoders.pooling import pool_subwords
from metaprobe.encoders.spec import ModelSpec
from metaprobe.errors import Note

UNSTATED_LIMIT = 512  # tokens, when neither the model nor its tokenizer gives a limit

logger = logging.getLogger(__name__)


class HuggingFaceEncoder(Encoder):
    """A Hugging Face model as an `Encoder`, loaded from the local folder `spec.source`.

    With `random_seed`, the model has the same architecture but freshly initialised weights.
    """

    def __init__(
        self, spec: ModelSpec, device: torch.device, random_seed: int | None = None
    ) -> None:
        self.spec, self.device = spec, device
        self.depth, self.width = model_shape(spec)
        self.dtype = spec.precision if device.type == "cuda" else "float32"
        if self.dtype != spec.precision:
            logger.warning("`precision: %s` needs a GPU, so float32 is used.", spec.precision)
        self.tokenizer, model = load_checkpoint(spec, getattr(torch, self.dtype), random_seed)
        self.model = _place(model, device)
        self.batcher = Batcher(device)

        wrapped = self.tokenizer("a")
        own = [i for i, sequence in enumerate(wrapped.sequence_ids()) if sequence is not None]
        self.prefix = wrapped["input_ids"][: own[0]]
        self.suffix = wrapped["input_ids"][own[-1] + 1 :]
        self.limit = _token_limit(spec, self.tokenizer, self.model) - len(self.prefix + self.suffix)
        self.unknown = _first_known(self.tokenizer.unk_token_id, self.tokenizer.eos_token_id, 0)
        self.padding = _first_known(self.tokenizer.pad_token_id, self.unknown)
        self.default_pooling = "last" if self._is_causal() else "first" if self.prefix else "mean"
        added = self.tokenizer.added_tokens_decoder.values()
        self.special_tokens = sorted(token.content for token in added if token.special)

    def tells_apart(self, text: str, other: str) -> bool:
        one, another = self.tokenizer([text, other], verbose=False)["input_ids"]
        return one != another

    def tokenize(self, sentences: Sequence[Sentence]) -> list[Pieces]:
        # Tokenise whole texts, so that each word is seen in context and keeps its leading space.
        encoded = self.tokenizer(
            [sentence.text for sentence in sentences],
            add_special_tokens=False,
            return_offsets_mapping=True,
            verbose=False,
        )
        triples = zip(sentences, encoded["input_ids"], encoded["offset_mapping"], strict=True)
        aligned = [align(*triple, self.unknown) for triple in triples]
        for pieces in aligned:
            pieces.notes.extend(
                Note(
                    "special token",
                    f"the text holds the model's special token {token!r}, which is read as plain "
                    "text, in several pieces, and not as that token",
                )
                for token in self.special_tokens
                if token in pieces.sentence.text
            )
        return aligned

    def encode(self, sentences: Sequence[Sentence], layers: list[int]) -> Iterator[States]:
        tokenized = sorted(self.tokenize(sentences), key=lambda pieces: -len(pieces.ids))
        covers = [windows(len(pieces.ids), self.limit) for pieces in tokenized]
        inputs = [
            self.prefix + pieces.ids[window.seen] + self.suffix
            for pieces, cover in zip(tokenized, covers, strict=True)
            for window in cover
        ]
        outputs = self.batcher.run(partial(self._forward, layers=layers), inputs)
        for pieces, cover in zip(tokenized, covers, strict=True):
            seen = [next(outputs) for _ in cover]
            kept = [
                states[:, len(self.prefix) :][:, window.kept]
                for states, window in zip(seen, cover, strict=True)
            ]
            start = seen[0][:, : len(self.prefix)]
            end = seen[-1][:, seen[-1].shape[1] - len(self.suffix) :]
            if len(cover) > 1:
                detail = f"{len(pieces.ids)} pieces in {len(cover)} windows of {self.limit}"
                pieces.notes.append(Note("windowed", detail))
            yield self._states(pieces, torch.cat([start, *kept, end], 1), layers)

    def _states(self, pieces: Pieces, tokens: torch.Tensor, layers: list[int]) -> States:
        """`tokens` is (layers, tokens, width), with the special tokens at either end."""
        own_pieces = tokens[:, len(self.prefix) :]
        words = pool_subwords(own_pieces, pieces.of_word, self.spec.subword_pooling)
        return States(pieces.sentence, words, tokens[:, 0], tokens[:, -1], pieces.notes)

    @torch.no_grad()
    def _forward(self, batch: Sequence[list[int]], layers: list[int]) -> list[torch.Tensor]:
        """Each input's states, of shape (layers, tokens, width).

        Inputs are padded on the right, so that padding does not shift any token's position.
        """
        lengths = torch.tensor([len(ids) for ids in batch])
        longest = int(lengths.max())
        ids = torch.tensor([ids + [self.padding] * (longest - len(ids)) for ids in batch])
        mask = (torch.arange(longest) < lengths[:, None]).long()
        hidden = self.model(
            input_ids=ids.to(self.device),
            attention_mask=mask.to(self.device),
            output_hidden_states=True,
        ).hidden_states
        states = torch.stack([hidden[layer] for layer in layers], 1).float().cpu()
        return [row[:, :length] for row, length in zip(states, lengths.tolist(), strict=True)]

    def _is_causal(self) -> bool:
        """Whether a token's state ignores what follows it. No config field says so reliably."""
        middle = len(self.tokenizer) // 2
        one, other = self._forward([[middle, middle], [middle, middle + 1]], [self.depth])
        return torch.allclose(one[:, 0], other[:, 0], rtol=1e-5, atol=1e-6)


def _place(model: Any, device: torch.device) -> Any:
    """Move the model to its device. On a CPU, give it the fastest matrix product there is."""
    model = model.to(device)
    for module in model.modules() if device.type == "cpu" else ():
        if type(module) in (torch.nn.Linear, Conv1D):
            weight = module.weight.T if isinstance(module, Conv1D) else module.weight
            module.forward = partial(linear, weight=weight, bias=module.bias)
    return model


def _token_limit(spec: ModelSpec, tokenizer: Any, model: Any) -> int:
    positions = getattr(model.config, "max_position_embeddings", None)
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    if positions and (padding := getattr(table, "padding_idx", None)) is not None:
        positions -= padding + 1  # RoBERTa counts positions from after its padding index
    stated = (positions, tokenizer.model_max_length, spec.max_length)
    return min((limit for limit in stated if limit and 0 < limit < 1e9), default=UNSTATED_LIMIT)


def _first_known(*ids: int | None) -> int:
    return next(token for token in ids if token is not None)
