"""Vectors for examples: each distinct sentence passes through the model once, for all layers."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from metaprobe.corpora.example import Example, Sentence
from metaprobe.devices import choose_device
from metaprobe.encoders.base import Encoder
from metaprobe.encoders.pooling import pool_example
from metaprobe.encoders.spec import MODELS, ModelSpec, SentencePooling, fetch_model, select_layers
from metaprobe.errors import InputError, Note
from metaprobe.progress import progress
from metaprobe.schema import parse

BLOCK = 2048  # sentences tokenised at a time

Outputs = Mapping[tuple[str, int], np.ndarray]  # (sentence pooling, layer) → (examples, width)


def load_encoder(spec: ModelSpec, device: str | None, random_seed: int | None = None) -> Encoder:
    """`spec` names local files, as `fetch_model` returns them."""
    if spec.options:
        from metaprobe.encoders.elmo import ElmoEncoder

        return ElmoEncoder(spec, choose_device(device), random_seed)
    from metaprobe.encoders.huggingface import HuggingFaceEncoder

    return HuggingFaceEncoder(spec, choose_device(device), random_seed)


def vector_width(encoder: Encoder, examples: Sequence[Example]) -> int:
    return encoder.width * max(1, len(examples[0].targets))


def extract(encoder: Encoder, examples: Sequence[Example], outputs: Outputs) -> list[Note]:
    """Fill `outputs`, which may be memory maps. Return what was windowed or replaced."""
    layers = sorted({layer for _, layer in outputs})
    rows_of: dict[Sentence, list[int]] = defaultdict(list)
    for row, example in enumerate(examples):
        rows_of[example.sentence].append(row)
    sentences = sorted(rows_of, key=lambda sentence: -len(sentence.text))
    blocks = (sentences[start : start + BLOCK] for start in range(0, len(sentences), BLOCK))
    encoded = (states for block in blocks for states in encoder.encode(block, layers))

    notes = []
    poolings = {pooling for pooling, _ in outputs}
    for states in progress("embedding", encoded, len(sentences)):
        origin = examples[rows_of[states.sentence][0]].origin
        notes += [Note(kind, f"{origin}: {detail}") for kind, detail in states.notes]
        for row in rows_of[states.sentence]:
            for pooling in poolings:
                how = encoder.default_pooling if pooling == "auto" else pooling
                vectors = pool_example(states, examples[row].targets, how).numpy()
                if not np.isfinite(vectors).all():
                    raise InputError(
                        f"{origin}: the model's states are not finite. "
                        "Set the model's `precision` to float32 or bfloat16."
                    )
                for layer, vector in zip(layers, vectors, strict=True):
                    outputs[pooling, layer][row] = vector
    return notes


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
    """Turn texts into float32 vectors.

    Parameters
    ----------
    texts : one string for each example.
    model : a catalogue name such as "roberta-base", a Hugging Face id, or a folder.
    spans : for each text, the character offsets `(start, end)` of a target, or a pair of those.
        Without them, each vector stands for its whole text.
    layer : a number (0 is the embedding layer) or "last", giving shape (texts, width); or a list,
        a range such as "0-6", or "all", giving shape (layers, texts, width) by ascending layer.
    pooling : how a whole text is pooled. "auto" takes an encoder's first token, a decoder's last,
        and otherwise the mean of the words.
    device : a torch device. The default is CUDA if there is one.
    """
    if isinstance(texts, str) or not (texts := list(texts)):
        raise InputError("`texts` must be a list of one or more strings.")
    targets = (
        [()] * len(texts) if spans is None else [np.reshape(s, (-1, 2)).tolist() for s in spans]
    )
    if len(targets) != len(texts) or len({len(target) for target in targets}) > 1:
        raise InputError("`spans` needs one span for each text, or one pair of spans for each.")
    examples = []
    for index, (text, target) in enumerate(zip(texts, targets, strict=True)):
        if not isinstance(text, str):
            raise InputError(f"texts[{index}] is {text!r}, not a string.")
        examples.append(Example.from_offsets(text, target, "unlabelled", f"texts[{index}]"))

    fields = {**MODELS.get(model, {"source": str(model)}), "revision": revision}
    spec = parse(ModelSpec, {**fields, "sentence_pooling": pooling})
    encoder = load_encoder(spec.model_copy(update=fetch_model(spec)), device)
    single = np.ndim(layer) == 0 and (str(layer).isdecimal() or layer == "last")
    layers = select_layers([str(item) for item in np.atleast_1d(layer)], encoder.depth)
    vectors = np.empty((len(layers), len(texts), vector_width(encoder, examples)), np.float32)
    outputs = {
        (str(pooling), number): matrix for number, matrix in zip(layers, vectors, strict=True)
    }
    if notes := extract(encoder, examples, outputs):
        lines = "".join(f"\n  {kind}: {detail}" for kind, detail in notes[:5])
        warnings.warn(f"{len(notes)} input(s) were windowed or replaced:{lines}", stacklevel=2)
    return vectors[0] if single else vectors
