"""After a crash, the documented commands give the same tables as an undisturbed run."""

import os
import resource
import signal
import time

import psutil
import pytest

from tests.studies import SPINE, Folder

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    study = Folder(tmp_path_factory.mktemp("undisturbed"), SPINE).fill()
    study.run("--cores", "1", "tables")
    return study.tables()


def test_resuming_after_sigkill_in_each_heavy_stage(tmp_path, undisturbed):
    study = Folder(tmp_path, SPINE).fill()
    for stage in (
        "embed",
        "cluster",
        "train_ensemble",
        "extract_features",
        "vote",
        "train_metaprobe",
    ):
        target = {"embed": "embeddings", "cluster": "clusters", "extract_features": "features"}
        process = study.start(
            "--cores", "1", target.get(stage, "weights"), "--forcerun", stage, "--until", stage
        )
        deadline = time.monotonic() + 300
        while not (logs := list((study.results / "logs" / stage).rglob("*.log"))):
            assert process.poll() is None and time.monotonic() < deadline, stage
            time.sleep(0.002)
        for victim in [*psutil.Process(process.pid).children(recursive=True), process]:
            os.kill(victim.pid, signal.SIGKILL)
        process.communicate()
        assert "Finished" not in logs[0].read_text()
        study.run("--unlock")
    study.run("--cores", "1", "tables")
    assert study.tables() == undisturbed


def test_a_worker_that_dies_fails_only_its_job(tmp_path):
    """As when the system kills a job that has run out of memory."""
    (tmp_path / "sitecustomize.py").write_text(
        "import os\nfrom metaprobe.analyses.datasets import tables\n"
        "tables.data = lambda job, plan: os.kill(os.getpid(), 9)\n"
    )
    settings = [{"tasks": "digits", "analyses": "geometry"}]
    study = Folder(tmp_path, {"study": "s", "settings": settings})
    study.environment["PYTHONPATH"] = str(tmp_path)
    output = study.run("--cores", "1", "--keep-going", "tables", fails=True)
    assert "Error in rule tabulate_data" in output and "for lack of memory" in output
    assert study.planned("tables") == {"tabulate_data", "tables"}


def test_resuming_after_the_disk_fills(tmp_path, undisturbed):
    def refuse_large_files():  # a write then fails part-way, as it does on a full disk
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    study = Folder(tmp_path, SPINE).fill()
    study.run("--cores", "1", "clusters")
    output = study.run("--cores", "1", "ensembles", fails=True, preexec_fn=refuse_large_files)
    assert "Error in train_ensemble: OSError" in output
    assert not list(study.results.rglob("members/*"))
    study.run("--cores", "1", "tables")
    assert study.tables() == undisturbed
