"""Laying token sequences out as a tree, so that each shared beginning appears once.

Sorted sequences are a depth-first walk of their prefix tree, or trie. The walk is cut into *rows*
of tokens. All that a row needs of the earlier ones is the *path* from the root to its first token.
A long walk is divided into *lanes*, whose rows make a batch.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import compress, pairwise
from operator import ne
from typing import NamedTuple

import numpy as np

Ids = tuple[int, ...]


class Branch(NamedTuple):
    """A sequence, and how many of its first tokens the sequence before it in the walk has too."""

    number: int
    ids: Ids
    shared: int

    @property
    def own_tokens(self) -> int:
        return len(self.ids) - self.shared


class Row(NamedTuple):
    """The next tokens of a lane. Its *keys* are the places of the path, followed by its own.

    Attributes
    ----------
    positions : each token's position in its own sequence.
    visible : (tokens, keys): whether each key is the token itself or one of its ancestors.
    ended : the sequences that end in this row, each with the keys of its tokens.
    path : the keys of the path that the lane's next row needs.
    """

    ids: list[int]
    positions: list[int]
    visible: np.ndarray
    ended: list[tuple[Branch, list[int]]]
    path: list[int]


def common_length(one: Sequence, other: Sequence) -> int:
    """How many first tokens, or characters, two sequences have in common."""
    differences = compress(range(len(one)), map(ne, one, other))
    return next(differences, min(len(one), len(other)))


def walk(sequences: Iterable[tuple[int, Ids]]) -> list[Branch]:
    """The numbered sequences, in the order of a depth-first walk."""
    ordered = [(-1, ()), *sorted(sequences, key=lambda numbered: numbered[1])]
    return [
        Branch(number, ids, common_length(before, ids))
        for (_, before), (number, ids) in pairwise(ordered)
    ]


class Lane:
    """A stretch of the walk. It computes the beginning of its first sequence for itself."""

    def __init__(self, branches: Sequence[Branch]) -> None:
        self.waiting, self.path_length = deque(branches), 0

    def next_row(self, past: int, room: int) -> Row:
        """At most `room` tokens. Their keys begin at `past`, to which the path is padded."""
        ids: list[int] = []
        positions: list[int] = []
        visible, ended = np.zeros((room, past + room), bool), []
        path = list(range(self.path_length))
        while self.waiting:
            branch, start = self.waiting[0], len(ids)
            ids += branch.ids[len(path) : len(path) + room - start]
            count, keys = len(ids) - start, slice(past + start, past + len(ids))
            positions += range(len(path), len(path) + count)
            visible[start : len(ids), path] = True
            visible[start : len(ids), keys] = np.tri(count, dtype=bool)
            path = path + list(range(keys.start, keys.stop))
            if len(path) < len(branch.ids):
                break
            ended.append((self.waiting.popleft(), path))
            path = path[: self.waiting[0].shared if self.waiting else 0]
        self.path_length = len(path)
        return Row(ids, positions, visible[: len(ids), : past + len(ids)], ended, path)


def in_lanes(branches: Sequence[Branch], count: int) -> list[Lane]:
    """At most `count` lanes, with about as many tokens in each."""
    done = np.cumsum([branch.own_tokens for branch in branches])
    cuts = np.searchsorted(done, done[-1] * np.arange(1, count) / count)
    edges = sorted({0, *cuts.tolist(), len(branches)})
    return [Lane(branches[start:end]) for start, end in pairwise(edges)]


def in_shards(texts: Sequence[str], count: int) -> list[np.ndarray]:
    """The rows of `count` shards with about as many characters each. Some may be empty.

    They are stretches of the sorted texts, so texts that begin alike are together. Each cut may
    move by a quarter of a shard, to where the two neighbours have the shortest common beginning.
    """
    order = sorted(range(len(texts)), key=texts.__getitem__)
    starts = np.cumsum([0, *(len(texts[row]) for row in order)])[1:-1]  # of all but the first
    shared = np.array([common_length(texts[a], texts[b]) for a, b in pairwise(order)])
    size, cuts = sum(map(len, texts)) / count, []
    for ideal in size * np.arange(1, count) if len(starts) else ():
        distances = np.abs(starts - ideal)
        near = np.flatnonzero(distances <= max(size / 4, distances.min()))
        cuts.append(1 + near[np.lexsort((distances[near], shared[near]))[0]])
    shards = np.split(np.array(order), sorted(cuts))
    return [*map(np.sort, shards), *[np.empty(0, int)] * (count - len(shards))]
