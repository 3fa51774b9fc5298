"""Finding the vectors, or the texts, that are near copies of each other.

Near copies are a few points that lie far closer to each other than to any other point. Mere
closeness is not enough, because that would chain all the sentences of a template into one set.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array, vstack
from scipy.sparse.csgraph import connected_components

from metaprobe.data.ready import fingerprint
from metaprobe.foundation.arrays import first_seen

GAP = 2  # the nearest other point is at least this many times as far away as the copies are
BY_LUCK = 1e-4  # how often evenly spread points may show a gap. Few dimensions need a wider one
MAX_COPIES = 100  # besides exact ones
WIDTH = 128  # distances are measured in a random projection with this many dimensions
BLOCK = 4096  # points that are compared with each other. More are first divided into such blocks


class OfVectors:
    """The copies among some `rows` of `vectors`, which are an array or `ReadyVectors`.

    No dimension counts for more than the median one, or the few huge dimensions of a model such as
    GPT-2 would decide everything.

    Attributes
    ----------
    sets : a number for each of the rows, which equal and nearly equal ones share.
    """

    def __init__(self, vectors: Any, rows: np.ndarray) -> None:
        self._vectors = vectors
        sample = np.asarray(vectors[rows[:: math.ceil(len(rows) / BLOCK)]], np.float64)
        self._centre, spread = sample.mean(axis=0), sample.std(axis=0)
        typical = np.median(spread[spread > 0]) if spread.any() else 1
        self._projection = _projection(len(spread)) / np.maximum(spread, typical)[:, None]
        self._points, self._keys = self._read(rows)
        self.sets = _sets(self._points, first_seen(self._keys))

    def with_others(self, rows: np.ndarray) -> np.ndarray:
        """The sets of its own rows followed by these. Its own are not compared again."""
        if not len(rows):
            return self.sets
        points, keys = self._read(rows)
        return _sets(np.vstack([self._points, points]), first_seen(self._keys + keys), self.sets)

    def _read(self, rows: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """The rows' projections, and a key that equal rows share."""
        keys: list[str] = []
        points = np.empty((len(rows), self._projection.shape[1]), np.float32)
        for start in range(0, len(rows), BLOCK):
            block = np.asarray(self._vectors[rows[start : start + BLOCK]])
            keys += map(fingerprint, block + 0.0)  # so that -0 equals 0
            points[start : start + BLOCK] = (block - self._centre) @ self._projection
        return points, keys


class OfTexts:
    """The same for texts, by the TF-IDF of their words."""

    def __init__(self, texts: Sequence[str] | np.ndarray) -> None:
        self._counts, self._vocabulary = _word_counts(texts)
        self.sets = _sets_by_words(self._counts)

    def with_others(self, texts: Sequence[str] | np.ndarray) -> np.ndarray:
        if not len(texts):
            return self.sets
        counts, vocabulary = _word_counts(texts)
        columns = {word: column for column, word in enumerate(self._vocabulary)}
        moved = np.array([columns.setdefault(word, len(columns)) for word in vocabulary])
        blocks = [
            csr_array((block.data, places, block.indptr), (block.shape[0], len(columns)))
            for block, places in (
                (self._counts, self._counts.indices),
                (counts, moved[counts.indices]),
            )
        ]
        return _sets_by_words(vstack(blocks, "csr").sorted_indices(), self.sets)


def of_vectors(vectors: Any) -> np.ndarray:
    """A number for each row, which equal and nearly equal rows share."""
    return OfVectors(vectors, np.arange(vectors.shape[0])).sets


def _word_counts(texts: Sequence[str] | np.ndarray) -> tuple[Any, np.ndarray]:
    """A sparse (texts, words), and those words."""
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(token_pattern=r"\w+|[^\w\s]", dtype=np.float32)
    return counter.fit_transform(texts), counter.get_feature_names_out()


def _sets_by_words(counts: Any, known: np.ndarray | None = None) -> np.ndarray:
    from sklearn.feature_extraction.text import TfidfTransformer

    words = TfidfTransformer().fit_transform(counts)
    points = (words @ _projection(words.shape[1])).astype(np.float32)
    return _sets(points, first_seen(map(fingerprint, points)), known)


