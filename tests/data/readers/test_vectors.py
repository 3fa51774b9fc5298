"""Ready vectors, with their layers, labels, groups and splits."""

import json
import sys

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import save_file

from metaprobe import InputError
from metaprobe.data.readers.vectors import last_layer
from metaprobe.data.spec import TaskSpec
from metaprobe.data.tasks import read_task
from metaprobe.foundation.schema import parse

ROWS = pd.DataFrame(
    {
        "part": ["TR", "train", "tr", "Train", "dev", "te"],
        "label": [0, 1, 0, 1, 0, 1],
        "text": ["Rain, then sun.", '"Halt" he says', "Geese; ducks", "One", "Two b", "Three"],
    }
)
LAYERS = np.arange(6 * 3 * 4, dtype=np.float32).reshape(6, 3, 4)
LABELS = list("ababab")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "labels.txt").write_text("\n".join(LABELS))


def read(train, **keys):
    spec = parse(TaskSpec, {"train": train, "test_fraction": 0, **keys})
    return read_task("own", spec, corpora=None, seed=0)


@pytest.mark.parametrize("sign", ["long", "padded", "masked"])
def test_a_token_axis_is_not_taken_for_layers(sign, random):
    X = random.normal(size=(20, 128 if sign == "long" else 16, 4))
    X[:9, 10:] *= sign != "padded"
    mask = {"attention_mask": np.ones((20, 16))} if sign == "masked" else {}
    np.savez("a.npz", X=X, y=np.arange(20) % 2, **mask)
    with pytest.raises(InputError, match=r"axis 1 seems to count tokens.*`layer_axis: 1`"):
        read("a.npz")
    assert read("a.npz", layer_axis=1).vectors.depth == X.shape[1] - 1


def save_neurox(name, sentences=(4, 2)):
    with h5py.File(name, "w") as file:
        parts = np.split(LAYERS, np.cumsum(sentences)[:-1])
        for number, part in enumerate(parts):
            file[str(9 + number)] = part.transpose(1, 0, 2)  # as text, "10" sorts before "9"
        index = {f"sentence {number}": str(9 + number) for number in range(len(parts))}
        file["sentence_to_index"] = [json.dumps(index)]


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.npy", lambda name: np.save(name, LAYERS)),
        ("a.npy", lambda name: np.save(name, LAYERS.transpose(1, 0, 2).astype(np.float16))),
        ("a.npz", lambda name: np.savez_compressed(name, X=LAYERS)),
        ("a.safetensors", lambda name: save_file({"acts": torch.tensor(LAYERS).bfloat16()}, name)),
        ("a.pt", lambda name: torch.save(torch.tensor(LAYERS, requires_grad=True), name)),
        ("a.pt", lambda name: torch.save({"X": torch.tensor(LAYERS), "model": "m"}, name)),
        ("a.hdf5", save_neurox),
    ],
)
def test_vectors_with_a_layer_axis(name, save):
    save(name)
    dataset = read(name, train_labels="labels.txt", test_fraction=0.3)
    assert last_layer(TaskSpec(train=name, train_labels="labels.txt")) == 2
    rows = [int(origin.split()[-1]) - 1 for origin in dataset.origins]
    assert list(dataset.labels) == [LABELS[row] for row in rows] and len(dataset.rows("test"))
    for layer in range(3):
        assert np.array_equal(dataset.vectors.copy(layer, np.empty((6, 4))), LAYERS[rows, layer])


def test_neurox_has_a_line_of_tags_for_each_sentence_and_keeps_sentences_whole(tmp_path):
    save_neurox("a.hdf5")
    (tmp_path / "tags.txt").write_text("a b a b\na b\n")
    dataset = read("a.hdf5", train_labels="tags.txt")
    assert list(dataset.labels) == LABELS and dataset.group_ids().tolist() == [0, 0, 0, 0, 1, 1]
    (tmp_path / "tags.txt").write_text("a b a\nb a b\n")
    with pytest.raises(InputError, match=r"line 1 has 3 tag\(s\), and its sentence has 4"):
        read("a.hdf5", train_labels="tags.txt")


def test_an_axis_that_could_be_either_must_be_named():
    square = np.arange(6 * 6 * 2.0).reshape(6, 6, 2)
    np.save("a.npy", square)
    with pytest.raises(InputError, match="Set `layer_axis`"):
        read("a.npy", train_labels="labels.txt")
    for axis, expected in ((0, square[5]), (1, square[:, 5])):
        assert np.array_equal(
            read("a.npy", train_labels="labels.txt", layer_axis=axis).vectors, expected
        )


def test_vectors_stay_on_disk_and_a_bad_value_names_its_layer():
    np.save("a.npy", np.where(LAYERS == 17, np.nan, LAYERS))
    vectors = read("a.npy", train_labels="labels.txt").vectors
    assert isinstance(vectors.files[0].matrix(0), np.memmap)
    with pytest.raises(InputError, match=r"a.npy, layer 1, row 2: a value is NaN"):
        vectors.copy(1, np.empty((6, 4)))


def test_labels_groups_and_splits_beside_the_vectors():
    arrays = {"y": np.arange(6)[:, None] % 2, "who": list("ppqqrr"), "part": ROWS.part.to_list()}
    np.savez("a.npz", X=LAYERS[:, 0], **arrays)
    dataset = read("a.npz", columns={"group": "who", "split": "part"})
    assert list(dataset.labels) == list("010110") and list(dataset.groups) == list("ppqqrr")
    assert np.array_equal(dataset.vectors, LAYERS[[0, 1, 2, 3, 5, 4], 0])


def test_a_torch_file_runs_no_code():
    class Leaves:
        def __reduce__(self):
            return sys.exit, (1,)

    torch.save({"X": Leaves()}, "a.pt")
    with pytest.raises(InputError, match="objects besides tensors"):
        read("a.pt", train_labels="labels.txt")
