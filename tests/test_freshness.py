"""Reruns follow the content of files, and not their dates."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import metaprobe
from metaprobe import load_results
from tests.studies import Folder
from tests.tiny import blobs, save_sentence_model, save_tiny_model

LONG_AGO = (1e9, 1e9)
READY = {
    "study": "ready",
    "tasks": {"mine": {"train": "mine.npz"}},
    "settings": [{"tasks": ["mine"], "analyses": ["geometry"]}],
}


@pytest.fixture
def study(finished, tmp_path):
    return finished.copy_to(tmp_path)


def save_vectors(path, seed):
    """Over 8 MB, so that neither Snakemake nor we simply hash it each time. The size is fixed."""
    X, y = blobs(0, n=30, spread=12)
    order = np.random.default_rng(seed).permutation(len(y))
    np.savez(path, X=X[order], y=y[order], ballast=np.zeros(2**20 + 1))


def test_a_data_file_with_an_older_date_is_read_again(study):
    path = study.path / "my data.csv"
    path.write_text(path.read_text().replace("number 1", "nimble 1"))
    os.utime(path, LONG_AGO)
    planned = study.planned()
    assert {"read_task own", "embed own", "evaluate own"} <= planned
    assert not planned & {"read_task ready", "fetch_model"}


def test_weights_with_an_older_date_are_used(study):
    for path in save_tiny_model(study.path / "model", seed=1).iterdir():
        os.utime(path, LONG_AGO)
    planned = study.planned()
    assert {"fetch_model", "embed own", "embed_domains"} <= planned
    assert "read_task own" not in planned


@pytest.mark.slow
def test_a_large_file_is_judged_by_its_content(tmp_path):
    study, path = Folder(tmp_path, READY), tmp_path / "mine.npz"
    save_vectors(path, 0)
    study.run("geometry")
    path.touch()
    assert not study.planned("geometry")

    before = path.stat()
    save_vectors(path, 1)  # in place: the same inode and size, and now the same date
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    output = study.run("--forcerun", "ready_vectors", "--", "embeddings")
    assert "because the content of mine.npz has changed" in output
    with pytest.warns(UserWarning, match="older than the results .* geometry"):
        load_results(study.results)
    study.run("geometry")
    assert load_results(study.results)["geometry"].nearest_hull_accuracy.item() == 100


def test_an_unchanged_large_file_is_read_once(tmp_path, monkeypatch):
    from metaprobe import artefacts, digests

    read = []

    def counting(path):
        read.append(path)
        return artefacts.file_digest(path)

    monkeypatch.setattr(digests, "file_digest", counting)
    save_vectors(path := str(tmp_path / "mine.npz"), 0)
    assert digests.file_digests([path], tmp_path) == digests.file_digests([path], tmp_path)
    assert read == [path]


@pytest.mark.slow
def test_a_sentence_models_dense_layer_is_watched_too(tmp_path):
    config = READY | {"tasks": {"mine": {"train": "my data.csv"}}, "models": {"m": {"source": "m"}}}
    config["settings"] = [{"tasks": ["mine"], "models": ["m"], "layers": [1, 2]}]
    study = Folder(tmp_path, config).fill()
    save_sentence_model(tmp_path / "m")
    study.run("embeddings")
    widths = [np.load(study.results / f"settings/mine/m/{n}/vectors.npy").shape[1] for n in (1, 2)]
    assert widths == [32, 8] and not study.planned("embeddings")
    pooling = tmp_path / "m/1_Pooling/config.json"
    pooling.write_text(pooling.read_text().replace('"mean"', '"max"'))
    os.utime(pooling, LONG_AGO)
    assert "embed mine" in study.planned("embeddings")


def test_results_that_the_config_dropped_are_gone_but_their_work_is_kept(study):
    del study.config["low_data"], study.config["ambiguity"]
    study.config["settings"] = [{"tasks": ["ready"]}]
    (study.results / "tables/notes.tsv").write_text("mine")
    study.run("geometry")
    found = load_results(study.results)
    assert not {"controls", "low_data", "transfer", "explanations/own/small/2"} & set(found)
    assert {"geometry", "accuracy", "explanations/ready/vectors/0"} <= set(found)
    assert not list(study.results.glob("tables/controls.*"))
    assert (study.results / "tables/notes.tsv").exists()
    assert (study.results / "settings/own/small/1/controls.parquet").exists()


def test_a_reinstalled_package_plans_nothing(study, tmp_path_factory):
    root, fresh = Path(metaprobe.__file__).parents[2], tmp_path_factory.mktemp("reinstalled")
    for name in ("rules", "workflow", "envs", "profiles"):
        shutil.copytree(root / name, fresh / name)
    shutil.copy(root / "Snakefile", fresh)
    for path in fresh.rglob("*"):
        os.utime(path, (time.time() + 60,) * 2)
    command = [sys.executable, "-m", "snakemake", "--snakefile", fresh / "Snakefile", "--dry-run"]
    output = subprocess.run(
        [*command, "--configfile", "config.yaml"], cwd=study.path, capture_output=True, text=True
    )
    assert "Nothing to be done" in output.stdout + output.stderr
