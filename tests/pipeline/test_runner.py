"""What a job on a GPU would be given, as far as a machine without one can tell."""

import os
import re
import subprocess
import sys
import venv

import pytest

from tests.studies import ROOT, Folder

TREC = {"study": "s", "settings": [{"tasks": "trec-6", "models": "bert"}]}


def resources(output, rule):
    line = re.search(rf"rule {rule}:(?:\n .*)*?\n +resources: (.*)", output)[1]
    return dict(pair.split("=", 1) for pair in line.split(", "))


@pytest.mark.slow
def test_host_memory_allows_for_cuda(tmp_path):
    on_gpu, on_cpu = (
        Folder(tmp_path, TREC).run("--dry-run", "--resources", f"gpu={count}") for count in (1, 0)
    )

    def extra(rule):
        return int(resources(on_gpu, rule)["mem_mb"]) - int(resources(on_cpu, rule)["mem_mb"])

    assert extra("vote") > 2000 and extra("embed") > 2000
    assert extra("cluster") == 0


def test_cuda_is_hidden_from_a_job_that_has_no_gpu(tmp_path):
    program = (
        "import os, sys\n"
        "from metaprobe.pipeline.runner import Job, run\n"
        "def stage(job): open('seen', 'a').write(repr(os.environ['CUDA_VISIBLE_DEVICES']))\n"
        "for gpus in (1, 0):\n"
        "    run(Job({}, {}, {}, {}, {}, resources={'gpu': gpus}, function='__main__:stage',"
        " log='log'))\n"
    )
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "0"}
    subprocess.run([sys.executable, "-c", program], check=True, cwd=tmp_path, env=environment)
    assert (tmp_path / "seen").read_text() == "'0'" + "''"


def test_a_conda_environment_imports_the_library_that_is_running_now(tmp_path):
    venv.create(tmp_path / "env")
    for place in ("old", "new"):
        (tmp_path / place).mkdir()
        (tmp_path / place / "metaprobe.py").write_text(f"print({place!r})")
    first = {"CONDA_PREFIX": str(tmp_path / "env"), "METAPROBE_LIBRARY": str(tmp_path / "old")}
    subprocess.run(["bash", ROOT / "envs/metaprobe.post-deploy.sh"], check=True, env=first)
    command = [tmp_path / "env/bin/python", "-c", "import metaprobe"]
    later = {"METAPROBE_LIBRARY": str(tmp_path / "new")}
    assert subprocess.check_output(command, env=later, text=True) == "new\n"
