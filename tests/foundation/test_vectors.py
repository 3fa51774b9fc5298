"""Whatever is done to `embed`'s array, a later call is right or says that it cannot know."""

import copy
import pickle
import warnings
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils import resample, shuffle

from metaprobe import InputError, LinearProbe, embed, probe_layers
from metaprobe.foundation.layer_arguments import numbering_notes, read_layers
from metaprobe.foundation.origins import UnknownOrigin
from metaprobe.foundation.vectors import origin_of
from tests.tiny import save_tiny_chat_model

TEXTS = [f"{word} {number}" for number in range(20) for word in ("a cat", "no dog")]
LAYERS, Y = [1, 2, 3], np.arange(40) % 2


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return str(save_tiny_chat_model(tmp_path_factory.mktemp("chat")))


@pytest.fixture(scope="module")
def embedded(model):
    return embed(TEXTS, model, layer=LAYERS, pooling="mean")


def rows(X, random):
    return random.permutation(X.shape[-2])[: max(4, X.shape[-2] - 3)]


def each_matrix(function):
    """scikit-learn and pandas take one layer at a time."""
    return lambda X, r: function(X, r) if X.ndim == 2 else np.stack([function(m, r) for m in X])


def in_place(change):
    def changed(X, random):
        change(X)
        return X

    return changed


def swap_first_two(X):
    X[[0, -1]] = X[[-1, 0]]


def same_rows(split):
    return lambda X, r: each_matrix(lambda m, _: split(m, random_state=1))(X, r)


# These move whole vectors, so the origin must survive them.
KEEPING = {
    "slice": lambda X, r: X[..., 1:, :] if X.shape[-2] > 4 else X,
    "rows": lambda X, r: X[..., rows(X, r), :],
    "list of rows": lambda X, r: X[(slice(None),) * (X.ndim - 2) + (rows(X, r).tolist(),)],
    "mask": lambda X, r: X[..., np.isin(range(X.shape[-2]), rows(X, r)), :],
    "series mask": each_matrix(lambda X, r: X[pd.Series(np.arange(len(X)) != 100)]),
    "take": lambda X, r: np.take(X, rows(X, r), axis=-2),
    "delete": lambda X, r: np.delete(X, 0, axis=-2) if X.shape[-2] > 4 else X,
    "one layer": lambda X, r: X[r.integers(len(X))] if X.ndim == 3 else X,
    "some layers": lambda X, r: X[r.permutation(len(X))[:2]] if X.ndim == 3 else X,
    "reversed": lambda X, r: X[::-1],
    "flip": lambda X, r: np.flip(X, 0),
    "new axis": lambda X, r: X[None] if X.ndim == 2 else X,
    "squeeze": lambda X, r: np.squeeze(X),
    "there and back": lambda X, r: np.moveaxis(np.swapaxes(X, 0, -2).copy(), 0, -2),
    "reshape": lambda X, r: X.reshape(-1, X.shape[-1]).reshape(X.shape),
    "copy": lambda X, r: X.copy(),
    "np.copy": lambda X, r: np.copy(X),
    "deepcopy": lambda X, r: copy.deepcopy(X),
    "pickle": lambda X, r: pickle.loads(pickle.dumps(X, protocol=int(r.choice([2, 5])))),
    "double": lambda X, r: X.astype(np.float64),
    "nan_to_num": lambda X, r: np.nan_to_num(X),
    "concatenate": lambda X, r: np.concatenate([X, X[..., :2, :]], axis=-2),
    "stack": lambda X, r: np.stack(list(X)),
    "train_test_split": same_rows(lambda X, **o: train_test_split(X, test_size=1, **o)[0]),
    "shuffle": same_rows(shuffle),
    "resample": same_rows(resample),
    "swap": in_place(swap_first_two),
}
# These change the numbers, and must keep the layers.
CHANGING = {
    "centre": lambda X, r: X - X.mean(axis=-2, keepdims=True) + 1,
    "normalise": lambda X, r: X / (1 + np.linalg.norm(X, axis=-1, keepdims=True)),
    "tanh": lambda X, r: np.tanh(X + 1),
    "project": lambda X, r: X @ r.normal(size=(X.shape[-1],) * 2),
    "columns reversed": lambda X, r: X[..., r.permutation(X.shape[-1])] + 1,
    "in place": in_place(lambda X: X.__iadd__(1)),
    "a view in place": in_place(lambda X: X[0].__iadd__(1)),
    "assigned": in_place(lambda X: X.__setitem__((..., 0), np.asarray(X)[..., 0] + 5)),
    "through numpy": in_place(lambda X: np.asarray(X).__iadd__(1)),
    "through sklearn": in_place(lambda X: normalize(X.reshape(-1, X.shape[-1]), copy=False)),
    "through torch": in_place(lambda X: torch.from_numpy(X).add_(1) if min(X.strides) > 0 else 0),
}
# These may lose the origin.
OTHERS = {
    "asarray": lambda X, r: np.asarray(X),
    "frame": each_matrix(lambda X, r: pd.DataFrame(X).to_numpy(copy=True)),
    "tensor": lambda X, r: torch.tensor(X.copy()).numpy(),
    "scaler": each_matrix(lambda X, r: StandardScaler().fit_transform(X)),
    "roll": lambda X, r: np.roll(X, 1, axis=0),
    "shuffled in place": in_place(np.random.default_rng(0).shuffle),
    "transposed twice": lambda X, r: X.T.T,
    "where": lambda X, r: np.where(np.isfinite(X), X, 0),
    "like": lambda X, r: np.add(np.zeros_like(X), X),
}
OPERATIONS = KEEPING | CHANGING | OTHERS