def joined(*keys: np.ndarray) -> np.ndarray:
    """A number for each row, which the rows that are linked through any of the keys share."""
    n = len(keys[0])
    firsts = [np.unique(key, return_index=True, return_inverse=True)[1:] for key in keys]
    partners = np.concatenate([first[inverse] for first, inverse in firsts])
    return _components(np.tile(np.arange(n), len(keys)), partners, n)


def _sets(points: np.ndarray, exact: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
    """`exact` numbers the distinct points, in order of first appearance.

    `known` has the sets of the first points among themselves. Only the others' are then sought.
    """
    firsts, settled = np.unique(exact, return_index=True)[1], 0 if known is None else len(known)
    points, links = points[firsts], [np.empty((2, 0), int)]
    for attempt in range(1 if len(points) <= BLOCK else 2):  # a cut may pass between two copies
        for rows in _blocks(points, np.arange(len(points)), np.random.default_rng(attempt)):
            links.append(rows[_links(points[rows], firsts[rows] >= settled)])
    starts, ends = np.hstack(links)
    sets = _components(starts, ends, len(points))[exact]
    return sets if known is None else joined(sets, np.r_[known, settled : len(sets)])


def _blocks(
    points: np.ndarray, rows: np.ndarray, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Halve the rows along random directions, which keeps close points together."""
    if len(rows) <= BLOCK:
        yield rows
        return
    along = points[rows] @ random.standard_normal(points.shape[1], np.float32)
    for half in np.array_split(rows[np.argsort(along, kind="stable")], 2):
        yield from _blocks(points, half, random)


def _links(points: np.ndarray, is_asked: np.ndarray) -> np.ndarray:
    """(2, links): the pairs of points that each count the other among their copies.

    Only the points that `is_asked` marks are looked at, and then those that they count.
    """
    n, most = len(points), min(MAX_COPIES, len(points) // 2)
    if most < 2:
        return np.empty((2, 0), int)
    centred = points - points.mean(axis=0, dtype=np.float64)
    lengths = np.square(centred).sum(axis=1)
    usual = 2 * np.median(lengths)  # between two points. All the distances here are squared
    close = usual / GAP**2
    # In d dimensions, k even points leave a gap of this ratio with a chance of ratio ** (-k d).
    lucky = BY_LUCK ** (-1 / (np.arange(1, most + 1) * min(points.shape[1], 10)))
    is_copy = np.zeros((n, n), bool)

    def mark_copies_of(rows: np.ndarray) -> None:
        distances = (-2 * centred[rows]) @ centred.T + lengths
        distances += lengths[rows, None] + 1e-12 * lengths.mean()
        distances[np.arange(len(rows)), rows] = np.inf
        has_close = distances.min(axis=1) < close
        rows, distances = rows[has_close], distances[has_close]
        nearest = np.sort(np.partition(distances, most, axis=1)[:, : most + 1], axis=1)
        inner, outer = nearest[:, :-1], nearest[:, 1:]
        is_gap = (outer > np.maximum(GAP, lucky) ** 2 * inner) & (inner < close)
        is_copy[rows] = distances <= np.where(is_gap, inner, -np.inf).max(axis=1, keepdims=True)

    for rows in np.array_split(np.flatnonzero(is_asked), n // 256 + 1):
        mark_copies_of(rows)
    for rows in np.array_split(np.flatnonzero(is_copy.any(axis=0) & ~is_asked), n // 256 + 1):
        mark_copies_of(rows)
    starts, ends = np.nonzero(is_copy)
    return np.array([starts, ends])[:, is_copy[ends, starts]]


def _projection(width: int) -> np.ndarray:
    if width <= WIDTH:
        return np.eye(width)
    return np.random.default_rng(0).standard_normal((width, WIDTH), np.float32)


def _components(starts: np.ndarray, ends: np.ndarray, n: int) -> np.ndarray:
    graph = coo_array((np.ones(len(starts), bool), (starts, ends)), shape=(n, n))
    return first_seen(connected_components(graph, directed=False)[1].tolist())
