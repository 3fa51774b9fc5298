"""The how-to pages run as they are written, and print what they quote."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from metaprobe.data.spec import TaskSpec
from metaprobe.data.tasks import read_task
from tests.studies import blocks

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.fixture
def run_python(capsys):
    """Run a page's Python blocks, check their output against its `text` blocks, and give the names.

    Decimals may differ by `tolerance`, since processors round differently.
    """

    def words(text):
        return [float(word) if re.fullmatch(r"-?\d+\.\d+", word) else word for word in text.split()]

    def run(page, tolerance):
        capsys.readouterr()
        exec("\n".join(blocks(page, "python")), names := {})
        printed, quoted = capsys.readouterr().out, "".join(blocks(page, "text"))
        assert words(printed) == pytest.approx(words(quoted), abs=tolerance), printed
        return names

    return run


def shell(commands):
    done = subprocess.run(["bash", "-ec", commands], capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-4000:]


def test_comparing_two_models(data, run_python):
    page = "docs/how-to/compare-models.md"
    dataset = read_task("sst2-unseen", TaskSpec(), corpora=data, seed=0)
    pd.DataFrame({"text": dataset.texts, "label": dataset.labels})[:240].to_csv("reviews.csv")
    changes = run_python(page, tolerance=0.02)["changes"].set_index("layer")
    assert changes.index[changes.different].tolist() == [3, 4, 5, 6]
    assert changes.low[[5, 6]].min() > changes.high[[1, 2, 3, 4]].max()
    assert Path("layers.pdf").read_bytes().startswith(b"%PDF")
    assert len(blocks(page, "python")[0].replace("\n\n", "\n").splitlines()) < 10


def test_probing_a_chat_model_and_steering_along_its_direction(data, run_python):
    for name in ("cities.csv", "neg_cities.csv"):
        shutil.copy(data / "truth" / name, name)
    names = run_python("docs/how-to/chat-model.md", tolerance=0.03)
    assert names["probed"].verdicts.verdict.tolist() == ["yes", "inverted"]
    assert set(names["negated"].city).isdisjoint(names["data"].city)
    assert Path("probes.pdf").read_bytes().startswith(b"%PDF")

    exec("\n".join(blocks("docs/probes.md", "python")), names)  # which continues that page
    direction = names["direction"]
    assert direction.project(names["steered"]) - names["distances"] == pytest.approx(direction.gap)


def test_finding_wrong_labels(run_python):
    page = "docs/how-to/wrong-labels.md"
    shell(*blocks(page, "sh"))
    run_python(page, tolerance=0.02)
    right = pd.read_csv("data/requests.tsv", sep="\t").label
    ranked = pd.read_csv("to-review.csv", index_col="row")
    top = ranked[:2]
    assert len(ranked) == len(right)
    assert (top.label != right[top.index]).all() and (top.suggested == right[top.index]).all()


def test_labelling_new_text(run_python):
    page = "docs/how-to/new-text.md"
    init, run, predict = blocks(page, "sh")
    shell(init)
    Path("config.yaml").write_text(*blocks(page, "yaml"))
    shell(run)
    Path("new.txt").write_text(*blocks(page, "txt"))
    shell(predict)
    found, written = run_python(page, tolerance=0.02)["found"], pd.read_table("labelled.tsv")
    assert found.predicted[:2].tolist() == ["account", "fault"]
    assert found.unfamiliar.tolist() == [False, False, False, True]
    pd.testing.assert_frame_equal(written[found.columns], found, check_dtype=False, atol=1e-3)
