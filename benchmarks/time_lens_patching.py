"""The cells of `patching.py` in TransformerLens, which needs an environment of its own.

python benchmarks/time_lens_patching.py INPUT.pt OUTPUT.npz
"""

import sys
import time
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge


@torch.no_grad()
def main(given: str, found: str) -> None:
    model, case = TransformerBridge.boot_transformers("gpt2", device="cpu"), torch.load(given)
    model.enable_compatibility_mode(no_processing=True)

    def log_odds(logits: Tensor) -> Tensor:
        return -logits[:, -1].gather(1, case["answers"]).diff().mean()

    def restore(name: str, index: tuple, states: Tensor, hook: Any) -> Tensor:
        states = states.clone()
        states[index] = cache[name][index]
        return states

    logits, cache = model.run_with_cache(case["clean"])
    clean, corrupt = log_odds(logits), log_odds(model(case["corrupt"]))
    started, effects = time.perf_counter(), []
    for layer, head, position in case["cells"].tolist():
        name = f"blocks.{layer}.{'hook_resid_pre' if head < 0 else 'attn.hook_z'}"
        index = (slice(None), position, slice(None) if head < 0 else head)
        logits = model.run_with_hooks(
            case["corrupt"], fwd_hooks=[(name, partial(restore, name, index))]
        )
        effects.append((log_odds(logits) - corrupt) / (clean - corrupt))
    np.savez(found, seconds=time.perf_counter() - started, effects=effects)


if __name__ == "__main__":
    main(*sys.argv[1:])
