"""ELMo (Peters et al. 2018), read from its official options and HDF5 files.

Matrices stay as the file stores them, (inputs, outputs), and apply as `x @ W`.
"""

import json
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import h5py
import torch
from torch.nn.functional import conv1d
from torch.nn.utils.rnn import pad_sequence

from metaprobe.data.example import Sentence, Span
from metaprobe.data.prompts import Passage
from metaprobe.data.tokens import Piece
from metaprobe.encoders.alignment import as_pieces
from metaprobe.encoders.base import Batcher, Encoder, States
from metaprobe.encoders.spec import ModelSpec
from metaprobe.foundation.errors import InputError, Note, is_device_failure

# Character ids beyond the 256 byte values.
SENTENCE_START, SENTENCE_END, WORD_START, WORD_END, FILLER = range(256, 261)
_NO_PAIRS = Note("pairs", "ELMo has no format for pairs, so it reads the two texts as one")

Memory = dict[tuple[int, int], tuple[torch.Tensor, torch.Tensor]]  # (direction, layer) → (h, c)


class ElmoEncoder(Encoder):
    """ELMo as an `Encoder`.

    Layer 0 is the character-based token vector, concatenated with itself. Each later layer
    concatenates the states of the forward and the backward LSTM.
    """

    default_pooling = "mean"
    dtype = "float32"

    def __init__(
        self, spec: ModelSpec, device: torch.device, random_seed: int | None = None
    ) -> None:
        self.device, self.batcher = device, Batcher(device)
        self.weights: dict[str, torch.Tensor] = {}

        def keep(name: str, item: h5py.HLObject) -> None:
            if isinstance(item, h5py.Dataset):
                weight = torch.from_numpy(item[()])
                if random_seed is not None:
                    weight = _reinitialised(name, weight, random_seed)
                self.weights[name] = weight.to(device)

        try:
            options = json.loads(Path(spec.options or "").read_bytes())
            self.cnn, self.lstm = options["char_cnn"], options["lstm"]
            self.depth, self.width = self.lstm["n_layers"], 2 * self.lstm["projection_dim"]
            self.max_bytes = self.cnn["max_characters_per_token"] - 2
            with h5py.File(spec.weights) as stored:
                stored.visititems(keep)
            self.forward([["a"]], [self.depth])
        except (OSError, KeyError, ValueError, RuntimeError) as error:
            if is_device_failure(error):
                raise
            raise InputError(
                f"{spec.options} and {spec.weights} are not the options and weights of one ELMo "
                f"({error!r}). Use a pair that was published together."
            ) from error

    def encode(self, passages: Sequence[Passage], layers: list[int]) -> Iterator[States]:
        passages = sorted(passages, key=lambda passage: -len(passage.words))
        spans = list(map(_all_words, passages))
        tokenized = [[p.text[a:b] for a, b in own] for p, own in zip(passages, spans, strict=True)]
        outputs = self.batcher.run(partial(self.forward, layers=layers), tokenized)
        for passage, own, states in zip(passages, spans, outputs, strict=True):
            of_data = set(passage.words)
            words = partial(states.__getitem__, (slice(None), [span in of_data for span in own]))
            ends = states[:, 0], states[:, -1]
            yield States(passage, words, *ends, self.notes(passage), tokens=states)

    def pieces_of(self, passage: Passage) -> list[Piece]:
        return as_pieces(passage.text, _all_words(passage))

    def notes(self, passage: Passage) -> list[Note]:
        words = (passage.text[start:end] for start, end in _all_words(passage))
        return [
            Note("shortened", f"ELMo reads the first {self.max_bytes} bytes of {word!r}")
            for word in words
            if len(_utf8(word)) > self.max_bytes
        ] + ([] if passage.second is None else [_NO_PAIRS])

    @torch.no_grad()
    def forward(
        self, batch: Sequence[list[str]], layers: list[int], memory: Memory | None = None
    ) -> list[torch.Tensor]:
        """Each sentence's (layers, words, width) states.

        Sentences start from a zero state, so that no vector depends on the corpus's order. To carry
        state over as AllenNLP does, pass one sentence at a time with the same `memory`.
        """
        memory = {} if memory is None else memory
        bounded = [["<S>", *tokens, "</S>"] for tokens in batch]
        types = {token: None for tokens in bounded for token in tokens}
        vectors = dict(zip(types, self.embed_tokens(list(types)), strict=True))
        embedded = [torch.stack([vectors[token] for token in tokens]) for tokens in bounded]

        # Reversing before padding starts the backward stack at each sentence's own end.
        forwards = self._stack(0, pad_sequence(embedded), memory)
        backwards = self._stack(1, pad_sequence([rows.flip(0) for rows in embedded]), memory)
        return [
            torch.cat(
                [forwards[layers, 1 : n - 1, row], backwards[layers, 1 : n - 1, row].flip(1)], 2
            ).cpu()
            for row, n in enumerate(map(len, bounded))
        ]

    def embed_tokens(self, tokens: list[str]) -> torch.Tensor:
        """(tokens, projection_dim): character convolutions, highway layers and a projection."""
        weights = self.weights
        ids = torch.tensor([self._character_ids(token) for token in tokens], device=self.device)
        characters = weights["char_embed"][ids].transpose(1, 2)
        banks = [
            conv1d(
                characters, weights[f"CNN/W_cnn_{i}"][0].permute(2, 1, 0), weights[f"CNN/b_cnn_{i}"]
            ).amax(2)
            for i in range(len(self.cnn["filters"]))
        ]
        activation = {"relu": torch.relu, "tanh": torch.tanh}[self.cnn["activation"]]
        hidden = activation(torch.cat(banks, 1))

        def affine(inputs: torch.Tensor, group: str, name: str) -> torch.Tensor:
            return inputs @ weights[f"{group}/W_{name}"] + weights[f"{group}/b_{name}"]

        for group in (f"CNN_high_{i}" for i in range(self.cnn["n_highway"])):
            gate = affine(hidden, group, "carry").sigmoid()  # despite its name, of the transform
            hidden = torch.lerp(hidden, affine(hidden, group, "transform").relu(), gate)
        return affine(hidden, "CNN_proj", "proj")

    def _character_ids(self, token: str) -> list[int]:
        boundaries = {"<S>": [SENTENCE_START], "</S>": [SENTENCE_END]}
        body = boundaries.get(token) or list(_utf8(token)[: self.max_bytes])
        return [WORD_START, *body, WORD_END] + [FILLER] * (self.max_bytes - len(body))

    def _stack(self, direction: int, inputs: torch.Tensor, memory: Memory) -> torch.Tensor:
        """(steps, batch, P) → (1 + n_layers, steps, batch, P), the inputs first."""
        outputs = [inputs]
        for layer in range(self.depth):
            states = self._lstm(direction, layer, outputs[-1], memory)
            residual = layer > 0 and self.lstm["use_skip_connections"]
            outputs.append(states + outputs[-1] if residual else states)
        return torch.stack(outputs)

    def _lstm(
        self, direction: int, layer: int, inputs: torch.Tensor, memory: Memory
    ) -> torch.Tensor:
        """An LSTM with a clamped cell and projection, which `torch.nn.LSTM` cannot express."""
        name = f"RNN_{direction}/RNN/MultiRNNCell/Cell{layer}/LSTMCell"
        from_input, from_output = self.weights[f"{name}/W_0"].chunk(2)
        projection = self.weights[f"{name}/W_P_0"]
        cell_clip, output_clip = self.lstm["cell_clip"], self.lstm["proj_clip"]
        zeros = torch.zeros_like(inputs[0]), inputs.new_zeros(inputs.shape[1], len(projection))
        output, cell = memory.get((direction, layer), zeros)
        outputs = []
        for input_term in inputs @ from_input + self.weights[f"{name}/B"]:
            gates = input_term + output @ from_output
            in_gate, candidate, forget, out_gate = gates.chunk(4, dim=1)
            cell = (forget + 1).sigmoid() * cell + in_gate.sigmoid() * candidate.tanh()
            cell = cell.clamp(-cell_clip, cell_clip)
            output = (out_gate.sigmoid() * cell.tanh()) @ projection
            output = output.clamp(-output_clip, output_clip)
            outputs.append(output)
        memory[direction, layer] = output, cell
        return torch.stack(outputs)


def _all_words(passage: Passage) -> list[Span]:
    """The data's words, and those of the template between and around them."""
    if passage.chat:
        raise InputError("ELMo has no chat template. Write the prompt out as a `template`.")
    edges = [0, *(edge for word in passage.words for edge in word), len(passage.text)]
    own = [
        (start + a, start + b)
        for start, end in zip(edges[::2], edges[1::2], strict=True)
        for a, b in Sentence.from_text(passage.text[start:end]).words
    ]
    return sorted([*passage.words, *own])


def _utf8(token: str) -> bytes:
    return token.encode("utf-8", "ignore")


def _reinitialised(name: str, weight: torch.Tensor, seed: int) -> torch.Tensor:
    if weight.ndim == 1:
        return torch.zeros_like(weight)
    random = torch.Generator().manual_seed(seed + zlib.crc32(name.encode()))
    fan_in = 1 if name == "char_embed" else weight[..., 0].numel()
    return torch.randn(weight.shape, generator=random) / fan_in**0.5
