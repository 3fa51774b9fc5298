"""`embed`, for texts in memory."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, Literal

import numpy as np

from metaprobe.data.dataset import Dataset
from metaprobe.data.in_memory import read_texts
from metaprobe.data.prompts import Pair, Prompt, Turns
from metaprobe.data.tokens import TokenVectors
from metaprobe.encoders import origins
from metaprobe.encoders.arguments import as_layers, fetched, is_named, spec_of
from metaprobe.encoders.base import Encoder
from metaprobe.encoders.caching import cached_vectors, maker_digest
from metaprobe.encoders.extraction import extract, extract_tokens, is_apart, vector_width
from metaprobe.encoders.loading import held_encoder, load_encoder, transformer_of
from metaprobe.encoders.shapes import model_shape
from metaprobe.encoders.spec import (
    Precision,
    SentencePooling,
    last_layer,
    select_layers,
)
from metaprobe.foundation.artefacts import PathLike, file_digest
from metaprobe.foundation.errors import InputError, Note, one_line_a_kind, require
from metaprobe.foundation.memory import require_memory
from metaprobe.foundation.places import SITES, SiteKind
from metaprobe.foundation.schema import changed
from metaprobe.foundation.vectors import Vectors

DEFAULT_SEED = 0


def embed(
    texts: Any,
    model: Any = "distilbert",
    text_pairs: Iterable[str] | None = None,
    *,
    tokenizer: Any = None,
    spans: Iterable[Sequence] | None = None,
    template: str | None = None,
    chat: bool = False,
    chat_options: Mapping[str, Any] | None = None,
    turns: Turns = "all",
    pair: Pair = "auto",
    special_tokens: bool = False,
    site: SiteKind = "residual",
    layer: int | str | Sequence[int] = "last",
    pooling: SentencePooling | Literal["none"] = "auto",
    untrained: bool = False,
    precision: Precision = "float32",
    max_length: int | None = None,
    revision: str | None = None,
    trust_remote_code: bool = False,
    device: str | None = None,
    cache: PathLike | None = None,
) -> Any:
    """Turn texts, or spans within them, into vectors.

    Parameters
    ----------
    texts : iterable of str, or a table
        One text for each example, such as a column of a data frame or of a Hugging Face dataset. A
        list of words counts as those words with spaces between, and a list of messages, each with
        a "role" and a "content", is laid out in the model's chat template. No text is truncated.
        Give the whole table if `template` names its columns.
    model : str, or a loaded model
        A name from the catalogue, such as "roberta-base", a Hugging Face id, or a folder. It may be
        a PEFT adapter. A model that you have loaded, with transformers, PEFT or
        sentence-transformers, runs with its own hooks, device and number format.
    text_pairs : iterable of str, optional
        A second text for each example. See `pair`.
    tokenizer : a Hugging Face tokenizer, optional
        That of a loaded model. A `SentenceTransformer` has its own.
    spans : iterable, optional
        For each text, the character offsets `(start, end)` of a target, or a pair of those. A
        target's vector is the mean of its words, and a pair's is the two side by side. Without
        `spans`, each vector stands for its whole text. A template does not shift the offsets.
    template : str, optional
        The prompt around each text, such as "True or false? {text}".
    chat : bool, default=False
        Whether the prompt is a user's message in the model's own chat template. The last token is
        then the one from which the model would begin its answer.
    chat_options : dict, optional
        Arguments for the model's chat template, such as `{"enable_thinking": False}`.
    turns : {"all", "assistant", "user", "last"}, default="all"
        Whose messages of a conversation are pooled; "last" is the last message. The model reads all
        of them. A conversation that ends in the assistant's words is read up to its last word.
    pair : {"auto", "apart", "together"}
        "apart" embeds a pair's texts alone, as u and v, and joins u, v, |u − v| and u × v. It is
        the default of a sentence-transformers model. "together" encodes them as the tokenizer
        encodes pairs. For a decoder, give a `template` with {text} and {text_pair}, or a line break
        stands between.
    special_tokens : bool, default=False
        Whether [MASK] and other special tokens in the texts are read as such, and not as plain
        text. In `template` they always are.
    site : {"residual", "attention", "mlp", "heads"}, default="residual"
        The place in the model. Residual layer k is the input of block k, counted from 0. The others
        are in block k: what its attention or its MLP adds, and each attention head's output.
    layer : int, str or list of int
        One layer, as a number or "last"; or several, as a list, a range such as "0-6", or "all".
        Layer 0 is the embedding layer. The model stops after the deepest one.
    pooling : {"auto", "first", "last", "mean", "sum", "max", "product", "none"}
        How a whole text is pooled. "auto" takes a sentence-transformers model's own pooling, an
        encoder's first token, a decoder's last token, and otherwise the mean of the words. "mean"
        to "product" pool the words of the data, and not those of a template. "none" gives every
        token's vector.
    untrained : bool, default=False
        Whether to use the same architecture with random weights, seeded as in a study with the
        default seed. That is the `untrained` control of `probe_layers`.
    precision : {"float32", "auto", "bfloat16", "float16"}
        The number format that the model computes in. "auto" is the checkpoint's own.
    max_length : int, optional
        How many tokens the model reads at once, if it states no limit or you want a lower one.
    revision : str, optional
        The commit, tag or branch of a model on the Hugging Face hub.
    trust_remote_code : bool, default=False
        Whether to run the Python code that comes with a model. Read that code first.
    device : str, optional
        A torch device. The default is a GPU if there is one, or several if the model needs them.
    cache : str or path, optional
        A folder in which vectors are kept as they are made. Only those that it lacks are embedded,
        so a call that was stopped goes on, and the result is a read-only memory map. One folder may
        serve any number of models, poolings and texts.

    Returns
    -------
    Vectors, which is a NumPy array of float32; or TokenVectors
        Its shape is (texts, width) for one layer, and (layers, texts, width) for several, with
        the layers in ascending order. For heads, (heads, head width) takes the place of the width.
        Its `origin` says how it was made, so that a probe can refuse the wrong vectors.

    Examples
    --------
    >>> texts = ["She sat on the bank.", "The bank raised its rates."]
    >>> embed(texts, "distilbert").shape
    (2, 768)
    >>> embed(texts, "distilbert", spans=[(15, 19), (4, 8)], layer="all").shape
    (7, 2, 768)
    >>> embed(texts, "distilbert", text_pairs=["She was by a river.", "Loans cost more."]).shape
    (2, 768)

    References
    ----------
    The section "Vectors" of docs/models.md defines the alignment and each pooling.
    """
    require("embed", "site", str(site), SITES)
    prompt = Prompt(template, chat, special_tokens, turns, dict(chat_options or {}) or None, pair)
    dataset = read_texts(texts, spans, text_pairs, prompt)
    if (is_tokens := pooling == "none") and spans is not None:
        raise InputError('pooling="none" gives every token, so leave out `spans`.')
    if is_tokens and cache is not None:
        raise InputError(
            '`cache` keeps a vector for each example, so choose a `pooling` but "none".'
        )
    options = {"precision": precision, "revision": revision, "max_length": max_length}
    settings = {"trust_remote_code": trust_remote_code, **options}
    spec = spec_of(
        model, tokenizer, device, settings | ({} if is_tokens else {"sentence_pooling": pooling})
    )
    seed, wanted = DEFAULT_SEED if untrained else None, as_layers(layer)
    own_pooling = pooling == "auto" and dataset.unit == "sentence"
    opened: AbstractContextManager[Encoder]
    if is_named(model):
        select_layers(wanted, last_layer(model_shape(spec).depth, site))  # before any download
        local = fetched(spec, device)
        opened = nullcontext(load_encoder(local, device, seed, own_pooling))
        origin = origins.of_named_model(str(model), spec, local.revision)
    else:
        opened = held_encoder(model, tokenizer, spec, seed, own_pooling)
        origin = origins.of_loaded_model(transformer_of(model))
    with opened as encoder:
        encoder.use_site(site)
        encoder.describe_chats(dataset.passages)  # a model without a chat template is refused
        layers = select_layers(wanted, encoder.depth)
        if is_tokens:
            vectors, pieces, notes = extract_tokens(encoder, dataset, layers)
        else:
            store = None
            if cache is not None:
                described = {**origin, **changed(spec), "site": site, "seed": seed}
                described["pooling_files"] = list(map(file_digest, spec.pooling_files))
                loaded = None if is_named(model) else model
                store = Path(cache).expanduser() / maker_digest(encoder, described, loaded)
            vectors, notes = _vectors(encoder, dataset, layers, pooling, store)
    for line in one_line_a_kind(notes):
        warnings.warn(line, stacklevel=2)
    pooled_by = "none" if is_tokens else encoder.default_pooling
    origin |= origins.of_examples(
        dataset, spec, pooled_by, is_apart(encoder, dataset) and not is_tokens
    )
    origin |= {"site": site, "untrained": untrained}
    vectors = vectors.reshape(*vectors.shape[:2], encoder.heads, -1) if site == "heads" else vectors
    is_single = np.ndim(layer) == 0 and (str(layer).isdecimal() or layer == "last")
    if is_tokens:
        origin |= {"pooling": "none", "pooled_by": "none"}
    vectors = Vectors.made_by(vectors, origin, layers, by_head=site == "heads")
    vectors = vectors[0] if is_single else vectors
    return TokenVectors.of_pieces(vectors, pieces, int(not is_single)) if is_tokens else vectors


def _vectors(
    encoder: Encoder, dataset: Dataset, layers: list[int], pooling: str, store: Path | None
) -> tuple[np.ndarray, list[Note]]:
    widths = [vector_width(encoder, dataset, number) for number in layers]
    if store:
        by_layer = dict(zip(layers, widths, strict=True))
        vectors, notes = cached_vectors(encoder, dataset, by_layer, str(pooling), store)
    else:
        shape = len(layers), len(dataset), max(widths)
        require_memory("The vectors", 4 * math.prod(shape), "Give a `cache`, or use fewer layers")
        vectors = np.zeros(shape, np.float32)
        outputs = {
            (str(pooling), number): matrix[:, :width]
            for number, matrix, width in zip(layers, vectors, widths, strict=True)
        }
        notes = extract(encoder, dataset, outputs)
    if len(set(widths)) > 1:
        detail = (
            f"the model makes its last layer {widths[-1]} wide and the others {widths[0]}, so the "
            "narrower end in zeros, which change no distance"
        )
        notes.append(Note("padded", detail))
    return vectors, notes
