"""Loading a Hugging Face checkpoint with its real weights, or refusing it.

When a checkpoint's names do not match the model's, transformers only logs it and makes those
weights random. The result looks like any other model, so every load is checked here.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any

import torch
import transformers

from metaprobe.encoders.files import ADAPTER_CONFIG
from metaprobe.encoders.placement import loading_options, require_room
from metaprobe.encoders.runner import text_part
from metaprobe.encoders.spec import ModelSpec
from metaprobe.foundation.errors import InputError, is_device_failure

_ADAPTER = re.compile(r"(^|[._])(lora|ia3|adapters?)([._]|$)")
_COMPILED = r"_orig_mod\."  # torch.compile adds this to the names of whatever it wraps
_MERGE = (
    "Save the adapter by itself, with PEFT's save_pretrained; or merge it into the model, with "
    "merge_and_unload, and save the result."
)
_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json")


def load_checkpoint(
    spec: ModelSpec,
    devices: Sequence[torch.device],
    random_seed: int | None,
    with_head: bool = False,
) -> tuple[Any, Any]:
    """The tokenizer, and the model: on the CPU, unless it is quantised.

    That is the part which reads text or, `with_head`, the whole of the class that was saved.
    `spec.source` is a folder. If `spec.base` is one too, then `source` holds an adapter for it.
    """
    check_size(spec, devices)
    with _loading(spec):
        has_own = any(Path(str(spec.source), name).exists() for name in _TOKENIZER_FILES)
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            str(spec.source if has_own else spec.base or spec.source),
            config=(config := _config(spec)),
            trust_remote_code=spec.trust_remote_code,
        )
        if random_seed is not None:
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(random_seed)
                model = _untrained(spec, len(tokenizer) if spec.base else 0)
        elif spec.base:
            model = _load_adapted(spec, **loading_options(config, devices))
        else:
            kind = getattr(transformers, config.architectures[0]) if with_head else None
            model = _load_trained(spec, config, kind, **loading_options(config, devices))
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(
            f"{spec.name} has no tokenizer that reports character offsets (it loads as a "
            f"{type(tokenizer).__name__} of {len(tokenizer)} tokens). Save a fast tokenizer "
            "(tokenizer.json) beside the model."
        )
    return tokenizer, (model if with_head else text_part(model)).eval()


def check_size(spec: ModelSpec, devices: Sequence[torch.device]) -> None:
    """Refuse a model that cannot fit, from its config alone."""
    with _loading(spec), torch.device("meta"):
        # Quantised weights are smaller than their shapes say.
        empty = None if hasattr(_config(spec), "quantization_config") else _untrained(spec)
    if empty is not None:
        require_room(spec.name, empty, devices)


def loads_as_named(spec: ModelSpec) -> bool:
    """Whether a plain `from_pretrained`, with no weights renamed, loads the model correctly."""
    if Path(str(spec.source), ADAPTER_CONFIG).exists():
        return False
    with _loading(spec):
        own_format = spec.model_copy(update={"precision": "auto"})
        return not _loading_problem(*_from_pretrained(own_format, _config(spec)))


@contextmanager
def _loading(spec: ModelSpec) -> Iterator[None]:
    transformers.logging.set_verbosity_error()  # it would list the unused heads' weights
    transformers.logging.disable_progress_bar()
    try:
        yield
    except Exception as error:  # each format of weights and tokenizers has exceptions of its own
        if isinstance(error, InputError) or is_device_failure(error):
            raise
        remedy = (
            "It has code of its own: read that, then set `trust_remote_code: true`."
            if "trust_remote_code" in str(error)
            else "It needs a config, weights that fit it and a tokenizer, as save_pretrained "
            "writes them."
        )
        raise InputError(f"{spec.name} could not be loaded. {remedy}\n{error}") from error


def _config(spec: ModelSpec) -> Any:
    config = transformers.AutoConfig.from_pretrained(
        str(spec.base or spec.source), trust_remote_code=spec.trust_remote_code
    )
    config.use_cache = False
    return config


def _model_class(config: Any) -> Any:
    """AutoModel does not know an EncoderDecoderModel."""
    if config.model_type == "encoder-decoder":
        return transformers.AutoModelForSeq2SeqLM
    return transformers.AutoModel


def _dtype(spec: ModelSpec, config: Any) -> torch.dtype:
    if spec.precision == "auto":
        return config.dtype or torch.float32
    return getattr(torch, spec.precision)


def _untrained(spec: ModelSpec, tokens: int = 0) -> Any:
    """It has an embedding for at least this many `tokens`."""
    config = _config(spec)
    if tokens > getattr(config, "vocab_size", tokens):
        config.vocab_size = tokens
    options = {"dtype": _dtype(spec, config), "trust_remote_code": spec.trust_remote_code}
    return _model_class(config).from_config(config, **options)


def _load_adapted(spec: ModelSpec, **options: Any) -> Any:
    from metaprobe.encoders.adapters import Adapter

    adapter, config = Adapter(str(spec.source)), _config(spec)
    adapter.fit_head(config)
    base = spec.model_copy(update={"source": spec.base, "base": None})
    # A head of another size is left random, which the check allows since no state depends on it.
    options["ignore_mismatched_sizes"] = True
    model = _load_trained(base, config, adapter.model_class, **options)
    return adapter.merge_into(model)


def _load_trained(spec: ModelSpec, config: Any, kind: Any, **options: Any) -> Any:
    model, report = _from_pretrained(spec, config, kind, **options)
    problem = _loading_problem(model, report)
    if problem and (renaming := _renaming(model, report)):
        del model  # so that two copies are never in memory
        model, report = _from_pretrained(spec, config, kind, key_mapping=renaming, **options)
        problem = _loading_problem(model, report)
    if problem:
        raise InputError(f"{spec.name} {problem}")
    return model


def _from_pretrained(
    spec: ModelSpec, config: Any, kind: Any = None, **options: Any
) -> tuple[Any, dict[str, Any]]:
    return (kind or _model_class(config)).from_pretrained(
        str(spec.source),
        config=config,
        dtype=_dtype(spec, config),
        output_loading_info=True,
        trust_remote_code=spec.trust_remote_code,
        **options,
    )


def _loading_problem(model: Any, report: dict[str, Any]) -> str | None:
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
        ids = torch.tensor([[1, 2, 3]], device=model.device)
        output = text_part(model)(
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
