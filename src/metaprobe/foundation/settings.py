"""A setting: the task, model and layer that one set of vectors belongs to."""

from collections.abc import Iterable
from typing import NamedTuple

READY = "vectors"  # stands in for the model of a task with ready vectors; its one layer is 0
RANDOM = "+random"  # after a model's name: the same architecture, untrained
UNNAMED = "model"  # the model's name when `X` is not a dict


class Setting(NamedTuple):
    task: str
    model: str
    layer: int

    def __str__(self) -> str:
        return f"{self.task}/{self.model}/{self.layer}"


def by_layer(settings: Iterable[Setting]) -> list[Setting]:
    """Tasks and models stay in their order, and the layers of each rise."""
    groups: dict[tuple[str, str], list[Setting]] = {}
    for setting in settings:
        groups.setdefault(setting[:2], []).append(setting)
    return [setting for own in groups.values() for setting in sorted(own)]


class Layer(NamedTuple):
    """One layer of one model."""

    model: str
    layer: int
