"""The tables of one task, from the measurements of its layers."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from metaprobe.analyses.separability.measures import Measures
from metaprobe.foundation.places import Place
from metaprobe.report.places import with_whole_numbers
from metaprobe.statistics import comparisons
from metaprobe.statistics.estimates import Interval
from metaprobe.statistics.intervals import mean_interval
from metaprobe.statistics.neighbourhoods import FROM_AFAR

PAIR = ["label", "other_label"]


class Summary(NamedTuple):
    """The tables, in the order of `Plan.tables`."""

    table: pd.DataFrame
    pairs: pd.DataFrame
    differences: pd.DataFrame
    moved: pd.DataFrame
    similarity: pd.DataFrame


def summarise(layers: Mapping[Place, Measures], pairs: Sequence[Sequence], size: int) -> Summary:
    """`pairs` has the two labels of each pair, and a sample has `size` examples of each label."""
    names = [dict(zip(PAIR, pair, strict=True)) for pair in pairs]
    scores = {one: found.scores.mean(axis=0) for one, found in layers.items()}
    merits = {one: own.mean() for one, own in scores.items() if not np.isnan(own).any()}
    planned = comparisons.plan_comparisons(merits)
    rows = [c.names | _difference(scores[c.one] - scores[c.other], c.number) for c in planned]
    differences = pd.DataFrame(rows, columns=comparisons.COLUMNS).astype({"different": bool})
    best = comparisons.best_layers(merits)
    below = comparisons.clearly_below_best(planned, differences.verdict)
    table = pd.DataFrame(
        one.columns()
        | _columns(found, slice(None), len(merits))
        | {
            "best_layer": one in best.values(),
            "tied_with_best": one in merits and one not in below,
            "per_label": size,
            "samples": scores[one].shape[1],
            "pairs": len(pairs),
            "rounds": len(scores[one]),
        }
        for one, found in layers.items()
    )
    by_pair = pd.DataFrame(
        one.columns() | name | _columns(found, slice(pair, pair + 1), len(merits) * len(pairs))
        for one, found in layers.items()
        for pair, name in enumerate(names)
    )
    similarity = _similarity({one: layers[one].margin.mean(axis=1) for one in merits})
    tables = table, by_pair, differences, _moved(planned, layers, names), similarity
    return Summary(*map(with_whole_numbers, tables))


def over_rounds(values: np.ndarray, compared: int = 1) -> Interval:
    """The mean of (rounds, samples), with an interval that holds among `compared` at once.

    The rounds share examples, so the interval is as wide as that of a single round. Their mean can
    vary no more than one of them does (Hoeffding 1948), and hardly varies with the seed at all.
    """
    (rounds, count), mean = values.shape, float(values.mean())
    if count < 2:
        return Interval(mean)
    error = np.sqrt(values.var(axis=1, ddof=1).mean() / count)
    reach = float(stdtrit(rounds * (count - 1), 1 - 0.025 / compared) * error)
    return Interval(mean, mean - reach, mean + reach)


def _difference(changes: np.ndarray, compared: int) -> dict:
    return comparisons.as_columns(over_rounds(changes, compared), compared)


def _columns(found: Measures, pairs: slice, compared: int) -> dict:
    """The means over these pairs. The score's interval holds among so many `compared`."""
    score = over_rounds(found.scores[pairs].mean(axis=0), compared or 1)
    from_afar = Interval(*found.from_afar)
    margins, shuffled = found.margin[pairs], found.shuffled_margin[pairs]
    # On a log scale, the ratio for random labels is 0 on average.
    is_defined = margins.all() and shuffled.all()
    logs = (
        np.log(margins / shuffled).mean(axis=0) if is_defined else np.full(margins.shape[1], np.nan)
    )
    ratio = ("margin_ratio", "margin_ratio_low", "margin_ratio_high")
    return {
        **dict(zip(("score", "low", "high"), score, strict=True)),
        "above_chance": score.side_of() > 0 and from_afar.side_of() > 0,
        **from_afar.named(FROM_AFAR),
        "critical_dimension": found.critical_dimension[pairs].mean(),
        "chance": found.chance[pairs].mean(),
        "margin": margins.mean(),
        **dict(zip(ratio, np.exp(mean_interval(logs)), strict=True)),
    }


def _moved(
    planned: list[comparisons.Comparison], layers: Mapping[Place, Measures], names: list[dict]
) -> pd.DataFrame:
    rows = [
        c.names | name | _difference(change, c.number * len(names))
        for c in planned
        for name, change in zip(names, layers[c.one].scores - layers[c.other].scores, strict=True)
    ]
    columns = list(dict.fromkeys([*comparisons.NAMES, *PAIR, *comparisons.COLUMNS]))
    table = pd.DataFrame(rows, columns=columns).astype({"different": bool})
    return table.sort_values("difference", key=abs, ascending=False, ignore_index=True)


def _similarity(margins: Mapping[Place, np.ndarray]) -> pd.DataFrame:
    """Pearson's correlation of the distances between labels (Zhou and Srikumar 2022)."""
    varied = [one for one, own in margins.items() if len(own) > 2 and np.ptp(own) > 0]
    rows = [
        one.columns()
        | other.columns("other_")
        | {
            "similarity": np.corrcoef(margins[one], margins[other])[0, 1],
            "pairs": len(margins[one]),
        }
        for other, one in combinations(varied, 2)
    ]
    return pd.DataFrame(rows, columns=[*comparisons.NAMES[1:], "similarity", "pairs"])
