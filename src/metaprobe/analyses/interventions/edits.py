"""The edits at one site, and their controls, from the training rows' activations.

Every edit reads some coordinates of an activation, and adds a vector that moves them to a target. A
control reads the same, and takes a step of the same length along a direction from shuffled labels.
Lengths are in each dimension's standard deviations, so that a few huge dimensions do not set them.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot, pad

from metaprobe.analyses.interventions import SWAP
from metaprobe.analyses.interventions.specific import specific_directions

# A row's `control`: the edit along the difference of the means, or along the specific direction.
# The specific edit's controls are numbered from 1.
BY_MEANS, SPECIFIC = -1, 0


class Rows(NamedTuple):
    """What each row of a pass is. `control` is BY_MEANS, SPECIFIC, or a control's number."""

    label: Tensor
    other: Tensor  # the label that a swap moves it to
    head: Tensor
    control: Tensor
    real: Tensor  # the row whose steps it takes: its own, unless earlier edits have moved it


class Edit(NamedTuple):
    """One edit for each row of a pass. For a state x, it adds

        distance = target − projection · x
        step     = distance · direction, rescaled to the length of distance · real_direction
        change   = step × scale

    A real edit thus moves the state's coordinates `projection · x` to `target`, and a control takes
    a step of the same length along its own direction.

    Attributes
    ----------
    head, real : as in `Rows`.
    projection : (rows, coordinates, width), which reads the coordinates of a state.
    target : (rows, coordinates), the values that they are moved to.
    real_direction, direction : (rows, coordinates, width), the change in the state that raises each
        coordinate by 1 and, for a control, what takes its place. They are in units of `scale`.
    scale : (rows, 1, width), each dimension's standard deviation.
    """

    head: Tensor
    real: Tensor
    projection: Tensor
    target: Tensor
    real_direction: Tensor
    direction: Tensor
    scale: Tensor

    def change(self, states: Tensor) -> Tensor:
        """What to add to states of (rows, tokens, width) or (rows, tokens, heads, width)."""
        edit, by_head = Edit(*(part.to(states.device) for part in self)), states.ndim == 4
        x = states[edit.real, :, edit.head] if by_head else states[edit.real]
        distance = edit.target[:, None] - x @ edit.projection.mT
        length = (distance @ edit.real_direction).norm(dim=2, keepdim=True)
        change = normalize(distance @ edit.direction, dim=2) * length * edit.scale
        if not by_head:
            return change
        whole = torch.zeros_like(states)
        whole[torch.arange(len(states), device=states.device), :, edit.head] = change
        return whole


