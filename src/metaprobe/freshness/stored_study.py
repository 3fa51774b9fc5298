"""The plan that a study's latest run recorded, and which results are current under it."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metaprobe.foundation.artefacts import (
    PathLike,
    Stamp,
    load_record,
    load_table,
    read_stamp,
    save_record,
    stored_stamp,
)
from metaprobe.foundation.digests import file_digests
from metaprobe.freshness.judge import Freshness
from metaprobe.freshness.steps import Step

if TYPE_CHECKING:
    import pandas as pd

PLAN = "plan.json"
Fitted = dict[str, dict[str, list[str]]]  # setting → method of `predict` → files in its folder
_READING_MODELS = ("fetch_model", "embed")


def save_plan(folder: Path, steps: Iterable[Step], results: list[str], fitted: Fitted) -> None:
    """`results` has the names that `load_results` gives."""
    plan = {"results": results, "fitted": fitted, "steps": [step._asdict() for step in steps]}
    if not stored_stamp(folder / PLAN) or load_record(folder / PLAN, "plan")[0] != plan:
        save_record(folder / PLAN, plan, Stamp("plan"))


class StoredStudy:
    """A study's folder, read without its config.

    The user's files are compared too, where they are still beside the folder results/. A model's
    files are left out unless `watch_models` is set.

    Attributes
    ----------
    plan : what `save_plan` stored.
    """

    def __init__(self, folder: PathLike, watch_models: bool) -> None:
        self.folder, self._resolved = Path(folder), Path(folder).resolve()
        self.plan = self._read_plan()
        steps = [Step(**fields) for fields in self.plan.get("steps", [])]
        makers = {path: step for step in steps for path in step.outputs}
        of_models = {path for step in steps if step.rule in _READING_MODELS for path in step.files}
        self._unwatched = set() if watch_models else of_models
        self._freshness = Freshness(self.folder, makers.__getitem__, self._checksum, _unverified)

    def fault(self, path: str) -> str | None:
        """Why a result that the plan has is out of date, or None if it is current."""
        found = self._freshness.fault(path)
        return f"{found[0]} is out of date, because {found[1]}" if found else None

    def table(self, path: str, kind: str) -> "pd.DataFrame":
        return load_table(self._resolved / path, kind)[0]

    def stamp(self, path: str) -> Stamp:
        return read_stamp(self._resolved / path)

    def beside(self, path: str) -> Path:
        """A path of the config's, which is relative to the folder that holds results/."""
        return self._resolved.parent.parent / path

    def _read_plan(self) -> dict[str, Any]:
        return load_record(self.folder / PLAN, "plan")[0]

    def _checksum(self, path: str) -> str | None:
        results = self.folder.absolute().parent
        file = str(results.parent / path)
        if results.name != "results" or path in self._unwatched or not Path(file).is_file():
            return None
        return file_digests([file], self.folder)[file]


def _unverified(_step: Step, stamp: Stamp) -> list[str]:
    return [f"metaprobe {stamp.version} stored it, and the study's last run could not verify it"]
