"""The schema of a study's config, with every analysis's sections. See config/README.md."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, create_model

from metaprobe.analyses import registered
from metaprobe.data.spec import DomainSpec, TaskSpec
from metaprobe.encoders.spec import Layers
from metaprobe.schema import Name, Names, Section, one_or_more

ANALYSES = registered()

_mapping = BeforeValidator(lambda given: given or {})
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
