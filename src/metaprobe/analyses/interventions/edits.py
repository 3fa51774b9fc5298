"""The edits at one site, and their controls, from the training rows' activations.

Every edit reads some coordinates of an activation, and adds a vector that moves them to a level. A
control reads the same, and takes a step of the same length along a direction from shuffled labels.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from metaprobe.analyses.interventions import SWAP


class Rows(NamedTuple):
    """What each row of a pass is. A `control` of 0 is the real edit."""

    label: Tensor
    other: Tensor  # the label that a swap moves it to
    head: Tensor
    control: Tensor


class Edit(NamedTuple):
    """For each row, the (coordinates, width) that it reads and writes, and their levels."""

    head: Tensor
    reads: Tensor
    levels: Tensor
    real_writes: Tensor
    writes: Tensor

    def change(self, states: Tensor) -> Tensor:
        """What to add to states of (rows, tokens, width) or (rows, tokens, heads, width)."""
        head, reads, levels, real_writes, writes = (own.to(states.device) for own in self)
        rows, by_head = torch.arange(len(states), device=states.device), states.ndim == 4
        steps = levels[:, None] - (states[rows, :, head] if by_head else states) @ reads.mT
        change = normalize(steps @ writes, dim=2) * (steps @ real_writes).norm(dim=2, keepdim=True)
        if not by_head:
            return change
        whole = torch.zeros_like(states)
        whole[rows, :, head] = change
        return whole


class SiteEdits:
    """`activations` is (rows, heads, width), where a site other than the heads has one head.

    A shuffle exchanges the sides of a random half of the groups. It acts on what is left once each
    label's mean is taken out, so that no share of the real direction leaks into a control.
    """

    def __init__(
        self, activations: Tensor, codes: np.ndarray, groups: np.ndarray, controls: int, seed: int
    ) -> None:
        self.activations, self.labels = activations, one_hot(torch.from_numpy(codes)).float()
        shares = self.labels / self.labels.sum(0)
        means = torch.einsum("nk,nhw->khw", shares, activations)
        signs = np.random.default_rng(seed).choice([-1.0, 1.0], (controls, groups.max() + 1))
        shuffled = torch.from_numpy(signs[:, groups]).float()[:, :, None] * shares
        by_chance = torch.einsum("mnk,nhw->mkhw", shuffled, activations - means[codes])
        self.means = torch.cat([means[None], by_chance])  # (1 + controls, labels, heads, width)

    def edit(self, kind: str, rows: Rows) -> Edit:
        if kind != SWAP and self.labels.shape[1] > 2:
            reads, levels, writes = (own[rows.head] for own in self._leace)
            is_real = (rows.control == 0)[:, None, None]
            own_writes = torch.where(is_real, writes, self.means[rows.control, :, rows.head])
            return Edit(rows.head, reads, levels, writes, own_writes)
        start, end = (self.means[0, codes, rows.head] for codes in (rows.label, rows.other))
        starts, ends = (self.means[rows.control, k, rows.head] for k in (rows.label, rows.other))
        # Means that differ only by rounding, as before any attention, have no direction.
        is_apart = (end - start).norm(dim=1, keepdim=True) > 1e-5 * end.norm(dim=1, keepdim=True)
        direction = (normalize(end - start) * is_apart)[:, None]
        level = direction @ (end if kind == SWAP else (start + end) / 2)[..., None]
        return Edit(rows.head, direction, level[:, 0], direction, normalize(ends - starts)[:, None])

    @cached_property
    def _leace(self) -> tuple[Tensor, Tensor, Tensor]:
        """Each head's eraser of all the labels (Belrose and others 2023), as an edit's parts."""
        from concept_erasure import LeaceEraser

        heads = self.activations.double().unbind(1)
        erasers = [LeaceEraser.fit(own, self.labels.double(), svd_tol=1e-6) for own in heads]
        parts = ((own.proj_right, own.proj_right @ own.bias, own.proj_left.T) for own in erasers)
        reads, levels, writes = (torch.stack(own).float() for own in zip(*parts, strict=True))
        return reads, levels, writes
