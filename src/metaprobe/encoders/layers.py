"""A forward pass that keeps only the wanted layers, and stops after the deepest of them."""

from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import torch

Inputs = dict[str, torch.Tensor]


class _Finished(Exception):
    """Ends a forward pass, from a hook."""


class LayerReader:
    """Reads layer k as the input of the model's block k, and the last layer as its output.

    Not every architecture reports its hidden states in that way. So the two are compared on the
    `trial` inputs, and a model in which they differ always runs to its end.

    Attributes
    ----------
    widths : each layer's width.
    blocks : the model's blocks, or None if the pass cannot stop early.
    """

    def __init__(self, model: Any, trial: Inputs) -> None:
        self.model = model
        expected = self._all_layers(trial)
        self.widths = [states.shape[-1] for states in expected]
        self.depth = len(expected) - 1
        self.blocks: torch.nn.ModuleList | None = None
        for module in model.modules():
            if isinstance(module, torch.nn.ModuleList) and len(module) == self.depth:
                found = self._block_inputs(module, trial, list(range(self.depth)))
                if all(_same(found.get(k), expected[k]) for k in range(self.depth)):
                    self.blocks = module
                    break

    def read(self, inputs: Inputs, layers: list[int]) -> list[torch.Tensor]:
        """Each layer's states, as (batch, tokens, width). `layers` is in ascending order."""
        if self.blocks is None or layers[-1] == self.depth:
            states: Any = self._all_layers(inputs)
        else:
            states = self._block_inputs(self.blocks, inputs, layers)
        return [states[layer] for layer in layers]

    @torch.no_grad()
    def _all_layers(self, inputs: Inputs) -> Any:
        return self.model(**inputs, output_hidden_states=True).hidden_states

    @torch.no_grad()
    def _block_inputs(self, blocks: Any, inputs: Inputs, layers: list[int]) -> dict[int, Any]:
        found = {}

        def keep(layer: int, _block: Any, arguments: tuple, options: dict) -> None:
            found[layer] = arguments[0] if arguments else options.get("hidden_states")
            if layer == layers[-1]:
                raise _Finished

        with ExitStack() as hooks, suppress(_Finished):
            for layer in layers:
                hook = partial(keep, layer)
                hooks.enter_context(blocks[layer].register_forward_pre_hook(hook, with_kwargs=True))
            self.model(**inputs)
        return found


def _same(found: Any, expected: torch.Tensor) -> bool:
    return isinstance(found, torch.Tensor) and torch.equal(found.cpu(), expected.cpu())
