"""Matrix products on each kind of device: the fastest route, and their precision."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

# torch computes float32 products with MKL, which does not use AVX-512 on AMD processors. oneDNN,
# which torch also ships, uses it on any processor, and is twice as fast on AMD's for wide layers.
ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512" and hasattr(
    torch.ops.mkldnn, "_linear_pointwise"
)

# glibc returns freed memory to the system, so every batch would fault it in again. Freeing one
# larger block (of at most 32 MB) stops that. This block is never written to, so it costs nothing.
torch.empty(31 * 2**20, dtype=torch.uint8)


def linear(
    inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None
) -> torch.Tensor:
    """`inputs @ weight.T + bias`, without autograd."""
    if ONEDNN and inputs.is_cpu and inputs.dtype == weight.dtype == torch.float32:
        return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return torch.nn.functional.linear(inputs, weight, bias)


@contextmanager
def tensor_cores(allowed: bool) -> Iterator[None]:
    """Allow or forbid TF32 in CUDA's float32 products and convolutions, within the block."""
    # Use `fp32_precision` where torch has it (from 2.9). Reading the older `allow_tf32` raises an
    # error once a program has set the newer switch, whereas the newer one can always be read.
    backends: Any = torch.backends
    value: str | bool
    if torch.__version__ >= "2.9":
        switch, value = "fp32_precision", "tf32" if allowed else "ieee"
        owners = [backends.cuda.matmul, backends.cudnn.conv]
    else:
        switch, value = "allow_tf32", allowed
        owners = [backends.cuda.matmul, backends.cudnn]
    with ExitStack() as undo:
        for owner in owners:
            undo.callback(setattr, owner, switch, getattr(owner, switch))
            setattr(owner, switch, value)
        yield


def product_precision(device: torch.device, wanted: str) -> str:
    """The number format that a training's matrix products will have on this device.

    A GPU multiplies float32 numbers as TF32 without the passes over memory that casting takes.
    bfloat16 is used only on request, because training amplifies its rounding until the votes move
    by up to half of what another seed does. Without instructions for it, it would only be slower.
    """
    if device.type == "cuda":
        return "tf32" if wanted == "auto" else wanted
    if wanted == "bfloat16" and device.type == "cpu" and _has_bfloat16_instructions():
        return "bfloat16"
    return "float32"


def _has_bfloat16_instructions() -> bool:
    """AMX, if the system lets us use it; or else those of AMD's AVX-512."""
    if torch.cpu._is_amx_tile_supported():
        return torch.cpu._init_amx()
    return torch.cpu._is_avx512_bf16_supported()


@contextmanager
def seeded_on_cpu(seed: int) -> Iterator[None]:
    """Seed the CPU's generator within the block. `torch.manual_seed` would reseed every GPU too."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
