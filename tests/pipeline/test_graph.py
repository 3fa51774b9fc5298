import re
import shutil

import numpy as np
import pytest

from metaprobe import MetaProbe, load_results, load_setting
from metaprobe.analyses.registry import ANALYSES
from tests.studies import ROOT, SPINE, Folder
from tests.tiny import save_tiny_model

LAST = {"write_report", "all"}
SCORING = {"tabulate_accuracy", "tabulate_transfer", "tabulate_warnings", *LAST}
TRAINING = {"train_metaprobe own", "train_metaprobe ready", "evaluate own", "evaluate ready"}
TRAINING |= {
    "transfer_paper",
    "test_low_data own",
    "tabulate_weights",
    "tabulate_ensemble",
    "tabulate_low_data",
    *SCORING,
}


def of(task, *rules):
    return {f"{rule} {task}" for rule in rules}


CLUSTERING = ("embed", "pick_layer", "cluster", "view_margins")
ABOUT_EXAMPLES = ("find_directions", "find_suspects", "audit_margins")
FROM_VECTORS = ("cluster", "train_ensemble", "vote", "extract_features", "fit_baselines")
FROM_VECTORS += ("view_margins", "fit_soft_geometry", "train_metaprobe", "evaluate")


@pytest.fixture
def study(finished, tmp_path):
    return finished.copy_to(tmp_path)


def per_task(jobs):
    return {job for job in jobs if " " in job}


def test_the_whole_graph_runs_and_makes_every_table(finished):
    tables = load_results(finished.results)
    families = [family for plan in ANALYSES for family in plan.tables.values()]
    # The tests of prediction, interventions and patching have the studies with these.
    further = {"test_matrix", "test_scores", "interventions", "asked", "patching", "patching_gaps"}
    assert set(tables) | further == {name for family in families for name in family} | {
        "directions/own/small/1",
        "probe_scores/own/small/1",
        "suspects/own/small/1",
        "explanations/own/small/2",
        "explanations/ready/vectors/0",
    }
    assert tables["accuracy"].set_index("task").metaprobe["ready"] > 80
    assert len(tables["members"]) == 2 * 4
    assert "my data.csv, line 62: 80 pieces in 2 windows" in tables["warnings"].detail.str.cat()
    assert np.load(finished.results / "settings/own/small/1/vectors.npy").shape == (61, 32)
    assert [path.name for path in (finished.results / "passes/own/small").iterdir()] == ["1_2"]


def test_every_job_stays_within_the_memory_it_asked_for(finished):
    logs = [path.read_text() for path in (finished.results / "logs").rglob("*.log")]
    peaks = [re.search(r"peak of (\d+) MB of (\d+) MB", log).groups() for log in logs]
    assert len(peaks) > 30 and all(int(peak) <= int(asked) for peak, asked in peaks)


def test_devices_threads_cores_and_limits_rerun_nothing(study):
    assert not study.planned("--cores", "7", "--resources", "gpu=0", "--set-threads", "embed=3")
    study.config["geometry"] = {"max_memory_gb": 64}
    assert not study.planned()


@pytest.mark.slow
def test_a_new_layer_leaves_the_others_alone(study):
    study.config["settings"].append(
        {"tasks": ["own"], "models": ["small"], "layers": 0, "analyses": ["geometry"]}
    )
    assert per_task(study.planned()) == of("own", *CLUSTERING)
    study.run("clusters")
    assert sorted(path.name for path in (study.results / "passes/own/small").iterdir()) == [
        "0",
        "1_2",
    ]
    assert per_task(study.planned()) == {"view_margins own"}


