"""What the first release made public still works, and what it stored still opens."""

import json
import runpy

import numpy as np
import pytest

import metaprobe
from metaprobe import artefacts, geometric_features
from tests.release import FOLDER, surface

PROMISED = json.loads((FOLDER / "format-1.json").read_text())


def test_every_public_name_and_argument_remains():
    assert not set(PROMISED["signatures"]) - set(surface.signatures())


def test_every_config_key_and_choice_remains():
    assert not set(PROMISED["config"]) - set(surface.config_keys())


def test_a_program_that_uses_every_public_name_runs(released, monkeypatch):
    monkeypatch.chdir(released)
    names = runpy.run_path(str(FOLDER / "program.py"))
    assert {name for name in PROMISED["signatures"] if name.isidentifier()} <= set(names)


@pytest.mark.parametrize("name", ["DirectProbe", "ClassifierEnsemble", "MetaProbe"])
def test_a_stored_estimator_gives_the_answers_that_it_gave(released, name):
    answers = np.load(released / "answers.npz")
    estimator = getattr(metaprobe, name).load(released / f"{name}.safetensors")
    answer = estimator.transform if name == "DirectProbe" else estimator.predict_proba
    np.testing.assert_allclose(answer(answers["queries"]), answers[name], atol=1e-7)
    assert estimator.classes_.tolist() == ["a", "b", "c"]


def test_a_stored_probe_has_all_its_attributes(released):
    answers = np.load(released / "answers.npz")
    probe = metaprobe.DirectProbe.load(released / "DirectProbe.safetensors")
    for name in ("cluster_ids", "cluster_distances", "conflicts"):
        np.testing.assert_allclose(getattr(probe, f"{name}_"), answers[name], atol=1e-7)
    found = geometric_features(probe, answers["queries"], 3).values
    np.testing.assert_allclose(found, answers["features"], atol=1e-6)


def test_every_stored_file_opens_and_matches_its_checksum(released):
    loaders = {
        ".safetensors": artefacts.load_arrays,
        ".parquet": artefacts.load_table,
        ".json": artefacts.load_record,
        ".npy": artefacts.load_matrix,
    }
    kinds = set()
    for path in (released / "results").rglob("*"):
        if path.suffix in loaders and (
            path.suffix == ".npy" or not path.with_suffix(".npy").exists()
        ):
            stamp = artefacts.read_stamp(
                path.with_suffix(".json") if path.suffix == ".npy" else path
            )
            kinds.add(loaders[path.suffix](path, stamp.kind)[1].kind)
    assert kinds >= {"examples", "vectors", "clusters", "members", "votes", "features", "weights"}


def test_a_new_study_has_every_rule_target_path_and_column(finished):
    """`finished` differs from the stored study in the options that it turns off, and no more."""
    found = surface.of_study(finished)
    for kind in ("rules", "targets"):
        assert not set(PROMISED[kind]) - set(found[kind])
    missing = {*PROMISED["paths"], *PROMISED["columns"]} - {*found["paths"], *found["columns"]}
    assert not {name for name in missing if not any(word in name for word in TURNED_OFF)}


TURNED_OFF = ("random", "code_kilobits", "compression")
