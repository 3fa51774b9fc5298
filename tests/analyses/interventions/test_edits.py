"""Swaps, erasures and their controls, on activations alone."""

import numpy as np
import pytest
import torch
from concept_erasure import LeaceEraser

from metaprobe.analyses.interventions.edits import Rows, SiteEdits
from tests.tiny import blobs


def changes(labels, kind, control=0):
    vectors, codes = blobs(0, n=60, labels=labels)
    states = torch.tensor(vectors * np.geomspace(1, 30, 12) + 50).float()
    edits, own = SiteEdits(states[:, None], codes, np.arange(len(codes)), 5, 0), torch.tensor(codes)
    zeros = torch.zeros_like(own)
    rows = Rows(own, (own + 1) % labels, zeros, zeros + control, torch.arange(len(own)))
    return states, own, edits.edit(kind, rows).change(states[:, None])[:, 0]


@pytest.mark.parametrize(("kind", "shares"), [("swap", (1, 0)), ("erase", (0.5, 0.5))])
def test_an_edit_moves_one_projection_and_nothing_else(kind, shares):
    states, codes, change = changes(2, kind)
    start, end = (states[codes == code].mean(0) for code in (0, 1))
    unit = (end - start) / (end - start).norm()
    levels = (start + torch.tensor(shares)[:, None] * (end - start)) @ unit
    expected = (levels[codes] - states @ unit)[:, None] * unit
    torch.testing.assert_close(change, expected, atol=1e-3, rtol=1e-3)


def test_the_erasure_of_several_labels_is_leace():
    states, codes, change = changes(4, "erase")
    eraser = LeaceEraser.fit(states.double(), torch.nn.functional.one_hot(codes).double())
    torch.testing.assert_close(states + change, eraser(states.double()).float(), atol=1e-2, rtol=0)
    means = torch.stack([(states + change)[codes == code].mean(0) for code in range(4)])
    assert means.std(0).max() < 1e-2


@pytest.mark.parametrize(("labels", "kind"), [(2, "swap"), (2, "erase"), (4, "swap"), (4, "erase")])
def test_a_control_takes_a_step_of_the_same_length_in_another_direction(labels, kind):
    states, _, real = changes(labels, kind)
    real, control = real / states.std(0), changes(labels, kind, 3)[2] / states.std(0)
    torch.testing.assert_close(control.norm(dim=1), real.norm(dim=1), atol=1e-3, rtol=1e-3)
    assert torch.cosine_similarity(control, real).abs().median() < 0.25
