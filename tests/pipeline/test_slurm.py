"""The SLURM profile on a real one-node cluster. This needs root, so it is opt-in."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.pipeline.test_shards import (
    EXAMPLES,
    assert_same_vectors,
    chat_study,
    embedded,
    with_killer,
)
from tests.studies import ROOT, SPINE, Folder

pytestmark = pytest.mark.slow

CONFIG = Path("/etc/slurm/slurm.conf")  # the plugin's job step drops SLURM_CONF, so it must be here
SETTINGS = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
MinJobAge=3600
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=16000 Gres=gpu:1
PartitionName=all Nodes=ALL Default=YES State=UP
"""


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.fixture
def cluster():
    if not os.environ.get("METAPROBE_TEST_SLURM"):
        pytest.skip("set METAPROBE_TEST_SLURM=1, as root, to start a one-node SLURM")
    gres = CONFIG.with_name("gres.conf")
    if CONFIG.exists() or gres.exists():
        pytest.skip("this machine has a SLURM configuration of its own")
    with ExitStack() as undo:

        def daemon(*command):
            process = subprocess.Popen(command)
            undo.callback(process.wait)
            undo.callback(process.terminate)

        folder = Path(tempfile.mkdtemp())
        undo.callback(shutil.rmtree, folder)
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "gpu0").symlink_to("/dev/null")  # SLURM only needs a device file to count
        CONFIG.parent.mkdir(exist_ok=True)
        settings = SETTINGS.format(host=socket.gethostname().split(".")[0], folder=folder)
        for path, text in ((CONFIG, settings), (gres, f"Name=gpu File={folder}/gpu0\n")):
            path.write_text(text)
            undo.callback(path.unlink)
        files = (f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed", "log"))
        daemon("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_for((folder / "munge.socket").exists)
        daemon("slurmctld", "-D")
        daemon("slurmd", "-D")
        wait_for(lambda: "idle" in subprocess.run(["sinfo"], capture_output=True, text=True).stdout)
        yield


def submit(study, *arguments):
    study.environment["HF_HUB_OFFLINE"] = "1"
    # With no accounting database, the default status command, sacct, would wait for ever.
    polling = ["--slurm-status-command", "squeue", "--slurm-init-seconds-before-status-checks", "2"]
    polling += ["--seconds-between-status-checks", "2"]
    process = study.start("--profile", str(ROOT / "profiles/slurm"), *polling, *arguments)
    try:
        output, _ = process.communicate(timeout=900)
    finally:
        process.kill()
    assert process.returncode == 0, output[-6000:]
    return subprocess.check_output(
        ["scontrol", "show", "job", "--oneliner"], text=True
    ).splitlines()


def test_a_sharded_pass_with_a_killed_shard_equals_one_job(cluster, tmp_path):
    whole = chat_study(tmp_path / "whole")
    whole.run("--cores", "1", "embeddings")
    study = with_killer(chat_study(tmp_path / "sharded", may_use_gpus=True))
    study.config["embedding"] = {"shards": 2}
    jobs = submit(study, "embeddings", "--retries", "1")
    shards = [job for job in jobs if "Comment=rule_embed_shard" in job]
    assert sorted("JobState=COMPLETED" in job for job in shards) == [False, True, True]
    (join,) = [job for job in jobs if "Comment=rule_join_shards" in job]
    assert all("gpu" in job for job in shards) and "gpu:" not in join
    assert embedded(study, "embed_shard") == EXAMPLES - 10
    assert_same_vectors(study, whole)


def test_only_gpu_rules_ask_for_a_gpu_and_layers_share_a_submission(cluster, tmp_path):
    study = Folder(tmp_path, SPINE, may_use_gpus=True).fill()
    study.config["settings"] += [
        {"tasks": "own", "models": "small", "layers": "all", "analyses": "geometry"}
    ]
    jobs = submit(study, "accuracy", "clusters", "--retries", "0")
    asked = {
        re.search(r"Comment=(?:rule|group)_(\w+?)(_wildcards|-|\s)", job)[1]: "gpu"
        in "".join(re.findall(r"Tres\w+=\S+", job))
        for job in jobs
    }
    assert all("JobState=COMPLETED" in job for job in jobs)
    assert {rule for rule, gpu in asked.items() if gpu} == {"embed", "train_ensemble", "vote"}
    assert {"cluster", "extract_features", "evaluate"} < set(asked) and "fetch_model" not in asked
    (layers,) = [job for job in jobs if re.search(r"Comment=\w+_cluster", job)]
    logs = [path.read_text() for path in (study.results / "logs/cluster").rglob("*.log")]
    assert "NumCPUs=1 " in layers and len(logs) == 3
    assert len({re.search(r"Process (\d+)", log)[1] for log in logs}) == 1
    assert (study.results / "tables/accuracy.tsv").exists()
