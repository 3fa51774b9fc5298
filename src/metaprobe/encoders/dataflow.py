"""Which operation made each tensor of a forward pass, and from which others.

This is exact in any number format, whereas comparing the tensors' values is not.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakIdKeyDictionary


@dataclass(eq=False)
class Value:
    """A tensor at one moment. An operation in place gives the same tensor a new `Value`.

    Attributes
    ----------
    operation : the name of torch's operator, such as "add". It is empty for a weight or an input.
    inputs : the operator's tensors.
    number : the one number by which a product or a quotient scales, or a sum its second term.
    """

    shape: tuple[int, ...]
    operation: str = ""
    inputs: list["Value"] = field(default_factory=list)
    number: float | None = None


class Dataflow(TorchDispatchMode):
    """Within a `with` block, it records every operation."""

    def __init__(self) -> None:
        super().__init__()
        self._values = WeakIdKeyDictionary()

    def value_of(self, tensor: Tensor) -> Value:
        return self._values.setdefault(tensor, Value(tuple(tensor.shape)))

    def __torch_dispatch__(
        self, operator: Callable, _types: Any, arguments: tuple = (), options: dict | None = None
    ) -> Any:
        name, options = operator.__name__.split(".")[0].strip("_"), options or {}
        tensors = [leaf for leaf in tree_leaves(arguments) if isinstance(leaf, Tensor)]
        inputs, number = list(map(self.value_of, tensors)), None
        if name in ("mul", "div"):
            factors = arguments[:2] if name == "mul" else arguments[1:2]
            numbers = (x for x in factors if not isinstance(x, Tensor) or x.numel() == 1)
            number = next(map(float, numbers), None)
        elif name == "add":
            number = options.get("alpha", 1)
        output = operator(*arguments, **options)
        for tensor in tree_leaves(output):
            if isinstance(tensor, Tensor):
                self._values[tensor] = Value(tuple(tensor.shape), name, inputs, number)
        return output
