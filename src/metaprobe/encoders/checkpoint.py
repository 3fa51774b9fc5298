"""Loading a Hugging Face checkpoint with its real weights, or refusing it.

When a checkpoint's names do not match the model's, transformers only logs it and makes those
weights random. The result looks like any other model, so every load is checked here.
"""

import re
from itertools import takewhile
from pathlib import Path
from typing import Any

import torch
import transformers

from metaprobe.encoders.spec import ModelSpec
from metaprobe.errors import InputError

_ADAPTER = re.compile(r"(^|[._])(lora|ia3|adapters?)([._]|$)")
_COMPILED = r"_orig_mod\."  # torch.compile adds this to the names of whatever it wraps
_MERGE = "Merge the adapter into the model (PEFT's merge_and_unload), and save the result."


def load_checkpoint(
    spec: ModelSpec, dtype: torch.dtype, random_seed: int | None
) -> tuple[Any, Any]:
    """The tokenizer, and the part of the model that encodes text. `spec.source` is a folder."""
    transformers.logging.set_verbosity_error()  # it would list the unused heads' weights
    transformers.logging.disable_progress_bar()
    folder = str(spec.source)
    trust: dict[str, Any] = {"trust_remote_code": spec.trust_remote_code}
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            folder, split_special_tokens=True, **trust
        )
        if random_seed is None:
            model = _load_trained(spec, dtype)
        else:
            config = transformers.AutoConfig.from_pretrained(folder, **trust)
            config.use_cache = False
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(random_seed)
                model = transformers.AutoModel.from_config(config, dtype=dtype, **trust)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each format of weights and tokenizers has exceptions of its own
        remedy = (
            "It has code of its own: read that, then set `trust_remote_code: true`."
            if "trust_remote_code" in str(error)
            else "It needs a config, weights that fit it and a tokenizer, as save_pretrained "
            "writes them."
        )
        raise InputError(f"{spec.source} could not be loaded. {remedy}\n{error}") from error
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(
            f"{spec.source} has no tokenizer that reports character offsets. "
            "Save a fast tokenizer (tokenizer.json) beside the model."
        )
    return tokenizer, _encoder_of(model)


def loads_as_named(spec: ModelSpec) -> bool:
    """Whether a plain `from_pretrained`, with no weights renamed, loads the model correctly."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return not _loading_problem(spec, *_from_pretrained(spec, "auto"))


def _load_trained(spec: ModelSpec, dtype: torch.dtype) -> Any:
    model, report = _from_pretrained(spec, dtype)
    problem = _loading_problem(spec, model, report)
    if problem and (renaming := _renaming(model, report)):
        del model  # so that two copies are never in memory
        model, report = _from_pretrained(spec, dtype, key_mapping=renaming)
        problem = _loading_problem(spec, model, report)
    if problem:
        raise InputError(f"{spec.source} {problem}")
    return model


def _from_pretrained(spec: ModelSpec, dtype: Any, **options: Any) -> tuple[Any, dict[str, Any]]:
    trust: dict[str, Any] = {"trust_remote_code": spec.trust_remote_code}
    config = transformers.AutoConfig.from_pretrained(str(spec.source), **trust)
    config.use_cache = False
    return transformers.AutoModel.from_pretrained(
        str(spec.source), config=config, dtype=dtype, output_loading_info=True, **trust, **options
    )


def _encoder_of(model: Any) -> Any:
    # A saved T5EncoderModel says that it has no decoder, but loads as a T5Model that has one.
    has_both = hasattr(model, "encoder") and hasattr(model, "decoder")
    return (model.get_encoder() if model.config.is_encoder_decoder or has_both else model).eval()


def _loading_problem(spec: ModelSpec, model: Any, report: dict[str, Any]) -> str | None:
    """Why the loaded model would not give the checkpoint's hidden states, or None if it would."""
    missing, unused = sorted(report["missing_keys"]), sorted(report["unexpected_keys"])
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
    has_adapter = Path(str(spec.source), "adapter_config.json").exists()
    if has_adapter and not getattr(model, "peft_config", None):
        return f"has an adapter (adapter_config.json) that would be left out. {_MERGE}"
    return None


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
    with torch.enable_grad():
        ids = torch.tensor([[1, 2, 3]])
        output = _encoder_of(model)(
            input_ids=ids, attention_mask=torch.ones_like(ids), output_hidden_states=True
        )
    for parameter in unset:
        parameter.requires_grad_(False).fill_(torch.nan)
    return any(states.requires_grad for states in output.hidden_states)


def _renaming(model: Any, report: dict[str, Any]) -> dict[str, str]:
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