@pytest.mark.slow
def test_a_new_task_or_model_runs_only_its_own_jobs(study):
    shutil.copytree(study.path / "model", study.path / "second")
    study.config["models"]["second"] = {"source": "second"}
    study.config["settings"].append({"tasks": ["digits"]})
    study.config["settings"].append(
        {"tasks": ["own"], "models": ["second"], "analyses": ["geometry"]}
    )
    expected = of("digits", "read_task", "ready_vectors", "sample_points", *FROM_VECTORS)
    assert per_task(study.planned()) == expected | of("own", *CLUSTERING)
    assert "model=small" not in study.run("--dry-run")


def test_more_points_need_no_embedding_clustering_or_training(study):
    study.config["metaprobe"]["points"] = 150
    rules = {job.split()[0] for job in per_task(study.planned())}
    assert rules == {
        "sample_points",
        "extract_features",
        "vote",
        "train_metaprobe",
        "evaluate",
        "test_low_data",
    }


def test_a_new_optimiser_reruns_only_training_and_evaluation(study):
    study.config["metaprobe"]["optimizer"] = "adam"
    assert study.planned() == TRAINING


def test_a_changed_data_file_reruns_what_depends_on_it(study):
    with (study.path / "my data.csv").open("a") as table:
        table.write("one more,PRP$\n")
    planned = study.planned()
    own = ("read_task", "embed", "pick_layer", "sample_points", "test_low_data")
    own += ("fit_text_controls", "probe_controls")
    assert per_task(planned) == of("own", *own, *FROM_VECTORS, *ABOUT_EXAMPLES)
    assert not planned & {"fetch_model", "transfer_paper", "embed_domains", "tabulate_ambiguity"}


@pytest.mark.parametrize("change", ["revision", "weights"])
def test_a_changed_model_reruns_what_depends_on_it(study, change):
    if change == "revision":
        study.config["models"]["small"]["revision"] = "v2"
    else:
        save_tiny_model(study.path / "model", seed=1)
    planned = study.planned()
    own = ("embed", "pick_layer", "probe_controls", "test_low_data")
    assert per_task(planned) == of("own", *own, *FROM_VECTORS, *ABOUT_EXAMPLES)
    assert "probe_domains" in planned and not planned & {"read_domains", "transfer_paper"}


def test_a_new_algorithm_reruns_its_stage_and_what_follows(study, tmp_path_factory):
    patch = tmp_path_factory.mktemp("patch")
    (patch / "sitecustomize.py").write_text(
        "from metaprobe.analyses.metaprobe import Plan\nPlan.fit_baselines.version += 1\n"
    )
    study.environment["PYTHONPATH"] = str(patch)
    stages = ("fit_baselines", "evaluate")
    assert study.planned() == of("own", *stages) | of("ready", *stages) | SCORING


def test_a_single_file_or_stage_can_be_asked_for(study):
    shutil.rmtree(study.results)
    assert study.planned("results/tiny/settings/ready/vectors/0/clusters.safetensors") == of(
        "ready", "read_task", "ready_vectors", "cluster"
    )
    assert "train_ensemble own" not in study.planned("geometry")


@pytest.mark.slow
def test_a_damaged_artefact_is_named_in_the_terminal(study):
    clusters = study.results / "settings/own/small/2/clusters.safetensors"
    clusters.write_bytes(clusters.read_bytes()[:-8])
    output = study.run("--forcerun", "extract_features", "--", "features", fails=True)
    assert "settings/own/small/2/clusters.safetensors is truncated" in output


def test_a_result_of_another_setting_is_made_again(study):
    folder = study.results / "settings"
    shutil.copyfile(
        folder / "ready/vectors/0/votes.safetensors", folder / "own/small/2/votes.safetensors"
    )
    output = study.run("--dry-run")
    assert "own/small/2/votes.safetensors will be made again, because it was made from" in output


@pytest.mark.slow
def test_bad_data_stops_the_run_before_a_model_loads(tmp_path):
    study = Folder(tmp_path, SPINE).fill()
    (tmp_path / "my data.csv").write_text("text,label\na,x\nb,\n")
    output = study.run(fails=True)
    assert "my data.csv, line 3: the label is empty" in output and "rule embed" not in output
    assert "the label is empty" in "".join(output.strip().splitlines()[-6:])
    study.config["settings"][0]["layers"] = 3
    output = study.run(fails=True)
    assert "there is no layer 3" in output and "Traceback" not in output


