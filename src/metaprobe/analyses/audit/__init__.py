"""The training examples that may be mislabelled, and those that hold two labels together."""

from pydantic import Field

from metaprobe.foundation.places import Place
from metaprobe.foundation.schema import Section
from metaprobe.pipeline.analysis import Analysis, Files, JobPlan, stage
from metaprobe.pipeline.resources import NUMBA, Work, size_of


class Options(Section):
    threshold: float = Field(default=0.5, ge=0)


class Plan(Analysis):
    options: Options
    sections = {"audit": Options}
    per_setting = True
    tables = {
        "audit": {
            "audit": "The number of suspect labels in each setting. Agreement is the percentage of "
            "the labels that the other examples predict, beside that of the commonest label.",
            "suspects": "The suspect training examples, most suspect first. A score nears 1 "
            "as the other examples agree on a different label.",
            "audit_margins": "The smallest margins, between the hulls of two whole labels. They "
            "are 0 where those overlap. Leaving out any examples widens a margin, so compare the "
            "margin without the suspects with that without as many random examples. Only the "
            "relative margin, in units of the data's radius, compares across layers.",
            "support": "The examples that set those margins, with the largest weights first.",
            "suspects_by_label": "The share of each label's examples that are suspect. A rare "
            "label that is hard to predict looks the same as one that has many wrong examples.",
        },
    }

    @stage(version=3)
    def find_suspects(self, task: str, place: Place) -> JobPlan:
        size = size_of(self.study, task, place.model)
        kernel_mb = 16e-6 * min(size.train, 10_000) ** 2 + 0.012 * size.train
        flops = size.train * min(size.train, 10_000) * (min(size.train, 10_000) + 4 * size.width)
        return JobPlan({"seed": self.seed}, Work(NUMBA + 3 * size.vectors_mb + kernel_mb, flops))

    @stage(version=2)
    def audit_margins(self, task: str, place: Place) -> JobPlan:
        work = size_of(self.study, task, place.model).hull_work
        return JobPlan({"seed": self.seed, **self.options.model_dump()}, work)

    def table_inputs(self) -> dict[str, Files]:
        margins, suspects = self.paths("margins.safetensors"), self.paths("suspects.parquet")
        return {"audit": {"margins": margins, "suspects": suspects}} if self.settings else {}

    def report_inputs(self) -> Files:
        return {"audit_views": self.paths("audit_views.parquet")}

    def noted_results(self) -> dict[str, str]:
        return self.noted("margins.safetensors")

    def other_results(self) -> list[str]:
        return [f"suspects/{setting}" for setting in self.settings]
