"""Which files a model needs, and bringing them to this machine."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from metaprobe.encoders import files
from metaprobe.encoders.files import ADAPTER_CONFIG, named_base, read_json, sentence_modules
from metaprobe.encoders.spec import CONFIGS, SHAPES, WITH_HEAD, ModelSpec
from metaprobe.foundation.downloads import download
from metaprobe.foundation.errors import InputError

if TYPE_CHECKING:
    from metaprobe.encoders.hub import Repository

_HUB_ID = re.compile(r"\w[\w.-]*(/[\w.-]+)?")
_SETTINGS = [
    *CONFIGS,
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "chat_template.json",
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
]
# A repository may hold its weights in several formats. The first that it has is the one to load.
_WEIGHTS = ["model.safetensors", "pytorch_model.bin"]
_ADAPTER_WEIGHTS = ["adapter_model.safetensors", "adapter_model.bin"]

logger = logging.getLogger(__name__)


def fetch_config(spec: ModelSpec) -> dict[str, str]:
    """As `fetch_model`, for a Hugging Face model's config files alone."""
    folder = _config_folder(spec)
    base = _base_of(spec, folder)
    return {"source": str(folder)} | ({"base": str(_config_folder(base))} if base else {})


def fetch_config_and_code(spec: ModelSpec) -> dict[str, str]:
    """As `fetch_config`, with whatever code transformers needs to read that config."""
    local = fetch_config(spec)
    owner = _base_of(spec, Path(local["source"])) or spec
    return local | _fetch_code(owner, Path(local.get("base", local["source"])))


def fetch_model(spec: ModelSpec) -> dict[str, str]:
    """Download a model's files, unless they are local or cached.

    Returns the fields of `spec` that must be replaced so that loading it needs no network.
    """
    if spec.options and spec.weights:
        return {"options": str(elmo_file(spec.options)), "weights": str(elmo_file(spec.weights))}
    is_local = Path(str(spec.source)).is_dir()
    folder = _config_folder(spec) if is_local else _fetch_from_hub(spec)
    local = {"source": str(folder)}
    if folder.parent.name == "snapshots":  # then its name is the commit's hash
        local["revision"] = folder.name
    local |= _fetch_code(spec, folder)
    if base := _base_of(spec, folder):
        own = fetch_model(base)
        local["base"] = own["source"]
        if "code_revision" in own:
            local["code_revision"] = own["code_revision"]
    return local


def elmo_file(location: str) -> Path:
    if "://" in location:
        return download(location, None, "Save it, and give its path in the model's config.")
    if not Path(location).is_file():
        raise InputError(f"{location} does not exist. Check ELMo's `options` and `weights`.")
    return Path(location)


def fetched_files(local: dict[str, str]) -> list[str]:
    """The paths of a model's files, given what `fetch_model` returned for it."""
    if "source" not in local:
        return list(local.values())
    folders = [Path(local[key]) for key in ("source", "base") if key in local]
    return [path for folder in folders for path in files.files_in(folder)] + files.module_files(
        folders[0]
    )


def is_complete(local: dict[str, str], paths: list[str]) -> bool:
    """Whether a fetched model has its weights and all these files. A cache may have been pruned."""
    if "source" in local:
        folder = Path(local["source"])
        # Only the modules with settings or weights of their own have a folder.
        modules = (m for m in sentence_modules(folder) if m["type"].endswith(("Pooling", "Dense")))
        config = Path(local.get("base", folder), "config.json")
        paths = [*paths, *(str(folder / m["path"]) for m in modules), str(config)]
        if not all(_find_weights(Path(local[key])) for key in ("source", "base") if key in local):
            return False
    return all(Path(path).exists() for path in filter(files.is_model_file, paths))


def how_to_fetch(spec: ModelSpec, revision: str | None) -> str:
    """Advice on restoring a model's missing files without making a study's results stale."""
    if not revision:
        return "Restore its files."
    return (
        'On a machine with a network and the same cache, run `python -c "import metaprobe; '
        f"metaprobe.embed(['a'], '{spec.source}', revision='{revision}')\"`."
    )


def _config_folder(spec: ModelSpec) -> Path:
    source = str(spec.source)
    if Path(source).is_dir():
        files.require_layers(Path(source), source)
        if not any(Path(source, name).is_file() for name in CONFIGS):
            raise InputError(f"{source} has no config.json. Save the model with save_pretrained.")
        return Path(source)
    from metaprobe.encoders.hub import Repository, cached_folder

    # Every cluster job parses the study's config, so a cached config must not need the network.
    return cached_folder(source, spec.revision) or Repository(source, spec.revision).folder


