"""Studies that the first release ran: only the results that it got wrong are made again."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import yaml

from metaprobe import embed, load_results
from tests.release import FOLDER, surface
from tests.studies import Folder

LIGHT = {
    "list_results",
    "evaluate",
    "fit_soft_geometry",
    "test_low_data",
    "probe_controls",
    "find_directions",
    "fit_domain_baselines",
    "view_margins",
    "write_report",
    "all",
}


def stored_study(folder, name):
    return Folder(folder, yaml.safe_load((folder / f"{name}.yaml").read_text()))


def jobs(output):
    """Each planned job that has wildcards, as its rule and their values."""
    found = re.findall(
        r"^(?:local)?rule (\w+):(?:\n .*)*?\n +wildcards: (.*)", output, re.MULTILINE
    )
    return {(rule, "/".join(re.findall(r"=([^,]+)", wildcards))) for rule, wildcards in found}


def test_a_sound_study_keeps_its_embeddings_clusters_ensembles_and_features(released):
    rules = {job.split()[0] for job in stored_study(released, "sound").planned()}
    assert {rule for rule in rules if not rule.startswith("tabulate")} == LIGHT


@pytest.mark.slow
def test_an_upgraded_study_has_all_it_had_and_the_same_geometry_and_accuracy(released):
    study = stored_study(released, "sound")
    before = load_results(study.results)
    study.run()
    promised, found = json.loads((FOLDER / "format-1.json").read_text()), surface.of_study(study)
    for kind in found:
        missing = set(promised[kind]) - set(found[kind])
        assert not [name for name in missing if not name.startswith("logs/")]  # none was stored
    after = load_results(study.results)
    after = {**after, "low_data": after["low_data"].query("method != 'soft'")}
    after["low_data"] = after["low_data"].reset_index(drop=True)
    for name in ("geometry", "accuracy", "transfer", "ensemble", "weights", "low_data"):
        pd.testing.assert_frame_equal(after[name].iloc[:, : before[name].shape[1]], before[name])
    assert not study.planned()


def test_only_the_wrong_results_of_a_faulty_study_are_planned(released):
    output = stored_study(released, "faulty").run("--dry-run", "clusters", "features", "baselines")
    wrong = {"plain/compiled/2", "plain/sentences/2", "prompts/small/2"}
    assert jobs(output) == {
        *((rule, setting) for rule in ("embed", "pick_layer", "cluster") for setting in wrong),
        ("read_task", "prompts"),
        ("fit_baselines", "repeats/vectors/0"),
    }
    for reason in ("left weights of compiled out", "pooling of sentences", "misread prompts.jsonl"):
        assert reason in output


@pytest.mark.slow
def test_a_faulty_study_is_corrected(released):
    study = stored_study(released, "faulty")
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
    assert kinds.count("constant layer") == kinds.count("label may mean unlabelled") == 1
    assert not study.planned()
