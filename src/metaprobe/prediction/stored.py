"""Finding a setting in a study's folder, and loading what was fitted on it."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from metaprobe import artefacts
from metaprobe.artefacts import Arrays, PathLike, Stamp
from metaprobe.data.dataset import Dataset
from metaprobe.errors import InputError
from metaprobe.models.metaprobe.optimisation import weights_path
from metaprobe.models.metaprobe.weights import Weights
from metaprobe.pipeline.settings import Setting

# The file that each method needs, and the analysis that makes it, in order of preference.
METHODS = {
    "metaprobe": ("explanations.parquet", "metaprobe"),
    "linear": ("linear_probe.safetensors", "controls"),
    "nearest_hull": ("clusters.safetensors", "geometry"),
    "robust": ("weights/robust.json", "metaprobe"),
    "ensemble": ("members/0.safetensors", "metaprobe"),
}


def methods_in(folder: Path) -> list[str]:
    return [method for method, (name, _) in METHODS.items() if (folder / name).exists()]


def find_setting(study: Path, task: str | None, model: str | None, layer: Any) -> Setting:
    """The one setting that matches; or, of several layers, the only one with a MetaProbe."""
    if not (study / "settings").is_dir():
        studies = [str(path.parent) for path in sorted(study.glob("results/*/settings"))]
        raise InputError(
            f"{study} is not the folder of a study's results. Give "
            f"{' or '.join(studies) or 'results/<study>'}, once the study has run."
        )
    fitted = {
        Setting(folder.parts[-3], folder.parts[-2], int(folder.name)): methods_in(folder)
        for folder in study.glob("settings/*/*/[0-9]*")
    }
    known = sorted(setting for setting, methods in fitted.items() if methods)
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
            f"{study} has several settings: {listed}. Name a task, a model or a layer."
        )
    asked = "/".join(str("*" if part is None else part) for part in (task, model, layer))
    raise InputError(
        f"{study} has fitted nothing on {asked}, which needs `metaprobe`, `controls` or `geometry` "
        f"among its `analyses`. Its fitted settings, as task/model/layer, are: {listed or 'none'}."
    )


class StoredSetting:
    """A setting's files. Each is checked to come from the same run as those loaded before it."""

    def __init__(self, study: PathLike, setting: Setting) -> None:
        self.study, self.setting = Path(study).resolve(), setting
        self.folder = self.study / "settings" / str(setting)
        self.stamps: dict[str, Stamp] = {}
        examples = self.study / "tasks" / setting.task / "examples.parquet"
        self.dataset: Dataset = self._checked("examples", Dataset.load(examples))
        matrix = artefacts.load_matrix(self.folder / "vectors.npy", "vectors")
        self.vectors: np.ndarray = self._checked("vectors", matrix)

    def arrays(self, name: str, kind: str) -> Arrays:
        return self._checked(name, artefacts.load_arrays(self.folder / name, kind))

    def require(self, method: str) -> None:
        if method not in (methods := methods_in(self.folder)):
            remedy = (
                f"It comes from the analysis `{METHODS[method][1]}`"
                + (", if that trains an ensemble and keeps it" if method == "ensemble" else "")
                if method in METHODS
                else f"The methods are {', '.join(METHODS)}"
            )
            raise InputError(
                f"{self.setting} has no method {method!r}. {remedy}. It has {', '.join(methods)}."
            )

    def weights(self, variant: str) -> Weights:
        name = f"weights/{variant}.json"
        return Weights.from_record(
            self._checked(name, artefacts.load_record(self.folder / name, "weights"))
        )

    @cached_property
    def _explanations(self) -> Stamp:
        stamp = artefacts.read_stamp(self.folder / "explanations.parquet")
        self._checked("explanations.parquet", (None, stamp))
        return stamp

    @property
    def is_explained_by_soft_weights(self) -> bool:
        return self._explanations.parameters.get("given") == "soft"

    @cached_property
    def explained_weights(self) -> Weights:
        """Those behind the study's explanations: any given ones, or else its own."""
        stamp = self._explanations
        if "weights" in stamp.info:
            return Weights.from_record(stamp.info["weights"])
        if "given" not in stamp.parameters:  # version 0.1.0 kept no copy
            return self.weights("paper")
        path = self.beside_study(str(weights_path(stamp.parameters["given"])))
        if (
            not path.exists()
            or artefacts.read_stamp(path).digest != stamp.parameters["given_digest"]
        ):
            raise InputError(f"{path} has gone or changed since the study ran. Run it again.")
        return Weights.load(path)

    def beside_study(self, path: str) -> Path:
        """A path of the config's, which is relative to the folder that holds results/."""
        return self.study.parent.parent / path

    def _checked(self, name: str, loaded: tuple[Any, Stamp]) -> Any:
        content, stamp = loaded
        artefacts.lineage(self.stamps | {name: stamp})
        self.stamps[name] = stamp
        return content
