"""The size of each task, and everything unusual that any stage noted."""

from functools import cached_property

from metaprobe.pipeline.analysis import Analysis, Files


class Plan(Analysis):
    tables = {
        "data": {
            "datasets": "The size of each task.",
            "label_examples": "A training example of each label, the commonest first.",
            "test_examples": "The size and the source of each test set, with one of its examples.",
        },
        "warnings": {"warnings": "Everything that was unusual about the data."},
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
        for setting in self.plans.embedded:
            (path,) = study.paths([setting], "vectors.json")
            found[path] = f"{setting.task}/{setting.place.model_title}"
        for plan in self.plans.values():
            found |= plan.noted_results()
        return found

    def targets(self) -> Files:
        return {"statistics": self.table_files(*self.tables["data"])}
