"""The sweep of `heads.py` in TransformerLens, which needs an environment of its own.

python benchmarks/time_lens.py INPUT.pt OUTPUT.npz
"""

import sys
import time
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

HOOKS = {
    "residual": "hook_resid_pre",
    "attention": "hook_attn_out",
    "mlp": "hook_mlp_out",
    "heads": "attn.hook_z",
}


@torch.no_grad()
def main(given: str, found: str) -> None:
    model, case = TransformerBridge.boot_transformers("gpt2", device="cpu"), torch.load(given)
    model.enable_compatibility_mode(no_processing=True)

    def swap(layer: int, head: int, heads: Tensor, hook: Any) -> None:
        states, direction = heads[:, -1, head], case["directions"][layer, :, head]
        step = torch.linalg.vecdot(case["ends"][layer, :, head] - states, direction)
        states += step[:, None] * direction

    _, cache = model.run_with_cache(case["ids"])
    sites: dict[str, Any] = {
        site: np.stack([cache[f"blocks.{layer}.{name}"][:, -1] for layer in range(12)])
        for site, name in HOOKS.items()
    }
    started, odds = time.perf_counter(), []
    for layer, head in np.ndindex(12, 12):
        hooks = [(f"blocks.{layer}.attn.hook_z", partial(swap, layer, head))]
        logits = model.run_with_hooks(case["ids"], fwd_hooks=hooks)
        odds.append(logits[:, -1].gather(1, case["answers"]).diff()[:, 0].numpy())
    np.savez(found, seconds=time.perf_counter() - started, odds=odds, **sites)


if __name__ == "__main__":
    main(*sys.argv[1:])