def _fetch_from_hub(spec: ModelSpec) -> Path:
    from metaprobe.encoders.hub import Repository

    repository = Repository(str(spec.source), spec.revision)
    folder = repository.folder
    repository.fetch(_SETTINGS)
    files.require_layers(folder, str(spec.source))
    if not (folder / "tokenizer.json").exists():
        repository.fetch(_vocabulary_files(folder))
    if not _find_weights(folder, repository.fetch):
        raise repository.lacks("file of weights (model.safetensors or pytorch_model.bin)")
    for module in sentence_modules(folder):
        repository.fetch(f"{module['path']}/{name}" for name in ("config.json", _WEIGHTS[0]))
        if not (folder / module["path"] / _WEIGHTS[0]).exists():
            repository.fetch([f"{module['path']}/{_WEIGHTS[1]}"])
    may_pool = spec.sentence_pooling == "auto" and spec.source not in SHAPES
    is_in_doubt = may_pool and repository.unreachable and repository.is_unknown("modules.json")
    if is_in_doubt and not _has_no_head(folder):
        logger.warning(
            "The Hugging Face hub cannot be reached. %s has a head, so it is taken to have no "
            "sentence-transformers pooling of its own.",
            spec.source,
        )
    elif is_in_doubt:
        raise InputError(
            "The Hugging Face hub cannot be reached, and the cache does not say whether "
            f"{spec.source} has a sentence-transformers pooling of its own. Fetch it once with a "
            "network, or set its `sentence_pooling` (in `embed`, `pooling`)."
        )
    return folder


def _has_no_head(folder: Path) -> bool:
    """Whether the model was saved as sentence-transformers saves one."""
    config = (
        json.loads((folder / CONFIGS[0]).read_bytes()) if (folder / CONFIGS[0]).exists() else {}
    )
    return not any(map(WITH_HEAD.search, config.get("architectures") or ()))


def _find_weights(folder: Path, fetch: Callable[[Iterable[str]], None] = lambda _: None) -> bool:
    """Whether the folder has one whole copy of the weights, once `fetch` has been asked for it."""
    if named_base(folder) is not None:
        names = _ADAPTER_WEIGHTS
    elif named := _settings(folder, "config.json").get("transformers_weights"):
        names = [named.removesuffix(".index.json")]
    else:
        names = _WEIGHTS
    for name in names:
        fetch([name])
        if (folder / name).exists():
            return True
        fetch([index := f"{name}.index.json"])
        if shards := sorted(set(_settings(folder, index).get("weight_map", {}).values())):
            fetch(shards)
            return all((folder / shard).exists() for shard in shards)
    return False


def _vocabulary_files(folder: Path) -> list[str]:
    """The files from which transformers builds this model's tokenizer, with no tokenizer.json."""
    import transformers
    from transformers.models.auto.tokenization_auto import TOKENIZER_MAPPING_NAMES

    config = _settings(folder, "config.json")
    kinds = [
        _settings(folder, "tokenizer_config.json").get("tokenizer_class"),
        config.get("tokenizer_class"),
        TOKENIZER_MAPPING_NAMES.get(config.get("model_type", "")),
    ]
    names = {"tokenizer.model", "tiktoken.model", "tekken.json"}  # which any class falls back on
    for kind in filter(None, kinds):
        tokenizer = getattr(transformers, kind.removesuffix("Fast"), None)
        names.update(getattr(tokenizer, "vocab_files_names", {}).values())
    return sorted(names)


def _fetch_code(spec: ModelSpec, folder: Path) -> dict[str, str]:
    """Fetch the Python files that the configs name. Return the commit of any kept elsewhere.

    "lab/other--module.Class" names code in the repository lab/other.
    """
    if not spec.trust_remote_code:
        return {}
    from metaprobe.encoders.hub import Repository

    classes = [module["type"] for module in sentence_modules(folder)]
    for name in ("config.json", "tokenizer_config.json"):
        named = _settings(folder, name).get("auto_map", {})
        for entry in named.values() if isinstance(named, dict) else [named]:
            classes += [entry] if isinstance(entry, str) else filter(None, entry)
    modules = defaultdict(set)
    for name in classes:
        owner, _, path = name.rpartition("--")
        modules[owner].add(path.rpartition(".")[0])
    own = modules.pop("", set())
    if own and not Path(str(spec.source)).is_dir():
        _fetch_modules(Repository(str(spec.source), spec.revision), own)
    if len(modules) > 1:
        raise InputError(
            f"{spec.source} takes code from {' and '.join(modules)}, and transformers can pin only "
            "one repository's. Copy the code into the model's folder, and name it in `auto_map`."
        )
    for owner, names in modules.items():
        repository = Repository(owner, spec.code_revision, [f"{min(names)}.py"])
        _fetch_modules(repository, names)
        return {"code_revision": repository.folder.name}
    return {}


def _fetch_modules(repository: "Repository", pending: set[str]) -> None:
    """These Python modules, and those that they import."""
    from transformers.dynamic_module_utils import get_relative_imports

    folder, seen = repository.folder, set[str]()
    while pending := pending - seen:
        seen |= pending
        paths = [f"{module.replace('.', '/')}.py" for module in pending]
        repository.fetch(paths)
        fetched = [folder / path for path in paths if (folder / path).exists()]
        pending = {module for path in fetched for module in get_relative_imports(path)}


def _settings(folder: Path, name: str) -> dict:
    return read_json(folder / name) if (folder / name).exists() else {}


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
