"""Lists, counts and quotations as they are written in a sentence."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from metaprobe.foundation.places import READY, UNNAMED, Place

SMALLEST = 1e-9  # a number that is nearer to 0 than this is the rounding error of a 0
QUOTED = 200  # characters of an example that a sentence or a list quotes


def listing(parts: Sequence[str], limit: int | None = None) -> str:
    """Such as "a, b and c". Beyond `limit` parts, the rest are only counted."""
    if limit and len(parts) > limit + 1:
        parts = [*parts[:limit], f"{len(parts) - limit} others"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def layer_list(numbers: Iterable[int]) -> str:
    """Such as "layer 3" or "layers 0, 2 and 4 to 6"."""
    ordered = np.unique(list(numbers))
    parts: list[str] = []
    for run in np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1):
        parts += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else map(str, run)
    return f"{plural('layer', len(ordered))} {listing(parts)}"


def place_list(places: Iterable[Place]) -> str:
    """The layers or heads of one site, such as "layers 0 and 2" or "heads 9.6 and 9.9"."""
    ordered = sorted(set(places))
    if ordered[0].head is None:
        return layer_list(place.layer for place in ordered if place.layer is not None)
    heads = [f"{place.layer}.{place.head}" for place in ordered]
    return f"{plural('head', len(heads))} {listing(heads, 6)}"


def model_name(place: Place) -> str:
    """A model and its site as the subject of a sentence, whose verb is singular."""
    name = {READY: "the supplied representation", UNNAMED: "the model"}.get(place.model)
    return place._replace(model=name or place.model).model_title


def layer_of(place: Place) -> str:
    """Such as "layer 3 of gpt2 (MLP)"."""
    model = "the supplied vectors" if place.model == READY else model_name(place)
    return f"{place.layer_title} of {model}"


def counted(number: int, noun: str) -> str:
    """Such as "1 label" or "3 labels"."""
    return f"{number} {plural(noun, number)}"


def plural(noun: str, number: int) -> str:
    return noun if number == 1 else f"{noun}s"


def possessive(name: str) -> str:
    if name.endswith(")"):  # a model with its site, as in "gpt2 (MLP)"
        model, _, site = name[:-1].rpartition(" (")
        return f"{possessive(model)} ({site})"
    return f"{name}'" if name.endswith("s") else f"{name}'s"


def excerpt(text: str) -> str:
    return text if len(text) <= QUOTED else f"{text[:QUOTED]}…"


def printable(text: str) -> str:
    """For a terminal, the control characters in users' text become spaces."""
    return "".join(character if character.isprintable() else " " for character in text)


def signed(value: float, digits: int) -> str:
    """A difference, with more digits if it would round to 0, since an interval's signs count."""
    if not abs(value) > SMALLEST:
        return format(value, f"z.{digits}f")
    return format(value, f"+.{max(digits, -math.floor(math.log10(abs(value))))}f")
