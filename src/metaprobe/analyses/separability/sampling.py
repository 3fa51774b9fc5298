"""Choosing the samples on which every layer and model of a task is measured.

The chance level holds for independent examples. So no two examples of a round are copies of each
other, or belong to the same group. A round's samples are disjoint, so their spread gives the
intervals. The scores are means over many rounds, so that they barely depend on the seed.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from metaprobe.analyses.separability import Options
from metaprobe.foundation.arrays import first_seen
from metaprobe.foundation.errors import InputError, Note

PER_LABEL = 100  # in one sample, if there are enough for `ENOUGH_SAMPLES`
ENOUGH_SAMPLES, MAX_SAMPLES = 6, 12
MIN_EXAMPLES = 9  # of a label: three samples of three
SPARE = 8  # the rounds draw from this many times the examples that one of them needs
MIN_ROUNDS, MAX_ROUNDS = 4, 48
EXAMPLES = 40_000  # that a layer's samples hold in all, if those limits on the rounds allow it


class Samples(NamedTuple):
    """The examples that are measured.

    Attributes
    ----------
    rows : (labels, rounds, samples, examples) the rows of each label in each sample.
    labels : the code of each of those labels.
    pairs : (pairs, 2) the pairs of labels to measure, as positions in `labels`.
    groups : like `rows`, each of those examples' group.
    notes : what was left out, and why.
    """

    rows: np.ndarray
    labels: np.ndarray
    pairs: np.ndarray
    groups: np.ndarray
    notes: list[Note]

    @property
    def per_label(self) -> int:
        return self.rows.shape[-1]


def draw_samples(
    codes: np.ndarray,
    classes: Sequence,
    repeats: Callable[[np.ndarray], Iterable[Hashable]],
    groups: Callable[[np.ndarray], np.ndarray],
    options: Options,
    seed: int,
) -> Samples:
    """`repeats` and `groups` take some rows, in ascending order, and give a key for each.

    Exact copies share the first kind of key, and examples that depend on each other the second.
    """
    random, counts = np.random.default_rng(seed), np.bincount(codes, minlength=len(classes))
    labels, notes = _common_labels(counts, classes, options.min_examples)
    total = math.comb(len(labels), 2)
    if total <= options.max_pairs:
        pairs = _pairs_at(np.arange(total), len(labels))
    else:
        chosen = np.sort(random.choice(total, options.max_pairs, replace=False))
        pairs = _pairs_at(chosen, len(labels))
        used, places = np.unique(pairs, return_inverse=True)
        labels, pairs = labels[used], places.reshape(-1, 2)
        detail = f"scores are means over {len(pairs)} random pairs of labels, of {total}. "
        notes.append(Note("sampled pairs", detail + "Raise `max_pairs` to measure more"))

    wanted = MAX_SAMPLES * (options.per_label or PER_LABEL)
    order = random.permutation(len(codes))
    candidates = [order[codes[order] == code][: SPARE * wanted] for code in labels]
    pool = np.sort(np.concatenate(candidates))
    numbers = np.zeros(len(codes), int)
    numbers[pool] = groups(pool)
    distinct = pool[np.sort(np.unique(first_seen(repeats(pool)), return_index=True)[1])]
    if copies := len(pool) - len(distinct):
        detail = f"{copies} of the {len(pool)} examples that were looked at are copies of another"
        notes.append(Note("repeats", f"{detail}, and were left out of the samples"))
    members = [distinct[codes[distinct] == code] for code in labels]
    rounds = [_one_of_each_group(members, numbers, wanted, random)]
    count = math.ceil(EXAMPLES / (2 * max(rounds[0].shape[1], 1) * math.sqrt(len(pairs))))
    count = min(max(count, MIN_ROUNDS), MAX_ROUNDS)
    rounds += [_one_of_each_group(members, numbers, wanted, random) for _ in range(count - 1)]

    available, needed = min(own.shape[1] for own in rounds), options.per_label or MIN_EXAMPLES
    if available < needed:
        own_groups = [len(np.unique(numbers[own])) for own in members]
        rarest = int(labels[np.argmin(own_groups)])
        raise InputError(
            _too_few(classes[rarest], counts[rarest], min(own_groups), available, needed, options)
        )
    # A tiny task gets fewer samples, before it gets samples of under five examples a label.
    size = min(PER_LABEL, max(available // ENOUGH_SAMPLES, min(5, available // 3)))
    size = options.per_label or size
    count = min(available // size, MAX_SAMPLES)
    if count == 1:
        detail = f"one sample gives no interval. Lower `per_label` to {available // 2} or less"
        notes.append(Note("no intervals", detail))
    if not options.per_label and 4 * size < min(PER_LABEL, np.median(counts[labels]) / 6):
        rarest = int(labels[counts[labels].argmin()])
        detail = (
            f"a sample has only {size} examples of each label, so the scores are low and noisy. "
            f"The rarest label, {classes[rarest]!r}, has {counts[rarest]}, and a group gives one "
            "example at most. `min_examples` leaves rare labels out"
        )
        notes.append(Note("small samples", detail))
    rows = [own[:, : count * size].reshape(-1, count, size) for own in rounds]
    drawn = np.stack(rows, axis=1)
    return Samples(drawn, labels, pairs, numbers[drawn], notes)


def _pairs_at(positions: np.ndarray, count: int) -> np.ndarray:
    """The pairs at these positions in the order of `np.triu_indices`, without listing them all."""
    starts = np.r_[0, np.arange(count - 1, 0, -1).cumsum()]
    first = np.searchsorted(starts, positions, side="right") - 1
    return np.column_stack([first, first + 1 + positions - starts[first]])


def _common_labels(
    counts: np.ndarray, classes: Sequence, least: int | None
) -> tuple[np.ndarray, list[Note]]:
    kept, rare = np.flatnonzero(counts >= (least or 0)), np.flatnonzero(counts < (least or 0))
    if len(kept) < 2:
        raise InputError(
            f"Fewer than two labels have {least} examples. Lower `min_examples` to "
            f"{np.sort(counts)[-2]} or less."
        )
    listed = ", ".join(repr(classes[code]) for code in rare.tolist())
    detail = f"left out {len(rare)} label(s) with fewer than {least} examples: {listed}"
    return kept, [Note("rare labels", detail)] if len(rare) else []


def _one_of_each_group(
    members: list[np.ndarray], groups: np.ndarray, wanted: int, random: np.random.Generator
) -> np.ndarray:
    """(labels, examples): as many rows of each label as can be had, all from different groups."""
    members = list(map(random.permutation, members))
    members = [own[np.sort(np.unique(groups[own], return_index=True)[1])] for own in members]

    def take(count: int) -> np.ndarray | None:
        """The rarer labels choose their groups first."""
        is_used, rows = np.zeros(groups.max() + 1, bool), np.empty((len(members), count), int)
        for label in np.argsort(list(map(len, members)), kind="stable"):
            free = members[label][~is_used[groups[members[label]]]]
            if len(free) < count:
                return None
            rows[label], is_used[groups[free[:count]]] = free[:count], True
        return rows

    counts = range(min(wanted, *map(len, members)), -1, -1)
    rows = take(counts[bisect_left(counts, True, key=lambda count: take(count) is not None)])
    assert rows is not None
    return rows


def _too_few(
    label: object, count: int, independent: int, available: int, needed: int, options: Options
) -> str:
    if independent >= needed:
        return (
            f"Separability needs {needed} examples of each label, all from different groups, and "
            f"the groups allow only {available}. Give more groups or fewer labels. If the examples "
            "of a group do not depend on each other, leave the groups out."
        )
    usable = "" if independent == count else f", {independent} without copies or shared groups"
    if options.per_label:
        return (
            f"`per_label` is {needed}, and the label {label!r} has {count} example(s){usable}. "
            "Lower `per_label`, or leave rare labels out with `min_examples`."
        )
    return (
        f"The label {label!r} has {count} example(s){usable}, and separability needs {needed}. "
        f"Give it more, or leave rare labels out with `min_examples`, such as {max(count + 1, 30)}."
    )
