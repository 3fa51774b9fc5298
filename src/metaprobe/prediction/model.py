"""Embedding new text exactly as a study embedded its own."""

import warnings
from functools import cached_property
from pathlib import Path

import numpy as np

from metaprobe.data.dataset import Dataset
from metaprobe.data.tokens import TokenVectors
from metaprobe.encoders.base import Encoder
from metaprobe.encoders.extraction import are_same_vectors, extract, extract_tokens, vector_width
from metaprobe.encoders.fetching import fetch_model, is_complete
from metaprobe.encoders.files import named_base
from metaprobe.encoders.loading import load_encoder
from metaprobe.encoders.spec import ModelSpec
from metaprobe.foundation.artefacts import load_record
from metaprobe.foundation.errors import InputError, one_line_a_kind
from metaprobe.foundation.vectors import Vectors
from metaprobe.prediction.stored import StoredSetting

CHECKED = 3  # training examples that are embedded again, to prove that the model is the same


class StudyModel:
    """`source` is where the model is now, if it has moved since the study ran."""

    def __init__(self, stored: StoredSetting, source: str | None, device: str | None) -> None:
        self.stored, self.source, self.device = stored, source, device
        self.stamp = stored.stamps["vectors"]
        self.spec = ModelSpec(**self.stamp.parameters["model"])

    def embed(self, dataset: Dataset) -> np.ndarray:
        """A training example gets its stored vector, so that the geometry knows it exactly."""
        known, train = self.stored.dataset, self.stored.dataset.train
        keys = zip(known.passages[train], known.word_spans[train], strict=True)
        rows = {key: row for row, key in enumerate(keys)}
        vectors = self._embed(self._encoder, dataset, warn=True)
        for row, key in enumerate(zip(dataset.passages, dataset.word_spans, strict=True)):
            if key in rows:
                vectors[row] = self.stored.vectors[rows[key]]
        return Vectors.made_by(vectors[None], self.stored.origin, [self.stored.setting.layer])[0]

    def tokens(self, dataset: Dataset) -> TokenVectors:
        layer = self.stored.setting.layer
        vectors, pieces, notes = extract_tokens(self._encoder, dataset, [layer])
        for line in one_line_a_kind(notes):
            warnings.warn(line, stacklevel=3)
        origin = self.stored.origin | {"pooling": "none", "pooled_by": "none"}
        return TokenVectors.of_pieces(Vectors.made_by(vectors, origin, [layer])[0], pieces)

    def _embed(self, encoder: Encoder, dataset: Dataset, warn: bool) -> np.ndarray:
        layer = self.stored.setting.layer
        vectors = np.empty((len(dataset), vector_width(encoder, dataset, layer)), np.float32)
        notes = extract(encoder, dataset, {(self.spec.sentence_pooling, layer): vectors})
        for line in one_line_a_kind(notes if warn else ()):
            warnings.warn(line, stacklevel=4)
        return vectors

    @cached_property
    def _encoder(self) -> Encoder:
        dataset, dtype = self.stored.dataset, self.stamp.info.get("dtype", "float32")
        spec = self._local().model_copy(update={"precision": dtype})
        own_pooling = spec.sentence_pooling == "auto" and dataset.unit == "sentence"
        encoder = load_encoder(spec, self.device, None, own_pooling)
        encoder.use_site(self.stored.setting.site)
        encoder.repeat_chats(self.stamp.info)
        rows = np.unique(np.linspace(0, dataset.n_train - 1, CHECKED).astype(int))
        found = self._embed(encoder, dataset.select(train=rows), warn=False)
        if not are_same_vectors(found, self.stored.vectors[rows], dtype):
            raise InputError(
                f"{spec.source or spec.weights} does not give the vectors that the study stored "
                f"for {self.stored.setting}. Give the model that it used as `source`, or run the "
                "study again with this one."
            )
        return encoder

    def _local(self) -> ModelSpec:
        """The model's files on this machine. A model from the hub is at the study's own commit."""
        path = self.stored.study / "models" / f"{self.stored.setting.model}.json"
        record, stamp = load_record(path, "model")
        local, spec = record["local"], self.spec
        is_from_hub = "revision" in local
        if is_from_hub and not self.source and is_complete(local, stamp.info.get("files", [])):
            return spec.model_copy(update=local)
        given = {key: getattr(spec, key) for key in ("source", "base", "options", "weights")}
        paths = {key: self._found(value) for key, value in given.items() if value}
        if self.source:
            paths["source"] = self.source
        elif spec.source and not is_from_hub and not Path(paths["source"]).is_dir():
            raise InputError(
                f"The study's model, {spec.source}, is no longer at "
                f"{self.stored.beside_study(spec.source)}. Give its folder as `source`."
            )
        if spec.source and not spec.base and (base := named_base(Path(paths["source"]))):
            is_fixed = Path(local["base"]).is_absolute()
            paths["base"] = local["base"] if is_fixed else self._found(base)
        revision = local.get("revision") if paths.get("source") == spec.source else None
        spec = spec.model_copy(
            update={**paths, "revision": revision, "code_revision": local.get("code_revision")}
        )
        return spec.model_copy(update=fetch_model(spec))

    def _found(self, location: str) -> str:
        path = self.stored.beside_study(location)
        return str(path) if path.exists() else location
