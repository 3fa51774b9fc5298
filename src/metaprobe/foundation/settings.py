"""A setting: the task and the place in a model that one set of vectors belongs to."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from metaprobe.foundation.places import Place, SiteKind

SETTING_COLUMNS = ["task", "model", "site", "layer"]


class Setting(NamedTuple):
    """Its place has a layer. At the site "heads", it covers all the heads of that layer."""

    task: str
    place: Place

    @classmethod
    def from_path(cls, path: str) -> "Setting":
        task, folder, layer = path.split("/")
        return cls(task, Place.from_folder(folder, int(layer)))

    @property
    def model(self) -> str:
        return self.place.model

    @property
    def site(self) -> SiteKind:
        return self.place.site

    @property
    def layer(self) -> int:
        assert self.place.layer is not None
        return self.place.layer

    @property
    def all_layers(self) -> tuple[str, Place]:
        """What the settings that differ only in their layer have in common."""
        return self.task, self.place.all_layers

    @property
    def path(self) -> str:
        """Its folder within a study's settings/, such as "trec-6/gpt2+mlp/4"."""
        return f"{self.task}/{self.place.folder}/{self.layer}"

    @property
    def columns(self) -> dict[str, Any]:
        """The setting as part of a table's row."""
        return {name: getattr(self, name) for name in SETTING_COLUMNS}

    def __str__(self) -> str:
        """For a reader, such as "trec-6/gpt2/4" or "trec-6/gpt2 (MLP)/4"."""
        return f"{self.task}/{self.place.model_title}/{self.layer}"


def by_layer(settings: Iterable[Setting]) -> list[Setting]:
    """Tasks, models and sites stay in their order, and the layers of each rise."""
    groups: dict[tuple[str, Place], list[Setting]] = {}
    for setting in settings:
        groups.setdefault(setting.all_layers, []).append(setting)
    return [setting for group in groups.values() for setting in sorted(group)]
