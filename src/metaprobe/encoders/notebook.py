"""`embed`, for texts in memory."""

import warnings
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from os import PathLike
from typing import Any

import numpy as np

from metaprobe.data.dataset import Dataset
from metaprobe.data.in_memory import read_texts
from metaprobe.data.prompts import Prompt
from metaprobe.encoders.base import Encoder
from metaprobe.encoders.extraction import extract, vector_width
from metaprobe.encoders.fetching import fetch_config_and_code, fetch_model
from metaprobe.encoders.loading import held_encoder, load_encoder
from metaprobe.encoders.shapes import model_shape
from metaprobe.encoders.spec import MODELS, ModelSpec, Precision, SentencePooling, select_layers
from metaprobe.foundation.arrays import mark_embedded
from metaprobe.foundation.errors import InputError, Note, one_line_a_kind
from metaprobe.foundation.gpus import choose_devices
from metaprobe.foundation.schema import parse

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
    special_tokens: bool = False,
    layer: int | str | Sequence[int] = "last",
    pooling: SentencePooling = "auto",
    untrained: bool = False,
    precision: Precision = "float32",
    max_length: int | None = None,
    revision: str | None = None,
    trust_remote_code: bool = False,
    device: str | None = None,
) -> np.ndarray:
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
        A second text for each example. The two are encoded as the tokenizer encodes pairs. For a
        decoder, give a `template` with {text} and {text_pair}, or a line break stands between.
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
    special_tokens : bool, default=False
        Whether [MASK] and other special tokens in the texts are read as such, and not as plain
        text. In `template` they always are.
    layer : int, str or list of int
        One layer, as a number or "last"; or several, as a list, a range such as "0-6", or "all".
        Layer 0 is the embedding layer. The model stops after the deepest one.
    pooling : {"auto", "first", "last", "mean", "sum", "max", "product"}
        How a whole text is pooled. "auto" takes a sentence-transformers model's own pooling, an
        encoder's first token, a decoder's last token, and otherwise the mean of the words. The last
        four pool the words of the data, and not those of a template.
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

    Returns
    -------
    ndarray of float32
        Its shape is (texts, width) for one layer, and (layers, texts, width) for several, with
        the layers in ascending order.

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
    The section "Vectors" of docs/method.md defines the alignment and each pooling.
    """
    dataset = read_texts(texts, spans, text_pairs, Prompt(template, chat, special_tokens))
    settings = {"sentence_pooling": pooling, "max_length": max_length}
    loading = {"precision": precision, "revision": revision, "trust_remote_code": trust_remote_code}
    seed = DEFAULT_SEED if untrained else None
    own_pooling = pooling == "auto" and dataset.unit == "sentence"
    wanted: list[int | str] = [str(item) for item in np.atleast_1d(layer)]
    opened: AbstractContextManager[Encoder]
    if isinstance(model, str | PathLike):
        if tokenizer is not None:
            raise InputError("`tokenizer` is for a loaded model. One that is named has its own.")
        fields = MODELS.get(str(model), {"source": str(model)})
        spec = parse(ModelSpec, fields | settings | loading)
        select_layers(wanted, model_shape(spec).depth)  # before gigabytes are downloaded
        opened = nullcontext(_fetched(spec, device, seed, own_pooling))
    elif precision not in ("float32", "auto") or revision or device:
        raise InputError(
            "A loaded model runs as it is. Leave out `precision`, `revision` and `device`, and "
            "move or convert it with its own `to`."
        )
    else:
        name = getattr(model, "name_or_path", None) or "the model"
        spec = parse(ModelSpec, {"source": name} | settings)
        opened = held_encoder(model, tokenizer, spec, seed, own_pooling)
    with opened as encoder:
        vectors, notes = _vectors(encoder, dataset, select_layers(wanted, encoder.depth), pooling)
    for line in one_line_a_kind(notes):
        warnings.warn(line, stacklevel=2)
    is_single = np.ndim(layer) == 0 and (str(layer).isdecimal() or layer == "last")
    return vectors[0] if is_single else mark_embedded(vectors)


def _fetched(spec: ModelSpec, device: str | None, seed: int | None, own_pooling: bool) -> Encoder:
    if spec.source:
        from metaprobe.encoders.checkpoint import check_size

        check_size(spec.model_copy(update=fetch_config_and_code(spec)), choose_devices(device))
    return load_encoder(spec.model_copy(update=fetch_model(spec)), device, seed, own_pooling)


def _vectors(
    encoder: Encoder, dataset: Dataset, layers: list[int], pooling: str
) -> tuple[np.ndarray, list[Note]]:
    encoder.describe_chats(dataset.passages)  # a model without a chat template is refused
    widths = [vector_width(encoder, dataset, number) for number in layers]
    vectors = np.zeros((len(layers), len(dataset), max(widths)), np.float32)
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
