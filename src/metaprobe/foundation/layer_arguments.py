"""Splitting a notebook's `X` into one matrix for each model, layer and head."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from metaprobe.foundation.arguments import read_numbers
from metaprobe.foundation.errors import InputError, suggest
from metaprobe.foundation.origins import Origin, of_one_place
from metaprobe.foundation.places import UNNAMED, Place, SiteKind
from metaprobe.foundation.token_axis import why_tokens
from metaprobe.foundation.vectors import origin_of


class Matrix(NamedTuple):
    """The (examples, width) vectors of one place, and their origin as it was when they were read.

    `is_numbered` is false if the layer's number is only its position in the array.
    """

    vectors: np.ndarray
    origin: Origin
    is_numbered: bool


Layers = dict[Place, Matrix]  # in the order of the array


def read_layers(X: Any, n: int, numbers: Sequence[int] | None = None, name: str = "X") -> Layers:
    """Split `X` without copying it. `numbers` is the argument `layers`."""
    models = X if isinstance(X, Mapping) else {UNNAMED: X}
    if not models:
        raise InputError(f"{name} is an empty dict. Give it an array for each model's name.")
    layers: Layers = {}
    for model, given in models.items():
        title = f"{name}[{model!r}]" if models is X else name
        layers |= _read_model(str(model), read_numbers(given, title), n, numbers, title)
    return layers


def _read_model(
    model: str, array: np.ndarray, n: int, numbers: Sequence[int] | None, title: str
) -> Layers:
    stack, has_heads = _with_four_axes(array, n, title)
    n_layers, _, n_heads, _ = stack.shape
    positions = list(product(range(n_layers), range(n_heads)))
    matrices = [stack[layer, :, head] for layer, head in positions]
    origins = [of_one_place(origin_of(matrix)) for matrix in matrices]
    places = [
        Place(model, origin.get("site", "residual"), origin.get("layer"), origin.get("head"))
        for origin in origins
    ]
    is_known = len(set(places)) == len(places) and all(p.layer is not None for p in places)
    if numbers is not None:
        listed = _listed_layers(numbers, n_layers, places if is_known else [], title)
    elif is_known:
        listed = None
    elif reason := why_tokens(lambda layer: stack[layer, :, 0], n_layers):
        raise InputError(
            f"{title} has the shape {array.shape}, and its first axis seems to count tokens, "
            f"not layers: {reason}. Pool each text's tokens into one vector. If those are "
            f"layers, give `layers=range({n_layers})`."
        )
    else:
        listed = list(range(n_layers))
    if listed is not None and is_known:
        places = [p._replace(layer=listed[k]) for p, (k, _) in zip(places, positions, strict=True)]
    elif listed is not None:
        site: SiteKind = "heads" if has_heads else "residual"
        places = [Place(model, site, listed[k], h if has_heads else None) for k, h in positions]
    is_numbered = is_known or numbers is not None
    return {
        place: Matrix(matrix, origin, is_numbered)
        for place, matrix, origin in zip(places, matrices, origins, strict=True)
    }


def _with_four_axes(array: np.ndarray, n: int, title: str) -> tuple[np.ndarray, bool]:
    """(layers, n, heads, width), and whether the array has an axis for heads."""
    if array.ndim in (3, 4) and array.size and array.shape[-3] == n:
        stack = array if array.ndim == 4 else array[None]
        heads = origin_of(stack[0, 0]).get("head")
        if heads is not None and (array.ndim == 4 or array.shape[1] != n or np.ndim(heads)):
            return stack, True
        if array.ndim == 4 and not why_tokens(lambda head: stack[-1, :, head], stack.shape[2]):
            return stack, True
    if array.ndim not in (2, 3) or not array.size or array.shape[-2] != n:
        raise InputError(
            f"{title} has the shape {array.shape}, and there are {n} labels. Give it the shape "
            f"({n}, width), or (layers, {n}, width) as `embed` returns it. If an axis counts "
            "tokens, pool each text's tokens into one vector first."
        )
    return (array if array.ndim == 3 else array[None])[:, :, None], False


def _listed_layers(
    numbers: Sequence[int], count: int, known: list[Place], title: str
) -> list[int] | None:
    """The argument `layers`; or None if it only repeats what the array's `known` places say."""
    listed = np.atleast_1d(numbers).tolist()
    if not count == len(listed) == len(set(listed)) or {type(k) for k in listed} != {int}:
        raise InputError(
            f"{title} has {count} layer(s), and `layers` is {numbers!r}. Give a different "
            "whole number for each layer, such as range(1, 7)."
        )
    true_layers = list(dict.fromkeys(place.layer for place in known))
    if set(listed) == set(true_layers):
        return None
    if known and listed != list(range(count)):
        raise InputError(
            f"{title} holds the layers {true_layers}, and `layers` is {numbers!r}. Leave it out."
        )
    if listed != sorted(listed):
        raise InputError(
            f"`layers` is {numbers!r}, which is not in ascending order. `embed` sorts its "
            f"layers, so if {title} came from it, give `layers={sorted(listed)}`. Otherwise, sort "
            f"both `layers` and {title}."
        )
    return listed


