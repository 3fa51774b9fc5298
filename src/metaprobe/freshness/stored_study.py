"""The plan that a study's latest run recorded, and which results are current under it."""

from collections.abc import Iterable
from pathlib import Path

from metaprobe.foundation.artefacts import PathLike, Stamp, load_record, save_record, stored_stamp
from metaprobe.foundation.digests import file_digests
from metaprobe.freshness import earlier
from metaprobe.freshness.judge import Freshness
from metaprobe.freshness.steps import Step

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
    plan : what `save_plan` stored. A study that has not been upgraded has no steps in it.
    """

    def __init__(self, folder: PathLike, watch_models: bool) -> None:
        self.folder = Path(folder)
        if (self.folder / PLAN).exists():
            self.plan = load_record(self.folder / PLAN, "plan")[0]
        else:
            self.plan = earlier.implied_plan(self.folder)
        steps = [Step(**fields) for fields in self.plan.get("steps", [])]
        makers = {path: step for step in steps for path in step.outputs}
        of_models = {path for step in steps if step.rule in _READING_MODELS for path in step.files}
        self._unwatched = set() if watch_models else of_models
        self._freshness = Freshness(self.folder, makers.__getitem__, self._checksum, _unverified)

    def fault(self, path: str) -> str | None:
        """Why a result that the plan has is out of date, or None if it is current."""
        if "steps" not in self.plan:
            return earlier.fault(self.folder, path)
        found = self._freshness.fault(path)
        return f"{found[0]} is out of date, because {found[1]}" if found else None

    def _checksum(self, path: str) -> str | None:
        results = self.folder.absolute().parent
        file = str(results.parent / path)
        if results.name != "results" or path in self._unwatched or not Path(file).is_file():
            return None
        return file_digests([file], self.folder)[file]


def _unverified(_step: Step, stamp: Stamp) -> list[str]:
    return [f"metaprobe {stamp.version} stored it, and the study's last run could not verify it"]
