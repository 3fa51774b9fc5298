"""Each thing that the workflow takes from Snakemake's internals."""

import inspect
import os
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
import yaml
from snakemake.scheduling.job_scheduler import JobScheduler

from metaprobe import load_results, load_setting
from metaprobe.pipeline.snakemake_adapter import Adapter
from tests.studies import ROOT, Folder

TREC = {"study": "s", "settings": [{"tasks": "trec-6", "models": "bert"}]}


def resources(output, rule):
    line = re.search(rf"rule {rule}:(?:\n .*)*?\n +resources: (.*)", output)[1]
    return dict(pair.split("=", 1) for pair in line.split(", "))


@pytest.mark.slow
def test_overriding_memory_keeps_the_profiles_partition_and_gpu_model(tmp_path):
    profile = (ROOT / "profiles/slurm/config.yaml").read_text()
    for key in ("slurm_partition: gpu", "gpu_model: a100"):
        profile = profile.replace(f"# {key}", key)
    (tmp_path / "site").mkdir()
    (tmp_path / "site/config.yaml").write_text(profile.replace("executor: slurm", "cores: 2"))
    override = ["--set-resources", "embed:mem_mb=32000", "vote:gpu_model=h100"]
    output = Folder(tmp_path, TREC, True).run("--dry-run", "--profile", "site", *override)
    for rule, model in (("embed", "a100"), ("train_ensemble", "a100"), ("vote", "h100")):
        found = resources(output, rule)
        assert (found["slurm_partition"], found["gpu_model"]) == ("gpu", model)
        assert found["nodes"] == "1"
    assert resources(output, "embed")["mem_mb"] == "32000"
    assert "gpu_model" not in resources(output, "cluster")


def test_light_jobs_share_processes_and_gpu_jobs_have_their_own(finished):
    def processes(*rules):
        logs = (log for rule in rules for log in (finished.results / "logs" / rule).rglob("*.log"))
        return [re.search(r"Process (\d+)", log.read_text())[1] for log in logs]

    light = processes("pick_layer", "cluster", "extract_features", "evaluate", "tabulate")
    heavy = processes("embed", "train_ensemble", "vote")
    assert len(set(light)) < len(light) / 2
    assert len(set(heavy) - set(light)) == len(heavy) > 4


@pytest.mark.slow
def test_the_workflow_is_a_module(tmp_path):
    (tmp_path / "Snakefile").write_text(
        "module probing:\n"
        f"    snakefile: {str(ROOT / 'Snakefile')!r}\n"
        "    config: {'study': 'inner', 'settings': [{'tasks': ['digits']}]}\n"
        "use rule * from probing as probing_*\n"
    )
    subprocess.run(
        [sys.executable, "-m", "snakemake", "-c1", "probing_geometry"], cwd=tmp_path, check=True
    )
    assert load_results(tmp_path / "results/inner")["geometry"].clusters.item() == 10


@pytest.fixture
def study(finished, tmp_path):
    return finished.copy_to(tmp_path)


def as_copied(study):
    """Without Snakemake's records, and with each result dated before what it was made from."""
    shutil.rmtree(study.path / ".snakemake")
    for path in study.path.rglob("*"):
        os.utime(path, (2e9 - path.stat().st_mtime / 2,) * 2)
    return study


@pytest.mark.slow
def test_a_copy_needs_nothing_but_can_be_forced(study):
    assert not as_copied(study).planned()
    forced = study.planned("--forcerun", "fit_baselines")
    assert {"evaluate own", "tabulate_accuracy"} <= forced and "cluster own" not in forced


def test_predict_sees_only_what_the_config_asks_for_even_if_nothing_ran(study):
    del study.config["low_data"]
    study.config["settings"] = [
        {"tasks": ["own"], "models": ["small"], "layers": 1, "analyses": ["geometry"]}
    ]
    assert "Nothing to be done" in study.run("clusters")
    setting = load_setting(study.results, layer="last")
    assert (setting.task, setting.layer, setting.methods) == ("own", 1, ["nearest_hull"])


def test_plain_snakemake_refuses_a_repeated_key_too(tmp_path):
    (tmp_path / "c.yaml").write_text("study: a\nsettings: [{tasks: digits}]\nstudy: b\n")
    command = [sys.executable, "-m", "snakemake", "-n", "-s", ROOT / "Snakefile"]
    output = subprocess.run(
        [*command, "--configfile", "c.yaml"], cwd=tmp_path, capture_output=True, text=True
    )
    assert output.returncode and "c.yaml, line 3: the key 'study'" in output.stdout + output.stderr


def test_every_rule_states_its_own_directives():
    text = "".join(path.read_text() for path in ROOT.glob("rules/*.smk"))
    rules = dict(re.findall(r"^rule (\w+):\n((?: .*\n)+)", text, re.MULTILINE))
    for name, body in rules.items():
        for directive in ("log:", "benchmark:", "conda:", "threads:", "mem_mb=", "runtime="):
            assert directive in body, name
        assert set(re.findall(r'stage\("(\w+)"\)', body)) == {name}
        assert f"LOGS}}/{name}" in body and f"BENCHMARKS}}/{name}" in body
    profile = yaml.safe_load((ROOT / "profiles/slurm/config.yaml").read_text())
    with_gpu = {name for name in rules if "gpu=1" in rules[name]}
    assert with_gpu == {*profile["set-resources"], "embed_shard"}  # which has what `embed` has
    assert not re.search(r"\bworkflow\.", text + (ROOT / "Snakefile").read_text())


@pytest.mark.slow
def test_a_module_may_override_a_rules_resources(tmp_path):
    (tmp_path / "Snakefile").write_text(
        "module probing:\n"
        f"    snakefile: {str(ROOT / 'Snakefile')!r}\n"
        "    config: {'study': 'inner', 'settings': [{'tasks': ['digits']}]}\n"
        "use rule * from probing\n"
        "use rule read_task from probing with:\n"
        "    resources: mem_mb=4321\n"
    )
    command = [sys.executable, "-m", "snakemake", "-c1", "examples"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert "of 4321 MB" in (tmp_path / "results/inner/logs/read_task/digits.log").read_text()


@pytest.mark.parametrize(("arguments", "limiter"), [([], None), (["--max-jobs-per-second"], "set")])
def test_the_rate_limit_is_lifted_on_one_machine(arguments, limiter, monkeypatch):
    assert "self.job_rate_limiter" in inspect.getsource(JobScheduler)
    monkeypatch.setattr(sys, "argv", ["snakemake", *arguments])
    workflow = SimpleNamespace(local_exec=True, scheduler=SimpleNamespace(job_rate_limiter="set"))
    Adapter.lift_local_rate_limit(SimpleNamespace(_workflow=workflow))
    assert workflow.scheduler.job_rate_limiter == limiter
