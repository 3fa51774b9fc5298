"""Networks of one shape, trained side by side as stacked tensors.

The backward pass is written out, because autograd's bookkeeping costs more than a small network's
arithmetic. AdamW acts on each number alone, so members never influence one another.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from metaprobe.foundation.devices import ONEDNN, linear, product_precision, tensor_cores
from metaprobe.learners.grid import Member, Training

CPU_STACK_BYTES = 16e6  # a stack's weights, gradients and moments should fit the last-level cache
_WIDE = 64  # for narrower matrices, one batched product is faster than oneDNN on each member

_aten = torch.ops.aten
# For each activation: its in-place function, its backward op, and that op's extra arguments.
_ACTIVATIONS: dict[str, tuple[Callable, Callable, tuple]] = {
    "sigmoid": (torch.sigmoid_, _aten.sigmoid_backward.grad_input, ()),
    "tanh": (torch.tanh_, _aten.tanh_backward.grad_input, ()),
    "relu": (torch.relu_, _aten.threshold_backward.grad_input, (0,)),
    "leaky_relu": (functional.leaky_relu_, _aten.leaky_relu_backward.grad_input, (0.01, True)),
    "elu": (
        functional.elu_,
        lambda gradient, output, **into: _aten.elu_backward.grad_input(
            gradient, 1, 1, 1, True, output, **into
        ),
        (),
    ),
}


class Stack:
    """The parameters of several networks that have the same shape.

    Layer l has `weights[l]`, of shape (members, outputs, inputs), and `biases[l]`, of shape
    (members, outputs). The members may differ in their activations.
    """

    def __init__(
        self, members: Sequence[Member], weights: list[Tensor], biases: list[Tensor]
    ) -> None:
        self.members, self.weights, self.biases = list(members), weights, biases
        self.runs, start = [], 0  # consecutive members with one activation
        for activation, run in groupby(member.activation for member in members):
            self.runs.append((activation, slice(start, start := start + len(list(run)))))

    @classmethod
    def initialised(
        cls,
        members: Sequence[Member],
        randoms: Sequence[np.random.Generator],
        width: int,
        n_classes: int,
        device: torch.device,
    ) -> "Stack":
        """A stack whose parameters are uniform within ±1/√inputs, like `torch.nn.Linear`'s."""

        def draw(inputs: int, *shape: int) -> Tensor:
            unit = np.stack([random.random(shape, np.float32) for random in randoms])
            return torch.from_numpy(unit).to(device).sub_(0.5).mul_(2 / inputs**0.5)

        sizes = members[0].layer_sizes(width, n_classes)
        weights = [draw(inputs, outputs, inputs) for inputs, outputs in sizes]
        return cls(members, weights, [draw(inputs, outputs) for inputs, outputs in sizes])

    @property
    def parameters(self) -> list[Tensor]:
        return self.weights + self.biases

    def logits(self, inputs: Tensor) -> Tensor:
        """(members, n, classes) for inputs (n, width) or (members, n, width)."""
        inputs = inputs.expand(len(self.members), -1, -1)
        return torch.cat(
            [self._forward(part, _product)[-1] for part in inputs.split(1024, dim=1)], dim=1
        )

    def set_gradients(self, inputs: Tensor, targets: Tensor, centre: Tensor | None = None) -> None:
        """Set each parameter's `grad` to the gradient of its member's mean cross-entropy.

        `targets` is one-hot, of shape (members, n, classes). With a `centre`, the `inputs` are
        measured from it, and the wide products are in bfloat16. That format would round away the
        detail of a small cloud far from the origin, so the centre's own share stays in float32.
        """
        product = _product if centre is None else _rounded_product
        *outputs, logits = self._forward(inputs, product, centre)
        gradient = logits.softmax(2).sub_(targets).div_(inputs.shape[1])
        for layer in reversed(range(len(self.weights))):
            weight, sums = self.weights[layer], gradient.sum(1)
            weight.grad = product(gradient.mT, outputs[layer].mT, weight.grad)
            self.biases[layer].grad = sums
            if layer:
                gradient = product(gradient, weight.mT)
                for activation, run in self.runs:
                    _, derivative, settings = _ACTIVATIONS[activation]
                    own = gradient[run]
                    derivative(own, outputs[layer][run], *settings, grad_input=own)
            elif centre is not None:
                weight.grad.addcmul_(sums[..., None], centre)

    def _forward(
        self, inputs: Tensor, product: Callable, centre: Tensor | None = None
    ) -> list[Tensor]:
        outputs = [inputs]
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True), 1):
            offset = bias if centre is None or layer > 1 else weight @ centre + bias
            outputs.append(product(outputs[-1], weight).add_(offset[:, None]))
            for activation, run in self.runs if layer < len(self.weights) else ():
                _ACTIVATIONS[activation][0](outputs[-1][run])
        return outputs


def _product(left: Tensor, right: Tensor, _spare: Tensor | None = None) -> Tensor:
    """left @ right.mT, member by member."""
    if not (ONEDNN and left.is_cpu and _is_wide(left, right)):
        return torch.bmm(left, right.mT)
    if len(left) == 1:
        return linear(left[0], right[0])[None]
    return torch.stack([linear(*pair) for pair in zip(left, right, strict=True)])