class SiteEdits:
    """`activations` is (rows, heads, width), where a site other than the heads has one head.

    A shuffle exchanges the sides of a random half of the groups. It acts on what is left once each
    label's mean is taken out, so that an uneven shuffle leaks no share of the real direction.

    Attributes
    ----------
    means : (labels, heads, width).
    specific : (1 + controls, labels, heads, width), the means less their mean and then each
        shuffle's, whitened as `specific_directions` chooses for each head.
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
        self.means, plain = means, torch.cat([(means - means.mean(0))[None], by_chance]).numpy()
        by_head = [
            specific_directions(plain[:, :, head], vectors.numpy(), codes, groups)
            for head, vectors in enumerate(activations.unbind(1))
        ]
        self.specific = torch.from_numpy(np.stack(by_head, axis=2)).float()
        spread = activations.std(0)
        self.scale = spread.clamp(min=1e-3 * spread.mean(1, keepdim=True) + 1e-12)

    def edit(self, kind: str, rows: Rows) -> Edit:
        scale, control = self.scale[rows.head, None], rows.control.clamp(min=SPECIFIC)
        by_means = (rows.control == BY_MEANS)[:, None, None]
        if kind != SWAP and self.labels.shape[1] > 2:
            projection, target, inverse = (
                torch.where(by_means, of_leace[rows.head], of_specific[rows.head])
                for of_leace, of_specific in zip(self._leace, self._specific_eraser, strict=True)
            )
            target, controls = target[..., 0], self._eraser_controls[control, rows.head]
        else:
            start, end = (self.means[codes, rows.head, None] for codes in (rows.label, rows.other))
            specific, shuffled = (
                self.specific[k, rows.other, rows.head, None]
                - self.specific[k, rows.label, rows.head, None]
                for k in (SPECIFIC, control)
            )
            # Means that differ only by rounding, as before any attention, have no direction.
            is_apart = _length(end - start) > 1e-5 * _length(end)
            real = torch.where(by_means, end - start, specific)
            projection = inverse = normalize(real, dim=2, eps=1e-30) * is_apart
            target = (projection * (end if kind == SWAP else (start + end) / 2)).sum(2)
            real = real / scale
            controls = _as_long_as_real(shuffled / scale, real, normalize(real, dim=2, eps=1e-30))
        directions = torch.where(
            (rows.control > SPECIFIC)[:, None, None], controls, inverse / scale
        )
        return Edit(rows.head, rows.real, projection, target, inverse / scale, directions, scale)

    @cached_property
    def _eraser_controls(self) -> Tensor:
        """(1 + controls, heads, labels, width)."""
        means = ((self.specific - self.specific.mean(1, keepdim=True)) / self.scale).transpose(1, 2)
        basis = torch.linalg.svd(means[0], full_matrices=False).Vh[:, : means.shape[2] - 1]
        return _as_long_as_real(means, means[0], basis)

    @cached_property
    def _specific_eraser(self) -> tuple[Tensor, Tensor, Tensor]:
        """As `_leace`: the orthogonal projection that takes out all the specific directions."""
        inverse = self.specific[SPECIFIC].transpose(0, 1)
        projection = torch.linalg.pinv(inverse, rtol=1e-5).mT
        return projection, projection @ self.means.mean(0)[..., None], inverse

    @cached_property
    def _leace(self) -> tuple[Tensor, Tensor, Tensor]:
        """Each head's eraser of all the labels (Belrose and others 2023), as an edit's parts.

        They are its projection, its target, and the map from coordinates back to the state.
        """
        from concept_erasure import LeaceEraser

        heads = self.activations.double().unbind(1)
        erasers = [LeaceEraser.fit(head, self.labels.double(), svd_tol=1e-6) for head in heads]
        parts = ((e.proj_right, e.proj_right @ e.bias[:, None], e.proj_left.T) for e in erasers)
        # Where a head is narrower than the labels are many, LEACE has fewer rows than they.
        rows = 0, 0, 0, max(self.labels.shape[1] - self.activations.shape[2], 0)
        projection, target, inverse = (
            pad(torch.stack(part).float(), rows) for part in zip(*parts, strict=True)
        )
        return projection, target, inverse


def _as_long_as_real(chance: Tensor, real: Tensor, basis: Tensor) -> Tensor:
    """A control direction, made as long as the real one, whose length is the unit.

    A shuffle's direction may lean towards the real one by chance, and examples vary most along a
    direction that the model uses. Stretched as a whole, it would be mostly the real edit again. So
    only its part that is orthogonal to the real directions' `basis` is lengthened:

        inside  = (the part of chance within basis) / |real|, cut to a length of at most 1
        outside = the rest of chance
        control = inside + √(1 − |inside|²) × outside / |outside|
    """
    inside = chance @ basis.mT @ basis
    outside, tiny = chance - inside, torch.finfo(chance.dtype).tiny
    inside = inside / torch.maximum(_length(real), _length(inside)).clamp(min=tiny)
    rest = (1 - _length(inside) ** 2).clamp(min=0).sqrt()
    return inside + rest * outside / _length(outside).clamp(min=tiny)


def _length(vectors: Tensor) -> Tensor:
    return torch.linalg.matrix_norm(vectors, keepdim=True)
