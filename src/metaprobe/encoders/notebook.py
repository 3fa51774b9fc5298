"""`embed`, for texts in memory."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from metaprobe.data.in_memory import read_texts
from metaprobe.data.prompts import Prompt
from metaprobe.encoders.extraction import extract, load_encoder, vector_width
from metaprobe.encoders.fetching import fetch_config, fetch_model
from metaprobe.encoders.shapes import model_shape
from metaprobe.encoders.spec import MODELS, ModelSpec, Precision, SentencePooling, select_layers
from metaprobe.foundation.arrays import mark_embedded
from metaprobe.foundation.errors import Note, one_line_a_kind
from metaprobe.foundation.gpus import choose_devices
from metaprobe.foundation.schema import parse


def embed(
    texts: Any,
    model: str = "distilbert",
    text_pairs: Iterable[str] | None = None,
    *,
    spans: Iterable[Sequence] | None = None,
    template: str | None = None,
    chat: bool = False,
    special_tokens: bool = False,
    layer: int | str | Sequence[int] = "last",
    pooling: SentencePooling = "auto",
    precision: Precision = "float32",
    revision: str | None = None,
    device: str | None = None,
) -> np.ndarray:
    """Turn texts, or spans within them, into vectors.

    Parameters
    ----------
    texts : iterable of str, or a table
        One text for each example, such as a column of a data frame or of a Hugging Face dataset. A
        list of words counts as those words with spaces between. No text is truncated. Give the
        whole table if `template` names its columns.
    model : str
        A name from the catalogue, such as "roberta-base", a Hugging Face id, or a folder. It may be
        a PEFT adapter.
    text_pairs : iterable of str, optional
        A second text for each example. The two are encoded as the tokenizer encodes pairs. For a
        decoder, give a `template` with {text} and {text_pair}, or a line break stands between.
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
    precision : {"float32", "auto", "bfloat16", "float16"}
        The number format that the model computes in. "auto" is the checkpoint's own.
    revision : str, optional
        The commit, tag or branch of a model on the Hugging Face hub.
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
    fields = {**MODELS.get(model, {"source": str(model)}), "revision": revision}
    spec = parse(ModelSpec, {**fields, "sentence_pooling": pooling, "precision": precision})
    single = np.ndim(layer) == 0 and (str(layer).isdecimal() or layer == "last")
    layers = select_layers([str(item) for item in np.atleast_1d(layer)], model_shape(spec).depth)
    if spec.source:  # before gigabytes are downloaded
        from metaprobe.encoders.checkpoint import check_size

        check_size(spec.model_copy(update=fetch_config(spec)), choose_devices(device))
    own_pooling = pooling == "auto" and dataset.unit == "sentence"
    encoder = load_encoder(spec.model_copy(update=fetch_model(spec)), device, None, own_pooling)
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
    for line in one_line_a_kind(notes):
        warnings.warn(line, stacklevel=2)
    return vectors[0] if single else mark_embedded(vectors)
