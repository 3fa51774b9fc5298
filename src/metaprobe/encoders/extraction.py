"""Vectors for examples: each distinct passage passes through the model once, for all layers."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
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
    """These `rows` of the dataset are wanted, with each of these sentence poolings and layers."""

    dataset: Dataset
    wanted: Sequence[tuple[str, int]]
    rows: Sequence[int] | np.ndarray


Notes = dict[Passage, list[Note]]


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


def sides_of(dataset: Dataset, apart: bool) -> Sequence[Dataset]:
    """The datasets whose passages the model reads: this one, or each side of its pairs."""
    return dataset.sides if apart else [dataset]


def extract(encoder: Encoder, dataset: Dataset, outputs: Outputs) -> list[Note]:
    """Fill `outputs` for every example. Return notes on the texts that were unusual."""
    sides, notes = sides_of(dataset, apart := is_apart(encoder, dataset)), Notes()
    parts = {key: by_side(out, encoder.heads, apart) for key, out in outputs.items()}
    requests = [Request(side, list(outputs), range(len(side))) for side in sides]
    for side, row, vectors in pooled_vectors(encoder, requests, notes):
        for key, vector in zip(outputs, vectors, strict=True):
            parts[key][row, :, side] = vector.reshape(encoder.heads, -1)
    for of_pairs in parts.values() if apart else ():
        compare_sides(of_pairs)
    return [*encoder.model_notes, *located(dataset, notes_by_example(encoder, dataset, notes))]


def by_side(out: np.ndarray, heads: int, apart: bool) -> np.ndarray:
    """A view of the vectors as (examples, heads, parts, width). A pair has PARTS_OF_PAIR."""
    return out.reshape(len(out), heads, PARTS_OF_PAIR if apart else 1, -1)


def compare_sides(parts: np.ndarray) -> None:
    """Fill in |u − v| and u × v, in a view that `by_side` gave."""
    u, v, difference, product = np.moveaxis(parts, 2, 0)
    np.abs(np.subtract(u, v, out=difference), out=difference)
    np.multiply(u, v, out=product)


def notes_by_example(encoder: Encoder, dataset: Dataset, known: Notes) -> Notes:
    """The notes on each example's passage. Those that are not `known` take no pass of the model."""
    sides = sides_of(dataset, is_apart(encoder, dataset))
    unread = {passage for side in sides for passage in side.passages} - known.keys()
    known = known | {passage: encoder.notes(passage) for passage in unread}
    return {
        passage: [note for side in sides for note in known[side.passages[row]]]
        for row, passage in enumerate(dataset.passages)
    }


def pooled_vectors(
    encoder: Encoder, requests: Sequence[Request], notes: Notes
) -> Iterator[tuple[int, int, list[np.ndarray]]]:
    """Meet all the requests in one pass, and add the `notes` on each passage that is read.

    Yields a request's number, one of its rows, and a vector for each pooling and layer wanted.
    """
    asking: dict[Passage, list[tuple[int, int]]] = defaultdict(list)
    for number, request in enumerate(requests):
        for row in request.rows:
            asking[request.dataset.passages[row]].append((number, row))
    layers_of = [{layer for _, layer in request.wanted} for request in requests]
    by_layers = defaultdict(list)  # so that no passage goes deeper than it is wanted
    for passage, askers in asking.items():
        layers = set[int]().union(*(layers_of[number] for number, _ in askers))
        by_layers[tuple(sorted(layers))].append(passage)
    encoded = (
        (states, layers)
        for layers, passages in by_layers.items()
        for states in _encoded(encoder, passages, list(layers))
    )
    widths = [
        {layer: vector_width(encoder, request.dataset, layer) for layer in layers}
        for request, layers in zip(requests, layers_of, strict=True)
    ]
    for states, read_layers in progress("embedding", encoded, len(asking)):
        notes[states.passage] = states.notes
        for number, row in asking[states.passage]:
            dataset, wanted, _ = requests[number]
            pooled = {
                pooling: dict(
                    zip(read_layers, _pooled(encoder, states, dataset, row, pooling), strict=True)
                )
                for pooling in {pooling for pooling, _ in wanted}
            }
            vectors = [
                _side_by_side(pooled[pooling][layer], widths[number][layer], encoder.heads)
                for pooling, layer in wanted
            ]
            yield number, row, vectors


def _encoded(encoder: Encoder, passages: list[Passage], layers: list[int]) -> Iterator[States]:
    """A block has the passages that begin alike, or else those of like length."""
    if encoder.shares_beginnings:
        passages = sorted(passages, key=lambda passage: passage.text)
    else:
        passages = sorted(passages, key=lambda passage: -len(passage.text))
    for start in range(0, len(passages), BLOCK):
        yield from encoder.encode(passages[start : start + BLOCK], layers)


def _pooled(
    encoder: Encoder, states: States, dataset: Dataset, row: int, pooling: str
) -> Iterable[np.ndarray]:
    """For each layer, (targets, width)."""
    spans, origin = dataset.word_spans[row], dataset.origins[row]
    if pooling == "auto":
        pooling = encoder.default_pooling
        states = states if spans else _of_whole_text(encoder, states, origin)
    pooled = pool_example(states, spans, pooling)
    if isinstance(pooled, list):  # a sentence model's layers may differ in width
        return [_finite(vector, origin) for vector in pooled]
    return _finite(pooled, origin)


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
    if not np.isfinite(rows := states.cpu().numpy()).all():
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
    for states in progress("embedding", _encoded(encoder, passages, layers), len(passages)):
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
