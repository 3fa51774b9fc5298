"""Linear and MLP probes, beside the controls that say whether their scores mean anything."""

from functools import cached_property

from pydantic import Field, PositiveInt, field_validator

from metaprobe.foundation.errors import InputError, at, suggest
from metaprobe.foundation.places import READY, Place
from metaprobe.foundation.schema import Names, Section
from metaprobe.foundation.settings import Setting
from metaprobe.learners.probes import DEFAULT_PROBES, STORED_PROBE, probe_names, probes_named
from metaprobe.pipeline.analysis import Analysis, Files, JobPlan, stage
from metaprobe.pipeline.resources import TORCH, Work, size_of

# What a method is for, as the column `role` gives it.
PROBE, UNTRAINED, TEXT_ALONE, PRIOR = "probe", "untrained", "text", "prior"
MEAN = "(mean)"  # the `label` of the row that averages over a target's columns
_AFTER_TRAINING = {"directions", "fpr", "positive"}  # the options that retrain no probe


class Options(Section):
    probes: Names = Field(default=list(DEFAULT_PROBES), min_length=1)
    seeds: PositiveInt = 3
    random_model: bool = True
    selectivity: bool = True
    description_length: bool = True
    directions: bool = True
    fpr: float = Field(default=0.01, gt=0, lt=1)
    positive: Names = []

    @field_validator("probes")
    @classmethod
    def _known_probes(cls, names: list[str]) -> list[str]:
        for name in set(names) - set(probe_names()):
            raise ValueError(f"unknown probe {name!r}. {suggest(name, probe_names())}")
        return sorted(set(names))

    def require_probe_for(self, target: str) -> None:
        able = [
            name
            for name in probe_names()
            if any(target in probe.targets for probe in probes_named([name]))
        ]
        if not set(able) & set(self.probes):
            raise InputError(
                f"None of the `probes` {self.probes} learns a {target} target. Add one of {able}."
            )


class Plan(Analysis):
    options: Options
    sections = {"controls": Options}
    per_setting = needs_test = True
    needs_classes = False
    tables = {
        "controls": {
            "controls": "Probes and their controls, with 95% intervals over test sentences or "
            "groups. The best layer is chosen by validation. A lead is the paired difference in "
            "accuracy from the most accurate control, in points.",
            "controls_differences": "Paired differences between models and layers. The first "
            "difference is in the measure that decided the verdict. Each interval is "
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

    def check(self) -> None:
        if set(DEFAULT_PROBES) <= set(self.options.probes):
            return  # these learn every target, and importing the probes takes a second
        for task in dict.fromkeys(setting.task for setting in self.settings):
            with at(f"controls.probes, for the task {task}"):
                self.options.require_probe_for(self.study.target(task))

    def untrained_twin(self, setting: Setting) -> list[Setting]:
        """The same setting with the untrained model, if that is to be probed too."""
        is_wanted = self.options.random_model and setting.model != READY
        return [Setting(setting.task, setting.place._replace(untrained=True))] if is_wanted else []

    def other_settings(self) -> list[Setting]:
        return [twin for setting in self.settings for twin in self.untrained_twin(setting)]

    @stage(version=1)
    def fit_text_controls(self, task: str) -> JobPlan:
        size = size_of(self.study, task)
        options = self.options.model_dump(include={"probes", "seeds", "selectivity"})
        memory = 2 * TORCH + size.texts_mb + 4e-4 * size.tokens
        work = Work(memory, serial_seconds=5e-5 * size.tokens + 2e-3 * size.examples)
        return JobPlan({"seed": self.seed, **options}, work)

    @stage(version=11)
    def probe_controls(self, task: str, place: Place) -> JobPlan:
        size = size_of(self.study, task, place.model)
        fits = len(self.options.probes) * (self.options.seeds + 1.5)  # in MLPs, with validation
        memory = self.torch_mb + 6 * size.vectors_mb + 2 * size.texts_mb
        # An MLP usually stops after a like number of steps, however many more examples there are.
        flops = size.width * (1.5e4 * fits * min(size.examples, 20_000) + size.numbers)
        seconds = 4 * size.reading_seconds + 3e-7 * fits * size.numbers  # in case it does not
        parameters = {"seed": self.seed, **self.options.model_dump(exclude=_AFTER_TRAINING)}
        return JobPlan(parameters, Work(memory, flops, seconds))

    @stage(version=3, module="direction_jobs")
    def find_directions(self, task: str, place: Place) -> JobPlan:
        return JobPlan(work=size_of(self.study, task, place.model).hull_work)

    @cached_property
    def with_one_probe(self) -> list[Setting]:
        """The settings other than heads, which have a probe for each head."""
        return [setting for setting in self.settings if setting.site != "heads"]

    @property
    def with_directions(self) -> list[Setting]:
        return self.with_one_probe if self.options.directions else []

    def table_inputs(self) -> dict[str, Files]:
        names = ("controls.parquet", "probe_scores.parquet", "linear_probe.safetensors")
        found = {"controls": {name.partition(".")[0]: self.paths(name) for name in names}}
        if directions := self.study.paths(self.with_directions, "directions.parquet"):
            found["directions"] = {"directions": directions}
        return found if self.settings else {}

    def noted_results(self) -> dict[str, str]:
        directions = self.study.paths(self.with_directions, "directions.parquet")
        return self.noted("controls.parquet") | dict(
            zip(directions, map(str, self.with_directions), strict=True)
        )

    def report_inputs(self) -> Files:
        of_numbers = [s for s in self.with_one_probe if self.study.target(s.task) == "continuous"]
        return {"probe_scores": self.study.paths(of_numbers, "probe_scores.parquet")}

    def other_results(self) -> list[str]:
        scores = [f"probe_scores/{setting.path}" for setting in self.settings]
        return scores + [f"directions/{setting.path}" for setting in self.with_directions]

    def fitted(self, setting: Setting) -> Files:
        is_stored = setting in self.with_one_probe and STORED_PROBE in self.options.probes
        return {STORED_PROBE: ["linear_probe.safetensors"]} if is_stored else {}
