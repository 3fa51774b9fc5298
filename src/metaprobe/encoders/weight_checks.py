"""Whether a checkpoint's weights all reached the model that was loaded from it.

When their names do not match, transformers only logs it. It makes the missing weights random and
drops the others, and the result looks like any other model.
"""

import re
from itertools import takewhile
from typing import Any

import torch

from metaprobe.encoders.runner import restoring_modules, text_part

_ADAPTER = re.compile(r"(^|[._])(lora|ia3|adapters?)([._]|$)")
_COMPILED = r"_orig_mod\."  # torch.compile adds this to the names of whatever it wraps
_MERGE = (
    "Save the adapter by itself, with PEFT's save_pretrained; or merge it into the model, with "
    "merge_and_unload, and save the result."
)
# Constants that older checkpoints hold in their blocks, and the scales of a quantised cache.
_NOT_LEARNED = re.compile(
    r"\.(masked_bias|inv_freq|causal_mask|position_ids|cos_cached|sin_cached|embed_positions"
    r"|(attn|attention)\.bias|(k|v|kv)_scale|_extra_state)$"
)


def loading_problem(model: Any, report: dict[str, Any]) -> str | None:
    """Why the loaded model would not give the checkpoint's hidden states, or None if it would."""
    missing = sorted([*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])])
    unused = sorted(report["unexpected_keys"])
    adapters = list(filter(_ADAPTER.search, unused))
    if _states_depend_on(model, missing):
        remedy = _MERGE if adapters else "Save the model itself, with save_pretrained."
        instead = (
            f" It holds weights that do not fit, such as {_first_few(unused)}." if unused else ""
        )
        return (
            f"lacks {len(missing)} of the weights of a {type(model).__name__}, which would be "
            f"left random: {_first_few(missing)}.{instead} {remedy}"
        )
    if adapters:
        return f"holds adapter weights that would be left out: {_first_few(adapters)}. {_MERGE}"
    if dropped := _inside_blocks(model, unused):
        return (
            f"holds {len(dropped)} weight(s) in its blocks that a {type(model).__name__} does not "
            f"use: {_first_few(dropped)}. It may be quantised or built in a way that this version "
            "of transformers does not know. Use the model's original weights, or compute its "
            "vectors yourself and give them to a task as ready vectors."
        )
    return None


def _inside_blocks(model: Any, names: list[str]) -> list[str]:
    """Those of a checkpoint's weights that belong to a block of the part that reads text."""
    lists = (own for own in text_part(model).modules() if isinstance(own, torch.nn.ModuleList))
    blocks = {block for own in lists for block in own}
    prefix = f"{model.base_model_prefix}."
    paths = (path for path, module in model.named_modules() if module in blocks)
    starts = tuple(f"{path}.".removeprefix(prefix) for path in paths)
    inside = (name for name in names if name.removeprefix(prefix).startswith(starts))
    return [name for name in inside if not _NOT_LEARNED.search(name)]


def _states_depend_on(model: Any, missing: list[str]) -> bool:
    """Whether autograd finds a path from the missing weights to the hidden states.

    There is no such path from an unused pooler or decoder, whatever its name. The missing weights
    are then filled with NaN. If one of them is used only for certain texts, those texts cause an
    error and not a wrong vector. NaN alone would not be a sufficient test, because fused attention
    turns a query of NaN into zeros.
    """
    parameters = dict(model.named_parameters(remove_duplicate=False))
    unset = [parameters[name] for name in missing if name in parameters]
    if not unset:
        return False
    model.requires_grad_(False)
    for parameter in unset:
        parameter.requires_grad_(True)
    with torch.enable_grad(), restoring_modules(model):
        ids = torch.tensor([[1, 2, 3]], device=model.device)
        output = text_part(model)(
            input_ids=ids, attention_mask=torch.ones_like(ids), output_hidden_states=True
        )
    for parameter in unset:
        parameter.requires_grad_(False).fill_(torch.nan)
    return any(states.requires_grad for states in output.hidden_states)


def renaming_for(model: Any, report: dict[str, Any]) -> dict[str, str]:
    """A `key_mapping` that makes the checkpoint's weight names match the model's.

    It removes the prefix that torch.compile adds. It also replaces the prefix of a wrapper module
    by the model's own, provided that the checkpoint has only one such prefix.
    """
    unused = [re.sub(_COMPILED, "", name) for name in report["unexpected_keys"]]
    renaming = {_COMPILED: ""} if set(unused) != set(report["unexpected_keys"]) else {}
    names = [name for name, _ in model.named_parameters()]
    # The model's names may share a prefix too: each of DPR's two encoders is a BERT under its own.
    levels = zip(*(name.split(".") for name in names), strict=False)
    shared = takewhile(lambda parts: len(set(parts)) == 1, levels)
    model_prefix = "".join(f"{level[0]}." for level in shared)
    first = names[0].removeprefix(model_prefix)
    prefixes = {name.removesuffix(first) for name in unused if f".{name}".endswith(f".{first}")}
    if len(prefixes) == 1 and prefixes != {model_prefix}:
        renaming[f"^{re.escape(prefixes.pop())}"] = model_prefix
    return renaming


def _first_few(names: list[str]) -> str:
    return ", ".join(names[:4]) + (", …" if len(names) > 4 else "")