def _rounded_product(left: Tensor, right: Tensor, spare: Tensor | None = None) -> Tensor:
    """The same with both factors in bfloat16.

    The float32 result always goes into the `spare` tensor, which a captured CUDA graph may hold.
    """
    is_wide = _is_wide(left, right)
    found = torch.bmm(left.bfloat16(), right.bfloat16().mT) if is_wide else _product(left, right)
    return found.float() if spare is None else spare.copy_(found)


def _is_wide(left: Tensor, right: Tensor) -> bool:
    return min(*left.shape[1:], right.shape[1]) >= _WIDE


class Trainer:
    """Initialises a stack, and trains it one epoch at a time.

    `inputs` is (n, width), or (members, n, width) to give each member its own inputs.
    """

    def __init__(
        self,
        members: Sequence[Member],
        inputs: Tensor,
        codes: Tensor,
        n_classes: int,
        training: Training,
        seed: int,
    ) -> None:
        device, (self.n, width) = inputs.device, inputs.shape[-2:]
        self.randoms = [member.random(seed) for member in members]
        self.stack = Stack.initialised(members, self.randoms, width, n_classes, device)
        self.inputs, self.codes = inputs.reshape(-1, width), codes
        self.labels = torch.arange(n_classes, device=device)
        stride = self.n if inputs.ndim == 3 else 0
        self.offsets = stride * torch.arange(len(members), device=device)[:, None]
        self.batch_size = training.batch_size
        self.batch = inputs.new_empty(len(members) * min(self.n, self.batch_size), width)
        self.precision = product_precision(device, training.precision)
        is_rounded = self.precision == "bfloat16" and min(self.n, self.batch_size) >= _WIDE
        self.centre = self.inputs.mean(0) if is_rounded and members[0].hidden else None
        self.optimiser = torch.optim.AdamW(
            self.stack.parameters, training.learning_rate, fused=True, capturable=inputs.is_cuda
        )
        self.graphs, self._batches = _CudaGraphs(), deque[Tensor]()  # those left of this epoch

    def run_epoch(self) -> None:
        self.run_steps(math.ceil(self.n / self.batch_size))

    def run_steps(self, count: int) -> None:
        """Go on for this many batches, through as many epochs as that takes."""
        with tensor_cores(self.precision == "tf32"):
            for _ in range(count):
                if not self._batches:
                    orders = np.stack([random.permutation(self.n) for random in self.randoms])
                    on_device = torch.from_numpy(orders).to(self.inputs.device)
                    self._batches += on_device.split(self.batch_size, 1)
                if (rows := self._batches.popleft()).is_cuda:
                    self.graphs.run(self._step, rows)
                else:
                    self._step(rows)

    def _step(self, rows: Tensor) -> None:
        batch = self.batch[: rows.numel()]
        torch.index_select(self.inputs, 0, (rows + self.offsets).flatten(), out=batch)
        if self.centre is not None:
            batch -= self.centre
        targets = (self.codes[rows, None] == self.labels).float()
        self.stack.set_gradients(batch.view(*rows.shape, -1), targets, self.centre)
        self.optimiser.step()


class _CudaGraphs:
    """Records a training step as a CUDA graph, one for each batch size, and replays it.

    Launching the step's many small kernels one by one would take longer than running them.
    """

    WARM_UP = 3  # eager steps before a capture, in which torch allocates its workspaces

    def __init__(self) -> None:
        self.calls: dict[int, int] = {}
        self.graphs: dict[int, tuple[Any, Tensor]] = {}

    def run(self, step: Callable[[Tensor], None], rows: Tensor) -> None:
        size = rows.shape[1]
        self.calls[size] = self.calls.get(size, 0) + 1
        with torch.cuda.device(rows.device):
            if self.calls[size] <= self.WARM_UP:
                side = torch.cuda.Stream()
                side.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(side):
                    step(rows)
                torch.cuda.synchronize()
                return
            if size not in self.graphs:
                self.graphs[size] = graph, captured = torch.cuda.CUDAGraph(), rows.clone()
                with torch.cuda.graph(graph, stream=torch.cuda.Stream()):
                    step(captured)  # this records the step, and does not run it
            graph, captured = self.graphs[size]
            captured.copy_(rows)
            graph.replay()


def plan_stacks(
    members: Sequence[Member], width: int, n_classes: int, device: torch.device
) -> list[list[Member]]:
    """Group consecutive members of one shape into stacks that fit the device's memory budget."""
    budget = torch.cuda.mem_get_info(device)[0] / 4 if device.type == "cuda" else CPU_STACK_BYTES
    stacks = []
    for _, group in groupby(members, key=lambda member: member.hidden):
        alike = list(group)
        activations = 128 * (width + 2 * sum(alike[0].hidden))
        needed = 4 * (4 * alike[0].n_weights(width, n_classes) + activations) * len(alike)
        parts = np.array_split(np.arange(len(alike)), min(len(alike), int(needed // budget) + 1))
        stacks += [[alike[i] for i in part] for part in parts]
    return stacks
