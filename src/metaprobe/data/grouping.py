"""Which examples depend on each other: named groups, equal texts, and copies, joined into one."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from metaprobe.data import near_copies
from metaprobe.data.dataset import Dataset
from metaprobe.data.ready import fingerprint
from metaprobe.foundation.arrays import first_seen

MAX_SHARE = 0.2  # of the examples that joining may put in one group
MIN_AGREEMENT = 0.1  # the correlation above which alike examples give away each other's targets
MINIMAL_SET = 4  # alike examples are always joined if they are this few, as a minimal pair is
# So are more, while the examples fill this many such sets: then a fifth has six for an interval.
ENOUGH_SETS = 30
_NO_TEXTS = np.empty(0, object)


class Grouping(NamedTuple):
    """Each array has a number for each example, which the examples that belong together share.

    Attributes
    ----------
    groups : for every split and resampling.
    keys : each way in which an example can give away another: its group, its text, its copies.
    """

    groups: np.ndarray
    keys: list[np.ndarray]

    def seen_in(self, rows: np.ndarray | slice) -> np.ndarray:
        """Whether each example has a group, a text or a copy among these rows."""
        return np.any([np.isin(key, key[rows]) for key in self.keys], axis=0)


def group_examples(
    dataset: Dataset, alike: Sequence[np.ndarray] = (), alike_texts: np.ndarray | None = None
) -> Grouping:
    """`alike` has the result of `alike_vectors` for each model, if there are vectors.

    `alike_texts` is that of `AlikeTexts`, if it is known already.
    """
    inputs = first_seen(dataset.inputs()) if dataset.texts is None else _same_texts(dataset)
    named = [] if dataset.groups is None else [first_seen(dataset.groups)]
    keys = [*named, inputs]
    # Minimal pairs are sought in the texts if there are any, so that no model changes the split.
    of_inputs = [] if dataset.near_copies is None else [first_seen(dataset.near_copies)]
    if dataset.unit == "sentence":
        of_inputs = [AlikeTexts(dataset.shown).sets() if alike_texts is None else alike_texts]
    elif dataset.texts is None:
        of_inputs, alike = [*of_inputs, *alike], ()
    small = max(MINIMAL_SET, len(dataset) // ENOUGH_SETS)
    of_inputs, alike = (
        [_without_clusters(sets, dataset) for sets in each] for each in (of_inputs, alike)
    )
    pairs = [_dissolve_except(sets, np.bincount(sets) <= small) for sets in of_inputs]
    keys += [_copies_among(sets, dataset) for sets in (*of_inputs, *alike)]
    return Grouping(join_keys([*keys, *pairs]), keys)


class AlikeTexts:
    """Finds the near copies among some texts once, and then those that further texts have."""

    def __init__(self, texts: np.ndarray) -> None:
        self._has_text = texts.astype(bool)
        self._copies = near_copies.OfTexts(texts[self._has_text])

    def sets(self, further: np.ndarray = _NO_TEXTS) -> np.ndarray:
        """A number for each of its own and the further texts. A missing text stands alone."""
        has_text = np.r_[self._has_text, further.astype(bool)]
        sets = np.arange(len(has_text)) + len(has_text)
        sets[has_text] = self._copies.with_others(further[further.astype(bool)])
        return first_seen(sets.tolist())


def copies_in(dataset: Dataset, vectors: np.ndarray) -> np.ndarray:
    """A number for each example, which the near copies share that give away each other's target."""
    return _copies_among(_without_clusters(alike_vectors(dataset, vectors), dataset), dataset)


def alike_vectors(dataset: Dataset, vectors: np.ndarray) -> np.ndarray:
    """A number for each example, which those with equal or nearly equal vectors share.

    A word that recurs in other sentences is no copy of itself, however alike its vectors are.
    """
    if dataset.unit in ("sentence", "vector"):
        return near_copies.of_vectors(vectors)
    sets = first_seen(map(fingerprint, vectors))
    words, rows = np.full(len(dataset), "", object), np.flatnonzero(dataset.shown.astype(bool))
    words[rows] = dataset.select(train=rows).target_texts
    return _dissolve_except(sets, _kinds_in_each(sets, first_seen(map(str.casefold, words))) > 1)


