"""The schema of a study's config. config/README.md describes every key."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt

from metaprobe.data.spec import DomainSpec, TaskSpec
from metaprobe.encoders.spec import Layers
from metaprobe.geometry.limits import MAX_MEMORY_GB, MAX_OVERLAPPING
from metaprobe.models.grid import Grid
from metaprobe.models.metaprobe.optimisation import Optimisation
from metaprobe.schema import Section

NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]*"

Analysis = Literal["geometry", "metaprobe", "controls"]


def _check_name(name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise ValueError(f"{name!r} names a folder, so use only letters, digits, '.', '_' and '-'")
    return name


_listed = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
_mapping = BeforeValidator(lambda given: given or {})
Name = Annotated[str, AfterValidator(_check_name)]
Names = Annotated[list[str], _listed]


class Block(Section):
    """Every combination of its tasks, models and layers is a setting."""

    tasks: Names = Field(min_length=1)
    models: Names = []
    layers: Layers = "last"
    analyses: Annotated[list[Analysis], _listed] = Field(
        default=["geometry", "metaprobe"], min_length=1
    )
    group: Literal["train", "test"] | None = None


class Geometry(Section):
    solver: Literal["wolfe", "cbc", "highs", "gurobi"] = "wolfe"
    max_memory_gb: PositiveInt = MAX_MEMORY_GB
    max_overlapping: PositiveInt = MAX_OVERLAPPING


class Ensemble(Grid):
    shards: PositiveInt | None = None
    keep_members: bool = True


class MetaProbe(Optimisation):
    weights: str | None = None
    train: bool | None = None
    k: int = Field(default=10, ge=2)
    points: PositiveInt = 2000
    shards: PositiveInt | None = None
    transfer_points: PositiveInt = 2000

    @property
    def trains(self) -> bool:
        return self.weights is None if self.train is None else self.train


class LowData(Section):
    tasks: Names = []
    percents: list[Annotated[float, Field(gt=0, le=100)]] = Field(
        default=[float(p) for p in range(1, 11)], min_length=1
    )
    draws: int = Field(default=50, ge=2)


class Controls(Section):
    seeds: PositiveInt = 3
    random_model: bool = True
    selectivity: bool = True
    description_length: bool = True


class Ambiguity(Section):
    domains: Names = []
    models: Names = Field(default=["bert", "gpt2"], min_length=1)
    layers: Layers = "all"
    poolings: Annotated[list[Literal["mean", "sum", "product", "max"]], _listed] = Field(
        default=["mean", "sum", "product"], min_length=1
    )
    folds: int = Field(default=5, ge=2, le=10)
    repeats: PositiveInt = 3
    random_model: bool = True


class Config(Section):
    study: Name
    seed: int = Field(default=0, ge=0)
    settings: list[Block] = []
    tasks: Annotated[dict[Name, TaskSpec], _mapping] = {}
    models: Annotated[dict[Name, dict], _mapping] = {}  # laid over the catalogue's, then checked
    domains: Annotated[dict[Name, DomainSpec], _mapping] = {}
    geometry: Geometry = Geometry()
    ensemble: Ensemble = Ensemble()
    metaprobe: MetaProbe = MetaProbe()
    low_data: LowData = LowData()
    controls: Controls = Controls()
    ambiguity: Ambiguity = Ambiguity()
