"""Finding a block's attention, MLP and heads, by following what it adds to the residual stream."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cache, partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import Module

from metaprobe.encoders.dataflow import Dataflow, Value
from metaprobe.encoders.sites import HookPoint, Tap

# Operators that leave every number as it is; that keep each in its place, as a normalisation does;
# and that move them.
_COPYING = {"view", "unsafe_view", "reshape_alias", "clone", "to_copy", "alias", "detach"}
_ELEMENTWISE = _COPYING | {
    "add",
    "sub",
    "mul",
    "div",
    "clamp",
    "native_layer_norm",
    "fused_rms_norm",
}
_MOVING = {"transpose", "permute", "slice", "expand"}
# These decide only where a block adds more or fewer than two terms.
_NAMES = {"attention": "attn|attention", "mlp": "mlp|ffn|feed_?forward|moe"}


class Term(NamedTuple):
    """What a block adds: `scale` times a value."""

    value: Value
    scale: float


def taps_of_blocks(blocks: Sequence[Module], run: Callable[[], object]) -> list[dict[str, Tap]]:
    """For each block, the sites that it has, from one pass that `run` makes."""
    seen: list[tuple[HookPoint, Value]] = []
    with ExitStack() as hooks, torch.inference_mode(False), torch.no_grad(), Dataflow() as flow:

        def keep(point: HookPoint, states: Tensor) -> None:
            seen.append((point, flow.value_of(states)))

        for block in blocks:
            for point in (HookPoint(m, side) for m in block.modules() for side in (True, False)):
                # A user's hooks on a block's output are no part of the block.
                is_first = point == HookPoint(block, False)
                hooks.enter_context(point.hook(partial(keep, point), is_first))
        run()
    calls = Counter(point for point, _ in seen)
    once = {point: value for point, value in seen if calls[point] == 1}
    return [_Block(block, once).taps() for block in blocks]


class _Block:
    def __init__(self, block: Module, values: dict[HookPoint, Value]) -> None:
        self.block, self.names = block, {module: name for name, module in block.named_modules()}
        self.values = {point: v for point, v in values.items() if point.module in self.names}
        self.start, self.end = (self.values.get(HookPoint(block, side)) for side in (True, False))
        # Of the modules that give one value, such as a projection and its attention, the outermost.
        self.makers = {value: point for point, value in self.values.items() if not point.is_input}
        self.is_stream = cache(self._is_stream)

    def taps(self) -> dict[str, Tap]:
        terms = self._terms()
        if not terms or not self.start:
            return {}
        named = dict(zip(_NAMES, terms, strict=True)) if len(terms) == 2 else self._by_name(terms)
        taps = {}
        for kind, (value, scale) in named.items():
            if value in self.makers and scale and value.shape[-1] == self.start.shape[-1]:
                is_flat = len(value.shape) < len(self.start.shape)
                taps[kind] = Tap(self.makers[value], scale, self.block if is_flat else None)
        if "mlp" in named and self._heads(named["mlp"].value):  # it is a second attention
            taps.pop("mlp", None)
        if "attention" in named and (heads := self._heads(named["attention"].value)):
            taps["heads"] = heads
        return taps

    def _is_stream(self, value: Value) -> bool:
        """Whether it holds the block's input, with no matrix product in between."""
        is_passed_on = value.operation in _ELEMENTWISE and any(map(self.is_stream, value.inputs))
        return value is self.start or is_passed_on

    def _terms(self) -> list[Term]:
        """All that is added to the stream, in the order in which it was computed."""
        terms, value = [], self.end
        while value and value is not self.start:
            streams = set(filter(self.is_stream, value.inputs))
            if len(streams) != 1 or not self.is_stream(value):
                return []
            for place, other in enumerate(value.inputs if value.operation == "add" else ()):
                if other not in streams and _size(other) == _size(value):
                    terms += self._split(other, value.number if place else 1)
            (value,) = streams
        order: dict[Value | None, int] = {
            value: place for place, value in enumerate(self.values.values())
        }
        return sorted(terms, key=lambda term: order[self._latest_output(term.value)])

    def _split(self, value: Value, scale: float | None) -> list[Term]:
        """A value as a sum of modules' outputs, as far as it is one."""
        scale = 1 if scale is None else scale
        whole = [part for part in value.inputs if _size(part) == _size(value)]
        if value not in self.makers and whole:
            if value.operation in _COPYING:
                return self._split(whole[0], scale)
            if value.operation in ("mul", "div") and value.number:
                power = 1 if value.operation == "mul" else -1
                return self._split(whole[0], scale * value.number**power)
            if value.operation == "add" and len(whole) == 2 and value.number is not None:
                return self._split(whole[0], scale) + self._split(whole[1], scale * value.number)
        return [Term(value, scale)]

    def _latest_output(self, value: Value) -> Value | None:
        sources = set(self._sources(value))
        return next((v for v in reversed(self.values.values()) if v in sources), self.start)

    def _sources(self, value: Value) -> Iterator[Value]:
        """The value, and all that it was computed from since it left the stream."""
        waiting, done = [value], set()
        while waiting:
            if (value := waiting.pop()) not in done and not self.is_stream(value):
                done.add(value)
                yield value
                waiting += value.inputs
                if maker := self.makers.get(value):  # a quantised layer's kernel is not recorded
                    waiting += filter(None, [self.values.get(HookPoint(maker.module, True))])

    def _by_name(self, terms: list[Term]) -> dict[str, Term]:
        def title(term: Term) -> str:
            maker = self.makers.get(term.value)
            return f"{self.names[maker.module]} {type(maker.module).__name__}" if maker else ""

        fitting = {
            kind: [term for term in terms if re.search(pattern, title(term).lower())]
            for kind, pattern in _NAMES.items()
        }
        return {kind: found[0] for kind, found in fitting.items() if len(found) == 1}

    def _heads(self, term: Value) -> Tap | None:
        """The input of the last module that mixes separate heads, on the way to this term."""
        sources = set(self._sources(term))
        for point, output in reversed(self.values.items()):
            if not point.is_input and output in sources and not self._count_heads(output):
                given = self.values.get(side := HookPoint(point.module, True))
                if given and len(given.shape) == 3 and (heads := self._count_heads(given)):
                    return Tap(side, heads=heads)
        return None

    def _count_heads(self, value: Value) -> int:
        """Its heads, if it was just joined from (batch, tokens, heads, head width); or else 0."""
        waiting = [value]
        for found in waiting:
            if len(found.shape) > 3:
                return math.prod(found.shape[2:-1]) if found.shape[:2] == value.shape[:2] else 0
            if found.operation in (_ELEMENTWISE | _MOVING) - {"add"} and found is not self.start:
                waiting += [part for part in found.inputs if _size(part) == _size(value)]
        return 0


def _size(value: Value) -> int:
    return math.prod(value.shape)
