from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import metaprobe
from metaprobe import ClassifierEnsemble, DirectProbe, InputError, LinearProbe, MetaProbe
from metaprobe.foundation.artefacts import load_arrays, save_arrays
from tests.tiny import blobs

SMALL = ClassifierEnsemble(hidden=[(), (16,)], seeds=2, epochs=30, learning_rate=0.03)
ESTIMATORS = [
    DirectProbe(n_jobs=1),
    SMALL,
    LinearProbe(),
    MetaProbe(weights="soft"),
    MetaProbe(k=3, n_points=100, ensemble=SMALL, probe=DirectProbe(n_jobs=1)),
]
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)


@pytest.mark.filterwarnings("ignore:.*same vector")
@parametrize_with_checks([*ESTIMATORS, LinearProbe(target="continuous")])
@pytest.mark.slow
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@each_estimator
@pytest.mark.parametrize("names", [["NA", "b", "c"], [(1, "x"), (1, "y"), (0,)], [1, "1", 2.0]])
def test_any_labels_survive_saving_and_loading(estimator, names, tmp_path):
    X, codes = blobs(0, spread=8)
    y = [names[code] for code in codes]
    fitted = clone(estimator).fit(X, y)
    fitted.save(tmp_path / "saved")
    loaded = type(estimator).load(tmp_path / "saved")
    assert loaded.predict(X).tolist() == y and loaded.score(X, y) == 1
    assert repr(loaded) == repr(fitted)
    method = "transform" if isinstance(loaded, DirectProbe) else "predict_proba"
    assert np.array_equal(getattr(loaded, method)(X / 4), getattr(fitted, method)(X / 4))


@each_estimator
def test_pipelines_pandas_and_torch(estimator):
    X, y = blobs(0, spread=8)
    frame = pd.DataFrame(X).add_prefix("x")
    assert (
        make_pipeline(StandardScaler(), clone(estimator)).fit(frame, pd.Series(y)).score(frame, y)
        == 1
    )
    tensor = torch.tensor(X, dtype=torch.bfloat16, requires_grad=True)
    assert clone(estimator).fit(tensor, torch.tensor(y)).score(tensor, y) == 1


def test_a_saved_file_can_name_only_an_estimator(tmp_path, monkeypatch):
    path, calls = tmp_path / "probe.safetensors", []
    DirectProbe().fit(*blobs(0)).save(path)
    arrays, stamp = load_arrays(path, "DirectProbe")
    monkeypatch.setattr(metaprobe, "embed", lambda **options: calls.append(options))
    named = {"estimator": "embed", "parameters": {"texts": ["a"]}}
    save_arrays(path, arrays, replace(stamp, parameters=stamp.parameters | {"solver": named}))
    with pytest.raises(InputError, match=r"probe\.safetensors.*'embed', which is not one of our"):
        DirectProbe.load(path)
    assert not calls
