"""A notebook's `model`: a name to fetch, or a model that the user holds."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np

from metaprobe.encoders.fetching import fetch_config_and_code, fetch_model
from metaprobe.encoders.spec import MODELS, ModelSpec
from metaprobe.foundation.errors import InputError
from metaprobe.foundation.gpus import choose_devices
from metaprobe.foundation.schema import parse


def is_named(model: Any) -> bool:
    return isinstance(model, str | PathLike)


def spec_of(model: Any, tokenizer: Any, device: str | None, settings: dict[str, Any]) -> ModelSpec:
    """`settings` are further keys of a model's entry in a config."""
    if is_named(model):
        if tokenizer is not None:
            raise InputError("`tokenizer` is for a loaded model. One that is named has its own.")
        return parse(ModelSpec, MODELS.get(str(model), {"source": str(model)}) | settings)
    name = getattr(model, "name_or_path", None) or "the model"
    spec = parse(ModelSpec, {"source": name} | settings)
    if spec.precision not in ("float32", "auto") or spec.revision or device:
        raise InputError(
            "A loaded model runs as it is. Leave out `precision`, `revision` and `device`, and "
            "move or convert it with its own `to`."
        )
    return spec


def fetched(spec: ModelSpec, device: str | None) -> ModelSpec:
    """With its files on this machine. A model that cannot fit is refused before its download."""
    if spec.source:
        from metaprobe.encoders.checkpoint import check_size

        check_size(spec.model_copy(update=fetch_config_and_code(spec)), choose_devices(device))
    return spec.model_copy(update=fetch_model(spec))


def as_layers(layer: int | str | Sequence[int]) -> list[int | str]:
    return [str(item) for item in np.atleast_1d(layer)]
