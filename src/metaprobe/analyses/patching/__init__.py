"""Activation patching: through which layers, heads and tokens a text's answer comes about."""

from functools import cached_property
from typing import Annotated, Literal

from pydantic import Field, PositiveInt, StrictInt, field_validator

from metaprobe.foundation.errors import InputError
from metaprobe.foundation.places import Place
from metaprobe.foundation.schema import Section
from metaprobe.foundation.settings import Setting
from metaprobe.pipeline.analysis import Analysis, Files, JobPlan, stage
from metaprobe.pipeline.core_plan import plan_embedding
from metaprobe.pipeline.resources import size_of

Positions = Literal["each", "last", "all", "spans"]
Mode = Literal["restore", "break"]
Number = Annotated[StrictInt, Field(ge=0)]


class Options(Section):
    position: Positions = "each"
    mode: Mode = "restore"
    together: list[tuple[Number, Number]] = Field(default=[])
    max_pairs: PositiveInt = 200

    @field_validator("together", mode="before")
    @classmethod
    def _heads_as_pairs(cls, given: object) -> object:
        if isinstance(given, list) and not all(isinstance(head, list | tuple) for head in given):
            raise ValueError("give each head as its layer and its number, as in [[9, 6], [9, 10]]")
        return sorted(set(map(tuple, given)), key=str) if isinstance(given, list) else given


class Plan(Analysis):
    options: Options
    sections = {"patching": Options}
    per_setting = needs_pairs = True
    needs_vectors = False
    tables = {
        "patching": {
            "patching": "The effect of patching each cell, as a share of the gap between the two "
            "texts' log odds. The 95% intervals are corrected for the number of cells.",
            "patching_gaps": "How far the two texts' log odds of the right answer over the wrong "
            "one lie apart, with no patch.",
        },
    }

    def check(self) -> None:
        for task, place in self.settings:
            if not self.study.model(place.model).source:
                raise InputError(
                    f"tasks.{task}: `patching` needs a Hugging Face model with a head."
                )
            if (self.options.position == "spans") != bool(self.study.task(task).columns.spans):
                raise InputError(
                    f"tasks.{task}: `columns.spans` and `patching: {{position: spans}}` need each "
                    "other. Give both, or neither."
                )
        if self.options.together and not self.with_sets:
            raise InputError("patching.together: no setting patches heads. Add `heads` to `sites`.")

    @stage(version=1)
    def patch_layer(self, task: str, place: Place) -> JobPlan:
        passes = 40 if place.site == "heads" else 10
        return self._plan(task, place, passes, self.options.model_dump(exclude={"together"}))

    @stage(version=1)
    def patch_together(self, task: str, place: Place) -> JobPlan:
        return self._plan(task, place, 100, self.options.model_dump())

    def _plan(self, task: str, place: Place, passes: int, options: dict) -> JobPlan:
        """`passes` is about how many times each pair passes through the model."""
        whole = size_of(self.study, task, place.model)
        size = whole.share(min(1, 2 * self.options.max_pairs / max(whole.examples, 1)))
        depth, width = self.study.shape(place.model)
        for_gradient = 0.1 * depth * width  # MB of a batch's states
        parameters, work = plan_embedding(self, place, size, 0, for_gradient)
        megabytes = work.megabytes + 1000 + whole.texts_mb
        work = work._replace(megabytes=megabytes, flops=work.flops * passes)
        return JobPlan({**parameters, **options, "seed": self.seed}, work)

    @cached_property
    def with_sets(self) -> dict[str, Setting]:
        """The file for the heads that are patched `together`, for each task and model."""
        return {
            f"{self.study.folder}/patched/{s.task}/{s.place.folder}/patches.parquet": s
            for s in self.settings
            if s.site == "heads" and self.options.together
        }

    @cached_property
    def patch_files(self) -> dict[str, Setting]:
        return dict(zip(self.paths("patches.parquet"), self.settings, strict=True)) | self.with_sets

    def table_inputs(self) -> dict[str, Files]:
        inputs = {"patches": list(self.patch_files), "pairs": self.paths("pairs.parquet")}
        return {"patching": inputs} if self.settings else {}

    def noted_results(self) -> dict[str, str]:
        return {path: setting.task for path, setting in self.patch_files.items()}

    def other_results(self) -> list[str]:
        firsts = {(s.task, s.model): s for s in reversed(self.settings)}
        return [f"pairs/{setting.path}" for setting in firsts.values()]
