"""Finding a setting in a study's folder, and loading what was fitted on it."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from metaprobe.data.dataset import Dataset
from metaprobe.foundation import artefacts
from metaprobe.foundation.artefacts import Arrays, PathLike, Stamp
from metaprobe.foundation.errors import InputError
from metaprobe.foundation.settings import Setting
from metaprobe.freshness.stored_study import StoredStudy
from metaprobe.learners.metaprobe.optimisation import weights_path
from metaprobe.learners.metaprobe.weights import Weights
from metaprobe.report.places import for_analysis
from metaprobe.report.tables import setting_names

Methods = dict[str, list[str]]  # each method's files, in its setting's folder

# The analysis that makes each method, in order of preference.
METHODS = {
    "metaprobe": "`metaprobe`",
    "linear": "`controls`",
    "nearest_hull": "`geometry`",
    "robust": "`metaprobe`",
    "ensemble": "`metaprobe`, if that trains an ensemble and keeps it",
}


def fitted_settings(study: StoredStudy) -> dict[Setting, Methods]:
    """What the study's config asks for, whether or not it has been made yet."""
    return {
        Setting(task, model, int(layer)): {name: own[name] for name in METHODS if name in own}
        for setting, own in study.plan["fitted"].items()
        for task, model, layer in [setting.split("/")]
    }


def find_setting(
    study: Path, fitted: dict[Setting, Methods], task: str | None, model: str | None, layer: Any
) -> Setting:
    """The one setting that matches; or, of several layers, the only one with a MetaProbe."""
    if not (study / "settings").is_dir():
        studies = [str(path.parent) for path in sorted(study.glob("results/*/settings"))]
        raise InputError(
            f"{study} is not the folder of a study's results. Give "
            f"{' or '.join(studies) or 'results/<study>'}, once the study has run."
        )
    known = sorted(fitted)
    found = [s for s in known if task in (None, s.task) and model in (None, s.model)]
    if layer == "last":
        found = [s for s in found if s == max(other for other in found if other[:2] == s[:2])]
    elif layer is not None:
        found = [s for s in found if str(s.layer) == str(layer)]
    with_metaprobe = [s for s in found if "metaprobe" in fitted[s]]
    if len({s[:2] for s in found}) == len(with_metaprobe) == 1:
        return with_metaprobe[0]
    if len(found) == 1:
        return found[0]
    listed = ", ".join(map(str, (found or known)[:40]))
    if found:
        raise InputError(
            f"{study} has several settings: {listed}. Choose one by `task`, "
            "`model` or `layer`, which in a command are --task, --model and --layer."
        )
    asked = "/".join(str("*" if part is None else part) for part in (task, model, layer))
    raise InputError(
        f"{study} has fitted nothing on {asked}, which needs `metaprobe`, `controls` or `geometry` "
        f"among its `analyses`. Its fitted settings, as task/model/layer, are: {listed or 'none'}."
    )


