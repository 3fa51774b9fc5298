"""Training each member of a stack until its own training loss has stopped falling."""

import math
from collections import deque

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from metaprobe.foundation.progress import progress
from metaprobe.learners.stack import Trainer

# The loss is measured after each round, which has at least this many epochs and this many steps.
ROUND_EPOCHS, ROUND_STEPS = 5, 200
MIN_GAIN = 0.005  # in nats for each example, over two rounds
MAX_ROUNDS = 400


def train_to_convergence(trainer: Trainer, name: str) -> tuple[list[int], list[bool]]:
    """Leave each member with the weights that had its lowest loss on the whole training set.

    Returns each member's epochs, and whether it converged. One that has stopped ignores the further
    training of its stack, so its result does not depend on the other members.
    """
    stack = trainer.stack
    steps = math.ceil(trainer.n / trainer.batch_size)
    length = max(ROUND_EPOCHS, math.ceil(ROUND_STEPS / steps))
    best = [parameter.clone() for parameter in stack.parameters]
    lowest = deque([_training_loss(trainer)], maxlen=3)
    running = torch.ones_like(lowest[0], dtype=torch.bool)
    epochs = torch.zeros_like(running, dtype=torch.long)
    for _ in progress(name, iter(range(MAX_ROUNDS))):  # with no total, since few need them all
        for _ in range(length):
            trainer.run_epoch()
        epochs += length * running
        losses = _training_loss(trainer)
        # A member that has diverged keeps its NaN weights, for the caller to find.
        better = ((losses < lowest[-1]) | losses.isnan()) & running
        for kept, parameter in zip(best, stack.parameters, strict=True):
            kept[better] = parameter[better]
        lowest.append(torch.where(better, losses, lowest[-1]))
        if len(lowest) == lowest.maxlen:
            running &= lowest[0] - lowest[-1] >= MIN_GAIN
        if not running.any():
            break
    for kept, parameter in zip(best, stack.parameters, strict=True):
        parameter.copy_(kept)
    return epochs.tolist(), (~running).tolist()


def _training_loss(trainer: Trainer) -> Tensor:
    """Each member's mean cross-entropy."""
    total = torch.zeros(count := len(trainer.stack.members), device=trainer.inputs.device)
    for inputs, codes in zip(trainer.inputs.split(4096), trainer.codes.split(4096), strict=True):
        logits = trainer.stack.logits(inputs).mT
        total += cross_entropy(logits, codes.expand(count, -1), reduction="none").sum(1)
    return total / trainer.n
