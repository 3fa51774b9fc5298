"""DirectProbe's clusters of each setting, and the margins between its labels."""

from typing import Literal

from pydantic import Field, PositiveInt

from metaprobe.foundation.places import Place
from metaprobe.foundation.schema import Section
from metaprobe.foundation.settings import Setting
from metaprobe.geometry.limits import MAX_MEMORY_GB, MAX_OVERLAPPING, merging_seconds
from metaprobe.pipeline.analysis import Analysis, Files, JobPlan, stage
from metaprobe.pipeline.resources import Work, size_of

VIEWED_PAIRS = 150  # the closest pairs of labels, whose margins are stored for the report


class Options(Section):
    solver: Literal["wolfe", "cbc", "highs", "gurobi"] = "wolfe"
    # The limits change no result, so they are left out wherever the config is recorded.
    max_memory_gb: PositiveInt = Field(default=MAX_MEMORY_GB, exclude=True)
    max_overlapping: PositiveInt = Field(default=MAX_OVERLAPPING, exclude=True)


class Plan(Analysis):
    options: Options
    sections = {"geometry": Options}
    per_setting = True
    tables = {
        "geometry": {
            "geometry": "Clusters and margins. A margin is the least distance between the hulls "
            "of two labels; a relative one is divided by the data's radius.",
            "label_distances": "The margin between each two labels, closest first.",
        },
    }

    @stage(version=1)
    def cluster(self, task: str, place: Place) -> JobPlan:
        size = size_of(self.study, task, place.model)
        hulls, merged = size.hull_work, min(size.train, self.options.max_overlapping)
        # Whether the labels overlap is not yet known, so allow for merging them.
        kept = min(1300, size.train / 15)  # MB of cached directions and solutions
        beyond_hulls = max(merging_seconds(merged, size.width) - 60 * hulls.minutes(False), 0)
        work = Work(hulls.megabytes + kept, hulls.flops, beyond_hulls)
        return JobPlan({"solver": self.options.solver}, work)

    @stage(version=2)
    def view_margins(self, task: str, place: Place) -> JobPlan:
        return JobPlan({"pairs": VIEWED_PAIRS}, size_of(self.study, task, place.model).hull_work)

    def table_inputs(self) -> dict[str, Files]:
        return {"geometry": self._clusters} if self.settings else {}

    def report_inputs(self) -> Files:
        return {kind: self.paths(f"{kind}.parquet") for kind in ("margin_views", "projection")}

    @property
    def _clusters(self) -> Files:
        return {"clusters": self.paths("clusters.safetensors")}

    def noted_results(self) -> dict[str, str]:
        return self.noted("clusters.safetensors")

    def fitted(self, setting: Setting) -> Files:
        return {"nearest_hull": ["clusters.safetensors"]}

    def targets(self) -> Files:
        return self._clusters | super().targets()
