"""Finding the vectors, or the texts, that are near copies of each other.

Near copies are a few points that lie far closer to each other than to any other point. Mere
closeness is not enough, because that would chain all the sentences of a template into one set.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from metaprobe.data.ready import fingerprint
from metaprobe.foundation.arrays import first_seen

GAP = 2  # the nearest other point is at least this many times as far away as the copies are
BY_LUCK = 1e-4  # how often evenly spread points may show a gap. Few dimensions need a wider one
MAX_COPIES = 100  # besides exact ones
WIDTH = 128  # distances are measured in a random projection with this many dimensions
BLOCK = 4096  # points that are compared with each other. More are first divided into such blocks


def of_vectors(vectors: Any) -> np.ndarray:
    """A number for each row, which equal and nearly equal rows share.

    `vectors` is an array, a memory map or `ReadyVectors`. No dimension counts for more than the
    median one, or the few huge dimensions of a model such as GPT-2 would decide everything.
    """
    n, width = vectors.shape
    blocks = np.split(np.arange(n), range(BLOCK, n, BLOCK))
    sample = np.asarray(vectors[np.arange(0, n, len(blocks))], np.float64)
    centre, spread = sample.mean(axis=0), sample.std(axis=0)
    typical = np.median(spread[spread > 0]) if spread.any() else 1
    projection = _projection(width) / np.maximum(spread, typical)[:, None]
    keys: list[str] = []
    points = np.empty((n, projection.shape[1]), np.float32)
    for rows in blocks:
        block = np.asarray(vectors[rows])
        keys += map(fingerprint, block + 0.0)  # so that -0 equals 0
        points[rows] = (block - centre) @ projection
    return _sets(points, first_seen(keys))


def of_texts(texts: Sequence[str] | np.ndarray) -> np.ndarray:
    """The same for texts, by the TF-IDF of their words."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    words = TfidfVectorizer(token_pattern=r"\w+|[^\w\s]", dtype=np.float32).fit_transform(texts)
    points = (words @ _projection(words.shape[1])).astype(np.float32)
    return _sets(points, first_seen(map(fingerprint, points)))


def joined(*keys: np.ndarray) -> np.ndarray:
    """A number for each row, which the rows that are linked through any of the keys share."""
    n = len(keys[0])
    firsts = [np.unique(key, return_index=True, return_inverse=True)[1:] for key in keys]
    partners = np.concatenate([first[inverse] for first, inverse in firsts])
    return _components(np.tile(np.arange(n), len(keys)), partners, n)


def _sets(points: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """`exact` numbers the distinct points, in order of first appearance."""
    points = points[np.unique(exact, return_index=True)[1]]
    links = [np.empty((2, 0), int)]
    for attempt in range(1 if len(points) <= BLOCK else 2):  # a cut may pass between two copies
        for rows in _blocks(points, np.arange(len(points)), np.random.default_rng(attempt)):
            links.append(rows[_links(points[rows])])
    starts, ends = np.hstack(links)
    return _components(starts, ends, len(points))[exact]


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


def _links(points: np.ndarray) -> np.ndarray:
    """(2, links): the pairs of points that each count the other among their copies."""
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
    for rows in np.array_split(np.arange(n), n // 256 + 1):
        distances = (-2 * centred[rows]) @ centred.T + lengths
        distances += lengths[rows, None] + 1e-12 * lengths.mean()
        distances[np.arange(len(rows)), rows] = np.inf
        has_close = distances.min(axis=1) < close
        rows, distances = rows[has_close], distances[has_close]
        nearest = np.sort(np.partition(distances, most, axis=1)[:, : most + 1], axis=1)
        inner, outer = nearest[:, :-1], nearest[:, 1:]
        is_gap = (outer > np.maximum(GAP, lucky) ** 2 * inner) & (inner < close)
        is_copy[rows] = distances <= np.where(is_gap, inner, -np.inf).max(axis=1, keepdims=True)
    starts, ends = np.nonzero(is_copy)
    return np.array([starts, ends])[:, is_copy[ends, starts]]


def _projection(width: int) -> np.ndarray:
    if width <= WIDTH:
        return np.eye(width)
    return np.random.default_rng(0).standard_normal((width, WIDTH), np.float32)


def _components(starts: np.ndarray, ends: np.ndarray, n: int) -> np.ndarray:
    graph = coo_array((np.ones(len(starts), bool), (starts, ends)), shape=(n, n))
    return first_seen(connected_components(graph, directed=False)[1].tolist())
