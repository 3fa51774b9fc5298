"""Which classifiers an ensemble holds, and how they split into shards of like cost."""

import zlib
from collections.abc import Sequence
from itertools import pairwise, product
from typing import Literal, NamedTuple, Self, get_args

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from metaprobe.schema import Section

Activation = Literal["sigmoid", "tanh", "relu", "leaky_relu", "elu"]
Hidden = tuple[int, ...]

ACTIVATIONS: tuple[Activation, ...] = get_args(Activation)
_WIDTHS = (128, 256, 512, 1024)
SHAPES: list[Hidden] = [(), *product(_WIDTHS), *product(_WIDTHS, _WIDTHS)]


class Member(NamedTuple):
    hidden: Hidden  # the widths of the hidden layers; none for a linear classifier
    activation: str
    replicate: int

    @property
    def architecture(self) -> str:
        return "-".join([*map(str, self.hidden), self.activation]) if self.hidden else "linear"

    def random(self, seed: int) -> np.random.Generator:
        """The source of this member's initial weights and its orders of examples."""
        return np.random.default_rng([seed, zlib.crc32(self.architecture.encode()), self.replicate])

    def layer_sizes(self, width: int, n_classes: int) -> list[tuple[int, int]]:
        return list(pairwise([width, *self.hidden, n_classes]))

    def n_weights(self, width: int, n_classes: int) -> int:
        return sum(inputs * outputs for inputs, outputs in self.layer_sizes(width, n_classes))


class Training(Section):
    epochs: PositiveInt = 50
    batch_size: PositiveInt = 128
    learning_rate: float = Field(default=1e-3, gt=0)


class Grid(Training):
    """`paper` crosses every shape with every activation and ten seeds: 1010 members.

    `reduced` has each shape once, with the activations in rotation: 21 members in the same
    proportions. `hidden`, `activations` and `seeds` replace that part of either.
    """

    grid: Literal["reduced", "paper"] = "reduced"
    hidden: list[tuple[PositiveInt, ...]] | None = Field(default=None, min_length=1)
    activations: list[Activation] | None = Field(default=None, min_length=1)
    seeds: PositiveInt | None = None

    @model_validator(mode="after")
    def _no_repeats(self) -> Self:
        for name, values in (("hidden", self.hidden), ("activations", self.activations)):
            if values and len(set(values)) < len(values):
                raise ValueError(f"`{name}` lists an entry twice; for more members raise `seeds`")
        return self

    def members(self) -> list[Member]:
        """Grouped by shape, and within a shape by activation."""
        rotate = self.grid == "reduced" and self.activations is None
        replicates = range(self.seeds or (10 if self.grid == "paper" else 1))
        members = []
        for position, hidden in enumerate(self.hidden or SHAPES):
            activations: Sequence[str] = self.activations or ACTIVATIONS
            if not hidden:
                activations = ["none"]
            elif rotate:
                activations = [ACTIVATIONS[(position + 1) % len(ACTIVATIONS)]]
            members += [Member(hidden, *rest) for rest in product(activations, replicates)]
        return members


def split_into_shards(members: list[Member], count: int) -> list[list[Member]]:
    """At most `count` consecutive runs of like cost, so that members of one shape stay together."""
    costs = np.array([member.n_weights(768, 10) for member in members])
    shard = ((np.cumsum(costs) - costs / 2) * count / costs.sum()).astype(int)
    return [[members[i] for i in np.flatnonzero(shard == number)] for number in np.unique(shard)]
