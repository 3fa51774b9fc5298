"""Which classifiers an ensemble holds, and how they are split into shards of similar cost."""

import zlib
from collections.abc import Sequence
from itertools import pairwise, product
from typing import Literal, NamedTuple, Self, get_args

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from metaprobe.foundation.schema import Section

Activation = Literal["sigmoid", "tanh", "relu", "leaky_relu", "elu"]
Hidden = tuple[int, ...]

ACTIVATIONS: tuple[Activation, ...] = get_args(Activation)
_WIDTHS = (128, 256, 512, 1024)
SHAPES: list[Hidden] = [(), *product(_WIDTHS), *product(_WIDTHS, _WIDTHS)]


class Member(NamedTuple):
    """One classifier of an ensemble. `replicate` numbers the seeds of the same architecture."""

    hidden: Hidden  # the widths of the hidden layers; none for a linear classifier
    activation: str
    replicate: int

    @property
    def architecture(self) -> str:
        return "-".join([*map(str, self.hidden), self.activation]) if self.hidden else "linear"

    def random(self, seed: int) -> np.random.Generator:
        """The generator for this member's initial weights and its shuffling of the examples."""
        return np.random.default_rng([seed, zlib.crc32(self.architecture.encode()), self.replicate])

    def layer_sizes(self, width: int, n_classes: int) -> list[tuple[int, int]]:
        return list(pairwise([width, *self.hidden, n_classes]))

    def n_weights(self, width: int, n_classes: int) -> int:
        return sum(inputs * outputs for inputs, outputs in self.layer_sizes(width, n_classes))


class Training(Section):
    epochs: PositiveInt | Literal["converged"] = 50
    batch_size: PositiveInt = 128
    learning_rate: float = Field(default=1e-3, gt=0)
    precision: Literal["auto", "float32", "bfloat16"] = "auto"


class Grid(Training):
    """The members of an ensemble, and how they are trained.

    The `paper` grid combines every shape of hidden layers with every activation and ten seeds,
    which gives 1010 members. The `reduced` grid has each shape once and takes the activations in
    turn, which gives 21 members in about the same proportions. `hidden`, `activations` and `seeds`
    each override that part of either grid.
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
        """The members, grouped by shape and, within a shape, by activation."""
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
    """Split the members into at most `count` shards of similar training cost.

    Each shard is a consecutive run, so that members of one shape mostly stay together and can be
    trained as one stack.
    """
    costs = np.array([member.n_weights(768, 10) for member in members])
    shard = ((np.cumsum(costs) - costs / 2) * count / costs.sum()).astype(int)
    return [[members[i] for i in np.flatnonzero(shard == number)] for number in np.unique(shard)]
