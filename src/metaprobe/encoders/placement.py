"""Whether a model fits in memory, and putting it on the CPU or on one or more GPUs."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from metaprobe.encoders.batching import differ_by_rounding
from metaprobe.encoders.runner import restoring_modules, text_part
from metaprobe.foundation.devices import linear
from metaprobe.foundation.errors import InputError
from metaprobe.foundation.gpus import measure
from metaprobe.foundation.memory import host_memory

GPU_SHARE = 0.85  # of a GPU's free memory that weights may take. The rest is for a batch's states

logger = logging.getLogger(__name__)


def weight_bytes(model: Any) -> int:
    return sum(weight.numel() * weight.element_size() for weight in model.parameters())


def require_room(name: str, empty_model: Any, devices: Sequence[torch.device]) -> None:
    """Refuse a model whose weights cannot fit. They pass through the host on their way to a GPU."""
    needed, dtype = weight_bytes(empty_model), str(empty_model.dtype).removeprefix("torch.")
    rooms = [(host_memory(), "memory", "Use a machine, or give the rule a `mem_mb`, with more")]
    if devices[0].type == "cuda":
        remedy = "Give it more GPUs, as with `--set-resources embed:gpu=2`"
        rooms.append((sum(_gpu_room(devices).values()), f"{len(devices)} GPU(s)", remedy))
    halve = ", or set `precision` to auto or bfloat16 to halve it" if dtype == "float32" else ""
    for room, place, remedy in rooms:
        if needed > room:
            raise InputError(
                f"The weights of {name} take {needed / 1e9:.1f} GB in {dtype}, and there is room "
                f"for {room / 1e9:.1f} GB in this job's {place}. {remedy}{halve}."
            )


def loading_options(config: Any, devices: Sequence[torch.device]) -> dict[str, Any]:
    """Arguments for `from_pretrained`, which would put quantised weights on the first GPU."""
    if not getattr(config, "quantization_config", None):
        return {}
    if len(devices) == 1 or devices[0].type == "cpu":
        return {"device_map": {"": devices[0]}}
    return {"device_map": "sequential", "max_memory": _gpu_room(devices)}


def place(model: Any, devices: Sequence[torch.device]) -> Any:
    """Use several GPUs only if the first cannot hold the model."""
    if getattr(model, "is_quantized", False) or not next(model.parameters()).is_cpu:
        return model  # it was loaded into its place
    if devices[0].type == "cpu" and devices[1:] and moves_if_alike(model, devices[1]):
        return model
    if (
        devices[0].type == "cuda"
        and devices[1:]
        and weight_bytes(model) > next(iter(_gpu_room(devices).values()))
    ):
        from accelerate import dispatch_model

        return dispatch_model(model, device_map(model, devices))
    model = model.to(devices[0])
    for module in model.modules() if devices[0].type == "cpu" else ():
        if type(module) in (torch.nn.Linear, Conv1D):  # give it the fastest product there is
            module.forward = partial(_linear, module)
    return model


@torch.no_grad()
def moves_if_alike(model: Any, device: torch.device) -> bool:
    """Move the model from the CPU to the device, unless it fails there or gives other states."""

    def states(device: torch.device | str) -> torch.Tensor:
        ids, mask = torch.arange(5, 21).view(2, 8), torch.ones(2, 8, dtype=torch.long).tril(6)
        inputs = {"input_ids": ids.to(device), "attention_mask": mask.to(device)}
        with restoring_modules(model.to(device)):
            output = text_part(model)(**inputs, output_hidden_states=True, return_dict=True)
        return output.hidden_states[-1][:, :7].float().cpu()

    try:
        if differ_by_rounding(model.dtype, states("cpu"), states(device)):
            return True
    except Exception as error:  # an operator or a number format may be missing, or memory
        logger.info("%s", error)
    logger.warning("The model does not give the CPU's states on %s, so it runs on the CPU.", device)
    model.to("cpu")
    return False


def _linear(module: Any, states: torch.Tensor) -> torch.Tensor:
    weight = module.weight.T if isinstance(module, Conv1D) else module.weight
    return linear(states, weight=weight, bias=module.bias)


def device_map(model: Any, devices: Sequence[torch.device]) -> dict[str, Any]:
    """The GPU of each part of the model. A block stays whole."""
    from accelerate import infer_auto_device_map

    blocks = list(getattr(model, "_no_split_modules", None) or ())
    room: Any = _gpu_room(devices)
    found = infer_auto_device_map(model, room, no_split_module_classes=blocks)
    if not set(found.values()) <= set(room):
        raise InputError(
            f"The model's blocks cannot be shared out among {len(devices)} GPUs. Give it one more, "
            "or set `precision` to bfloat16."
        )
    return dict(found)


def _gpu_room(devices: Sequence[torch.device]) -> dict[int, int]:
    numbers = (device.index or 0 for device in devices)
    return {number: int(GPU_SHARE * measure(number).free) for number in numbers}
