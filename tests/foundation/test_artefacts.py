from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from metaprobe import InputError
from metaprobe.foundation import artefacts
from metaprobe.foundation.artefacts import Stamp


def save_matrix(path, content, stamp):
    with artefacts.writing_matrix(path, content.shape, stamp) as matrix:
        matrix[:] = content


KINDS = {
    "a.safetensors": (artefacts.save_arrays, artefacts.load_arrays, {"x": np.arange(99.0)}),
    "a.parquet": (artefacts.save_table, artefacts.load_table, pd.DataFrame({"x": ["NA", "01"]})),
    "a.json": (artefacts.save_record, artefacts.load_record, {"x": 1234}),
    "a.npy": (save_matrix, artefacts.load_matrix, np.ones((9, 9), np.float32)),
}


@pytest.mark.parametrize("name", KINDS)
def test_artefacts_are_checked_when_read(tmp_path, name):
    (save, load, content), path = KINDS[name], tmp_path / name
    stamp = Stamp("thing", {"seed": 3})
    save(path, content, stamp)
    loaded, found = load(path, "thing")
    column = slice(None) if name == "a.npy" else "x"
    assert np.array_equal(loaded[column], content[column])
    assert (found.parameters, found.format) == ({"seed": 3}, 1)
    with pytest.raises(InputError, match=f"{name} holds thing, not other"):
        load(path, "other")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=f"{name} is truncated"):
        load(path, "thing")
    save(path, content, replace(stamp, format=3))
    with pytest.raises(InputError, match="Upgrade metaprobe"):
        load(path, "thing")


@pytest.mark.parametrize("name", ["a.safetensors", "a.npy"])
def test_one_changed_bit_is_caught(tmp_path, name):
    (save, load, content), path = KINDS[name], tmp_path / name
    save(path, content, Stamp("thing"))
    path.write_bytes(path.read_bytes()[:-1] + bytes([path.read_bytes()[-1] ^ 1]))
    with pytest.raises(InputError, match="checksum"):
        load(path, "thing")


def test_artefacts_of_different_ancestry_are_named():
    vectors = Stamp("vectors", digest="new")
    assert artefacts.lineage({"v": vectors, "c": Stamp("clusters", lineage={"vectors": "new"})})
    with pytest.raises(InputError, match=r"v and c do not belong together.*different vectors"):
        artefacts.lineage({"v": vectors, "c": Stamp("clusters", lineage={"vectors": "old"})})


def test_a_failed_write_keeps_the_old_file(tmp_path):
    artefacts.write_text(tmp_path / "a", "old")
    with pytest.raises(OSError, match="full"), artefacts.atomic(tmp_path / "a") as scratch:
        scratch.write_text("half")
        raise OSError("full")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
