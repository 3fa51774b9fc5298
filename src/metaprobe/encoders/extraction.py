"""Vectors for examples: each distinct sentence passes through the model once, for all layers."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from metaprobe.data.example import Example, Sentence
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


def vector_width(encoder: Encoder, examples: Sequence[Example], layer: int) -> int:
    return encoder.layer_width(layer) * max(1, len(examples[0].targets))


def extract(encoder: Encoder, examples: Sequence[Example], outputs: Outputs) -> list[Note]:
    """Fill `outputs`, which may be memory maps. Return notes on the texts that were unusual."""
    layers = sorted({layer for _, layer in outputs})
    rows_of: dict[Sentence, list[int]] = defaultdict(list)
    for row, example in enumerate(examples):
        rows_of[example.sentence].append(row)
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
            vectors = pool_example(states, examples[row].targets, how)
            for layer, vector in zip(layers, map(np.asarray, vectors), strict=True):
                if not np.isfinite(vector).all():
                    raise InputError(
                        f"{examples[row].origin}: the model's states are not finite. "
                        "Set the model's `precision` to float32 or bfloat16."
                    )
                outputs[pooling, layer][row] = vector
    return [
        Note(kind, f"{places(examples[min(rows)].origin, len(rows))}: {detail}")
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
    """Turn texts into float32 vectors.

    Parameters
    ----------
    texts : one string for each example.
    model : a catalogue name such as "roberta-base", a Hugging Face id, or a folder.
    spans : for each text, the character offsets `(start, end)` of a target, or a pair of those.
        Without them, each vector stands for its whole text.
    layer : a number (0 is the embedding layer) or "last", giving shape (texts, width); or a list,
        a range such as "0-6", or "all", giving shape (layers, texts, width) by ascending layer.
    pooling : how a whole text is pooled. "auto" takes a sentence-transformers model's own
        pooling, an encoder's first token, a decoder's last, and otherwise the mean of the words.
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
    own_pooling = pooling == "auto" and not targets[0]
    encoder = load_encoder(spec.model_copy(update=fetch_model(spec)), device, None, own_pooling)
    single = np.ndim(layer) == 0 and (str(layer).isdecimal() or layer == "last")
    layers = select_layers([str(item) for item in np.atleast_1d(layer)], encoder.depth)
    widths = [vector_width(encoder, examples, number) for number in layers]
    vectors = np.zeros((len(layers), len(texts), max(widths)), np.float32)
    outputs = {
        (str(pooling), number): matrix[:, :width]
        for number, matrix, width in zip(layers, vectors, widths, strict=True)
    }
    notes = extract(encoder, examples, outputs)
    if len(set(widths)) > 1:
        detail = (
            f"the model's dense layers make its last layer {widths[-1]} wide and the others "
            f"{widths[0]}, so the narrower end in zeros, which change no distance"
        )
        notes.append(Note("padded", detail))
    for line in one_line_a_kind(notes):
        warnings.warn(line, stacklevel=2)
    return vectors[0] if single else vectors
