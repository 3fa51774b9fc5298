"""The `Encoder` for a model in local files, or for one that the user has loaded."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from metaprobe.encoders.base import Encoder
from metaprobe.encoders.files import sentence_modules
from metaprobe.encoders.shapes import model_shape
from metaprobe.encoders.spec import ModelSpec
from metaprobe.foundation.devices import seeded_on_cpu
from metaprobe.foundation.errors import InputError
from metaprobe.foundation.gpus import choose_devices

if TYPE_CHECKING:
    from metaprobe.encoders.huggingface import HuggingFaceEncoder


def load_encoder(
    spec: ModelSpec,
    device: str | Sequence[str] | None,
    random_seed: int | None = None,
    own_pooling: bool = False,
) -> Encoder:
    """`spec` names local files, as `fetch_model` returns them.

    With `random_seed`, the model has the same architecture but freshly initialised weights. With
    `own_pooling`, a sentence-transformers model pools whole texts as it was trained to.
    """
    devices = choose_devices(device)
    if spec.options:
        from metaprobe.encoders.elmo import ElmoEncoder

        return ElmoEncoder(spec, devices[0], random_seed)
    from metaprobe.encoders.checkpoint import load_checkpoint
    from metaprobe.encoders.huggingface import HuggingFaceEncoder
    from metaprobe.encoders.placement import place

    depth, embeds = model_shape(spec).depth, bool(sentence_modules(Path(str(spec.source))))
    tokenizer, model = load_checkpoint(spec, devices, random_seed)
    encoder: HuggingFaceEncoder
    if own_pooling and embeds:
        from metaprobe.encoders.sentence_models import SentenceModelEncoder, SentenceSteps

        steps = SentenceSteps.load(spec)
        if random_seed is not None:
            steps.reset(random_seed)
        encoder = SentenceModelEncoder(spec, tokenizer, place(model, devices), steps)
    else:
        encoder = HuggingFaceEncoder(spec, tokenizer, place(model, devices), embeds)
    if encoder.depth != depth:
        raise encoder.unusable(f"does not give one vector for each token at its {depth} layers")
    return encoder


def load_with_head(spec: ModelSpec, device: str | Sequence[str] | None) -> "HuggingFaceEncoder":
    """An encoder whose `whole` is the model as it was saved, with the head that gives answers."""
    from metaprobe.encoders.checkpoint import load_checkpoint
    from metaprobe.encoders.placement import place

    if not spec.source:
        raise InputError("ELMo gives no answers. Use a Hugging Face model that has a head.")
    devices = choose_devices(device)
    tokenizer, model = load_checkpoint(spec, devices, None, with_head=True)
    return _of_whole(spec, tokenizer, place(model, devices))


def _of_whole(
    spec: ModelSpec, tokenizer: Any, whole: Any, embeds: bool = False
) -> "HuggingFaceEncoder":
    from metaprobe.encoders.huggingface import HuggingFaceEncoder
    from metaprobe.encoders.runner import text_part

    encoder = HuggingFaceEncoder(spec, tokenizer, text_part(whole), embeds)
    encoder.whole = whole
    return encoder


@contextmanager
def held_encoder(
    model: Any, tokenizer: Any, spec: ModelSpec, random_seed: int | None, own_pooling: bool
) -> Iterator["HuggingFaceEncoder"]:
    """The user's model, with its hooks, device and number format. It is left as it was found."""
    from metaprobe.encoders.checkpoint import require_offsets
    from metaprobe.encoders.runner import evaluating, text_part

    whole = getattr(model, "_orig_mod", model)  # torch.compile would compile the hooks too
    is_sentence_model, inner = _is_sentence_model(whole), transformer_of(model)
    tokenizer = whole.tokenizer if tokenizer is None and is_sentence_model else tokenizer
    if not hasattr(tokenizer := getattr(tokenizer, "tokenizer", tokenizer), "is_fast"):
        raise InputError("A model that is loaded already needs its own `tokenizer` too.")
    require_offsets(tokenizer, spec.name)
    if random_seed is not None:
        with seeded_on_cpu(random_seed):
            fresh = type(inner)._from_config(deepcopy(inner.config), dtype=inner.dtype)
        inner = fresh.to(inner.device)
    with evaluating(inner):
        if own_pooling and is_sentence_model and len(whole) > 1:
            from metaprobe.encoders.sentence_models import SentenceModelEncoder, SentenceSteps

            steps = SentenceSteps.of(whole)
            if random_seed is not None:
                steps.reset(random_seed)
            yield SentenceModelEncoder(spec, tokenizer, text_part(inner), steps)
        else:
            yield _of_whole(spec, tokenizer, inner, embeds=is_sentence_model)


def _is_sentence_model(model: Any) -> bool:
    return hasattr(model, "encode") and isinstance(model, torch.nn.Sequential)


def transformer_of(model: Any) -> Any:
    """The transformers model within one that is compiled, adapted or a sentence model.

    An adapter's layers are inside it.
    """
    from transformers import PreTrainedModel

    model = getattr(model, "_orig_mod", model)
    if _is_sentence_model(model):
        model = getattr(model[0], "auto_model", model[0])
    if hasattr(model, "active_peft_config"):
        from metaprobe.encoders.adapters import require_weights_only

        require_weights_only(model.active_peft_config, "`model`")
        model = model.get_base_model()
    if not isinstance(model, PreTrainedModel):
        raise InputError(
            f"`model` is a {type(model).__name__}. Give a name or a folder; or a model of "
            "transformers, PEFT or sentence-transformers, such as the one inside a wrapper."
        )
    return model
