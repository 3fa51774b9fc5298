"""The one step that takes in the results of earlier releases.

Examples and vectors up to 0.3.0 are made again if their inputs are now read in another way. Stamps
up to 0.2.0 do not list their inputs, and some of those releases' results were wrong. Each is
verified here, and then its stamp is completed, so that no other code need know its version. A
result that is wrong, or that cannot be verified, is made again.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from metaprobe.data import tasks
from metaprobe.data.dataset import Dataset
from metaprobe.data.tasks import read_examples, vectors_of
from metaprobe.encoders.files import is_model_file
from metaprobe.encoders.spec import READING, ModelSpec
from metaprobe.foundation import artefacts
from metaprobe.foundation.artefacts import Stamp, load_record, read_stamp, stored_stamp
from metaprobe.foundation.digests import file_digests, remembered
from metaprobe.foundation.errors import InputError
from metaprobe.foundation.placeholders import placeholders_among
from metaprobe.freshness.judge import Freshness
from metaprobe.freshness.steps import UPGRADED, Step, made_from, origins, stamp_paths
from metaprobe.migrations import old_vectors
from metaprobe.pipeline.graph import Graph

FIRST_VERSION = "0.1.0"


class Upgrade:
    """Its `freshness` judges a study's results, and verifies the earlier releases' as it goes."""

    def __init__(self, graph: Graph) -> None:
        self.study, self.folder = graph.study, Path(graph.study.folder)
        self.freshness = Freshness(
            self.folder, graph.step_of, self._checksum, self._faults, self._read_otherwise
        )
        self._read_again = cache(self._read_task)

    def complete_stamps(self, steps: Iterable[Step]) -> None:
        """Give each current result the list of its inputs. A step follows those that it needs."""
        for step in steps:
            stamps = [stamp for path in step.outputs for stamp in self.freshness.stamps(path)]
            if all(map(origins, stamps)) or self.freshness.fault(step.outputs[0]):
                continue
            maker = self.freshness.maker(step)
            info: dict[str, Any] = {
                UPGRADED: made_from(maker, self.folder, file_digests(maker.files, self.folder))
            }
            if endings := stamps[0].info.get("trimmed"):
                cuts = [(*place, [("text", "", ending)]) for ending, place in endings.items()]
                info |= {"trimmed_cells": cuts}
            for path in {own for name in step.outputs for own in stamp_paths(self.folder / name)}:
                with suppress(InputError):  # it is damaged, which the job that reads it will report
                    artefacts.add_to_stamp(path, **info)

    def _checksum(self, path: str) -> str:
        return file_digests([path], self.folder)[path]

    def _faults(self, step: Step, stamp: Stamp) -> Iterator[str]:
        if stamp.kind == "table" or step.rule.startswith("transfer"):
            yield "its stamp does not list all its inputs"
        yield from self._changed_files(step, stamp)
        yield from self._changed_results(step, stamp)
        try:
            if mistake := self._mistake(step, stamp):
                yield f"metaprobe {stamp.version} {mistake}"
        except (InputError, OSError) as error:
            yield f"metaprobe {stamp.version} stored it, and it cannot be verified ({error})"

    def _changed_files(self, step: Step, stamp: Stamp) -> Iterator[str]:
        changed = partial(self.freshness.changed_files, step.files)
        if stamp.kind == "model":
            recorded = _model_checksums(load_record(self.folder / step.outputs[0], "model")[0])
            yield from changed(recorded)
            yield from (f"{p} is no longer in the model" for p in recorded if p not in step.files)
        elif stamp.kind == "examples":
            yield from changed(stamp.info["sha256"])
        elif stamp.info.get("module_sha256"):
            yield from changed(stamp.info["module_sha256"])

    def _changed_results(self, step: Step, stamp: Stamp) -> Iterator[str]:
        """Such a stamp has the digests of its ancestors by their kind, and not by their path."""
        known: set[str] = set()
        for path in step.results:
            sources = self.freshness.stamps(path)
            if self.freshness.step_of(path).rule in ("fetch_corpus", "fetch_model"):
                if any(_was_fetched_since(self.folder / path, own, stamp) for own in sources):
                    yield f"{path} has been made again since"
                continue
            if not (self.folder / path).exists():
                yield f"{path} is gone, and the stamp does not say how that was made"
            elif not sources:  # it is damaged, which the job that reads it will report
                known.update(stamp.lineage)
            elif stamp.lineage and not any(source.name in stamp.lineage for source in sources):
                yield f"it was not made from {path}"
            for source in sources:
                if stamp.lineage.get(source.name, source.digest) != source.digest:
                    yield f"{path} has been made again since"
                known.update([source.name, *source.lineage])
        for name in stamp.lineage.keys() - known:
            yield f"it was made from {name}, which is no longer among its inputs"

    def _mistake(self, step: Step, stamp: Stamp) -> str | None:
        """What the release did wrongly in making this result, if anything."""
        path, parts = self.folder / step.outputs[0], step.outputs[0].split("/")
        is_first = stamp.version == FIRST_VERSION
        if stamp.kind == "examples" and any("not UTF-8" in n for _, n in stamp.info["notes"]):
            return "guessed the encoding of a file"
        if step.rule == "read_task" and self.study.task(parts[1]).train:
            return self._misread(parts[1], stamp)
        if step.rule == "ready_vectors" and self.study.task(parts[1]).train:
            return self._other_vectors(path, parts[1], int(parts[3]))
        if stamp.kind == "vectors" and "model" in stamp.parameters:
            return self._other_embedding(step, stamp)
        if step.rule in ("cluster", "fit_baselines") and is_first:
            clusters = stored_stamp(path.with_name("clusters.safetensors"))
            if not clusters or clusters.info["summary"]["conflicting_examples"]:
                return "broke ties between labels by their order"
        return None

    def _read_task(self, task: str) -> Dataset:
        return read_examples(task, self.study.task(task), Path(), self.study.config.seed, None)

    def _misread(self, task: str, stamp: Stamp) -> str | None:
        """Each stored example must be read as it was. Which of them were held out may differ."""
        spec, kinds = self.study.task(task), [kind for kind, _ in stamp.info["notes"]]
        if "unused column" in kinds and spec.columns.split is None:
            return f"did not follow the splits in {spec.train}"
        if spec.ignore_labels is None and placeholders_among(stamp.info["classes"]):
            return f"took a placeholder in {spec.train} for a class"
        return None if self._has_same_examples(task) else f"misread {spec.train}"

    def _has_same_examples(self, task: str) -> bool:
        (stored, stamp), whole = Dataset.load(self.study.examples(task)), self._read_again(task)
        spec = self.study.task(task)
        is_complete = len(stored) == len(whole) or spec.max_train or spec.max_test
        has_width = whole.size["width"] == stamp.info["size"]["width"]
        return bool(is_complete and has_width) and set(stored.contents) <= set(whole.contents)

    def _other_vectors(self, path: Path, task: str, layer: int) -> str | None:
        """The stamp lacks the checksum of the file that the vectors were read from."""
        stored = Dataset.load(self.study.examples(task))[0]
        vectors = vectors_of(stored, self._read_again(task), task)
        found = vectors.copy(layer, np.empty(vectors.shape, np.float32))
        is_right = np.array_equal(found, artefacts.load_matrix(path, "vectors")[0])
        return None if is_right else f"stored other vectors than {self.study.task(task).train} has"

    def _other_embedding(self, step: Step, stamp: Stamp) -> str | None:
        spec = ModelSpec(**step.parameters["model"])
        mistake = old_vectors.noted_mistake(spec, stamp, read_stamp(self._examples_of(step)))
        if mistake or not old_vectors.needs_embedding(spec, stamp):
            return mistake
        return self._embedded_again(step, stamp, old_vectors.found_mistake)

    def _read_otherwise(self, step: Step, stamp: Stamp) -> Iterator[str]:
        """The fault of examples or vectors whose inputs are now read in another way."""
        difference, reading = None, stamp.info.get("reading")
        try:
            if step.rule == "read_task" and reading != tasks.READING:
                task = step.outputs[0].split("/")[1]
                key = [task, stamp.digest, stamp.parameters, stamp.info["sha256"]]
                difference = remembered(self.folder, key, self._other_examples, task)
            is_embedded = stamp.kind == "vectors" and "model" in stamp.parameters
            is_in_doubt = is_embedded and reading != READING
            if is_in_doubt and old_vectors.may_be_read_otherwise(stamp, self._examples_of(step)):
                difference = self._embedded_again(step, stamp, old_vectors.found_difference)
        except (InputError, OSError) as error:
            difference = f"stored it, and it cannot be verified ({error})"
        yield from [f"metaprobe {stamp.version} {difference}"] if difference else []

    def _other_examples(self, task: str) -> str | None:
        if (spec := self.study.task(task)).corrections:
            return "corrected the examples before it drew the test set, and forgot which to keep"
        return None if not spec.train or self._has_same_examples(task) else f"misread {spec.train}"

    def _examples_of(self, step: Step) -> Path:
        return self.folder / next(path for path in step.results if path.endswith(".parquet"))

    def _embedded_again(self, step: Step, stamp: Stamp, compare: Callable) -> str | None:
        record_path = next(path for path in step.results if path.startswith("models/"))
        spec, examples = ModelSpec(**step.parameters["model"]), self._examples_of(step)
        folder = self.folder / step.outputs[0]
        (record, _) = load_record(self.folder / record_path, "model")
        # Where the pass is gone, a setting still has its link to one layer.
        matrices = sorted(folder.glob("*.npy")) or self._linked(step, stamp)
        local = spec.model_dump() | record["local"]
        key = [
            compare.__name__,
            record,
            *(read_stamp(path.with_suffix(".json")).digest for path in matrices),
        ]
        paths = list(map(str, matrices))
        return remembered(self.folder, key, compare, local, str(examples), paths)

    def _linked(self, step: Step, stamp: Stamp) -> list[Path]:
        _, task, model, _ = step.outputs[0].split("/")
        return [self.folder / "settings" / task / model / str(stamp.info["layer"]) / "vectors.npy"]


def _model_checksums(record: dict) -> dict[str, str]:
    return {path: digest for path, digest in record["sha256"].items() if is_model_file(path)}


def _was_fetched_since(path: Path, source: Stamp, stamp: Stamp) -> bool:
    """Whether a corpus or a model is no longer the one that the result was made from."""
    if source.kind == "corpus":
        checksums = load_record(path / "source.json", "corpus")[0]["sha256"]
        return stamp.kind == "examples" and not checksums.items() <= stamp.info["sha256"].items()
    record = load_record(path, "model")[0]
    is_same_commit = record["local"].get("revision") == stamp.info.get("revision")
    return not is_same_commit or _model_checksums(record) != _model_checksums(stamp.info)