def _copies_among(sets: np.ndarray, dataset: Dataset) -> np.ndarray:
    """The sets of alike examples, if they give away any column of the target. If not, none.

    They do if the correlation between two examples of a set exceeds MIN_AGREEMENT:

        correlation = mean over examples of (t(i) × the mean t of the others in its set) / var(t)

    where t is a column less its mean. For classes, the labels' columns are pooled, which gives
    Cohen's kappa. A template's sets have mixed labels, and so a correlation near 0.
    """
    sizes = np.bincount(sets)
    if not (rows := np.flatnonzero(sizes[sets] > 1)).size:
        return sets
    if dataset.target == "classes":
        labels = first_seen(dataset.columns["labels"])
        with_same_label = _cell_sizes(sets, labels)[rows]
        agreement = np.mean((with_same_label - 1) / (sizes[sets[rows]] - 1))
        chance = np.square(np.bincount(labels) / len(labels)).sum()
        gives_away = agreement - chance > MIN_AGREEMENT * (1 - chance)
    else:
        targets = dataset.target_columns - dataset.target_columns.mean(axis=0)
        sums = np.zeros((len(sizes), targets.shape[1]))
        np.add.at(sums, sets, targets)
        others = (sums[sets[rows]] - targets[rows]) / (sizes[sets[rows], None] - 1)
        covariances = (targets[rows] * others).mean(axis=0)
        gives_away = (covariances > MIN_AGREEMENT * targets.var(axis=0)).any()
    return sets if gives_away else np.arange(len(sets))


def _without_clusters(sets: np.ndarray, dataset: Dataset) -> np.ndarray:
    """A set that holds over half of a class is that class's own cluster, and no set of copies.

    That is so unless most of the alike examples are in other sets.
    """
    if dataset.target != "classes":
        return sets
    labels, sizes = first_seen(dataset.columns["labels"]), np.bincount(sets)
    is_cluster = np.bincount(sets, _cell_sizes(sets, labels) > np.bincount(labels)[labels] / 2) > 0
    are_mostly_clusters = (
        sizes[(sizes > 1) & is_cluster].sum() > sizes[(sizes > 1) & ~is_cluster].sum()
    )
    return _dissolve_except(sets, ~is_cluster) if are_mostly_clusters else sets


def _cell_sizes(sets: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each example, how many in its set have its label, itself included."""
    keys = sets * (labels.max() + 1) + labels
    _, cells, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return sizes[cells]


def join_keys(keys: Iterable[np.ndarray]) -> np.ndarray:
    """The first key's groups, joined by each later key as far as no group becomes huge.

    If every speaker says "yes", that text would join them all. So the sets that span the most
    groups are passed over first.
    """
    groups, *others = keys
    limit = max(MAX_SHARE * len(groups), 2 * np.bincount(groups).max())
    for key in others:
        spans = _kinds_in_each(key, groups)
        for most in (np.inf, 4, 2) if spans.max() > 1 else ():
            candidate = near_copies.joined(groups, _dissolve_except(key, spans <= most))
            if np.bincount(candidate).max() <= limit:
                groups = candidate
                break
    return groups


def _same_texts(dataset: Dataset) -> np.ndarray:
    """Case and spacing aside. An example with no text stands alone."""
    texts = first_seen(dataset.shown)
    distinct = dataset.shown[np.unique(texts, return_index=True)[1]]
    plain = first_seen(text and " ".join(text.casefold().split()) for text in distinct)
    return _dissolve_except(plain[texts], np.bincount(plain, list(map(bool, distinct))) > 0)


def _kinds_in_each(sets: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """The number of different kinds in each set."""
    count = kinds.max() + 1
    return np.bincount(np.unique(sets * count + kinds) // count)


def _dissolve_except(sets: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    """The same sets, except that each example of one that is not kept stands alone."""
    return first_seen(np.where(is_kept[sets], sets, -1 - np.arange(len(sets))).tolist())