def numbered_like(layers: Layers, like: Layers) -> Layers:
    """Where either of two arrays of a model does not know its places, pair them by position."""
    found: Layers = {}
    for model in dict.fromkeys(place.model for place in layers):
        ours, theirs = ({p: m for p, m in s.items() if p.model == model} for s in (layers, like))
        both_know = all(matrix.origin for matrix in [*ours.values(), *theirs.values()])
        is_paired = not both_know and len(ours) == len(theirs)
        found |= dict(zip(theirs, ours.values(), strict=True)) if is_paired else ours
    return found


def in_order(places: Iterable[Place]) -> list[Place]:
    """The models stay in their order, and the layers and heads of each rise."""
    models = list(dict.fromkeys(place.model for place in places))
    return sorted(places, key=lambda place: (models.index(place.model), place))


def numbering_notes(layers: Layers) -> Iterator[str]:
    """Notes on the places that the tables name, where those may not be what they seem."""
    for model in dict.fromkeys(p.model for p, matrix in layers.items() if not matrix.is_numbered):
        yield (
            f"{'X' if model == UNNAMED else f'X[{model!r}]'} does not say which layers it holds, "
            "so they are counted from 0. Give their numbers as `layers`."
        )
    true_layers = {p: m.origin["layer"] for p, m in layers.items() if "layer" in m.origin}
    if moved := {p.layer: layer for p, layer in true_layers.items() if p.layer != layer}:
        yield (
            f"`layers` numbers the layers by their position, as {list(moved)}. In the model they "
            f"are {list(moved.values())}. Leave `layers` out to see those numbers."
        )
    if any(matrix.origin.get("untrained") for matrix in layers.values()):
        yield "X comes from a model with random weights."


def deepest_of_each_model(places: Iterable[Place]) -> list[Place]:
    return list({place.all_layers: place for place in sorted(places)}.values())


def choose_places(
    known: Sequence[Place], model: str | None, layer: int | None, head: int | None = None
) -> list[Place]:
    """The `known` places that match, all of one model. None matches any."""
    models = list(dict.fromkeys(place.model for place in known))
    if model is None and len(models) > 1:
        raise InputError(f"There are several models, so give `model`: one of {models}.")
    if model is not None and model not in models:
        raise InputError(f"There is no model {model!r}. {suggest(str(model), models)}")
    of_model = [place for place in known if model in (None, place.model)]
    if not (matching := [place for place in of_model if layer in (None, place.layer)]):
        layers = list(dict.fromkeys(place.layer for place in of_model))
        raise InputError(f"There is no layer {layer!r}. The layers are {layers}.")
    if not (matching := [place for place in matching if head in (None, place.head)]):
        heads = list(dict.fromkeys(p.head for p in of_model if p.head is not None))
        hint = f"The heads are {heads}." if heads else '`embed` gives heads with site="heads".'
        raise InputError(f"There is no head {head!r}. {hint}")
    return matching
