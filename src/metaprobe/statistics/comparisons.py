"""Paired comparisons between the models and layers of one task."""

from collections.abc import Mapping
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np
import pandas as pd

from metaprobe.foundation.settings import Layer
from metaprobe.statistics.intervals import mean_interval
from metaprobe.statistics.metrics import Interval

NAMES = ["kind", "model", "layer", "other_model", "other_layer"]
COLUMNS = [*NAMES, "difference", "low", "high", "different", "comparisons", "verdict"]
HIGHER, LOWER, TIE, MIXED = "higher", "lower", "tie", "mixed"


class Comparison(NamedTuple):
    """`one` less `other`. Its interval is corrected for this `number` of comparisons."""

    kind: str
    one: Layer
    other: Layer
    number: int

    @property
    def names(self) -> dict:
        return dict(zip(NAMES, (self.kind, *self.one, *self.other), strict=True))


def best_layers(merits: Mapping[Layer, float]) -> dict[str, Layer]:
    """Each model's layer of the highest merit. Of equal layers, the lowest is taken."""
    ordered = sorted(merits, key=lambda one: (-round(merits[one], 9), one.layer))
    models = dict.fromkeys(one.model for one in merits)
    return {model: next(one for one in ordered if one.model == model) for model in models}


def plan_comparisons(merits: Mapping[Layer, float], *, held_out: bool = False) -> list[Comparison]:
    """The comparisons of three kinds, given the merit by which each model's best layer is chosen.

    "models" compares two models at a layer, "layers" a layer with its model's best, and "best
    layers" two models at their best. A best layer that is chosen by the very scores that are
    compared could have been any layer, so all such pairs count. With `held_out`, other data chose.
    """
    best = best_layers(merits)
    layers = {model: sorted(one for one in merits if one.model == model) for model in best}
    options = {model: 1 if held_out else len(own) for model, own in layers.items()}
    models = list(combinations(best, 2))
    same_layer = [
        (one, Layer(first, one.layer))
        for first, second in models
        for one in layers[second]
        if Layer(first, one.layer) in merits
    ]
    planned = [Comparison("models", *pair, len(same_layer)) for pair in same_layer]
    count = sum(options[first] * options[second] for first, second in models)
    planned += [
        Comparison("best layers", best[second], best[first], count)
        for first, second in models
        if len(layers[first] + layers[second]) > 2 or best[first].layer != best[second].layer
    ]
    count = sum(len(own) - 1 if held_out else comb(len(own), 2) for own in layers.values())
    below = (one for own in layers.values() for one in own if one != best[one.model])
    return planned + [Comparison("layers", one, best[one.model], count) for one in below]


def paired_difference(
    differences: np.ndarray, count: int, groups: np.ndarray | None = None, *, binary: bool = False
) -> dict:
    """The columns of one comparison, from its difference on each example."""
    found = mean_interval(differences, groups, comparisons=count, binary=binary)
    return as_columns(Interval(*found), count)


def as_columns(difference: Interval, count: int) -> dict:
    found = dict(zip(("difference", "low", "high"), difference, strict=True))
    is_different = bool(difference.side_of())
    verdict = verdict_of(difference)
    return found | {"different": is_different, "comparisons": count, "verdict": verdict}


def verdict_of(difference: Interval) -> str | None:
    """None if there are too few examples for an interval."""
    sides = {1: HIGHER, 0: TIE, -1: LOWER}
    return None if np.isnan(difference.low) else sides[difference.side_of()]


def clearly_below_best(differences: pd.DataFrame) -> set[Layer]:
    rows = differences[(differences.kind == "layers") & (differences.verdict == LOWER)]
    return set(map(Layer, rows.model, rows.layer))
