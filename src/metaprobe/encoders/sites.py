"""Named places in a model, and finding them by what flows through its modules in a trial pass."""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from itertools import combinations, takewhile
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Module, ModuleList
from torch.utils.hooks import RemovableHandle

from metaprobe.foundation.places import SiteKind

Inputs = dict[str, Tensor]
Edit = Callable[[Tensor], Tensor | None]  # it gives new states, or None to leave them


class Site(NamedTuple):
    """The states that a site holds are (batch, tokens, width).

    "residual" k is the input of block k, counted from 0, and the last is the model's output.
    "attention" and "mlp" k are what those two parts of block k add to the residual stream. "heads"
    k is the input of that attention's output projection, as (batch, tokens, heads, head width).
    """

    kind: SiteKind
    layer: int


class HookPoint(NamedTuple):
    """A module's first input or output."""

    module: Module
    is_input: bool

    def hook(self, edit: Edit, first: bool = False) -> RemovableHandle:
        """The edit runs after any hooks that the module has already, unless it is to be `first`."""

        def before(_: Module, arguments: tuple, options: dict) -> tuple[tuple, dict]:
            if arguments:
                return edited(arguments, edit), options
            return arguments, edited(options, edit, "hidden_states")

        def after(_module: Module, _arguments: tuple, output: Any) -> Any:
            return edited(output, edit)

        if self.is_input:
            return self.module.register_forward_pre_hook(before, prepend=first, with_kwargs=True)
        return self.module.register_forward_hook(after, prepend=first)


def edited(values: Any, edit: Edit, key: str = "last_hidden_state") -> Any:
    """The states may be alone, first in a tuple or list, or under a key."""
    if isinstance(values, Tensor):
        return values if (new := edit(values)) is None else new
    if isinstance(values, dict) and key in values:
        values[key] = edited(values[key], edit)
    elif type(values) in (tuple, list) and values:
        return type(values)([edited(values[0], edit), *values[1:]])
    return values


class Trial:
    """One pass of a model, in which the states at every module are kept.

    Attributes
    ----------
    layers : the hidden states that the model itself reports.
    blocks : the model's blocks, or none if it has no list of them.
    """

    def __init__(self, model: Any, inputs: dict[str, Any]) -> None:
        seen: list[tuple[HookPoint, Tensor]] = []
        with ExitStack() as hooks, torch.no_grad():
            for point in (HookPoint(m, side) for m in model.modules() for side in (True, False)):
                for first in (True, False):  # a user's own hooks may stand between these two
                    keep = lambda states, point=point: seen.append((point, states))  # noqa: E731
                    hooks.enter_context(point.hook(keep, first))
            self.layers = model(**inputs, output_hidden_states=True).hidden_states
        counts = Counter(point for point, _ in seen)
        self._seen = [(point, states) for point, states in seen if counts[point] == 2]
        lists = (own for own in model.modules() if isinstance(own, ModuleList))
        called = (own for own in lists if all(counts[HookPoint(b, False)] == 2 for b in own))
        self.blocks = list(next((own for own in called if len(own) == len(self.layers) - 1), ()))

    @property
    def starts_after_first_block(self) -> bool:
        points = {point for point, states in self._seen if _same(states, self.layers[0])}
        sides = {point.is_input for point in points if point.module in self.blocks[:1]}
        return sides == {False}

    def states_at(self, point: HookPoint) -> Tensor:
        return next(states for own, states in self._seen if own == point)

    def residual(self, layer: int) -> HookPoint | None:
        """Where the model's own hidden state of this number passes, if that is at any module."""
        points = [point for point, states in self._seen if _same(states, self.layers[layer])]
        preferred = [HookPoint(block, True) for block in self.blocks[layer : layer + 1]]
        preferred += [HookPoint(block, False) for block in self.blocks[layer - 1 : layer]]
        outputs = (point for point in points if not point.is_input)
        return next((point for point in preferred if point in points), next(outputs, None))

    def parts(self, layer: int) -> dict[str, HookPoint]:
        """Where a block's attention, MLP and heads are. It is empty if they cannot be found.

        They are the first two outputs that are added to the stream: in turn, or both at once.
        """
        inside = set(self.blocks[layer].modules())
        seen = {point: states for point, states in self._seen if point.module in inside}
        start = seen.get(HookPoint(self.blocks[layer], True), torch.empty(0))
        alike = {point: states for point, states in seen.items() if states.shape == start.shape}
        outputs = [point for point in alike if not point.is_input]

        def is_sum(*terms: Tensor) -> bool:
            return any(_adds_up(terms, total) for total in alike.values())

        for attention, mlp in combinations(outputs, 2):
            one, other, earlier = alike[attention], alike[mlp], takewhile(mlp.__ne__, alike)
            in_turn = is_sum(start, one) and any(is_sum(alike[base], other) for base in earlier)
            if (in_turn or is_sum(start, one, other)) and not _same(one, other):
                points = [*takewhile(attention.__ne__, seen), attention]
                linear = [p for p in points if getattr(p.module, "weight", start).ndim == 2]
                heads = {"heads": HookPoint(linear[-1].module, True)} if linear else {}
                return {"attention": attention, "mlp": mlp, **heads}
        return {}


def _same(one: Tensor, other: Tensor) -> bool:
    return torch.equal(one.cpu(), other.cpu())


def _adds_up(terms: Iterable[Tensor], total: Tensor) -> bool:
    """Whether the terms sum to the total, to within its rounding, and none of them is as small."""
    rounding = 2 * torch.finfo(total.dtype).eps * total.float().norm()
    parts = torch.stack(list(terms)).float()
    is_sum = (parts.sum(0) - total).norm() <= rounding
    return bool(is_sum and parts.flatten(1).norm(dim=1).min() > rounding)
