"""A setting: the task, model and layer that one set of vectors belongs to."""

from typing import NamedTuple

READY = "vectors"  # stands in for the model of a task with ready vectors; its one layer is 0
RANDOM = "+random"  # after a model's name: the same architecture, untrained


class Setting(NamedTuple):
    task: str
    model: str
    layer: int

    def __str__(self) -> str:
        return f"{self.task}/{self.model}/{self.layer}"
