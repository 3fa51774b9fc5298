"""Paired comparisons between the models and layers of one task."""

from collections.abc import Iterable, Mapping
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np
import pandas as pd

from metaprobe.arguments import Layer
from metaprobe.statistics import mean_interval, side_of_zero

NAMES = ["kind", "model", "layer", "other_model", "other_layer"]
COLUMNS = [*NAMES, "difference", "low", "high", "different", "comparisons"]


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
    ordered = sorted(merits, key=lambda one: (-merits[one], one.layer))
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
    """The columns of one comparison, from its difference on each example or sample."""
    mean, low, high = mean_interval(differences, groups, comparisons=count, binary=binary)
    found = {"difference": mean, "low": low, "high": high}
    return found | {"different": bool(side_of_zero(low, high)), "comparisons": count}


def differences_table(
    planned: Iterable[Comparison],
    values: Mapping[Layer, np.ndarray],
    groups: np.ndarray | None = None,
    *,
    binary: bool = False,
) -> pd.DataFrame:
    """A row for each comparison. Every layer's `values` are for the same examples or samples."""
    rows = [
        c.names
        | paired_difference(values[c.one] - values[c.other], c.number, groups, binary=binary)
        for c in planned
    ]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"different": bool})


def clearly_below_best(differences: pd.DataFrame) -> set[Layer]:
    rows = differences[(differences.kind == "layers") & differences.different]
    rows = rows[rows.difference < 0]
    return set(map(Layer, rows.model, rows.layer))
