"""Linear and MLP probes, beside the controls that say whether their accuracy means anything."""

from pydantic import PositiveInt

from metaprobe.pipeline.analysis import Analysis, Files, JobPlan, stage
from metaprobe.pipeline.resources import Work, size_of
from metaprobe.pipeline.settings import RANDOM, READY, Setting
from metaprobe.schema import Section


class Options(Section):
    seeds: PositiveInt = 3
    random_model: bool = True
    selectivity: bool = True
    description_length: bool = True
    directions: bool = True


class Plan(Analysis):
    options: Options
    sections = {"controls": Options}
    per_setting = True
    tables = {
        "controls": {
            "controls": "Probes and their controls, with 95% bootstrap intervals over test "
            "sentences. The best layer is chosen by validation accuracy. A lead is the paired "
            "difference from the best control, in points.",
            "controls_differences": "Paired differences in accuracy between models and layers, in "
            "points. Each interval is corrected for the number of comparisons of its kind.",
        },
        "directions": {
            "direction_cosines": "Cosines between the directions from one label to another: from "
            "each layer to the next, and between tasks or models at a layer. Two models share "
            "their coordinates only if one was trained from the other.",
        },
    }

    def untrained(self, model: str) -> list[str]:
        """The name of a model's untrained twin, if it is to be probed too."""
        return [model + RANDOM] if self.options.random_model and model != READY else []

    def other_settings(self) -> list[Setting]:
        return [s._replace(model=name) for s in self.settings for name in self.untrained(s.model)]

    @stage(version=5)
    def probe_controls(self, task: str, model: str, layer: str) -> JobPlan:
        size = size_of(self.study, task, model)
        probes = 2 * self.options.seeds + 3  # with validation; the linear one costs three MLPs
        memory = self.torch_mb + 10 * size.vectors_mb + size.examples / 100
        parameters = {"seed": self.seed, **self.options.model_dump(exclude={"directions"})}
        return JobPlan(parameters, Work(memory, 3e5 * probes * size.numbers))

    @stage(version=1, module="direction_jobs")
    def find_directions(self, task: str, model: str, layer: str) -> JobPlan:
        return JobPlan(work=size_of(self.study, task, model).hull_work)

    def table_inputs(self) -> dict[str, Files]:
        families = ["controls", "directions"] if self.options.directions else ["controls"]
        return {name: {name: self.paths(f"{name}.parquet")} for name in families if self.settings}

    def noted_results(self) -> dict[str, str]:
        return self.noted(*(f"{name}.parquet" for name in self.table_inputs()))

    def other_results(self) -> list[str]:
        return [f"directions/{setting}" for setting in self.settings if self.options.directions]

    def fitted(self, setting: Setting) -> Files:
        return {"linear": ["linear_probe.safetensors"]}

    def targets(self) -> Files:
        return {
            "controls": self.table_files(*self.tables["controls"]),
            "directions": self.table_files(*self.tables["directions"]),
        }
