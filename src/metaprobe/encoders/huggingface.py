"""Any Hugging Face text model: an encoder, a decoder, or the encoder of an encoder-decoder."""

import inspect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from functools import cache, partial
from typing import Any

import torch

from metaprobe.data.prompts import Passage
from metaprobe.data.tokens import Piece
from metaprobe.encoders.alignment import Pieces, Token, Window, as_pieces, windows
from metaprobe.encoders.base import WINDOWED, Batcher, Encoder, States
from metaprobe.encoders.batching import differ_by_rounding
from metaprobe.encoders.chats import ChatFormat
from metaprobe.encoders.pooling import pool_subwords
from metaprobe.encoders.prefix_sharing import PrefixSharing
from metaprobe.encoders.prefix_tree import Ids
from metaprobe.encoders.runner import Runner, input_device
from metaprobe.encoders.sites import Inputs, Site
from metaprobe.encoders.spec import ModelSpec
from metaprobe.encoders.tokenizing import Tokenizing
from metaprobe.foundation.errors import InputError, Note, is_device_failure
from metaprobe.foundation.places import SiteKind

UNSTATED_LIMIT = 512  # tokens, when neither the model nor its tokenizer gives a limit
MIN_WINDOW = 4  # tokens of the data that must fit beside a template's
TRIAL_TOKENS = 32
_LIMIT_KEYS = ("max_encoder_position_embeddings", "max_position_embeddings", "max_seq_len")


