"""A job's files and settings, with loaders that keep track of where its inputs came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from metaprobe import artefacts
from metaprobe.artefacts import Arrays, Stamp
from metaprobe.errors import Note

if TYPE_CHECKING:
    import pandas as pd

    from metaprobe.data.dataset import Dataset


@dataclass
class Job:
    inputs: Mapping[str, list[str]]
    outputs: Mapping[str, list[str]]
    params: Mapping[str, Any]
    wildcards: Mapping[str, str] = field(default_factory=dict)
    resources: Mapping[str, Any] = field(default_factory=dict)
    threads: int = 1
    device: str = "cpu"
    notes: list[Note] = field(default_factory=list)
    loaded: dict[str, Stamp] = field(default_factory=dict)

    def input(self, name: str) -> str:
        return self.inputs[name][0]

    def output(self, name: str) -> Path:
        return Path(self.outputs[name][0])

    @property
    def study_folder(self) -> Path:
        """results/<study>, under which every output lies."""
        return Path(*self.output(next(iter(self.outputs))).parts[:2])

    def within(self, setting: str) -> "Job":
        """The inputs that belong to one setting, for a job that spans several."""
        own = {
            name: [path for path in paths if _setting_of(path) == setting]
            for name, paths in self.inputs.items()
        }
        return replace(self, inputs=own, loaded={})

    def settings(self, name: str) -> list[str]:
        """The settings that an input's files belong to, as task/model/layer."""
        return list(dict.fromkeys(map(_setting_of, self.inputs.get(name, []))))

    def dataset(self) -> "Dataset":
        from metaprobe.data.dataset import Dataset

        return self._track(self.input("examples"), Dataset.load(self.input("examples")))

    def matrix(self, path: str | Path) -> np.ndarray:
        return self._track(path, artefacts.load_matrix(path, "vectors"))

    def vectors(self) -> np.ndarray:
        return self.matrix(self.input("vectors"))

    def arrays(self, kind: str, path: str | None = None) -> Arrays:
        path = path or self.input(kind)
        return self._track(path, artefacts.load_arrays(path, kind))

    def table(self, kind: str, path: str | None = None) -> "pd.DataFrame":
        path = path or self.input(kind)
        return self._track(path, artefacts.load_table(path, kind))

    def record(self, kind: str, path: str) -> dict[str, Any]:
        return self._track(path, artefacts.load_record(path, kind))

    def info(self, name: str) -> dict[str, Any]:
        """What the stamp of an input that is already loaded says."""
        return self.loaded[self.input(name)].info

    def stamp(self, kind: str, part: str = "", **info: Any) -> Stamp:
        lineage = artefacts.lineage(self.loaded)
        return Stamp(kind, dict(self.params), lineage, {"notes": self.notes, **info}, part)

    def save_arrays(self, kind: str, arrays: Arrays, part: str = "", **info: Any) -> None:
        artefacts.save_arrays(self.output(kind), arrays, self.stamp(kind, part, **info))

    def save_table(self, kind: str, rows: Any, **info: Any) -> None:
        import pandas as pd

        artefacts.save_table(self.output(kind), pd.DataFrame(rows), self.stamp(kind, **info))

    def _track(self, path: str | Path, loaded: tuple[Any, Stamp]) -> Any:
        content, self.loaded[str(path)] = loaded
        artefacts.lineage(self.loaded)  # refuse a mismatch before any work is done
        return content


def _setting_of(path: str) -> str:
    """task/model/layer, for a path under results/<study>/settings."""
    parts = Path(path).parts
    return "/".join(parts[3:6]) if parts[2:3] == ("settings",) else ""
