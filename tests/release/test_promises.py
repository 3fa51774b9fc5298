"""What each release made public still works, and what it stored still opens."""

import json

import numpy as np
import pytest

import metaprobe
from metaprobe import geometric_features
from metaprobe.foundation import artefacts
from tests.release import FOLDER, surface, write_0_3_0
from tests.release.breaks import BREAKS, NEW_DEFAULTS, run_program
from tests.release.write_0_2_0 import predictions
from tests.studies import ROOT

# For each release: the fixture with what it stored, its public names, and its program's checksum.
RELEASES = {
    "0_1_0": ("released", "format-1.json", "c76098d7bc081184"),
    "0_2_0": ("released_text", "0.2.0.json", "1a2201a625d51f25"),
    "0_3_0": ("released_sites", "0.3.0.json", "ce09c281789cf1df"),
}
PROMISED = {key: json.loads((FOLDER / name).read_text()) for key, (_, name, _) in RELEASES.items()}


@pytest.mark.parametrize("release", RELEASES)
def test_every_public_name_argument_config_key_and_choice_remains(release):
    promised = {NEW_DEFAULTS.get(old, [old])[0] for old in PROMISED[release]["signatures"]}
    assert not promised - set(surface.signatures())
    assert not set(PROMISED[release]["config"]) - set(surface.config_keys())


@pytest.mark.parametrize("release", RELEASES)
def test_a_program_that_uses_every_public_name_runs(release, request, monkeypatch):
    (fixture, _, checksum), program = RELEASES[release], FOLDER / f"program_{release}.py"
    assert artefacts.file_digest(program).startswith(checksum), "a frozen program was edited"
    monkeypatch.chdir(request.getfixturevalue(fixture))
    names = run_program(program)
    assert {name for name in PROMISED[release]["signatures"] if name.isidentifier()} <= set(names)


@pytest.mark.parametrize("words", [entry[-1] for entry in (BREAKS | NEW_DEFAULTS).values()])
def test_the_changelog_records_each_break(words):
    assert words in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", write_0_3_0.PROBES)
def test_a_saved_linear_probe_gives_the_answers_that_it_gave(released_sites, name):
    answers, model = np.load(released_sites / "answers.npz"), released_sites / "model"
    probe = metaprobe.LinearProbe.load(released_sites / f"{name}.safetensors")
    vectors = probe.embed(write_0_3_0.known.TEXTS, model=model)
    np.testing.assert_allclose(write_0_3_0.answers_of(probe, vectors), answers[name], atol=2e-3)
    assert probe.origin_["layer"] == write_0_3_0.PROBES[name][2]["layer"]
    if name == "classes":
        assert probe.threshold(0.1) == pytest.approx(answers["threshold"])


def test_a_stored_study_of_sites_gives_all_its_tables(released_sites):
    tables = metaprobe.load_results(released_sites / "results/sites")
    columns = {f"{name}: {column}" for name, table in tables.items() for column in table}
    assert set(PROMISED["0_3_0"]["columns"]) <= columns


def test_a_stored_study_of_text_gives_its_tables_and_predictions(released_text):
    tables = metaprobe.load_results(released_text / "results/text")
    columns = [f"{name}: {column}" for name, table in tables.items() for column in table]
    assert set(PROMISED["0_2_0"]["columns"]) <= set(columns)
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
    found, promised = surface.of_study(finished), PROMISED["0_1_0"]
    for kind in ("rules", "targets"):
        assert not set(promised[kind]) - set(found[kind])
    missing = {*promised["paths"], *promised["columns"]} - {*found["paths"], *found["columns"]}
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