class StoredSetting:
    """A setting's files. Each is checked to come from the same run as those loaded before it.

    Attributes
    ----------
    files : those of each method that the config asks for, in order of preference.
    methods : those of them whose files are stored and current.
    """

    def __init__(self, study: PathLike, task: str | None, model: str | None, layer: Any) -> None:
        stored = StoredStudy(study, watch_models=False)  # `StudyModel` checks the model by its work
        fitted = fitted_settings(stored)
        setting = find_setting(Path(study), fitted, task, model, layer)
        self.study, self.setting, self.files = Path(study).resolve(), setting, fitted[setting]
        self._faults = {method: self._fault(stored, method) for method in self.files}
        self.methods = [method for method, fault in self._faults.items() if not fault]
        if not self.methods:
            self.require(next(iter(self.files)))
        self._stored = stored
        self.folder = self.study / "settings" / str(setting)
        self.stamps: dict[str, Stamp] = {}
        examples = self.study / "tasks" / setting.task / "examples.parquet"
        self.dataset: Dataset = self._checked("examples", Dataset.load(examples))
        matrix = artefacts.load_matrix(self.folder / "vectors.npy", "vectors")
        self.vectors: np.ndarray = self._checked("vectors", matrix)

    def arrays(self, name: str, kind: str) -> Arrays:
        return self._checked(name, artefacts.load_arrays(self.folder / name, kind))

    def require(self, method: str) -> None:
        if fault := self._faults.get(method):
            others = f" Or choose the method {' or '.join(self.methods)}." if self.methods else ""
            raise InputError(
                f"The method {method!r} of {self.setting} cannot be used yet: {fault}. Run the "
                f"study to its end.{others}"
            )
        if method not in self.files:
            remedy = f"The methods are {', '.join(METHODS)}"
            if method in METHODS:
                remedy = f"It comes from the analysis {METHODS[method]}"
            raise InputError(
                f"{self.setting} has no method {method!r}. {remedy}. It has "
                f"{', '.join(self.methods)}."
            )

    def _fault(self, stored: StoredStudy, method: str) -> str | None:
        for path in (f"settings/{self.setting}/{name}" for name in self.files[method]):
            if not (stored.folder / path).exists():
                return f"{path} has not been made"
            if fault := stored.fault(path):
                return fault
        return None

    def weights(self, variant: str) -> Weights:
        name = f"weights/{variant}.json"
        loaded = artefacts.load_record(self.folder / name, "weights")
        return Weights.from_record(self._checked(name, loaded))

    @cached_property
    def _explanations(self) -> Stamp:
        stamp = artefacts.read_stamp(self.folder / "explanations.parquet")
        self._checked("explanations.parquet", (None, stamp))
        return stamp

    @property
    def is_explained_by_soft_weights(self) -> bool:
        if (first := self.files["metaprobe"][0]) != "explanations.parquet":
            return first == "soft_geometry.safetensors"
        return self._explanations.parameters.get("given") == "soft"

    @cached_property
    def explained_weights(self) -> Weights:
        """Those behind the study's explanations: any given ones, or else its own."""
        if "weights/given.json" in self.files["metaprobe"]:
            return self.weights("given")
        stamp = self._explanations
        if "weights" in stamp.info:
            return Weights.from_record(stamp.info["weights"])
        if "given" not in stamp.parameters:  # with no copy in the stamp, they are in their own file
            return self.weights("paper")
        path = self.beside_study(str(weights_path(stamp.parameters["given"])))
        found = artefacts.stored_stamp(path)
        if not found or found.digest != stamp.parameters["given_digest"]:
            raise InputError(f"{path} has gone or changed since the study ran. Run it again.")
        return Weights.load(path)

    @cached_property
    def suspects(self) -> frozenset[int] | None:
        """The training rows that the audit suspects here, or at the task's best judge, if any."""
        paths = [f"tables/{name}.parquet" for name in ("audit", "suspects")]
        if "suspects" not in self._stored.plan["results"] or not (self.study / paths[1]).exists():
            return None
        if self._stored.fault(paths[1]):
            return None
        audit, listed = (
            for_analysis(artefacts.load_table(self.study / p, "table")[0]) for p in paths
        )
        if not len(audit := audit[audit.task == self.setting.task]):
            return None
        judge = Setting(*audit.loc[audit.agreement.idxmax(), list(Setting._fields)])
        is_asked = setting_names(listed).isin(map(str, (judge, self.setting)))
        return frozenset(listed.row[is_asked])

    def beside_study(self, path: str) -> Path:
        """A path of the config's, which is relative to the folder that holds results/."""
        return self.study.parent.parent / path

    def _checked(self, name: str, loaded: tuple[Any, Stamp]) -> Any:
        content, stamp = loaded
        artefacts.lineage(self.stamps | {name: stamp})
        self.stamps[name] = stamp
        return content
