"""A toy analysis: how long each setting's vectors are. A test installs it."""

from metaprobe.foundation.places import Place
from metaprobe.foundation.schema import Section
from metaprobe.pipeline.analysis import Analysis, Files, JobPlan, stage


class Options(Section):
    order: int = 2  # of the norm


class Plan(Analysis):
    options: Options
    sections = {"spread": Options}
    tables = {"spread": {"lengths": "The mean length of each setting's vectors."}}
    per_setting = True  # so that a block of `settings` may list it under `analyses`

    @stage(version=1)
    def measure_lengths(self, task: str, place: Place) -> JobPlan:
        return JobPlan({"order": self.options.order})

    def table_inputs(self) -> dict[str, Files]:
        return {"spread": {"lengths": self.paths("lengths.parquet")}} if self.settings else {}

    def targets(self) -> Files:
        return {"spread": self.table_files("lengths")}
