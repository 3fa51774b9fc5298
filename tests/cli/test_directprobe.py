import re

import numpy as np
import pytest

from metaprobe.cli import main

INI = """
[run]
output_path = out/{mode}
[data]
common = my data
label_set_path = ${{common}}/tags.txt
entities_path = ${{common}}/train.txt
embeddings_path = ${{common}}/train.vec
{test}
[clustering]
enable_cuda = True
rate = 0.01
mode = {mode}
probing_cluster_path = out/probing/
"""
TEST = "test_entities_path = ${common}/test.txt\ntest_embeddings_path = ${common}/test.vec"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (data := tmp_path / "my data").mkdir()
    (data / "tags.txt").write_text("B\nA\nunused\n")
    (data / "train.txt").write_text("a\tA\nb c\tA\nd\tB\ne\tA\n")
    (data / "test.txt").write_text("f\tB\ng\tA\n")
    np.savetxt(data / "train.vec", [[0, 0], [1, 0], [3, 0], [7, 0]])
    np.savetxt(data / "test.vec", [[2.5, 0], [4, 0]])

    def run(mode="probing", test=TEST):
        (tmp_path / "config.ini").write_text(INI.format(mode=mode, test=test))
        main(["directprobe", "config.ini"])
        return {path.name: path.read_text() for path in (tmp_path / "out" / mode).iterdir()}

    return run


def test_probing_then_prediction(run):
    files = run()
    assert files["clusters.txt"] == "0\n0\n2\n1\n"
    assert files["dis.txt"] == "(0-A, 2-B): 2.0000\n(1-A, 2-B): 4.0000\n"
    assert files["prediction.txt"].splitlines()[0] == "B\t2-B,0.5000\t0-A,1.5000\t1-A,4.5000"
    assert re.findall(r"INFO: (Acc=.*|Final.*)", files["log.txt"]) == [
        "Final number of clusters: 3",
        "Acc=0.5",
    ]
    again = run("prediction")
    assert "clusters.txt" not in again and again["prediction.txt"] == files["prediction.txt"]
    with pytest.raises(SystemExit, match="is not empty"):
        run()


def test_the_test_split_is_optional(run):
    assert set(run(test="")) == {"clusters.txt", "dis.txt", "log.txt"}


def test_mistakes_are_named_before_anything_is_written(run, tmp_path):
    with pytest.raises(SystemExit, match="nearest is 'probing'"):
        run("probe")
    (tmp_path / "my data/test.txt").write_text("f\tB\ng\tC\n")
    with pytest.raises(SystemExit, match=r"test\.txt, line 2: .*'C'"):
        run()
    assert not (tmp_path / "out").exists()