def test_snakemakes_own_report(study):
    study.run("--report", "snakemake.html")
    assert "accuracy.tsv" in (study.path / "snakemake.html").read_text()


@pytest.mark.slow
def test_given_weights_need_no_ensemble(study):
    shutil.rmtree(study.results)
    study.config = SPINE | {"metaprobe": {"weights": "universal"}}
    output = study.run()
    assert "train_ensemble" not in output and "rule vote" not in output
    assert load_results(study.results)["accuracy"].given.item() > 50


@pytest.mark.slow
def test_soft_weights_need_no_clusters_and_equal_the_notebooks(study):
    shutil.rmtree(study.results)
    settings = [SPINE["settings"][0] | {"analyses": ["metaprobe"]}]
    study.config = SPINE | {"settings": settings, "metaprobe": {"weights": "soft"}}
    output = study.run()
    assert not re.search(r"rule (cluster|extract_features|train_ensemble)\b", output)
    setting, results = load_setting(study.results), load_results(study.results)
    assert setting.methods == ["metaprobe"]
    dataset, vectors = setting._stored.dataset, setting._stored.vectors
    notebook = MetaProbe(weights="soft").fit(vectors[dataset.train], dataset.labels[dataset.train])
    test = vectors[dataset.test]
    explained = results[f"explanations/{setting.task}/{setting.model}/{setting.layer}"]
    np.testing.assert_allclose(explained.filter(like="p:"), notebook.predict_proba(test), atol=0.01)
    accuracy = notebook.score(test, dataset.labels[dataset.test])
    assert results["accuracy"].soft.item() == pytest.approx(100 * accuracy)
    assert setting.metaprobe.explain(test).reason.tolist() == explained.reason.tolist()
    assert setting.predict(dataset.texts[dataset.test][:1]).reason[0] == explained.reason[0]
    report = (study.results / "report.html").read_text()
    assert "The strongest pull towards" in report and "that of MetaProbe (soft weights)" in report


@pytest.mark.slow
def test_members_can_be_dropped_and_a_missing_gpu_is_reported(study):
    study.config["ensemble"]["keep_members"] = False
    study.environment["CUDA_VISIBLE_DEVICES"] = ""
    votes = "results/tiny/settings/ready/vectors/0/votes.safetensors"
    output = study.run("--resources", "gpu=1", "--forcerun", "train_ensemble", "--", votes)
    assert "was granted a GPU" in output
    assert not list((study.path / votes).parent.glob("members/*")) and not study.planned(votes)


@pytest.mark.slow
def test_elmo_runs_through_the_whole_graph(tmp_path, data):
    files = {"options": "options.json", "weights": "lm_weights.hdf5"}
    study = Folder(tmp_path, SPINE).fill()
    study.config["models"] = {
        "elmo": {key: str(data / "elmo-reference" / name) for key, name in files.items()}
    }
    study.config["settings"] = [{"tasks": ["ambiguity-demo-lexical"], "models": ["elmo"]}]
    study.run()
    assert load_results(study.results)["accuracy"].layer.item() == 2


@pytest.mark.parametrize(
    ("name", "settings"), [("paper", 20), ("laptop", 15), ("ambiguity", 0), ("directprobe", 2)]
)
@pytest.mark.slow
def test_the_shipped_studies_resolve_without_the_demo_leaking_in(tmp_path, name, settings):
    output = Folder(tmp_path).run("--dry-run", "--configfile", str(ROOT / f"config/{name}.yaml"))
    assert output.count("rule cluster:") == settings and "demo" not in output.replace(
        str(tmp_path), ""
    )
