"""Fetching a model's files, and reading what they say about it without loading its weights."""

import re
from pathlib import Path
from typing import Any

from metaprobe.downloads import download
from metaprobe.encoders.spec import ADAPTER_CONFIG, SHAPES, ModelSpec, Shape, named_base, read_json
from metaprobe.errors import InputError

_LOG_IN = "log in with `hf auth login`, or set HF_TOKEN"
_HUB_ID = re.compile(r"\w[\w.-]*(/[\w.-]+)?")
_CONFIGS = ["config.json", ADAPTER_CONFIG]
_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.spm", "*.jinja"]
# A repository may hold its weights in several formats. The first that it has is the one to load.
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")


def model_shape(spec: ModelSpec) -> Shape:
    """Depth and width, from the catalogue or the model's config file."""
    if known := SHAPES.get(spec.source or spec.options):
        return known
    if spec.options:
        path = _elmo_file(spec.options)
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


def sentence_modules(folder: Path) -> list[dict[str, str]]:
    """The modules that follow the transformer in a sentence-transformers model.

    The list is empty for any other kind of model.
    """
    if not (folder / "modules.json").is_file():
        return []
    # Rerankers and sparse encoders are saved in the same way, but embed no sentence.
    if sentence_options(folder).get("model_type", "SentenceTransformer") != "SentenceTransformer":
        return []
    return read_json(folder / "modules.json", list)[1:]


def sentence_options(folder: Path) -> dict[str, Any]:
    """A sentence-transformers model's own settings, such as its prompts and its length limit."""
    paths = (folder / "sentence_bert_config.json", folder / "config_sentence_transformers.json")
    return {key: value for p in paths if p.is_file() for key, value in read_json(p).items()}


def module_files(folder: Path) -> list[str]:
    """The files of a sentence-transformers model's pooling and dense layers."""
    paths = (p for module in sentence_modules(folder) for p in (folder / module["path"]).glob("*"))
    return sorted(str(path) for path in paths if path.is_file())


def fetch_config(spec: ModelSpec) -> dict[str, str]:
    """As `fetch_model`, for a Hugging Face model's config files alone."""
    folder = _hub_folder(spec, _CONFIGS)
    base = _base_of(spec, folder)
    return {"source": str(folder)} | ({"base": str(_hub_folder(base, _CONFIGS))} if base else {})


def fetch_model(spec: ModelSpec) -> dict[str, str]:
    """Download a model's files, unless they are local or cached.

    Returns the fields of `spec` that must be replaced so that loading it needs no network.
    """
    if spec.options and spec.weights:
        return {"options": str(_elmo_file(spec.options)), "weights": str(_elmo_file(spec.weights))}
    folder = _hub_folder(spec, _SMALL_FILES + ["*.py"] * spec.trust_remote_code)
    is_snapshot = folder.parent.name == "snapshots"  # then its name is the commit's hash
    commit = {"revision": folder.name} if is_snapshot else {}
    spec, base = spec.model_copy(update=commit), _base_of(spec, folder)
    for name in _ADAPTER_WEIGHTS if base else _WEIGHTS:
        index = folder / f"{name}.index.json"
        shards = sorted(set(read_json(index)["weight_map"].values())) if index.exists() else [name]
        if not all((folder / shard).exists() for shard in shards):
            _hub_folder(spec, shards)
        if (folder / shards[0]).exists():
            break
    if modules := sentence_modules(folder):
        _hub_folder(spec, [f"{module['path']}/*" for module in modules], top_level=False)
    return {"source": str(folder), **commit} | (
        {"base": fetch_model(base)["source"]} if base else {}
    )


def _base_of(spec: ModelSpec, folder: Path) -> ModelSpec | None:
    """The model that an adapter belongs to, or None if `folder` holds no adapter."""
    if (named := named_base(folder)) is None:
        if spec.base:
            raise InputError(f"{spec.source} has no {ADAPTER_CONFIG}, so it needs no `base`.")
        return None
    source = spec.base or named
    if not source or (not Path(source).is_dir() and not _HUB_ID.fullmatch(source)):
        raise InputError(
            f"{spec.source} is an adapter for the model {source!r}, which is neither a folder nor "
            f"an id on the hub. Give that model as `base`, or correct it in {ADAPTER_CONFIG}."
        )
    if named_base(Path(source)) is not None:
        raise InputError(f"{source}, the base of {spec.source}, is an adapter too. Merge it first.")
    revision = None if spec.base else read_json(folder / ADAPTER_CONFIG).get("revision")
    return spec.model_copy(update={"source": source, "base": None, "revision": revision})


def fetched_files(local: dict[str, str]) -> list[str]:
    """The paths of a model's files, given what `fetch_model` returned for it."""
    if "source" not in local:
        return list(local.values())
    folders = [Path(local[key]) for key in ("source", "base") if key in local]
    paths = (path for folder in folders for path in sorted(folder.glob("*.*")))
    return [*map(str, paths), *module_files(folders[0])]


def is_complete(local: dict[str, str], files: list[str]) -> bool:
    """Whether all of a fetched model's files still exist, since a cache may have been pruned."""
    if "source" in local:
        folder = Path(local["source"])
        # Only the modules with settings or weights of their own have a folder.
        modules = (m for m in sentence_modules(folder) if m["type"].endswith(("Pooling", "Dense")))
        config = Path(local.get("base", folder), "config.json")
        files = [*files, *(str(folder / m["path"]) for m in modules), str(config)]
    return all(Path(path).exists() for path in [*files, *fetched_files(local)])


def how_to_fetch(spec: ModelSpec, revision: str | None) -> str:
    """Advice on restoring a model's missing files without making a study's results stale."""
    if not revision:
        return "Restore its files."
    return f"On a machine with a network, run `hf download {spec.source} --revision {revision}`."


def _hub_folder(spec: ModelSpec, patterns: list[str], top_level: bool = True) -> Path:
    source = spec.source or ""
    if Path(source).is_dir():
        if not any(Path(source, name).is_file() for name in _CONFIGS):
            raise InputError(f"{source} has no config.json. Save the model with save_pretrained.")
        return Path(source)
    from huggingface_hub import snapshot_download, try_to_load_from_cache
    from huggingface_hub.errors import GatedRepoError

    try:
        # Every cluster job parses the config, so a cached config.json must not need the network.
        for name in _CONFIGS if patterns == _CONFIGS else ():
            if isinstance(
                cached := try_to_load_from_cache(source, name, revision=spec.revision), str
            ):
                return Path(cached).parent
        ignored = "*/*" if top_level else None
        return Path(
            snapshot_download(
                source, revision=spec.revision, allow_patterns=patterns, ignore_patterns=ignored
            )
        )
    except GatedRepoError as error:
        raise InputError(
            f"{source!r} is a gated model. Accept its terms on its page on the Hugging Face hub, "
            f"then {_LOG_IN}."
        ) from error
    except Exception as error:  # the hub's errors have no common base
        raise InputError(
            f"{source!r} is not a folder, and revision {spec.revision or 'main'!r} of it could not "
            f"be had from the Hugging Face hub ({type(error).__name__}). Check `source` and "
            f"`revision`, and the network. If the model is private or gated, {_LOG_IN}."
        ) from error


def _elmo_file(location: str) -> Path:
    if "://" in location:
        return download(location, None, "Save it, and give its path in the model's config.")
    if not Path(location).is_file():
        raise InputError(f"{location} does not exist. Check ELMo's `options` and `weights`.")
    return Path(location)
