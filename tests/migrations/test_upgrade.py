"""Studies that earlier releases ran: only the results that may be wrong are made again."""

import json
import os
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import yaml

from metaprobe import InputError, embed, load_results, load_setting
from metaprobe.foundation.artefacts import add_to_stamp, load_record, read_stamp, save_record
from metaprobe.freshness.steps import STAMPED, origins
from tests.release import FOLDER, surface
from tests.release.write_0_2_0 import NEW_TEXTS, predictions
from tests.studies import Folder

LIGHT = {
    "list_results",
    "train_metaprobe",
    "transfer_paper",
    "transfer_robust",
    "evaluate",
    "fit_soft_geometry",
    "fit_baselines",
    "test_low_data",
    "fit_text_controls",
    "probe_controls",
    "find_directions",
    "fit_domain_baselines",
    "probe_domains",
    "view_margins",
    "write_report",
    "all",
}


def stored_study(folder, name):
    return Folder(folder, yaml.safe_load((folder / f"{name}.yaml").read_text()))


def faulty_study(folder):
    """Its task `repeats` has the labels -1, 0 and 1."""
    study = stored_study(folder, "faulty")
    study.config["tasks"]["repeats"]["ignore_labels"] = []
    return study


def jobs(output):
    """Each planned job that has wildcards, as its rule and their values."""
    found = re.findall(
        r"^(?:local)?rule (\w+):(?:\n .*)*?\n +wildcards: (.*)", output, re.MULTILINE
    )
    return {(rule, "/".join(re.findall(r"=([^,]+)", wildcards))) for rule, wildcards in found}


@pytest.mark.slow
def test_a_sound_study_keeps_all_but_what_pooled_one_window_of_a_long_text(released):
    study = stored_study(released, "sound")
    planned = beyond_tables(study.planned())
    assert {job.split()[0] for job in planned if job.endswith(" ready")} <= LIGHT
    assert {job for job in planned if job.startswith(("embed", "read_"))} == {"embed own"}
    assert "pooled one window of a long text" in study.run("--dry-run", "embeddings")


@pytest.mark.slow
def test_an_upgraded_study_has_all_it_had_and_the_same_geometry_and_accuracy(released):
    study = stored_study(released, "sound")
    before = load_results(study.results)
    study.run()
    promised, found = json.loads((FOLDER / "format-1.json").read_text()), surface.of_study(study)
    for kind in found:
        missing = surface.without_renamed(set(promised[kind]) - set(found[kind]))
        assert not [name for name in missing if not name.startswith("logs/")]  # none was stored
    after = load_results(study.results)
    for name in ("geometry", "accuracy", "ensemble"):  # the other task has been embedded again
        old, new = (tables[name].query("task == 'ready'") for tables in (before, after))
        assert len(old)
        pd.testing.assert_frame_equal(new[old.columns], old)
    assert not study.planned()


@pytest.mark.slow
def test_only_the_wrong_results_of_a_faulty_study_are_planned(released):
    output = stored_study(released, "faulty").run("--dry-run", "clusters", "features", "baselines")
    wrong = {"plain/compiled/2", "plain/sentences/2", "prompts/small/2"}
    assert {job for job in jobs(output) if not job[1].startswith("repeats/")} == {
        *((rule, setting) for rule in ("embed", "pick_layer", "cluster") for setting in wrong),
        ("cluster", "plain/small/0"),  # all its vectors are equal, so it has ties between labels
        ("read_task", "prompts"),
        ("read_task", "repeats"),
    }
    for reason in ("vectors than compiled", "vectors than sentences", "misread prompts.jsonl"):
        assert reason in output
    assert "took a placeholder in repeats.npz for a class" in output


@pytest.mark.slow
def test_a_faulty_study_is_corrected(released):
    study = faulty_study(released)
    assert load_results(study.results)["geometry"].nearest_hull_accuracy.iloc[-2] < 70
    study.run()
    for model, source in (("compiled", "model"), ("sentences", "sentences")):
        texts = pd.read_parquet(study.results / "tasks/plain/examples.parquet").text
        stored = np.load(study.results / f"settings/plain/{model}/2/vectors.npy")
        np.testing.assert_allclose(stored, embed(texts, str(released / source)), atol=1e-5)
    tables = load_results(study.results)
    # Of the 49 examples, only the one labelled -1 among twenty equal vectors cannot be right.
    repeats = tables["geometry"].set_index("task").loc["repeats"]
    assert repeats.nearest_hull_accuracy == pytest.approx(100 * 48 / 49)
    for method in ("given", "nearest_hull", "nearest_neighbour"):
        assert tables["accuracy"][method].item() == pytest.approx(100 * 48 / 49)
    kinds = tables["warnings"].kind.tolist()
    assert kinds.count("constant layer") == 1
    assert not study.planned()


def beyond_tables(planned):
    return {job for job in planned if not job.startswith(("tabulate", "write_report", "all"))}


