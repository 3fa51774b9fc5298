"""Finding a setting in a study's folder, and loading what was fitted on it."""

from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from metaprobe.analyses.metaprobe import SOFT_GEOMETRY
from metaprobe.data.dataset import Dataset
from metaprobe.encoders.origins import of_stored_vectors
from metaprobe.foundation import artefacts
from metaprobe.foundation.artefacts import Arrays, Stamp
from metaprobe.foundation.errors import InputError
from metaprobe.foundation.origins import Origin
from metaprobe.foundation.settings import Setting
from metaprobe.freshness.stored_study import StoredStudy
from metaprobe.learners.calibration import Calibration
from metaprobe.learners.metaprobe.weights import Weights
from metaprobe.report.tables import setting_names, setting_of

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
        Setting.from_path(path): {name: files[name] for name in METHODS if name in files}
        for path, files in study.plan["fitted"].items()
    }


class Wanted(NamedTuple):
    """What the user has said of a setting. None matches anything."""

    task: str | None
    model: str | None
    site: str | None
    layer: int | str | None


def find_setting(study: Path, fitted: dict[Setting, Methods], wanted: Wanted) -> Setting:
    """The one setting that matches; or, of several layers, the only one with a MetaProbe."""
    if not (study / "settings").is_dir():
        studies = [str(path.parent) for path in sorted(study.glob("results/*/settings"))]
        raise InputError(
            f"{study} is not the folder of a study's results. Give "
            f"{' or '.join(studies) or 'results/<study>'}, once the study has run."
        )
    known, (task, model, site, layer) = sorted(fitted), wanted
    found = [s for s in known if task in (None, s.task) and site in (None, s.site)]
    found = [s for s in found if model in (None, s.model, s.place.folder)]
    found = [s for s in found if s.site == "residual"] or found
    if layer == "last":
        found = [s for s in found if s == max(o for o in found if o.all_layers == s.all_layers)]
    elif layer is not None:
        found = [s for s in found if str(s.layer) == str(layer)]
    with_metaprobe = [s for s in found if "metaprobe" in fitted[s]]
    if len({s.all_layers for s in found}) == len(with_metaprobe) == 1:
        return with_metaprobe[0]
    if len(found) == 1:
        return found[0]
    listed = ", ".join(map(str, (found or known)[:40]))
    if found:
        raise InputError(
            f"{study} has several settings: {listed}. Choose one by `task`, "
            "`model`, `site` or `layer`, which a command has as --task and so on."
        )
    if site == "heads":
        raise InputError(
            "A study keeps no probe of single heads. Fit one with `probe_layers`, and take it from "
            "that result's `probe(layer, head=...)`."
        )
    asked = "/".join(str("*" if part is None else part) for part in (task, model, layer))
    asked += f" at the site {site!r}" if site else ""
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

    def __init__(self, stored: StoredStudy, wanted: Wanted) -> None:
        fitted = fitted_settings(stored)
        setting = find_setting(stored.folder, fitted, wanted)
        self.study, self.setting, self.files = stored.folder.resolve(), setting, fitted[setting]
        self._faults = {method: self._fault(stored, method) for method in self.files}
        self.methods = [method for method, fault in self._faults.items() if not fault]
        if not self.methods:
            self.require(next(iter(self.files)))
        self._stored = stored
        self.folder = self.study / "settings" / setting.path
        self.stamps: dict[str, Stamp] = {}
        examples = self.study / "tasks" / setting.task / "examples.parquet"
        self.dataset: Dataset = self._checked("examples", Dataset.load(examples))
        matrix = artefacts.load_matrix(self.folder / "vectors.npy", "vectors")
        self.vectors: np.ndarray = self._checked("vectors", matrix)

    @cached_property
    def origin(self) -> Origin:
        return of_stored_vectors(self.stamps["vectors"], self.dataset)

    def arrays(self, name: str, kind: str) -> Arrays:
        return self._checked(name, artefacts.load_arrays(self.folder / name, kind))

    @cached_property
    def soft_calibration(self) -> Calibration | None:
        """The soft geometry's calibration, if the config asks for that geometry and it is current.

        The explanations are made from the soft geometry, so it is current if they are. A file that
        is left over from an earlier config counts for nothing.
        """
        needed = self.files["metaprobe"] if "metaprobe" in self.methods else []
        if needed[:1] not in (["explanations.parquet"], [SOFT_GEOMETRY]):
            return None
        path = self.folder / SOFT_GEOMETRY
        found = artefacts.read_stamp(path).info.get("calibration") if path.exists() else None
        return Calibration(found["slope"], np.array(found["biases"])) if found else None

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
        for path in (f"settings/{self.setting.path}/{name}" for name in self.files[method]):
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
        stamp = self._stored.stamp(f"settings/{self.setting.path}/explanations.parquet")
        self._checked("explanations.parquet", (None, stamp))
        return stamp

    @property
    def is_explained_by_soft_weights(self) -> bool:
        if (first := self.files["metaprobe"][0]) != "explanations.parquet":
            return first == SOFT_GEOMETRY
        return self._explanations.parameters.get("given") == "soft"

    @cached_property
    def explained_weights(self) -> Weights:
        """The weights behind the study's explanations: any given ones, or else its own."""
        if "weights/given.json" in self.files["metaprobe"]:
            return self.weights("given")
        return Weights.from_record(self._explanations.info["weights"])

    @cached_property
    def suspects(self) -> frozenset[int] | None:
        """The training rows that the audit suspects here, or at the task's best judge, if any."""
        paths = [f"tables/{name}.parquet" for name in ("audit", "suspects")]
        if "suspects" not in self._stored.plan["results"] or not (self.study / paths[1]).exists():
            return None
        if self._stored.fault(paths[1]):
            return None
        audit, listed = (self._stored.table(path, "table") for path in paths)
        if not len(audit := audit[audit.task == self.setting.task]):
            return None
        judge = setting_of(audit.loc[audit.agreement.idxmax()])
        is_asked = setting_names(listed).isin(map(str, (judge, self.setting)))
        return frozenset(listed.row[is_asked])

    def beside_study(self, path: str) -> Path:
        return self._stored.beside(path)

    def _checked(self, name: str, loaded: tuple[Any, Stamp]) -> Any:
        content, stamp = loaded
        artefacts.lineage(self.stamps | {name: stamp})
        self.stamps[name] = stamp
        return content
