"""`LinearProbe.watch`: scoring replies while a model writes them."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from metaprobe.data.prompts import Turns
from metaprobe.encoders.alignment import as_pieces
from metaprobe.encoders.arguments import is_named, spec_of
from metaprobe.encoders.huggingface import HuggingFaceEncoder
from metaprobe.encoders.loading import held_encoder, transformer_of
from metaprobe.encoders.origins import of_loaded_model
from metaprobe.encoders.replies import Reply, ReplyRecorder
from metaprobe.encoders.reply_pooling import pieces_of, pooled_so_far
from metaprobe.encoders.sites import Site
from metaprobe.foundation.errors import InputError
from metaprobe.foundation.origins import Origin, mismatches


class Scoring(NamedTuple):
    """What watching needs of a probe.

    Attributes
    ----------
    logits, decide : from (n, width) vectors to logits, and from those to the scores to report.
    of_tokens : "mean" or "max", if the probe pools its tokens' logits.
    """

    origin: Origin
    logits: Callable[[np.ndarray], np.ndarray]
    decide: Callable[[np.ndarray], np.ndarray]
    of_tokens: str | None


class Watched:
    """The scores of the replies that a model has written within `LinearProbe.watch`.

    The sequences of several calls of `generate` follow one another. While one is running, as in a
    stopping criterion, its sequences are the last, scored up to the token before the newest.

    Attributes
    ----------
    scores : for each sequence, what `decision_function` gives for its finished reply. It is NaN if
        the reply has no words yet.
    table : a row for each `token` of each `sequence`'s reply, with the `score` so far.
    """

    def __init__(
        self, scoring: Scoring, encoder: HuggingFaceEncoder, recorder: ReplyRecorder
    ) -> None:
        self._scoring, self._tokenizing, self._recorder = scoring, encoder.tokenizing, recorder
        origin = scoring.origin
        options = (
            json.dumps(given, sort_keys=True) if (given := origin.get("chat_options")) else None
        )
        self._chats = encoder.tokenizing.chats.with_options(options)
        self._pooling = origin.get("pooled_by", origin["pooling"])
        self._pooling = encoder.default_pooling if self._pooling == "auto" else self._pooling
        self._finished: list[tuple[list[str], np.ndarray]] = []

    @property
    def scores(self) -> np.ndarray:
        return np.array([scores[-1] for _, scores in self._all()])

    @property
    def table(self) -> pd.DataFrame:
        rows = [
            (sequence, position, token, score)
            for sequence, (tokens, scores) in enumerate(self._all())
            for position, (token, score) in enumerate(zip(tokens, scores[1:], strict=True))
        ]
        return pd.DataFrame(rows, columns=["sequence", "position", "token", "score"])

    def __repr__(self) -> str:
        return f"Watched(scores={self.scores})"

    def _add(self, replies: list[Reply]) -> None:
        self._finished += map(self._scored, replies)

    def _all(self) -> list[tuple[list[str], np.ndarray]]:
        return [*self._finished, *map(self._scored, self._recorder.so_far())]

    def _scored(self, reply: Reply) -> tuple[list[str], np.ndarray]:
        """The reply's tokens; and the score after the prompt, and after each of those."""
        spans = ((token.start, token.end) for token in reply.tokens)
        tokens = [token for _, token in as_pieces(reply.text, spans)[reply.first :]]
        logits = self._logits_so_far(reply, reply.first - 1)
        has_score = np.isfinite(logits).all(axis=1)
        scores = self._scoring.decide(np.nan_to_num(logits)).astype(float)
        scores[~has_score] = np.nan
        return tokens, scores

    def _logits_so_far(self, reply: Reply, first: int) -> np.ndarray:
        origin, logits, _, of_tokens = self._scoring
        whose = cast(Turns, origin.get("turns", "all"))
        if self._pooling == "last" and whose == "assistant":  # then earlier turns have no say
            whose = "last"
        is_any_end = self._pooling == "last" and whose == "all"
        pieces = pieces_of(reply, self._tokenizing, self._chats, whose, checked=not is_any_end)
        if pieces is None:
            return logits(reply.states[first:].numpy()) * np.nan
        needed = pieces.pooled_tokens[-1:] if self._pooling == "last" else pieces.pooled_tokens
        if not reply.states[needed].isfinite().all():
            raise InputError(
                "The probe pools tokens whose states are not finite, or which were in the cache "
                'already. Give `generate` no `past_key_values`, or fit the probe with turns="last".'
            )
        if not of_tokens:
            subwords = origin.get("subword_pooling", "mean")
            return logits(
                pooled_so_far(reply.states, pieces, first, self._pooling, subwords).numpy()
            )
        each = logits(reply.states[pieces.pooled_tokens].numpy())
        counts = np.searchsorted(pieces.pooled_tokens, np.arange(first, len(reply.tokens)), "right")
        means = each.cumsum(axis=0) / np.arange(1, len(each) + 1)[:, None]
        running = np.maximum.accumulate(each) if of_tokens == "max" else means
        return np.where(counts[:, None] > 0, running[counts - 1], np.nan)


@contextmanager
def watching(scoring: Scoring, model: Any, tokenizer: Any, width: int) -> Iterator[Watched]:
    if is_named(model):
        raise InputError("`watch` follows a model that you run. Load it with transformers first.")
    _require_watchable(origin := scoring.origin, model)
    site = Site(origin["site"], origin["layer"])
    with held_encoder(
        model, tokenizer, spec_of(model, tokenizer, None, {}), None, False
    ) as encoder:
        if not (encoder.is_causal and encoder.whole.can_generate()):
            raise InputError(
                f"`watch` needs a decoder that generates, and not a {type(model).__name__}."
            )
        heads = encoder.runner.n_heads if "head" in origin else 1
        if site.layer > encoder.depth or encoder.runner.width(site) != heads * width:
            raise InputError(
                f"The probe reads {width} dimensions at layer {site.layer}, which this model "
                "does not have. Give the model that it was fitted on."
            )
        recorder = ReplyRecorder(encoder, site, origin.get("head"))
        watched = Watched(scoring, encoder, recorder)
        with recorder.recording(watched._add):
            yield watched


def _require_watchable(origin: Origin, model: Any) -> None:
    if origin.get("changed") or not {"site", "layer", "pooling"} <= origin.keys():
        raise InputError(
            "This probe was not fitted on vectors as `embed` gives them, so it does not know what "
            "to read in the model. Fit it on those, unchanged."
        )
    for field in ("template", "chat", "spans", "pairs"):
        if origin.get(field):
            raise InputError(
                f"This probe was fitted with `{field}`, which a reply does not have. Fit it on "
                "conversations that end in a reply, or on whole texts."
            )
    if origin["pooling"] == "product":
        raise InputError('`watch` cannot pool by "product". Fit the probe with another `pooling`.')
    found = of_loaded_model(transformer_of(model)) | {"untrained": False}
    if differences := list(mismatches(origin, found)):
        raise InputError(f"This probe was not fitted on this model, which has {differences[0]}.")
