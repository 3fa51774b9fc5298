"""How a study's forward passes are divided into shards, and the disk that they will take."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from metaprobe.foundation.artefacts import write_text
from metaprobe.foundation.disk import require_disk
from metaprobe.foundation.errors import InputError
from metaprobe.foundation.places import READY, Place
from metaprobe.foundation.schema import NAME
from metaprobe.pipeline.config import MAX_SHARDS
from metaprobe.pipeline.resources import size_of
from metaprobe.pipeline.study import Study

SHARD_MINUTES = 30  # of work, at the cautious rate of the device


class Passes:
    """A pass is named by its task and its model's folder, as in "truth/gpt2+random".

    `has_gpu` says whether embedding is given one. A job on a cluster builds the graph again, when
    more is known of the tasks, so it `follows` the counts that the run recorded at its start.
    """

    def __init__(self, study: Study, has_gpu: bool, follows: bool) -> None:
        self.study, self.has_gpu, self.follows = study, has_gpu, follows
        self._record = Path(study.folder, ".cache/shards.json")

    @cached_property
    def shards(self) -> dict[str, int]:
        """The number of shards of each pass that has several."""
        if self.follows:
            with suppress(FileNotFoundError):
                return json.loads(self._record.read_bytes())
        passes = ((task, place) for task, place in self.study.passes if place.model != READY)
        counts = {f"{task}/{place.folder}": self._count(task, place) for task, place in passes}
        return {name: count for name, count in counts.items() if count > 1}

    @property
    def sharded_task(self) -> str:
        """A pattern for the wildcard {task} that fits only where {task}/{model} has shards."""
        return f"(?={'|'.join(re.escape(name + '/') for name in self.shards) or '/'}){NAME}"

    def record(self) -> None:
        write_text(self._record, json.dumps(self.shards))

    def shard_files(self, wildcards: Mapping[str, str]) -> list[str]:
        name = f"{wildcards['task']}/{wildcards['model']}"
        folder = f"{self.study.folder}/.cache/shards/{name}/{wildcards['layers']}"
        return [f"{folder}/{k}-of-{self.shards[name]}.json" for k in range(self.shards[name])]

    def require_disk(self, waiting: Iterable[Mapping[str, str]]) -> None:
        """`waiting` has the wildcards of each pass that a run will make."""
        waiting, folder = list(waiting), Path(self.study.folder)
        remedy = "Make room, link results/ to a larger disk, or use fewer `layers` or `max_train`"
        try:
            require_disk("The vectors", self._bytes(waiting, must_read=False), folder, remedy)
        except InputError:  # a guess refuses nothing
            require_disk("The vectors", self._bytes(waiting, must_read=True), folder, remedy)

    def _bytes(self, waiting: list[Mapping[str, str]], must_read: bool) -> float:
        """A pass is held twice while its parts are joined. All shards may come before any join."""
        total, largest = 0.0, 0.0
        for wildcards in waiting:
            task, model, layers = (wildcards[name] for name in ("task", "model", "layers"))
            size = size_of(self.study, task, Place.from_folder(model).model, must_read)
            needed = 1e6 * size.vectors_mb * len(layers.split("_"))
            study = Path(self.study.folder)
            saved = _bytes_in(study / ".cache/vectors" / model / "for" / task)
            parts = max(needed - saved, 0)
            is_sharded = f"{task}/{model}" in self.shards
            total += needed + parts * is_sharded
            largest = max(largest, parts * (not is_sharded))
        return total + largest

    def _count(self, task: str, place: Place) -> int:
        if given := self.study.config.embedding.shards:
            return given
        minutes = self.study.core.embed(task, place, "0").work.minutes(self.has_gpu)
        return min(math.ceil(minutes / SHARD_MINUTES), MAX_SHARDS)


def _bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*.npy"))
