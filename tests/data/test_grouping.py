"""Joining groups, equal texts and near copies, and holding whole groups out."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from metaprobe.data import near_copies
from metaprobe.data.dataset import Dataset
from metaprobe.data.grouping import alike_vectors, group_examples
from metaprobe.data.in_memory import read_texts
from metaprobe.data.splits import hold_out


def of_vectors(X, y, **columns):
    keys = map(np.ndarray.tobytes, X)
    dataset = Dataset.from_columns("vector", [""] * len(y), labels=y, fingerprints=keys, **columns)
    return group_examples(dataset, [alike_vectors(dataset, X)])


def of_texts(texts, y, groups=None):
    return group_examples(replace(read_texts(texts), labels=np.array(y, object), groups=groups))


@pytest.mark.parametrize(("noise", "width"), [(0, 3), (0.01, 16), (0.01, 768), (0.3, 128)])
def test_copies_are_found_exactly(random, noise, width):
    source = np.repeat(np.arange(100), random.integers(1, 9, size=100))
    X = random.normal(size=(100, width))[source] + noise * random.normal(size=(len(source), width))
    assert near_copies.of_vectors(X).tolist() == source.tolist()
    X[:, 0] = 1000 * random.normal(size=100)[source] + 50  # a huge dimension, as GPT-2 has
    assert near_copies.of_vectors(X).tolist() == source.tolist()


def test_copies_are_found_among_more_points_than_are_compared_at_once(random, monkeypatch):
    monkeypatch.setattr(near_copies, "BLOCK", 256)
    source = random.permutation(np.repeat(np.arange(1000), 2))
    X = random.normal(size=(1000, 64))[source] + 0.01 * random.normal(size=(2000, 64))
    sets = near_copies.of_vectors(X)
    assert len(set(zip(sets, source, strict=True))) == len(set(sets)) < 1010


@pytest.mark.parametrize("width", [1, 2, 5, 30, 500])
def test_independent_points_are_left_alone(random, width):
    assert len(set(near_copies.of_vectors(random.normal(size=(1000, width))))) >= 995


@pytest.mark.parametrize("spread", [0, 0.01])
@pytest.mark.parametrize("counts", [(30, 30), (20,) * 10, (400, 300, 10)])
def test_a_labels_own_tight_cluster_is_no_set_of_copies(random, counts, spread):
    y = np.repeat(np.arange(len(counts)), counts)
    X = random.normal(size=(len(counts), 50))[y] + spread * random.normal(size=(len(y), 50))
    dataset = replace(read_texts([f"t{row}" for row in range(len(y))]), labels=y)
    assert len(set(group_examples(dataset, [alike_vectors(dataset, X)]).groups)) == len(y)


def test_minimal_pairs_stay_together_and_apart_from_other_pairs(random):
    pairs, y = np.arange(400) // 2, np.arange(400) % 2
    found = of_vectors(random.normal(size=(200, 64))[pairs] + 0.05 * y[:, None], y)
    assert found.groups.tolist() == pairs.tolist()
    assert not found.seen_in(y == 0)[y == 1].any()  # a twin does not give the label away


def test_a_template_does_not_become_one_group(random):
    fillers = list(product(range(20), range(15), range(2)))
    nouns, places, y = np.transpose(fillers)
    texts = [
        f"Today the n{n}{'s' * plural} near the old p{p} by the door" for n, p, plural in fillers
    ]
    assert np.bincount(of_texts(texts, y).groups).max() <= 4
    assert of_texts(texts, y, nouns).groups.tolist() == nouns.tolist()
    X = random.normal(size=(15, 64))[places] + 0.05 * random.normal(size=(600, 64))
    found = of_vectors(X, y, groups=nouns)
    assert found.groups.tolist() == nouns.tolist() and not found.seen_in(nouns < 9)[nouns > 8].any()


def test_reworded_texts_are_joined(random):
    sources = [[f"w{word}" for word in random.integers(3000, size=14)] for _ in range(80)]
    texts = [" ".join([*words[:k], "new", *words[k + 1 :]]) for words in sources for k in range(3)]
    source = np.arange(240) // 3
    assert of_texts(texts, random.integers(2, size=80)[source]).groups.tolist() == source.tolist()


def test_a_text_that_every_speaker_says_does_not_join_them_but_counts_as_seen():
    speakers = np.arange(200) // 5
    texts = ["Yes" if row % 5 == 0 else f"t{row}" for row in range(200)]
    texts[199] = "T1"
    found = of_texts(texts, np.arange(200) % 2, speakers)
    assert len(set(found.groups)) == 39 and found.groups[199] == found.groups[0]
    assert found.seen_in(slice(100))[100:].sum() == 21


@pytest.mark.parametrize("seed", range(5))
def test_held_out_groups_have_each_labels_share(seed):
    groups = np.repeat(np.arange(30), 10)
    labels = np.where(groups < 5, "rare", np.where(groups == 5, "alone", "common"))
    dataset = Dataset.from_columns("vector", groups, labels=labels)
    split = hold_out(dataset, groups, 0.2, np.random.default_rng(seed))
    assert not set(split.origins[split.train]) & set(split.origins[split.test])
    held = list(split.labels[split.test])
    assert [held.count(label) for label in ("alone", "rare", "common")] == [0, 10, 50]


@pytest.mark.parametrize("block", [4096, 128])
def test_a_further_sets_copies_are_found_without_comparing_training_again(
    random, monkeypatch, block
):
    monkeypatch.setattr(near_copies, "BLOCK", block)
    source = np.r_[np.arange(300), np.arange(20), np.arange(10, 40), 300:330, 300:310]
    X = random.normal(size=(330, 24))[source] + 0.01 * random.normal(size=(len(source), 24))
    known, links, asked = near_copies.OfVectors(X, np.arange(320)), near_copies._links, []
    monkeypatch.setattr(
        near_copies, "_links", lambda points, mask: asked.append(mask.sum()) or links(points, mask)
    )
    assert known.with_others(np.arange(320, len(X))).tolist() == source.tolist()
    assert sum(asked) <= 2 * (len(X) - 320)


def test_words_that_training_lacks_still_tell_further_texts_apart(random):
    def text(start):
        return " ".join(f"w{word}" for word in start + random.permutation(300)[:25])

    training, new = [text(0) for _ in range(60)], [text(1000) for _ in range(20)]
    further = [training[3] + " too", *new, new[0] + " w5"]
    sets = near_copies.OfTexts(training).with_others(further)
    assert sets.tolist() == [*range(60), 3, *range(60, 80), 60]
