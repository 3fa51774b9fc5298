"""Putting a model on its devices, and running it there."""

from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
import transformers as tr

from metaprobe import InputError, embed
from metaprobe.encoders import placement
from metaprobe.encoders.base import Batcher
from metaprobe.encoders.placement import loading_options, moves_if_alike
from metaprobe.foundation.gpus import choose_devices
from tests.tiny import save_tiny_chat_model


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


TEXTS = ["a cat sat", "the dog ran far away", "no"]


def test_a_model_that_cannot_fit_is_refused_from_its_config_alone(tmp_path):
    sizes = {"hidden_size": 16384, "intermediate_size": 53248, "num_attention_heads": 128}
    tr.LlamaConfig(num_hidden_layers=126, **sizes).save_pretrained(tmp_path)
    weights = 126 * (4 * 16384**2 + 3 * 16384 * 53248) + 32000 * 16384
    with pytest.raises(InputError, match=rf"take {4 * weights / 1e9:.1f} GB in float32.*bfloat16"):
        embed(TEXTS, str(tmp_path))


def test_blocks_are_shared_out_among_gpus_that_are_each_too_small(tmp_path, monkeypatch):
    model = tr.AutoModel.from_pretrained(save_tiny_chat_model(tmp_path))
    size, gpus = placement.weight_bytes(model), [torch.device("cuda", i) for i in (2, 3)]
    monkeypatch.setattr(placement, "_gpu_room", lambda own: {d.index: int(0.8 * size) for d in own})
    placement.require_room("it", model, gpus)
    found = placement.device_map(model, gpus)
    assert set(found.values()) == {2, 3} and not [part for part in found if part.count(".") > 1]
    with pytest.raises(InputError, match=r"1 GPU\(s\). Give it more GPUs"):
        placement.require_room("it", model, gpus[:1])


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="there are not two CUDA devices")
def test_a_model_on_two_gpus_agrees_with_the_cpu(tmp_path, monkeypatch):
    folder = str(save_tiny_chat_model(tmp_path))
    size = placement.weight_bytes(tr.AutoModel.from_pretrained(folder))
    expected = embed(TEXTS, folder, layer="all", device="cpu")
    monkeypatch.setattr(placement, "_gpu_room", lambda own: {d.index: int(0.8 * size) for d in own})
    np.testing.assert_allclose(embed(TEXTS, folder, layer="all"), expected, atol=1e-3)


def test_random_weights_leave_the_gpus_generators_alone(tiny_model, monkeypatch):
    monkeypatch.setattr(torch.cuda, "manual_seed_all", lambda _: pytest.fail("reseeded"))
    before = torch.get_rng_state()
    embed(["a cat"], tiny_model, untrained=True)
    assert torch.equal(torch.get_rng_state(), before)


def test_mps_is_used_only_if_it_gives_the_cpus_states(tiny_model, monkeypatch, caplog):
    expected = embed(["a cat"], tiny_model, device="cpu")
    model = transformers.AutoModel.from_pretrained(tiny_model)
    assert moves_if_alike(model, torch.device("cpu"))
    assert not moves_if_alike(model.train(), torch.device("cpu"))  # dropout gives other states
    if not torch.backends.mps.is_available():
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
        assert (embed(["a cat"], tiny_model) == expected).all() and "on mps" in caplog.text
