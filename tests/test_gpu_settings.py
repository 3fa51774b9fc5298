"""What a job on a GPU would be given, as far as a machine without one can tell."""

import re
import subprocess
import sys
import warnings

import torch

from metaprobe.devices import choose_device, claim_devices
from tests.studies import ROOT, Folder

TREC = {"study": "s", "settings": [{"tasks": "trec-6", "models": "bert"}]}


def resources(output, rule):
    line = re.search(rf"rule {rule}:(?:\n .*)*?\n +resources: (.*)", output)[1]
    return dict(pair.split("=", 1) for pair in line.split(", "))


def test_overriding_memory_keeps_the_profiles_partition_and_gpu_model(tmp_path):
    profile = (ROOT / "profiles/slurm/config.yaml").read_text()
    for key in ("slurm_partition: gpu", "gpu_model: a100"):
        profile = profile.replace(f"# {key}", key)
    (tmp_path / "site").mkdir()
    (tmp_path / "site/config.yaml").write_text(profile.replace("executor: slurm", "cores: 2"))
    override = ["--set-resources", "embed:mem_mb=32000", "vote:gpu_model=h100"]
    output = Folder(tmp_path, TREC).run("--dry-run", "--profile", "site", *override)
    for rule, model in (("embed", "a100"), ("train_ensemble", "a100"), ("vote", "h100")):
        found = resources(output, rule)
        assert (found["slurm_partition"], found["gpu_model"]) == ("gpu", model)
    assert resources(output, "embed")["mem_mb"] == "32000"
    assert "gpu_model" not in resources(output, "cluster")


def test_host_memory_allows_for_cuda_and_its_larger_batches(tmp_path):
    on_gpu, on_cpu = (
        Folder(tmp_path, TREC).run("--dry-run", "--resources", f"gpu={count}") for count in (1, 0)
    )

    def extra(rule):
        return int(resources(on_gpu, rule)["mem_mb"]) - int(resources(on_cpu, rule)["mem_mb"])

    states = 4e-6 * 16_384 * 13 * 768  # MB of one batch's hidden states
    assert extra("vote") > 2000 and extra("embed") > extra("vote") + states
    assert extra("cluster") == 0


def test_an_old_driver_is_named_whether_or_not_a_gpu_was_granted(monkeypatch, caplog):
    def complain():
        warnings.warn(f"The NVIDIA driver is too old ({next(versions)})", stacklevel=1)
        return False

    versions = iter([12020, 12040])
    monkeypatch.setattr(torch.cuda, "is_available", complain)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    assert choose_device(None).type == "cpu"
    with claim_devices(1, True) as device:
        assert device == ["cpu"]
    assert caplog.text.count("built for CUDA 13.0, and the usual cause is an older NVIDIA") == 2
    assert "Install a CUDA build" not in caplog.text


def test_tensor_cores_work_after_torchs_newer_precision_switch():
    """In a process of its own, because torch remembers that the switch was used."""
    program = (
        "import torch\n"
        "from metaprobe.models.stack import _tensor_cores\n"
        "matmul = torch.backends.cuda.matmul\n"
        "for before in ('tf32', 'ieee'):\n"
        "    matmul.fp32_precision = before\n"
        "    with _tensor_cores(True):\n"
        "        assert matmul.fp32_precision == 'tf32'\n"
        "    assert matmul.fp32_precision == before\n"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
