"""Vectors for examples: each distinct passage passes through the model once, for all layers."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from metaprobe.data.dataset import Dataset
from metaprobe.data.prompts import Passage
from metaprobe.encoders.base import Encoder
from metaprobe.encoders.files import sentence_modules
from metaprobe.encoders.pooling import pool_example
from metaprobe.encoders.spec import ModelSpec
from metaprobe.foundation.errors import InputError, Note, places
from metaprobe.foundation.gpus import choose_devices
from metaprobe.foundation.progress import progress

BLOCK = 2048  # passages tokenised at a time

Outputs = Mapping[tuple[str, int], np.ndarray]  # (sentence pooling, layer) → (examples, width)


class Request(NamedTuple):
    """These `rows` of the dataset are to be filled in `outputs`, which may be memory maps."""

    dataset: Dataset
    outputs: Outputs
    rows: Iterable[int]


def load_encoder(
    spec: ModelSpec,
    device: str | Sequence[str] | None,
    random_seed: int | None = None,
    own_pooling: bool = False,
) -> Encoder:
    """`spec` names local files, as `fetch_model` returns them.

    With `own_pooling`, a sentence-transformers model pools whole texts as it was trained to.
    """
    devices = choose_devices(device)
    if spec.options:
        from metaprobe.encoders.elmo import ElmoEncoder

        return ElmoEncoder(spec, devices[0], random_seed)
    if own_pooling and sentence_modules(Path(str(spec.source))):
        from metaprobe.encoders.sentence_models import SentenceModelEncoder

        return SentenceModelEncoder(spec, devices, random_seed)
    from metaprobe.encoders.huggingface import HuggingFaceEncoder

    return HuggingFaceEncoder(spec, devices, random_seed)


def vector_width(encoder: Encoder, dataset: Dataset, layer: int) -> int:
    return encoder.layer_width(layer) * max(1, len(dataset.word_spans[0]))


def extract(encoder: Encoder, dataset: Dataset, outputs: Outputs) -> list[Note]:
    """Fill `outputs` for every example. Return notes on the texts that were unusual."""
    return located(dataset, fill(encoder, [Request(dataset, outputs, range(len(dataset)))]))


def fill(encoder: Encoder, requests: Sequence[Request]) -> dict[Passage, list[Note]]:
    """Meet all the requests in one pass. Return the notes on each passage that was read."""
    wanted: dict[Passage, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, request in enumerate(requests):
        for row in request.rows:
            wanted[request.dataset.passages[row]][number].append(row)
    by_layers = defaultdict(list)  # so that no passage goes deeper than it is wanted
    for passage in sorted(wanted, key=lambda passage: -len(passage.text)):
        layers = {layer for number in wanted[passage] for _, layer in requests[number].outputs}
        by_layers[tuple(sorted(layers))].append(passage)
    encoded = (
        (states, layers)
        for layers, passages in by_layers.items()
        for start in range(0, len(passages), BLOCK)
        for states in encoder.encode(passages[start : start + BLOCK], list(layers))
    )
    notes = {}
    for states, own_layers in progress("embedding", encoded, len(wanted)):
        notes[states.passage] = states.notes
        for number, rows in wanted[states.passage].items():
            dataset, outputs, _ = requests[number]
            for row, pooling in product(rows, {pooling for pooling, _ in outputs}):
                how = encoder.default_pooling if pooling == "auto" else pooling
                pooled = pool_example(states, dataset.word_spans[row], how)
                for layer, parts in zip(own_layers, pooled, strict=True):
                    if (out := outputs.get((pooling, layer))) is not None:
                        out[row] = _side_by_side(parts, out.shape[1], dataset.origins[row])
    return notes


def _side_by_side(parts: Iterable, width: int, origin: str) -> np.ndarray:
    """One vector from (targets, width), less the zeros that pad a narrow layer."""
    rows = np.asarray(parts)
    if not np.isfinite(rows).all():
        raise InputError(
            f"{origin}: the model's states are not finite. Set the model's `precision` to float32 "
            "or bfloat16."
        )
    return rows[:, : width // len(rows)].reshape(-1)


def located(dataset: Dataset, notes: Mapping[Passage, list[Note]]) -> list[Note]:
    """Each distinct note on the dataset's passages, with the first place that it concerns."""
    first_rows: dict[Passage, int] = {}
    for row, passage in enumerate(dataset.passages):
        first_rows.setdefault(passage, row)
    noted = defaultdict(list)
    for passage, row in first_rows.items():
        for note in dict.fromkeys(notes[passage]):
            noted[note].append(row)
    return [
        Note(kind, f"{places(dataset.origins[rows[0]], len(rows))}: {detail}")
        for (kind, detail), rows in noted.items()
    ]
