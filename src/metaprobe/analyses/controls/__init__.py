"""Linear and MLP probes, beside the controls that say whether their scores mean anything."""

from pydantic import Field, PositiveInt

from metaprobe.foundation.schema import Names, Section
from metaprobe.foundation.settings import RANDOM, READY, Setting
from metaprobe.pipeline.analysis import Analysis, Files, JobPlan, stage
from metaprobe.pipeline.resources import Work, size_of

# What a method is for, as the column `role` gives it.
PROBE, UNTRAINED, TEXT_ALONE, PRIOR = "probe", "untrained", "text", "prior"
_AFTER_TRAINING = {"directions", "fpr", "positive"}  # the options that retrain no probe


class Options(Section):
    seeds: PositiveInt = 3
    random_model: bool = True
    selectivity: bool = True
    description_length: bool = True
    directions: bool = True
    fpr: float = Field(default=0.01, gt=0, lt=1)
    positive: Names = []


class Plan(Analysis):
    options: Options
    sections = {"controls": Options}
    per_setting = needs_test = True
    tables = {
        "controls": {
            "controls": "Probes and their controls, with 95% intervals over test sentences or "
            "groups. The best layer is chosen by validation. A lead is the paired difference in "
            "accuracy from the most accurate control, in points.",
            "controls_differences": "Paired differences between models and layers. The verdict is "
            "by AUROC, and the first difference is in points of accuracy. Each interval is "
            "corrected for the number of comparisons of its kind.",
            "controls_verdicts": "The verdict on each model and test set, for the probe and the "
            "layer that validation chose. It rests on the unseen test examples.",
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

    @stage(version=7)
    def probe_controls(self, task: str, model: str, layer: str) -> JobPlan:
        size = size_of(self.study, task, model)
        probes = 2 * self.options.seeds + 3  # with validation; the linear one costs three MLPs
        memory = self.torch_mb + 10 * size.vectors_mb + size.examples / 100
        parameters = {"seed": self.seed, **self.options.model_dump(exclude=_AFTER_TRAINING)}
        return JobPlan(parameters, Work(memory, 3e5 * probes * size.numbers))

    @stage(version=1, module="direction_jobs")
    def find_directions(self, task: str, model: str, layer: str) -> JobPlan:
        return JobPlan(work=size_of(self.study, task, model).hull_work)

    def table_inputs(self) -> dict[str, Files]:
        families = ["controls", "directions"] if self.options.directions else ["controls"]
        found = {name: {name: self.paths(f"{name}.parquet")} for name in families}
        found["controls"]["probe_scores"] = self.paths("probe_scores.parquet")
        return found if self.settings else {}

    def noted_results(self) -> dict[str, str]:
        return self.noted(*(f"{name}.parquet" for name in self.table_inputs()))

    def other_results(self) -> list[str]:
        kinds = ["probe_scores", "directions"] if self.options.directions else ["probe_scores"]
        return [f"{kind}/{setting}" for kind in kinds for setting in self.settings]

    def fitted(self, setting: Setting) -> Files:
        return {"linear": ["linear_probe.safetensors"]}
