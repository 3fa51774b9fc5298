"""A set of trained members: training them, storing them, and counting their votes."""

import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning

from metaprobe.foundation.artefacts import Arrays
from metaprobe.foundation.errors import InputError
from metaprobe.foundation.gpus import choose_device
from metaprobe.foundation.progress import progress
from metaprobe.learners.convergence import train_to_convergence
from metaprobe.learners.grid import Member, Training
from metaprobe.learners.stack import Stack, Trainer, plan_stacks


@dataclass(frozen=True)
class TrainedEnsemble:
    stacks: list[Stack]  # on the CPU
    seconds: list[float]  # each member's share of its stack's training time
    epochs: list[int] | None = None  # each member's, if they were trained to convergence
    precision: str = "float32"  # of the matrix products in training

    @classmethod
    def train(
        cls,
        members: Sequence[Member],
        vectors: np.ndarray,
        codes: np.ndarray,
        training: Training,
        *,
        seed: int,
        device: str | None,
    ) -> "TrainedEnsemble":
        target, n_classes = choose_device(device), int(codes.max()) + 1
        inputs, labels = as_tensor(vectors, target), torch.tensor(codes, device=target)
        stacks, seconds, epochs, unfinished = [], [], [], 0
        groups = plan_stacks(members, inputs.shape[1], n_classes, target)
        for number, group in enumerate(groups, 1):
            started = time.perf_counter()
            trainer = Trainer(group, inputs, labels, n_classes, training, seed)
            name = f"training {number} of {len(groups)}"
            if training.epochs == "converged":
                own, converged = train_to_convergence(trainer, name)
                epochs += own
                unfinished += converged.count(False)
            else:
                for _ in progress(name, range(training.epochs)):
                    trainer.run_epoch()
            stacks.append(_moved(trainer.stack, torch.device("cpu")))
            seconds += [(time.perf_counter() - started) / len(group)] * len(group)
            if not all(parameter.isfinite().all() for parameter in stacks[-1].parameters):
                raise InputError(
                    f"Training {group[0].architecture} diverged. Scale the vectors down, or lower "
                    "the learning rate."
                )
        if unfinished:
            warnings.warn(
                f"{unfinished} member(s) were still improving after {max(epochs)} epochs, and were "
                "stopped there. Raise the learning rate, or scale the vectors up.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return cls(stacks, seconds, epochs or None, trainer.precision)

    @property
    def members(self) -> list[Member]:
        return [member for stack in self.stacks for member in stack.members]

    def predictions(self, vectors: np.ndarray, device: str | None) -> Iterator[np.ndarray]:
        """Each member's label code for every vector."""
        inputs = as_tensor(vectors, choose_device(device))
        for stack in self.stacks:
            placed = _moved(stack, inputs.device)
            choices = [placed.logits(part).argmax(2) for part in inputs.split(4096)]
            yield from torch.cat(choices, dim=1).cpu().numpy()

    def state(self) -> tuple[Arrays, dict[str, Any]]:
        arrays = {
            f"{number}.{kind}.{layer}": tensor.numpy()
            for number, stack in enumerate(self.stacks)
            for kind, tensors in (("weight", stack.weights), ("bias", stack.biases))
            for layer, tensor in enumerate(tensors)
        }
        facts = {"stacks": [stack.members for stack in self.stacks], "seconds": self.seconds}
        return arrays, facts | {"epochs": self.epochs, "dtype": self.precision}

    @classmethod
    def from_state(cls, arrays: Arrays, facts: dict[str, Any]) -> "TrainedEnsemble":
        stacks = []
        for number, listed in enumerate(facts["stacks"]):
            members = [Member(tuple(hidden), *rest) for hidden, *rest in listed]
            layers = range(len(members[0].hidden) + 1)
            weights = [torch.from_numpy(arrays[f"{number}.weight.{layer}"]) for layer in layers]
            biases = [torch.from_numpy(arrays[f"{number}.bias.{layer}"]) for layer in layers]
            stacks.append(Stack(members, weights, biases))
        return cls(stacks, facts["seconds"], facts.get("epochs"), facts.get("dtype", "float32"))


def count_votes(predictions: np.ndarray, n_classes: int) -> np.ndarray:
    """(members, m) label codes → (m, classes) share of the votes."""
    return np.stack([(predictions == code).mean(axis=0) for code in range(n_classes)], axis=1)


def as_tensor(vectors: np.ndarray, device: torch.device) -> torch.Tensor:
    return torch.from_numpy(np.array(vectors, dtype=np.float32, order="C")).to(device)


def _moved(stack: Stack, device: torch.device) -> Stack:
    weights = [weight.detach().to(device) for weight in stack.weights]
    return Stack(stack.members, weights, [bias.detach().to(device) for bias in stack.biases])
