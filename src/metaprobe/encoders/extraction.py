"""Vectors for examples: each distinct passage passes through the model once, for all layers."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate, chain, product
from typing import Any, NamedTuple

import numpy as np

from metaprobe.data.dataset import Dataset
from metaprobe.data.prompts import Passage
from metaprobe.data.tokens import Piece
from metaprobe.encoders.base import WINDOWED, Encoder, States
from metaprobe.encoders.pooling import pool_example
from metaprobe.foundation.errors import InputError, Note, places
from metaprobe.foundation.memory import require_memory
from metaprobe.foundation.progress import progress

PARTS_OF_PAIR = 4  # u, v, |u − v| and u × v, where u and v are the two texts' vectors
BLOCK = 2048  # passages tokenised at a time
# How far a vector may move, relative to its length, between batches and between devices.
TOLERANCE = {"float32": 2e-3, "float16": 0.05, "bfloat16": 0.1}

Outputs = Mapping[tuple[str, int], np.ndarray]  # (sentence pooling, layer) → (examples, width)


class Request(NamedTuple):
    """These `rows` of the dataset are to be filled in `outputs`, which may be memory maps."""

    dataset: Dataset
    outputs: Outputs
    rows: Sequence[int] | np.ndarray


def vector_width(encoder: Encoder, dataset: Dataset, layer: int) -> int:
    parts = PARTS_OF_PAIR if is_apart(encoder, dataset) else max(1, len(dataset.word_spans[0]))
    return encoder.layer_width(layer) * parts


def is_apart(encoder: Encoder, dataset: Dataset) -> bool:
    """Whether each pair's two texts are embedded alone, as a sentence model's are by default."""
    prompt, has_spans = dataset.prompt, dataset.unit != "sentence"
    if prompt.pair == "apart" and has_spans:
        raise InputError("`pair` is 'apart', which is for whole texts. Remove it, or the spans.")
    is_bare_pair = dataset.text_pairs is not None and not (
        prompt.template or prompt.chat or has_spans
    )
    return prompt.pair == "apart" or (
        prompt.pair == "auto" and is_bare_pair and encoder.is_sentence_model
    )


def extract(encoder: Encoder, dataset: Dataset, outputs: Outputs) -> list[Note]:
    """Fill `outputs` for every example. Return notes on the texts that were unusual."""
    notes = fill(encoder, [Request(dataset, outputs, range(len(dataset)))])
    return [*encoder.model_notes, *located(dataset, notes)]


def fill(encoder: Encoder, requests: Sequence[Request]) -> dict[Passage, list[Note]]:
    """Meet all the requests in one pass. Return the notes on each passage that was read."""
    pairs = [request for request in requests if is_apart(encoder, request.dataset)]
    whole = [request for request in requests if not is_apart(encoder, request.dataset)]
    sides = [
        Request(side, {key: _parts(out, encoder)[:, :, part] for key, out in outputs.items()}, rows)
        for dataset, outputs, rows in pairs
        for part, side in enumerate(dataset.sides)
    ]
    notes = _fill(encoder, whole + sides)
    for dataset, outputs, rows in pairs:
        for row in rows:
            for out in outputs.values():
                u, v, difference, product_of_both = _parts(out, encoder)[row].swapaxes(0, 1)
                difference[:], product_of_both[:] = np.abs(u - v), u * v
            of_sides = (notes[side.passages[row]] for side in dataset.sides)
            notes[dataset.passages[row]] = list(chain(*of_sides))
    return notes


def _parts(out: np.ndarray, encoder: Encoder) -> np.ndarray:
    """A view of the pairs' vectors, as (pairs, heads, PARTS_OF_PAIR, width)."""
    return out.reshape(len(out), encoder.heads, PARTS_OF_PAIR, -1)


def notes_without_pass(encoder: Encoder, dataset: Dataset, row: int) -> list[Note]:
    """The notes that `fill` would give on one example."""
    read = dataset.sides if is_apart(encoder, dataset) else [dataset]
    return [note for side in read for note in encoder.notes(side.passages[row])]


