"""How a config describes a model and its layers, and the models that have a short name."""

import re
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from metaprobe.encoders.files import ADAPTER_CONFIG, files_in, module_files, named_base
from metaprobe.foundation.errors import InputError, suggest
from metaprobe.foundation.schema import Section

SubwordPooling = Literal["mean", "first", "last", "max"]
SentencePooling = Literal["auto", "first", "last", "mean", "sum", "max", "product"]
Position = Literal["auto", "last", "span", "all"]  # the tokens that an edit changes
Precision = Literal["float32", "auto", "bfloat16", "float16"]
Layers = int | str | list[int | str]

CONFIGS = ["config.json", ADAPTER_CONFIG]  # a model's folder has one of these
# Rises when a release changes the vectors of some inputs. Stored ones with another are checked.
READING = 1
WITH_HEAD = re.compile("For[A-Z]|LMHead")  # in the name of a class of transformers
BATCH_TOKENS = {"cpu": 1024, "cuda": 16384}
STRAY_SHARE = 0.1  # white space at the end of at most this share of the texts is a slip in typing
OWN_POOLING = "sentence-transformers"  # what `auto` stands for in a model with pooling of its own


class ModelSpec(Section):
    """A Hugging Face model (`source`), or an ELMo (`options` and `weights`).

    If `source` is an adapter, `base` takes the place of the model that its own config names.
    """

    source: str | None = None
    base: str | None = None
    revision: str | None = None
    trust_remote_code: bool = False
    code_revision: str | None = None
    options: str | None = None
    weights: str | None = None
    subword_pooling: SubwordPooling = "mean"
    sentence_pooling: SentencePooling = "auto"
    precision: Precision = "float32"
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
    def name(self) -> str:
        """For messages: the folder, or the hub's id if that is a folder of the hub's cache."""
        found = re.search(r"models--([^/\\]+)[/\\]snapshots", source := str(self.source))
        return found[1].replace("--", "/") if found else source

    @property
    def local_files(self) -> list[str]:
        if self.source:
            folders = filter(None, (self.source, self.base or named_base(Path(self.source))))
            return sorted({path for folder in folders for path in files_in(Path(folder))})
        return [path for path in (self.options, self.weights) if path and "://" not in path]

    @property
    def pooling_files(self) -> list[str]:
        """Those of a local sentence-transformers model's pooling and dense layers."""
        return module_files(Path(self.source)) if self.source else []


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
    "smollm2-instruct": ("HuggingFaceTB/SmolLM2-135M-Instruct", Shape(30, 576)),
    "gpt2": ("openai-community/gpt2", Shape(12, 768)),
}
MODELS: dict[str, dict[str, Any]] = {
    **{name: {"source": source} for name, (source, _) in _KNOWN.items()},
    "elmo": {"options": f"{_ELMO}_options.json", "weights": f"{_ELMO}_weights.hdf5"},
}
SHAPES = {**dict(_KNOWN.values()), MODELS["elmo"]["options"]: Shape(2, 1024)}


def last_layer(depth: int, site: str) -> int:
    """The residual stream has a layer after the last block, and the other sites do not."""
    return depth if site == "residual" else depth - 1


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
