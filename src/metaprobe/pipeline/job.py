"""A job's files and parameters, with loaders that keep track of where its inputs came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from metaprobe.data.dataset import Dataset
from metaprobe.foundation import artefacts
from metaprobe.foundation.artefacts import Arrays, Stamp
from metaprobe.foundation.digests import file_digests
from metaprobe.foundation.errors import Note
from metaprobe.foundation.places import Place
from metaprobe.foundation.schema import S
from metaprobe.foundation.settings import Setting
from metaprobe.freshness.steps import MADE_FROM, Step, made_from
from metaprobe.pipeline.analysis import Analysis, place_in
from metaprobe.pipeline.study import Study

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Job:
    """One run of a stage.

    Attributes
    ----------
    inputs, outputs : the rule's files, by the names that the rule gives them.
    params : the `parameters` of the job's plan, and its stage's version.
    config : the study's whole config. A change in it reruns nothing, so use `params` for values.
    analyses : those that the config may ask for.
    function : the stage's function, as "module:name".
    devices : those that the job has reserved. Only a model that is too large uses more than one.
    notes : what was unusual. They are stored in the stamps of the job's outputs.
    loaded : the stamps of the inputs that have been read, by path.
    step : the job as the config describes it.
    checksums : those of the user's files among its inputs.
    made_from : what its outputs record of that step, and of its inputs as they were at the start.
    """

    inputs: Mapping[str, list[str]]
    outputs: Mapping[str, list[str]]
    params: Mapping[str, Any]
    wildcards: Mapping[str, str]
    config: Mapping[str, Any]
    analyses: tuple[type[Analysis], ...] = ()
    resources: Mapping[str, Any] = field(default_factory=dict)
    threads: int = 1
    rule: str = ""
    function: str = ""
    log: str = ""
    devices: list[str] = field(default_factory=lambda: ["cpu"])
    notes: list[Note] = field(default_factory=list)
    loaded: dict[str, Stamp] = field(default_factory=dict)
    step: Step | None = None
    checksums: dict[str, str] = field(default_factory=dict)
    made_from: dict[str, Any] = field(default_factory=dict)

    def record_inputs(self) -> None:
        """This comes before the work, so that a file which changes meanwhile is read again."""
        if self.step:
            self.checksums = file_digests(self.step.files, self.study_folder)
            self.made_from = made_from(self.step, self.study_folder, self.checksums)

    @property
    def device(self) -> str:
        return self.devices[0]

    def input(self, name: str) -> str:
        return self.inputs[name][0]

    def output(self, name: str) -> Path:
        return Path(self.outputs[name][0])

    @cached_property
    def study(self) -> Study:
        return Study(self.config, self.analyses)

    @property
    def study_folder(self) -> Path:
        return Path("results", str(self.config["study"]))

    @property
    def place(self) -> Place:
        return place_in(self.wildcards)

    @property
    def setting(self) -> Setting:
        return Setting(self.wildcards["task"], self.place)

    def within(self, setting: Setting) -> "Job":
        """This job with only the inputs of one setting, for a job that spans several."""
        (folder,) = self.study.paths([setting], "")
        inputs = {
            k: [path for path in v if path.startswith(folder)] for k, v in self.inputs.items()
        }
        inputs["examples"] = [self.study.examples(setting.task)]
        return replace(self, inputs=inputs, loaded={})

    def options(self, schema: type[S]) -> S:
        """An analysis's options, as far as the job's parameters hold them."""
        return schema(**{key: self.params[key] for key in self.params.keys() & schema.model_fields})

    def dataset(self) -> Dataset:
        return self._track(self.input("examples"), Dataset.load(self.input("examples")))

    def matrix(self, path: str | Path) -> np.ndarray:
        return self._track(path, artefacts.load_matrix(path, "vectors"))

    def vectors(self) -> np.ndarray:
        return self.matrix(self.input("vectors"))

    def by_head(self, vectors: np.ndarray) -> list[np.ndarray]:
        """Each head's columns of the loaded vectors, or their like. Other sites are one part."""
        return np.split(vectors, self.info("vectors").get("heads", 1), axis=1)

    def arrays(self, kind: str, path: str | None = None) -> Arrays:
        path = path or self.input(kind)
        return self._track(path, artefacts.load_arrays(path, kind))

    def table(self, kind: str) -> "pd.DataFrame":
        return self._track(self.input(kind), artefacts.load_table(self.input(kind), kind))

    def record(self, kind: str, path: str) -> dict[str, Any]:
        return self._track(path, artefacts.load_record(path, kind))

    def info(self, name: str) -> dict[str, Any]:
        """What the stamp of an input that is already loaded says."""
        return self.loaded[self.input(name)].info

    def stamp(self, kind: str, part: str = "", **info: Any) -> Stamp:
        lineage = artefacts.lineage(self.loaded)
        info = {"notes": self.notes, **info, MADE_FROM: self.made_from}
        return Stamp(kind, dict(self.params), lineage, info, part)

    def save_arrays(self, kind: str, arrays: Arrays, part: str = "", **info: Any) -> None:
        artefacts.save_arrays(self.output(kind), arrays, self.stamp(kind, part, **info))

    def save_table(self, kind: str, rows: Any, **info: Any) -> None:
        import pandas as pd

        artefacts.save_table(self.output(kind), pd.DataFrame(rows), self.stamp(kind, **info))

    def _track(self, path: str | Path, loaded: tuple[Any, Stamp]) -> Any:
        content, self.loaded[str(path)] = loaded
        artefacts.lineage(self.loaded)  # refuse a mismatch before any work is done
        return content
