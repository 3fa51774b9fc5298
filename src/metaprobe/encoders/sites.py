"""Named places in a model, the hooks that reach them, and finding its residual layers."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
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


class Tap(NamedTuple):
    """A site's states, as those at a hook point.

    Attributes
    ----------
    scale : the factor by which the block multiplies them before it adds them.
    flattening_block : the block, if it joins the axes of the batch and the tokens there.
    heads : how many lie side by side, at the site "heads".
    """

    point: HookPoint
    scale: float = 1
    flattening_block: Module | None = None
    heads: int | None = None

    @contextmanager
    def hook(self, edit: Edit) -> Iterator[None]:
        shapes: list[torch.Size] = []

        def of_site(held: Tensor) -> Tensor | None:
            states = held.view(shapes.pop()) if shapes else held
            states = states.unflatten(-1, (self.heads, -1)) if self.heads else states
            states = states if self.scale == 1 else states * self.scale
            if (new := edit(states)) is None:
                return None
            if self.scale == 1:
                return new.reshape(held.shape)
            return held + ((new - states) / self.scale).reshape(held.shape)

        with ExitStack() as hooks:
            if self.flattening_block:
                before = HookPoint(self.flattening_block, True)
                hooks.enter_context(before.hook(lambda states: shapes.append(states.shape)))
            hooks.enter_context(self.point.hook(of_site))
            yield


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

    def residual(self, layer: int) -> HookPoint | None:
        """Where the model's own hidden state of this number passes, if that is at any module."""
        preferred = [HookPoint(block, True) for block in self.blocks[layer : layer + 1]]
        preferred += [HookPoint(block, False) for block in self.blocks[layer - 1 : layer]]
        candidates = [seen for point in preferred for seen in self._seen if seen[0] == point]
        candidates += [seen for seen in self._seen if not seen[0].is_input]
        return next((p for p, states in candidates if _same(states, self.layers[layer])), None)


def _same(states: Tensor, reported: Tensor) -> bool:
    """Longformer pads a text to whole windows, and reports its states without that padding."""
    is_padded = states.ndim == reported.ndim == 3 and states.shape[1] > 2 * reported.shape[1]
    return torch.equal(
        (states[:, : reported.shape[1]] if is_padded else states).cpu(), reported.cpu()
    )
