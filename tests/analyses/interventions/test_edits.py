"""Swaps, erasures and their controls, on activations alone."""

import numpy as np
import pytest
import torch
from concept_erasure import LeaceEraser

from metaprobe.analyses.interventions.edits import BY_MEANS, SPECIFIC, Rows, SiteEdits
from metaprobe.analyses.interventions.specific import RIDGES, Covariance, specific_directions
from tests.tiny import blobs


def changes(labels, kind, control=BY_MEANS):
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
    states, _, real = changes(labels, kind, SPECIFIC)
    real, control = real / states.std(0), changes(labels, kind, 3)[2] / states.std(0)
    torch.testing.assert_close(control.norm(dim=1), real.norm(dim=1), atol=1e-3, rtol=1e-3)
    assert torch.cosine_similarity(control, real).abs().median() < 0.25


@pytest.mark.parametrize("width", [8, 200])
def test_whitening_is_the_ridge_solution(random, width):
    codes = np.arange(90) % 3
    vectors = random.normal(size=(90, width)) @ random.normal(size=(width, width)) + codes[:, None]
    within = sum(np.cov(vectors[codes == code].T) for code in range(3))
    ridge, difference = RIDGES[8], random.normal(size=width)
    scaled = within * width / within.trace() + ridge * np.eye(width)
    found = Covariance.within(vectors, codes).whiten(difference, ridge)
    np.testing.assert_allclose(found, ridge * np.linalg.solve(scaled, difference), atol=1e-8)


@pytest.mark.parametrize(("agreement", "share"), [(0.6, 0.5), (0.8, 0.5), (0.95, 0.5), (0.8, 0.1)])
def test_the_specific_direction_leaves_out_what_only_goes_along(random, agreement, share):
    codes = (random.random(400) < share).astype(int)
    along = np.where(random.random(400) < agreement, codes, 1 - codes)
    vectors = 0.05 * random.normal(size=(400, 30))
    vectors[:, :2] += np.c_[codes, 3 * along]
    plain = vectors[codes == 1].mean(axis=0) - vectors[codes == 0].mean(axis=0)
    specific = specific_directions(plain, vectors, codes, np.arange(400))
    assert plain[1] / plain[0] > 0.3 and abs(specific[1] / specific[0]) < 0.06


def test_a_difference_of_means_that_reads_well_stays_as_it_is(random):
    codes = np.arange(200) % 2
    vectors = random.normal(size=(200, 10)) + 3 * codes[:, None]
    assert (specific_directions(np.ones(10), vectors, codes, np.arange(200)) == 1).all()
