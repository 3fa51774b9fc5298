"""MetaProbe's weights learned from the training group of settings, and tried on the test group."""

from functools import cached_property

from metaprobe.analyses.metaprobe import Plan as MetaProbePlan
from metaprobe.foundation.errors import InputError
from metaprobe.foundation.settings import Setting
from metaprobe.pipeline.analysis import Analysis, Files, JobPlan, stage
from metaprobe.pipeline.resources import NUMBA, Work

FEATURE_GROUPS = ("cluster-only", "distance", "merging")  # each is left out in one ablation
ABLATED = [f"without-{group}" for group in FEATURE_GROUPS]


class Plan(Analysis):
    tables = {
        "transfer": {
            "transfer": "Test accuracy in percent, with weights learned from the training group, "
            "and with the ten that the MetaProbe paper publishes.",
            "ablation": "Change in transferred accuracy, in points, when a group of features is "
            "left out and the weights are retrained.",
            "robust_selection": "How the robust form was chosen: total variation to the "
            "ensemble on a corpus left out of the training group.",
        },
    }

    @property
    def metaprobe(self) -> MetaProbePlan:
        return MetaProbePlan.among(self.plans)

    @cached_property
    def sources(self) -> list[Setting]:
        """The settings that transferred weights learn from."""
        return [s for s in self.metaprobe.trained if self.study.groups.get(s) == "train"]

    @cached_property
    def tested(self) -> list[Setting]:
        """The settings that transferred weights are tested on."""
        return [s for s in self.metaprobe.trained if self.study.groups.get(s) == "test"]

    def weights(self, *names: str) -> list[str]:
        return [f"{self.study.folder}/transfer/{name}.json" for name in names if self.sources]

    def check(self) -> None:
        if self.tested and not self.sources:
            raise InputError("settings: a test group needs settings with `group: train` too.")

    @stage(version=2)
    def transfer_paper(self) -> JobPlan:
        points = self.metaprobe.options.transfer_points
        return JobPlan({**self.metaprobe.optimisation, "points": points}, self._work)

    @stage(version=1)
    def transfer_robust(self) -> JobPlan:
        corpora = {str(s): "+".join(self.study.corpora([s.task])) or s.task for s in self.sources}
        points = self.metaprobe.options.transfer_points
        return JobPlan({"points": points, "corpora": corpora}, self._work)

    @property
    def _work(self) -> Work:
        points = len(self.sources) * (self.metaprobe.n_points + 5000)
        return Work(NUMBA + 4 * points * self.metaprobe.point_mb, 1e7 * points)

    def table_inputs(self) -> dict[str, Files]:
        scores = self.study.paths(self.tested, "scores.parquet")
        return {"transfer": {"scores": scores, "robust": self.weights("robust")}} if scores else {}

    def targets(self) -> Files:
        return {
            "weights": self.weights("paper", "robust"),
            "transfer": self.table_files("transfer", "robust_selection"),
            "ablation": self.table_files("ablation"),
        }
