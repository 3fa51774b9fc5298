"""What each release made public still works, and what it stored still opens."""

import json
import runpy

import numpy as np
import pytest

import metaprobe
from metaprobe import geometric_features
from metaprobe.foundation import artefacts
from tests.release import FOLDER, surface
from tests.release.write_0_2_0 import predictions

PROMISED = json.loads((FOLDER / "format-1.json").read_text())
PROMISED_LATER = json.loads((FOLDER / "0.2.0.json").read_text())


@pytest.mark.parametrize("promised", [PROMISED, PROMISED_LATER], ids=["0.1.0", "0.2.0"])
def test_every_public_name_argument_config_key_and_choice_remains(promised):
    assert not set(promised["signatures"]) - set(surface.signatures())
    assert not set(promised["config"]) - set(surface.config_keys())


@pytest.mark.parametrize(
    ("fixture", "program", "promised"),
    [("released", "0_1_0", PROMISED), ("released_text", "0_2_0", PROMISED_LATER)],
    ids=["0.1.0", "0.2.0"],
)
def test_a_program_that_uses_every_public_name_runs(
    fixture, program, promised, request, monkeypatch
):
    monkeypatch.chdir(request.getfixturevalue(fixture))
    names = runpy.run_path(str(FOLDER / f"program_{program}.py"))
    assert {name for name in promised["signatures"] if name.isidentifier()} <= set(names)


def test_a_stored_study_of_text_gives_its_tables_and_predictions(released_text):
    tables = metaprobe.load_results(released_text / "results/text")
    columns = [f"{name}: {column}" for name, table in tables.items() for column in table]
    assert sorted(columns) == sorted(PROMISED_LATER["columns"])
    found, stored = (
        predictions(released_text / "results/text"),
        np.load(released_text / "predictions.npz"),
    )
    assert list(found) == list(stored) and len(found) == 5
    for method, shares in found.items():
        np.testing.assert_allclose(shares, stored[method], atol=1e-3)


def test_stored_soft_weights_give_the_answers_that_they_gave(released_text):
    answers = np.load(released_text / "answers.npz")
    found = metaprobe.MetaProbe.load(released_text / "soft.safetensors")
    np.testing.assert_allclose(found.predict_proba(answers["queries"]), answers["soft"], atol=1e-6)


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


@pytest.mark.parametrize("fixture", ["released", "released_text"])
def test_every_stored_file_opens_and_matches_its_checksum(fixture, request):
    released = request.getfixturevalue(fixture)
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
    assert surface.without_renamed(missing) == TURNED_OFF


TURNED_OFF = {
    "ambiguity/embeddings/small+random/mean-1.json",
    "ambiguity/embeddings/small+random/mean-1.npy",
    "ambiguity/embeddings/small+random/mean-2.json",
    "ambiguity/embeddings/small+random/mean-2.npy",
    "ambiguity/embeddings/small+random/.snakemake_timestamp",
    "ambiguity/probes/small+random/mean.safetensors",
    "benchmarks/embed_domains/small+random.tsv",
    "benchmarks/probe_domains/small+random/mean.tsv",
    "logs/embed_domains/small+random.log",
    "logs/probe_domains/small+random/mean.log",
    "ambiguity_scores: random_model",
    "controls: code_kilobits",
    "controls: compression",
}
