"""What a model's config says of its vectors, which is known before its weights are fetched."""

from pathlib import Path
from typing import Any

from metaprobe.encoders.fetching import elmo_file, fetch_config
from metaprobe.encoders.files import read_json, sentence_modules
from metaprobe.encoders.spec import SHAPES, ModelSpec, Shape
from metaprobe.foundation.errors import InputError


def model_shape(spec: ModelSpec) -> Shape:
    """Depth and width, from the catalogue or the model's config file."""
    if known := SHAPES.get(spec.source or spec.options):
        return known
    if spec.options:
        path = elmo_file(spec.options)
        config = read_json(path).get("lstm", {})
    else:
        local = fetch_config(spec)
        config = read_json(path := Path(local.get("base", local["source"]), "config.json"))
        for part in ("encoder", "text_config"):  # of a model that is made of several
            config = config[part] if isinstance(config.get(part), dict) else config
        config = config if "model_type" not in config else _with_defaults(config)

    def entry(*names: str) -> int:
        for name in names:
            if isinstance(config.get(name), int):
                return config[name]
        raise InputError(f"{path} has none of {names}. Is it the config of a text model?")

    if spec.options:
        return Shape(entry("n_layers"), 2 * entry("projection_dim"))
    return Shape(
        entry("encoder_layers", "num_hidden_layers", "n_layer", "n_layers", "num_layers"),
        entry("hidden_size", "d_model", "n_embd", "dim", "emb_dim", "n_embed"),
    )


def _with_defaults(config: dict[str, Any]) -> dict[str, Any]:
    """CLIP's saved configs may leave out the sizes that are its class's defaults."""
    is_clip = config["model_type"] == "clip_text_model"
    return {"num_hidden_layers": 12, "hidden_size": 512} | config if is_clip else config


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