class HuggingFaceEncoder(Encoder):
    """A Hugging Face model, without its head and on its device, as an `Encoder`.

    `embeds` says that it was trained to embed whole texts, which may rely on an end token.
    """

    whole: Any = None  # the model with its head, if that was loaded

    def __init__(self, spec: ModelSpec, tokenizer: Any, model: Any, embeds: bool = False) -> None:
        self.spec, self.tokenizer, self.model = spec, tokenizer, model
        self.dtype = str(model.dtype).removeprefix("torch.")
        self.device, self.is_sentence_model = input_device(model), embeds
        self.batcher = Batcher(self.device, partial(differ_by_rounding, model.dtype))
        self.stated_limit = _token_limit(spec, tokenizer, model)
        self.limit = self.stated_limit or UNSTATED_LIMIT
        ids = (getattr(tokenizer, f"{kind}_token_id") for kind in ("pad", "unk", "eos"))
        self.padding = next((token for token in ids if token is not None), 0)
        self.runner, self.is_causal = self._try_model()
        is_causal = self.is_causal
        self.prefixes = PrefixSharing(self.runner, self.batcher, is_causal)
        self.depth, self.width = self.runner.depth, self.runner.widths[0]
        answers = is_causal and _generates(model) and not embeds
        self.tokenizing = Tokenizing(tokenizer, spec.name, is_causal, answers)
        if_encoder = "first" if self.tokenizing.prefix else "mean"
        self.default_pooling = "last" if is_causal else if_encoder
        if self.runner.starts_after_first_block:
            detail = (
                f"{spec.name} reports no embedding layer, so its layer 0 is the first block's "
                "output, and its last layer is the one before it, normalised"
            )
            self.model_notes = [Note("layer 0", detail)]

    @property
    def shares_beginnings(self) -> bool:
        return self.prefixes.is_sound

    def use_site(self, site: SiteKind) -> None:
        if site != "residual":
            self.site, self.depth, self.model_notes = site, self.runner.depth - 1, ()
            self.heads = self.runner.n_heads if site == "heads" else 1

    def layer_width(self, layer: int) -> int:
        return self.runner.width(Site(self.site, layer))

    def pieces_of(self, passage: Passage) -> list[Piece]:
        pieces, name = self.tokenize(passage), self.tokenizer.convert_ids_to_tokens
        tokens = map(pieces.all.__getitem__, pieces.pooled_tokens)
        spans = ((token.start, token.end) if token.end else name(token.id) for token in tokens)
        return as_pieces(pieces.text, spans)

    def describe_chats(self, passages: Iterable[Passage]) -> dict[str, Any]:
        in_chat = [passage for passage in passages if passage.chat or passage.messages]
        chats = self.tokenizing.chats.with_options(in_chat[0].chat_options if in_chat else None)
        described: dict[str, Any] = {}
        if not all(passage.messages for passage in in_chat):
            described["chat"] = chats.format
        if in_chat and chats.holds_date:
            described["chat_date"] = chats.today.isoformat()
        return described

    def repeat_chats(self, described: Mapping[str, Any]) -> None:
        if day := described.get("chat_date"):
            self.tokenizing.chats.set_date(date.fromisoformat(day))
        if chat := described.get("chat"):
            self.tokenizing.chats.format = ChatFormat(*chat)

    def token_ids(self, passage: Passage) -> list[int]:
        return [token.id for token in self.tokenize(passage).all]

    def tokenize(self, passage: Passage) -> Pieces:
        pieces = self.tokenizing.pieces(passage)
        if len(cover := self._windows(pieces)) > 1:
            size = cover[0].seen.stop
            detail = f"{len(pieces.tokens)} pieces in {len(cover)} windows of {size}"
            if not self.stated_limit:
                detail += (
                    f". The model states no limit, so {self.limit} tokens is a guess. If it can "
                    "read more, set its `max_length`"
                )
            pieces.notes.append(Note(WINDOWED, detail))
        return pieces

    def notes(self, passage: Passage) -> list[Note]:
        return self.tokenize(passage).notes

    def encode(self, passages: Sequence[Passage], layers: list[int]) -> Iterator[States]:
        tokenized = [(passage, self.tokenize(passage)) for passage in passages]
        tokenized.sort(key=lambda pair: -pair[1].length)
        covers = [self._windows(pieces) for _, pieces in tokenized]
        inputs = {
            (number, k): pieces.before + pieces.tokens[window.seen] + pieces.after
            for number, (_, pieces) in enumerate(tokenized)
            for k, window in enumerate(covers[number])
        }
        windows_of, read = list(inputs), defaultdict[int, dict](dict)
        sites = [Site(self.site, layer) for layer in layers]
        for place, found in self.read(list(inputs.values()), sites):
            number, k = windows_of[place]
            read[number][k] = found.float()
            if len(read[number]) == len(cover := covers[number]):
                seen = [states for _, states in sorted(read.pop(number).items())]
                yield self._states(*tokenized[number], cover, seen, layers)

    def read(
        self, sequences: Sequence[list[Token]], sites: Sequence[Site]
    ) -> Iterator[tuple[int, torch.Tensor]]:
        """Each sequence's place in the list and its states (sites, tokens, width), in any order."""
        waiting = dict(enumerate(sequences))
        for computed in self.prefixes.run(shareable(waiting) if self.is_causal else {}, sites):
            del waiting[computed.number]
            yield computed.number, computed.states
        places = sorted(waiting, key=lambda place: -len(waiting[place]))
        forward = partial(self._forward, sites=sites)
        yield from zip(places, self.batcher.run(forward, [waiting[k] for k in places]), strict=True)

    def _states(
        self,
        passage: Passage,
        pieces: Pieces,
        cover: list[Window],
        seen: list[torch.Tensor],
        layers: list[int],
    ) -> States:
        """`seen` has the states of each window of the `cover`."""
        tokens, firsts, before = seen[0], None, len(pieces.before)
        if len(cover) > 1:
            pairs = zip(seen, cover, strict=True)
            kept = [states[:, before:][:, window.kept] for states, window in pairs]
            end = seen[-1][:, seen[-1].shape[1] - len(pieces.after) :]
            tokens = torch.cat([seen[0][:, :before], *kept, end], 1)
            shares = tokens.new_tensor([states.shape[1] / len(pieces.tokens) for states in kept])
            firsts = torch.stack([states[:, 0] for states in seen], -1) @ shares
        how = self.spec.subword_pooling
        words = cache(partial(pool_subwords, tokens[:, before:], pieces.pooled_words, how))
        if pieces.chosen or pieces.is_continued:
            tokens = tokens[:, pieces.pooled_tokens]
        ends = tokens[:, 0], tokens[:, -1]
        states = States(passage, words, *ends, pieces.notes, (), firsts, tokens)
        return self._with_own_pooling(states, tokens, layers)

    def _windows(self, pieces: Pieces) -> list[Window]:
        """Every window has the template's start and end around it."""
        room = self.limit - len(pieces.before) - len(pieces.after)
        if room < min(MIN_WINDOW, len(pieces.tokens)):
            raise InputError(
                f"The template takes {self.limit - room} of the {self.limit} tokens that "
                f"{self.spec.name} can read, which leaves too few for the text. Shorten it."
            )
        return windows(len(pieces.tokens), room)

    def _with_own_pooling(self, states: States, tokens: torch.Tensor, layers: list[int]) -> States:
        """`tokens` is (layers, tokens, width), with those before and after the data."""
        return states

    def _forward(self, batch: Sequence[list[Token]], sites: Sequence[Site]) -> list[torch.Tensor]:
        stacked = self.runner.read_stacked(self.inputs(batch), sites)
        return [row[:, : len(tokens)] for row, tokens in zip(stacked, batch, strict=True)]

    def inputs(self, batch: Sequence[list[Token]]) -> Inputs:
        """They are padded on the right, so that padding does not shift any token's position."""
        longest = max(map(len, batch))
        padded = [row + [Token(self.padding)] * (longest - len(row)) for row in batch]
        inputs = {
            "input_ids": [[token.id for token in row] for row in padded],
            "attention_mask": [[int(i < len(row)) for i in range(longest)] for row in batch],
        }
        if any(token.type is not None for row in batch for token in (row[0], row[-1])):
            inputs["token_type_ids"] = [[token.type or 0 for token in row] for row in padded]
        return {name: torch.tensor(values, device=self.device) for name, values in inputs.items()}

    def _try_model(self) -> tuple[Runner, bool]:
        """Run a few tokens, to find its layers and whether a token's state ignores what follows.

        No config field says so reliably.
        """
        one, other = (Token(len(self.tokenizer) // 2 + step) for step in (0, 1))
        trial = self.inputs([[one, one, one], [one, other, one], [other]])
        try:
            runner = Runner(self.model, trial)
            sites = [Site("residual", k) for k in range(runner.depth + 1)]
            states, again = runner.read(trial, sites), runner.read(trial, sites[-1:])[0]
        except Exception as error:  # a model that wants other inputs may fail in any way
            if is_device_failure(error):
                raise
            raise self.unusable(f"does not give hidden states for text alone ({error})") from error
        if not runner.depth or any(s.shape[:-1] != (3, 3) for s in states):
            raise self.unusable("does not give one vector for each token at each of its layers")
        if not differ_by_rounding(self.model.dtype, again.float(), states[-1].float()):
            raise self.unusable("gives other states each time that it reads the same text")
        first, again = states[1][:2, 0].float()  # after one block, so that rounding has not grown
        rounding = max(1e-5, torch.finfo(self.model.dtype).eps / 2)
        ignores_next = differ_by_rounding(self.model.dtype, *states[-1][:2, :1].float())
        return runner, ignores_next and bool((first - again).norm() <= rounding * first.norm())

    def trial_states(self) -> torch.Tensor:
        """The last layer's states for a fixed sequence of tokens from all over the vocabulary."""
        count = min(self.limit, TRIAL_TOKENS)
        tokens = [Token(len(self.tokenizer) * k // (count + 1)) for k in range(1, count + 1)]
        return self._forward([tokens], [Site("residual", self.runner.depth)])[0]

    def unusable(self, reason: str) -> InputError:
        return InputError(
            f"{self.spec.name} is a {type(self.model).__name__}, which {reason}. Compute its "
            "vectors yourself, and give them to a task as ready vectors."
        )


def shareable(sequences: Mapping[int, list[Token]]) -> dict[int, Ids]:
    """The ids of the sequences that are nothing but their ids, having no token types."""
    return {
        number: tuple(token.id for token in tokens)
        for number, tokens in sequences.items()
        if tokens[0].type is None and tokens[-1].type is None
    }


def _generates(model: Any) -> bool:
    """A decoder that writes text keeps a cache as it goes. CLIP's text encoder has none."""
    caches = {"past_key_values", "cache_params", "use_cache"}
    return not caches.isdisjoint(inspect.signature(model.forward).parameters)


def _token_limit(spec: ModelSpec, tokenizer: Any, model: Any) -> int | None:
    config = model.config if model.config.is_encoder_decoder else model.config.get_text_config()
    positions = next(filter(None, (getattr(config, key, None) for key in _LIMIT_KEYS)), None)
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    if positions and (padding := getattr(table, "padding_idx", None)) is not None:
        positions -= padding + 1  # RoBERTa counts positions from after its padding index
    stated = (positions, tokenizer.model_max_length, spec.max_length)
    return min((limit for limit in stated if limit and 0 < limit < 1e9), default=None)
