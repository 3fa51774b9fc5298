"""Any Hugging Face text model: an encoder, a decoder, or the encoder of an encoder-decoder."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch
import transformers
from transformers.pytorch_utils import Conv1D

from metaprobe.corpora.example import Sentence
from metaprobe.devices import linear
from metaprobe.encoders.alignment import Pieces, align, windows
from metaprobe.encoders.base import Batcher, States
from metaprobe.encoders.pooling import pool_subwords
from metaprobe.encoders.spec import ModelSpec, model_shape
from metaprobe.errors import InputError, Note

UNSTATED_LIMIT = 512  # tokens, when neither the model nor its tokenizer gives a limit


class HuggingFaceEncoder:
    """`spec.source` is a local folder. With `random_seed`, the weights are freshly initialised."""

    def __init__(
        self, spec: ModelSpec, device: torch.device, random_seed: int | None = None
    ) -> None:
        self.spec, self.device = spec, device
        self.depth, self.width = model_shape(spec)
        self.tokenizer, self.model = _load(spec, device, random_seed)
        self.batcher = Batcher(device)

        wrapped = self.tokenizer("a")
        own = [i for i, sequence in enumerate(wrapped.sequence_ids()) if sequence is not None]
        self.prefix = wrapped["input_ids"][: own[0]]
        self.suffix = wrapped["input_ids"][own[-1] + 1 :]
        self.limit = _token_limit(spec, self.tokenizer, self.model) - len(self.prefix + self.suffix)
        self.unknown = _first_known(self.tokenizer.unk_token_id, self.tokenizer.eos_token_id, 0)
        self.padding = _first_known(self.tokenizer.pad_token_id, self.unknown)
        self.default_pooling = "last" if self._is_causal() else "first" if self.prefix else "mean"

    def tokenize(self, sentences: Sequence[Sentence]) -> list[Pieces]:
        # Whole texts, so that each word is tokenised in context and keeps its leading space.
        encoded = self.tokenizer(
            [sentence.text for sentence in sentences],
            add_special_tokens=False,
            return_offsets_mapping=True,
            verbose=False,
        )
        triples = zip(sentences, encoded["input_ids"], encoded["offset_mapping"], strict=True)
        return [align(*triple, self.unknown) for triple in triples]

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
            words = pool_subwords(torch.cat(kept, 1), pieces.of_word, self.spec.subword_pooling)
            notes = pieces.notes
            if len(cover) > 1:
                detail = f"{len(pieces.ids)} pieces in {len(cover)} windows of {self.limit}"
                notes = [*notes, Note("windowed", detail)]
            yield States(pieces.sentence, words, seen[0][:, 0], seen[-1][:, -1], notes)

    @torch.no_grad()
    def _forward(self, batch: Sequence[list[int]], layers: list[int]) -> list[torch.Tensor]:
        """Each input's (layers, tokens, width) states. Padding goes right, so positions hold."""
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


def _load(spec: ModelSpec, device: torch.device, random_seed: int | None) -> tuple[Any, Any]:
    transformers.logging.set_verbosity_error()  # it would list the unused heads' weights
    transformers.logging.disable_progress_bar()
    folder = str(spec.source)
    trust: dict[str, Any] = {"trust_remote_code": spec.trust_remote_code}
    dtype = getattr(torch, spec.precision if device.type == "cuda" else "float32")
    try:
        config = transformers.AutoConfig.from_pretrained(folder, **trust)
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            folder, split_special_tokens=True, **trust
        )
        config.use_cache = False
        if random_seed is None:
            model = transformers.AutoModel.from_pretrained(
                folder, config=config, dtype=dtype, **trust
            )
        else:
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(random_seed)
                model = transformers.AutoModel.from_config(config, dtype=dtype, **trust)
    except (OSError, ValueError) as error:
        remedy = (
            "It has code of its own: read that, then set `trust_remote_code: true`."
            if "trust_remote_code" in str(error)
            else "It needs a config, weights and a tokenizer, as save_pretrained writes them."
        )
        raise InputError(f"{spec.source} could not be loaded. {remedy}\n{error}") from error
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(
            f"{spec.source} has no tokenizer that reports character offsets. "
            "Save a fast tokenizer (tokenizer.json) beside the model."
        )
    model = (model.get_encoder() if config.is_encoder_decoder else model).eval().to(device)
    for module in model.modules() if device.type == "cpu" else ():
        if type(module) in (torch.nn.Linear, Conv1D):
            weight = module.weight.T if isinstance(module, Conv1D) else module.weight
            module.forward = partial(linear, weight=weight, bias=module.bias)
    return tokenizer, model


def _token_limit(spec: ModelSpec, tokenizer: Any, model: Any) -> int:
    positions = getattr(model.config, "max_position_embeddings", None)
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    if positions and (padding := getattr(table, "padding_idx", None)) is not None:
        positions -= padding + 1  # RoBERTa counts positions from after its padding index
    stated = (positions, tokenizer.model_max_length, spec.max_length)
    return min((limit for limit in stated if limit and 0 < limit < 1e9), default=UNSTATED_LIMIT)


def _first_known(*ids: int | None) -> int:
    return next(token for token in ids if token is not None)
