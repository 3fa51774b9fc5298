"""Embedding new texts as the vectors of an origin were embedded."""

from dataclasses import replace
from typing import Any

from metaprobe.data.in_memory import has_pairs
from metaprobe.data.tokens import TokenVectors
from metaprobe.encoders.notebook import embed
from metaprobe.foundation.errors import InputError
from metaprobe.foundation.origins import MODEL_FIELDS, Origin, without

# The arguments of `embed` that an origin may supply. A file must not ask it to trust any code.
_REPEATED = ("model", "revision", "precision", "max_length", "untrained", "site", "layer")
_REPEATED_PROMPT = ("pooling", "template", "chat", "special_tokens", "turns", "chat_options")


def embed_like(origin: Origin, texts: Any, options: dict[str, Any]) -> Any:
    """`options` are arguments of `embed`, which take the place of the origin's."""
    _require_repeatable(origin, options)
    repeated: dict[str, Any] = {
        key: origin.get(key) for key in (*_REPEATED, *_REPEATED_PROMPT) if key in origin
    }
    if origin.get("pairs") and ("text_pairs" in options or has_pairs(texts)):
        repeated["pair"] = origin.get("pair", "together")
    if "model" in options:
        repeated = {k: v for k, v in repeated.items() if k not in ("revision", "precision")}
    head = options.pop("head", origin.get("head"))
    found = embed(texts, **repeated | options)
    is_tokens = isinstance(found, TokenVectors)
    vectors = found.vectors if is_tokens else found
    if "model" in options:
        vectors = vectors.with_origin(_under_earlier_name(vectors.origin, origin))
    if is_tokens:
        return replace(found, vectors=vectors)
    _require_same_examples(origin, vectors.origin)
    return vectors if head is None else vectors[..., head, :]


def _require_repeatable(origin: Origin, options: dict[str, Any]) -> None:
    if origin.get("changed"):
        raise InputError(
            "This probe was not trained on what `embed` gives: its vectors were changed first, as "
            "by centring or normalising. Call the function `embed`, and change them likewise."
        )
    known = {*without(origin, ["model"] if origin.get("loaded") else []), *options}
    if not known >= {"model", "layer"} or "config" in origin:
        raise InputError(
            "This probe cannot make its vectors again by itself"
            + (f", and knows only {origin}" if origin else ", as they did not come from `embed`")
            + ". Give `model` and `layer`, or make the vectors as those of training were made."
        )


def _require_same_examples(expected: Origin, found: Origin) -> None:
    if found["spans"] != (spans := expected.get("spans", found["spans"])):
        wanted = ("whole texts, so leave out", "spans, so give", "pairs of spans, so give two")
        raise InputError(f"This probe was trained on {wanted[spans]} `spans`.")
    if found["pairs"] != (pairs := expected.get("pairs", found["pairs"])):
        remedy = "pairs of texts, so give" if pairs else "single texts, so leave out"
        raise InputError(f"This probe was trained on {remedy} `text_pairs`.")


def _under_earlier_name(found: Origin, expected: Origin) -> Origin:
    """A model that the user gives is the earlier one, moved or loaded, unless its files differ."""
    has_version = any(key in found and key in expected for key in ("revision", "checksum"))
    if has_version or "model" not in expected:
        return found
    return without(found, MODEL_FIELDS) | without(expected, expected.keys() - MODEL_FIELDS)
