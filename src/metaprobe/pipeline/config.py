"""The schema of a study's config, with every analysis's sections. See config/README.md."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, create_model

from metaprobe.analyses import registered
from metaprobe.data.spec import DomainSpec, TaskSpec
from metaprobe.encoders.spec import Layers
from metaprobe.schema import Names, Section, one_or_more

NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]*"
ANALYSES = registered()


def _check_name(name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise ValueError(f"{name!r} names a folder, so use only letters, digits, '.', '_' and '-'")
    return name


_mapping = BeforeValidator(lambda given: given or {})
Name = Annotated[str, AfterValidator(_check_name)]
_PER_SETTING = tuple(name for name, plan in ANALYSES.items() if plan.per_setting)
AnalysisName: Any = Literal[_PER_SETTING]


class Block(Section):
    """Every combination of its tasks, models and layers is a setting."""

    tasks: Names = Field(min_length=1)
    models: Names = []
    layers: Layers = "last"
    analyses: Annotated[list[AnalysisName], one_or_more] = Field(
        default=["geometry", "metaprobe"], min_length=1
    )
    group: Literal["train", "test"] | None = None


class CoreConfig(Section):
    study: Name
    seed: int = Field(default=0, ge=0)
    settings: list[Block] = []
    tasks: Annotated[dict[Name, TaskSpec], _mapping] = {}
    models: Annotated[dict[Name, dict], _mapping] = {}  # laid over the catalogue's, then checked
    domains: Annotated[dict[Name, DomainSpec], _mapping] = {}


_sections: dict[str, Any] = {
    key: (schema, schema()) for plan in ANALYSES.values() for key, schema in plan.sections.items()
}
Config = create_model("Config", __base__=CoreConfig, **_sections)
