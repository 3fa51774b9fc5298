"""Loading a Hugging Face checkpoint with its real weights, or refusing it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

from metaprobe.encoders.files import read_json
from metaprobe.encoders.placement import loading_options, require_room
from metaprobe.encoders.runner import text_part
from metaprobe.encoders.spec import ModelSpec
from metaprobe.encoders.weight_checks import loading_problem, renaming_for
from metaprobe.foundation.devices import seeded_on_cpu
from metaprobe.foundation.errors import InputError, is_device_failure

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
    check_size(spec, devices, whole=with_head or random_seed is not None)
    with _loading(spec):
        has_own = any(Path(str(spec.source), name).exists() for name in _TOKENIZER_FILES)
        folder, config = str(spec.source if has_own else spec.base or spec.source), _config(spec)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, config=config, **_code(spec))
        # A model that also reads images keeps its template for its processor.
        if not tokenizer.chat_template and (path := Path(folder, "chat_template.json")).exists():
            tokenizer.chat_template = read_json(path).get("chat_template")
        if random_seed is not None:
            with seeded_on_cpu(random_seed):
                model = _untrained(spec, len(tokenizer) if spec.base else 0)
        elif spec.base:
            model = _load_adapted(spec, **loading_options(config, devices))
        else:
            kind = _saved_class(config) if with_head else None
            model = _load_trained(spec, config, kind, **loading_options(config, devices))
    require_offsets(tokenizer, spec.name)
    return tokenizer, (model if with_head else text_part(model)).eval()


def require_offsets(tokenizer: Any, name: str) -> None:
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(
            f"{name} has no tokenizer that reports character offsets (it loads as a "
            f"{type(tokenizer).__name__} of {len(tokenizer)} tokens). Save a fast tokenizer "
            "(tokenizer.json) beside the model."
        )


def check_size(spec: ModelSpec, devices: Sequence[torch.device], whole: bool = False) -> None:
    """Refuse a model that cannot fit, from its config alone. `whole` counts a decoder too."""
    with _loading(spec), torch.device("meta"):
        config = _config(spec)
        if hasattr(config, "quantization_config"):  # its weights are smaller than their shapes say
            return
        empty = _untrained(spec, whole=whole or bool(spec.base))
    require_room(spec.name, empty, devices)


def complete_config(spec: ModelSpec) -> Any:
    """The config of the model's part for text, with its class's defaults."""
    with _loading(spec):
        config = _config(spec)
        return config if config.is_encoder_decoder else config.get_text_config()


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
            "It has code of its own: read that, then set `trust_remote_code` to true."
            if "trust_remote_code" in str(error)
            else "It needs a config, weights that fit it and a tokenizer, as save_pretrained "
            "writes them."
        )
        raise InputError(f"{spec.name} could not be loaded. {remedy}\n{error}") from error


def _config(spec: ModelSpec) -> Any:
    config = transformers.AutoConfig.from_pretrained(str(spec.base or spec.source), **_code(spec))
    config.use_cache = False
    for part in (config, *(getattr(config, name, None) for name in config.sub_configs)):
        if part is not None:
            part.return_dict = True
    return config


def _code(spec: ModelSpec) -> dict[str, Any]:
    revision = {"code_revision": spec.code_revision} if spec.code_revision else {}
    return {"trust_remote_code": spec.trust_remote_code, **revision}


def _model_class(config: Any, whole: bool = False) -> Any:
    """AutoModel does not know an EncoderDecoderModel, and gives T5 its decoder."""
    if config.model_type == "encoder-decoder":
        return transformers.AutoModelForSeq2SeqLM
    if not whole and config.model_type in ("t5", "mt5", "umt5"):
        return transformers.AutoModelForTextEncoding
    return transformers.AutoModel


def _saved_class(config: Any) -> Any:
    """The class with the head. That of a model with code of its own is taken for a decoder's."""
    saved = (config.architectures or ["AutoModel"])[0]
    return getattr(transformers, saved, transformers.AutoModelForCausalLM)


def _dtype(spec: ModelSpec, config: Any) -> torch.dtype:
    if spec.precision == "auto":
        return config.dtype or torch.float32
    return getattr(torch, spec.precision)


def _untrained(spec: ModelSpec, tokens: int = 0, whole: bool = True) -> Any:
    """It has an embedding for at least this many `tokens`."""
    config = _config(spec)
    if tokens > getattr(config, "vocab_size", tokens):
        config.vocab_size = tokens
    return _model_class(config, whole).from_config(
        config, dtype=_dtype(spec, config), **_code(spec)
    )


def _load_adapted(spec: ModelSpec, **options: Any) -> Any:
    from metaprobe.encoders.adapters import Adapter

    adapter, config = Adapter(str(spec.source)), _config(spec)
    adapter.fit_head(config)
    base = spec.model_copy(update={"source": spec.base, "base": None})
    # A head of another size is left random, which the check allows since no state depends on it.
    options["ignore_mismatched_sizes"] = True
    model = _load_trained(
        base, config, adapter.model_class or _model_class(config, whole=True), **options
    )
    return adapter.added_to(model)


def _load_trained(spec: ModelSpec, config: Any, kind: Any, **options: Any) -> Any:
    model, report = _from_pretrained(spec, config, kind, **options)
    problem = loading_problem(model, report)
    if problem and (renaming := renaming_for(model, report)):
        del model  # so that two copies are never in memory
        model, report = _from_pretrained(spec, config, kind, key_mapping=renaming, **options)
        problem = loading_problem(model, report)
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
        **_code(spec),
        **options,
    )
