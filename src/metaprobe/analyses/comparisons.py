"""Paired comparisons between the models and layers of one task, and sentences that state them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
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


def describe_models(differences: pd.DataFrame, measure: str, form: str) -> Iterator[str]:
    """A sentence or two for each two models. `form` is the format of a difference, such as .2f."""

    def amount(row: pd.Series) -> str:
        return f"{row.difference:+{form}} (interval {row.low:+{form}} to {row.high:+{form}})"

    between = differences[differences.kind != "layers"]
    for (model, other), rows in between.groupby(["model", "other_model"], sort=False):
        if rows.low.isna().all():
            yield f"there are too few independent examples to compare {model} with {other}."
            continue
        at_layer, best = rows[rows.kind == "models"], rows[rows.kind == "best layers"]
        changed, same = at_layer[at_layer.different], at_layer[~at_layer.different]
        sentences = []
        if len(changed):
            changes = [
                f"{word} at {layer_list(side.layer)}"
                for word, side in (
                    ("higher", changed[changed.difference > 0]),
                    ("lower", changed[changed.difference < 0]),
                )
                if len(side)
            ]
            amounts = [f"{row.difference:+{form}}" for _, row in changed.iterrows()]
            largest = changed.loc[changed.difference.abs().idxmax()]
            sentence = f"{model}'s {measure} is {' and '.join(changes)} than {other}'s"
            if len(changed) == 1:
                sentences.append(f"{sentence}, by {amount(largest)}.")
            else:
                listed = len(changes) == 1 and len(changed) <= 6
                sentences.append(
                    f"{sentence}, by {listing(amounts)}." if listed else f"{sentence}."
                )
                sentences.append(
                    f"The largest change is at layer {largest.layer}: {amount(largest)}."
                )
            if len(same):
                sentences.append(f"The two cannot be told apart at {layer_list(same.layer)}.")
        elif len(same):
            largest = same.loc[same.difference.abs().idxmax()]
            size = "largest difference" if len(same) > 1 else "difference"
            sentences.append(
                f"{model}'s {measure} cannot be told from {other}'s at {layer_list(same.layer)}. "
                f"The {size} is {amount(largest)}."
            )
        for _, row in best.iterrows():
            if row.layer != row.other_layer or not len(at_layer):
                verdict = "is clearly above" if row.difference > 0 else "is clearly below"
                sentences.append(
                    f"{model}'s {measure} at its best layer, {row.layer}, "
                    f"{verdict if row.different else 'cannot be told from'} {other}'s at its best, "
                    f"{row.other_layer}: {amount(row)}."
                )
        yield " ".join(sentences)


def describe_ties(differences: pd.DataFrame, model: str) -> str:
    """A sentence on the layers that cannot be told from a model's best, with a space before it."""
    rows = differences[(differences.kind == "layers") & (differences.model == model)]
    if rows.low.isna().all():
        return ""
    tied, above = rows[~rows.different], rows[rows.different & (rows.difference > 0)]
    if not len(tied) and not len(above):
        return " Every other layer that was measured is clearly lower."
    verdicts = (
        (tied, "cannot be told from it, allowing for the number compared"),
        (above, "did clearly better on this test"),
    )
    return "".join(
        f" {layer_list(side.layer).capitalize()} {verdict}."
        for side, verdict in verdicts
        if len(side)
    )


def layer_list(numbers: Iterable[int]) -> str:
    """Such as "layer 3" or "layers 0, 2 and 4 to 6"."""
    ordered = np.sort(list(numbers))
    parts: list[str] = []
    for run in np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1):
        parts += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else map(str, run)
    return f"layer{'s' * (len(ordered) > 1)} {listing(parts)}"


def listing(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
