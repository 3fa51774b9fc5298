"""The origin of vectors, from a notebook's model or from the stamp of a study's pass."""

import json
from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, cast

from metaprobe.data.dataset import Dataset
from metaprobe.encoders.spec import ModelSpec
from metaprobe.foundation.artefacts import Stamp, file_digest
from metaprobe.foundation.digests import file_identity
from metaprobe.foundation.origins import Origin
from metaprobe.foundation.schema import changed


def of_named_model(name: str, spec: ModelSpec, revision: str | None) -> Origin:
    """The fields that identify a model which is named as a catalogue entry, hub id or folder."""
    digests = (_digest(path, *file_identity(path)) for path in spec.local_files)
    return _known(
        model=_absolute(spec.source or name),
        revision=revision,
        checksum=_checksum(digests),
        precision=spec.precision,
        max_length=spec.max_length,
    )


def of_loaded_model(model: Any) -> Origin:
    """The fields that identify a model of transformers, by what it was loaded from."""
    name = model.name_or_path
    return _known(model=_absolute(name) if name else None, loaded=True)


def of_examples(dataset: Dataset, spec: ModelSpec, pooled_by: str, is_apart: bool) -> Origin:
    """The fields that say how the examples were put to the model, and pooled.

    A conversation is laid out in the chat template whatever `chat` is, so that is then left out.
    """
    takes_end = (pooled_by if spec.sentence_pooling == "auto" else spec.sentence_pooling) == "last"
    origin = _known(
        chat=dataset.prompt.chat if dataset.messages is None else None,
        special_tokens=dataset.prompt.special_tokens,
        spans=len(dataset.word_spans[0]),
        pairs=dataset.text_pairs is not None,
        pair=None if dataset.text_pairs is None else "apart" if is_apart else "together",
        turns=dataset.prompt.turns,
        at_last_word=_ends_in_reply(dataset) if takes_end else None,
        pooling=spec.sentence_pooling,
        pooled_by=pooled_by if spec.sentence_pooling == "auto" else None,
        subword_pooling=spec.subword_pooling,
    )
    template = dataset.prompt.template
    origin |= {"chat_options": dataset.prompt.chat_options or None}
    return origin | {"template": None if template == "{text}" else template}


def _ends_in_reply(dataset: Dataset) -> bool | None:
    conversations = filter(None, dataset.columns.get("messages", ()))
    return any(json.loads(text)[-1]["role"] == "assistant" for text in conversations) or None


def of_stored_vectors(stamp: Stamp, dataset: Dataset) -> Origin:
    """The origin of one layer that a study has embedded. Ready vectors have none."""
    if "model" not in stamp.parameters:
        return {}
    spec, info = ModelSpec(**stamp.parameters["model"]), stamp.info
    return of_examples(dataset, spec, info["sentence_pooling"], "pair" in info) | _known(
        model=_absolute(spec.source or str(spec.weights)),
        revision=info.get("revision"),
        checksum=_checksum(info["sha256"].values()),
        untrained=stamp.parameters.get("random_seed") is not None,
        precision=info.get("dtype"),
        max_length=spec.max_length,
        site=stamp.parameters.get("site", "residual"),
        layer=info["layer"],
        config=changed(spec, {"base", "options", "subword_pooling"}) or None,
    )


def _known(**fields: Any) -> Origin:
    return cast(Origin, {name: value for name, value in fields.items() if value is not None})


def _absolute(name: str) -> str:
    return str(Path(name).resolve()) if Path(name).exists() else name


@cache
def _digest(path: str, *_identity: int) -> str:
    """A file is read once in a process, unless its size, inode or times change."""
    return file_digest(path)


def _checksum(digests: Iterable[str]) -> str | None:
    """One digest for all of a folder's files, wherever the folder is."""
    listed = sorted(digests)
    return sha256("".join(listed).encode()).hexdigest() if listed else None
