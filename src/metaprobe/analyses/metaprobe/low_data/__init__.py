"""Transferred weights against logistic regression, when there is little training data."""

from typing import Annotated

from pydantic import Field

from metaprobe.analyses.metaprobe.transfer import Plan as TransferPlan
from metaprobe.foundation.errors import InputError, require
from metaprobe.foundation.places import Place
from metaprobe.foundation.schema import Names, Section
from metaprobe.foundation.settings import Setting
from metaprobe.pipeline.analysis import Analysis, Files, JobPlan, stage
from metaprobe.pipeline.resources import NUMBA, Work, size_of


class Options(Section):
    tasks: Names = []
    percents: list[Annotated[float, Field(gt=0, le=100)]] = Field(
        default=[float(p) for p in range(1, 11)], min_length=1
    )
    draws: int = Field(default=50, ge=2)


class Plan(Analysis):
    options: Options
    sections = {"low_data": Options}
    tables = {
        "low_data": {
            "low_data": "Transferred and soft weights against logistic regression on a share of "
            "the training set: accuracy in percent over repeated draws, and a paired t-test.",
        },
    }

    @property
    def tested(self) -> list[Setting]:
        return [s for s in TransferPlan.among(self.plans).tested if s.task in self.options.tasks]

    def check(self) -> None:
        transfer = TransferPlan.among(self.plans)
        if self.options.tasks and not transfer.metaprobe.options.trains:
            raise InputError("low_data: it tests transferred weights. Set `metaprobe.train: true`.")
        for task in self.options.tasks:
            hint = " The low-data test takes tasks of the test group."
            require("low_data.tasks", "test task", task, [s.task for s in transfer.tested], hint)

    @stage(version=3)
    def test_low_data(self, task: str, place: Place) -> JobPlan:
        size, options = size_of(self.study, task, place.model), self.options
        flops = 3e3 * options.draws * len(options.percents) * size.test * size.train
        work = Work(NUMBA + 4 * size.vectors_mb + size.gram_mb / 10, flops)
        return JobPlan({"seed": self.seed, **options.model_dump(exclude={"tasks"})}, work)

    def table_inputs(self) -> dict[str, Files]:
        results = self.study.paths(self.tested, "low_data.parquet")
        return {"low_data": {"low_data": results}} if results else {}
