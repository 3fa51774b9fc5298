"""Paired comparisons between the models and layers of one task."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from metaprobe.foundation.places import PLACE_COLUMNS, Place
from metaprobe.statistics.estimates import Interval

NAMES = ["kind", *PLACE_COLUMNS, *(f"other_{name}" for name in PLACE_COLUMNS)]
COLUMNS = [*NAMES, "difference", "low", "high", "different", "comparisons", "verdict"]
HIGHER, LOWER, TIE, MIXED = "higher", "lower", "tie", "mixed"


class Comparison(NamedTuple):
    """`one` less `other`. Its interval is corrected for this `number` of comparisons."""

    kind: str
    one: Place
    other: Place
    number: int

    @property
    def names(self) -> dict:
        return {"kind": self.kind} | self.one.columns() | self.other.columns("other_")


def best_layers(merits: Mapping[Place, float]) -> dict[Place, Place]:
    """For each model and site, the layer of the highest merit. Of equal ones, it is the lowest."""
    ordered = sorted(merits, key=lambda place: (-round(merits[place], 9), place))
    sites = dict.fromkeys(place.all_layers for place in merits)
    return {site: next(place for place in ordered if place.all_layers == site) for site in sites}


def plan_comparisons(merits: Mapping[Place, float], *, held_out: bool = False) -> list[Comparison]:
    """The comparisons of three kinds, given the merit by which each model's best layer is chosen.

    "models" compares two models or sites at a layer, "layers" a layer with its site's best, and
    "best layers" two models or sites at their best. A best layer that is chosen by the very scores
    that are compared could have been any layer, so all such pairs count. With `held_out`, other
    data chose.
    """
    best = best_layers(merits)
    layers = {site: sorted(p for p in merits if p.all_layers == site) for site in best}
    options = {site: 1 if held_out else len(places) for site, places in layers.items()}
    rivals = list(combinations(best, 2))
    same_layer = [
        (place, partner)
        for first, second in rivals
        for place in layers[second]
        if (partner := first._replace(layer=place.layer, head=place.head)) in merits
    ]
    planned = [Comparison("models", *pair, len(same_layer)) for pair in same_layer]
    count = sum(options[first] * options[second] for first, second in rivals)
    planned += [
        Comparison("best layers", best[second], best[first], count)
        for first, second in rivals
        if len(layers[first] + layers[second]) > 2 or (best[second], best[first]) not in same_layer
    ]
    count = sum(len(places) - 1 if held_out else comb(len(places), 2) for places in layers.values())
    below = (p for site, places in layers.items() for p in places if p != best[site])
    return planned + [Comparison("layers", place, best[place.all_layers], count) for place in below]


def as_columns(difference: Interval, count: int) -> dict:
    found = dict(zip(("difference", "low", "high"), difference, strict=True))
    is_different = bool(difference.side_of())
    verdict = verdict_of(difference)
    return found | {"different": is_different, "comparisons": count, "verdict": verdict}


def verdict_of(difference: Interval) -> str | None:
    """None if there are too few examples for an interval."""
    sides = {1: HIGHER, 0: TIE, -1: LOWER}
    return None if np.isnan(difference.low) else sides[difference.side_of()]


def clearly_below_best(planned: Sequence[Comparison], verdicts: Iterable[str | None]) -> set[Place]:
    """The layers that are clearly lower than their site's best, given each comparison's verdict."""
    pairs = zip(planned, verdicts, strict=True)
    return {c.one for c, verdict in pairs if (c.kind, verdict) == ("layers", LOWER)}
