"""A notebook's `model`: a name to fetch, or a model that the user holds."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from metaprobe.encoders.fetching import fetch_config_and_code, fetch_model
from metaprobe.encoders.loading import held_encoder, load_with_head, transformer_of
from metaprobe.encoders.origins import of_loaded_model, of_named_model
from metaprobe.encoders.spec import MODELS, ModelSpec, Precision, last_layer, select_layers
from metaprobe.foundation.errors import InputError, require
from metaprobe.foundation.gpus import choose_devices
from metaprobe.foundation.origins import Origin
from metaprobe.foundation.places import SITES, UNNAMED, Place, SiteKind
from metaprobe.foundation.schema import parse

if TYPE_CHECKING:
    from metaprobe.encoders.huggingface import HuggingFaceEncoder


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


def as_sites(caller: str, site: SiteKind | Sequence[SiteKind]) -> list[SiteKind]:
    kinds = list(dict.fromkeys([site] if isinstance(site, str) else site))
    for listed in list(map(str, kinds)) or [""]:
        require(caller, "site", listed, SITES)
    return kinds


def places_to_edit(
    model: str, kinds: list[SiteKind], layer: int | str | Sequence[int], depth: int
) -> list[list[Place]]:
    """The chosen layers of each site."""
    return [
        [Place(model, kind, k) for k in select_layers(as_layers(layer), last_layer(depth, kind))]
        for kind in kinds
    ]


@contextmanager
def model_with_head(
    model: Any, tokenizer: Any, precision: Precision, device: str | None
) -> Iterator[tuple["HuggingFaceEncoder", str, Origin]]:
    """A model that gives answers, its name for a table, and the fields that identify it."""
    spec = spec_of(model, tokenizer, device, {"precision": precision})
    if is_named(model):
        name, local = UNNAMED if Path(model).is_dir() else str(model), fetched(spec, device)
        yield load_with_head(local, device), name, of_named_model(str(model), spec, local.revision)
    else:
        with held_encoder(model, tokenizer, spec, None, False) as encoder:
            yield encoder, UNNAMED, of_loaded_model(transformer_of(model))
