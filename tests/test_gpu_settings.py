"""What a job on a GPU would be given, as far as a machine without one can tell."""

import os
import re
import subprocess
import sys
import venv
import warnings
from contextlib import ExitStack, nullcontext
from types import SimpleNamespace

import pytest
import torch

from metaprobe import InputError, embed
from metaprobe.encoders.base import Batcher
from metaprobe.encoders.placement import loading_options
from metaprobe.foundation.gpus import choose_device, choose_devices, claim_devices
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
    output = Folder(tmp_path, TREC, True).run("--dry-run", "--profile", "site", *override)
    for rule, model in (("embed", "a100"), ("train_ensemble", "a100"), ("vote", "h100")):
        found = resources(output, rule)
        assert (found["slurm_partition"], found["gpu_model"]) == ("gpu", model)
        assert found["nodes"] == "1"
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


def test_tf32_is_switched_for_products_and_convolutions_and_then_restored():
    """In a process of its own, because torch remembers that its newer switch was used."""
    program = (
        "import torch\n"
        "from metaprobe.foundation.devices import tensor_cores\n"
        "matmul, conv = torch.backends.cuda.matmul, torch.backends.cudnn.conv\n"
        "for before, allowed, inside in (('tf32', False, 'ieee'), ('ieee', True, 'tf32')):\n"
        "    matmul.fp32_precision = conv.fp32_precision = before\n"
        "    with tensor_cores(allowed):\n"
        "        assert matmul.fp32_precision == conv.fp32_precision == inside\n"
        "    assert matmul.fp32_precision == conv.fp32_precision == before\n"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_model_computes_without_tf32():
    def forward(batch):
        return [torch.backends.cudnn.conv.fp32_precision]

    assert list(Batcher(torch.device("cpu")).run(forward, ["a"])) == ["ieee"]


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Four simulated GPUs of 80 GB. Its list has the gigabytes that other programs use of each."""
    used = [0, 0, 0, 0]
    for name, simulated in {
        "is_available": lambda: True,
        "device_count": lambda: len(used),
        "get_device_properties": lambda _: SimpleNamespace(total_memory=80e9),
        "device_memory_used": lambda number: used[number] * 1e9,
        "memory_reserved": lambda _: 0,
        "memory_allocated": lambda _: 0,
        "device": nullcontext,
    }.items():
        monkeypatch.setattr(torch.cuda, name, simulated)
    monkeypatch.setattr(torch, "ones", lambda *_, **__: torch.zeros(1))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return used


def test_device_claims_follow_the_grant(machine, monkeypatch, caplog):
    with (
        claim_devices(1, True) as one,
        claim_devices(2, True) as two,
        claim_devices(0, True) as none,
    ):
        assert (one, two, none) == (["cuda:0"], ["cuda:1", "cuda:2"], ["cpu"])
    with claim_devices(8, True) as every:
        assert every == ["cuda:0", "cuda:1", "cuda:2", "cuda:3"]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with claim_devices(1, False) as device:
        assert device == ["cpu"] and not caplog.text
    with claim_devices(1, True):
        assert "granted a GPU" in caplog.text


def test_a_gpu_that_someone_else_fills_is_left_alone(machine):
    machine[:] = [79.9, 70, 0, 1]
    assert [device.index for device in choose_devices(None)] == [2, 3, 1]
    with claim_devices(1, True) as one, claim_devices(1, True) as other:
        assert (one, other) == (["cuda:2"], ["cuda:3"])
    machine[:] = [80] * 4
    with pytest.raises(InputError, match="Every GPU is full"):
        choose_device(None)


def test_a_job_waits_for_an_empty_gpu_that_another_job_holds(machine, monkeypatch):
    machine[:] = [70, 0]
    with ExitStack() as other_job:
        other_job.enter_context(claim_devices(1, True))
        monkeypatch.setattr("time.sleep", lambda _: other_job.close())
        with claim_devices(1, True) as device:
            assert device == ["cuda:1"]


def test_without_nvml_a_gpu_on_which_cuda_cannot_start_is_full(machine, monkeypatch):
    def ask_cuda(number):
        if number == 0:
            raise RuntimeError("CUDA error: out of memory")
        return 80e9, 80e9

    monkeypatch.setattr(torch.cuda, "device_memory_used", lambda _: 1 / 0)
    monkeypatch.setattr(torch.cuda, "mem_get_info", ask_cuda)
    assert [device.index for device in choose_devices(None)] == [1, 2, 3]


def test_a_build_with_no_code_for_the_gpu_is_named(machine, monkeypatch, tiny_model):
    def launch(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch, "ones", launch)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 0))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Tesla V100")
    with pytest.raises(InputError, match=r"no code for this Tesla V100.*cu126"):
        embed(["a"], str(tiny_model))
    with pytest.raises(InputError, match="cu126"), claim_devices(1, True):
        pass


def test_a_cuda_error_in_the_trial_pass_is_not_blamed_on_the_model(monkeypatch, tiny_model):
    def fail(*_):
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    monkeypatch.setattr("metaprobe.encoders.huggingface.Runner", fail)
    with pytest.raises(RuntimeError, match=r"^CUDA error"):
        embed(["a"], str(tiny_model), device="cpu")


@pytest.mark.parametrize(
    "message",
    [
        "MPS backend out of memory (MPS allocated: 9.01 GB)",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "DefaultCPUAllocator: not enough memory: you tried to allocate 4096 bytes",
    ],
)
def test_a_batch_is_halved_whichever_library_runs_out_of_memory(message):
    def forward(batch):
        if len(batch) > 2:
            raise RuntimeError(message)
        return [len(batch)] * len(batch)

    assert list(Batcher(torch.device("cpu")).run(forward, ["ab"] * 8)) == [2] * 8


def test_quantised_weights_are_loaded_onto_the_claimed_gpus(machine):
    config, gpus = SimpleNamespace(quantization_config={"bits": 4}), choose_devices(None)
    assert loading_options(config, gpus[2:3]) == {"device_map": {"": torch.device("cuda:2")}}
    assert list(loading_options(config, gpus[2:])["max_memory"]) == [2, 3]
    assert loading_options(SimpleNamespace(), gpus) == {}


def test_cuda_is_hidden_from_a_job_that_has_no_gpu(tmp_path):
    program = (
        "import os, sys\n"
        "from metaprobe.pipeline.runner import Job, run\n"
        "def stage(job): open('seen', 'a').write(repr(os.environ['CUDA_VISIBLE_DEVICES']))\n"
        "for gpus in (1, 0):\n"
        "    run(Job({}, {}, {}, {}, {}, {'gpu': gpus}, function='__main__:stage', log='log'))\n"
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
