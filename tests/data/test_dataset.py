"""`Dataset` holds any of its columns, and invents none."""

import numpy as np

from metaprobe.data.dataset import Dataset
from metaprobe.data.example import Example, Sentence
from metaprobe.data.readers.vectors import vector_dataset
from metaprobe.data.ready import VectorFile
from metaprobe.data.splits import hold_out
from metaprobe.foundation.artefacts import Stamp


def stored(dataset, folder):
    dataset.save(folder / "a.parquet", Stamp("examples"))
    return Dataset.load(folder / "a.parquet")[0]


def pairs(count):
    numbers = list(map(str, range(count)))
    columns = {"texts": numbers, "text_pairs": numbers[::-1], "labels": "ab" * (count // 2)}
    groups = [f"city {number // 4}" for number in range(count)]
    return Dataset.from_columns("sentence", numbers, groups=groups, **columns)


def test_pairs_groups_and_named_splits_are_selected_and_stored(tmp_path):
    chosen = pairs(6).select(train=np.array([5, 0]), negated=np.array([2]), test=np.array([3, 4]))
    dataset = stored(chosen, tmp_path)
    assert list(dataset.splits) == ["train", "train", "negated", "test", "test"]
    assert list(dataset.texts + dataset.text_pairs) == ["05", "50", "23", "32", "41"]
    assert dataset.group_ids().tolist() == [0, 1, 0, 0, 1]
    assert dataset.codes[dataset.test].tolist() == [1, 0] and dataset.rows("negated") == [2]


def test_no_group_is_on_both_sides_of_a_split(random):
    dataset = hold_out(pairs(100), pairs(100).group_ids(), 0.2, random)
    train, test = (set(dataset.groups[side]) for side in (dataset.train, dataset.test))
    assert (len(train), len(test)) == (20, 5) and not train & test


def test_unlabelled_text_has_no_labels(tmp_path):
    example = Example(Sentence.from_text("a big cat"), ((1, 3),), None, "here")
    dataset = stored(Dataset.from_examples("span", [example]), tmp_path)
    assert dataset.labels is None and not dataset.classes
    assert dataset.target_spans == [((2, 9),)]


def test_ready_vectors_have_no_text_and_equal_ones_are_a_group(tmp_path):
    vectors = np.eye(2)[[0, 1, 0]]
    file = VectorFile("f.npz", lambda _: vectors, 3, 0, vectors.shape[1])
    dataset = stored(vector_dataset(file, ["a", "b", "b"], ["x", "y", "z"]), tmp_path)
    assert dataset.texts is None and dataset.words is None
    assert dataset.row_names[2] == "f.npz row 3"
    assert dataset.group_ids(vectors).tolist() == [0, 1, 0]
