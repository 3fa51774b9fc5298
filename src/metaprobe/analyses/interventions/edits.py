"""The edits at one site, and their controls, from the training rows' activations.

Every edit reads some coordinates of an activation, and adds a vector that moves them to a level. A
control reads the same, and takes a step of the same length along a direction from shuffled labels.
Lengths are in each dimension's standard deviations, so that a few huge dimensions do not set them.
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
    real: Tensor  # the row whose steps it takes: its own, unless earlier edits have moved it


class Edit(NamedTuple):
    """For each row, the (coordinates, width) that it reads and writes, and their levels.

    What it writes is in units of `scale`.
    """

    head: Tensor
    real: Tensor
    reads: Tensor
    levels: Tensor
    real_writes: Tensor
    writes: Tensor
    scale: Tensor

    def change(self, states: Tensor) -> Tensor:
        """What to add to states of (rows, tokens, width) or (rows, tokens, heads, width)."""
        head, real, reads, levels, real_writes, writes, scale = (
            own.to(states.device) for own in self
        )
        rows, by_head = torch.arange(len(states), device=states.device), states.ndim == 4
        steps = levels[:, None] - (states[real, :, head] if by_head else states[real]) @ reads.mT
        lengths = (steps @ real_writes).norm(dim=2, keepdim=True)
        change = normalize(steps @ writes, dim=2) * lengths * scale
        if not by_head:
            return change
        whole = torch.zeros_like(states)
        whole[rows, :, head] = change
        return whole


class SiteEdits:
    """`activations` is (rows, heads, width), where a site other than the heads has one head.

    A shuffle exchanges the sides of a random half of the groups. It acts on what is left once each
    label's mean is taken out, so that an uneven shuffle leaks no share of the real direction.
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
        spread = activations.std(0)
        self.scale = spread.clamp(min=1e-3 * spread.mean(1, keepdim=True) + 1e-12)

    def edit(self, kind: str, rows: Rows) -> Edit:
        scale, is_real = self.scale[rows.head, None], (rows.control == 0)[:, None, None]
        if kind != SWAP and self.labels.shape[1] > 2:
            reads, levels, writes = (own[rows.head] for own in self._leace)
            controls = self._leace_controls[rows.control, rows.head]
        else:
            start, end, starts, ends = (
                self.means[control, codes, rows.head, None]
                for control in (0, rows.control)
                for codes in (rows.label, rows.other)
            )
            # Means that differ only by rounding, as before any attention, have no direction.
            is_apart = _size(end - start) > 1e-5 * _size(end)
            reads = writes = normalize(end - start, dim=2) * is_apart
            levels = (reads * (end if kind == SWAP else (start + end) / 2)).sum(2)
            real = (end - start) / scale
            controls = _lengthened((ends - starts) / scale, real, normalize(real, dim=2))
        own = torch.where(is_real, writes / scale, controls)
        return Edit(rows.head, rows.real, reads, levels, writes / scale, own, scale)

    @cached_property
    def _leace_controls(self) -> Tensor:
        """(1 + controls, heads, labels, width)."""
        means = ((self.means - self.means.mean(1, keepdim=True)) / self.scale).transpose(1, 2)
        basis = torch.linalg.svd(means[0], full_matrices=False).Vh[:, : means.shape[2] - 1]
        return _lengthened(means, means[0], basis)

    @cached_property
    def _leace(self) -> tuple[Tensor, Tensor, Tensor]:
        """Each head's eraser of all the labels (Belrose and others 2023), as an edit's parts."""
        from concept_erasure import LeaceEraser

        heads = self.activations.double().unbind(1)
        erasers = [LeaceEraser.fit(own, self.labels.double(), svd_tol=1e-6) for own in heads]
        parts = ((own.proj_right, own.proj_right @ own.bias, own.proj_left.T) for own in erasers)
        reads, levels, writes = (torch.stack(own).float() for own in zip(*parts, strict=True))
        return reads, levels, writes


def _lengthened(chance: Tensor, real: Tensor, basis: Tensor) -> Tensor:
    """The differences between means that a shuffle gives, in units of the real ones' length.

    Only the part outside the real ones' `basis` is stretched to reach that length. Examples vary
    most along a direction that the model uses, so a control that was stretched as a whole would be
    mostly the real edit again.
    """
    inside = chance @ basis.mT @ basis
    outside, tiny = chance - inside, torch.finfo(chance.dtype).tiny
    inside = inside / torch.maximum(_size(real), _size(inside)).clamp(min=tiny)
    rest = (1 - _size(inside) ** 2).clamp(min=0).sqrt()
    return inside + rest * outside / _size(outside).clamp(min=tiny)


def _size(vectors: Tensor) -> Tensor:
    return torch.linalg.matrix_norm(vectors, keepdim=True)
