"""Vectors for examples: each distinct sentence passes through the model once, for all layers."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from metaprobe.data.dataset import Dataset
from metaprobe.data.dataset import spans as as_spans
from metaprobe.data.example import Sentence
from metaprobe.devices import choose_device
from metaprobe.encoders.base import Encoder
from metaprobe.encoders.files import fetch_model, sentence_modules
from metaprobe.encoders.pooling import pool_example
from metaprobe.encoders.spec import MODELS, ModelSpec, SentencePooling, select_layers
from metaprobe.errors import InputError, Note, one_line_a_kind, places
from metaprobe.progress import progress
from metaprobe.schema import parse

BLOCK = 2048  # sentences tokenised at a time

Outputs = Mapping[tuple[str, int], np.ndarray]  # (sentence pooling, layer) → (examples, width)


def load_encoder(
    spec: ModelSpec, device: str | None, random_seed: int | None = None, own_pooling: bool = False
) -> Encoder:
    """`spec` names local files, as `fetch_model` returns them.

    With `own_pooling`, a sentence-transformers model pools whole texts as it was trained to.
    """
    if spec.options:
        from metaprobe.encoders.elmo import ElmoEncoder

        return ElmoEncoder(spec, choose_device(device), random_seed)
    if own_pooling and sentence_modules(Path(str(spec.source))):
        from metaprobe.encoders.sentence_models import SentenceModelEncoder

        return SentenceModelEncoder(spec, choose_device(device), random_seed)
    from metaprobe.encoders.huggingface import HuggingFaceEncoder

    return HuggingFaceEncoder(spec, choose_device(device), random_seed)


def vector_width(encoder: Encoder, dataset: Dataset, layer: int) -> int:
    return encoder.layer_width(layer) * max(1, len(dataset.columns["targets"][0]) // 2)


def extract(encoder: Encoder, dataset: Dataset, outputs: Outputs) -> list[Note]:
    """Fill `outputs`, which may be memory maps. Return notes on the texts that were unusual."""
    layers = sorted({layer for _, layer in outputs})
    rows_of: dict[Sentence, list[int]] = defaultdict(list)
    targets = list(map(as_spans, dataset.columns["targets"]))
    for row, sentence in enumerate(dataset.sentences):
        rows_of[sentence].append(row)
    sentences = sorted(rows_of, key=lambda sentence: -len(sentence.text))
    blocks = (sentences[start : start + BLOCK] for start in range(0, len(sentences), BLOCK))
    encoded = (states for block in blocks for states in encoder.encode(block, layers))

    noted: dict[Note, list[int]] = defaultdict(list)  # the first row of each text that it concerns
    poolings = {pooling for pooling, _ in outputs}
    for states in progress("embedding", encoded, len(sentences)):
        rows = rows_of[states.sentence]
        for note in dict.fromkeys(states.notes):
            noted[note].append(rows[0])
        for row, pooling in product(rows, poolings):
            how = encoder.default_pooling if pooling == "auto" else pooling
            vectors = pool_example(states, targets[row], how)
            for layer, vector in zip(layers, map(np.asarray, vectors), strict=True):
                if not np.isfinite(vector).all():
                    raise InputError(
                        f"{dataset.origins[row]}: the model's states are not finite. "
                        "Set the model's `precision` to float32 or bfloat16."
                    )
                outputs[pooling, layer][row] = vector
    return [
        Note(kind, f"{places(dataset.origins[min(rows)], len(rows))}: {detail}")
        for (kind, detail), rows in noted.items()
    ]


def embed(
    texts: Iterable[str],
    model: str = "distilbert",
    *,
    spans: Iterable[Sequence] | None = None,
    layer: int | str | Sequence[int] = "last",
    pooling: SentencePooling = "auto",
    revision: str | None = None,
    device: str | None = None,
) -> np.ndarray:
    """Turn texts, or spans within them, into vectors.

    Parameters
    ----------
    texts : iterable of str
        One text for each example. No text is truncated.
    model : str
        A name from the catalogue, such as "roberta-base", a Hugging Face id, or a folder.
    spans : iterable, optional
        For each text, the character offsets `(start, end)` of a target, or a pair of those. A
        target's vector is the mean of its words, and a pair's is the two side by side. Without
        `spans`, each vector stands for its whole text.
    layer : int, str or list of int
        One layer, as a number or "last"; or several, as a list, a range such as "0-6", or "all".
        Layer 0 is the embedding layer.
    pooling : {"auto", "first", "last", "mean", "sum", "max", "product"}
        How a whole text is pooled. "auto" takes a sentence-transformers model's own pooling, an
        encoder's first token, a decoder's last token, and otherwise the mean of the words.
    revision : str, optional
        The commit, tag or branch of a model on the Hugging Face hub.
    device : str, optional
        A torch device. The default is CUDA if there is a GPU.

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

    References
    ----------
    The section "Vectors" of docs/method.md defines the alignment and each pooling.
    """
    dataset = Dataset.from_texts(texts, spans)
    fields = {**MODELS.get(model, {"source": str(model)}), "revision": revision}
    spec = parse(ModelSpec, {**fields, "sentence_pooling": pooling})
    own_pooling = pooling == "auto" and dataset.unit == "sentence"
    encoder = load_encoder(spec.model_copy(update=fetch_model(spec)), device, None, own_pooling)
    single = np.ndim(layer) == 0 and (str(layer).isdecimal() or layer == "last")
    layers = select_layers([str(item) for item in np.atleast_1d(layer)], encoder.depth)
    widths = [vector_width(encoder, dataset, number) for number in layers]
    vectors = np.zeros((len(layers), len(dataset), max(widths)), np.float32)
    outputs = {
        (str(pooling), number): matrix[:, :width]
        for number, matrix, width in zip(layers, vectors, widths, strict=True)
    }
    notes = extract(encoder, dataset, outputs)
    if len(set(widths)) > 1:
        detail = (
            f"the model's dense layers make its last layer {widths[-1]} wide and the others "
            f"{widths[0]}, so the narrower end in zeros, which change no distance"
        )
        notes.append(Note("padded", detail))
    for line in one_line_a_kind(notes):
        warnings.warn(line, stacklevel=2)
    return vectors[0] if single else vectors
