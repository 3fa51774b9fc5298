"""The MLP probe, on standardised vectors and with early stopping."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from metaprobe.foundation.gpus import choose_device
from metaprobe.learners.grid import Member, Training
from metaprobe.learners.stack import Trainer
from metaprobe.learners.trained_ensemble import as_tensor

HIDDEN = (100,)
MAX_EPOCHS = 100
BATCH = 4096  # rows that are scored at once
ROUND_STEPS = 100  # the validation loss is measured after each epoch, or after this many steps
PATIENCE = 5  # stop after this many rounds without a better validation loss
MIN_STEPS = 20  # on a small training set, the patience is raised to cover this many steps


def train_mlps(
    vectors: np.ndarray,
    codes: np.ndarray,
    train: np.ndarray,
    validation: np.ndarray,
    *,
    n_classes: int,
    replicates: Sequence[int],
    seed: int,
    device: str | None,
    patience: int = PATIENCE,
) -> np.ndarray:
    """Log-probabilities (probes, n, classes) for every row, from each probe's best round.

    One probe is trained for each of `replicates`. `vectors` is (n, width), or (probes, n, width) to
    give each probe its own inputs. Only the rows `train` are used for learning and for
    standardising. The rows `validation` serve only for early stopping.
    """
    chosen = choose_device(device)

    def taken(rows: np.ndarray) -> torch.Tensor:
        copied = np.take(np.asarray(vectors), rows, axis=-2).astype(np.float32, copy=False)
        return torch.from_numpy(copied).to(chosen)

    inputs, labels = taken(train), torch.tensor(codes, device=chosen)
    deviation, mean = torch.std_mean(inputs, dim=-2, keepdim=True, correction=0)
    deviation = torch.where(deviation > 1e-6 * mean.abs(), deviation, 1)
    inputs.sub_(mean).div_(deviation)

    members = [Member(HIDDEN, "relu", replicate) for replicate in replicates]
    training = Training(precision="float32")
    trainer = Trainer(members, inputs, labels[train], n_classes, training, seed)
    stack, held_out = trainer.stack, taken(validation).sub_(mean).div_(deviation)
    # Start the biases at the labels' log frequencies: a rare one takes Adam thousands of steps.
    prior = np.log(np.bincount(codes[train], minlength=n_classes) + 1)
    stack.biases[-1] += as_tensor(prior - prior.mean(), inputs.device)
    steps = min(epoch_steps := math.ceil(len(train) / training.batch_size), ROUND_STEPS)
    patience = max(patience, math.ceil(MIN_STEPS / steps))
    best = [parameter.clone() for parameter in stack.parameters]
    lowest = torch.full((len(members),), torch.inf, device=inputs.device)
    waited = torch.zeros_like(lowest)
    for _ in range(MAX_EPOCHS * epoch_steps // steps):
        trainer.run_steps(steps)
        log_probabilities = stack.logits(held_out).log_softmax(2)
        losses = -log_probabilities[:, range(len(validation)), labels[validation]].mean(1)
        # A member that has stopped stays stopped, so its result does not depend on the others.
        better = (losses < lowest - 1e-3) & (waited < patience)
        lowest, waited = torch.where(better, losses, lowest), torch.where(better, 0, waited + 1)
        for kept, parameter in zip(best, stack.parameters, strict=True):
            kept[better] = parameter[better]
        if (waited >= patience).all():
            break
    for kept, parameter in zip(best, stack.parameters, strict=True):
        parameter.copy_(kept)
    batches = np.split(np.arange(n := vectors.shape[-2]), range(BATCH, n, BATCH))
    logits = [stack.logits(taken(rows).sub_(mean).div_(deviation)) for rows in batches]
    return torch.cat(logits, dim=1).log_softmax(2).cpu().numpy()
