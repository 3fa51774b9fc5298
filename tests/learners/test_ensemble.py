from collections import Counter

import numpy as np
import pytest
import torch
from sklearn.exceptions import ConvergenceWarning
from torch import nn

from metaprobe import ClassifierEnsemble, InputError
from metaprobe.foundation.artefacts import read_stamp
from metaprobe.learners import stack
from metaprobe.learners.grid import ACTIVATIONS, Grid, Member, Training, split_into_shards
from metaprobe.learners.stack import Stack, Trainer, _rounded_product
from metaprobe.learners.trained_ensemble import TrainedEnsemble
from tests.tiny import blobs

LAYERS = dict(zip(ACTIVATIONS, [nn.Sigmoid, nn.Tanh, nn.ReLU, nn.LeakyReLU, nn.ELU], strict=True))
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def test_the_papers_grid_has_1010_members():
    members = Grid(grid="paper").members()
    assert len(set(members)) == 1010
    assert set(Counter(member.architecture for member in members).values()) == {10}
    assert Counter(len(member.hidden) for member in members) == {0: 10, 1: 200, 2: 800}


def test_the_reduced_grid_keeps_the_proportions():
    members = Grid().members()
    assert len({member.hidden for member in members}) == len(members) == 21
    assert Counter(m.activation for m in members if m.hidden) == dict.fromkeys(ACTIVATIONS, 4)


def test_shards_hold_every_member_once_at_similar_cost():
    members = Grid(grid="paper").members()
    shards = split_into_shards(members, 8)
    costs = [sum(member.n_weights(768, 10) for member in shard) for shard in shards]
    assert [member for shard in shards for member in shard] == members
    assert len(shards) == 8 and max(costs) < 1.05 * min(costs)


def train_alone(member, inputs, codes, epochs):
    random = member.random(0)
    start = Stack.initialised([member], [random], inputs.shape[1], 3, torch.device("cpu"))
    layers = []
    for weight, bias in zip(start.weights, start.biases, strict=True):
        layers += [nn.Linear(*weight.shape[:0:-1]), LAYERS[member.activation]()]
        layers[-2].load_state_dict({"weight": weight[0], "bias": bias[0]})
    network = nn.Sequential(*layers[:-1])
    optimiser = torch.optim.AdamW(network.parameters(), 1e-3)
    for _ in range(epochs):
        for rows in torch.from_numpy(random.permutation(len(codes))).split(128):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(inputs[rows]), codes[rows]).backward()
            optimiser.step()
    return network(inputs).detach()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize("hidden", [(), (16,), (128, 64)])
def test_a_stacked_member_follows_the_network_trained_alone(hidden, device):
    X, y = blobs(0, n=100, width=70)
    inputs, codes = torch.tensor(X, dtype=torch.float32), torch.tensor(y)
    members = [Member(hidden, activation, 0) for activation in ACTIVATIONS]
    members.append(Member(hidden, "relu", 1))
    trainer = Trainer(
        members, inputs.to(device), codes.to(device), 3, Training(precision="float32"), 0
    )
    before = trainer.stack.logits(inputs.to(device)).cpu()
    for _ in range(6):
        trainer.run_epoch()
    after = trainer.stack.logits(inputs.to(device)).cpu()
    for member, logits in zip(members, after, strict=True):
        tolerance = 2e-4 if device == "cpu" else 2e-3
        torch.testing.assert_close(
            logits, train_alone(member, inputs, codes, 6), atol=tolerance, rtol=0
        )
    assert (after - before).abs().amax((1, 2)).min() > 0.1
    assert not torch.allclose(after[2], after[5], atol=0.1)


def test_votes_are_hard_and_do_not_depend_on_grouping(monkeypatch, random):
    X, y = blobs(0, spread=2)
    queries = random.normal(size=(200, 12))
    ensemble = ClassifierEnsemble(
        hidden=[(), (32,)], activations=["relu", "tanh"], seeds=3, epochs=20, device="cpu"
    )
    together = ensemble.fit(X, y).predict_proba(queries)
    assert len(ensemble._trained.stacks) == 2
    monkeypatch.setattr(stack, "CPU_STACK_BYTES", 1)
    np.testing.assert_array_equal(ensemble.fit(X, y).predict_proba(queries), together)
    assert len(ensemble._trained.stacks) == 9
    np.testing.assert_allclose(9 * together, np.round(9 * together), atol=1e-12)
    assert together.max(axis=1).min() < 1


