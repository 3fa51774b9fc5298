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
from metaprobe.encoders.extraction import is_apart
from metaprobe.encoders.resuming import StoredExamples, example_keys
from metaprobe.encoders.vector_store import VectorStore
from metaprobe.foundation import artefacts
from metaprobe.foundation.artefacts import Stamp
from metaprobe.foundation.digests import short_digest
from metaprobe.foundation.errors import InputError
from metaprobe.freshness.steps import origins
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
    """`stamp` is that of any matrix of the job's own pass.

    Attributes
    ----------
    related : the other tasks that have some of its passages; and its own earlier examples, if any.
    """

    def __init__(self, job: Job, dataset: Dataset, stamp: Stamp) -> None:
        self.task, self.model_folder = job.wildcards["task"], job.place.folder
        self.folder = job.study_folder
        self.cache = _cache_of(job)
        self.dataset, self.maker = dataset, maker_of(stamp)
        self.layers = job.study.layers_by_task(job.place)
        own, texts = set(dataset.passages), set(dataset.columns["texts"])
        self.related: dict[str, tuple[Dataset, Stamp]] = {}
        self.rivals = [self.task]
        self.earlier_folder = earlier_folder(self.folder, self.task, self.model_folder)
        with suppress(FileNotFoundError, InputError):
            self.related[self.task] = Dataset.load(self.earlier_folder / EXAMPLES)
        for task in self.layers.keys() - {self.task}:
            with suppress(FileNotFoundError, InputError):  # its own jobs will report that
                path = job.study.examples(task)
                with artefacts.reading(path):  # one column is quick to read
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

    def copy_known(self, examples: StoredExamples) -> None:
        """Add to their store the examples that finished passes have, and that it lacks."""
        sources = {layer: list(self._sources(layer)) for layer in examples.layers}
        if not any(sources.values()):
            return
        keys, lacking = example_keys(self.dataset), set(np.concatenate(examples.lacking()))
        places_in = cache(lambda task: {key: k for k, key in enumerate(self._keys_of(task))})
        for layer, paths in sources.items():
            unknown = lacking.copy()
            for task, path in paths:
                places = places_in(task)
                rows = sorted(row for row in unknown if keys[row] in places)
                with suppress(FileNotFoundError, InputError):  # it may be being made again
                    if rows and maker_of(artefacts.read_stamp(path)) == self.maker:
                        matrix, _ = artefacts.load_matrix(path.with_suffix(".npy"), "vectors")
                        examples.add(layer, rows, (matrix[places[keys[row]]] for row in rows))
                        unknown -= set(rows)

    def for_others(self, encoder: Encoder, own: StoredExamples) -> Iterator[StoredExamples]:
        """What the waiting tasks want of the passages that this pass is about to read."""
        passages = {self.dataset.passages[row] for rows in own.lacking() for row in rows}
        for task, (other, _) in sorted(self.related.items()):
            if task == self.task:
                continue
            layers = [layer for layer in self.layers[task] if not self._stored(task, layer)]
            common = other.select(train=np.flatnonzero([p in passages for p in other.passages]))
            if layers and len(common):
                store = VectorStore(self.cache / "for" / task / self.maker)
                yield StoredExamples(store, common, layers, is_apart(encoder, common), own.heads)

    def _keys_of(self, task: str) -> list[str]:
        return example_keys(self.related[task][0])

    def _sources(self, layer: int) -> Iterator[tuple[str, Path]]:
        """The stamps of this layer's matrices that may have some of the examples, by task."""
        for task, (_, examples) in sorted(self.related.items()):
            earlier = [self.earlier_folder / f"{layer}.json"]
            for path in earlier if task == self.task else self._stored(task, layer)[:1]:
                stamp = artefacts.stored_stamp(path)
                if stamp and origins(stamp) and _was_made_from(stamp, examples):
                    yield task, path

    def _stored(self, task: str, layer: int) -> list[Path]:
        """The stamps of a task's layer: in its pass, and in its setting's folder."""
        passes = (self.folder / "passes" / task / self.model_folder).glob(f"*/{layer}.json")
        linked = self.folder / "settings" / task / self.model_folder / str(layer) / "vectors.json"
        return [path for path in (*sorted(passes), linked) if path.exists()]


def maker_of(stamp: Stamp) -> str:
    """Equal for matrices that one model made in one way."""
    parameters = {name: value for name, value in stamp.parameters.items() if name != "prompt"}
    return short_digest([parameters, *map(stamp.info.get, _MADE_BY)])


def work_folder(job: Job) -> Path:
    """Where the vectors for the job's task and model wait, in a store for each `maker_of` them."""
    return _cache_of(job) / "for" / job.wildcards["task"]


def clear_up(job: Job, layers: list[int]) -> None:
    """Delete what the cache held for a pass that is now stored. Other layers' parts stay."""
    folder = work_folder(job)
    for store in (VectorStore(path) for path in folder.glob("*") if path.is_dir()):
        for part in store.parts():
            if not set(layers).isdisjoint(part.layers):
                part.delete()
    if not any(folder.glob("*/[!.]*.npy")):
        shutil.rmtree(folder, ignore_errors=True)
    earlier = earlier_folder(job.study_folder, job.wildcards["task"], job.place.folder)
    forget(earlier, list(map(str, layers)))


def _cache_of(job: Job) -> Path:
    return job.study_folder / ".cache/vectors" / job.place.folder


def _was_made_from(vectors: Stamp, examples: Stamp) -> bool:
    """The examples' digest does not cover their prompt, which may have changed since."""
    prompt = {k: value for k, value in examples.parameters["task"].items() if k in Prompt._fields}
    has_prompt = vectors.parameters.get("prompt", {}) == prompt
    return has_prompt and vectors.lineage.get("examples") == examples.digest


def _texts_in(examples: str) -> list[str]:
    column = read_table(examples, columns=["text"], read_dictionary=["text"])["text"]
    return [text for chunk in column.chunks for text in chunk.dictionary.to_pylist()]
