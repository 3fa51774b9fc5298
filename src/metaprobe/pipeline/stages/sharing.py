"""Embedding a text once for a model, however many of a study's tasks have it.

Each task has a pass of its own, so that adding a task reruns no other. A pass first copies the
examples that a finished pass has too. While it embeds the rest, it also pools the examples that the
waiting tasks have in the same passages, and leaves those in the study's cache for them. Passes that
have much in common take turns.
"""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
from filelock import FileLock
from pyarrow.parquet import read_table

from metaprobe.data.dataset import Dataset
from metaprobe.data.prompts import Prompt
from metaprobe.encoders.base import Encoder
from metaprobe.encoders.extraction import Request, vector_width
from metaprobe.foundation import artefacts
from metaprobe.foundation.artefacts import Stamp
from metaprobe.foundation.errors import InputError
from metaprobe.freshness.steps import origins, short_digest
from metaprobe.pipeline.job import Job
from metaprobe.pipeline.vectors_set_aside import EXAMPLES, earlier_folder, forget

WORTH_WAITING = 0.01  # two tasks take turns if they have this share of their passages in common
_MADE_BY = [
    "revision",
    "base",
    "sha256",
    "module_sha256",
    "dtype",
    "reading",
    "sentence_pooling",
    "chat",
    "chat_date",
]


class Sharing:
    """`stamp` is that of any matrix of the job's own pass."""

    def __init__(self, job: Job, dataset: Dataset, stamp: Stamp) -> None:
        self.task, self.model_folder = job.wildcards["task"], job.place.folder
        self.folder = job.study_folder
        self.cache = job.study_folder / ".cache/vectors" / self.model_folder
        self.dataset, self.maker = dataset, _maker(stamp)
        self.layers = job.study.layers_by_task(job.place)
        own, texts = set(dataset.passages), set(dataset.columns["texts"])
        self.related: dict[str, tuple[Dataset, Stamp]] = {}
        self.rivals, self.own_layers = [self.task], job.wildcards["layers"].split("_")
        self.earlier_folder = earlier_folder(self.folder, self.task, self.model_folder)
        self.earlier: list[tuple[Dataset, Stamp]] = []  # its examples before they changed, if any
        with suppress(FileNotFoundError, InputError):
            self.earlier.append(Dataset.load(self.earlier_folder / EXAMPLES))
        for task in self.layers.keys() - {self.task}:
            with suppress(FileNotFoundError, InputError):  # its own jobs will report that
                with artefacts.reading(
                    path := job.study.examples(task)
                ):  # one column is quick to read
                    if texts.isdisjoint(_texts_in(path)):
                        continue
                other, examples = Dataset.load(path)
                if common := len(own.intersection(other.passages)):
                    self.related[task] = other, examples
                    if common >= WORTH_WAITING * len(own):
                        self.rivals.append(task)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait for the passes of related tasks that are running, and keep the others waiting."""
        self.cache.mkdir(parents=True, exist_ok=True)
        with ExitStack() as locks:
            for task in sorted(self.rivals):  # in one order, so that no two wait for each other
                locks.enter_context(FileLock(self.cache / f"{task}.lock"))
            yield
            shutil.rmtree(self.cache / "for" / self.task, ignore_errors=True)
            forget(self.earlier_folder, self.own_layers)

    def copy_known(self, layer: int, out: np.ndarray) -> np.ndarray:
        """Fill in the rows that other passes have made. Return the mask of those rows."""
        known, own = np.zeros(len(out), bool), None
        for keys, path in self._sources(layer):
            own = _keys(self.dataset) if own is None else own
            with suppress(FileNotFoundError, InputError):  # it may be being made again
                matrix, stamp = artefacts.load_matrix(path, "vectors")
                if _maker(stamp) == self.maker:
                    places = dict(zip(keys.tolist(), range(len(keys)), strict=True))
                    for row in np.flatnonzero(np.isin(own, keys) & ~known):
                        out[row], known[row] = matrix[places[own[row]]], True
        return known

    @contextmanager
    def for_others(
        self, encoder: Encoder, rows: np.ndarray, pooling: str, stamp: Stamp
    ) -> Iterator[list[Request]]:
        """What the waiting tasks want of the passages of these rows. It is stored on success."""
        passages, requests = {self.dataset.passages[row] for row in rows}, []
        with ExitStack() as files:
            for task, (other, _) in sorted(self.related.items()):
                layers = [layer for layer in self.layers[task] if not self._stored(task, layer)]
                common = other.select(train=np.flatnonzero([p in passages for p in other.passages]))
                if not (layers and len(common)):
                    continue
                keys = _keys(common)
                folder = self.cache / "for" / task / short_digest(keys.tolist())
                with artefacts.atomic(folder / "keys.npy") as scratch, scratch.open("wb") as stream:
                    np.save(stream, keys)
                outputs = {}
                for layer in layers:
                    shape = len(common), vector_width(encoder, common, layer)
                    matrix = artefacts.writing_matrix(folder / f"{layer}.npy", shape, stamp)
                    outputs[pooling, layer] = files.enter_context(matrix)
                requests.append(Request(common, outputs, range(len(common))))
            yield requests

    def _sources(self, layer: int) -> Iterator[tuple[np.ndarray, Path]]:
        """Matrices of this layer that may have some of the examples, with their rows' keys."""
        for path in sorted((self.cache / "for" / self.task).glob(f"*/{layer}.npy")):
            yield np.load(path.with_name("keys.npy")), path
        stored = [(self.earlier_folder / f"{layer}.json", own) for own in self.earlier]
        for task, own in sorted(self.related.items()):
            stored += [(path, own) for path in self._stored(task, layer)[:1]]
        for path, (other, examples) in stored:
            stamp = artefacts.stored_stamp(path)
            if stamp and _was_made_from(stamp, examples):
                yield _keys(other), path.with_suffix(".npy")

    def _stored(self, task: str, layer: int) -> list[Path]:
        """The stamps of a task's layer: in its pass, and in its setting's folder."""
        passes = (self.folder / "passes" / task / self.model_folder).glob(f"*/{layer}.json")
        linked = self.folder / "settings" / task / self.model_folder / str(layer) / "vectors.json"
        return [path for path in (*sorted(passes), linked) if path.exists()]


def _maker(stamp: Stamp) -> str | None:
    """Equal for matrices that one model made in one way. None if it has not been verified."""
    parameters = {name: value for name, value in stamp.parameters.items() if name != "prompt"}
    made_by = [parameters, *map(stamp.info.get, _MADE_BY)]
    return short_digest(made_by) if origins(stamp) else None


def _was_made_from(vectors: Stamp, examples: Stamp) -> bool:
    """The examples' digest does not cover their prompt, which may have changed since."""
    prompt = {k: value for k, value in examples.parameters["task"].items() if k in Prompt._fields}
    has_prompt = vectors.parameters.get("prompt", {}) == prompt
    return has_prompt and vectors.lineage.get("examples") == examples.digest


def _keys(dataset: Dataset) -> np.ndarray:
    """Equal for examples that have the same passage and the same targets."""
    passages = map(cache(short_digest), dataset.passages)
    return np.array(list(map(short_digest, zip(passages, dataset.word_spans, strict=True))))


def _texts_in(examples: str) -> list[str]:
    column = read_table(examples, columns=["text"], read_dictionary=["text"])["text"]
    return [text for chunk in column.chunks for text in chunk.dictionary.to_pylist()]
