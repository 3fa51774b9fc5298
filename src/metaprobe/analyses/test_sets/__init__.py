"""How well what the other analyses fitted on a task does on each of its test sets."""

from metaprobe.foundation.places import Place
from metaprobe.foundation.settings import Setting
from metaprobe.pipeline.analysis import Analysis, Files, JobPlan, stage
from metaprobe.pipeline.resources import size_of


class Plan(Analysis):
    tables = {
        "test_sets": {
            "test_matrix": "Accuracy in percent. Each row was fitted once, on its task's training "
            "set, and each further column is a test set.",
            "test_scores": "The same, and the AUROC, with 95% intervals over each test set's "
            "groups. “Shared” counts its examples that have a group, a text or a near copy in "
            "training. The verdicts leave those out.",
        },
    }

    def scored(self, analysis: str) -> list[Setting]:
        """Those of an analysis's settings whose task has further test sets."""
        study = self.study
        own = (s for s in study.settings(analysis) if study.target(s.task) == "classes")
        return [setting for setting in own if study.has_further_tests(setting.task)]

    @property
    def hulls_only(self) -> list[Setting]:
        """The settings whose nearest hull is not scored by MetaProbe's evaluation."""
        done = self.scored("metaprobe") if self.study.config.metaprobe.needs_clusters else []
        return [s for s in self.scored("geometry") if s not in done]

    @stage(version=4)
    def score_hulls(self, task: str, place: Place) -> JobPlan:
        return JobPlan({"seed": self.seed}, size_of(self.study, task, place.model).hull_work)

    def table_inputs(self) -> dict[str, Files]:
        names = ("controls", "controls_verdicts")
        probes = [f"{self.study.folder}/tables/{name}.parquet" for name in names]
        inputs = {
            "controls": probes if self.scored("controls") else [],
            "scores": self.study.paths(self.scored("metaprobe"), "scores.parquet"),
            "hull_scores": self.study.paths(self.hulls_only, "hull_scores.parquet"),
        }
        return {"test_sets": inputs} if any(inputs.values()) else {}
