"""Choosing and claiming GPUs, as far as a machine without one can tell."""

import subprocess
import sys
import warnings
from contextlib import ExitStack, nullcontext
from types import SimpleNamespace

import pytest
import torch

from metaprobe import InputError, embed
from metaprobe.foundation.gpus import choose_device, choose_devices, claim_devices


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
