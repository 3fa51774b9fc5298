"""What a model's folder holds, read without loading its weights."""

import json
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from metaprobe.foundation.errors import InputError

ADAPTER_CONFIG = "adapter_config.json"
# Files that no loader reads: those of file browsers and editors, documents, and a trainer's state.
_UNREAD = [
    *(".*", "thumbs.db", "desktop.ini", "icon\r", "*~", "*.bak", "*.swp", "*:zone.identifier"),
    *("readme*", "license*", "notice*", "notes*", "*.md", "*.pdf", "*.png", "*.jpg", "*.log"),
    *("*.csv", "*.tsv", "*.ipynb", "*_results.json", "trainer_state.json", "training_args.bin"),
    *("optimizer.*", "scheduler.*", "scaler.pt", "rng_state*.pth", "events.out.*"),
]


def is_model_file(path: str) -> bool:
    """Whether a file in a model's folder can affect its vectors."""
    name = Path(path).name.lower()
    return not any(fnmatch(name, pattern) for pattern in _UNREAD)


def files_in(folder: Path) -> list[str]:
    paths = (str(path) for path in folder.glob("*") if path.is_file())
    return sorted(filter(is_model_file, paths))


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


def require_layers(folder: Path, name: str) -> None:
    """Refuse a sentence-transformers model that looks its words up in a table."""
    modules = read_json(path, list) if (path := folder / "modules.json").is_file() else []
    kind = modules[0]["type"].rpartition(".")[2] if modules else ""
    if kind in ("StaticEmbedding", "WordEmbeddings", "BoW"):
        raise InputError(
            f"{name} is a static embedding ({kind}), which has no layers to read. Compute its "
            "vectors with its own `encode`, and give them to a task as ready vectors."
        )


def sentence_options(folder: Path) -> dict[str, Any]:
    """A sentence-transformers model's own settings, such as its prompts and its length limit."""
    paths = (folder / "sentence_bert_config.json", folder / "config_sentence_transformers.json")
    return {key: value for p in paths if p.is_file() for key, value in read_json(p).items()}


def module_files(folder: Path) -> list[str]:
    """The files of a sentence-transformers model's pooling and dense layers."""
    modules = sentence_modules(folder)
    return sorted(path for module in modules for path in files_in(folder / module["path"]))


def named_base(folder: Path) -> str | None:
    """The base model that an adapter's folder names; or None, for any other folder."""
    if not (path := folder / ADAPTER_CONFIG).is_file():
        return None
    return read_json(path).get("base_model_name_or_path") or ""


def read_json(path: Path, kind: type = dict) -> Any:
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Save the model again.") from None
    if not isinstance(content, kind):
        raise InputError(f"{path} does not hold a JSON {kind.__name__}. Save the model again.")
    return content