def true_layers(matrix, embedded):
    """The layers that have these very vectors, found by their numbers alone."""
    given = np.asarray(embedded)
    is_equal = np.isclose(np.asarray(matrix)[:, None, None], given, atol=1e-5).all(axis=3)
    return [layer for k, layer in enumerate(LAYERS) if is_equal[:, k].any(axis=1).all()]


def scored(probe, matrix):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            probe.predict(matrix)
        except InputError:
            return "refused"
    return "unknown" if any(w.category is UnknownOrigin for w in caught) else "scored"


def test_random_sequences_of_operations(embedded):
    probe, outcomes = LinearProbe().fit(embedded[1], Y), Counter()
    for seed in range(300):
        # The same moves, without the changes, show which layer each matrix really is.
        X, twin = embedded.copy(), np.array(embedded)
        names = np.random.default_rng(seed).choice(list(OPERATIONS), 1 + seed % 5).tolist()
        for step, name in enumerate(names):
            if name == "shuffled in place":
                np.random.default_rng(seed).shuffle(X)
                np.random.default_rng(seed).shuffle(twin)
                continue
            X = OPERATIONS[name](X, np.random.default_rng([seed, step]))
            if name not in (*CHANGING, "scaler"):
                twin = OPERATIONS[name](twin, np.random.default_rng([seed, step]))
        layers = read_layers(X, X.shape[-2])
        is_known = not list(numbering_notes(layers))
        assert is_known or set(names) & set(OTHERS), names
        for (place, matrix), same in zip(
            layers.items(), twin.reshape(-1, *twin.shape[-2:]), strict=True
        ):
            assert not is_known or [place.layer] == true_layers(same, embedded), names
            outcomes[outcome := scored(probe, matrix.vectors)] += 1
            is_right = true_layers(matrix.vectors, embedded) == [2]
            assert outcome != "scored" or is_right, names
            assert outcome == "scored" or not (is_right and set(names) <= set(KEEPING)), names
    assert min(outcomes[name] for name in ("scored", "refused", "unknown")) > 40


def test_rows_picked_from_some_layers_keep_their_numbers(embedded):
    keep, quick = np.arange(40) > 3, {"probes": "linear", "description_length": False}
    for X in (embedded[:, keep], 2 * embedded[:, keep], list(embedded[::-1, keep])):
        probed = probe_layers(X, Y[keep], **quick)
        assert probed.table.layer.unique().tolist() == LAYERS
        assert not any("counted from 0" in note for note in probed.notes)
    with pytest.raises(InputError, match=r"holds the layers \[1, 2, 3\]"):
        probe_layers(embedded, Y, layers=[4, 5, 6])


def test_heads_keep_their_numbers(model):
    X = embed(TEXTS, model, site="heads", layer=[1, 3])
    for part, places in [
        (X[:, :, ::-1], [(1, 1), (1, 0), (3, 1), (3, 0)]),
        (X[1].copy(), [(3, 0), (3, 1)]),
        (X[:, :, 1], [(1, 1), (3, 1)]),
        (X[1].swapaxes(0, 1), [(3, 0), (3, 1)]),
        (X[0, :, [1]][0], [(1, 1)]),
    ]:
        found = read_layers(part, 40)
        assert [(place.layer, place.head) for place in found] == places
        for place, matrix in found.items():
            np.testing.assert_array_equal(
                matrix.vectors, X[[1, 3].index(place.layer), :, place.head]
            )


def test_only_a_real_change_counts_as_one(embedded):
    assert "changed" not in embedded.astype(np.float16).astype(np.float32).origin
    assert embedded[..., :8].origin == embedded.origin | {"changed": True}
    assert not origin_of(embedded[1] - embedded[0]) and not origin_of(np.hstack(list(embedded)))
    assert type(embedded > 0) is type(embedded.mean(axis=0)) is np.ndarray
    assert isinstance(embedded.sum(), np.float32) and repr(embedded).startswith("array(")


def test_a_layers_heads_can_be_joined(model):
    X = embed(TEXTS, model, site="heads", layer=[1, 3])
    joined = X[::-1].reshape(2, 40, -1)
    assert joined.origin.items() >= {"site": "heads", "layer": [3, 1]}.items()
    assert not joined.origin.keys() & {"head", "changed"}
    assert X[0, :, ::-1].reshape(40, -1).origin["changed"]
    verdicts = probe_layers(joined, Y, probes="linear", description_length=False).verdicts
    assert verdicts.site.item() == "heads" and verdicts.layer.item() in (1, 3)
    with pytest.raises(InputError, match="`layer` 1, not 3"):
        LinearProbe().fit(joined[0], Y).predict(joined[1])


def test_layers_that_are_numbered_by_position_get_a_note(embedded):
    (note,) = numbering_notes(read_layers(embedded, 40, range(3)))
    assert "as [0, 1, 2]. In the model they are [1, 2, 3]" in note


def test_tokens_are_split_like_an_array(model):
    tokens = embed(TEXTS, model, layer=2, pooling="none")
    train, test, y_train, y_test = train_test_split(tokens, Y, random_state=0)
    assert train.origin == tokens.origin and (len(train), len(test)) == (30, 10)
    assert LinearProbe().fit(train, y_train).score(test, y_test) == 1