@pytest.mark.slow
def test_a_copy_of_a_study_of_text_keeps_all_but_its_probes_scores_and_tables(released_text):
    shutil.rmtree(released_text / ".snakemake")
    for number, path in enumerate(sorted(released_text.rglob("*"))):
        os.utime(path, (1e9 + number, 1e9 + number))
    rules = {job.split()[0] for job in beyond_tables(stored_study(released_text, "text").planned())}
    others = {"measure_separability", "score_hulls", "find_suspects", "audit_margins"}
    assert rules <= {*LIGHT, *others}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("section", "change", "first"),
    [
        ("ensemble", {"epochs": 21}, {"train_ensemble pets", "train_ensemble tags"}),
        ("models", {"small": {"source": "model"}}, {"embed pets", "embed tags"}),
    ],
)
def test_an_earlier_releases_stamps_are_compared_with_the_config(
    released_text, section, change, first
):
    shutil.rmtree(released_text / ".snakemake")
    study = stored_study(released_text, "text")
    study.config[section] |= change
    planned = study.planned()
    assert first | {"vote pets", "transfer_paper"} <= planned and "read_task pets" not in planned


@pytest.mark.slow
def test_vectors_that_an_earlier_release_split_otherwise_are_never_used(released):
    """It gave them the examples' digest, whatever the seed that it had read them with."""
    path = released / "results/sound/settings/ready/vectors/0/vectors.json"
    stamp = json.loads(path.read_text())
    stamp["parameters"]["seed"] = 1
    path.write_text(json.dumps(stamp))
    with pytest.raises(InputError, match="belongs to another split"):
        load_setting(released / "results/sound", "ready")
    assert "ready_vectors ready" in stored_study(released, "sound").planned()


def test_an_earlier_releases_leftovers_are_not_predicted_with(released_text):
    settings = released_text / "results/text/settings"
    shutil.copytree(settings / "tags", settings / "renamed")
    shutil.copytree(settings / "tags/small/2", settings / "tags/small/3")
    assert load_setting(settings.parent, "tags", layer="last").layer == 2
    with pytest.raises(InputError, match="has fitted nothing on renamed"):
        load_setting(settings.parent, "renamed")


@pytest.mark.slow
def test_an_upgraded_study_of_text_is_the_same_and_can_grow(released_text):
    study = stored_study(released_text, "text")
    before, stored = load_results(study.results), np.load(released_text / "predictions.npz")
    study.run()
    after = load_results(study.results)
    for name in ("geometry", "accuracy", "ensemble", "suspects", "datasets"):
        same = after[name][before[name].columns.drop("seconds", errors="ignore")]
        pd.testing.assert_frame_equal(same, before[name][same.columns])
    assert not study.planned()
    promised, found = json.loads((FOLDER / "0.2.0.json").read_text()), surface.of_study(study)
    for kind in found:
        missing = surface.without_renamed(set(promised[kind]) - set(found[kind]))
        assert not [name for name in missing if not name.startswith(("logs/", ".cache/"))]
    for method, shares in predictions(study.results).items():
        if method != "linear":  # it has been trained again, with a calibration
            np.testing.assert_allclose(shares, stored[method], atol=1e-3)

    study.config["settings"].append({**study.config["settings"][2], "layers": 1})
    study.run("clusters")
    old, new = (read_stamp(study.results / f"settings/tags/small/{n}/vectors.json") for n in (2, 1))
    assert old.version == "0.2.0" and new.lineage == old.lineage


def stamps_of(results):
    paths = (path for path in results.glob("settings/**/*") if path.suffix in STAMPED)
    return {path: read_stamp(path) for path in paths}


@pytest.mark.slow
def test_the_upgrade_completes_each_stamp_once_and_changes_no_content(released_text):
    study = stored_study(released_text, "text")
    before, planned = stamps_of(study.results), study.planned()
    assert stamps_of(study.results) == before  # a dry run writes none
    assert "Nothing to be done" in study.run("clusters")
    after = stamps_of(study.results)
    assert {path: replace(stamp, info={}) for path, stamp in after.items()} == {
        path: replace(stamp, info={}) for path, stamp in before.items()
    }
    upgraded = {stamp.kind for stamp in after.values() if origins(stamp)}
    assert upgraded >= {"vectors", "clusters", "members", "votes", "features"}
    assert "controls" not in upgraded and study.planned() == planned
    found, stored = (
        load_setting(study.results, "pets").predict(NEW_TEXTS, method="ensemble"),
        np.load(released_text / "predictions.npz"),
    )
    np.testing.assert_allclose(found.filter(like="p:"), stored["ensemble"], atol=1e-3)


@pytest.mark.slow
def test_vectors_that_cannot_be_verified_are_made_again(released_text):
    record = released_text / "results/text/models/small.json"
    content, stamp = load_record(record, "model")
    save_record(record, content | {"local": {"source": "gone"}}, stamp)
    output = stored_study(released_text, "text").run("--dry-run", "embeddings")
    assert "cannot be verified" in output and "rule embed:" in output


@pytest.mark.slow
def test_a_file_whose_encoding_was_guessed_is_read_again(released_text):
    notes = [["warning", "pets.csv is not UTF-8, and was read as windows-1252."]]
    add_to_stamp(released_text / "results/text/tasks/pets/examples.parquet", notes=notes)
    planned = stored_study(released_text, "text").planned()
    assert {"read_task pets", "embed pets"} <= planned and "read_task tags" not in planned
