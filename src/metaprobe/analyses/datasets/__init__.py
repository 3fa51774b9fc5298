"""The size of each task, and everything unusual that any stage noted."""

from functools import cached_property

from metaprobe.errors import InputError as InputError
from metaprobe.errors import at as at
from metaprobe.errors import require as require
from metaprobe.pipeline.analysis import Analysis, Files
from metaprobe.pipeline.analysis import JobPlan as JobPlan
from metaprobe.pipeline.analysis import stage as stage
from metaprobe.pipeline.resources import NUMBA as NUMBA
from metaprobe.pipeline.resources import PYTHON as PYTHON
from metaprobe.pipeline.resources import Size as Size
from metaprobe.pipeline.resources import Work as Work
from metaprobe.pipeline.resources import size_of as size_of
from metaprobe.pipeline.resources import stored_size as stored_size
from metaprobe.pipeline.settings import RANDOM as RANDOM
from metaprobe.pipeline.settings import READY as READY
from metaprobe.pipeline.settings import Setting as Setting
from metaprobe.schema import Names as Names
from metaprobe.schema import Section as Section
from metaprobe.schema import changed as changed
from metaprobe.schema import one_or_more as one_or_more


class Plan(Analysis):
    tables = {
        "data": {
            "datasets": "The size of each task.",
        },
        "warnings": {
            "warnings": "Everything that was unusual about the data.",
        },
    }

    def table_inputs(self) -> dict[str, Files]:
        examples = list(map(self.study.examples, self.study.tasks))
        data = {"data": {"examples": examples}} if examples else {}
        return data | {"warnings": {"noted": list(self.all_noted)}}

    @cached_property
    def all_noted(self) -> dict[str, str]:
        """Every analysis's `noted_results`, after the tasks' examples and the vectors."""
        study = self.study
        found = {study.examples(task): task for task in study.tasks}
        for setting in study.settings():
            found[study.paths([setting], "vectors.json")[0]] = f"{setting.task}/{setting.model}"
        for plan in study.analyses.values():
            found |= plan.noted_results()
        return found

    def targets(self) -> Files:
        return {"statistics": self.table_files("datasets")}
