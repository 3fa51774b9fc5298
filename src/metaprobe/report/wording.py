"""Lists, counts and quotations as they are written in a sentence."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from metaprobe.foundation.settings import (
    READY,
    UNNAMED,
    bare_model,
    layer_and_head,
    place_name,
    site_of,
)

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
    if layer_and_head(int(ordered[0]))[1] is not None:
        heads = ["{}.{}".format(*layer_and_head(number)) for number in ordered.tolist()]
        return f"{plural('head', len(heads))} {listing(heads, 6)}"
    parts: list[str] = []
    for run in np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1):
        parts += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else map(str, run)
    return f"{plural('layer', len(ordered))} {listing(parts)}"


def model_name(model: str) -> str:
    """A model as the subject of a sentence, whose verb is singular."""
    name = {READY: "the supplied representation", UNNAMED: "the model"}.get(
        bare := bare_model(model), bare
    )
    return model if site_of(model) == "residual" and name == bare else _with_site(name, model)


def _with_site(name: str, model: str) -> str:
    site = site_of(model)
    return name if site == "residual" else f"{name} ({'MLP' if site == 'mlp' else site})"


def layer_of(model: str, layer: int) -> str:
    return (
        f"{place_name(layer)} of {'the supplied vectors' if model == READY else model_name(model)}"
    )


def counted(number: int, noun: str) -> str:
    """Such as "1 label" or "3 labels"."""
    return f"{number} {plural(noun, number)}"


def plural(noun: str, number: int) -> str:
    return noun if number == 1 else f"{noun}s"


def possessive(name: str) -> str:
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
