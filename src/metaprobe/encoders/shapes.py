"""What a model's config says of its vectors, which is known before its weights are fetched."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from metaprobe.encoders.fetching import elmo_file, fetch_config, fetch_config_and_code
from metaprobe.encoders.files import read_json, sentence_modules
from metaprobe.encoders.spec import SHAPES, ModelSpec, Shape
from metaprobe.foundation.errors import InputError

_DEPTHS = [
    "encoder_layers",
    "num_encoder_layers",
    "num_hidden_layers",
    "n_layer",
    "n_layers",
    "num_layers",
]
_WIDTHS = ("hidden_size", "d_model", "n_embd", "dim", "emb_dim", "n_embed")


def model_shape(spec: ModelSpec) -> Shape:
    """Depth and width, from the catalogue or the model's config file."""
    if known := SHAPES.get(spec.source or spec.options):
        return known
    if spec.options:
        path = elmo_file(spec.options)
        depth, width = map(read_json(path).get("lstm", {}).get, ("n_layers", "projection_dim"))
        shape = Shape(depth, 2 * width) if depth and width else None
    else:
        local = fetch_config(spec)
        path = Path(local.get("base", local["source"]), "config.json")
        config = read_json(path)
        shape = _stated_shape(config) or (_shape_by_class(spec) if "model_type" in config else None)
    if not shape:
        raise InputError(
            f"{path} does not give a number of layers and a width, and nor does transformers for "
            "it. Is it the config of a text model?"
        )
    return shape


def _stated_shape(config: dict[str, Any]) -> Shape | None:
    for part in ("encoder", "text_config"):  # of a model that is made of several
        config = config[part] if isinstance(config.get(part), dict) else config
    depth, width = (
        next((config[name] for name in names if isinstance(config.get(name), int)), None)
        for names in (_DEPTHS, _WIDTHS)
    )
    return Shape(depth, width) if depth and width else None


def _shape_by_class(spec: ModelSpec) -> Shape | None:
    """A saved config may leave out what its class computes, or has as a default."""
    if "torch" in sys.modules:
        from metaprobe.encoders.checkpoint import complete_config

        config = complete_config(spec.model_copy(update=fetch_config_and_code(spec)))
        return _stated_shape({name: getattr(config, name, None) for name in (*_DEPTHS, *_WIDTHS)})
    from loky import ProcessPoolExecutor

    # Snakemake should not load torch.
    with ProcessPoolExecutor(1, initializer=import_module, initargs=("torch",)) as elsewhere:
        return elsewhere.submit(_shape_by_class, spec).result()


def pools_start_token(spec: ModelSpec) -> bool:
    """Whether a sentence's vector is certain to be that of a fixed start token, such as [CLS].

    In general only loading the model can tell, so this is true only for the BERT family.
    """
    if not spec.source or spec.sentence_pooling not in ("auto", "first"):
        return False
    if spec.source in SHAPES:
        return "bert" in spec.source
    folder = Path(spec.source)
    has_own_pooling = spec.sentence_pooling == "auto" and sentence_modules(folder)
    if has_own_pooling or not (folder / "config.json").is_file():
        return False
    config = read_json(folder / "config.json")
    return "bert" in config.get("model_type", "") and not config.get("is_decoder")