def _fill(encoder: Encoder, requests: Sequence[Request]) -> dict[Passage, list[Note]]:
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
                is_default = pooling == "auto" and not dataset.word_spans[row]
                own = (
                    _of_whole_text(encoder, states, dataset.origins[row]) if is_default else states
                )
                how = encoder.default_pooling if pooling == "auto" else pooling
                pooled = pool_example(own, dataset.word_spans[row], how)
                for layer, parts in zip(own_layers, pooled, strict=True):
                    if (out := outputs.get((pooling, layer))) is not None:
                        targets = _finite(parts, dataset.origins[row])
                        vector = _side_by_side(targets, out[row].size, encoder.heads)
                        out[row] = vector.reshape(out.shape[1:])
    return notes


def _of_whole_text(encoder: Encoder, states: States, origin: str) -> States:
    """One token sees only its own window, so the default pooling never takes that one alone."""
    if states.first_of_windows is None:
        return states
    if encoder.pooled_end("auto") == "last":
        detail = next(detail for kind, detail in states.notes if kind == WINDOWED)
        raise InputError(
            f"{origin}: the text is longer than the model can read at once ({detail}). Its last "
            "token, which is pooled by default, would see only the last window. Set the model's "
            "`sentence_pooling` (in `embed`, `pooling`) to mean for the whole text, or to last for "
            "that window alone."
        )
    return states._replace(first=states.first_of_windows)


def _finite(states: Any, origin: str) -> np.ndarray:
    if not np.isfinite(rows := np.asarray(states)).all():
        raise InputError(
            f"{origin}: the model's states are not finite. Set the model's `precision` to float32 "
            "or bfloat16."
        )
    return rows


def _side_by_side(rows: np.ndarray, width: int, heads: int) -> np.ndarray:
    """One vector from (targets, width), less the zeros that pad a narrow layer, head by head."""
    by_head = rows[:, : width // len(rows)].reshape(len(rows), heads, -1)
    return by_head.swapaxes(0, 1).reshape(-1)


def extract_tokens(
    encoder: Encoder, dataset: Dataset, layers: list[int]
) -> tuple[np.ndarray, list[list[Piece]], list[Note]]:
    """(layers, all tokens, width), with each example's tokens in turn; their characters; notes."""
    if dataset.prompt.pair == "apart":
        raise InputError(
            "`pair` is 'apart', which needs a pooling. Embed each text's tokens alone."
        )
    pieces = list(map(encoder.pieces_of, dataset.passages))
    starts, notes = defaultdict(list), {}
    for passage, start in zip(
        dataset.passages, accumulate(map(len, pieces), initial=0), strict=False
    ):
        starts[passage].append(start)
    shape = len(layers), sum(map(len, pieces)), max(map(encoder.layer_width, layers))
    require_memory("Every token's vector", 4 * math.prod(shape), "Use fewer layers or texts")
    vectors, passages = np.empty(shape, np.float32), list(starts)
    blocks = (passages[start : start + BLOCK] for start in range(0, len(passages), BLOCK))
    encoded = (states for block in blocks for states in encoder.encode(block, layers))
    for states in progress("embedding", encoded, len(passages)):
        notes[states.passage], tokens = states.notes, _finite(states.tokens, "texts")
        for start in starts[states.passage]:
            vectors[:, start : start + tokens.shape[1]] = tokens
    return vectors, pieces, [*encoder.model_notes, *located(dataset, notes)]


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


def are_same_vectors(found: np.ndarray, stored: np.ndarray, dtype: str) -> bool:
    """Whether each row is as near to the stored one as another run in this format would be."""
    if found.shape != stored.shape:
        return False
    errors, lengths = (np.linalg.norm(own, axis=1) for own in (found - stored, stored))
    return bool((errors <= TOLERANCE[dtype] * lengths).all())
