"""The schema of a study's config. See config/README.md."""

from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, create_model

from metaprobe.data.domain_spec import DomainSpec
from metaprobe.data.spec import TaskSpec
from metaprobe.encoders.spec import Layers
from metaprobe.foundation.places import SiteKind
from metaprobe.foundation.schema import Name, Names, Section, one_or_more

MAX_SHARDS = 500
_mapping = BeforeValidator(lambda given: given or {})
_USUAL = ["geometry", "metaprobe"]


class Block(Section):
    """Every combination of its tasks, models and layers is a setting."""

    tasks: Names = Field(min_length=1)
    models: Names = []
    layers: Layers = "last"
    sites: Annotated[list[SiteKind], one_or_more] = Field(default=["residual"], min_length=1)
    analyses: Names = _USUAL
    group: Literal["train", "test"] | None = None


class Embedding(Section):
    # It changes no result, so it is left out wherever the config is recorded.
    shards: int | None = Field(default=None, ge=1, le=MAX_SHARDS, exclude=True)


class CoreConfig(Section):
    study: Name
    seed: int = Field(default=0, ge=0)
    settings: list[Block] = []
    tasks: Annotated[dict[Name, TaskSpec], _mapping] = {}
    models: Annotated[dict[Name, dict], _mapping] = {}  # laid over the catalogue's, then checked
    domains: Annotated[dict[Name, DomainSpec], _mapping] = {}
    embedding: Annotated[Embedding, _mapping] = Embedding()
    modified_corpora: Names = []


@cache
def config_schema(*analyses: Any) -> type[CoreConfig]:
    """With the sections of these analyses, and their names as the choices of a block."""
    name: Any = Literal[tuple(plan.name for plan in analyses if plan.per_setting)]
    listed: Any = Annotated[list[name], one_or_more], Field(_USUAL, min_length=1)
    block: Any = create_model("Block", __base__=Block, analyses=listed)
    sections: dict[str, Any] = {
        key: (schema, schema()) for plan in analyses for key, schema in plan.sections.items()
    }
    return create_model("Config", __base__=CoreConfig, settings=(list[block], []), **sections)
