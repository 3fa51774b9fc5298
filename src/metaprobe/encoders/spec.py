"""How a model is described, and what can be learned of it without loading it."""

import json
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from metaprobe.downloads import download
from metaprobe.errors import InputError, suggest
from metaprobe.schema import Section

SubwordPooling = Literal["mean", "first", "last", "max"]
SentencePooling = Literal["auto", "first", "last", "mean", "sum", "max", "product"]
Layers = int | str | list[int | str]


class ModelSpec(Section):
    """A Hugging Face model (`source`), or an ELMo (`options` and `weights`)."""

    source: str | None = None
    revision: str | None = None
    trust_remote_code: bool = False
    options: str | None = None
    weights: str | None = None
    subword_pooling: SubwordPooling = "mean"
    sentence_pooling: SentencePooling = "auto"
    precision: Literal["float32", "bfloat16", "float16"] = "float32"
    max_length: int | None = Field(default=None, ge=8)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        given = (bool(self.source), bool(self.options), bool(self.weights))
        if given not in ((True, False, False), (False, True, True)):
            raise ValueError(
                "give `source` (a hub id or a folder), or ELMo's `options` and `weights`"
            )
        return self

    @property
    def local_files(self) -> list[str]:
        if self.source:
            return sorted(str(path) for path in Path(self.source).glob("*") if path.is_file())
        return [path for path in (self.options, self.weights) if path and "://" not in path]


class Shape(NamedTuple):
    depth: int  # the last layer's number; layer 0 is the embedding layer
    width: int


_ELMO = (
    "https://allennlp.s3.amazonaws.com/models/elmo/2x4096_512_2048cnn_2xhighway/"
    "elmo_2x4096_512_2048cnn_2xhighway"
)
_KNOWN = {
    "roberta-base": ("FacebookAI/roberta-base", Shape(12, 768)),
    "roberta-large": ("FacebookAI/roberta-large", Shape(24, 1024)),
    "distilbert": ("distilbert/distilbert-base-uncased", Shape(6, 768)),
    "bert": ("google-bert/bert-base-uncased", Shape(12, 768)),
    "bert-cased": ("google-bert/bert-base-cased", Shape(12, 768)),
    "gpt2": ("openai-community/gpt2", Shape(12, 768)),
}
MODELS: dict[str, dict[str, Any]] = {
    **{name: {"source": source} for name, (source, _) in _KNOWN.items()},
    "elmo": {"options": f"{_ELMO}_options.json", "weights": f"{_ELMO}_weights.hdf5"},
}
_SHAPES = {**dict(_KNOWN.values()), MODELS["elmo"]["options"]: Shape(2, 1024)}


def model_shape(spec: ModelSpec) -> Shape:
    """Depth and width, from the catalogue or the model's config file."""
    if known := _SHAPES.get(spec.source or spec.options):
        return known
    if spec.options:
        lstm = json.loads(_elmo_file(spec.options).read_bytes())["lstm"]
        return Shape(lstm["n_layers"], 2 * lstm["projection_dim"])
    path = _hub_folder(spec, ["config.json"]) / "config.json"
    config = json.loads(path.read_bytes())
    config = config.get("text_config", config)

    def entry(*names: str) -> int:
        for name in names:
            if isinstance(config.get(name), int):
                return config[name]
        raise InputError(f"{path} has none of {names}. Is {spec.source} a text model?")

    return Shape(
        entry("encoder_layers", "num_hidden_layers", "n_layer", "n_layers", "num_layers"),
        entry("hidden_size", "d_model", "n_embd", "dim", "emb_dim", "n_embed"),
    )


def select_layers(layers: Layers, depth: int) -> list[int]:
    """Layer numbers from a number, `all`, `last`, a range such as `0-6`, or a list of those."""
    chosen: set[int] = set()
    for item in map(str, layers if isinstance(layers, list) else [layers]):
        item = {"all": f"0-{depth}", "last": str(depth)}.get(item, item)
        ends = item.split("-")
        if (
            len(ends) > 2
            or not all(end.isdecimal() for end in ends)
            or int(ends[0]) > int(ends[-1])
        ):
            raise InputError(
                f"{item!r} is not a layer or a range of layers. "
                + suggest("last" if item == "-1" else item, ["last", "all", f"0-{depth}"])
            )
        if int(ends[-1]) > depth:
            raise InputError(f"there is no layer {ends[-1]}. The nearest is {depth}, the last.")
        chosen.update(range(int(ends[0]), int(ends[-1]) + 1))
    if not chosen:
        raise InputError("the list of layers is empty. Name one, such as `last`.")
    return sorted(chosen)


def fetch_model(spec: ModelSpec) -> dict[str, str]:
    """Bring a model's files to this machine; return the fields of a spec that needs no network."""
    if spec.options and spec.weights:
        return {"options": str(_elmo_file(spec.options)), "weights": str(_elmo_file(spec.weights))}
    patterns = ["*.json", "*.txt", "*.model", "*.safetensors"] + ["*.py"] * spec.trust_remote_code
    folder = _hub_folder(spec, patterns)
    if not any(folder.glob("*.safetensors")):
        folder = _hub_folder(spec, [*patterns, "pytorch_model*.bin"])
    is_snapshot = folder.parent.name == "snapshots"  # then its name is the commit's hash
    return {"source": str(folder), **({"revision": folder.name} if is_snapshot else {})}


def _hub_folder(spec: ModelSpec, patterns: list[str]) -> Path:
    source = spec.source or ""
    if Path(source).is_dir():
        if not Path(source, "config.json").is_file():
            raise InputError(f"{source} has no config.json. Save the model with save_pretrained.")
        return Path(source)
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        # Every cluster job parses the config, so a cached config.json must not need the network.
        cached = try_to_load_from_cache(source, "config.json", revision=spec.revision)
        if patterns == ["config.json"] and isinstance(cached, str):
            return Path(cached).parent
        return Path(
            snapshot_download(
                source, revision=spec.revision, allow_patterns=patterns, ignore_patterns="*/*"
            )
        )
    except Exception as error:  # the hub's errors have no common base
        raise InputError(
            f"{source!r} is not a folder, and revision {spec.revision or 'main'!r} of it could not "
            f"be had from the Hugging Face hub ({type(error).__name__}). Check `source` and "
            "`revision`, and the network."
        ) from error


def _elmo_file(location: str) -> Path:
    if "://" in location:
        return download(location, None, "Save it, and give its path in the model's config.")
    if not Path(location).is_file():
        raise InputError(f"{location} does not exist. Check ELMo's `options` and `weights`.")
    return Path(location)