def test_a_wrong_grid_is_named():
    with pytest.raises(InputError, match=r"activations\.0.*'relu'.*not 'relo'"):
        ClassifierEnsemble(activations=["relo"]).fit(*blobs(0))


def converged(members, X, y, **options):
    training = Training(epochs="converged", **options)
    return TrainedEnsemble.train(members, X, y, training, seed=0, device="cpu")


@pytest.mark.slow
def test_training_on_after_convergence_gains_little():
    X, y = blobs(0, n=200, width=5, spread=1.5)
    X = 0.1 * X + 1  # a small cloud far from the origin, on which 50 epochs are far too few
    linear, inputs = [Member((), "none", 0)], torch.tensor(X, dtype=torch.float32)

    def trained(epochs):
        training = Training(epochs=epochs, learning_rate=0.01)
        ensemble = TrainedEnsemble.train(linear, X, y, training, seed=0, device="cpu")
        logits = ensemble.stacks[0].logits(inputs)[0]
        return nn.functional.cross_entropy(logits, torch.tensor(y)).item(), ensemble.epochs

    loss, (epochs,) = trained("converged")
    assert abs(loss - trained(2 * epochs)[0]) < 0.03 and trained(50)[0] > loss + 0.2


def test_each_member_stops_by_its_own_loss_whatever_it_is_stacked_with():
    X, y = blobs(0, n=40)
    members = [Member((8,), activation, 0) for activation in ("sigmoid", "relu")]
    together, alone = converged(members, X, y), converged(members[1:], X, y)
    assert together.epochs[0] > together.epochs[1] == alone.epochs[0]
    torch.testing.assert_close(together.stacks[0].weights[0][1], alone.stacks[0].weights[0][0])
    assert TrainedEnsemble.from_state(*together.state()).epochs == together.epochs


def test_a_member_that_is_still_improving_at_the_limit_is_reported(monkeypatch):
    monkeypatch.setattr("metaprobe.learners.convergence.MAX_ROUNDS", 2)
    with pytest.warns(ConvergenceWarning, match=r"1 member\(s\) were still improving after 400"):
        ClassifierEnsemble(hidden=[()], epochs="converged").fit(*blobs(0))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_bfloat16_keeps_the_gradients_of_a_small_cloud_far_from_the_origin(device, monkeypatch):
    monkeypatch.setattr("metaprobe.foundation.devices._has_bfloat16_instructions", lambda: True)
    X, y = blobs(0, n=40, width=70)
    inputs = torch.tensor(1 + X / 1000, dtype=torch.float32, device=device)
    members, gradients = [Member((128, 64), "tanh", 0)], []
    for precision in ("float32", "bfloat16"):
        training = Training(precision=precision)
        trainer = Trainer(members, inputs, torch.tensor(y, device=device), 3, training, 0)
        trainer.run_epoch()
        assert {parameter.dtype for parameter in trainer.stack.parameters} == {torch.float32}
        first = trainer.stack.weights[0].grad - trainer.stack.biases[0].grad[..., None]
        gradients.append([first, trainer.stack.weights[1].grad])  # the first less the centre's part
    for exact, rounded in zip(*gradients, strict=True):
        assert 0 < (exact - rounded).norm() < 0.1 * exact.norm()


@pytest.mark.parametrize(
    ("wanted", "supported", "used"),
    [("auto", True, "float32"), ("bfloat16", True, "bfloat16"), ("bfloat16", False, "float32")],
)
def test_a_saved_ensemble_says_which_precision_trained_it(
    tmp_path, monkeypatch, wanted, supported, used
):
    monkeypatch.setattr(
        "metaprobe.foundation.devices._has_bfloat16_instructions", lambda: supported
    )
    ensemble = ClassifierEnsemble(hidden=[(64,)], epochs=1, precision=wanted, device="cpu")
    ensemble.fit(*blobs(0)).save(tmp_path / "saved.safetensors")
    assert read_stamp(tmp_path / "saved.safetensors").info["dtype"] == used


def test_a_narrow_last_batch_writes_into_the_same_gradient_as_a_wide_one():
    spare = _rounded_product(torch.ones(1, 256, 128), torch.ones(1, 256, 128))
    found = _rounded_product(torch.ones(1, 256, 5), torch.ones(1, 256, 5), spare)
    assert found is spare and (found == 5).all()
