"""Reruns, `load_results` and `predict` follow the stamps, and not dates or leftover files."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import metaprobe
from metaprobe import InputError, MetaProbe, load_results, load_setting
from metaprobe.pipeline.stages.provenance import stage_costs
from tests.studies import SPINE, Folder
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


@pytest.mark.slow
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
    with pytest.raises(InputError, match=r"No table of .* is current"):
        load_results(study.results)
    study.run("geometry")
    assert load_results(study.results)["geometry"].nearest_hull_accuracy.item() == 100


def test_an_unchanged_large_file_is_read_once(tmp_path, monkeypatch):
    from metaprobe.foundation import artefacts, digests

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


@pytest.mark.slow
def test_results_that_the_config_dropped_are_gone_but_their_work_is_kept(study):
    del study.config["low_data"], study.config["ambiguity"]
    study.config["settings"] = [{"tasks": ["ready"]}]
    (study.results / "tables/notes.tsv").write_text("mine")
    study.run("geometry")
    with pytest.warns(UserWarning, match="are stale: accuracy"):  # it has a row too many
        found = load_results(study.results, allow_stale=True)
    assert not {"controls", "low_data", "transfer", "explanations/own/small/2"} & set(found)
    assert {"geometry", "accuracy", "explanations/ready/vectors/0"} <= set(found)
    assert not list(study.results.glob("tables/controls.*"))
    assert (study.results / "tables/notes.tsv").exists()
    assert (study.results / "settings/own/small/1/controls.parquet").exists()


@pytest.mark.slow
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


def as_copied(study):
    """Without Snakemake's records, and with each result dated before what it was made from."""
    shutil.rmtree(study.path / ".snakemake")
    for path in study.path.rglob("*"):
        os.utime(path, (2e9 - path.stat().st_mtime / 2,) * 2)
    return study


@pytest.mark.parametrize(
    ("section", "change", "reason"),
    [
        ("tasks", {"test_fraction": 0.3}, "`test_fraction` was the default, and is now 0.3"),
        ("tasks", {"template": "so {text}"}, "`template` was the default, and is now 'so {text}'"),
        ("models", {"sentence_pooling": "mean"}, "`sentence_pooling` was the default"),
    ],
)
def test_a_copy_follows_a_changed_config(study, section, change, reason):
    as_copied(study).config[section]["own" if section == "tasks" else "small"] |= change
    output = study.run("--dry-run")
    assert reason in output and "rule embed:" in output and "rule ready_vectors:" not in output


@pytest.mark.slow
def test_a_new_layer_in_a_copy_gets_the_labels_of_its_own_split(tmp_path):
    X, y = blobs(0, n=30, spread=12)
    np.savez(tmp_path / "mine.npz", X=np.stack([X, X]), y=y)
    study = Folder(tmp_path, READY)
    study.config["settings"][0]["layers"] = 0
    study.run("geometry")
    as_copied(study).config["seed"] = 1
    study.config["settings"][0]["layers"] = "all"
    study.run("geometry")
    assert load_results(study.results)["geometry"].nearest_hull_accuracy.tolist() == [100, 100]


@pytest.mark.slow
def test_a_seed_that_cannot_change_a_split_embeds_nothing(tmp_path):
    study = Folder(tmp_path, SPINE).fill()
    study.config["tasks"]["own"]["test"] = "my data.csv"
    study.run("examples")
    study.config["seed"] = 1
    assert not study.planned("examples")


@pytest.mark.slow
def test_a_browsers_file_in_a_models_folder_reruns_nothing(study):
    (study.path / "model/.DS_Store").write_text("a window's position")
    assert not study.planned()


@pytest.mark.slow
def test_a_browsers_files_among_the_results_are_not_read(study):
    for folder in [path for path in study.results.rglob("*") if path.is_dir()]:
        for name in (".DS_Store", "._0.json", "._0.tsv"):
            (folder / name).write_bytes(b"\0\5\26\7\xff")
    assert not study.planned() and len(stage_costs(study.results / "benchmarks")) > 10


def test_stale_tables_are_left_out_unless_they_are_asked_for(study):
    with (study.path / "my data.csv").open("a") as table:
        table.write("one more,PRP$\n")
    with pytest.warns(UserWarning, match=r"stale: .*geometry.*content of my data.csv has changed"):
        assert {"geometry", "accuracy"}.isdisjoint(current := load_results(study.results))
    assert {"separability", "explanations/ready/vectors/0"} <= set(current)
    with pytest.warns(UserWarning, match="are stale"):
        assert "geometry" in load_results(study.results, allow_stale=True)
    with pytest.raises(InputError, match=r"content of my data.csv has changed. Run the study"):
        load_setting(study.results, "own")


def test_results_can_be_read_far_from_their_data(study, tmp_path):
    shutil.move(study.results, moved := tmp_path / "elsewhere/archive")
    for name in ("settings", "passes", "tasks"):
        shutil.rmtree(moved / name)
    assert {"geometry", "accuracy", "transfer"} <= set(load_results(moved))


@pytest.mark.parametrize("weights", ["soft", pytest.param("universal", marks=pytest.mark.slow)])
@pytest.mark.slow
def test_shipped_weights_fit_on_every_example_and_predict(weights, tmp_path):
    X, y = blobs(0, n=30)
    np.savez(tmp_path / "mine.npz", X=X, y=y)
    study = Folder(tmp_path, READY | {"metaprobe": {"weights": weights}})
    study.config["tasks"]["mine"]["test_fraction"] = 0
    study.config["settings"][0]["analyses"] = ["metaprobe"]
    study.run()
    assert load_results(study.results)["datasets"].train.item() == 90
    queries = blobs(1, n=4)[0]
    found = load_setting(study.results).predict(queries).filter(like="p:")
    expected = MetaProbe(weights=weights).fit(X, y).predict_proba(queries)
    np.testing.assert_allclose(found, expected, atol=2e-3)
